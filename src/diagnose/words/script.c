/* The words for a batch job without ranks, where the processes of its script stand in for them. */
#include "base/argv.h"
#include "base/text.h"
#include "diagnose/words/words.h"

#include <sys/param.h>

enum { LISTED_PROCESSES = 24 };

/* The analysis has a state for each, whatever size a file claims. */
static uint32_t process_count(const struct analysis *analysis)
{
    return MIN(session_job_size(analysis->job.session), analysis->job.size);
}

/* Higher for a process that is more likely to be what the script waits for. */
static int interest_of(const struct analysis *analysis, uint32_t number)
{
    enum { ENDED, PARENT, READER, IDLE, UNSEEN, WORKER, BLOCKED_ON_FILE, SUSPECT };
    const struct rank_state *state = &analysis->ranks.states[number];
    if (state->dead)
        return ENDED;
    if (state->stopped || rankset_contains(&analysis->judgement.suspects, number))
        return SUSPECT;
    if (state->kind == RANK_UNSEEN)
        return UNSEEN;
    const struct session *session = analysis->job.session;
    const char *target = session_string(session, state->thread->waits_on);
    if (thread_is_in(session, state->thread, SYSCALLS_AWAIT_CHILD))
        return PARENT;
    if (text_starts_with(target, "pipe:"))
        return READER;
    if (rank_is_at_work(state))
        return WORKER;
    bool opens = thread_is_in(session, state->thread, SYSCALLS_OPEN);
    return opens || *target == '/' || state->thread->state == 'D' ? BLOCKED_ON_FILE : IDLE;
}

/* Of equals, the youngest. */
static uint32_t find_focus(const struct analysis *analysis)
{
    uint32_t focus = 0;
    for (uint32_t number = 1; number < process_count(analysis); number++)
        if (interest_of(analysis, number) >= interest_of(analysis, focus))
            focus = number;
    return focus;
}

/* "cp (node1, pid 7) is blocked opening input.dat" */
static void describe_process(struct buffer *out, const struct analysis *analysis, uint32_t number)
{
    const struct session *session = analysis->job.session;
    const struct rank_row *row = session_rank(session, number);
    AUTO_FREE char *program = command_program(session_string(session, row->command));
    buffer_printf(out, "%s (%s, pid %u) ", *program ? program : "a process",
                  session_string(session, row->host), row->pid);
    const struct wait *wait = rank_wait(&analysis->ranks, number);
    AUTO_RANKSET alone = rankset_from_ranks(&number, 1);
    AUTO_BUFFER doing = {0};
    if (analysis->ranks.states[number].dead) {
        buffer_puts(&doing, "has ended");
    } else if (wait && wait->flags & WAIT_FOR_LOCK) {
        buffer_printf(&doing, "waits for process %u to unlock %s",
                      wait->thread->file_lock_holder ? wait->thread->file_lock_holder
                                                     : wait->thread->waits_for_tid,
                      session_string(session, wait->thread->waits_on));
    } else if (wait) {
        buffer_puts(&doing, "waits in ");
        words_append_call(&doing, analysis, wait, false);
    } else {
        words_describe_others(&doing, analysis, &alone);
    }
    buffer_append(out, doing.data, doing.length - text_ends_with(buffer_text(&doing), ","));
}

void words_summarise_script(struct buffer *out, const struct analysis *analysis)
{
    buffer_puts(out, "no MPI rank was found; in the job's script, ");
    describe_process(out, analysis, find_focus(analysis));
}

void words_add_script(const struct analysis *analysis, finding_list *findings)
{
    const uint32_t focus = find_focus(analysis);
    AUTO_RANKSET left_out = {0};
    for (uint32_t number = 0; number < process_count(analysis); number++) {
        if (number >= LISTED_PROCESSES && number != focus) {
            rankset_add(&left_out, number);
            continue;
        }
        struct buffer text = {0};
        AUTO_RANKSET alone = rankset_from_ranks(&number, 1);
        describe_process(&text, analysis, number);
        words_add(findings, FINDING_STATE, &alone, buffer_take(&text));
    }
    if (left_out.count)
        words_add(findings, FINDING_STATE, &left_out, xstrdup("are in the tree"));
}
