#include "collectors/mpi/progress/watch.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/hash.h"

enum { COMPARED_STACK_BYTES = 512, SLEEP_FRAMES = 8 };

static bool shows_progress(const struct mpi_call *call)
{
    return call && call->kind != CALL_LOCAL && call->kind != CALL_POLL;
}

static void note_movement(struct thread_watch *watch, const struct mpi_call *call)
{
    if (!watch->moved)
        watch->evidence = call;
    watch->moved = true;
}

static void note_polls(struct thread_watch *watch, const struct mpi_call *call, uint32_t count,
                       const struct call_arguments *arguments)
{
    polls_add(&watch->polls, call, count, arguments);
    watch->last_poll_look = watch->looks;
}

static void collect_polls(struct thread_watch *watch, const struct watch_context *context,
                          const struct entry_watch *entry, uint64_t hits)
{
    struct call_entry entries[BREAKPOINT_BURST];
    size_t count = breakpoint_entries(&entry->breakpoint, entries);
    const struct mpi_call *call = entry->point.call;
    note_polls(watch, call, (uint32_t)hits, NULL);
    for (size_t i = 0; i < count; i++) {
        struct call_arguments arguments = {0};
        call_arguments_of_entry(&arguments, &context->library, context->process, call, &entries[i]);
        note_polls(watch, call, 0, &arguments);
        call_arguments_free(&arguments);
        if (call != watch->polls.call)
            continue;
        if (watch->last_poll_ns)
            polls_add_gap(&watch->polls, entries[i].time_ns - watch->last_poll_ns);
        watch->last_poll_ns = entries[i].time_ns;
    }
    if (hits >= BREAKPOINT_BURST) {
        watch->last_poll_ns = 0;
        watch->bursts++;
    }
}

static void collect_entries(struct thread_watch *watch, const struct watch_context *context)
{
    for (size_t i = 0; i < BREAKPOINTS_PER_THREAD; i++) {
        struct entry_watch *entry = &watch->entries[i];
        uint64_t hits = breakpoint_hits(&entry->breakpoint);
        if (hits && entry->point.call->kind == CALL_POLL)
            collect_polls(watch, context, entry, hits);
        else if (hits)
            note_movement(watch, entry->point.call);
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
static struct choice choose_entries(struct thread_watch *watch, const struct entry_points *points)
{
    size_t room = BREAKPOINTS_PER_THREAD - watch->on_return.is_set;
    struct choice choice = {0};
    array_each (point, &points->polls)
        if (watch->polls.call ? point->call == watch->polls.call : choice.count < 2)
            choose(&choice, point);
    choose_in_turn(&choice, choice.count + 1, &points->polls, &watch->next_poll);
    choose_in_turn(&choice, room, &points->others, &watch->next_other);
    choose_in_turn(&choice, room, &points->polls, &watch->next_poll);
    watch->in_turns |= choice.count < points->polls.count + points->others.count;
    return choice;
}

struct entry_points *watch_context_entries(struct watch_context *context)
{
    if (!context->has_entries)
        context->entries = entry_points_find(context->imports, &context->library, context->process);
    context->has_entries = true;
    return &context->entries;
}

static void watch_entries(struct thread_watch *watch, struct watch_context *context,
                          const struct call_site *site)
{
    struct entry_points *points = watch_context_entries(context);
    if (site->call)
        entry_points_add(points, &context->library, site->call, false);
    struct choice choice = choose_entries(watch, points);
    for (size_t i = 0; i < choice.count; i++) {
        struct entry_watch *entry = &watch->entries[i];
        entry->point = choice.points[i];
        /* A debugger or a second ranktree may hold some of the thread's debug registers. */
        int cause = breakpoint_set(&entry->breakpoint, watch->tid, entry->point.address,
                                   entry->point.call->kind == CALL_POLL);
        watch->in_turns |= cause != 0;
        if (i == 0 && cause != ESRCH)
            context->refusal = cause;
    }
}

/* What only the program can change: its registers and locals at the call. */
static uint64_t hash_caller(const struct snapshot *snapshot, const struct call_site *site)
{
    if (!site->return_address)
        return 0;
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
    /* A sleeper's snapshot may know fewer registers than a runner's, so the mask goes along. */
    return hash_bytes(0, &state, sizeof state) << REGISTER_COUNT | registers.known;
}

static bool caller_changed(uint64_t before, uint64_t now)
{
    uint64_t known_registers = (1U << REGISTER_COUNT) - 1;
    return ((before ^ now) & known_registers) == 0 && before != now;
}

static void begin(struct thread_watch *watch, struct watch_context *context,
                  const struct snapshot *snapshot, const struct call_site *site)
{
    watch->site = *site;
    if (!site->call)
        return;
    watch->state_hash = hash_caller(snapshot, site);
    if (!site->return_address || context->refusal)
        return;
    int cause = breakpoint_set(&watch->on_return, watch->tid, site->return_address, false);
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

static bool has_left_site(const struct thread_watch *watch, const struct snapshot *snapshot,
                          const struct call_site *site, bool site_is_sure)
{
    if (breakpoint_hits(&watch->on_return))
        return true;
    if (!site_is_sure || (!site->call && is_under_other_code(snapshot, &watch->site)))
        return false;
    return !call_site_equal(site, &watch->site) ||
           (!watch->on_return.is_set && watch->site.call->kind != CALL_POLL &&
            caller_changed(watch->state_hash, hash_caller(snapshot, site)));
}

static void note_poll_in_snapshot(struct thread_watch *watch, struct watch_context *context,
                                  const struct snapshot *snapshot, const struct call_site *site)
{
    if (!context->refusal) { /* breakpoints give the arguments, and exactly */
        note_polls(watch, site->call, 1, NULL);
        return;
    }
    struct call_arguments arguments = {0};
    call_arguments_read(&arguments, context->code, &context->library, snapshot, site);
    note_polls(watch, site->call, 1, &arguments);
    call_arguments_free(&arguments);
}

/* Returns the call that the snapshot shows. */
static struct call_site take_in(struct thread_watch *watch, struct watch_context *context,
                                const struct snapshot *snapshot)
{
    struct call_site site = call_site_find(context->code, snapshot);
    bool is_sure = site.return_address || snapshot->is_complete;
    collect_entries(watch, context);
    if (site.call && site.call->kind == CALL_POLL)
        note_poll_in_snapshot(watch, context, snapshot, &site);
    if (!watch->looks)
        return site;
    if (watch->site.call && has_left_site(watch, snapshot, &site, is_sure)) {
        if (shows_progress(watch->site.call))
            note_movement(watch, watch->site.call);
        watch->site = (struct call_site){0};
        breakpoint_clear(&watch->on_return);
    }
    if (!watch->site.call && shows_progress(site.call))
        note_movement(watch, site.call);
    return site;
}

void thread_watch_look(struct thread_watch *watch, struct watch_context *context,
                       const struct snapshot *snapshot)
{
    if (watch->moved)
        return;
    struct call_site site = take_in(watch, context, snapshot);
    if (!watch->looks && !site.call && !snapshot->frame_count)
        return;
    if (!watch->looks) {
        begin(watch, context, snapshot, &site);
    } else if (watch->site.call && site.call && !watch->has_arguments) {
        call_arguments_read(&watch->arguments, context->code, &context->library, snapshot, &site);
        watch->has_arguments = true;
    }
    watch->looks++;
    if (!watch->moved && !context->refusal && !shows_progress(watch->site.call))
        watch_entries(watch, context, &site);
}

void thread_watch_last_look(struct thread_watch *watch, struct watch_context *context,
                            const struct snapshot *snapshot)
{
    take_in(watch, context, snapshot);
}

static bool is_napping(const struct snapshot *snapshot)
{
    return snapshot->syscall == SYS_clock_nanosleep || snapshot->syscall == SYS_nanosleep;
}

/* A long sleep between polls can outlast the observation, but the loop is there to be read. */
static const struct mpi_call *poll_around_sleep(struct watch_context *context,
                                                const struct snapshot *snapshot)
{
    for (size_t i = 1; is_napping(snapshot) && i < snapshot->frame_count && i < SLEEP_FRAMES; i++) {
        const struct native_frame *frame = &snapshot->frames[i];
        if (!frame->module || !entry_points_in_reach_of(context->imports, frame->module))
            continue;
        struct loop loop = code_loop_around(context->code, frame);
        if (loop.exists)
            return loop.poll;
    }
    return NULL;
}

static enum call_progress progress_of(const struct thread_watch *watch)
{
    if (!watch->looks)
        return PROGRESS_NOT_MEASURED;
    /* Rapid polls that ceased for the second half of the time have had their answer. */
    if (watch->moved || (watch->bursts && watch->last_poll_look < watch->looks / 2))
        return PROGRESS_MOVED;
    if (watch->site.call && watch->on_return.is_set)
        return PROGRESS_BLOCKED;
    if (watch->polls.call)
        return PROGRESS_ONLY_POLLS;
    return shows_progress(watch->site.call) ? PROGRESS_UNCHANGED : PROGRESS_NOT_MEASURED;
}

struct thread_call thread_watch_describe(struct thread_watch *watch, struct watch_context *context,
                                         const struct snapshot *snapshot)
{
    struct call_site site = call_site_find(context->code, snapshot);
    struct thread_call result = {.tid = watch->tid, .progress = progress_of(watch)};
    bool has_stayed = watch->site.call && watch->has_arguments && !watch->moved;
    if (result.progress == PROGRESS_ONLY_POLLS) {
        result.call = watch->polls.call;
        result.arguments = polls_common_arguments(&watch->polls);
        result.polls = watch->polls.count;
        result.poll_gap_us = polls_median_gap_us(&watch->polls);
        result.flags = watch->in_turns || context->refusal ? CALL_WATCHED_IN_TURNS : 0;
    } else if (site.call) {
        result.call = site.call;
        call_arguments_read(&result.arguments, context->code, &context->library, snapshot, &site);
        if (has_stayed)
            call_arguments_combine(&result.arguments, &watch->arguments);
    } else if (has_stayed) { /* the snapshot failed, or found a signal handler */
        result.call = watch->site.call;
        result.arguments = call_arguments_copy(&watch->arguments);
    } else if (result.progress == PROGRESS_MOVED) {
        result.call = watch->moved ? watch->evidence : watch->polls.call;
    } else if (watch->looks && (result.call = poll_around_sleep(context, snapshot))) {
        result.progress = PROGRESS_ONLY_POLLS;
    }
    if (result.call && (result.call == site.call || result.progress == PROGRESS_BLOCKED))
        result.flags |= CALL_IS_CURRENT;
    return result;
}

bool thread_watch_has_returned(const struct thread_watch *watch)
{
    return breakpoint_hits(&watch->on_return) > 0;
}

void thread_watch_free(struct thread_watch *watch)
{
    breakpoint_clear(&watch->on_return);
    for (size_t i = 0; i < BREAKPOINTS_PER_THREAD; i++)
        breakpoint_clear(&watch->entries[i].breakpoint);
    call_arguments_free(&watch->arguments);
    polls_free(&watch->polls);
}
