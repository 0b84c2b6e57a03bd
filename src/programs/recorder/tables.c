/* The record's tables of threads, communicators and peers, and the final counts. */
#include "programs/recorder/recorder.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HINTS = 256, TRANSLATIONS = 1 << 15, PEER_PROBES = 8 };

struct record ranktree_record;
pthread_mutex_t tables_mutex = PTHREAD_MUTEX_INITIALIZER;

static struct record_header *const header = &ranktree_record.header;
static struct record_comm *const comms = ranktree_record.comms;

static uint16_t comm_hints[HINTS];
static uint32_t comm_generation = 1;

/* Translating every member of a communicator takes quadratic time in Open MPI, so each peer is
 * translated when it is first used. */
static struct translation {
    uint32_t serial;
    int32_t peer, world_rank;
} translations[TRANSLATIONS];

static pthread_key_t thread_key;
static bool has_thread_key;

static void release_thread(void *slot)
{
    __atomic_store_n(&((struct record_thread *)slot)->tid, 0, __ATOMIC_RELEASE);
}

void tables_start(void)
{
    has_thread_key = pthread_key_create(&thread_key, release_thread) == 0;
    comms[0] = (struct record_comm){.handle = mpi.handles[HANDLE_WORLD], .serial = RECORD_WORLD};
    header->world_size = (uint32_t)mpi.world_size;
    header->comm_limit = 1;
    header->peer_limit = 1;
    while (header->peer_limit < header->world_size && header->peer_limit < RECORD_PEERS)
        header->peer_limit *= 2;
}

struct record_thread *thread_claim(void)
{
    struct record_thread *thread = NULL;
    tables_lock();
    for (uint32_t i = 0; i < RECORD_THREADS && !thread; i++) {
        if (__atomic_load_n(&ranktree_record.threads[i].tid, __ATOMIC_ACQUIRE))
            continue;
        thread = &ranktree_record.threads[i];
        thread->entry_count = thread->in_call = 0;
        thread->tid = (uint32_t)syscall(SYS_gettid);
        if (header->thread_limit <= i)
            header->thread_limit = i + 1;
    }
    tables_unlock();
    if (thread && has_thread_key)
        pthread_setspecific(thread_key, thread);
    return thread;
}

static struct record_comm *find_comm(word comm)
{
    uint16_t *hint = &comm_hints[(comm ^ comm >> 8 ^ comm >> 16) % HINTS];
    if (comms[*hint].serial && comms[*hint].handle == comm)
        return &comms[*hint];
    for (uint32_t i = 1; i < header->comm_limit; i++) {
        if (comms[i].serial && comms[i].handle == comm) {
            *hint = (uint16_t)i;
            return &comms[i];
        }
    }
    return NULL;
}

static uint32_t add_comm(word comm)
{
    uint32_t slot = 1;
    while (slot < header->comm_limit && comms[slot].serial)
        slot++;
    if (slot == RECORD_COMMS)
        return 0;
    if (slot == header->comm_limit)
        header->comm_limit++;
    /* Serial numbers come round after four million communicators. */
    if (++comm_generation == UINT32_MAX / RECORD_COMMS) {
        comm_generation = 1;
        for (size_t i = 0; i < TRANSLATIONS; i++)
            translations[i].serial = 0;
    }
    comms[slot] =
        (struct record_comm){.handle = comm, .serial = comm_generation * RECORD_COMMS + slot};
    return comms[slot].serial;
}

uint32_t comm_serial(word comm)
{
    if (!comm || comm == mpi.handles[HANDLE_NULL_COMM])
        return 0;
    tables_lock();
    const struct record_comm *known = find_comm(comm);
    const uint32_t serial = known ? known->serial : add_comm(comm);
    tables_unlock();
    return serial;
}

/* Another thread may have been given the handle again already; then the serial number differs. */
void comm_forget(word comm, uint32_t serial)
{
    tables_lock();
    struct record_comm *known = comm == mpi.handles[HANDLE_WORLD] ? NULL : find_comm(comm);
    if (known && (!serial || known->serial == serial))
        known->serial = 0;
    tables_unlock();
}

void comm_count_collective(uint32_t serial, uint32_t call)
{
    struct record_comm *comm = &comms[serial % RECORD_COMMS];
    tables_lock();
    if (serial && comm->serial == serial) {
        comm->collectives++;
        comm->last_collective = call;
    }
    tables_unlock();
}

int32_t comm_world_rank(word comm, uint32_t serial, int peer)
{
    if (!comm || comm == mpi.handles[HANDLE_NULL_COMM])
        return RECORD_UNKNOWN;
    struct translation *slot =
        &translations[(serial * 0x9e3779b1U + (uint32_t)peer) % TRANSLATIONS];
    tables_lock();
    struct translation known = *slot;
    tables_unlock();
    if (serial && known.serial == serial && known.peer == peer)
        return known.world_rank;
    known = (struct translation){serial, peer, library_world_rank(comm, peer)};
    tables_lock();
    *slot = known;
    tables_unlock();
    return known.world_rank;
}

static struct record_peer *peer_of(int32_t rank)
{
    for (uint32_t i = 0; rank >= 0 && i < PEER_PROBES; i++) {
        struct record_peer *peer =
            &ranktree_record.peers[((uint32_t)rank + i) & (header->peer_limit - 1)];
        if (!peer->rank_plus_one)
            peer->rank_plus_one = (uint32_t)rank + 1;
        if (peer->rank_plus_one == (uint32_t)rank + 1)
            return peer;
    }
    return &header->other_peers;
}

void traffic_count(int32_t to, int64_t bytes, int times)
{
    if (to == RECORD_NOBODY)
        return;
    struct record_peer *peer = peer_of(to);
    peer->messages += (uint64_t)times;
    peer->bytes += bytes > 0 ? (uint64_t)(times * bytes) : 0;
}

/* Slot -1 is for the other peers. */
static const struct record_peer *peer_at(int64_t slot)
{
    return slot < 0 ? &header->other_peers : &ranktree_record.peers[slot];
}

static void write_final_counts(const char *folder)
{
    struct final_counts_header start = {.version = RECORD_VERSION,
                                        .rank = (uint32_t)mpi.world_rank,
                                        .world_size = header->world_size,
                                        .pid = (uint32_t)getpid()};
    gethostname(start.host, sizeof start.host - 1);
    for (int64_t slot = -1; slot < header->peer_limit; slot++)
        start.peer_count += peer_at(slot)->messages > 0;
    /* Going over the limit on file sizes would raise a fatal signal. */
    struct rlimit limit;
    char path[PATH_MAX];
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof ranktree_record ||
        snprintf(path, sizeof path, "%s/%u", folder, start.rank) >= (int)sizeof path)
        return;
    FILE *file = fopen(path, "we");
    if (!file)
        return;
    fwrite(&start, sizeof start, 1, file);
    for (int64_t slot = -1; slot < header->peer_limit; slot++)
        if (peer_at(slot)->messages)
            fwrite(peer_at(slot), sizeof(struct record_peer), 1, file);
    fclose(file);
}

void final_counts_write(void)
{
    const int saved = errno;
    const char *folder = getenv(FINAL_COUNTS_VARIABLE);
    if (folder && *folder && !mpi.is_spawned)
        write_final_counts(folder);
    errno = saved;
}
