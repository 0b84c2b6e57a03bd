#include "collectors/mpi/reading.h"

#include <errno.h>
#include <string.h>

#include "collectors/mpi/call_rows.h"

static int32_t ask_about(struct inquiry *inquiry, enum ghost_subject subject,
                         const struct argument *handle)
{
    return handle->is_known ? inquiry_ask(inquiry, subject, handle->value, handle->is_fortran)
                            : GHOST_NONE;
}

/* Returns how many were asked. */
static int32_t ask_about_each(struct inquiry *inquiry, enum ghost_subject subject,
                              const word_array *handles, bool is_fortran, int32_t *first)
{
    int32_t count = 0;
    array_each (handle, handles) {
        int32_t index = inquiry_ask(inquiry, subject, *handle, is_fortran);
        if (index != GHOST_NONE && count++ == 0)
            *first = index;
    }
    return count;
}

/* MPICH trades the handle for a pointer to its own structure, which starts with the handle. */
static void ask_about_candidates(const struct rank_reading *reading, struct asked_call *asked)
{
    word_array candidates = {0};
    array_each (address, &asked->thread.arguments.own_registers) {
        uint32_t handle;
        if (process_read(reading->process, *address, &handle, sizeof handle) &&
            mpich_handle_is_comm(handle))
            array_push(&candidates, *address);
    }
    asked->candidate_count = ask_about_each(reading->inquiry, SUBJECT_COMM_OBJECT, &candidates,
                                            false, &asked->first_candidate);
    array_free(&candidates);
}

void rank_reading_ask(struct rank_reading *reading)
{
    struct inquiry *inquiry = inquiry_create(reading->process, reading->library, TASK_QUEUES);
    reading->inquiry = inquiry;
    array_each (asked, &reading->calls) {
        const struct call_arguments *arguments = &asked->thread.arguments;
        asked->object = ask_about(inquiry, arguments->subject, &arguments->object);
        asked->datatype = ask_about(inquiry, SUBJECT_DATATYPE, &arguments->datatype);
        asked->request_count =
            ask_about_each(inquiry, SUBJECT_REQUEST, &arguments->requests,
                           arguments->requests_are_fortran, &asked->first_request);
        if (!arguments->object.is_known && reading->library->family == FAMILY_MPICH &&
            mpi_call_argument(asked->thread.call, ARGUMENT_COMM) >= 0)
            ask_about_candidates(reading, asked);
    }
}

bool rank_reading_has_moved(const struct rank_reading *reading)
{
    array_each (asked, &reading->calls)
        if (asked->thread.progress == PROGRESS_MOVED)
            return true;
    return false;
}

void rank_reading_free(struct rank_reading *reading)
{
    array_each (asked, &reading->calls)
        call_arguments_free(&asked->thread.arguments);
    array_free(&reading->calls);
    inquiry_destroy(reading->inquiry);
    reading->inquiry = NULL;
}

static const struct ghost_exchange *answer_of(const struct rank_reading *reading)
{
    return reading->inquiry->failure ? NULL : reading->inquiry->exchange;
}

static uint32_t world_size_of(const struct rank_reading *reading)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS"};
    if (answer_of(reading))
        return (uint32_t)answer_of(reading)->world_size;
    /* Under srun, a launcher's own daemons are the step's tasks, so the order matters. */
    for (size_t i = 0; reading->library->module && i < COUNT_OF(variables); i++) {
        const char *text = process_environment(reading->process, variables[i]);
        unsigned long size = text ? strtoul(text, NULL, 10) : 0;
        if (size)
            return size <= SESSION_MAX_RANKS ? (uint32_t)size : 0;
    }
    return 0;
}

static const char *queue_reason(const struct rank_reading *reading, enum queue_kind kind,
                                enum ghost_outcome outcome)
{
    switch (outcome) {
    case OUTCOME_COMPLETE:
        if (rank_reading_has_moved(reading))
            return "the rank was communicating while it was read";
        if (kind == QUEUE_UNEXPECTED && !reading->calls.count)
            return "the rank is outside MPI, so it has not taken in what was sent to it since";
        return NULL;
    case OUTCOME_TOO_MANY:
        return "only the first 1024 entries are read";
    case OUTCOME_UNSUPPORTED:
        return reading->library->family == FAMILY_MPICH
                   ? "MPICH does not expose its pending requests"
                   : "Open MPI exposes them only in a release build that uses its ob1 layer";
    case OUTCOME_NOT_REACHED:
        return "reading the MPI library ended early";
    default:
        return "the MPI library's state could not be followed; sample again";
    }
}

static struct mpi_value tag_of(int32_t tag)
{
    if (tag == GHOST_ANY)
        return (struct mpi_value){.state = VALUE_ANY};
    return tag >= 0 ? mpi_value_of((uint32_t)tag) : (struct mpi_value){0};
}

static void add_queue(struct row_builder *rows, enum queue_kind kind, struct mpi_row *summary)
{
    const struct rank_reading *reading = rows->reading;
    if (!answer_of(reading)) {
        summary->queue_reason[kind] = session_add_string(rows->session, reading->inquiry->failure);
        return;
    }
    const struct ghost_queue *queue = &answer_of(reading)->queues[kind];
    for (uint32_t i = 0; i < queue->count; i++) {
        const struct ghost_operation *from = &queue->operations[i];
        struct group_view view =
            communicators_view(rows->communicators, rows->session, reading->inquiry, from->group);
        struct operation_row row = {.rank = summary->rank,
                                    .queue = (uint8_t)kind,
                                    .comm = view.comm,
                                    .peer = group_view_world_rank(&view, from->peer),
                                    .tag = tag_of(from->tag),
                                    .bytes = from->bytes > 0 ? (uint64_t)from->bytes : 0,
                                    .has_bytes = from->bytes >= 0};
        if (from->peer == GHOST_ANY)
            row.peer.state = VALUE_ANY;
        array_push(&rows->operations, (struct pending){row, from->address, from->waiter});
    }
    const char *reason = queue_reason(reading, kind, queue->outcome);
    summary->queue_reason[kind] = session_add_string(rows->session, reason);
    if (queue->outcome == OUTCOME_COMPLETE || queue->count)
        summary->queue_state[kind] = reason ? QUEUE_PARTIAL : QUEUE_COMPLETE;
}

static string_id limitation_of(const struct rank_reading *reading, struct session *session)
{
    if (reading->lacks_decoder && reading->calls.count)
        return session_add_string(session, "the arguments of calls take the Capstone library, "
                                           "which this build or this host lacks");
    return session_add_string(session, reading->inquiry->failure);
}

static string_id refusal_text(struct session *session, int cause)
{
    if (!cause)
        return 0;
    if (cause == EACCES || cause == EPERM)
        return session_add_string(session, "this host forbids hardware breakpoints "
                                           "(kernel.perf_event_paranoid above 2, or a container)");
    if (cause == ECANCELED)
        return session_add_string(session, "RANKTREE_NO_BREAKPOINTS is set");
    if (cause == ENOSPC)
        return session_add_string(session, "another tool holds the hardware breakpoints");
    return session_add_stringf(session, "hardware breakpoints do not work here (%s)",
                               strerror(cause));
}

_Static_assert((int)GHOST_SENDS == QUEUE_SEND && (int)GHOST_RECEIVES == QUEUE_RECEIVE &&
                   (int)GHOST_UNEXPECTED == QUEUE_UNEXPECTED,
               "the ghost's queues are indexed by enum queue_kind");

void rank_reading_add_rows(const struct rank_reading *reading, struct communicators *communicators,
                           struct session *session, struct sample *sample)
{
    struct mpi_row summary = {.rank = process_rank(reading->process),
                              .library =
                                  session_add_string(session, mpi_library_name(reading->library)),
                              .world_size = world_size_of(reading),
                              .limitation = limitation_of(reading, session),
                              .unwatched = refusal_text(session, reading->breakpoint_refusal)};
    if (answer_of(reading))
        summary.world_rank = mpi_value_of((uint32_t)answer_of(reading)->world_rank);
    struct row_builder rows = {.reading = reading,
                               .communicators = communicators,
                               .session = session,
                               .summary = &summary};
    for (unsigned kind = 0; kind < MESSAGE_QUEUE_COUNT; kind++)
        add_queue(&rows, kind, &summary);
    array_each (asked, &reading->calls)
        array_push(&sample->calls, call_row_build(&rows, asked));
    array_each (pending, &rows.operations)
        array_push(&sample->operations, pending->row);
    array_push(&sample->mpi, summary);
    array_free(&rows.operations);
}
