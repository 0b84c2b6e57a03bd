#include "collectors/mpi/progress.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/hash.h"
#include "collectors/life/life.h"
#include "collectors/mpi/polls.h"
#include "sampler/unwind/unwind.h"

enum { COMPARED_STACK_BYTES = 512, MAX_GAPS = 1024, KEPT_POLLS = 2, ENOUGH_READING_ROUNDS = 3 };

/* Each takes up to four descriptors, and a rank may have hundreds of OpenMP threads. */
enum { MAX_THREADS_OUTSIDE_MPI = 4, MAX_THREADS_WITH_NAPPERS = 12 };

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
    const struct mpi_call *kept[KEPT_POLLS]; /* the first that were seen, which stay watched */
    uint32_t poll_count;
    id_array gaps_us;      /* of kept[0] */
    uint64_t last_poll_ns; /* 0 if polls may have been missed since */
    unsigned last_poll_round, bursts;

    /* Reads of a window, and their flushes and locks, are progress unless they only poll. */
    unsigned window_rounds, last_window_round; /* in which those were seen */
    unsigned waking_rounds; /* without breakpoints, these may have had reads too */
    uint64_t result;        /* where a read of a window stores, or 0 */
    struct loop_state state;
    struct polling_loop loop; /* as last read */
    bool is_polling, changes_state;
};

void tracker_free(struct rank_tracker *rank)
{
    array_each (thread, &rank->threads) {
        breakpoint_clear(&thread->on_return);
        for (size_t i = 0; i < BREAKPOINTS_PER_THREAD; i++)
            breakpoint_clear(&thread->entries[i].breakpoint);
        call_arguments_free(&thread->arguments);
        call_arguments_free(&thread->described);
        polls_free(&thread->polls);
        polling_loop_free(&thread->loop);
        array_free(&thread->gaps_us);
        loop_state_free(&thread->state);
    }
    array_free(&rank->threads);
    array_free(&rank->entries.polls);
    array_free(&rank->entries.others);
}

static bool shows_progress(const struct mpi_call *call)
{
    return call && call->kind != CALL_LOCAL && call->kind != CALL_POLL;
}

static struct entry_points *entry_points_of(struct rank_tracker *rank)
{
    if (rank->has_entries)
        return &rank->entries;
    rank->entries = entry_points_find(rank->code, &rank->library, rank->process);
    rank->has_entries = true;
    array_each (point, &rank->entries.polls)
        rank->reads_by_request |= mpi_call_has(point->call, TRAIT_READS_BY_REQUEST);
    return &rank->entries;
}

static bool completes_reads(struct rank_tracker *rank, const struct mpi_call *call)
{
    if (call && call->kind == CALL_WAIT_ALL)
        entry_points_of(rank);
    return call && mpi_call_completes_reads(call, rank->reads_by_request);
}

static void count_window_round(struct thread_tracker *thread)
{
    thread->window_rounds += !thread->window_rounds || thread->last_window_round != thread->rounds;
    thread->last_window_round = thread->rounds;
}

/* The thread has entered or left this call. */
static void note_call(struct thread_tracker *thread, struct rank_tracker *rank,
                      const struct mpi_call *call)
{
    if (!shows_progress(call) || thread->moved)
        return;
    thread->evidence = call;
    if (mpi_call_reads_window(call) || completes_reads(rank, call))
        count_window_round(thread);
    else
        thread->moved = true;
}

static void count_polls(struct thread_tracker *thread, const struct mpi_call *call, uint32_t count)
{
    for (size_t i = 0; i < KEPT_POLLS && thread->kept[i] != call; i++) {
        if (!thread->kept[i]) {
            thread->kept[i] = call;
            break;
        }
    }
    if (mpi_call_reads_window(call))
        count_window_round(thread);
    thread->poll_count += count;
    thread->last_poll_round = thread->rounds;
}

/* Frees `arguments`. */
static void add_poll(struct thread_tracker *thread, const struct rank_tracker *rank,
                     const struct mpi_call *call, struct call_arguments *arguments, bool is_entry)
{
    polls_add(&thread->polls, &rank->library, call, arguments, is_entry);
    if (arguments->result.is_known && !thread->result)
        thread->result = arguments->result.value;
    call_arguments_free(arguments);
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
        add_poll(thread, rank, call, &arguments, true);
        if (call != thread->kept[0])
            continue;
        uint64_t gap_us = (entries[i].time_ns - thread->last_poll_ns) / 1000 + 1;
        if (thread->last_poll_ns && thread->gaps_us.count < MAX_GAPS && gap_us <= UINT32_MAX)
            array_push(&thread->gaps_us, (uint32_t)gap_us);
        thread->last_poll_ns = entries[i].time_ns;
    }
    if (hits >= BREAKPOINT_BURST) {
        thread->last_poll_ns = 0;
        thread->bursts++;
    }
}

static void collect_entries(struct thread_tracker *thread, struct rank_tracker *rank,
                            uint64_t least_hits)
{
    for (size_t i = 0; i < BREAKPOINTS_PER_THREAD; i++) {
        struct entry_breakpoint *entry = &thread->entries[i];
        uint64_t hits = breakpoint_hits(&entry->breakpoint);
        if (hits < least_hits)
            continue;
        if (hits && mpi_call_can_poll(entry->point.call))
            collect_polls(thread, rank, entry, hits);
        else if (hits)
            note_call(thread, rank, entry->point.call);
        breakpoint_clear(&entry->breakpoint);
    }
}

void tracker_make_room(struct rank_tracker *rank)
{
    array_each (thread, &rank->threads)
        collect_entries(thread, rank, BREAKPOINT_BURST);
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
        if (choice.count < KEPT_POLLS &&
            (!thread->kept[0] || point->call == thread->kept[0] || point->call == thread->kept[1]))
            choose(&choice, point);
    choose_in_turn(&choice, choice.count + 1, &points->polls, &thread->next_poll);
    choose_in_turn(&choice, room, &points->others, &thread->next_other);
    choose_in_turn(&choice, room, &points->polls, &thread->next_poll);
    thread->in_turns |= choice.count < points->polls.count + points->others.count;
    return choice;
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
                                   mpi_call_can_poll(entry->point.call));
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

/* What a snapshot shows of polls. Where there are breakpoints, they give the arguments exactly. */
static void take_in_polls(struct thread_tracker *thread, struct rank_tracker *rank,
                          const struct snapshot *snapshot, const struct call_site *site)
{
    bool polls = mpi_call_can_poll(site->call);
    if (polls)
        count_polls(thread, site->call, 1);
    if (!rank->refusal || (!polls && !completes_reads(rank, site->call)))
        return;
    struct call_arguments arguments = {0};
    call_arguments_read(&arguments, rank->code, &rank->library, snapshot, site);
    if (polls) {
        add_poll(thread, rank, site->call, &arguments, false);
        return;
    }
    count_window_round(thread);
    polls_add_window(&thread->polls, &arguments);
    call_arguments_free(&arguments);
}

/* Returns the call that the snapshot shows. */
static struct call_site take_in(struct thread_tracker *thread, struct rank_tracker *rank,
                                const struct snapshot *snapshot)
{
    struct call_site site = call_site_find(rank->code, snapshot);
    bool is_sure = site.return_address || snapshot->is_complete;
    collect_entries(thread, rank, 0);
    take_in_polls(thread, rank, snapshot, &site);
    if (!thread->rounds)
        return site;
    if (thread->site.call && has_left_site(thread, snapshot, &site, is_sure)) {
        note_call(thread, rank, thread->site.call);
        thread->site = (struct call_site){0};
        breakpoint_clear(&thread->on_return);
    }
    if (!thread->site.call)
        note_call(thread, rank, site.call);
    return site;
}

/* On a crowded host, one that takes short naps is mostly found just woken. */
static bool is_napping(const struct snapshot *snapshot)
{
    const long call =
        snapshot->syscall == NO_SYSCALL ? snapshot->finished_syscall : snapshot->syscall;
    return call == SYS_clock_nanosleep || call == SYS_nanosleep;
}

static bool is_blocked(const struct thread_tracker *thread)
{
    return thread->site.call && thread->on_return.is_set;
}

static bool is_lock(const struct mpi_call *call)
{
    return mpi_call_has(call, TRAIT_LOCKS);
}

/* Follows what changes in a loop that may be polling. Without breakpoints, or when the thread
 * sleeps for longer than it is watched, the loop's code must also say which polls it makes. */
static void follow_loop(struct thread_tracker *thread, struct rank_tracker *rank,
                        const struct snapshot *snapshot, const struct call_site *site)
{
    if (thread->moved || is_blocked(thread) ||
        (shows_progress(site->call) && !mpi_call_can_poll(site->call) &&
         !completes_reads(rank, site->call)))
        return;
    size_t first = site->call ? site->frame + 1 : 1;
    bool is_seen = thread->poll_count || thread->window_rounds;
    if (!is_seen && (site->call || !is_napping(snapshot)))
        return;
    const struct thread_life *life = life_of(snapshot);
    loop_state_update(&thread->state, rank->code, snapshot, first);
    if (thread->result)
        loop_state_watch(&thread->state, rank->process, thread->result);
    thread->changes_state = thread->state.has_changed || (life && life_is_evident(life));
    if (!rank->refusal && is_seen) {
        thread->is_polling = true;
    } else {
        struct polling_loop loop =
            polling_loop_read(rank->code, &rank->library, snapshot, first, !thread->changes_state);
        thread->is_polling |= is_seen || loop.always_polls;
        if (loop.polls.count && (is_seen || loop.always_polls)) {
            polling_loop_free(&thread->loop);
            thread->loop = loop;
        } else {
            polling_loop_free(&loop);
        }
    }
    thread->waking_rounds += rank->refusal && life && life_has_run(life);
    if (thread->is_polling && (thread->state.has_changed || thread->state.looks_outside))
        life_add_sign(snapshot, ACTIVITY_LOOP);
    if (thread->is_polling && thread->state.rewrites_array)
        life_add_sign(snapshot, ACTIVITY_LOOP | ACTIVITY_ARRAY);
}

static void thread_round(struct thread_tracker *thread, struct rank_tracker *rank,
                         const struct snapshot *snapshot, bool is_last)
{
    if (thread->moved && !is_last)
        return;
    struct call_site site = take_in(thread, rank, snapshot);
    if (thread->rounds)
        follow_loop(thread, rank, snapshot, &site);
    if (is_last && (rank->refusal || !thread->poll_count))
        polls_add_loop(&thread->polls, &rank->library, &thread->loop);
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

static const struct mpi_call *first_poll(const struct thread_tracker *thread)
{
    const struct mpi_call *described = polls_call(&thread->polls);
    return described ? described : thread->kept[0];
}

/* Reads of a window are a wait if they only ask for the same flag again, or change nothing. */
static bool only_polls_window(const struct thread_tracker *thread)
{
    if (!thread->polls.series[POLL_WINDOW].call || thread->loop.may_communicate)
        return false;
    return polls_only_reread(&thread->polls) ||
           (!thread->changes_state &&
            MAX(thread->window_rounds, thread->waking_rounds) >= ENOUGH_READING_ROUNDS);
}

static enum call_progress progress_of(const struct thread_tracker *thread)
{
    if (!thread->rounds)
        return PROGRESS_NOT_MEASURED;
    /* Rapid polls that ceased for the second half of the time have had their answer. */
    if (thread->moved || (thread->bursts && thread->last_poll_round < thread->rounds / 2))
        return PROGRESS_MOVED;
    if (is_blocked(thread))
        return PROGRESS_BLOCKED;
    if (only_polls_window(thread) && !is_lock(thread->site.call))
        return PROGRESS_ONLY_POLLS;
    if (shows_progress(thread->site.call))
        return PROGRESS_UNCHANGED;
    if (thread->window_rounds)
        return PROGRESS_MOVED;
    const struct mpi_call *poll = first_poll(thread);
    return poll && poll->kind == CALL_POLL ? PROGRESS_ONLY_POLLS : PROGRESS_NOT_MEASURED;
}

bool tracker_has_moved(const struct rank_tracker *rank)
{
    array_each (thread, &rank->threads)
        if (progress_of(thread) == PROGRESS_MOVED)
            return true;
    return false;
}

bool tracker_may_be_waiting(const struct rank_tracker *rank)
{
    array_each (thread, &rank->threads)
        if (!thread->moved && (thread->site.call || thread->is_polling))
            return true;
    return false;
}

bool tracker_waits_on_window(const struct rank_tracker *rank)
{
    array_each (thread, &rank->threads)
        if (!thread->moved && (only_polls_window(thread) || is_lock(thread->site.call)))
            return true;
    return false;
}

static void describe_polls(struct thread_tracker *thread, struct thread_call *result)
{
    result->call = first_poll(thread);
    result->polls = thread->poll_count;
    array_sort(&thread->gaps_us, id_compare);
    if (thread->gaps_us.count)
        result->poll_gap_us = thread->gaps_us.items[thread->gaps_us.count / 2];
    if (polls_call(&thread->polls))
        result->arguments = polls_arguments(&thread->polls, &result->flags);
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
        describe_polls(thread, &result);
        result.flags |= thread->in_turns || rank->refusal ? CALL_WATCHED_IN_TURNS : 0;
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
        result.call = thread->evidence ? thread->evidence : thread->kept[0];
    }
    if (result.call && (result.call == site.call || result.progress == PROGRESS_BLOCKED))
        result.flags |= CALL_IS_CURRENT;
    return result;
}
