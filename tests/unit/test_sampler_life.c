/* Signs of life: work must show, and waiting in any style must not pass for work. */
#include "support/subject.h"

#include "base/text.h"
#include "collectors/life/life.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WINDOW_MS = 600, HOUR_MS = 3600 * 1000 };

SUBJECT void spin_on_a_flag(struct board *board)
{
    for (board->ready = 1; !board->flag;)
        continue;
}

SUBJECT void spin_at_a_fixed_point(struct board *board)
{
    static volatile double residual = 1;
    for (board->ready = 1; residual > 1e-9;)
        residual = residual * 0.5 + 0.5;
}

SUBJECT void spin_through_calls(struct board *board)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (board->ready = 1; !board->flag; sched_yield()) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
}

SUBJECT void poll_for_a_file(struct board *board)
{
    for (board->ready = 1; access("/no such file", F_OK) != 0;)
        usleep(500);
}

/* Each stop makes the kernel write the time left into this frame. */
SUBJECT void sleep_with_remainder(struct board *board)
{
    struct timespec left = {3600, 0};
    for (board->ready = 1; !board->flag;)
        nanosleep(&left, &left);
}

SUBJECT void select_with_timeout(struct board *board)
{
    for (board->ready = 1; !board->flag;)
        select(0, NULL, NULL, NULL, &(struct timeval){0, 30000});
}

SUBJECT void wait_for_an_idle_child(struct board *board)
{
    if (fork() == 0) {
        board->ready = 1;
        pause();
    }
    wait(NULL);
}

/* Nothing changes but one vector register. */
SUBJECT void compute_in_a_register(struct board *board)
{
    board->ready = 1;
    for (double x = 1; !board->flag; x += 1e-3)
        __asm__ volatile("" : "+x"(x));
}

#ifdef __x86_64__
SUBJECT void compute_in_long_double(struct board *board)
{
    board->ready = 1;
    for (long double x = 1; !board->flag; x += 1e-3L)
        __asm__ volatile("" : "+t"(x));
}

/* Nothing changes but the upper half of one register. */
__attribute__((target("avx"))) SUBJECT void compute_in_wide_vector(struct board *board)
{
    typedef double four_doubles __attribute__((vector_size(32)));
    board->ready = 1;
    for (four_doubles x = {0}; !board->flag; x += (four_doubles){0, 0, 0, 1})
        __asm__ volatile("" : "+x"(x));
}

#define HAS_WIDE_VECTORS __builtin_cpu_supports("avx")
#else
SUBJECT void compute_in_long_double(struct board *board)
{
    board->ready = 1;
    for (long double x = 1; !board->flag; x += 1e-3L)
        __asm__ volatile("" : "+w"(x));
}

/* Nothing changes but what lies above the first 16 bytes of one register. */
SUBJECT void compute_in_wide_vector(struct board *board)
{
    board->ready = 1;
    __asm__ volatile(".arch_extension sve\n"
                     "ptrue p1.d\n ptrue p0.d, vl2\n not p0.b, p1/z, p0.b\n mov z1.d, #1\n"
                     "1: add z0.d, p0/m, z0.d, z1.d\n b 1b");
}

#define HAS_WIDE_VECTORS ((int16_t)prctl(PR_SVE_GET_VL) > 16)
#endif

SUBJECT void count_between_sleeps(struct board *board)
{
    board->ready = 1;
    for (long step = 0; !board->flag; step++) {
        __asm__ volatile("" : "+r"(step));
        usleep(20000);
    }
}

SUBJECT void count_on_the_stack(struct board *board)
{
    board->ready = 1;
    for (volatile long step = 0; !board->flag; step++)
        usleep(20000);
}

static char restart_path[] = "/tmp/restart-XXXXXX";

SUBJECT void write_a_file(struct board *board)
{
    static const char block[4096];
    int fd = mkstemp(restart_path);
    unlink(restart_path);
    for (board->ready = 1; write(fd, block, sizeof block) > 0;)
        usleep(10000);
}

SUBJECT void write_in_place(struct board *board)
{
    int fd = mkstemp(restart_path);
    unlink(restart_path);
    for (board->ready = 1; pwrite(fd, "step", 4, 0) > 0;)
        usleep(10000);
}

/* One call that outlasts the test. Its reader is no child of it, and so gives no sign. */
SUBJECT void write_once_slowly(struct board *board)
{
    static char block[64 << 20];
    int ends[2];
    if (pipe(ends) != 0)
        return;
    if (fork() == 0) {
        close(ends[1]);
        for (bool is_reader = fork() == 0; is_reader && read(ends[0], block, 4096) > 0;)
            usleep(5000);
        _exit(0);
    }
    close(ends[0]);
    board->ready = wait(NULL) > 0;
    board->faults = write(ends[1], block, sizeof block);
}

static void *work_in_thread(void *board)
{
    count_between_sleeps(board);
    return NULL;
}

SUBJECT void join_a_worker(struct board *board)
{
    pthread_t worker;
    pthread_create(&worker, NULL, work_in_thread, board);
    pthread_join(worker, NULL);
}

SUBJECT void wait_for_a_working_child(struct board *board)
{
    if (fork() == 0)
        write_a_file(board);
    wait(NULL);
}

static const struct activity_row *summary_of(const struct session *session, uint32_t rank)
{
    const struct activity_row *row = rows_find(&session_last_sample(session)->activity, rank);
    assert_non_null(row);
    assert_int_equal(row->tid, 0);
    return row;
}

static struct session *observe(struct sampler *sampler)
{
    return sampler_sample(sampler, &(struct sample_request){.observe_ms = WINDOW_MS});
}

static void waiting_in_any_style_is_still(void **state)
{
    (void)state;
    /* The fingerprint of a loop that spends its time on several paths may be that of any. */
    enum { SEVERAL_PATHS = 2 };
    struct subject subjects[] = {
        subject_start(spin_on_a_flag),         subject_start(spin_at_a_fixed_point),
        subject_start(spin_through_calls),     subject_start(poll_for_a_file),
        subject_start(sleep_with_remainder),   subject_start(select_with_timeout),
        subject_start(wait_for_an_idle_child),
    };
    struct sampler *sampler = sampler_of(subjects, COUNT_OF(subjects));
    AUTO_SESSION *first = observe(sampler);
    AUTO_SESSION *second = observe(sampler);
    for (uint32_t rank = 0; rank < COUNT_OF(subjects); rank++) {
        const struct activity_row *row = summary_of(second, rank);
        if (row->life != LIFE_STILL && !(row->flags & ACTIVITY_STARVED))
            fail_msg("subject %u: life %d, flags %#x", rank, row->life, row->flags);
        if (rank != SEVERAL_PATHS && row->fingerprint != summary_of(first, rank)->fingerprint)
            fail_msg("subject %u changed its fingerprint", rank);
    }
}

static void work_of_any_kind_is_alive(void **state)
{
    (void)state;
    enum { WRITER = 3, PARENT = 5, REWRITER = 6 };
    static const struct {
        void (*body)(struct board *);
        uint32_t sign;
    } cases[] = {
        {compute_in_a_register, ACTIVITY_REGISTERS},
        {count_between_sleeps, ACTIVITY_REGISTERS | ACTIVITY_STACK},
        {count_on_the_stack, ACTIVITY_STACK},
        {write_a_file, ACTIVITY_WRITES},
        {join_a_worker, ACTIVITY_REGISTERS | ACTIVITY_STACK},
        {wait_for_a_working_child, ACTIVITY_CHILD},
        {write_in_place, ACTIVITY_WRITES},
        {write_once_slowly, ACTIVITY_WRITES},
    };
    struct subject subjects[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        subjects[i] = subject_start(cases[i].body);
    struct sampler *sampler = sampler_of(subjects, COUNT_OF(subjects));
    AUTO_SESSION *first = observe(sampler);
    AUTO_SESSION *second = observe(sampler);
    for (uint32_t rank = 0; rank < COUNT_OF(subjects); rank++) {
        const struct activity_row *row = summary_of(second, rank);
        if (row->life != LIFE_ALIVE || !(row->flags & cases[rank].sign))
            fail_msg("subject %u: life %d, flags %#x", rank, row->life, row->flags);
        if (rank > 0 && rank < PARENT)
            assert_int_not_equal(row->fingerprint, summary_of(first, rank)->fingerprint);
    }
    const struct activity_row *writer = summary_of(second, WRITER);
    assert_true(text_starts_with(session_string(second, writer->file), "/tmp/restart-"));
    assert_true(writer->file_written && writer->file_bytes >= 4096);
    assert_int_not_equal(summary_of(second, REWRITER)->file, 0);
    assert_int_not_equal(summary_of(second, PARENT)->child, 0);
}

static void every_kind_of_register_counts(void **state)
{
    (void)state;
    struct subject subjects[] = {
        subject_start(compute_in_long_double),
        subject_start(HAS_WIDE_VECTORS ? compute_in_wide_vector : compute_in_a_register)};
    AUTO_SESSION *session = observe(sampler_of(subjects, 2));
    for (uint32_t rank = 0; rank < 2; rank++)
        assert_true(summary_of(session, rank)->flags & ACTIVITY_REGISTERS);
}

/* The name makes it a call into MPI. */
SUBJECT void PMPI_Alltoallv(struct board *board, size_t size)
{
    static char from[16 << 20];
    static char to[sizeof from];
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    for (board->ready = 1; !board->flag;)
        if (size)
            copy(to, from, size);
}

SUBJECT void exchange_much(struct board *board)
{
    PMPI_Alltoallv(board, (size_t)board->flag + (16 << 20));
    board->faults++;
}

SUBJECT void exchange_nothing(struct board *board)
{
    PMPI_Alltoallv(board, (size_t)board->flag);
    board->faults++;
}

static void copying_inside_mpi_is_told_from_spinning(void **state)
{
    (void)state;
    struct subject subjects[] = {subject_start(exchange_much), subject_start(exchange_nothing)};
    AUTO_SESSION *session =
        sampler_sample(sampler_of(subjects, 2), &(struct sample_request){.observe_ms = 160});
    assert_true(summary_of(session, 0)->copying > 0);
    assert_true(summary_of(session, 1)->in_mpi > 0);
    assert_int_equal(summary_of(session, 1)->copying, 0);
}

static void use_one_core(void)
{
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    int first = 0;
    while (!CPU_ISSET(first, &cores))
        first++;
    CPU_ZERO(&cores);
    CPU_SET(first, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

SUBJECT void hog_the_core(struct board *board)
{
    use_one_core();
    spin_on_a_flag(board);
}

SUBJECT void compute_when_idle(struct board *board)
{
    use_one_core();
    board->ready = 1;
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    compute_in_a_register(board);
}

static void a_starved_process_is_never_called_still(void **state)
{
    (void)state;
    struct subject starved = subject_start(compute_when_idle);
    subject_start(hog_the_core);
    AUTO_SESSION *session =
        sampler_sample(sampler_of(&starved, 1), &(struct sample_request){.observe_ms = 80});
    assert_int_not_equal(summary_of(session, 0)->life, LIFE_STILL);
}

static struct sampler *cancelled;

static void cancel_on_signal(int signal)
{
    (void)signal;
    sampler_cancel(cancelled); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void an_observation_can_be_cut_short(void **state)
{
    (void)state;
    struct subject subject = subject_start(poll_for_a_file);
    cancelled = sampler_of(&subject, 1);
    signal(SIGALRM, cancel_on_signal);
    ualarm(20000, 20000);
    AUTO_SESSION *session =
        sampler_sample(cancelled, &(struct sample_request){.observe_ms = HOUR_MS});
    ualarm(0, 0);
    assert_in_range(session_last_sample(session)->observed_ms, 0, HOUR_MS / 100);
    assert_stack_has(session, 0, "poll_for_a_file");
}

SUBJECT void end_soon(struct board *board)
{
    board->ready = 1;
    usleep(50000);
}

static void an_observation_ends_with_the_last_process(void **state)
{
    (void)state;
    struct subject subject = subject_start(end_soon);
    AUTO_SESSION *session =
        sampler_sample(sampler_of(&subject, 1), &(struct sample_request){.observe_ms = HOUR_MS});
    assert_int_equal(process_row_of(session, 0)->problem, PROBLEM_GONE);
}

/* Letters are call paths; a capital has the state that goes with its position, a small one another.
 */
static enum life judge(const char *story, bool counts)
{
    struct digest digests[MOST_DIGESTS];
    size_t count = strlen(story);
    for (size_t i = 0; i < count; i++) {
        uint64_t path = (uint64_t)story[i] | 0x20;
        digests[i] = (struct digest){
            .path = path, .position = path, .stack = (uint64_t)story[i], .counts = counts};
    }
    uint32_t flags = 0;
    return digests_judge(digests, count, &flags);
}

static void digests_are_judged_by_what_repeats(void **state)
{
    (void)state;
    assert_int_equal(judge("AAAAAAAAA", true), LIFE_STILL);
    assert_int_equal(judge("ABACABCAB", true), LIFE_STILL);
    assert_int_equal(judge("ABBBBBBBB", true), LIFE_STILL);
    assert_int_equal(judge("AAAAaAAAA", true), LIFE_ALIVE);
    assert_int_equal(judge("AAAABBBBB", true), LIFE_ALIVE);
    assert_int_equal(judge("ABCDEFGHI", true), LIFE_ALIVE);
    assert_int_equal(judge("AAAAAAAAB", true), LIFE_UNKNOWN);
    assert_int_equal(judge("AAAAAAAABB", true), LIFE_ALIVE);
    assert_int_equal(judge("AA", true), LIFE_UNKNOWN);
    assert_int_equal(judge("AAAAAAAAA", false), LIFE_UNKNOWN);
    assert_int_equal(judge("Aa", false), LIFE_ALIVE);
}

static void a_loop_that_was_seen_too_seldom_is_not_taken_for_work(void **state)
{
    (void)state;
    struct digest digests[24];
    for (size_t i = 0; i < COUNT_OF(digests); i++)
        digests[i] = (struct digest){.path = 1, .position = i, .counts = true, .is_running = true};
    uint32_t flags = 0;
    for (size_t count = 1; count < COUNT_OF(digests); count++) {
        assert_true(digests_are_unsettled(digests, count));
        assert_int_equal(digests_judge(digests, count, &flags), LIFE_UNKNOWN);
    }
    assert_int_equal(digests_judge(digests, COUNT_OF(digests), &flags), LIFE_ALIVE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SUBJECT_TEST(waiting_in_any_style_is_still),
        SUBJECT_TEST(work_of_any_kind_is_alive),
        SUBJECT_TEST(every_kind_of_register_counts),
        SUBJECT_TEST(copying_inside_mpi_is_told_from_spinning),
        SUBJECT_TEST(a_starved_process_is_never_called_still),
        SUBJECT_TEST(an_observation_can_be_cut_short),
        SUBJECT_TEST(an_observation_ends_with_the_last_process),
        cmocka_unit_test(digests_are_judged_by_what_repeats),
        cmocka_unit_test(a_loop_that_was_seen_too_seldom_is_not_taken_for_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
