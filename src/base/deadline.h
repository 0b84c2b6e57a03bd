/* Threads, and waiting with a deadline. A deadline is clock_ms() plus a duration. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a thread with every signal blocked. Returns 0 or an error number, as pthread_create. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* True once `fd` has one of poll's `events`, or has hung up; false at the deadline. A signal does
 * not end the wait. With a negative `fd` this sleeps. */
bool wait_for_descriptor(int fd, short events, int64_t deadline_ms);

/* Calls `work` on a thread, for calls that cannot be cancelled. True if it returned by the
 * deadline. If not, `data` is no longer the caller's: the thread passes it to `abandon` when `work`
 * returns. Where no thread can be started, the caller takes its chance and does the work itself. */
bool call_with_deadline(void (*work)(void *), void (*abandon)(void *), void *data,
                        int64_t deadline_ms);

/* A dead file server is a common cause of a hung job, and must not hang us too. False if looking up
 * the path and reading the start of its file takes longer than the timeout. A prompt refusal is an
 * answer. While an earlier probe is stuck, the timeout is a tenth. */
bool path_answers(const char *path, int timeout_ms);
