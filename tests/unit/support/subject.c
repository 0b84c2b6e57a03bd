#include "support/subject.h"

#include "base/clock.h"
#include "base/text.h"
#include "collectors/collectors.h"
#include "sampler/capture/perf.h"
#include "sampler/process/procfs.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WAIT_LIMIT_MS = 30000 };

static ARRAY(struct subject) started;
static struct sampler *current_sampler;

static void keep_waiting(int64_t since_ms, const char *what)
{
    if (clock_ms() - since_ms > WAIT_LIMIT_MS)
        fail_msg("gave up waiting for %s", what);
    usleep(200);
}

void await_value(const volatile long *value, long at_least)
{
    for (int64_t since = clock_ms(); *value < at_least;)
        keep_waiting(since, "a counter of the subject");
}

struct subject subject_start(void (*body)(struct board *))
{
    struct board *board =
        mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(board, MAP_FAILED);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setpgid(0, 0);
        /* cmocka would catch a crash, and run the remaining tests in this child too. */
        for (int number = 1; number < SIGRTMIN; number++)
            signal(number, SIG_DFL);
        body(board);
        _exit(0);
    }
    array_push(&started, (struct subject){pid, board});
    await_value(&board->ready, 1);
    return (struct subject){pid, board};
}

void require_perf(void)
{
    struct profile profile = {0};
    if (!profile_begin(&profile, 0)) {
        print_message("perf_event_open is not allowed here\n");
        skip();
    }
    profile_end(&profile);
}

void forbid_perf(void)
{
    setenv("RANKTREE_NO_PERF", "1", 1);
}

int subjects_end(void **state)
{
    (void)state;
    unsetenv("RANKTREE_NO_PERF");
    sampler_destroy(current_sampler);
    current_sampler = NULL;
    array_each (subject, &started) {
        /* A test may have reaped it, and then the number is no longer ours to use. */
        siginfo_t ignored;
        if (waitid(P_PID, (id_t)subject->pid, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0)
            kill(-subject->pid, SIGKILL);
    }
    /* Only now: one that another traces cannot be reaped while that one lives. */
    array_each (subject, &started) {
        waitpid(subject->pid, NULL, 0);
        munmap(subject->board, sizeof *subject->board);
    }
    array_free(&started);
    return 0;
}

void subject_await_state(struct subject subject, char state)
{
    struct proc_stat stat;
    for (int64_t since = clock_ms(); !proc_stat_read(subject.pid, 0, &stat) || stat.state != state;)
        keep_waiting(since, "the subject's state");
}

void subject_await_sleep(struct subject subject, uint32_t threads)
{
    for (int64_t since = clock_ms();; keep_waiting(since, "the subject's threads to sleep")) {
        AUTO_ARRAY id_array tids = {0};
        proc_numbers(subject.pid, "task", &tids);
        uint32_t sleepers = 0;
        struct proc_stat stat;
        array_each (tid, &tids)
            sleepers += proc_stat_read(subject.pid, (pid_t)*tid, &stat) && stat.state == 'S';
        if (sleepers == threads)
            return;
    }
}

void subject_await_turn(struct subject subject)
{
    await_value(&subject.board->turns, subject.board->turns + 1);
}

struct sampler *sampler_of(const struct subject *subjects, size_t count)
{
    AUTO_FREE struct sampler_target *targets = xcalloc(count, sizeof *targets);
    for (size_t i = 0; i < count; i++)
        targets[i] = (struct sampler_target){(uint32_t)i, subjects[i].pid, 0};
    sampler_destroy(current_sampler);
    current_sampler = sampler_create("here", all_collectors);
    sampler_set_targets(current_sampler, targets, count);
    return current_sampler;
}

struct session *sample_plainly(struct sampler *sampler)
{
    return sampler_sample(sampler, &(struct sample_request){0});
}

const struct process_row *process_row_of(const struct session *session, uint32_t rank)
{
    const struct process_row *row = rows_find(&session_last_sample(session)->processes, rank);
    assert_non_null(row);
    return row;
}

const struct thread_row *main_row_of(const struct session *session, uint32_t rank)
{
    const struct thread_row *row = sample_main_thread(session_last_sample(session), rank);
    assert_non_null(row);
    return row;
}

void assert_stack_has(const struct session *session, uint32_t rank, const char *function)
{
    const struct thread_row *row = main_row_of(session, rank);
    AUTO_BUFFER names = {0};
    bool found = false;
    for (stack_id id = row->stack; id; id = session_stack(session, id)->caller) {
        const char *name = session_string(session, session_stack_frame(session, id)->function);
        found |= text_starts_with(name, function);
        buffer_printf(&names, " < %s", name);
    }
    if (!found || row->flags & THREAD_CUT_SHORT)
        fail_msg("rank %u is not in %s:%s %s", rank, function, buffer_text(&names),
                 session_string(session, process_row_of(session, rank)->problem_text));
}
