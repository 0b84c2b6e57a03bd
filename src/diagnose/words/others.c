/* The row of ranks that wait for no other rank: at work, motionless, or out of sight. */
#include "base/text.h"
#include "diagnose/words/words.h"

enum { NOTABLE_RECURSION = 100 };

struct subject {
    const struct analysis *analysis;
    const struct rankset *ranks;
    const struct session *session;
    const struct rank_state *state;        /* of the first rank */
    const struct thread_row *thread;       /* that state's; NULL only if it is dead or unseen */
    const struct stack_position *position; /* that thread's */
    bool alone;
};

static void say(struct buffer *out, const struct subject *subject, const char *one,
                const char *many)
{
    buffer_puts(out, subject->alone ? one : many);
}

static const char *text_of(const struct subject *subject, string_id id)
{
    return session_string(subject->session, id);
}

static void append_recursion(struct buffer *out, const struct session *session, stack_id stack)
{
    if (session_stack(session, stack)->depth < NOTABLE_RECURSION)
        return;
    struct map calls = {0};
    uint64_t most = 0;
    stack_id deepest = 0;
    for (; stack; stack = session_stack(session, stack)->caller) {
        string_id function = session_stack_frame(session, stack)->function;
        if (function && ++*map_slot(&calls, function) > most) {
            most++;
            deepest = stack;
        }
    }
    map_free(&calls);
    if (most < NOTABLE_RECURSION)
        return;
    buffer_printf(out, ", under %s", phrase_count(most).text);
    phrase_site(out, " folded calls of ", session, deepest, false);
}

static void append_thread(struct buffer *out, const struct subject *subject)
{
    const struct sampled_job *job = &subject->analysis->job;
    const struct thread_row *thread = subject->thread;
    if (!subject->alone || !thread->tid) {
        buffer_puts(out, "; this is not the main thread");
        return;
    }
    buffer_printf(out, "; this is its thread %u", thread->tid);
    stack_id site = thread_position(job, sample_main_thread(job->sample, thread->rank))->site;
    if (site)
        phrase_site(out, ", and the main thread is in ", job->session, site, true);
    if (site && sample_main_thread(job->sample, thread->rank)->flags & THREAD_AWAITS_GIL)
        buffer_puts(out, ", waiting for the GIL");
}

/* Python's own tracebacks end at the line that made a call, also when it is one of MPI. */
static bool hides_native_frames(const struct subject *subject)
{
    return !subject->thread->state &&
           session_stack_frame(subject->session, subject->thread->stack)->flags & FRAME_PYTHON;
}

static void append_where(struct buffer *out, const struct subject *subject)
{
    const struct session *session = subject->session;
    const struct thread_row *thread = subject->thread;
    const struct stack_position *position = subject->position;
    /* A place in a command such as cp says nothing. */
    if (session_is_of_script(session) && !session_stack_frame(session, position->site)->line)
        return;
    if (position->call && (!rank_is_at_work(subject->state) || !position->site)) {
        buffer_printf(out, " in %s", position->call->name);
        phrase_caller(out, session, position->site);
    } else if (thread->stack) {
        phrase_site(out, " in ", session, position->site ? position->site : thread->stack,
                    subject->alone || !rank_is_at_work(subject->state));
    }
    if (subject->alone)
        append_recursion(out, session, thread->stack);
    if (position->in_handler)
        buffer_puts(out, ", inside a signal handler");
    else if (position->enclosing && !position->call)
        buffer_printf(out, ", called back from inside %s", position->enclosing->name);
    else if (hides_native_frames(subject))
        buffer_puts(out, "; a Python stack does not show whether that line is in MPI");
    else if (!position->at.in_mpi && thread->stack && !rank_is_at_work(subject->state))
        buffer_printf(out, ", outside %s", library_name(subject->analysis->job.sample));
    if (!(thread->flags & THREAD_MAIN))
        append_thread(out, subject);
}

bool words_blocked_alike(const struct analysis *analysis, const struct rankset *ranks)
{
    const struct thread_row *first = analysis->ranks.states[rankset_first(ranks)].thread;
    rankset_each (rank, ranks) {
        const struct thread_row *thread = analysis->ranks.states[rank].thread;
        if (!thread || !thread->waits_on || thread->waits_on != first->waits_on ||
            thread->syscall != first->syscall)
            return false;
    }
    return true;
}

/* Each rank has a pipe or a socket of its own, so a row of many gives only the kind. */
static void append_target(struct buffer *out, const struct subject *subject, const char *before)
{
    const char *target = text_of(subject, subject->thread->waits_on);
    bool is_socket = target[0] != '/' && strstr(target, " socket");
    if (text_ends_with(target, " (standard input)") && target[0] != '/')
        buffer_printf(out, "%sstandard input", before);
    else if (text_starts_with(target, "pipe:") || text_starts_with(target, "socket:"))
        buffer_printf(out, "%sa %.*s", before, (int)strcspn(target, ":"), target);
    else if (*target)
        buffer_printf(out, "%s%s%s%s", before, is_socket ? "a " : "", target,
                      subject->alone || words_blocked_alike(subject->analysis, subject->ranks)
                          ? ""
                          : " or the like");
}

static void describe_lock_wait(struct buffer *out, const struct subject *subject)
{
    const struct thread_row *thread = subject->thread;
    say(out, subject, "waits", "wait");
    if (thread->flags & THREAD_AWAITS_GIL) {
        buffer_puts(out, " for Python's global interpreter lock");
    } else if (thread->wait_kind == THREAD_WAIT_JOIN) {
        buffer_puts(out, " for a thread to end");
    } else if (thread->wait_kind == THREAD_WAIT_NONE) {
        buffer_puts(out, " for a condition or a lock that no thread is about to release");
    } else {
        buffer_puts(out, thread->wait_kind == THREAD_WAIT_MUTEX ? " for a mutex" : " for a lock");
        if (thread->waits_for_tid && !thread_awaited_by(subject->analysis->job.sample, thread))
            buffer_puts(out, " whose holder has ended");
    }
    buffer_putc(out, ',');
}

static void describe_system_call(struct buffer *out, const struct subject *subject)
{
    static const char *const doing[] = {
        [SYSCALLS_READ] = " reading",        [SYSCALLS_WRITE] = " writing to",
        [SYSCALLS_LOCK_FILE] = " locking",   [SYSCALLS_OPEN] = " opening",
        [SYSCALLS_ACCEPT] = " listening on", [SYSCALLS_CONNECT] = " connecting",
    };
    const struct thread_row *thread = subject->thread;
    const char *call = text_of(subject, thread->syscall);
    if (!*call || syscall_is_of(call, SYSCALLS_SLEEP)) {
        say(out, subject, "sleeps", "sleep");
        return;
    }
    if (syscall_is_of(call, SYSCALLS_REAP)) {
        if (subject->alone && thread->waits_on)
            buffer_printf(out, "waits for its idle %s", text_of(subject, thread->waits_on));
        else
            say(out, subject, "waits for an idle child process", "wait for idle child processes");
        return;
    }
    say(out, subject, "is blocked", "are blocked");
    for (enum syscall_class class = 0; class < COUNT_OF(doing) && thread->waits_on; class ++) {
        if (syscall_is_of(call, class)) {
            buffer_puts(out, doing[class]);
            append_target(out, subject, " ");
            if (thread->file_lock_holder && subject->alone)
                buffer_printf(out, ", which process %u holds,", thread->file_lock_holder);
            return;
        }
    }
    buffer_printf(out, " by the system call %s", call);
    append_target(out, subject, " on ");
}

static void describe_stop(struct buffer *out, const struct subject *subject)
{
    const struct process_row *process = subject->state->process;
    say(out, subject, "is ", "are ");
    if (process->flags & PROCESS_FROZEN)
        buffer_puts(out, "frozen by a cgroup");
    else
        buffer_puts(out, process->state == 't' ? "stopped by a debugger" : "stopped by a signal");
    if (process->tracer && subject->alone)
        buffer_printf(out, " (pid %u)", process->tracer);
}

static void describe_disk_wait(struct buffer *out, const struct subject *subject)
{
    const struct thread_row *thread = subject->thread;
    buffer_printf(out, "%s in uninterruptible sleep (state D", subject->alone ? "is" : "are");
    if (thread->syscall)
        buffer_printf(out, ", system call %s", text_of(subject, thread->syscall));
    append_target(out, subject, " on ");
    if (thread->wait_channel)
        buffer_printf(out, ", wait channel %s", text_of(subject, thread->wait_channel));
    buffer_putc(out, ')');
}

static void describe_death(struct buffer *out, const struct subject *subject)
{
    const struct process_row *process = subject->state->process;
    say(out, subject, "is dead", "are dead");
    if (process->fatal_signal)
        buffer_printf(out, ", killed by %s", phrase_signal(process->fatal_signal).text);
    else if (process->flags & PROCESS_EXITED)
        buffer_printf(out, ", with exit status %u", process->exit_code);
    else if (process->problem == PROBLEM_NONE)
        buffer_printf(out, ": the MPI program has ended, and its wrapper has gone on to `%s`%s",
                      text_of(subject, session_rank(subject->session, process->rank)->command),
                      subject->alone ? "" : " or the like");
    else
        say(out, subject, ": the process has ended", ": the processes have ended");
}

static uint32_t shared_signs(const struct subject *subject)
{
    uint32_t flags = UINT32_MAX;
    rankset_each (rank, subject->ranks) {
        const struct activity_row *activity = subject->analysis->ranks.states[rank].activity;
        flags &= activity ? activity->flags : 0;
    }
    return flags;
}

static void describe_motionless(struct buffer *out, const struct subject *subject)
{
    const struct rank_state *state = subject->state;
    const struct thread_row *thread = state->thread;
    const struct activity_row *activity = thread_activity(subject->analysis->job.sample, thread);
    bool runs = activity ? 2 * activity->asleep < activity->snapshots : thread->state == 'R';
    if (state->process->fatal_signal)
        buffer_printf(out, "%s killed by %s", subject->alone ? "was" : "were",
                      phrase_signal(state->process->fatal_signal).text);
    else if (state->stopped)
        describe_stop(out, subject);
    else if (thread->state == 'D')
        describe_disk_wait(out, subject);
    else if (thread->wait_kind || thread_is_in(subject->session, thread, SYSCALLS_FUTEX))
        describe_lock_wait(out, subject);
    else if (runs)
        say(out, subject, "is running", "are running");
    else if (activity || thread->syscall)
        describe_system_call(out, subject);
    else
        say(out, subject, "is", "are");
    append_where(out, subject);
    if (!runs || state->kind != RANK_STILL || state->stopped || thread->state == 'D')
        return;
    if (shared_signs(subject) & ACTIVITY_SAME_MEMORY)
        say(out, subject, ", but spins in place", ", but spin in place");
    else
        buffer_puts(out, ", with the same registers and stack at each turn");
}

static void describe_file_work(struct buffer *out, const struct subject *subject)
{
    const struct activity_row *first = subject->state->activity;
    double rate = 0;
    rankset_each (rank, subject->ranks) {
        const struct activity_row *activity = subject->analysis->ranks.states[rank].activity;
        if (activity->window_ms)
            rate += 1000.0 * (double)activity->file_bytes / activity->window_ms;
    }
    say(out, subject, "is", "are");
    buffer_printf(out, " %s %s%s at ", first->file_written ? "writing" : "reading",
                  subject->alone ? "the file " : "files such as ", text_of(subject, first->file));
    text_append_bytes(out, rate < 1e18 ? (uint64_t)rate : UINT64_MAX);
    buffer_puts(out, "/s");
}

static void append_signs(struct buffer *out, uint32_t flags)
{
    static const struct {
        uint32_t flag;
        const char *words;
    } signs[] = {
        {ACTIVITY_WRITES, "data is being written"},
        {ACTIVITY_READS, "data is being read"},
        {ACTIVITY_MOVES_ON, "it moves on through its code"},
        {ACTIVITY_STACK, "local variables change"},
        {ACTIVITY_REGISTERS, "registers change"},
        {ACTIVITY_THREADS, "threads begin and end"},
        {ACTIVITY_MEMORY | ACTIVITY_ARRAY, "data in memory changes"},
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (flags & signs[i].flag) {
            buffer_printf(out, "; %s", signs[i].words);
            return;
        }
    }
}

static void describe_work(struct buffer *out, const struct subject *subject)
{
    const struct activity_row *activity = subject->state->activity;
    uint32_t signs = shared_signs(subject);
    say(out, subject, "is at work", "are at work");
    if (activity && activity->file) {
        buffer_truncate(out, 0);
        describe_file_work(out, subject);
        signs = 0;
    } else if (activity && activity->child) {
        buffer_printf(out, " through the child process %s,", text_of(subject, activity->child));
    } else if (activity && 2 * activity->in_mpi > activity->snapshots) {
        const struct mpi_call *call = subject->position->call;
        buffer_printf(out, " inside %s,", call ? call->name : "MPI");
    } else if (subject->thread->state == 'R' && subject->thread->stack) {
        buffer_puts(out, ", computing");
    }
    append_where(out, subject);
    append_signs(out, signs);
}

static void describe_unseen(struct buffer *out, const struct subject *subject)
{
    const struct process_row *process = subject->state->process;
    if (process && process->flags & PROCESS_PAUSED) {
        say(out, subject, "is paused by ranktree", "are paused by ranktree");
        return;
    }
    say(out, subject, "was not sampled", "were not sampled");
    if (process && process->problem_text)
        buffer_printf(out, ": %s", text_of(subject, process->problem_text));
}

void words_describe_thread(struct buffer *out, const struct analysis *analysis,
                           const struct thread_row *thread)
{
    const struct subject subject = {
        .analysis = analysis, .session = analysis->job.session, .thread = thread, .alone = true};
    if (thread->state == 'R')
        buffer_puts(out, "is running");
    else if (thread->state == 'T' || thread->state == 't')
        buffer_puts(out, "is stopped");
    else if (thread->state == 'D')
        describe_disk_wait(out, &subject);
    else if (thread_is_in(subject.session, thread, SYSCALLS_FUTEX))
        buffer_puts(out, "waits for a lock or a condition");
    else
        describe_system_call(out, &subject);
}

void words_describe_others(struct buffer *out, const struct analysis *analysis,
                           const struct rankset *ranks)
{
    const struct rank_state *state = &analysis->ranks.states[rankset_first(ranks)];
    const struct subject subject = {analysis,
                                    ranks,
                                    analysis->job.session,
                                    state,
                                    state->thread,
                                    thread_position(&analysis->job, state->thread),
                                    rankset_size(ranks) == 1};
    if (state->dead) {
        describe_death(out, &subject);
    } else if (state->kind == RANK_UNSEEN) {
        describe_unseen(out, &subject);
    } else if (state->kind == RANK_ADVANCING && !analysis->judgement.blame[state->process->rank]) {
        say(out, &subject, "is at work, and its", "are at work, and their");
        buffer_printf(out, " %s calls return", library_name(analysis->job.sample));
    } else if (rank_is_at_work(state) && state->worker) {
        describe_motionless(out, &subject);
        buffer_puts(out, "; another thread wakes now and then");
        const stack_id site = thread_position(&analysis->job, state->worker)->site;
        if (site)
            phrase_site(out, " in ", subject.session, site, subject.alone);
    } else if (rank_is_at_work(state)) {
        describe_work(out, &subject);
    } else if (state->kind == RANK_LOCKED) {
        say(out, &subject, "is caught in a lock cycle", "are caught in lock cycles");
        append_where(out, &subject);
    } else {
        describe_motionless(out, &subject);
    }
}
