#include "collectors/life/proof.h"

#include "base/clock.h"
#include "base/hash.h"
#include "collectors/life/children.h"
#include "collectors/life/memory.h"
#include "runtimes/libraries.h"

#include <sys/param.h>

/* A runtime's own counters show up in these, which starts the time again but is no finding. */
enum { LEARNING_PASSES = 3 };

struct proof {
    bool is_suspect;
    int64_t baseline_ms; /* when the first observation ended, or the last that found something */

    /* As of the last observation. */
    uint64_t bytes, children;
    struct map cpu_by_thread, sleeps_by_thread;
    struct map state_by_position;

    struct memory_scan memory;
    bool has_passed;           /* over all of it, in this observation */
    bool reads_for_first_time; /* since it last changed */
    unsigned passes;
    int64_t pass_began_ms;
    int64_t memory_from_ms, memory_until_ms; /* every byte was the same at these two times */
};

static const char proof_key;

static void proof_destroy(void *slot)
{
    struct proof *proof = slot;
    map_free(&proof->cpu_by_thread);
    map_free(&proof->sleeps_by_thread);
    map_free(&proof->state_by_position);
    memory_scan_free(&proof->memory);
    free(proof);
}

void proof_drop(struct process *process)
{
    process_set_slot(process, &proof_key, NULL, NULL);
}

void proof_keep(struct process *process, bool is_suspect)
{
    struct proof *proof = process_slot(process, &proof_key);
    if (proof && proof->is_suspect == is_suspect)
        return;
    proof = xcalloc(1, sizeof *proof);
    proof->is_suspect = is_suspect;
    proof->reads_for_first_time = true;
    if (is_suspect && process_thread_count(process))
        proof->memory = memory_scan_create(process, MEMORY_ALL);
    process_set_slot(process, &proof_key, proof, proof_destroy);
}

/* One pass for each observation at most: a small process would else be read over and over. */
void proof_compare_memory(struct process *process, int64_t *budget)
{
    struct proof *proof = process_slot(process, &proof_key);
    if (!proof || !proof->memory.scope || proof->has_passed || !process_thread_count(process) ||
        *budget <= 0)
        return;
    if (!proof->memory.cursor) {
        proof->pass_began_ms = clock_ms();
        memory_scan_follow_threads(&proof->memory, process);
    }
    proof->has_passed = memory_scan_advance(&proof->memory, process, budget);
    if (!proof->has_passed)
        return;
    if (proof->reads_for_first_time)
        proof->memory_from_ms = clock_ms();
    proof->passes++;
    proof->memory_until_ms = proof->pass_began_ms;
    proof->reads_for_first_time = false;
}

static bool has_changed(uint64_t *known, uint64_t now)
{
    bool differs = *known != now;
    *known = now;
    return differs;
}

/* Just after one of our stops, the count of its own sleeps can be one too low. */
static bool has_run(struct proof *proof, const struct thread_life *life)
{
    uint64_t tid = (uint64_t)life->snapshot->tid;
    struct proc_usage before = {.sleeps = *map_slot(&proof->sleeps_by_thread, tid),
                                .cpu_ns = *map_slot(&proof->cpu_by_thread, tid)};
    struct proc_usage now = life_read_usage(life);
    *map_slot(&proof->sleeps_by_thread, tid) = MAX(now.sleeps, before.sleeps);
    *map_slot(&proof->cpu_by_thread, tid) = now.cpu_ns;
    return life_ran_between(life, &before, &now);
}

/* A thread that has run must have been found, with all its registers, in states seen before. */
static enum proof_finding compare_registers(struct proof *proof, const struct thread_life *life,
                                            bool ran)
{
    bool changed = false;
    bool repeated = false;
    for (const struct digest *at = life->digests; at < life->digests + life->digest_count; at++) {
        uint64_t position =
            hash_mix(hash_mix(at->position, at->all_registers != 0), life->snapshot->tid);
        uint64_t state = hash_mix(hash_mix(at->stack, at->registers), at->all_registers) | 1;
        uint64_t *known = map_slot(&proof->state_by_position, position);
        changed |= *known && *known != state;
        repeated |= *known == state && (at->all_registers || at->in_runtime);
        *known = state;
    }
    if (changed)
        return PROOF_REGISTERS_CHANGED;
    if (!ran)
        return PROOF_HOLDS;
    if (life->was_always_halted)
        return PROOF_RAN_IN_BETWEEN;
    return repeated ? PROOF_HOLDS : PROOF_REGISTERS_UNREAD;
}

static bool has_thread_blocked_in_mpi(const struct process *process)
{
    lives_each (life, process) {
        if (!life->is_helper && life->row.in_mpi && life->row.in_mpi == life->row.snapshots)
            return true;
    }
    return false;
}

static enum proof_finding check_thread(struct proof *proof, const struct thread_life *life,
                                       bool ran)
{
    /* Nothing counts the bytes of a Unix or UDP socket, nor those of a call that goes on. */
    if (ran && life->in_transfer)
        return PROOF_TRANSFER_UNCOUNTED;
    if (proof->is_suspect)
        return compare_registers(proof, life, ran);
    /* A lone thread that runs outside MPI is polling, or its rank would not count as waiting. */
    return ran && !life_was_in_runtime(life) && has_thread_blocked_in_mpi(life->snapshot->process)
               ? PROOF_THREAD_RAN
               : PROOF_HOLDS;
}

/* `*runs_own_code` is set if a thread has run that was not waiting in a runtime all the time. */
static enum proof_finding check_threads(struct proof *proof, const struct process *process,
                                        bool *runs_own_code)
{
    enum proof_finding finding = PROOF_HOLDS;
    lives_each (life, process) {
        if (life->is_helper)
            continue;
        bool ran = has_run(proof, life);
        *runs_own_code |= ran && !life_was_in_runtime(life);
        enum proof_finding own = check_thread(proof, life, ran);
        finding = finding ? finding : own;
    }
    return finding;
}

static enum proof_finding check_bytes(struct proof *proof, const struct process *process,
                                      const struct tcp_bytes *tcp)
{
    struct proc_usage usage = {0};
    if (!proc_read_io(process_pid(process), 0, &usage) || !tcp)
        return PROOF_BYTES_UNREAD;
    uint64_t bytes =
        hash_mix(hash_mix(usage.bytes_read + usage.bytes_written, tcp->sent), tcp->received);
    return has_changed(&proof->bytes, bytes) ? PROOF_BYTES_MOVED : PROOF_HOLDS;
}

/* Its own code may be polling memory that a GPU writes, or that it computes in. */
static bool maps_accelerator(struct process *process)
{
    size_t count;
    const struct mapping *const *mappings = process_mappings(process, &count);
    for (size_t i = 0; i < count; i++)
        if (mappings[i]->is_device && mappings[i]->writable &&
            !path_is_interconnect(mappings[i]->path))
            return true;
    return false;
}

/* While no code of the application runs, a few blocks that keep changing are the runtime's. */
static enum proof_finding check_memory(struct proof *proof, struct process *process,
                                       bool runs_own_code)
{
    struct memory_changes changes = proof->memory.changes;
    proof->memory.changes = (struct memory_changes){0};
    proof->has_passed = false;
    enum proof_finding finding = PROOF_HOLDS;
    if (changes.in_application || changes.in_shared || (changes.elsewhere && runs_own_code) ||
        (changes.in_new_block && proof->passes > LEARNING_PASSES))
        finding = PROOF_MEMORY_CHANGED;
    else if (changes.is_unreadable || !proof->memory.scope)
        finding = PROOF_MEMORY_UNREAD;
    else if (runs_own_code && maps_accelerator(process))
        finding = PROOF_DEVICE_UNREAD;
    if (finding || changes.in_new_block) {
        proof->reads_for_first_time |= proof->memory.cursor != 0;
        proof->memory_from_ms = clock_ms();
    }
    return finding;
}

static enum proof_finding check_all(struct proof *proof, struct process *process,
                                    const struct tcp_bytes *tcp)
{
    bool runs_own_code = false;
    /* Each keeps its own baseline, so none is skipped. */
    enum proof_finding bytes = check_bytes(proof, process, tcp);
    enum proof_finding threads = check_threads(proof, process, &runs_own_code);
    if (!proof->is_suspect)
        return bytes ? bytes : threads;
    enum proof_finding memory = check_memory(proof, process, runs_own_code);
    bool child_ran = has_changed(&proof->children, descendants_fingerprint(process));
    return bytes ? bytes : memory ? memory : child_ran ? PROOF_CHILD_RAN : threads;
}

bool proof_conclude(struct process *process, const struct tcp_bytes *tcp, struct proof_row *row)
{
    struct proof *proof = process_slot(process, &proof_key);
    if (!proof)
        return false;
    enum proof_finding finding = check_all(proof, process, tcp);
    /* The first observation has nothing to be compared with. */
    *row = (struct proof_row){.rank = process_rank(process),
                              .finding = proof->baseline_ms ? finding : PROOF_HOLDS,
                              .is_suspect = proof->is_suspect};
    if (finding || !proof->baseline_ms)
        proof->baseline_ms = clock_ms();
    int64_t from = proof->baseline_ms;
    int64_t until = clock_ms();
    if (proof->is_suspect) {
        from = MAX(proof->memory_from_ms, from);
        until = proof->reads_for_first_time ? from : proof->memory_until_ms;
    }
    row->unchanged_ms = until > from ? (uint64_t)(until - from) : 0;
    return true;
}
