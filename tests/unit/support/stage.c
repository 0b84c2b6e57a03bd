#include "support/stage.h"

#include "base/text.h"
#include "formats/text.h"
#include "runtimes/mpi_calls.h"
#include "support/sketch.h"
#include "support/unit.h"

enum { WINDOW_MS = 1000, SNAPSHOTS = 9, FIRST_TID = 100, START_MS = 1000000 };

void stage_later(struct session *session, int seconds)
{
    struct sample *sample = session_add_sample(session);
    sample->time_ms = START_MS + 1000 * seconds;
    sample->observed_ms = WINDOW_MS;
    sample->contents = SAMPLE_CALLS | SAMPLE_QUEUES;
}

struct session *stage_job(uint32_t size)
{
    struct session *session = session_create();
    session->job.size = size;
    session->job.arguments = session_add_string(session, "--job 7");
    for (uint32_t rank = 0; rank < size; rank++)
        array_push(&session->ranks,
                   (struct rank_row){.rank = rank,
                                     .host = session_add_stringf(session, "node%u", rank / 4),
                                     .pid = FIRST_TID + rank});
    stage_later(session, 0);
    return session;
}

comm_id stage_comm(struct session *session, const char *members, uint64_t context, const char *name)
{
    AUTO_RANKSET ranks = {0};
    if (!rankset_parse(&ranks, members, NULL))
        abort();
    return session_add_comm(session, &(struct comm){
                                         .context = context,
                                         .members = session_add_rankset(session, &ranks),
                                         .name = session_add_string(session, name),
                                         .flags = COMM_HAS_CONTEXT | (context ? 0 : COMM_WORLD),
                                     });
}

comm_id stage_world(struct session *session)
{
    AUTO_FREE char *members = xasprintf("0-%u", session->job.size - 1);
    return stage_comm(session, members, 0, "MPI_COMM_WORLD");
}

struct process_row *stage_process(struct session *session, uint32_t rank)
{
    array_each (row, &session_last_sample(session)->processes)
        if (row->rank == rank)
            return row;
    return NULL;
}

struct activity_row *stage_activity(struct session *session, uint32_t rank)
{
    array_each (row, &session_last_sample(session)->activity)
        if (row->rank == rank)
            return row;
    return NULL;
}

struct thread_row *stage_thread(struct session *session, uint32_t rank, const char *frames,
                                enum life life)
{
    struct sample *sample = session_last_sample(session);
    bool is_main = !stage_process(session, rank), in_mpi = strstr(frames, "MPI_");
    struct activity_row activity = {.rank = rank,
                                    .life = life,
                                    .flags = life == LIFE_ALIVE ? ACTIVITY_REGISTERS : 0,
                                    .snapshots = SNAPSHOTS,
                                    .in_mpi = in_mpi ? SNAPSHOTS : 0,
                                    .asleep = life == LIFE_STILL && !in_mpi ? SNAPSHOTS : 0,
                                    .cpu_us = life == LIFE_STILL && !in_mpi ? 0 : 100000,
                                    .fingerprint = 1,
                                    .began_ms = sample->time_ms - WINDOW_MS,
                                    .window_ms = WINDOW_MS};
    if (is_main) {
        array_push(&sample->processes, (struct process_row){.rank = rank, .state = 'S'});
        array_push(&sample->activity, activity);
    }
    activity.tid =
        FIRST_TID + (is_main ? rank : session->job.size + (uint32_t)sample->threads.count);
    array_push(&sample->activity, activity);
    return array_push(&sample->threads, (struct thread_row){.rank = rank,
                                                            .tid = activity.tid,
                                                            .stack = sketch_stack(session, frames),
                                                            .flags = is_main ? THREAD_MAIN : 0,
                                                            .state = activity.asleep ? 'S' : 'R'});
}

void stage_sleeper(struct session *session, uint32_t rank)
{
    stage_thread(session, rank, "main:1 doze:2 _sleep", LIFE_STILL);
}

void stage_worker(struct session *session, uint32_t rank)
{
    stage_thread(session, rank, "main:1 integrate:3", LIFE_ALIVE);
}

void stage_stop(struct session *session, uint32_t rank)
{
    stage_process(session, rank)->state = 'T';
    array_each (row, &session_last_sample(session)->activity)
        if (row->rank == rank)
            row->cpu_us = 0;
}

void stage_unread(struct session *session, uint32_t rank, enum rank_problem problem)
{
    array_push(&session_last_sample(session)->processes,
               (struct process_row){.rank = rank, .problem = problem});
}

static struct mpi_value value_of(int number)
{
    if (number >= 0)
        return mpi_value_of((uint32_t)number);
    return (struct mpi_value){.state = number == STAGE_ANY ? VALUE_ANY : VALUE_UNKNOWN};
}

struct call_row *stage_call(struct session *session, uint32_t rank, const char *name, comm_id comm,
                            int peer, int tag)
{
    const struct mpi_call *call = mpi_call_find(name);
    AUTO_FREE char *frames = xasprintf("main:1 step:4 %s opal_progress", name);
    struct call_row row = {
        .rank = rank,
        .tid = stage_thread(session, rank, frames, LIFE_STILL)->tid,
        .name = session_add_string(session, name),
        .comm = comm,
        .bytes = 8,
        .has_bytes = true,
        .progress = call->kind == CALL_POLL ? PROGRESS_ONLY_POLLS : PROGRESS_BLOCKED,
        .flags = CALL_IS_CURRENT | CALL_AWAITED_COMPLETE,
    };
    if (mpi_call_is_rooted(call))
        row.root = value_of(peer);
    if (mpi_call_argument(call, ARGUMENT_PEER) >= 0) {
        row.peer = value_of(peer);
        row.tag = value_of(tag);
    }
    return array_push(&session_last_sample(session)->calls, row);
}

void stage_collective(struct session *session, const char *ranks, const char *name, comm_id comm,
                      int root)
{
    AUTO_RANKSET set = {0};
    if (!rankset_parse(&set, ranks, NULL))
        abort();
    rankset_each (rank, &set)
        stage_call(session, rank, name, comm, root, 0);
}

struct operation_row *stage_operation(struct session *session, uint32_t rank, enum queue_kind queue,
                                      int peer, int tag, bool awaited)
{
    struct sample *sample = session_last_sample(session);
    return array_push(&sample->operations,
                      (struct operation_row){
                          .rank = rank,
                          .awaited_by = awaited ? array_last(&sample->calls)->tid : 0,
                          .comm = stage_world(session),
                          .peer = value_of(peer),
                          .tag = value_of(tag),
                          .bytes = 8,
                          .has_bytes = true,
                          .queue = queue,
                      });
}

struct diagnosis stage_diagnose(struct session *session)
{
    array_each (sample, &session->samples)
        sample_sort(sample);
    return diagnose(session, session_last_sample(session));
}

bool stage_expect(struct session *session, const char *verdict, const char *suspects,
                  const char *words)
{
    struct diagnosis diagnosis = stage_diagnose(session);
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    diagnosis_text_write(out, &diagnosis, NULL);
    array_each (finding, &diagnosis.findings)
        fprintf(out, "%s\n", finding->kind > FINDING_STATE ? finding->text : "");
    fclose(out);
    AUTO_FREE char *named = rankset_text(&diagnosis.suspects, 0);
    if (!text_equal(verdict_name(diagnosis.verdict), verdict) || !text_equal(named, suspects) ||
        !strstr(text, words))
        fail_msg("expected %s of \"%s\" with \"%s\", but got:\n%s", verdict, suspects, words, text);
    bool may_end = !diagnosis.may_be_alive;
    diagnosis_free(&diagnosis);
    return may_end;
}
