/* Runs random MPI programs in a small simulator, stops them where nothing more can happen, and
 * holds the verdict against what happens when they are let go on. */
#include "formats/diagnosis_json.h"
#include "formats/text.h"
#include "support/stage.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

enum { MOST_RANKS = 6, MOST_STEPS = 24, EVENTS = 7, COMMS = 3, ROUNDS = 6000 };

enum action { WORK, SLEEP, SEND, SSEND, RECV, BARRIER, GATHER, BCAST, FINALIZE };

static const char *const call_names[] = {
    [SEND] = "MPI_Send",        [SSEND] = "MPI_Ssend",   [RECV] = "MPI_Recv",
    [BARRIER] = "MPI_Barrier",  [GATHER] = "MPI_Gather", [BCAST] = "MPI_Bcast",
    [FINALIZE] = "MPI_Finalize"};

struct statement {
    enum action action;
    int peer; /* or root */
    int tag;
    int comm;   /* 0 is the world, 1 its duplicate, and 2 holds the lower half */
    bool taken; /* of a send: a receive has matched it */
};

struct job {
    int size;
    struct statement steps[MOST_RANKS][MOST_STEPS];
    int length[MOST_RANKS], at[MOST_RANKS];
};

static int comm_size(const struct job *job, int comm)
{
    return comm == 2 ? (job->size + 1) / 2 : job->size;
}

static int pick(uint64_t *seed, int limit)
{
    return (int)draw(seed, (uint32_t)limit);
}

static void append(struct job *job, int rank, struct statement step)
{
    job->steps[rank][job->length[rank]++] = step;
}

/* Events in one global order make a program that cannot hang. */
static void add_event(struct job *job, uint64_t *seed, int number)
{
    int kind = pick(seed, 8), rank = pick(seed, job->size);
    if (kind < 2) {
        append(job, rank, (struct statement){.action = pick(seed, 3) ? WORK : SLEEP});
    } else if (kind < 5) {
        int peer = (rank + 1 + pick(seed, job->size - 1)) % job->size;
        append(job, rank, (struct statement){.action = kind == 2 ? SEND : SSEND, peer, number});
        append(job, peer,
               (struct statement){.action = RECV, pick(seed, 4) ? rank : STAGE_ANY, number});
    } else {
        int comm = pick(seed, COMMS), root = pick(seed, comm_size(job, comm));
        for (int member = 0; member < comm_size(job, comm); member++)
            append(job, member,
                   (struct statement){.action = BARRIER + kind - 5, kind == 5 ? 0 : root, 0, comm});
    }
}

static void add_bug(struct job *job, uint64_t *seed)
{
    int rank = pick(seed, job->size);
    if (job->length[rank] < 2)
        return;
    struct statement *step = &job->steps[rank][pick(seed, job->length[rank] - 1)], kept = *step;
    switch (pick(seed, 4)) {
    case 0:
        step[0] = step[1];
        step[1] = kept;
        break;
    case 1:
        *step = step[1];
        break;
    case 2:
        step->tag++;
        step->comm ^= step->action >= BARRIER && step->comm < 2;
        break;
    default:
        job->length[rank] = (int)(step - job->steps[rank]);
    }
}

static struct job random_job(uint64_t *seed, bool with_bugs)
{
    struct job job = {.size = 2 + pick(seed, MOST_RANKS - 1)};
    for (int event = 0; event < EVENTS; event++)
        add_event(&job, seed, event);
    for (int bugs = with_bugs ? 1 + pick(seed, 2) : 0; bugs > 0; bugs--)
        add_bug(&job, seed);
    for (int rank = 0; rank < job.size; rank++)
        append(&job, rank, (struct statement){.action = FINALIZE});
    return job;
}

static bool is_collective_on(const struct statement *step, int comm)
{
    return step->action >= BARRIER && step->action != FINALIZE && step->comm == comm;
}

/* Whether `member` has begun the call that matches the current collective of `rank`. */
static bool has_arrived(const struct job *job, int rank, int member)
{
    const struct statement *own = &job->steps[rank][job->at[rank]];
    int number = 0;
    for (int i = 0; i < job->at[rank]; i++)
        number += is_collective_on(&job->steps[rank][i], own->comm);
    for (int i = 0; i <= job->at[member]; i++) {
        const struct statement *step = &job->steps[member][i];
        if (is_collective_on(step, own->comm) && number-- == 0)
            return step->action == own->action && step->peer == own->peer;
    }
    return false;
}

/* Rooted collectives use a binomial tree: a member needs those above it, or those below. */
static bool is_above(int size, int root, int upper, int lower)
{
    int wanted = (upper - root + size) % size, place = (lower - root + size) % size;
    while (place > wanted)
        place &= place - 1;
    return place == wanted;
}

static bool collective_can_end(const struct job *job, int rank)
{
    const struct statement *own = &job->steps[rank][job->at[rank]];
    int size = comm_size(job, own->comm);
    for (int member = 0; member < size; member++) {
        bool needed = own->action == BARRIER ||
                      (own->action == GATHER && is_above(size, own->peer, rank, member)) ||
                      (own->action == BCAST && is_above(size, own->peer, member, rank));
        if (needed && !has_arrived(job, rank, member))
            return false;
    }
    return true;
}

static bool take_message(struct job *job, int rank, const struct statement *receive)
{
    for (int peer = 0; peer < job->size; peer++) {
        for (int i = 0; i <= job->at[peer]; i++) {
            struct statement *send = &job->steps[peer][i];
            if ((send->action == SEND || send->action == SSEND) && !send->taken &&
                send->peer == rank && send->tag == receive->tag &&
                (receive->peer == peer || receive->peer == STAGE_ANY))
                return send->taken = true;
        }
    }
    return false;
}

/* Ranks stop at WORK and SLEEP unless `passing` has the action's bit. */
static bool can_step(struct job *job, int rank, unsigned passing)
{
    const struct statement *step = &job->steps[rank][job->at[rank]];
    switch (step->action) {
    case WORK:
    case SLEEP:
        return passing & 1U << step->action;
    case SEND:
        return true;
    case SSEND:
        return step->taken;
    case RECV:
        return take_message(job, rank, step);
    case FINALIZE:
        return false;
    default:
        return collective_can_end(job, rank);
    }
}

static struct job run(struct job job, unsigned passing)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (int rank = 0; rank < job.size; rank++) {
            if (can_step(&job, rank, passing)) {
                job.at[rank]++;
                moved = true;
            }
        }
    }
    return job;
}

static enum action action_of(const struct job *job, int rank)
{
    return job->steps[rank][job->at[rank]].action;
}

static int count_at(const struct job *job, enum action action)
{
    int count = 0;
    for (int rank = 0; rank < job->size; rank++)
        count += action_of(job, rank) == action;
    return count;
}

static void blur(struct call_row *call, uint64_t *seed)
{
    switch (pick(seed, 8)) {
    case 0:
        call->peer.state = call->root.state = VALUE_UNKNOWN;
        break;
    case 1:
        call->comm = 0;
        break;
    case 2:
        call->tag.state = VALUE_UNKNOWN;
        break;
    case 3:
        call->progress = PROGRESS_NOT_MEASURED;
        break;
    default:
        break;
    }
}

/* With `seed`, some of what is true cannot be read. */
static struct session *observe(const struct job *job, uint64_t *seed)
{
    struct session *session = stage_job((uint32_t)job->size);
    for (uint32_t rank = 0; rank < (uint32_t)job->size; rank++) {
        const struct statement *step = &job->steps[rank][job->at[rank]];
        char members[32];
        snprintf(members, sizeof members, "0-%d", comm_size(job, step->comm) - 1);
        comm_id comm = stage_comm(session, members, (uint64_t)step->comm, "");
        if (seed && pick(seed, 12) == 0) {
            stage_unread(session, rank, PROBLEM_SILENT);
        } else if (step->action <= SLEEP) {
            (step->action == WORK ? stage_worker : stage_sleeper)(session, rank);
        } else {
            struct call_row *call =
                stage_call(session, rank, call_names[step->action], comm, step->peer, step->tag);
            if (seed)
                blur(call, seed);
        }
    }
    return session;
}

static void check_is_sound(const struct job *job, const struct diagnosis *diagnosis)
{
    struct job worked = run(*job, 1U << WORK), woken = run(*job, 1U << WORK | 1U << SLEEP);
    if (count_at(&worked, FINALIZE) == job->size)
        assert_false(verdict_is_hang(diagnosis->verdict));
    rankset_each (rank, &diagnosis->suspects) {
        if (verdict_is_hang(diagnosis->verdict) && diagnosis->cause != CAUSE_RANK) {
            assert_int_equal(woken.at[rank], job->at[rank]);
            assert_true(count_at(&woken, FINALIZE) < job->size);
        } else {
            assert_int_equal(action_of(job, (int)rank),
                             diagnosis->verdict == VERDICT_STALLED ? SLEEP : WORK);
        }
    }
}

/* With everything readable and nobody at work, a job that cannot end must be called hung. */
static void check_is_complete(const struct job *job, const struct diagnosis *diagnosis)
{
    int sleepers = count_at(job, SLEEP);
    if (count_at(job, WORK) || sleepers == job->size)
        return;
    assert_true(verdict_is_hang(diagnosis->verdict));
    if (sleepers)
        assert_false(rankset_is_empty(&diagnosis->suspects));
}

static void check_random_jobs(uint64_t seed, bool with_bugs, bool blurred, enum verdict common)
{
    int seen = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct job job = run(random_job(&seed, with_bugs), (unsigned)pick(&seed, 4));
        if (count_at(&job, FINALIZE) == job.size)
            continue;
        AUTO_SESSION *session = observe(&job, blurred ? &seed : NULL);
        struct diagnosis diagnosis = stage_diagnose(session);
        check_is_sound(&job, &diagnosis);
        if (!blurred)
            check_is_complete(&job, &diagnosis);
        if (!with_bugs)
            assert_int_not_equal(diagnosis.verdict, VERDICT_DEADLOCK);
        seen += diagnosis.verdict == common;
        diagnosis_free(&diagnosis);
    }
    assert_true(seen > ROUNDS / 20);
}

TEST(a_correct_program_is_never_deadlocked)
{
    check_random_jobs(1U << 20, false, false, VERDICT_WAITING);
    check_random_jobs(2U << 20, false, true, VERDICT_STALLED);
}

TEST(a_buggy_program_is_called_hung_and_the_suspects_never_move)
{
    check_random_jobs(3U << 20, true, false, VERDICT_DEADLOCK);
}

TEST(gaps_in_the_evidence_never_make_a_wrong_name)
{
    check_random_jobs(4U << 20, true, true, VERDICT_UNKNOWN);
}

/* Sets one field of one row to any value that a file may hold. */
static void scramble(struct session *session, uint64_t *seed)
{
    const struct table_kind *kind = &sample_tables[draw(seed, (uint32_t)sample_table_count)];
    const struct table *table = table_of(session_last_sample(session), kind);
    if (!table->count)
        return;
    const struct column *column =
        &kind->schema->columns[draw(seed, (uint32_t)kind->schema->column_count)];
    uint64_t value = draw(seed, 2) ? draw(seed, 8) : hash_mix(1, ++*seed);
    if (column == kind->schema->columns)
        value %= MOST_RANKS + 2;
    else if (column->is_id)
        value %= session_pool_limit(session, column->pool);
    else if (column->max)
        value %= column->max + 1;
    column_set(column, table->items + draw(seed, (uint32_t)table->count) * kind->schema->row_size,
               value);
}

TEST(rows_that_contradict_each_other_still_give_a_whole_report)
{
    uint64_t seed = 5U << 20;
    FILE *sink = fopen("/dev/null", "w");
    for (int round = 0; round < 2 * ROUNDS; round++) {
        struct job job = run(random_job(&seed, true), 0);
        AUTO_SESSION *session = observe(&job, &seed);
        for (int i = 0; i < job.size && session_last_sample(session)->calls.count; i++)
            stage_operation(session, (uint32_t)i, draw(&seed, 4), pick(&seed, job.size), 1, true);
        for (int i = pick(&seed, 60); i > 0; i--)
            scramble(session, &seed);
        struct diagnosis diagnosis = stage_diagnose(session);
        assert_true(diagnosis.findings.count > 0);
        assert_true(verdict_is_hang(diagnosis.verdict) || diagnosis.may_be_alive);
        struct json json = json_begin(sink);
        json_write_evidence(&json, session, session_last_sample(session), &diagnosis, NULL);
        json_end(&json);
        queues_text_write(sink, session, session_last_sample(session), NULL);
        diagnosis_free(&diagnosis);
    }
    fclose(sink);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_correct_program_is_never_deadlocked),
        cmocka_unit_test(a_buggy_program_is_called_hung_and_the_suspects_never_move),
        cmocka_unit_test(gaps_in_the_evidence_never_make_a_wrong_name),
        cmocka_unit_test(rows_that_contradict_each_other_still_give_a_whole_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
