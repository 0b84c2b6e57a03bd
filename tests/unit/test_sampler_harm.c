/* Whatever the sampler does, and however it dies, the process must not notice. */
#include "support/subject.h"

#include "arch/breakpoint.h"
#include "base/clock.h"
#include "sampler/capture/tracer.h"
#include "sampler/process/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONG_S = 3600, BLOCK_SIZE = 1 << 20 };

static char block[BLOCK_SIZE];

enum blocking_call {
    IN_EPOLL,
    IN_SIGTIMEDWAIT,
    IN_RECV_WITH_TIMEOUT,
    IN_RECV_WAITALL,
    IN_LARGE_WRITE,
    IN_IO_GETEVENTS,
    IN_POLL,
    IN_SELECT,
    IN_NANOSLEEP,
    IN_SEM_WAIT,
    IN_PIPE_READ,
    IN_RECV,
    BLOCKING_CALLS,
};

static enum blocking_call next_call;

SUBJECT void block_on_descriptors(void)
{
    int sockets[2];
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0 || pipe(ends) != 0)
        return;
    if (next_call == IN_RECV_WITH_TIMEOUT)
        setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){LONG_S, 0},
                   sizeof(struct timeval));
    if (next_call == IN_RECV_WAITALL)
        send(sockets[1], block, 4, 0);
    fcntl(ends[1], F_SETPIPE_SZ, 1); /* its 16 pages could hold the block, if they are large */
    if (next_call == IN_LARGE_WRITE)
        _exit(write(ends[1], block, sizeof block) < 0);
    if (next_call == IN_PIPE_READ)
        _exit(read(ends[0], block, 1) < 0);
    recv(sockets[0], block, 8, next_call == IN_RECV_WAITALL ? MSG_WAITALL : 0);
}

/* On aarch64 the stack may lack the function that calls a leaf such as syscall(). */
SUBJECT void await_completions(const struct timespec *timeout)
{
    unsigned long context = 0;
    if (syscall(SYS_io_setup, 1, &context) == 0)
        _exit(syscall(SYS_io_getevents, context, 1, 1, block, timeout) < 0);
}

/* The subject exits if its call returns for any reason. */
SUBJECT void block_once(struct board *board)
{
    struct timespec hour = {LONG_S, 0};
    sigset_t none;
    sem_t semaphore;
    sigemptyset(&none);
    sem_init(&semaphore, 0, 0);
    board->ready = 1;
    if (next_call == IN_EPOLL)
        epoll_wait(epoll_create1(0), (struct epoll_event[1]){{0}}, 1, LONG_S * 1000);
    else if (next_call == IN_SIGTIMEDWAIT)
        sigtimedwait(&none, NULL, &hour);
    else if (next_call == IN_IO_GETEVENTS)
        await_completions(&hour);
    else if (next_call == IN_POLL)
        poll(NULL, 0, LONG_S * 1000);
    else if (next_call == IN_SELECT)
        select(0, NULL, NULL, NULL, &(struct timeval){LONG_S, 0});
    else if (next_call == IN_NANOSLEEP)
        nanosleep(&hour, NULL);
    else if (next_call == IN_SEM_WAIT)
        sem_wait(&semaphore);
    else
        block_on_descriptors();
    board->faults++;
}

static void sample_every_way(struct sampler *sampler)
{
    session_destroy(sample_plainly(sampler));
    session_destroy(sampler_sample(sampler, &(struct sample_request){.observe_ms = 16}));
    assert_true(sampler_pause(sampler, NULL));
    session_destroy(sample_plainly(sampler));
    sampler_resume(sampler);
}

static void no_blocking_call_returns(void **state)
{
    (void)state;
    struct subject subjects[BLOCKING_CALLS];
    for (next_call = 0; next_call < BLOCKING_CALLS; next_call++) {
        subjects[next_call] = subject_start(block_once);
        subject_await_state(subjects[next_call], 'S');
    }
    struct sampler *sampler = sampler_of(subjects, BLOCKING_CALLS);
    for (int i = 0; i < 3; i++)
        sample_every_way(sampler);
    for (uint32_t rank = 0; rank < BLOCKING_CALLS; rank++)
        subject_await_state(subjects[rank], 'S');
    AUTO_SESSION *session = sample_plainly(sampler);
    for (uint32_t rank = 0; rank < BLOCKING_CALLS; rank++) {
        assert_int_equal(subjects[rank].board->faults, 0);
        assert_stack_has(session, rank, "block_once");
    }
    assert_non_null(
        strstr(session_string(session, main_row_of(session, IN_POLL)->syscall), "poll"));
}

/* Mostly preempted rather than asleep, so that it is stopped, and often on its way to sleep. */
SUBJECT void work_then_wait(struct board *board)
{
    int epoll = epoll_create1(0);
    sigset_t none;
    sigemptyset(&none);
    for (board->ready = 1;; board->turns++) {
        for (volatile int i = 0; i < 40000; i++)
            continue;
        board->faults += sigtimedwait(&none, NULL, &(struct timespec){0, 1}) < 0 && errno == EINTR;
        if (board->turns % 64 == 0)
            board->faults += epoll_wait(epoll, (struct epoll_event[1]){{0}}, 1, 1) < 0;
    }
}

static void no_eintr_leaks_from_a_thread_on_its_way_to_sleep(void **state)
{
    (void)state;
    struct subject subject = subject_start(work_then_wait);
    struct sampler *sampler = sampler_of(&subject, 1);
    for (int64_t until = clock_ms() + 700; clock_ms() < until;)
        session_destroy(sample_plainly(sampler));
    subject_await_turn(subject);
    assert_int_equal(subject.board->faults, 0);
}

static struct board *volatile signal_board;

static void count_signal(int signal)
{
    (void)signal;
    signal_board->signals++;
}

/* Each signal that it sends itself must have been handled by the time that the call returns. */
SUBJECT void signal_itself(struct board *board)
{
    signal_board = board;
    signal(SIGUSR1, count_signal);
    pid_t self = getpid();
    for (board->ready = 1;; board->turns++) {
        long before = board->signals;
        kill(self, SIGUSR1);
        board->faults += board->signals != before + 1;
    }
}

static void no_signal_is_lost(void **state)
{
    (void)state;
    struct subject subject = subject_start(signal_itself);
    struct sampler *sampler = sampler_of(&subject, 1);
    for (int64_t until = clock_ms() + 400; clock_ms() < until;) {
        AUTO_SESSION *session = sample_plainly(sampler);
        assert_stack_has(session, 0, "signal_itself");
    }
    sample_every_way(sampler);
    subject_await_turn(subject);
    assert_int_equal(subject.board->faults, 0);
}

/* It takes SIGUSR1 only while it waits, and counts its waits. */
SUBJECT void wait_for_signals(struct board *board)
{
    const int epoll = epoll_create1(0);
    sigset_t none, one;
    sigemptyset(&none);
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    sigprocmask(SIG_BLOCK, &one, NULL);
    signal_board = board;
    signal(SIGUSR1, count_signal);
    signal(SIGUSR2, count_signal);
    for (board->ready = 1;; board->turns++)
        board->faults +=
            epoll_pwait(epoll, (struct epoll_event[1]){{0}}, 1, -1, &none) != -1 || errno != EINTR;
}

/* Stops it in its sleep, as no guard would, and sends `sent` meanwhile. Returns whether the EINTR
 * was hidden. */
static bool hold_in_its_call(struct subject subject, int sent)
{
    subject_await_state(subject, 'S');
    struct stop_guard guard = guard_create(subject.pid, subject.pid);
    struct machine_state held = {0};
    int passed = 0;
    assert_int_equal(tracee_stop(&guard, WAY_INTERRUPT), STOP_PENDING);
    subject_await_state(subject, 't');
    assert_int_equal(tracee_collect(subject.pid, &held, &passed), STOP_TAKEN);
    assert_int_equal(tracee_collect(subject.pid, &held, &passed), STOP_TAKEN); /* as a pause does */
    assert_int_equal(held.syscall, SYS_epoll_pwait);
    kill(subject.pid, sent);
    tracee_release(subject.pid, &held, passed);
    subject_await_state(subject, 'S');
    return CPU_HIDES_INTERRUPTIONS || held.is_rewound;
}

static void a_stop_in_a_call_is_hidden_and_a_signal_meanwhile_is_not(void **state)
{
    (void)state;
    struct subject subject = subject_start(wait_for_signals);
    const long shown = !hold_in_its_call(subject, 0);
    print_message("this kernel lets EINTR be hidden: %s\n", shown ? "no" : "yes");
    assert_int_equal(subject.board->turns, shown);
    hold_in_its_call(subject, SIGUSR2);
    assert_int_equal(subject.board->turns, shown + 1);
    hold_in_its_call(subject, SIGUSR1);
    assert_int_equal(subject.board->turns, shown + 2);
    assert_int_equal(subject.board->signals, 2);
    assert_int_equal(subject.board->faults, 0);
}

static struct subject victim;

static void sample_for_ever(struct board *board)
{
    struct sampler *sampler = sampler_of(&victim, 1);
    session_destroy(sample_plainly(sampler));
    for (board->ready = 1;; board->turns++) {
        if (board->turns % 16 == 15 && sampler_pause(sampler, NULL))
            sampler_resume(sampler);
        session_destroy(sampler_sample(
            sampler,
            &(struct sample_request){.contents = board->turns % 2 ? SAMPLE_VARIABLES : 0}));
    }
}

static void killing_the_sampler_at_any_instant_leaves_the_process_running(void **state)
{
    (void)state;
    victim = subject_start(signal_itself);
    unsigned seed = 1;
    for (int i = 0; i < 25; i++) {
        struct subject sampling = subject_start(sample_for_ever);
        usleep((unsigned)rand_r(&seed) % 4000);
        kill(sampling.pid, SIGKILL);
        waitpid(sampling.pid, NULL, 0);
        subject_await_turn(victim);
        assert_int_equal(proc_tracer(victim.pid, victim.pid), 0);
    }
    assert_int_equal(victim.board->faults, 0);
}

SUBJECT void count_turns(struct board *board)
{
    for (board->ready = 1;; board->turns++)
        usleep(100);
}

static void a_stopped_process_stays_stopped(void **state)
{
    (void)state;
    struct subject subject = subject_start(count_turns);
    kill(subject.pid, SIGSTOP);
    subject_await_state(subject, 'T');
    long turns = subject.board->turns;
    struct sampler *sampler = sampler_of(&subject, 1);
    sample_every_way(sampler);
    session_destroy(
        sampler_sample(sampler, &(struct sample_request){.contents = SAMPLE_VARIABLES}));
    subject_await_state(subject, 'T');
    AUTO_SESSION *session = sample_plainly(sampler);
    assert_stack_has(session, 0, "count_turns");
    assert_int_equal(process_row_of(session, 0)->state, 'T');
    assert_int_equal(subject.board->turns, turns);
    kill(subject.pid, SIGCONT);
    subject_await_turn(subject);
}

/* The parent of a vfork sleeps in state D, as a process on a dead file server does. */
SUBJECT void sleep_uninterruptibly(struct board *board)
{
    board->ready = 1;
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (vfork() == 0) {
        while (!board->flag)
            usleep(1000);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    count_turns(board);
    board->faults++;
}

static void disk_sleep_gives_a_stack_and_wakes_freely(void **state)
{
    (void)state;
    struct subject subject = subject_start(sleep_uninterruptibly);
    subject_await_state(subject, 'D');
    struct sampler *sampler = sampler_of(&subject, 1);
    sample_every_way(sampler);
    AUTO_SESSION *session = sample_plainly(sampler);
    assert_int_equal(process_row_of(session, 0)->state, 'D');
    assert_int_not_equal(main_row_of(session, 0)->stack, 0);
#ifdef SYS_vfork
    assert_string_equal(session_string(session, main_row_of(session, 0)->syscall), "vfork");
#endif
    assert_int_not_equal(main_row_of(session, 0)->wait_channel, 0);
    subject.board->flag = 1;
    subject_await_turn(subject);
}

static void a_pause_holds_until_resumed_and_can_be_sampled(void **state)
{
    (void)state;
    struct subject subject = subject_start(signal_itself);
    struct sampler *sampler = sampler_of(&subject, 1);
    assert_true(sampler_pause(sampler, NULL));
    long turns = subject.board->turns;
    AUTO_SESSION *session = sampler_sample(sampler, &(struct sample_request){.observe_ms = 40});
    assert_stack_has(session, 0, "signal_itself");
    assert_true(process_row_of(session, 0)->flags & PROCESS_PAUSED);
    assert_int_equal(subject.board->turns, turns);
    sampler_resume(sampler);
    subject_await_turn(subject);
    AUTO_SESSION *later = sample_plainly(sampler);
    assert_false(process_row_of(later, 0)->flags & PROCESS_PAUSED);
}

static void pause_for_ever(struct board *board)
{
    board->ready = sampler_pause(sampler_of(&victim, 1), NULL);
    pause();
}

static void a_pause_is_seen_by_others_and_ends_with_its_holder(void **state)
{
    (void)state;
    victim = subject_start(count_turns);
    struct subject holder = subject_start(pause_for_ever);
    struct sampler *sampler = sampler_of(&victim, 1);
    AUTO_SESSION *session = sample_plainly(sampler);
    assert_stack_has(session, 0, "count_turns");
    assert_true(process_row_of(session, 0)->flags & PROCESS_PAUSED);
    struct error err;
    assert_false(sampler_pause(sampler, &err));
    assert_non_null(strstr(err.message, "another ranktree"));
    kill(holder.pid, SIGKILL);
    subject_await_turn(victim);
}

static void two_samplers_at_once_both_get_stacks(void **state)
{
    (void)state;
    victim = subject_start(signal_itself);
    struct subject other = subject_start(sample_for_ever);
    struct sampler *sampler = sampler_of(&victim, 1);
    for (int i = 0; i < 40; i++) {
        AUTO_SESSION *session = sample_plainly(sampler);
        assert_int_equal(process_row_of(session, 0)->problem, PROBLEM_NONE);
    }
    subject_await_turn(other);
}

static void debug_victim(struct board *board)
{
    board->ready = ptrace(PTRACE_SEIZE, victim.pid, NULL, NULL) == 0;
    pause();
}

SUBJECT void spin(struct board *board)
{
    for (board->ready = 1;;)
        board->turns++;
}

static void a_runner_under_a_debugger_is_read_but_not_paused(void **state)
{
    (void)state;
    struct subject subjects[] = {subject_start(count_turns), victim = subject_start(spin)};
    struct subject debugger = subject_start(debug_victim);
    struct sampler *sampler = sampler_of(subjects, 2);
    require_perf();
    AUTO_SESSION *session = sample_plainly(sampler);
    assert_stack_has(session, 1, "spin");
    forbid_perf();
    AUTO_SESSION *without = sample_plainly(sampler);
    const struct process_row *row = process_row_of(without, 1);
    assert_non_null(strstr(session_string(without, row->problem_text), "under a debugger"));
    assert_int_equal(row->tracer, debugger.pid);
    struct error err;
    assert_false(sampler_pause(sampler, &err));
    assert_non_null(strstr(err.message, "rank 1"));
    subject_await_turn(subjects[0]);
}

static uint64_t sleeps_of(struct subject subject)
{
    char status[PROC_STATUS_SIZE];
    proc_read(subject.pid, 0, "status", status, sizeof status);
    return proc_field_number(status, "voluntary_ctxt_switches");
}

static void no_stop_reads_sleepers_and_leaves_runners_alone(void **state)
{
    (void)state;
    forbid_perf();
    next_call = IN_NANOSLEEP;
    struct subject subjects[] = {subject_start(block_once), subject_start(spin)};
    subject_await_state(subjects[0], 'S');
    uint64_t before = sleeps_of(subjects[1]);
    AUTO_SESSION *session = sampler_sample(
        sampler_of(subjects, 2), &(struct sample_request){.no_stop = true, .observe_ms = 40});
    assert_stack_has(session, 0, "block_once");
    assert_int_equal(process_row_of(session, 1)->problem, PROBLEM_NOT_STOPPED);
    assert_int_equal(rows_find(&session_last_sample(session)->activity, 1)->life, LIFE_UNKNOWN);
    assert_int_equal(sleeps_of(subjects[1]), before);
}

/* Each stop would be a voluntary switch. */
static void with_perf_a_runner_is_sampled_without_a_stop(void **state)
{
    (void)state;
    require_perf();
    struct subject subject = subject_start(spin);
    struct sampler *sampler = sampler_of(&subject, 1);
    subject_await_turn(subject);
    uint64_t before = sleeps_of(subject);
    for (int i = 0; i < 20; i++) {
        AUTO_SESSION *session = sampler_sample(sampler, &(struct sample_request){.no_stop = i % 2});
        assert_stack_has(session, 0, "spin");
    }
    assert_int_equal(sleeps_of(subject), before);
}

static void without_perf_a_thread_that_computes_is_still_sampled(void **state)
{
    (void)state;
    forbid_perf();
    struct subject subject = subject_start(spin);
    AUTO_SESSION *session = sample_plainly(sampler_of(&subject, 1));
    assert_stack_has(session, 0, "spin");
}

SUBJECT void draw_random_bytes(struct board *board)
{
    for (board->ready = 1;; board->turns++) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        board->faults += syscall(SYS_getrandom, block, 1 << 16, 0) != 1 << 16;
    }
}

/* Variables need every register, and so a stop each time. */
static void with_perf_a_stop_never_lands_in_a_system_call(void **state)
{
    (void)state;
    require_perf();
    struct subject subject = subject_start(draw_random_bytes);
    struct sampler *sampler = sampler_of(&subject, 1);
    uint64_t before = sleeps_of(subject);
    for (int i = 0; i < 100; i++) {
        AUTO_SESSION *session =
            sampler_sample(sampler, &(struct sample_request){.contents = SAMPLE_VARIABLES});
        assert_stack_has(session, 0, "draw_random_bytes");
    }
    /* A timer that misses user mode for 3 ms gives way to a sample without a stop. */
    assert_true(sleeps_of(subject) - before >= 90);
    sample_every_way(sampler);
    subject_await_turn(subject);
    assert_int_equal(subject.board->faults, 0);
}

SUBJECT void take_turn(struct board *board)
{
    board->turns++;
}

SUBJECT void call_for_ever(struct board *board)
{
    void (*volatile call)(struct board *) = take_turn;
    for (board->ready = 1;;)
        call(board);
}

/* On aarch64 the kernel steps over each hit, with the thread's breakpoints turned off. */
static void breakpoints_still_count_after_a_stop_among_their_hits(void **state)
{
    (void)state;
    const bool has_breakpoints = breakpoints_check() == 0;
    struct subject subject = subject_start(call_for_ever);
    struct sampler *sampler = sampler_of(&subject, 1);
    for (int i = 0; i < 30; i++) {
        struct breakpoint breakpoint = {0};
        assert_true(sampler_pause(sampler, NULL));
        breakpoint_set(&breakpoint, subject.pid, (uint64_t)take_turn, true);
        sampler_resume(sampler);
        assert_true(sampler_pause(sampler, NULL));
        sampler_resume(sampler);
        await_value(&subject.board->turns, subject.board->turns + 2);
        assert_true(!has_breakpoints || breakpoint_hits(&breakpoint) > 0);
        breakpoint_clear(&breakpoint);
    }
}

SUBJECT void spin_with_handlers(struct board *board)
{
    signal_board = board;
    signal(SIGURG, count_signal);
    signal(SIGWINCH, count_signal);
    spin(board);
}

static void a_stop_uses_no_signal_that_the_program_handles(void **state)
{
    (void)state;
    struct subject subject = subject_start(spin_with_handlers);
    AUTO_SESSION *session = sampler_sample(sampler_of(&subject, 1),
                                           &(struct sample_request){.contents = SAMPLE_VARIABLES});
    assert_stack_has(session, 0, "spin");
    subject_await_turn(subject);
    assert_int_equal(subject.board->signals, 0);
}

static void without_perf_a_thread_that_is_much_in_the_kernel_is_left_alone(void **state)
{
    (void)state;
    forbid_perf();
    struct subject subject = subject_start(draw_random_bytes);
    AUTO_SESSION *session = sample_plainly(sampler_of(&subject, 1));
    assert_int_equal(process_row_of(session, 0)->problem, PROBLEM_IN_KERNEL);
    assert_int_equal(subject.board->faults, 0);
}

SUBJECT void stream_through_a_pipe(struct board *board)
{
    int ends[2];
    if (pipe(ends) != 0)
        return;
    if (fork() == 0) {
        close(ends[1]);
        while (read(ends[0], block, sizeof block) > 0)
            continue;
        _exit(0);
    }
    for (;; board->ready = ++board->turns > 200)
        board->faults += write(ends[1], block, sizeof block) != sizeof block;
}

static void a_busy_writer_gets_no_short_count(void **state)
{
    (void)state;
    struct subject subject = subject_start(stream_through_a_pipe);
    struct sampler *sampler = sampler_of(&subject, 1);
    for (int i = 0; i < 20; i++) {
        AUTO_SESSION *session = sample_plainly(sampler);
        assert_stack_has(session, 0, "stream_through_a_pipe");
    }
    assert_true(sampler_pause(sampler, NULL));
    session_destroy(sampler_sample(sampler, &(struct sample_request){.observe_ms = 80}));
    sampler_resume(sampler);
    subject_await_turn(subject);
    assert_int_equal(subject.board->faults, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SUBJECT_TEST(no_blocking_call_returns),
        SUBJECT_TEST(no_eintr_leaks_from_a_thread_on_its_way_to_sleep),
        SUBJECT_TEST(no_signal_is_lost),
        SUBJECT_TEST(a_stop_in_a_call_is_hidden_and_a_signal_meanwhile_is_not),
        SUBJECT_TEST(killing_the_sampler_at_any_instant_leaves_the_process_running),
        SUBJECT_TEST(a_stopped_process_stays_stopped),
        SUBJECT_TEST(disk_sleep_gives_a_stack_and_wakes_freely),
        SUBJECT_TEST(a_pause_holds_until_resumed_and_can_be_sampled),
        SUBJECT_TEST(a_pause_is_seen_by_others_and_ends_with_its_holder),
        SUBJECT_TEST(two_samplers_at_once_both_get_stacks),
        SUBJECT_TEST(a_runner_under_a_debugger_is_read_but_not_paused),
        SUBJECT_TEST(no_stop_reads_sleepers_and_leaves_runners_alone),
        SUBJECT_TEST(with_perf_a_runner_is_sampled_without_a_stop),
        SUBJECT_TEST(with_perf_a_stop_never_lands_in_a_system_call),
        SUBJECT_TEST(breakpoints_still_count_after_a_stop_among_their_hits),
        SUBJECT_TEST(a_stop_uses_no_signal_that_the_program_handles),
        SUBJECT_TEST(without_perf_a_thread_that_computes_is_still_sampled),
        SUBJECT_TEST(without_perf_a_thread_that_is_much_in_the_kernel_is_left_alone),
        SUBJECT_TEST(a_busy_writer_gets_no_short_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
