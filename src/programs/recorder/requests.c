/* The requests that the application holds: a hash table by handle, with linear probing. */
#include "programs/recorder/recorder.h"

#include <stdlib.h>

enum { MOST_REQUESTS = RECORD_REQUESTS / 4 * 3, POLLS_PER_SWEEP = 256 };

static struct record_header *const header = &ranktree_record.header;
static struct record_request *const table = ranktree_record.requests;
static uint32_t last_serial;

static size_t first_slot_of(word handle)
{
    return (size_t)(handle * 0x9e3779b97f4a7c15U >> 40) % RECORD_REQUESTS;
}

/* The handle's slot, or the free one where it would go. */
static struct record_request *slot_of(word handle)
{
    size_t at = first_slot_of(handle);
    while (table[at].state != RECORD_FREE && table[at].handle != handle)
        at = (at + 1) % RECORD_REQUESTS;
    return &table[at];
}

/* Once MPI has freed a request, another thread may be given its handle before we get here. */
static struct record_request *slot_of_held(const struct held_request *held)
{
    struct record_request *request = held->serial ? slot_of(held->handle) : NULL;
    return request && request->state != RECORD_FREE && request->serial == held->serial ? request
                                                                                       : NULL;
}

/* Call it before and after a change, so that a reader can tell a torn copy. */
static void mark_change(void)
{
    __atomic_thread_fence(__ATOMIC_RELEASE);
    header->changes++;
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

static void remove_request(struct record_request *request)
{
    size_t hole = (size_t)(request - table);
    mark_change();
    for (size_t at = (hole + 1) % RECORD_REQUESTS; table[at].state != RECORD_FREE;
         at = (at + 1) % RECORD_REQUESTS) {
        const size_t displacement = (at - first_slot_of(table[at].handle)) % RECORD_REQUESTS;
        if (displacement >= (at - hole) % RECORD_REQUESTS) {
            table[hole] = table[at];
            hole = at;
        }
    }
    table[hole].state = RECORD_FREE;
    header->request_count--;
    mark_change();
}

static uint8_t state_when_started(const struct record_message *message)
{
    return message->peer == RECORD_NOBODY ? RECORD_DONE : RECORD_PENDING;
}

void request_add(word handle, const struct record_message *message, enum record_role role)
{
    if (library_request_is_over(handle))
        return;
    const bool persistent = role == ROLE_PREPARE_SEND || role == ROLE_PREPARE_RECEIVE;
    tables_lock();
    struct record_request *request = slot_of(handle);
    if (request->state != RECORD_FREE || header->request_count < MOST_REQUESTS) {
        mark_change();
        header->request_count += request->state == RECORD_FREE;
        last_serial = last_serial % UINT32_MAX + 1;
        *request = (struct record_request){.handle = handle,
                                           .message = *message,
                                           .serial = last_serial,
                                           .state = persistent ? RECORD_INACTIVE
                                                               : state_when_started(message),
                                           .role = (uint8_t)role};
        mark_change();
    }
    tables_unlock();
}

void requests_start(word array, int count)
{
    tables_lock();
    mark_change();
    for (int i = 0; i < count; i++) {
        struct record_request *request = slot_of(handle_at(array, (size_t)i));
        if (request->state == RECORD_FREE)
            continue;
        request->state = state_when_started(&request->message);
        if (request->role == ROLE_PREPARE_SEND)
            traffic_count(request->message.peer, request->message.bytes, 1);
    }
    mark_change();
    tables_unlock();
}

void requests_hold(struct held_requests *held, word array, int count, uint32_t tid)
{
    held->array = array;
    held->count = array && count > 0 ? (size_t)count : 0;
    held->pending_count = 0;
    held->items =
        held->count <= HELD_INLINE ? held->inline_items : malloc(held->count * sizeof *held->items);
    held->all_known = held->items != NULL;
    if (!held->items)
        held->count = 0;
    tables_lock();
    for (size_t i = 0; i < held->count; i++) {
        struct held_request *item = &held->items[i];
        *item = (struct held_request){.handle = handle_at(array, i)};
        if (library_request_is_over(item->handle))
            continue;
        struct record_request *request = slot_of(item->handle);
        if (request->state == RECORD_FREE) {
            held->all_known = false;
            continue;
        }
        item->serial = request->serial;
        item->pending = request->state == RECORD_PENDING;
        held->pending_count += item->pending;
        request->awaited_by = tid;
    }
    tables_unlock();
}

static bool ask(struct held_requests *held, struct held_request *item)
{
    int done = 0;
    if (!library_poll_request(item->handle, &done))
        return false;
    if (!done)
        return true;
    item->pending = false;
    held->pending_count--;
    tables_lock();
    struct record_request *request = slot_of_held(item);
    if (request)
        request->state = RECORD_DONE;
    tables_unlock();
    return true;
}

bool requests_sweep(struct held_requests *held)
{
    for (size_t i = 0; i < held->count; i++)
        if (held->items[i].pending && !ask(held, &held->items[i]))
            return false;
    return true;
}

/* MPI_Waitall does not say which requests it still waits for, and naming a peer that has already
 * answered would make up a deadlock. So the waiting is done here, and MPI_Waitall finds all done.
 * As soon as one fails, MPI_Waitall takes over, since it may then return early. */
void requests_follow(struct held_requests *held, uint32_t *knows_waits)
{
    size_t first = 0;
    for (size_t polls = 1; held->pending_count; polls++) {
        while (!held->items[first].pending)
            first++;
        const bool sweeps =
            polls % (POLLS_PER_SWEEP + held->count) == 0 || polls == held->count + 1;
        if (!(sweeps ? requests_sweep(held) : ask(held, &held->items[first]))) {
            *knows_waits = false;
            return;
        }
        *knows_waits |= sweeps;
    }
}

void request_finish(struct held_requests *held, int index)
{
    if (index < 0 || (size_t)index >= held->count ||
        handle_at(held->array, (size_t)index) == mpi.handles[HANDLE_NULL_REQUEST])
        return;
    tables_lock();
    struct record_request *request = slot_of_held(&held->items[index]);
    if (request) {
        request->state = RECORD_INACTIVE;
        request->awaited_by = 0;
    }
    tables_unlock();
}

void requests_release(struct held_requests *held, bool still_awaited)
{
    tables_lock();
    for (size_t i = 0; i < held->count; i++) {
        struct record_request *request = slot_of_held(&held->items[i]);
        if (request && handle_at(held->array, i) == mpi.handles[HANDLE_NULL_REQUEST])
            remove_request(request);
        else if (request && !still_awaited)
            request->awaited_by = 0;
    }
    tables_unlock();
    if (held->items != held->inline_items)
        free(held->items);
}
