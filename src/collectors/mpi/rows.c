/* Joins each call's arguments with the MPI reader's answers. */
#include "collectors/mpi/rows.h"

#include <errno.h>

#include "collectors/mpi/operations.h"
#include "runtimes/launchers/launcher.h"
#include "session/send_tracing.h"

static bool is_on_world(const struct mpi_library *library, const struct thread_call *thread)
{
    const struct argument *object = &thread->arguments.object;
    if (thread->call->kind == CALL_INIT || thread->call->kind == CALL_FINALIZE)
        return true;
    if (!object->is_known || thread->arguments.subject != SUBJECT_COMM || !library->world)
        return false;
    return object->value == (object->is_fortran ? library->abi->fortran_world : library->world);
}

static struct group_view group_of_call(struct row_builder *rows, const struct asked_call *asked)
{
    struct group_view view = view_of_group(rows, query_result(rows->query, asked->object));
    if (!view.comm && is_on_world(rows->library, &asked->thread))
        return communicators_world(rows->session, rows->query->process, rows->summary->world_size);
    for (int32_t i = 0; i < asked->comm_objects.count; i++) {
        struct group_view found =
            view_of_group(rows, query_result(rows->query, asked->comm_objects.first + i));
        if (found.comm && view.comm)
            return (struct group_view){0};
        if (found.comm)
            view = found;
    }
    return view;
}

static struct mpi_value peer_of(const struct row_builder *rows, const struct group_view *view,
                                const struct argument *peer)
{
    const struct mpi_abi *abi = rows->library->abi;
    int64_t rank = (int64_t)peer->value;
    if (!peer->is_known)
        return (struct mpi_value){0};
    if (rank == abi->any_source)
        return (struct mpi_value){.state = VALUE_ANY};
    if (rank == abi->no_process)
        return (struct mpi_value){.state = VALUE_NONE};
    return group_view_world_rank(view, rank);
}

static struct mpi_value root_of(const struct row_builder *rows, const struct group_view *view,
                                const struct argument *root)
{
    if (!root->is_known)
        return (struct mpi_value){0};
    if (view->is_inter && (int64_t)root->value == rows->library->abi->root)
        return rows->summary->world_rank;
    return group_view_world_rank(view, (int64_t)root->value);
}

static struct mpi_value tag_of(const struct row_builder *rows, const struct argument *tag)
{
    if (tag->is_known && (int64_t)tag->value == rows->library->abi->any_tag)
        return (struct mpi_value){.state = VALUE_ANY};
    bool valid = tag->is_known && tag->value <= INT32_MAX;
    return valid ? mpi_value_of((uint32_t)tag->value) : (struct mpi_value){0};
}

static void add_size(const struct row_builder *rows, const struct asked_call *asked,
                     struct call_row *row)
{
    const struct argument *count = &asked->thread.arguments.count;
    int64_t size = query_result(rows->query, asked->datatype), bytes = 0;
    row->has_bytes = count->is_known && (int64_t)count->value >= 0 && size >= 0 &&
                     !__builtin_mul_overflow((int64_t)count->value, size, &bytes);
    row->bytes = row->has_bytes ? (uint64_t)bytes : 0;
    if (row->has_bytes)
        row->datatype = session_add_stringf(rows->session, "%.*s", READER_NAME_SIZE,
                                            query_lookup(rows->query, asked->datatype)->name);
}

/* Also marks the operations that the call waits for, and adds those that no queue lists. */
static struct call_row call_row_build(struct row_builder *rows, const struct asked_call *asked)
{
    const struct thread_call *thread = &asked->thread;
    const struct call_arguments *arguments = &thread->arguments;
    struct group_view view = group_of_call(rows, asked);
    struct group_view peers =
        mpi_call_argument(thread->call, ARGUMENT_PEER_COMM) < 0
            ? view
            : view_of_group(rows, query_result(rows->query, asked->peer_comm));
    comm_id partners = view_of_group(rows, query_result(rows->query, asked->group)).comm;
    struct call_row row = {.rank = rows->summary->rank,
                           .tid = (uint32_t)thread->tid,
                           .name = session_add_string(rows->session, thread->call->name),
                           .comm = view.comm,
                           .peer = peer_of(rows, &peers, &arguments->peer),
                           .tag = tag_of(rows, &arguments->tag),
                           .source = peer_of(rows, &view, &arguments->source),
                           .source_tag = tag_of(rows, &arguments->source_tag),
                           .root = root_of(rows, &view, &arguments->root),
                           .partners = session_comm(rows->session, partners)->members,
                           .progress = (uint8_t)thread->progress,
                           .flags = (uint8_t)thread->flags,
                           .polls = thread->polls,
                           .poll_gap_us = thread->poll_gap_us};
    add_size(rows, asked, &row);
    /* The queues of a rank that moves are from a later moment than its stack. */
    if (thread->progress != PROGRESS_MOVED)
        operations_settle(rows, asked, &row);
    return row;
}

static uint32_t world_size_in_environment(const struct rank_tracker *rank)
{
    const char *name;
    for (size_t i = 0; rank->library.module && (name = launcher_size_variable(i)); i++) {
        const char *text = process_environment(rank->process, name);
        unsigned long size = text ? strtoul(text, NULL, 10) : 0;
        if (size && process_environment(rank->process, launcher_marker_of(name)))
            return size <= SESSION_MAX_RANKS ? (uint32_t)size : 0;
    }
    return 0;
}

static string_id limitation_of(const struct rank_reading *reading, struct session *session)
{
    if (reading->lacks_decoder && reading->calls.count)
        return session_add_string(session, "the arguments of calls take the Capstone library, "
                                           "which this build or this host lacks");
    return session_add_string(session, reading->query->failure);
}

static string_id refusal_text(struct session *session, int cause)
{
    if (!cause)
        return 0;
    if (cause == EACCES || cause == EPERM)
        return session_add_string(session,
                                  "this host forbids hardware breakpoints: "
                                  "kernel.perf_event_paranoid is above 2, or it is a container");
    if (cause == ECANCELED)
        return session_add_string(session, "RANKTREE_NO_BREAKPOINTS is set");
    if (cause == ENOSPC)
        return session_add_string(session, "another tool holds the hardware breakpoints");
    return session_add_stringf(session, "hardware breakpoints do not work here: %s",
                               strerror(cause));
}

void rank_reading_add_rows(const struct rank_reading *reading, struct communicators *communicators,
                           struct session *session, struct sample *sample)
{
    const struct rank_tracker *rank = reading->rank;
    const struct mpi_library *library = &rank->library;
    const struct reader_exchange *answer =
        reading->query->failure ? NULL : reading->query->exchange;
    const char *name =
        library->abi->name || !library->module ? library->abi->name : library->module->name;
    struct mpi_row summary = {.rank = process_rank(rank->process),
                              .library = session_add_string(session, name),
                              .world_size = answer ? (uint32_t)answer->world_size
                                                   : world_size_in_environment(rank),
                              .limitation = limitation_of(reading, session),
                              .unwatched = refusal_text(session, rank->refusal)};
    if (answer)
        summary.world_rank =
            mpi_value_of(process_world_start(rank->process) + (uint32_t)answer->world_rank);
    if (answer && answer->thread_level <= LEVEL_MULTIPLE)
        summary.thread_level = (uint8_t)answer->thread_level;
    struct row_builder rows = {reading,       library, reading->query, answer,
                               communicators, session, &summary,       {0}};
    const size_t first_call = sample->calls.count, first = sample->operations.count;
    operations_gather(&rows);
    array_each (asked, &reading->calls)
        array_push(&sample->calls, call_row_build(&rows, asked));
    operations_add_rows(&rows, sample);
    for (size_t i = first_call; i < sample->calls.count && first < sample->operations.count; i++)
        call_adopt_only_operation(session, &sample->calls.items[i],
                                  sample->operations.items + first,
                                  sample->operations.count - first);
    array_push(&sample->mpi, summary);
}
