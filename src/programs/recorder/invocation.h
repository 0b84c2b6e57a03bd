/* One call through a wrapper; each thread's recent calls, and a short way into them for the
 * commonest messages. */
#pragma once

#include "programs/recorder/recorder.h"

#include <time.h>

struct invocation {
    enum recorded_call call;
    bool large_count;
    const word *arguments;
    uintptr_t return_address, caller_sp;

    bool is_recorded;
    struct record_thread *thread;
    struct record_message message;
    int32_t source, source_tag;
    word freed_comm;
    struct held_requests held;
};

/* The caller fills the first group of members. */
void invocation_begin(struct invocation *invocation);
void invocation_end(struct invocation *invocation, const void *function, int status);

/* No two calls within 1 KiB of code share a slot, so those of one loop do not evict each other. */
enum { KNOWN_SITES = 256 };

struct own_history {
    struct record_thread *record;
    bool has_claimed;
    uintptr_t known_sites[KNOWN_SITES]; /* return addresses in the application */
    uintptr_t outer_sp;                 /* of the call that is being recorded, or 0 */
};

extern _Thread_local struct own_history self __attribute__((visibility("hidden")));

static inline uintptr_t *known_site(uintptr_t return_address)
{
    return &self.known_sites[return_address / 4 % KNOWN_SITES];
}

static inline bool repeats_entry(const struct invocation *invocation, uintptr_t site,
                                 const struct record_entry *last)
{
    const struct record_message *now = &invocation->message, *then = &last->message;
    return site == last->site && now->call == then->call && now->peer == then->peer &&
           now->tag == then->tag && now->comm == then->comm && now->bytes == then->bytes &&
           invocation->source == last->source && invocation->source_tag == last->source_tag;
}

/* Returns how often the same call has just been made. */
static inline uint64_t add_entry(struct record_thread *thread, const struct invocation *invocation,
                                 uintptr_t site)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    struct record_entry *entry = &thread->entries[(thread->entry_count - 1) % RECORD_HISTORY];
    if (thread->entry_count && repeats_entry(invocation, site, entry)) {
        entry->began_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
        return ++entry->repeats;
    }
    thread->knows_waits = false;
    entry = &thread->entries[thread->entry_count % RECORD_HISTORY];
    entry->message = invocation->message;
    entry->source = invocation->source;
    entry->source_tag = invocation->source_tag;
    entry->site = site;
    entry->repeats = 0;
    entry->began_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    __atomic_store_n(&thread->entry_count, thread->entry_count + 1, __ATOMIC_RELEASE);
    return 0;
}

/* Records the start of an MPI_Send or MPI_Recv on the world, from a site that has been seen, and
 * returns true; for any other call it does nothing. It keeps the invocation in registers, since
 * every store before a message leaves adds to that message's latency. */
__attribute__((always_inline, flatten)) static inline bool
transfer_begin(struct invocation *invocation, word count, word type, word peer, word tag, word comm)
{
    if (!mpi.recording || mpi.threaded || handle_of(comm) != mpi.handles[HANDLE_WORLD] ||
        (int)tag < 0 || (uint32_t)peer >= ranktree_record.header.world_size || !self.record ||
        invocation->caller_sp < self.outer_sp ||
        *known_site(invocation->return_address) != invocation->return_address)
        return false;
    invocation->message =
        (struct record_message){.bytes = library_bytes((int)count, handle_of(type)),
                                .comm = RECORD_WORLD,
                                .peer = (int)peer,
                                .tag = (int)tag,
                                .call = invocation->call};
    invocation->source = invocation->source_tag = RECORD_UNKNOWN;
    self.outer_sp = invocation->caller_sp;
    add_entry(self.record, invocation, invocation->return_address);
    __atomic_store_n(&self.record->in_call, true, __ATOMIC_RELEASE);
    if (invocation->call == RECORDED_Send)
        traffic_count(invocation->message.peer, invocation->message.bytes, 1);
    return true;
}

static inline int transfer_end(const struct invocation *invocation, int status)
{
    __atomic_store_n(&self.record->in_call, false, __ATOMIC_RELEASE);
    if (status && invocation->call == RECORDED_Send)
        traffic_count(invocation->message.peer, invocation->message.bytes, -1);
    self.outer_sp = 0;
    return status;
}
