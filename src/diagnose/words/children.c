/* Follows a suspect into the child processes that it waits for. */
#include "base/text.h"
#include "diagnose/words/words.h"

enum { EXPLAINED_RANKS = 3, EXPLAINED_CHILDREN = 3, NAMED_FRAMES = 6 };

static const char *file_of(const struct session *session, stack_id stack)
{
    return session_string(session, session_stack_frame(session, stack)->file);
}

static bool is_function(const struct session *session, stack_id stack, const char *name)
{
    return text_equal(session_string(session, session_stack_frame(session, stack)->function), name);
}

static stack_id caller_of(const struct session *session, stack_id stack)
{
    return session_stack(session, stack)->caller;
}

/* Python waits for children by polls and locks, so only the module that it is in tells. */
static bool is_in_module_for_children(const struct session *session, stack_id stack)
{
    for (; stack; stack = caller_of(session, stack)) {
        if (frame_familiarity(session, session_stack_frame(session, stack)) == FRAME_WITH_SOURCE)
            break;
        if (python_file_runs_children(file_of(session, stack)))
            return true;
    }
    return false;
}

/* Above this frame, a forked worker has only what it inherited. */
static bool starts_worker(const struct session *session, stack_id stack)
{
    return is_function(session, stack, "_bootstrap") &&
           strstr(file_of(session, stack), "/multiprocessing/");
}

/* A worker of a pool or of a DataLoader that has no task, or one of multiprocessing's servers. */
static bool waits_for_work(const struct session *session, const struct thread_row *child)
{
    if (child->state != 'S')
        return false;
    bool in_multiprocessing = false;
    for (stack_id at = child->stack; at && !starts_worker(session, at);
         at = caller_of(session, at)) {
        const struct frame *frame = session_stack_frame(session, at);
        if (frame->flags & FRAME_PYTHON && frame_is_application(frame) &&
            file_of(session, at)[0] != '<')
            return in_multiprocessing && is_function(session, at, "_worker_loop");
        in_multiprocessing |= strstr(file_of(session, at), "/multiprocessing/") != NULL;
    }
    return in_multiprocessing;
}

static void append_stack(struct buffer *out, const struct session *session, stack_id stack)
{
    unsigned named = 0;
    for (; stack && !starts_worker(session, stack); stack = caller_of(session, stack)) {
        if (!frame_is_application(session_stack_frame(session, stack)))
            continue;
        if (named == NAMED_FRAMES) {
            buffer_puts(out, " < ...");
            break;
        }
        phrase_site(out, named++ ? " < " : " Its stack: ", session, stack, true);
    }
    buffer_puts(out, named ? "." : "");
}

static void append_child(struct buffer *out, const struct analysis *analysis,
                         const struct thread_row *child, bool rank_is_still)
{
    const struct session *session = analysis->job.session;
    const bool is_awaited = child->flags & THREAD_AWAITED_CHILD;
    buffer_printf(out, "%sRank %u%s child process %u (%s)%s ", out->length ? " " : "", child->rank,
                  is_awaited ? " waits for its" : "'s", child->tid,
                  session_string(session, child->name), is_awaited ? ", which" : "");
    words_describe_thread(out, analysis, child);
    buffer_putc(out, '.');
    append_stack(out, session, child->stack);
    if (!rank_is_still || !(child->flags & THREAD_ON_PIPE_OF_RANK))
        return;
    if (thread_is_in(session, child, SYSCALLS_WRITE))
        buffer_printf(out,
                      " That pipe is full, and rank %u, which holds its other end, does not read "
                      "it. Read a child's output before waiting for it to end.",
                      child->rank);
    else
        buffer_printf(out,
                      " Rank %u holds the other end of that pipe, and neither writes to it nor "
                      "closes it.",
                      child->rank);
}

static bool add_children_of(const struct analysis *analysis, finding_list *findings, uint32_t rank)
{
    const struct sampled_job *job = &analysis->job;
    if (!rows_find(&job->sample->children, rank))
        return false;
    const struct thread_row *main = sample_main_thread(job->sample, rank);
    const bool any_will_do = main && is_in_module_for_children(job->session, main->stack);
    bool some_is_named = false;
    rows_each (child, &job->sample->children, rank)
        some_is_named |= child->flags & THREAD_AWAITED_CHILD;

    struct buffer text = {0};
    unsigned count = 0;
    rows_each (child, &job->sample->children, rank) {
        if (some_is_named ? !(child->flags & THREAD_AWAITED_CHILD)
                          : !any_will_do || waits_for_work(job->session, child))
            continue;
        if (count++ < EXPLAINED_CHILDREN)
            append_child(&text, analysis, child, analysis->ranks.states[rank].kind == RANK_STILL);
    }
    if (count > EXPLAINED_CHILDREN)
        buffer_printf(&text, " It has %u more.", count - EXPLAINED_CHILDREN);
    AUTO_RANKSET ranks = rankset_from_ranks(&rank, 1);
    if (count)
        words_add(findings, FINDING_EXPLANATION, &ranks, buffer_take(&text));
    return count > 0;
}

void words_add_children(const struct analysis *analysis, finding_list *findings)
{
    unsigned explained = 0;
    rankset_each (rank, &analysis->judgement.suspects)
        explained += explained < EXPLAINED_RANKS && add_children_of(analysis, findings, rank);
}
