#include "arch/x86_64/loops.h"

#include "runtimes/mpi_names.h"

struct search {
    const struct routine *routine;
    const struct object *object;
    import_list mpi_imports;
    const struct mpi_call *poll; /* the first one met */
};

enum barrier { STOP_NOWHERE, STOP_AT_POLLS, STOP_AT_OTHER_COMMUNICATION };

static bool is_barrier(struct search *search, const struct instruction *at, enum barrier barrier)
{
    const char *name = routine_import_called(search->object, at, &search->mpi_imports);
    const struct mpi_call *call = mpi_symbol_parse(name, NULL).call;
    if (!call || call->kind == CALL_LOCAL)
        return false;
    if (call->kind != CALL_POLL)
        return barrier == STOP_AT_OTHER_COMMUNICATION;
    if (barrier == STOP_AT_POLLS && !search->poll)
        search->poll = call;
    return barrier == STOP_AT_POLLS;
}

static void add_successors(const struct routine *routine, const struct instruction *at,
                           word_array *pending)
{
    bool jumps = at->opcode == OP_JUMP || at->opcode == OP_BRANCH;
    if (at->opcode != OP_JUMP && at->opcode != OP_STOP)
        array_push(pending, at->offset + at->length);
    if (jumps && at->source.kind == OPERAND_CONSTANT) {
        array_push(pending, (uint64_t)at->source.value);
    } else if (jumps) {
        array_each (landing, &routine->instructions)
            if (landing->is_case)
                array_push(pending, landing->offset);
    }
}

static bool comes_round(struct search *search, uint64_t return_offset, enum barrier barrier)
{
    const struct routine *routine = search->routine;
    AUTO_FREE bool *visited = xcalloc(routine->instructions.count, sizeof *visited);
    word_array pending = {0};
    array_push(&pending, return_offset);
    bool found = false;
    while (pending.count && !found) {
        const struct instruction *at = routine_at(routine, pending.items[--pending.count]);
        if (!at || visited[at - routine->instructions.items])
            continue;
        visited[at - routine->instructions.items] = true;
        found = at->opcode == OP_CALL && at->offset + at->length == return_offset;
        if (!is_barrier(search, at, barrier))
            add_successors(routine, at, &pending);
    }
    array_free(&pending);
    return found;
}

struct loop loop_around(const struct routine *routine, struct object *object,
                        uint64_t return_offset)
{
    struct search search = {routine, object, imports_of_mpi(object), NULL};
    struct loop loop = {.exists = comes_round(&search, return_offset, STOP_NOWHERE)};
    if (loop.exists && !comes_round(&search, return_offset, STOP_AT_POLLS) &&
        comes_round(&search, return_offset, STOP_AT_OTHER_COMMUNICATION))
        loop.poll = search.poll;
    array_free(&search.mpi_imports);
    return loop;
}
