#include "collectors/mpi/observer.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "collectors/mpi/reading.h"
#include "runtimes/libraries.h"

/* Each takes up to four descriptors, and a rank may have hundreds of OpenMP threads. */
enum { MAX_THREADS_WATCHED_OUTSIDE_MPI = 4, MAX_THREADS_WATCHED_WITH_NAPPERS = 12 };

/* Ranks that stand still are read during the observation, so that its end is not delayed. */
enum { EARLY_READING_LOOK = 3 };

struct observed_rank {
    struct watch_context context;
    ARRAY(struct thread_watch) threads;
    struct rank_reading reading;
    uint64_t fingerprint; /* of the library's state, taken when there are no breakpoints */
    bool has_posted_receives, has_posted_none;
};

struct mpi_observer {
    ARRAY(struct observed_rank) ranks;
    struct code_cache *code;
    import_cache imports;
    unsigned looks;
    struct communicators *communicators;
};

struct mpi_observer *mpi_observer_create(struct process *const *processes, size_t count)
{
    struct mpi_observer *observer = xcalloc(1, sizeof *observer);
    observer->code = code_cache_create();
    for (size_t i = 0; i < count; i++) {
        struct watch_context context = {
            .process = processes[i], .code = observer->code, .imports = &observer->imports};
        array_push(&observer->ranks, (struct observed_rank){.context = context});
    }
    return observer;
}

static bool has_stacks(const struct process *process)
{
    for (size_t i = 0; i < process_thread_count(process); i++)
        if (process_thread(process, i)->frame_count)
            return true;
    return false;
}

static void identify_libraries(struct mpi_observer *observer)
{
    array_each (rank, &observer->ranks)
        if (!rank->context.library.module && has_stacks(rank->context.process))
            rank->context.library = mpi_library_find(rank->context.process);
}

static struct thread_watch *watch_of(struct observed_rank *rank, pid_t tid)
{
    array_each (watch, &rank->threads)
        if (watch->tid == tid)
            return watch;
    return NULL;
}

static struct thread_watch *add_watch(struct observed_rank *rank, pid_t tid)
{
    return array_push(&rank->threads, (struct thread_watch){.tid = tid});
}

/* A poller that naps is hardly ever caught inside MPI, so an idle pool must not take its room. */
static size_t room_for(const struct snapshot *snapshot)
{
    enum { FUTEX_TIMEOUT = 3 };
    bool may_nap = snapshot->syscall == SYS_futex ? snapshot->syscall_arguments[FUTEX_TIMEOUT] != 0
                                                  : snapshot->syscall != NO_SYSCALL;
    return may_nap ? MAX_THREADS_WATCHED_WITH_NAPPERS : MAX_THREADS_WATCHED_OUTSIDE_MPI;
}

static bool is_worth_watching(const struct observed_rank *rank, const struct snapshot *snapshot)
{
    if (call_site_find(rank->context.code, snapshot).call)
        return true;
    if (!rank->context.library.module || rank->threads.count >= room_for(snapshot))
        return false;
    for (size_t i = 0; !snapshot->is_main && i < snapshot->frame_count; i++)
        if (snapshot->frames[i].module && library_is_mpi(snapshot->frames[i].module->path))
            return false; /* one of the library's own threads */
    return true;
}

static void look_at_rank(struct observed_rank *rank, unsigned look, bool is_last)
{
    struct process *process = rank->context.process;
    for (size_t i = 0; i < process_thread_count(process); i++) {
        const struct snapshot *snapshot = process_thread(process, i);
        struct thread_watch *watch = watch_of(rank, snapshot->tid);
        if (!watch && is_worth_watching(rank, snapshot)) {
            watch = add_watch(rank, snapshot->tid);
            watch->looks = look > 0; /* it was in no call before, so one now is a new one */
        }
        if (watch && is_last)
            thread_watch_last_look(watch, &rank->context, snapshot);
        else if (watch)
            thread_watch_look(watch, &rank->context, snapshot);
    }
}

/* Open MPI numbers probes as it does receives, so a loop of them would pass for progress. */
static bool needs_fingerprint(struct observed_rank *rank)
{
    if (!rank->context.refusal || !rank->threads.count)
        return false;
    array_each (watch, &rank->threads)
        if (watch->site.call && watch->site.call->kind != CALL_POLL)
            return true;
    array_each (point, &watch_context_entries(&rank->context)->polls)
        if (mpi_call_argument(point->call, ARGUMENT_PEER) >= 0)
            return false;
    return true;
}

static void take_fingerprints(struct mpi_observer *observer, bool is_first)
{
    inquiry_list inquiries = {0};
    ARRAY(struct observed_rank *) asked = {0};
    array_each (rank, &observer->ranks) {
        if (is_first ? needs_fingerprint(rank) : rank->fingerprint != 0) {
            array_push(&inquiries, inquiry_create(rank->context.process, &rank->context.library,
                                                  TASK_FINGERPRINT));
            array_push(&asked, rank);
        }
    }
    inquiries_run(&inquiries);
    for (size_t i = 0; i < asked.count; i++) {
        struct observed_rank *rank = asked.items[i];
        struct inquiry *inquiry = inquiries.items[i];
        uint64_t fingerprint = inquiry->failure ? 0 : inquiry->exchange->fingerprint;
        rank->has_posted_receives = !is_first && fingerprint && fingerprint != rank->fingerprint;
        rank->has_posted_none = !is_first && fingerprint == rank->fingerprint;
        rank->fingerprint = fingerprint;
        inquiry_destroy(inquiry);
    }
    array_free(&inquiries);
    array_free(&asked);
}

static int breakpoint_refusal(void)
{
    return getenv("RANKTREE_NO_BREAKPOINTS") ? ECANCELED : breakpoints_check();
}

/* Whether repeating the call would post receives, here or at its peer. */
static bool works_by_messages(const struct observed_rank *rank, const struct snapshot *snapshot,
                              enum call_kind kind)
{
    if (kind != CALL_COLLECTIVE || rank->context.library.family != FAMILY_OPEN_MPI)
        return kind != CALL_WINDOW_COLLECTIVE && kind != CALL_WINDOW_SYNC &&
               kind != CALL_FILE_COLLECTIVE && kind != CALL_FILE && kind != CALL_START &&
               kind != CALL_OTHER_WAIT;
    /* Some of Open MPI's components do collectives in shared memory or in the network. */
    for (size_t i = 0; i < snapshot->frame_count; i++) {
        const char *name = snapshot->frames[i].symbol;
        if (name && (strstr(name, "ompi_coll_base_") || strstr(name, "mca_coll_basic_") ||
                     strstr(name, "mca_pml_")))
            return true;
    }
    return false;
}

/* Equal snapshots alone prove nothing, except in a call that can be made only once. */
static enum call_progress progress_by_fingerprint(const struct observed_rank *rank,
                                                  const struct snapshot *snapshot,
                                                  const struct thread_call *thread)
{
    if (thread->call && rank->has_posted_receives && thread->progress != PROGRESS_BLOCKED)
        return PROGRESS_MOVED;
    if (thread->progress != PROGRESS_UNCHANGED || !thread->call)
        return thread->progress;
    enum call_kind kind = thread->call->kind;
    bool is_proved = kind == CALL_INIT || kind == CALL_FINALIZE ||
                     (rank->has_posted_none && works_by_messages(rank, snapshot, kind));
    return is_proved ? PROGRESS_UNCHANGED : PROGRESS_NOT_MEASURED;
}

static struct rank_reading describe_rank(struct observed_rank *rank)
{
    struct process *process = rank->context.process;
    struct rank_reading reading = {.process = process, .library = &rank->context.library};
    for (size_t i = 0; i < process_thread_count(process); i++) {
        const struct snapshot *snapshot = process_thread(process, i);
        struct thread_watch *watch = watch_of(rank, snapshot->tid);
        if (!watch)
            continue;
        struct thread_call thread = thread_watch_describe(watch, &rank->context, snapshot);
        thread.progress = progress_by_fingerprint(rank, snapshot, &thread);
        if (thread.call)
            array_push(&reading.calls, (struct asked_call){.thread = thread});
    }
    reading.breakpoint_refusal = rank->context.refusal;
    reading.lacks_decoder = code_cache_lacks_decoder(rank->context.code);
    return reading;
}

/* Replaces the rank's reading, and says whether that leaves its earlier answer as it was. */
static bool read_rank(struct observed_rank *rank, bool is_last, inquiry_list *to_run)
{
    struct rank_reading earlier = rank->reading, *now = &rank->reading;
    *now = describe_rank(rank);
    bool has_moved = rank_reading_has_moved(now);
    if (has_stacks(now->process) && (is_last || !has_moved))
        rank_reading_ask(now);
    bool is_same = !earlier.inquiry && !now->inquiry;
    if (earlier.inquiry && now->inquiry && !has_moved &&
        inquiry_answers(earlier.inquiry, now->inquiry)) {
        struct inquiry *unneeded = now->inquiry;
        now->inquiry = earlier.inquiry;
        earlier.inquiry = unneeded;
        is_same = true;
    } else if (now->inquiry) {
        array_push(to_run, now->inquiry);
        is_same = now->inquiry->failure && (!earlier.inquiry || earlier.inquiry->failure);
    }
    rank_reading_free(&earlier);
    return is_same;
}

static void read_ranks(struct mpi_observer *observer, bool is_last)
{
    inquiry_list inquiries = {0};
    bool is_same = observer->communicators != NULL;
    array_each (rank, &observer->ranks)
        is_same &= read_rank(rank, is_last, &inquiries);
    inquiries_run(&inquiries);
    inquiries.count = 0;
    array_each (rank, &observer->ranks)
        if (rank->reading.inquiry)
            array_push(&inquiries, rank->reading.inquiry);
    if (!is_same) {
        communicators_destroy(observer->communicators);
        observer->communicators = communicators_gather(&inquiries);
    }
    array_free(&inquiries);
}

void mpi_observer_look(struct mpi_observer *observer)
{
    identify_libraries(observer);
    int refusal = observer->looks ? 0 : breakpoint_refusal();
    array_each (rank, &observer->ranks) {
        if (refusal)
            rank->context.refusal = refusal;
        look_at_rank(rank, observer->looks, false);
    }
    if (observer->looks == 0)
        take_fingerprints(observer, true);
    if (observer->looks == EARLY_READING_LOOK)
        read_ranks(observer, false);
    observer->looks++;
}

/* The breakpoints stay until now, so "blocked" also vouches for what was read in the meantime. */
static void confirm_blocked(struct observed_rank *rank)
{
    array_each (asked, &rank->reading.calls)
        if (asked->thread.progress == PROGRESS_BLOCKED &&
            thread_watch_has_returned(watch_of(rank, asked->thread.tid)))
            asked->thread.progress = PROGRESS_MOVED;
}

static void observer_destroy(struct mpi_observer *observer)
{
    array_each (rank, &observer->ranks) {
        array_each (watch, &rank->threads)
            thread_watch_free(watch);
        array_free(&rank->threads);
        rank_reading_free(&rank->reading);
        entry_points_free(&rank->context.entries);
    }
    array_free(&observer->ranks);
    communicators_destroy(observer->communicators);
    import_cache_free(&observer->imports);
    code_cache_destroy(observer->code);
    free(observer);
}

void mpi_observer_finish(struct mpi_observer *observer, struct session *session,
                         struct sample *sample)
{
    identify_libraries(observer);
    array_each (rank, &observer->ranks)
        look_at_rank(rank, observer->looks, true);
    take_fingerprints(observer, false);
    read_ranks(observer, true);
    array_each (rank, &observer->ranks) {
        confirm_blocked(rank);
        if (rank->reading.inquiry)
            rank_reading_add_rows(&rank->reading, observer->communicators, session, sample);
    }
    observer_destroy(observer);
}
