#include "collectors/mpi/progress.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/hash.h"
#include "sampler/unwind/unwind.h"

enum { COMPARED_STACK_BYTES = 512, SLEEP_FRAMES = 8, MAX_POLLED_REQUESTS = 1024, MAX_GAPS = 1024 };

/* Each takes up to four descriptors, and a rank may have hundreds of OpenMP threads. */
enum { MAX_THREADS_OUTSIDE_MPI = 4, MAX_THREADS_WITH_NAPPERS = 12 };

/* What a thread's polls have in common. */
struct polls {
    const struct mpi_call *call; /* the first that was seen */
    uint32_t count;
    /* A peer, tag or communicator only if every poll had it; the requests of all. */
    struct call_arguments arguments;
    uint32_t described; /* how many polls went into `arguments` */
    uint32_t novel;     /* how many of those added a request */
    id_array gaps_us;
};

/* What only the program can change: its registers and locals at the call. */
struct caller_state {
    uint64_t hash;
    uint64_t known; /* a sleeper's snapshot may know fewer registers than a runner's */
};

struct entry_breakpoint {
    struct breakpoint breakpoint;
    struct entry_point point;
};

struct thread_tracker {
    pid_t tid;
    unsigned rounds;
    bool moved;
    const struct mpi_call *evidence; /* the call that showed it */

    struct call_site site; /* the call that it has been in since the first round, if any */
    struct breakpoint on_return;
    struct caller_state caller;
    struct call_arguments arguments; /* of `site`, as of the second round or later */
    bool has_arguments;
    struct call_arguments described; /* what tracker_describe last read */

    struct entry_breakpoint entries[BREAKPOINTS_PER_THREAD];
    size_t next_poll, next_other;
    bool in_turns;
    struct polls polls;
    uint64_t last_poll_ns; /* 0 if polls may have been missed since */
    unsigned last_poll_round, bursts;
};

void tracker_free(struct rank_tracker *rank)
{
    array_each (thread, &rank->threads) {
        breakpoint_clear(&thread->on_return);
        for (size_t i = 0; i < BREAKPOINTS_PER_THREAD; i++)
            breakpoint_clear(&thread->entries[i].breakpoint);
        call_arguments_free(&thread->arguments);
        call_arguments_free(&thread->described);
        call_arguments_free(&thread->polls.arguments);
        array_free(&thread->polls.gaps_us);
    }
    array_free(&rank->threads);
    array_free(&rank->entries.polls);
    array_free(&rank->entries.others);
}

static void merge_requests(struct polls *polls, const struct call_arguments *next)
{
    struct call_arguments *common = &polls->arguments;
    size_t before = common->requests.count;
    common->has_all_requests &= next->has_all_requests;
    array_each (request, &next->requests) {
        if (words_contain(&common->requests, *request))
            continue;
        if (next->requests_are_fortran == common->requests_are_fortran &&
            common->requests.count < MAX_POLLED_REQUESTS)
            array_push(&common->requests, *request);
        else
            common->has_all_requests = false;
    }
    polls->novel += polls->described && common->requests.count > before;
}

/* Frees `arguments`. */
static void polls_add_arguments(struct polls *polls, struct call_arguments *arguments)
{
    struct call_arguments *common = &polls->arguments;
    if (!polls->described)
        *common = (struct call_arguments){.peer = arguments->peer,
                                          .tag = arguments->tag,
                                          .object = arguments->object,
                                          .subject = arguments->subject,
                                          .requests_are_fortran = arguments->requests_are_fortran,
                                          .has_all_requests = true};
    argument_keep_if_equal(&common->peer, &arguments->peer);
    argument_keep_if_equal(&common->tag, &arguments->tag);
    argument_keep_if_equal(&common->object, &arguments->object);
    merge_requests(polls, arguments);
    polls->described++;
    call_arguments_free(arguments);
}

static void polls_describe(struct polls *polls, struct thread_call *result)
{
    result->call = polls->call;
    result->polls = polls->count;
    array_sort(&polls->gaps_us, id_compare);
    if (polls->gaps_us.count)
        result->poll_gap_us = polls->gaps_us.items[polls->gaps_us.count / 2];
    result->arguments = polls->arguments;
    /* A loop over requests has been seen whole only when it has long repeated itself. */
    result->arguments.has_all_requests &= polls->described >= 4 * (polls->novel + 1);
    if (polls->described < 2)
        result->arguments.peer.is_known = result->arguments.tag.is_known = false;
}

static bool shows_progress(const struct mpi_call *call)
{
    return call && call->kind != CALL_LOCAL && call->kind != CALL_POLL;
}

static void note_movement(struct thread_tracker *thread, const struct mpi_call *call)
{
    if (!thread->moved)
        thread->evidence = call;
    thread->moved = true;
}

static void count_polls(struct thread_tracker *thread, const struct mpi_call *call, uint32_t count)
{
    if (!thread->polls.call)
        thread->polls.call = call;
    thread->polls.count += count;
    thread->last_poll_round = thread->rounds;
}

static void collect_polls(struct thread_tracker *thread, const struct rank_tracker *rank,
                          const struct entry_breakpoint *entry, uint64_t hits)
{
    struct call_entry entries[BREAKPOINT_BURST];
    size_t count = breakpoint_entries(&entry->breakpoint, entries);
    const struct mpi_call *call = entry->point.call;
    count_polls(thread, call, (uint32_t)hits);
    for (size_t i = 0; i < count; i++) {
        struct call_arguments arguments = {0};
        call_arguments_of_entry(&arguments, &rank->library, rank->process, call, &entries[i]);
        polls_add_arguments(&thread->polls, &arguments);
        if (call != thread->polls.call)
            continue;
        uint64_t gap_us = (entries[i].time_ns - thread->last_poll_ns) / 1000 + 1;
        if (thread->last_poll_ns && thread->polls.gaps_us.count < MAX_GAPS && gap_us <= UINT32_MAX)
            array_push(&thread->polls.gaps_us, (uint32_t)gap_us);
        thread->last_poll_ns = entries[i].time_ns;
    }
    if (hits >= BREAKPOINT_BURST) {
        thread->last_poll_ns = 0;
        thread->bursts++;
    }
}

static void collect_entries(struct thread_tracker *thread, const struct rank_tracker *rank)
{
    for (size_t i = 0; i < BREAKPOINTS_PER_THREAD; i++) {
        struct entry_breakpoint *entry = &thread->entries[i];
        uint64_t hits = breakpoint_hits(&entry->breakpoint);
        if (hits && entry->point.call->kind == CALL_POLL)
            collect_polls(thread, rank, entry, hits);
        else if (hits)
            note_movement(thread, entry->point.call);
        breakpoint_clear(&entry->breakpoint);
    }
}

struct choice {
    struct entry_point points[BREAKPOINTS_PER_THREAD];
    size_t count;
};

static void choose(struct choice *choice, const struct entry_point *point)
{
    for (size_t i = 0; i < choice->count; i++)
        if (choice->points[i].address == point->address)
            return;
    choice->points[choice->count++] = *point;
}

static void choose_in_turn(struct choice *choice, size_t limit, const entry_list *list,
                           size_t *next)
{
    for (size_t tried = 0; tried < list->count && choice->count < limit; tried++)
        choose(choice, &list->items[(*next)++ % list->count]);
}

/* To miss a slow poller would make it a suspect, so polls get the most room until one is seen. */
static struct choice choose_entries(struct thread_tracker *thread,
                                    const struct entry_points *points)
{
    size_t room = BREAKPOINTS_PER_THREAD - thread->on_return.is_set;
    struct choice choice = {0};
    array_each (point, &points->polls)
        if (thread->polls.call ? point->call == thread->polls.call : choice.count < 2)
            choose(&choice, point);
    choose_in_turn(&choice, choice.count + 1, &points->polls, &thread->next_poll);
    choose_in_turn(&choice, room, &points->others, &thread->next_other);
    choose_in_turn(&choice, room, &points->polls, &thread->next_poll);
    thread->in_turns |= choice.count < points->polls.count + points->others.count;
    return choice;
}

static struct entry_points *entry_points_of(struct rank_tracker *rank)
{
    if (!rank->has_entries)
        rank->entries = entry_points_find(rank->code, &rank->library, rank->process);
    rank->has_entries = true;
    return &rank->entries;
}

static void set_entry_breakpoints(struct thread_tracker *thread, struct rank_tracker *rank,
                                  const struct call_site *site)
{
    struct entry_points *points = entry_points_of(rank);
    if (site->call)
        entry_points_add(points, &rank->library, site->call, false);
    struct choice choice = choose_entries(thread, points);
    for (size_t i = 0; i < choice.count; i++) {
        struct entry_breakpoint *entry = &thread->entries[i];
        entry->point = choice.points[i];
        /* A debugger or a second ranktree may hold some of the thread's debug registers. */
        int cause = breakpoint_set(&entry->breakpoint, thread->tid, entry->point.address,
                                   entry->point.call->kind == CALL_POLL);
        thread->in_turns |= cause != 0;
        if (i == 0 && cause != ESRCH)
            rank->refusal = cause;
    }
}

static struct caller_state hash_caller(const struct snapshot *snapshot,
                                       const struct call_site *site)
{
    if (!site->return_address)
        return (struct caller_state){0};
    struct registers registers;
    snapshot_frame_registers(snapshot, site->frame + 1, &registers);
    struct {
        uint64_t registers[REGISTER_COUNT];
        unsigned char stack[COMPARED_STACK_BYTES];
    } state = {0};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (registers_has(&registers, number))
            state.registers[number] = registers.value[number];
    snapshot_read(snapshot, site->cfa, state.stack, sizeof state.stack);
    return (struct caller_state){hash_bytes(0, &state, sizeof state), registers.known};
}

static void begin_call(struct thread_tracker *thread, struct rank_tracker *rank,
                       const struct snapshot *snapshot, const struct call_site *site)
{
    thread->site = *site;
    if (!site->call)
        return;
    thread->caller = hash_caller(snapshot, site);
    if (!site->return_address || rank->refusal)
        return;
    int cause = breakpoint_set(&thread->on_return, thread->tid, site->return_address, false);
    rank->refusal = cause == ESRCH ? 0 : cause;
}

/* A signal handler or a callback has not ended the call that it interrupts. */
static bool is_under_other_code(const struct snapshot *snapshot, const struct call_site *site)
{
    for (size_t i = 0; i < snapshot->frame_count; i++)
        if (snapshot->frames[i].pc == site->return_address && snapshot->frames[i].sp == site->cfa)
            return true;
    return false;
}

static bool has_left_site(const struct thread_tracker *thread, const struct snapshot *snapshot,
                          const struct call_site *site, bool site_is_sure)
{
    if (breakpoint_hits(&thread->on_return))
        return true;
    if (!site_is_sure || (!site->call && is_under_other_code(snapshot, &thread->site)))
        return false;
    if (site->call != thread->site.call || site->return_address != thread->site.return_address ||
        site->cfa != thread->site.cfa)
        return true;
    if (thread->on_return.is_set || site->call->kind == CALL_POLL)
        return false;
    struct caller_state now = hash_caller(snapshot, site);
    return now.known == thread->caller.known && now.hash != thread->caller.hash;
}

/* Returns the call that the snapshot shows. */
static struct call_site take_in(struct thread_tracker *thread, struct rank_tracker *rank,
                                const struct snapshot *snapshot)
{
    struct call_site site = call_site_find(rank->code, snapshot);
    bool is_sure = site.return_address || snapshot->is_complete;
    collect_entries(thread, rank);
    if (site.call && site.call->kind == CALL_POLL) {
        count_polls(thread, site.call, 1);
        if (rank->refusal) { /* else breakpoints give the arguments, and exactly */
            struct call_arguments arguments = {0};
            call_arguments_read(&arguments, rank->code, &rank->library, snapshot, &site);
            polls_add_arguments(&thread->polls, &arguments);
        }
    }
    if (!thread->rounds)
        return site;
    if (thread->site.call && has_left_site(thread, snapshot, &site, is_sure)) {
        if (shows_progress(thread->site.call))
            note_movement(thread, thread->site.call);
        thread->site = (struct call_site){0};
        breakpoint_clear(&thread->on_return);
    }
    if (!thread->site.call && shows_progress(site.call))
        note_movement(thread, site.call);
    return site;
}

static void thread_round(struct thread_tracker *thread, struct rank_tracker *rank,
                         const struct snapshot *snapshot, bool is_last)
{
    if (thread->moved && !is_last)
        return;
    struct call_site site = take_in(thread, rank, snapshot);
    if (is_last || (!thread->rounds && !site.call && !snapshot->frame_count))
        return;
    if (!thread->rounds) {
        begin_call(thread, rank, snapshot, &site);
    } else if (thread->site.call && site.call && !thread->has_arguments) {
        call_arguments_read(&thread->arguments, rank->code, &rank->library, snapshot, &site);
        thread->has_arguments = true;
    }
    thread->rounds++;
    if (!thread->moved && !rank->refusal && !shows_progress(thread->site.call))
        set_entry_breakpoints(thread, rank, &site);
}

/* A poller that naps is hardly ever caught inside MPI, so an idle pool must not take its room. */
static size_t room_for(const struct snapshot *snapshot)
{
    enum { FUTEX_TIMEOUT = 3 };
    bool may_nap = snapshot->syscall == SYS_futex ? snapshot->syscall_arguments[FUTEX_TIMEOUT] != 0
                                                  : snapshot->syscall != NO_SYSCALL;
    return may_nap ? MAX_THREADS_WITH_NAPPERS : MAX_THREADS_OUTSIDE_MPI;
}

static bool is_worth_tracking(const struct rank_tracker *rank, const struct snapshot *snapshot)
{
    if (call_site_find(rank->code, snapshot).call)
        return true;
    if (!rank->library.module || rank->threads.count >= room_for(snapshot))
        return false;
    for (size_t i = 0; !snapshot->is_main && i < snapshot->frame_count; i++)
        if (module_is_mpi(snapshot->frames[i].module))
            return false; /* one of the library's own threads */
    return true;
}

static struct thread_tracker *thread_of(const struct rank_tracker *rank, pid_t tid)
{
    array_each (thread, &rank->threads)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

void tracker_round(struct rank_tracker *rank, bool is_late, bool is_last)
{
    for (size_t i = 0; i < process_thread_count(rank->process); i++) {
        const struct snapshot *snapshot = process_thread(rank->process, i);
        struct thread_tracker *thread = thread_of(rank, snapshot->tid);
        if (!thread && is_worth_tracking(rank, snapshot))
            thread = array_push(&rank->threads,
                                (struct thread_tracker){.tid = snapshot->tid, .rounds = is_late});
        if (thread)
            thread_round(thread, rank, snapshot, is_last);
    }
}

/* A library may number probes as it does receives, so a loop of them would pass for progress. */
bool tracker_needs_fingerprint(struct rank_tracker *rank)
{
    if (!rank->refusal || !rank->threads.count)
        return false;
    array_each (thread, &rank->threads)
        if (thread->site.call && thread->site.call->kind != CALL_POLL)
            return true;
    array_each (point, &entry_points_of(rank)->polls)
        if (mpi_call_argument(point->call, ARGUMENT_PEER) >= 0)
            return false;
    return true;
}

/* A long sleep between polls can outlast the observation, but the loop is there to be read. */
static const struct mpi_call *poll_around_sleep(struct rank_tracker *rank,
                                                const struct snapshot *snapshot)
{
    const struct mpi_call *poll;
    bool is_napping =
        snapshot->syscall == SYS_clock_nanosleep || snapshot->syscall == SYS_nanosleep;
    for (size_t i = 1; is_napping && i < snapshot->frame_count && i < SLEEP_FRAMES; i++)
        if (code_is_in_loop(rank->code, &snapshot->frames[i], &poll))
            return poll;
    return NULL;
}

static enum call_progress progress_of(const struct thread_tracker *thread)
{
    if (!thread->rounds)
        return PROGRESS_NOT_MEASURED;
    /* Rapid polls that ceased for the second half of the time have had their answer. */
    if (thread->moved || (thread->bursts && thread->last_poll_round < thread->rounds / 2))
        return PROGRESS_MOVED;
    if (thread->site.call && thread->on_return.is_set)
        return PROGRESS_BLOCKED;
    if (thread->polls.call)
        return PROGRESS_ONLY_POLLS;
    return shows_progress(thread->site.call) ? PROGRESS_UNCHANGED : PROGRESS_NOT_MEASURED;
}

struct thread_call tracker_describe(struct rank_tracker *rank, const struct snapshot *snapshot)
{
    struct thread_tracker *thread = thread_of(rank, snapshot->tid);
    if (!thread)
        return (struct thread_call){0};
    struct call_site site = call_site_find(rank->code, snapshot);
    struct thread_call result = {
        .tid = thread->tid, .progress = progress_of(thread), .on_return = &thread->on_return};
    bool has_stayed = thread->site.call && thread->has_arguments && !thread->moved;
    if (result.progress == PROGRESS_ONLY_POLLS) {
        polls_describe(&thread->polls, &result);
        result.flags = thread->in_turns || rank->refusal ? CALL_WATCHED_IN_TURNS : 0;
    } else if (site.call) {
        call_arguments_free(&thread->described);
        call_arguments_read(&thread->described, rank->code, &rank->library, snapshot, &site);
        result.call = site.call;
        result.arguments = thread->described;
        if (has_stayed)
            call_arguments_combine(&result.arguments, &thread->arguments);
    } else if (has_stayed) { /* the snapshot failed, or found a signal handler */
        result.call = thread->site.call;
        result.arguments = thread->arguments;
    } else if (result.progress == PROGRESS_MOVED) {
        result.call = thread->moved ? thread->evidence : thread->polls.call;
    } else if (thread->rounds && (result.call = poll_around_sleep(rank, snapshot))) {
        result.progress = PROGRESS_ONLY_POLLS;
    }
    if (result.call && (result.call == site.call || result.progress == PROGRESS_BLOCKED))
        result.flags |= CALL_IS_CURRENT;
    return result;
}
