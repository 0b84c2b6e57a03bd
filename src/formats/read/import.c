#include "formats/read/import.h"

#include "base/text.h"
#include "formats/read/input.h"
#include "runtimes/libraries.h"
#include "symbols/name.h"
#include "symbols/naming.h"

enum {
    /* A thread row brings a process row and a rank row, and arrays grow in steps. */
    ROW_COST = 2 * (sizeof(struct thread_row) + sizeof(struct process_row)),
    POOL_ITEM_COST = 256, /* a frame or a stack, with its share of names and of the tree */
    CALLBACK_MAX_DEPTH = 256,
    NAME_MAX_BYTES = 1 << 16,
};

/* With glibc's debug information, gdb names its source files and not the library. */
static bool is_libc_source(const char *file)
{
    static const char *const folders[] = {"sysdeps/", "nptl/", "csu/", "libio/"};
    for (size_t i = 0; file && i < COUNT_OF(folders); i++) {
        const char *at = strstr(file, folders[i]);
        if (at && (at == file || at[-1] == '/'))
            return true;
    }
    return false;
}

frame_id import_frame(struct session *session, const struct printed_frame *printed)
{
    AUTO_FREE char *text = xstrndup(printed->function ? printed->function : "", NAME_MAX_BYTES);
    /* glibc's debug information has this before the names of its inner aliases. */
    const size_t inner = text_starts_with(text, "__GI_") ? strlen("__GI_") : 0;
    AUTO_FREE char *name =
        printed->is_marker || printed->is_python ? NULL : name_from_text(text + inner);
    const struct module module = {.path = session_add_string(session, printed->module)};
    struct frame frame = {.function = session_add_string(session, name && *name ? name : text),
                          .file = session_add_string(session, printed->file),
                          .module = session_add_module(session, &module),
                          .line = printed->line,
                          .offset = printed->offset,
                          .function_offset = printed->function_offset};
    if (!frame.function && !frame.module)
        frame.function = session_add_string(session, "??");
    if (printed->is_marker)
        frame.flags = FRAME_MARKER;
    else if (printed->is_python)
        frame.flags = FRAME_PYTHON;
    else if (inner || is_libc_source(printed->file))
        frame.flags = FRAME_SYSTEM;
    return session_add_frame(session, &frame);
}

/* Many dumps do not say which library a frame is in. Below an MPI call, such a frame is taken for
 * the library's unless the application, above the call, has a frame in the same source file. */
static bool is_inside_mpi(const struct session *session, stack_id stack, const struct frame *frame)
{
    bool below_mpi = false;
    for (int i = 0; stack && i < CALLBACK_MAX_DEPTH; i++) {
        const struct frame *above = session_stack_frame(session, stack);
        below_mpi |= above->flags & FRAME_MPI;
        if (frame_is_application(above) && (!below_mpi || !frame->file))
            break;
        if (frame_is_application(above) && above->file == frame->file)
            return false;
        stack = session_stack(session, stack)->caller;
    }
    return below_mpi;
}

static bool may_be_anyones(const char *function)
{
    const struct runtime *runtime = runtime_of_function(function);
    return runtime->role == ROLE_APPLICATION || runtime_is_opaque(runtime);
}

stack_id import_push(struct session *session, stack_id caller, frame_id id, struct error *err)
{
    if (session_stack(session, caller)->depth >= LIMIT_DEPTH)
        return limit_refuse_depth(err);
    struct frame frame = *session_frame(session, id);
    if (!frame.flags && !frame.module && may_be_anyones(session_string(session, frame.function)) &&
        is_inside_mpi(session, caller, &frame))
        frame.flags = FRAME_MPI;
    return naming_push(session, caller, frame);
}

struct import import_begin(enum session_origin origin)
{
    struct import import = {session_create(), limit_to_memory(LIMIT_ROW_BYTES) / ROW_COST};
    import.session->origin = origin;
    session_add_sample(import.session);
    return import;
}

static bool past_memory(struct error *err)
{
    const size_t limit = limit_to_memory(LIMIT_ROW_BYTES);
    return error_set(err, ERROR_FORMAT, "its stacks need more than the limit of %zu MiB%s",
                     limit >> 20, limit < LIMIT_ROW_BYTES ? "; raise ulimit" : "");
}

bool import_has_room(const struct import *import, size_t other_items, struct error *err)
{
    const size_t items = other_items + session_pool_limit(import->session, POOL_FRAME) +
                         session_pool_limit(import->session, POOL_STACK);
    return items * POOL_ITEM_COST / ROW_COST <= import->rows_left || past_memory(err);
}

static bool reserve(struct import *import, const struct rankset *ranks, struct error *err)
{
    if (ranks->count > 0 && array_last(ranks)->last >= SESSION_MAX_RANKS)
        return error_set(err, ERROR_FORMAT, "rank %u is past the limit of %d ranks",
                         array_last(ranks)->last, SESSION_MAX_RANKS);
    const uint32_t count = rankset_size(ranks);
    if (count > import->rows_left)
        return past_memory(err);
    import->rows_left -= count;
    return true;
}

bool import_threads(struct import *import, size_t sample, const struct rankset *ranks,
                    struct thread_row row, struct error *err)
{
    if (!reserve(import, ranks, err))
        return false;
    while (import->session->samples.count <= sample)
        session_add_sample(import->session);
    rankset_each (rank, ranks) {
        row.rank = rank;
        array_push(&import->session->samples.items[sample].threads, row);
    }
    return true;
}

bool import_problem(struct import *import, const struct rankset *ranks, const char *text,
                    struct error *err)
{
    if (!reserve(import, ranks, err))
        return false;
    struct process_row row = {.problem = PROBLEM_OTHER,
                              .problem_text = session_add_string(import->session, text)};
    rankset_each (rank, ranks) {
        row.rank = rank;
        array_push(&import->session->samples.items[0].processes, row);
    }
    return true;
}

static void add_process_rows(struct sample *sample)
{
    struct sample problems = {.processes = sample->processes};
    memset(&sample->processes, 0, sizeof sample->processes);
    for (size_t t = 0, p = 0; t < sample->threads.count || p < problems.processes.count;) {
        struct process_row row = {0};
        if (p == problems.processes.count ||
            (t < sample->threads.count &&
             sample->threads.items[t].rank <= problems.processes.items[p].rank))
            row.rank = sample->threads.items[t++].rank;
        else
            row = problems.processes.items[p++];
        if (sample->processes.count == 0 || array_last(&sample->processes)->rank != row.rank)
            array_push(&sample->processes, row);
    }
    sample_free(&problems);
}

void import_finish(struct import *import)
{
    struct session *session = import->session;
    session_sort(session);
    AUTO_RANKSET present = {0};
    array_each (sample, &session->samples) {
        add_process_rows(sample);
        AUTO_RANKSET ranks = {0};
        array_each (process, &sample->processes)
            rankset_add(&ranks, process->rank);
        rankset_add_set(&present, &ranks);
    }
    AUTO_RANKSET listed = session_all_ranks(session);
    AUTO_RANKSET missing = rankset_difference(&present, &listed);
    rankset_each (rank, &missing)
        array_push(&session->ranks, (struct rank_row){.rank = rank});
    session_sort_ranks(session);
}
