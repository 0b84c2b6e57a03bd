/* Turns the calls of torch.distributed into operations. */
#include "diagnose/analysis/waits.h"
#include "runtimes/c10d_calls.h"

bool c10d_call_message(const struct session *session, const struct call_row *call,
                       struct operation *out)
{
    const char *name = session_string(session, call->name);
    if (!(call->flags & CALL_OF_C10D) || !c10d_call_is_message(name))
        return false;
    *out = (struct operation){.rank = call->rank,
                              .group = call->comm,
                              .peer = call->peer,
                              .tag = call->tag,
                              .kind = c10d_call_sends(name) ? OPERATION_SEND : OPERATION_RECEIVE,
                              .awaited = true};
    return true;
}

static void list_messages(const struct session *session, const struct sample *sample,
                          operation_list *messages)
{
    struct operation message;
    array_each (call, &sample->calls)
        if (c10d_call_message(session, call, &message))
            array_push(messages, message);
}

static uint16_t doubts_of(const struct sampled_job *job, const struct thread_rows *rows)
{
    if (rows->call->progress == PROGRESS_BLOCKED)
        return 0;
    if (rows->call->progress == PROGRESS_ONLY_POLLS)
        return DOUBT_POLLS;
    /* Under NCCL, the wait may be for a kernel of the rank's own. */
    const bool was_observed = rows->activity && thread_position(job, rows->thread)->at.opaque;
    return was_observed ? DOUBT_OPAQUE : DOUBT_UNMEASURED;
}

static bool describe(const struct sampled_job *job, const struct thread_rows *rows,
                     struct wait *wait, operation_list *needs)
{
    const struct call_row *row = rows->call;
    if (!row || !(row->flags & CALL_OF_C10D))
        return false;
    wait->call = session_string(job->session, row->name);
    wait->doubts = doubts_of(job, rows);
    wait->group = row->comm;
    struct operation need;
    if (c10d_call_message(job->session, row, &need)) {
        array_push(needs, need);
        return true;
    }
    /* Without its group, it may be any rank that the call waits for. */
    const struct comm *comm = session_comm(job->session, row->comm);
    const struct rankset members = session_rankset(job->session, comm->members);
    if (!c10d_call_makes_group(wait->call) &&
        (!row->comm || (members.count && !rankset_contains(&members, row->rank)) ||
         (members.count && comm->flags & COMM_WORLD && rankset_size(&members) != job->size))) {
        wait->group = 0;
        return true;
    }
    if (row->root.state == VALUE_KNOWN)
        wait->root = row->root.number + 1;
    /* Unlike in MPI, a blocking collective matches one with async_op=True. */
    wait->flags |= WAIT_MAY_BE_BEGUN;
    if (c10d_call_lets_leave_early(wait->call))
        wait->flags |= WAIT_MAY_LEAVE_EARLY;
    array_push(needs, (struct operation){
                          .rank = row->rank,
                          .kind = OPERATION_COLLECTIVE,
                          .group = row->comm,
                          .peer = wait->root ? row->root : (struct mpi_value){.state = VALUE_NONE},
                          .tag = mpi_value_of(row->name)});
    return true;
}

const struct wait_producer c10d_wait_producer = {list_messages, describe, NULL};
