/* What the sampler says of processes: their waits, their ends, their figures and their memory. */
#include "support/subject.h"

#include "base/text.h"
#include "sampler/process/state.h"
#include "sampler/rows/rows.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t mesh_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t robust_lock;
static pthread_mutex_t inheriting_lock;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;

static void *take_mutex(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static void *read_table(void *unused)
{
    pthread_rwlock_rdlock(&table_lock);
    return unused;
}

static void *wait_for_condition(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    while (pthread_cond_wait(&never, &lock) == 0)
        continue;
    return unused;
}

SUBJECT void hold_locks_and_join(struct board *board)
{
    pthread_mutexattr_t robust;
    pthread_mutexattr_t inheriting;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_init(&inheriting);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&robust_lock, &robust);
    pthread_mutex_init(&inheriting_lock, &inheriting);
    pthread_mutex_t *mutexes[] = {&mesh_lock, &robust_lock, &inheriting_lock};
    pthread_t thread;
    for (size_t i = 0; i < COUNT_OF(mutexes); i++) {
        pthread_mutex_lock(mutexes[i]);
        pthread_create(&thread, NULL, take_mutex, mutexes[i]);
    }
    pthread_rwlock_wrlock(&table_lock);
    pthread_create(&thread, NULL, read_table, NULL);
    pthread_create(&thread, NULL, wait_for_condition, NULL);
    board->ready = 1;
    pthread_join(thread, NULL);
    board->faults++;
}

static void locks_and_joins_name_the_thread_waited_for(void **state)
{
    (void)state;
    struct subject subject = subject_start(hold_locks_and_join);
    subject_await_sleep(subject, 6);
    struct sampler *sampler = sampler_of(&subject, 1);
    /* The second round sees the calls as an earlier stop has left them. */
    for (uint32_t observe_ms = 0; observe_ms <= 40; observe_ms += 40) {
        AUTO_SESSION *session =
            sampler_sample(sampler, &(struct sample_request){.observe_ms = observe_ms});
        const struct thread_row *rows = main_row_of(session, 0);
        assert_int_equal(rows[0].wait_kind, THREAD_WAIT_JOIN);
        assert_int_equal(rows[0].waits_for_tid, rows[5].tid);
        assert_string_equal(session_string(session, rows[1].waits_on), "mesh_lock");
        for (size_t i = 1; i <= 4; i++) {
            assert_int_equal(rows[i].wait_kind, i < 4 ? THREAD_WAIT_MUTEX : THREAD_WAIT_RWLOCK);
            assert_int_equal(rows[i].waits_for_tid, subject.pid);
        }
        assert_int_equal(rows[5].wait_kind, THREAD_WAIT_NONE);
    }
}

SUBJECT void read_a_pipe(struct board *board)
{
    int ends[2];
    char byte;
    board->ready = pipe(ends) == 0;
    board->faults = read(ends[0], &byte, 1);
}

SUBJECT void read_a_connection(struct board *board)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0 ||
        connect(client, (struct sockaddr *)&address, size) != 0)
        return;
    board->ready = ntohs(address.sin_port);
    board->faults = recv(client, &address, 1, 0);
}

SUBJECT void sleep_a_minute(struct board *board)
{
    for (board->ready = 1; !board->flag;)
        nanosleep(&(struct timespec){60, 0}, NULL);
}

static void waits_name_their_call_and_object(void **state)
{
    (void)state;
    struct subject subjects[] = {subject_start(read_a_pipe), subject_start(read_a_connection),
                                 subject_start(sleep_a_minute)};
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        subject_await_state(subjects[i], 'S');
    AUTO_SESSION *session = sampler_sample(sampler_of(subjects, COUNT_OF(subjects)),
                                           &(struct sample_request){.observe_ms = 40});
    const struct thread_row *reader = main_row_of(session, 0);
    assert_string_equal(session_string(session, reader->syscall), "read");
    assert_true(text_starts_with(session_string(session, reader->waits_on), "pipe:["));
    assert_false(reader->flags & THREAD_TIMED_WAIT);

    AUTO_FREE char *peer = xasprintf("TCP socket to 127.0.0.1:%ld", subjects[1].board->ready);
    assert_string_equal(session_string(session, main_row_of(session, 1)->waits_on), peer);

    const struct thread_row *sleeper = main_row_of(session, 2);
    assert_true(text_ends_with(session_string(session, sleeper->syscall), "nanosleep"));
    assert_true(sleeper->flags & THREAD_TIMED_WAIT);
    assert_int_equal(sleeper->timeout_ms, 60000);
}

static void an_ended_process_says_how_it_ended(void **state)
{
    (void)state;
    struct subject subject = subject_start(sleep_a_minute);
    struct sampler *sampler = sampler_of(&subject, 1);
    session_destroy(sample_plainly(sampler));
    assert_true(sampler_any_alive(sampler));
    kill(subject.pid, SIGKILL);
    subject_await_state(subject, 'Z');
    AUTO_SESSION *zombie = sample_plainly(sampler);
    assert_int_equal(process_row_of(zombie, 0)->problem, PROBLEM_GONE);
    assert_int_equal(process_row_of(zombie, 0)->fatal_signal, SIGKILL);
    waitpid(subject.pid, NULL, 0);
    AUTO_SESSION *gone = sample_plainly(sampler);
    assert_int_equal(process_row_of(gone, 0)->problem, PROBLEM_GONE);
    assert_false(sampler_any_alive(sampler));
}

static void a_reused_pid_is_not_the_rank(void **state)
{
    (void)state;
    struct subject subject = subject_start(sleep_a_minute);
    struct proc_stat stat;
    assert_true(proc_stat_read(subject.pid, 0, &stat));
    struct sampler *sampler = sampler_of(&subject, 1);
    sampler_set_targets(sampler, &(struct sampler_target){0, subject.pid, stat.start_ticks - 1}, 1);
    AUTO_SESSION *session = sample_plainly(sampler);
    assert_int_equal(process_row_of(session, 0)->problem, PROBLEM_GONE);
    assert_int_equal(session_last_sample(session)->threads.count, 0);
}

static void *outlive_the_leader(void *board)
{
    sleep_a_minute(board);
    return NULL;
}

SUBJECT void leave_a_thread_behind(struct board *board)
{
    pthread_t thread;
    pthread_create(&thread, NULL, outlive_the_leader, board);
    pthread_exit(NULL);
}

static void a_thread_stands_in_for_a_leader_that_has_left(void **state)
{
    (void)state;
    struct subject subject = subject_start(leave_a_thread_behind);
    subject_await_state(subject, 'Z');
    AUTO_SESSION *session = sample_plainly(sampler_of(&subject, 1));
    assert_stack_has(session, 0, "sleep_a_minute");
}

static void *do_nothing(void *unused)
{
    return unused;
}

SUBJECT void churn_threads(struct board *board)
{
    for (board->ready = 1;; board->turns++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, do_nothing, NULL) == 0)
            pthread_join(thread, NULL);
    }
}

static void threads_may_come_and_go(void **state)
{
    (void)state;
    struct subject subject = subject_start(churn_threads);
    struct sampler *sampler = sampler_of(&subject, 1);
    for (int i = 0; i < 60; i++) {
        AUTO_SESSION *session = sample_plainly(sampler);
        assert_stack_has(session, 0, "churn_threads");
    }
    subject_await_turn(subject);
}

SUBJECT void exec_when_told(struct board *board)
{
    for (board->ready = 1; !board->flag;)
        usleep(1000);
    execlp("sleep", "sleep", "60", (char *)NULL);
}

static void an_exec_is_followed_with_either_source_of_mappings(void **state)
{
    (void)state;
    for (int by_text = 0; by_text < 2; by_text++) {
        struct subject subject = subject_start(exec_when_told);
        if (by_text)
            setenv("RANKTREE_NO_PROCMAP_QUERY", "1", 1);
        struct sampler *sampler = sampler_of(&subject, 1);
        unsetenv("RANKTREE_NO_PROCMAP_QUERY");
        AUTO_SESSION *before = sample_plainly(sampler);
        assert_stack_has(before, 0, "exec_when_told");
        subject.board->flag = 1;
        struct proc_stat stat;
        while (proc_stat_read(subject.pid, 0, &stat) && !text_equal(stat.name, "sleep"))
            usleep(1000);
        subject_await_state(subject, 'S');
        AUTO_SESSION *after = sample_plainly(sampler);
        assert_stack_has(after, 0, "__libc_start_main");
        assert_string_equal(session_string(after, session_rank(after, 0)->command), "sleep 60");
    }
}

SUBJECT void spin_then_sleep(struct board *board)
{
    for (board->ready = 1; !board->flag;)
        board->turns++;
    pause();
}

static void the_cpu_share_is_that_of_the_present(void **state)
{
    (void)state;
    struct subject subject = subject_start(spin_then_sleep);
    struct sample_request request = {.measure_cpu = true};
    await_value(&subject.board->turns, 20L * 1000 * 1000);
    AUTO_SESSION *quick = sample_plainly(sampler_of(&subject, 1));
    assert_in_range(process_row_of(quick, 0)->cpu_permille, 1, 1000);
    assert_true(process_row_of(quick, 0)->resident_kb > 0);
    subject.board->flag = 1;
    subject_await_state(subject, 'S');
    AUTO_SESSION *measured = sampler_sample(sampler_of(&subject, 1), &request);
    assert_in_range(process_row_of(measured, 0)->cpu_permille, 0, 20);
}

static void resampling_keeps_no_more_descriptors(void **state)
{
    (void)state;
    struct subject subject = subject_start(hold_locks_and_join);
    subject_await_sleep(subject, 6);
    struct sampler *sampler = sampler_of(&subject, 1);
    AUTO_ARRAY id_array first = {0};
    AUTO_ARRAY id_array last = {0};
    for (int i = 0; i <= 1000; i++) {
        session_destroy(sample_plainly(sampler));
        if (i % 1000 == 0)
            proc_numbers(getpid(), "fd", i ? &last : &first);
    }
    assert_true(first.count > 0);
    assert_int_equal(first.count, last.count);
}

/* The same readable bytes, under the names that the kernel gives to different mappings. */
static void device_memory_is_never_read(void **state)
{
    (void)state;
    static const struct {
        const char *path;
        bool may_read;
    } cases[] = {
        {"", true},
        {"/dev/shm/segment", true},
        {"/dev/zero (deleted)", true},
        {"/dev/nvidia0", false},
        {"/dev/infiniband/uverbs0", false},
        {"/sys/bus/pci/devices/0000:3b:00.0/resource0", false},
        {"anon_inode:i915.gem", false},
    };
    static const long word = 42;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct host_cache host = {0};
        struct process *process = process_create(&host, 0, getpid());
        AUTO_FREE char *line = xasprintf("%lx-%lx rw-s 00000000 00:05 7    %s", (uintptr_t)&word,
                                         (uintptr_t)(&word + 1), cases[i].path);
        struct mapping mapping;
        assert_true(mapping_parse(line, &mapping));
        mappings_add(process, &mapping);
        long copy = 0;
        assert_int_equal(process_read(process, (uintptr_t)&word, &copy, sizeof copy),
                         cases[i].may_read);
        assert_int_equal(copy, cases[i].may_read ? word : 0);
        process_destroy(process);
        host_cache_free(&host);
    }
}

static void a_name_cannot_forge_the_fields_after_it(void **state)
{
    (void)state;
    struct proc_stat stat;
    assert_true(proc_stat_parse("7 (a) Z 1 (b) S 3 7 7 0 -1 0 5 0 1 0 11 12 0 0 20 0 4 0 99 4096 2",
                                &stat));
    assert_string_equal(stat.name, "a) Z 1 (b");
    assert_int_equal(stat.state, 'S');
    assert_int_equal(stat.threads, 4);
    assert_int_equal(stat.start_ticks, 99);
    assert_false(proc_stat_parse("7 (a) S 3", &stat));
}

static void each_denial_names_its_cause(void **state)
{
    (void)state;
    static const struct {
        struct denial_facts facts;
        const char *words;
    } cases[] = {
        {{.our_uid = 5, .their_uids = {6, 6, 6}}, "another user (uid 6)"},
        {{.is_hidden = true}, "another user"},
        {{.is_hidden = true, .takes_signals = true}, "hidepid"},
        {{.our_uid = 5, .their_uids = {5, 0, 0}}, "setuid"},
        {{.is_dumpable = false, .yama_scope = 1}, "not dumpable"},
        {{.is_dumpable = true, .groups_differ = true}, "newgrp"},
        {{.is_dumpable = true, .yama_scope = 1}, "ranktree run"},
        {{.is_dumpable = true, .yama_scope = 2}, "ptrace_scope is 2"},
        {{.is_dumpable = true, .yama_scope = -1}, "SELinux"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER text = {0};
        denial_explain(&cases[i].facts, &text);
        assert_non_null(strstr(buffer_text(&text), cases[i].words));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SUBJECT_TEST(locks_and_joins_name_the_thread_waited_for),
        SUBJECT_TEST(waits_name_their_call_and_object),
        SUBJECT_TEST(an_ended_process_says_how_it_ended),
        SUBJECT_TEST(a_reused_pid_is_not_the_rank),
        SUBJECT_TEST(a_thread_stands_in_for_a_leader_that_has_left),
        SUBJECT_TEST(threads_may_come_and_go),
        SUBJECT_TEST(an_exec_is_followed_with_either_source_of_mappings),
        SUBJECT_TEST(the_cpu_share_is_that_of_the_present),
        SUBJECT_TEST(resampling_keeps_no_more_descriptors),
        cmocka_unit_test(device_memory_is_never_read),
        cmocka_unit_test(a_name_cannot_forge_the_fields_after_it),
        cmocka_unit_test(each_denial_names_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
