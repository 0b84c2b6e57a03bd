#include "collectors/mpi/progress.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/hash.h"
#include "sampler/unwind/unwind.h"

enum { COMPARED_STACK_BYTES = 512, SLEEP_FRAMES = 8, MAX_POLLED_REQUESTS = 1024, MAX_GAPS = 1024 };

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

    struct entry_breakpoint entries[BREAKPOINTS_PER_THREAD];
    size_t next_poll, next_other;
    bool in_turns;
    struct polls polls;
    uint64_t last_poll_ns; /* 0 if polls may have been missed since */
    unsigned last_poll_round, bursts;
};

struct thread_tracker *tracker_create(pid_t tid, bool is_late)
{
    return xmemdup(&(struct thread_tracker){.tid = tid, .rounds = is_late},
                   sizeof(struct thread_tracker));
}

void tracker_destroy(struct thread_tracker *tracker)
{
    breakpoint_clear(&tracker->on_return);
    for (size_t i = 0; i < BREAKPOINTS_PER_THREAD; i++)
        breakpoint_clear(&tracker->entries[i].breakpoint);
    call_arguments_free(&tracker->arguments);
    call_arguments_free(&tracker->polls.arguments);
    array_free(&tracker->polls.gaps_us);
    free(tracker);
}

pid_t tracker_tid(const struct thread_tracker *tracker)
{
    return tracker->tid;
}

const struct mpi_call *tracker_lasting_call(const struct thread_tracker *tracker)
{
    return tracker->site.call;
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

/* `arguments` is NULL when the polls were only counted. */
static void polls_add(struct polls *polls, const struct mpi_call *call, uint32_t count,
                      const struct call_arguments *arguments)
{
    if (!polls->call)
        polls->call = call;
    polls->count += count;
    struct call_arguments *common = &polls->arguments;
    if (!arguments)
        return;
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
}

static void polls_add_gap(struct polls *polls, uint64_t nanoseconds)
{
    uint64_t microseconds = nanoseconds / 1000 + 1;
    if (polls->gaps_us.count < MAX_GAPS && microseconds <= UINT32_MAX)
        array_push(&polls->gaps_us, (uint32_t)microseconds);
}

/* 0 if no gap is known. */
static uint32_t polls_median_gap_us(struct polls *polls)
{
    array_sort(&polls->gaps_us, id_compare);
    return polls->gaps_us.count ? polls->gaps_us.items[polls->gaps_us.count / 2] : 0;
}

/* The caller frees the result. */
static struct call_arguments polls_common_arguments(const struct polls *polls)
{
    struct call_arguments common = call_arguments_copy(&polls->arguments);
    /* A loop over requests has been seen whole only when it has long repeated itself. */
    common.has_all_requests &= polls->described >= 4 * (polls->novel + 1);
    if (polls->described < 2)
        common.peer.is_known = common.tag.is_known = false;
    return common;
}

static bool shows_progress(const struct mpi_call *call)
{
    return call && call->kind != CALL_LOCAL && call->kind != CALL_POLL;
}

static void note_movement(struct thread_tracker *tracker, const struct mpi_call *call)
{
    if (!tracker->moved)
        tracker->evidence = call;
    tracker->moved = true;
}

static void note_polls(struct thread_tracker *tracker, const struct mpi_call *call, uint32_t count,
                       const struct call_arguments *arguments)
{
    polls_add(&tracker->polls, call, count, arguments);
    tracker->last_poll_round = tracker->rounds;
}

static void collect_polls(struct thread_tracker *tracker, const struct rank_context *context,
                          const struct entry_breakpoint *entry, uint64_t hits)
{
    struct call_entry entries[BREAKPOINT_BURST];
    size_t count = breakpoint_entries(&entry->breakpoint, entries);
    const struct mpi_call *call = entry->point.call;
    note_polls(tracker, call, (uint32_t)hits, NULL);
    for (size_t i = 0; i < count; i++) {
        struct call_arguments arguments = {0};
        call_arguments_of_entry(&arguments, &context->library, context->process, call, &entries[i]);
        note_polls(tracker, call, 0, &arguments);
        call_arguments_free(&arguments);
        if (call != tracker->polls.call)
            continue;
        if (tracker->last_poll_ns)
            polls_add_gap(&tracker->polls, entries[i].time_ns - tracker->last_poll_ns);
        tracker->last_poll_ns = entries[i].time_ns;
    }
    if (hits >= BREAKPOINT_BURST) {
        tracker->last_poll_ns = 0;
        tracker->bursts++;
    }
}

static void collect_entries(struct thread_tracker *tracker, const struct rank_context *context)
{
    for (size_t i = 0; i < BREAKPOINTS_PER_THREAD; i++) {
        struct entry_breakpoint *entry = &tracker->entries[i];
        uint64_t hits = breakpoint_hits(&entry->breakpoint);
        if (hits && entry->point.call->kind == CALL_POLL)
            collect_polls(tracker, context, entry, hits);
        else if (hits)
            note_movement(tracker, entry->point.call);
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
static struct choice choose_entries(struct thread_tracker *tracker,
                                    const struct entry_points *points)
{
    size_t room = BREAKPOINTS_PER_THREAD - tracker->on_return.is_set;
    struct choice choice = {0};
    array_each (point, &points->polls)
        if (tracker->polls.call ? point->call == tracker->polls.call : choice.count < 2)
            choose(&choice, point);
    choose_in_turn(&choice, choice.count + 1, &points->polls, &tracker->next_poll);
    choose_in_turn(&choice, room, &points->others, &tracker->next_other);
    choose_in_turn(&choice, room, &points->polls, &tracker->next_poll);
    tracker->in_turns |= choice.count < points->polls.count + points->others.count;
    return choice;
}

struct entry_points *rank_context_entries(struct rank_context *context)
{
    if (!context->has_entries)
        context->entries = entry_points_find(context->code, &context->library, context->process);
    context->has_entries = true;
    return &context->entries;
}

static void set_entry_breakpoints(struct thread_tracker *tracker, struct rank_context *context,
                                  const struct call_site *site)
{
    struct entry_points *points = rank_context_entries(context);
    if (site->call)
        entry_points_add(points, &context->library, site->call, false);
    struct choice choice = choose_entries(tracker, points);
    for (size_t i = 0; i < choice.count; i++) {
        struct entry_breakpoint *entry = &tracker->entries[i];
        entry->point = choice.points[i];
        /* A debugger or a second ranktree may hold some of the thread's debug registers. */
        int cause = breakpoint_set(&entry->breakpoint, tracker->tid, entry->point.address,
                                   entry->point.call->kind == CALL_POLL);
        tracker->in_turns |= cause != 0;
        if (i == 0 && cause != ESRCH)
            context->refusal = cause;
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

static bool caller_changed(struct caller_state before, struct caller_state now)
{
    return before.known == now.known && before.hash != now.hash;
}

static void begin(struct thread_tracker *tracker, struct rank_context *context,
                  const struct snapshot *snapshot, const struct call_site *site)
{
    tracker->site = *site;
    if (!site->call)
        return;
    tracker->caller = hash_caller(snapshot, site);
    if (!site->return_address || context->refusal)
        return;
    int cause = breakpoint_set(&tracker->on_return, tracker->tid, site->return_address, false);
    context->refusal = cause == ESRCH ? 0 : cause;
}

/* A signal handler or a callback has not ended the call that it interrupts. */
static bool is_under_other_code(const struct snapshot *snapshot, const struct call_site *site)
{
    for (size_t i = 0; i < snapshot->frame_count; i++)
        if (snapshot->frames[i].pc == site->return_address && snapshot->frames[i].sp == site->cfa)
            return true;
    return false;
}

static bool has_left_site(const struct thread_tracker *tracker, const struct snapshot *snapshot,
                          const struct call_site *site, bool site_is_sure)
{
    if (breakpoint_hits(&tracker->on_return))
        return true;
    if (!site_is_sure || (!site->call && is_under_other_code(snapshot, &tracker->site)))
        return false;
    return !call_site_equal(site, &tracker->site) ||
           (!tracker->on_return.is_set && tracker->site.call->kind != CALL_POLL &&
            caller_changed(tracker->caller, hash_caller(snapshot, site)));
}

static void note_poll_in_snapshot(struct thread_tracker *tracker, struct rank_context *context,
                                  const struct snapshot *snapshot, const struct call_site *site)
{
    if (!context->refusal) { /* breakpoints give the arguments, and exactly */
        note_polls(tracker, site->call, 1, NULL);
        return;
    }
    struct call_arguments arguments = {0};
    call_arguments_read(&arguments, context->code, &context->library, snapshot, site);
    note_polls(tracker, site->call, 1, &arguments);
    call_arguments_free(&arguments);
}

/* Returns the call that the snapshot shows. */
static struct call_site take_in(struct thread_tracker *tracker, struct rank_context *context,
                                const struct snapshot *snapshot)
{
    struct call_site site = call_site_find(context->code, snapshot);
    bool is_sure = site.return_address || snapshot->is_complete;
    collect_entries(tracker, context);
    if (site.call && site.call->kind == CALL_POLL)
        note_poll_in_snapshot(tracker, context, snapshot, &site);
    if (!tracker->rounds)
        return site;
    if (tracker->site.call && has_left_site(tracker, snapshot, &site, is_sure)) {
        if (shows_progress(tracker->site.call))
            note_movement(tracker, tracker->site.call);
        tracker->site = (struct call_site){0};
        breakpoint_clear(&tracker->on_return);
    }
    if (!tracker->site.call && shows_progress(site.call))
        note_movement(tracker, site.call);
    return site;
}

void tracker_round(struct thread_tracker *tracker, struct rank_context *context,
                   const struct snapshot *snapshot, bool is_last)
{
    if (tracker->moved && !is_last)
        return;
    struct call_site site = take_in(tracker, context, snapshot);
    if (is_last || (!tracker->rounds && !site.call && !snapshot->frame_count))
        return;
    if (!tracker->rounds) {
        begin(tracker, context, snapshot, &site);
    } else if (tracker->site.call && site.call && !tracker->has_arguments) {
        call_arguments_read(&tracker->arguments, context->code, &context->library, snapshot, &site);
        tracker->has_arguments = true;
    }
    tracker->rounds++;
    if (!tracker->moved && !context->refusal && !shows_progress(tracker->site.call))
        set_entry_breakpoints(tracker, context, &site);
}

static bool is_napping(const struct snapshot *snapshot)
{
    return snapshot->syscall == SYS_clock_nanosleep || snapshot->syscall == SYS_nanosleep;
}

/* A long sleep between polls can outlast the observation, but the loop is there to be read. */
static const struct mpi_call *poll_around_sleep(struct rank_context *context,
                                                const struct snapshot *snapshot)
{
    const struct mpi_call *poll;
    for (size_t i = 1; is_napping(snapshot) && i < snapshot->frame_count && i < SLEEP_FRAMES; i++)
        if (code_is_in_loop(context->code, &snapshot->frames[i], &poll))
            return poll;
    return NULL;
}

static enum call_progress progress_of(const struct thread_tracker *tracker)
{
    if (!tracker->rounds)
        return PROGRESS_NOT_MEASURED;
    /* Rapid polls that ceased for the second half of the time have had their answer. */
    if (tracker->moved || (tracker->bursts && tracker->last_poll_round < tracker->rounds / 2))
        return PROGRESS_MOVED;
    if (tracker->site.call && tracker->on_return.is_set)
        return PROGRESS_BLOCKED;
    if (tracker->polls.call)
        return PROGRESS_ONLY_POLLS;
    return shows_progress(tracker->site.call) ? PROGRESS_UNCHANGED : PROGRESS_NOT_MEASURED;
}

struct thread_call tracker_describe(struct thread_tracker *tracker, struct rank_context *context,
                                    const struct snapshot *snapshot)
{
    struct call_site site = call_site_find(context->code, snapshot);
    struct thread_call result = {.tid = tracker->tid, .progress = progress_of(tracker)};
    bool has_stayed = tracker->site.call && tracker->has_arguments && !tracker->moved;
    if (result.progress == PROGRESS_ONLY_POLLS) {
        result.call = tracker->polls.call;
        result.arguments = polls_common_arguments(&tracker->polls);
        result.polls = tracker->polls.count;
        result.poll_gap_us = polls_median_gap_us(&tracker->polls);
        result.flags = tracker->in_turns || context->refusal ? CALL_WATCHED_IN_TURNS : 0;
    } else if (site.call) {
        result.call = site.call;
        call_arguments_read(&result.arguments, context->code, &context->library, snapshot, &site);
        if (has_stayed)
            call_arguments_combine(&result.arguments, &tracker->arguments);
    } else if (has_stayed) { /* the snapshot failed, or found a signal handler */
        result.call = tracker->site.call;
        result.arguments = call_arguments_copy(&tracker->arguments);
    } else if (result.progress == PROGRESS_MOVED) {
        result.call = tracker->moved ? tracker->evidence : tracker->polls.call;
    } else if (tracker->rounds && (result.call = poll_around_sleep(context, snapshot))) {
        result.progress = PROGRESS_ONLY_POLLS;
    }
    if (result.call && (result.call == site.call || result.progress == PROGRESS_BLOCKED))
        result.flags |= CALL_IS_CURRENT;
    return result;
}

bool tracker_has_returned(const struct thread_tracker *tracker)
{
    return breakpoint_hits(&tracker->on_return) > 0;
}
