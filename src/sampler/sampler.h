/*
 * Samples the processes of one host.
 *
 * A sampler is for one thread at a time; only sampler_cancel may be called from another thread or
 * from a signal handler. It stops threads from short-lived threads of its own, which it wakes with
 * SIGRTMIN + 1. The caller must leave that signal alone and must not wait for "any child".
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct collector;
struct error;
struct sample_request;
struct sampler;
struct session;
struct world_row;

struct sampler_target {
    uint32_t rank;
    pid_t pid;
    /* Field 22 of /proc/PID/stat when the rank was found; 0 takes the process that is there now. */
    uint64_t start_ticks;
};

/*
 * `host` is the name under which the ranks are reported; it is copied. `collectors` ends with NULL,
 * and is borrowed. Call this before starting any thread: it enlarges the descriptor table, which
 * takes milliseconds in a threaded program.
 */
struct sampler *sampler_create(const char *host, const struct collector *const *collectors);
/* Resumes a paused job. */
void sampler_destroy(struct sampler *sampler);

/*
 * Replaces the targets; those that stay keep their caches. A pid that is gone, or that another
 * process takes later, is not an error: its rank is reported as gone. Resumes a paused job.
 */
void sampler_set_targets(struct sampler *sampler, const struct sampler_target *targets,
                         size_t count);
/* How the targets are numbered if their job has spawned; copied. */
void sampler_set_worlds(struct sampler *sampler, const struct world_row *worlds, size_t count);
/* False once every target has ended. */
bool sampler_any_alive(struct sampler *sampler);

/*
 * A fresh session with the requested ranks and one sample; the caller frees it. Never fails: a
 * rank that cannot be read has a row that says why. Takes the request's observation time, and up
 * to SAMPLER_MAX_STRETCH times that when a rank gets too little CPU to be judged.
 */
struct session *sampler_sample(struct sampler *sampler, const struct sample_request *request);
enum { SAMPLER_MAX_STRETCH = 4 };

/* A sample that asks for more than stacks first lends the listener a session with those alone. */
typedef void stacks_listener(void *context, const struct session *stacks);
void sampler_listen_for_stacks(struct sampler *sampler, stacks_listener *listener, void *context);

/* Ends the observation in progress after its current snapshot. Async-signal-safe. */
void sampler_cancel(struct sampler *sampler);

/*
 * Holds every thread of every target by ptrace, so the kernel lets them go if this process dies.
 * Sampling goes on working. Fails, and holds nothing, when a live target may not be traced.
 */
bool sampler_pause(struct sampler *sampler, struct error *err);
/* Does nothing when not paused. A rank that a signal had stopped stays stopped. */
void sampler_resume(struct sampler *sampler);
bool sampler_is_paused(const struct sampler *sampler);

/* naming_resolve, from the files that samples have met, even if since deleted or replaced. */
void sampler_resolve_frames(struct sampler *sampler, struct session *unresolved);
