/* Child processes for the sampler's tests to read. A failed wait fails the running test. */
#pragma once

#include "sampler/sampler.h"
#include "session/request.h"
#include "session/session.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* For a subject's functions: a frame of their own, with no sanitizer state in it. */
#define SUBJECT __attribute__((noinline, no_sanitize("address", "undefined"))) static

/* Memory that a subject shares with the test. */
struct board {
    volatile long ready;
    volatile long flag;
    volatile long turns;
    volatile long faults;
    volatile long signals;
};

struct subject {
    pid_t pid;
    struct board *board;
};

/* Runs `body` in a child, which exits when it returns. Returns once it has set board->ready. */
struct subject subject_start(void (*body)(struct board *));
/* A cmocka teardown: ends every subject and destroys the sampler. */
int subjects_end(void **state);
#define SUBJECT_TEST(name) cmocka_unit_test_teardown(name, subjects_end)

/* Skips the test where perf is forbidden; and forbids it until the test ends. */
void require_perf(void);
void forbid_perf(void);

/* Waits until the first thread is in that state of ps. */
void subject_await_state(struct subject subject, char state);
/* Waits until every thread sleeps. */
void subject_await_sleep(struct subject subject, uint32_t threads);
/* Waits until board->turns has grown. */
void subject_await_turn(struct subject subject);
void await_value(const volatile long *value, long at_least);

/* The test's sampler, with these subjects as ranks 0, 1... */
struct sampler *sampler_of(const struct subject *subjects, size_t count);

/* The caller frees the session. */
struct session *sample_plainly(struct sampler *sampler);
const struct process_row *process_row_of(const struct session *session, uint32_t rank);
const struct thread_row *main_row_of(const struct session *session, uint32_t rank);
/* The main thread's stack is complete, and has a function whose name starts so. */
void assert_stack_has(const struct session *session, uint32_t rank, const char *function);
