#include "formats/padb/layout.h"

#include "base/text.h"
#include "session/position.h"

void padb_write_watch_heading(const struct padb_view *view)
{
    fputs("u: unexpected messages U: unexpected and other messages\n"
          "s: sending messages r: receiving messages m: sending and receiving\n"
          "b: Barrier B: Broadcast g: Gather G: AllGather r: reduce: R: AllReduce\n"
          "a: alltoall A: alltoalls w: waiting\n"
          ".: consuming CPU cycles ,: using CPU but no queue data -: sleeping *: error\n",
          view->out);
    const uint32_t columns = rankset_size(view->ranks);
    for (uint32_t column = 0; column < columns; column++) {
        uint32_t leading = column;
        while (leading >= 10)
            leading /= 10;
        fputc(column % 10 == 0 ? '0' + (int)leading : column % 5 == 0 ? '5' : '.', view->out);
    }
    fputc('\n', view->out);
}

static char letter_of_queues(const struct sample *sample, uint32_t rank)
{
    bool has[QUEUE_COLLECTIVE + 1] = {false};
    rows_each (row, &sample->operations, rank)
        has[row->queue < MESSAGE_QUEUE_COUNT ? row->queue : QUEUE_COLLECTIVE] = true;
    if (has[QUEUE_UNEXPECTED])
        return has[QUEUE_SEND] || has[QUEUE_RECEIVE] ? 'U' : 'u';
    if (has[QUEUE_SEND])
        return has[QUEUE_RECEIVE] ? 'm' : 's';
    return has[QUEUE_RECEIVE] ? 'r' : '\0';
}

static char letter_of_call(const struct mpi_call *call)
{
    static const struct {
        const char *start;
        char letter;
    } collectives[] = {{"MPI_Barrier", 'b'},   {"MPI_Bcast", 'B'},     {"MPI_Gather", 'g'},
                       {"MPI_Allgather", 'G'}, {"MPI_Reduce", 'r'},    {"MPI_Allreduce", 'R'},
                       {"MPI_Alltoallv", 'A'}, {"MPI_Alltoallw", 'A'}, {"MPI_Alltoall", 'a'}};
    for (size_t i = 0; i < COUNT_OF(collectives); i++)
        if (text_starts_with(call->name, collectives[i].start))
            return collectives[i].letter;
    static const char letters[] = {[CALL_SEND] = 's',
                                   [CALL_SYNCHRONOUS_SEND] = 's',
                                   [CALL_RECEIVE] = 'r',
                                   [CALL_MATCHED_RECEIVE] = 'r',
                                   [CALL_SENDRECV] = 'm'};
    if (call->kind == CALL_LOCAL || call->kind == CALL_START || call->kind == CALL_FILE)
        return '\0';
    return call->kind < sizeof letters && letters[call->kind] ? letters[call->kind] : 'w';
}

static char letter_of_stacks(const struct sample *sample, const struct stack_position *positions,
                             uint32_t rank)
{
    rows_each (thread, &sample->threads, rank) {
        const struct stack_position *position = &positions[thread->stack];
        const struct mpi_call *outermost =
            position->enclosing ? position->enclosing : position->call;
        if (outermost && letter_of_call(outermost))
            return letter_of_call(outermost);
    }
    return '\0';
}

/* padb's order: what is queued, then the call, then the process's state. */
static char letter_of_rank(const struct sample *sample, const struct stack_position *positions,
                           uint32_t rank)
{
    const struct process_row *process = rows_find(&sample->processes, rank);
    const struct mpi_row *mpi = rows_find(&sample->mpi, rank);
    char letter = letter_of_queues(sample, rank);
    if (!process || process->problem != PROBLEM_NONE || process->state == 'T')
        return '*';
    if (letter || (letter = letter_of_stacks(sample, positions, rank)))
        return letter;
    if (process->state == 'R')
        return mpi && mpi->queue_state[QUEUE_RECEIVE] == QUEUE_COMPLETE ? '.' : ',';
    return process->state == 'S' ? '-' : '*';
}

void padb_write_watch_row(const struct padb_view *view)
{
    AUTO_FREE struct stack_position *positions = positions_create(view->session);
    rankset_each (rank, view->ranks)
        fputc(letter_of_rank(view->sample, positions, rank), view->out);
    fputc('\n', view->out);
}
