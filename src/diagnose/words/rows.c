/* Groups the ranks that can share a row of the report, orders the rows, and words those of ranks
 * that wait for others. */
#include "base/text.h"
#include "diagnose/words/words.h"

enum {
    SPELLED_OUT = 3,   /* so few ranks with different peers get a row each */
    LEADING_ROWS = 24, /* when there are too many rows: the suspects and the small groups */
    TRAILING_ROWS = 6, /* and the largest groups */
};

struct row_key {
    const char *call;
    const struct mpi_call *enclosing;
    const struct runtime *opaque;
    const struct call_group *call_group;
    string_id function, file, comm_name, detail;
    uint32_t line;
    uint32_t root;
    uint32_t traits;
    uint8_t kind, blame, state, result;
};

struct row {
    struct rankset ranks;
    uint32_t size;
    int priority; /* 0 for suspects */
};

typedef ARRAY(struct row) row_list;

static void key_add_position(struct row_key *key, const struct analysis *analysis,
                             const struct rank_state *state)
{
    const struct stack_position *position = thread_position(&analysis->job, state->thread);
    const struct frame *site = session_stack_frame(analysis->job.session, position->site);
    key->function = site->function;
    key->file = site->file;
    key->line = state->kind == RANK_WORKING ? 0 : site->line;
    key->call = rank_is_at_work(state) || !position->call ? NULL : position->call->name;
    key->enclosing = position->enclosing;
    key->opaque = position->at.opaque;
    key->traits = !(state->thread->flags & THREAD_MAIN);
}

static void key_add_wait(struct row_key *key, const struct analysis *analysis,
                         const struct wait *wait)
{
    key->call = wait->call;
    key->comm_name = session_comm(analysis->job.session, wait->group)->name;
    key->result = wait_result(&analysis->graph, wait);
    key->root = wait->root;
    const struct operation *need = wait->needs.items;
    if (!wait_collective(wait))
        key->detail = 1U + need->peer.state + 8U * need->kind + 64U * (wait->needs.count > 1);
    key->traits |= (uint32_t)(wait->doubts & (DOUBT_POLLS | DOUBT_PEER | DOUBT_OTHER_JOB)) << 8;
    if (wait->doubts & DOUBT_POLLS)
        key->line = key->function = 0;
    /* The calls of a mismatch can differ in nothing but their communicator's context. */
    if (analysis->judgement.blame[wait->thread->rank] == BLAME_DEADLOCKED)
        key->call_group = wait_call_group(&analysis->groups, wait);
}

static struct row_key row_key_of(const struct analysis *analysis, uint32_t rank)
{
    const struct rank_state *state = &analysis->ranks.states[rank];
    struct row_key key = {.kind = state->kind, .blame = analysis->judgement.blame[rank]};
    if (state->kind == RANK_ADVANCING)
        return key;
    if (state->kind == RANK_UNSEEN || state->dead) {
        const struct process_row *process = state->process;
        key.detail = process ? process->problem_text : 0;
        key.traits = process ? 1 + (process->flags & PROCESS_PAUSED) : 0;
        key.root = process ? process->fatal_signal * 256U + process->exit_code : 0;
        return key;
    }
    key_add_position(&key, analysis, state);
    key.traits |= state->busy << 1 | state->stopped << 2 | state->ticks << 4;
    if (state->kind == RANK_WAITING) {
        key_add_wait(&key, analysis, rank_wait(&analysis->ranks, rank));
    } else if (state->kind == RANK_WORKING) {
        key.detail = state->activity ? state->activity->child : 0;
        if (state->activity && state->activity->file)
            key.root = 1 + state->activity->file_written;
    } else {
        key.state = state->thread->state;
        key.detail = state->thread->syscall;
        key.traits |= thread_position(&analysis->job, state->thread)->in_handler << 3;
        key.root = state->process->fatal_signal;
    }
    return key;
}

static bool have_one_peer(const struct analysis *analysis, const struct rankset *ranks)
{
    AUTO_RANKSET first = {0};
    wait_add_awaited(&analysis->groups, rank_wait(&analysis->ranks, rankset_first(ranks)), &first);
    rankset_each (rank, ranks) {
        AUTO_RANKSET awaited = {0};
        wait_add_awaited(&analysis->groups, rank_wait(&analysis->ranks, rank), &awaited);
        if (!rankset_equal(&first, &awaited))
            return false;
    }
    return true;
}

static void spell_out_small_rows(const struct analysis *analysis, row_list *rows)
{
    for (size_t i = 0, count = rows->count; i < count; i++) {
        struct row whole = rows->items[i];
        uint32_t first = rankset_first(&whole.ranks);
        const struct wait *wait = rank_wait(&analysis->ranks, first);
        if (whole.size > SPELLED_OUT || !wait || wait_collective(wait) ||
            have_one_peer(analysis, &whole.ranks))
            continue;
        rankset_each (rank, &whole.ranks) {
            struct row *row = rank == first ? &rows->items[i] : array_push(rows, whole);
            row->ranks = (struct rankset){0};
            row->size = 1;
            rankset_add(&row->ranks, rank);
        }
        rankset_free(&whole.ranks);
    }
}

/* Suspects come first, then ranks that a signal has ended, then the rest by their state. */
static int priority_of(const struct analysis *analysis, uint32_t rank)
{
    static const int by_kind[RANK_STATE_COUNT] = {
        [RANK_LOCKED] = 2,  [RANK_STILL] = 3,     [RANK_UNCLEAR] = 4, [RANK_WAITING] = 5,
        [RANK_WORKING] = 6, [RANK_ADVANCING] = 7, [RANK_UNSEEN] = 8};
    const struct rank_state *state = &analysis->ranks.states[rank];
    if (rankset_contains(&analysis->judgement.suspects, rank))
        return 0;
    return state->process && state->process->fatal_signal ? 1 : by_kind[state->kind];
}

static row_list group_ranks(const struct analysis *analysis)
{
    row_list rows = {0};
    struct intern keys = {0};
    /* Ranks that only MPI knows of, or that a file only counts, have no number in this session. */
    uint32_t numbered = session_job_size(analysis->job.session);
    array_each (thread, &analysis->job.sample->threads)
        numbered = thread->unnamed_ranks ? 0 : numbered;
    for (uint32_t rank = 0; rank < analysis->job.size; rank++) {
        if (!analysis->ranks.states[rank].process && rank >= numbered)
            continue;
        struct row_key key = row_key_of(analysis, rank);
        uint32_t id = intern_add(&keys, &key, sizeof key);
        if (id > rows.count)
            array_push(&rows, (struct row){.priority = priority_of(analysis, rank)});
        rankset_add(&rows.items[id - 1].ranks, rank);
        rows.items[id - 1].size++;
    }
    intern_free(&keys);
    return rows;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->priority != b->priority)
        return COMPARE(a->priority, b->priority);
    if (a->size != b->size)
        return COMPARE(a->size, b->size);
    return COMPARE(rankset_first(&a->ranks), rankset_first(&b->ranks));
}

/* What the waits of a row have in common. */
struct likeness {
    struct rankset awaited;
    bool one_tag, one_size, one_comm;
    bool one_distance; /* each has one peer, `distance` ranks further round the job */
    uint32_t distance;
};

static bool comms_read_alike(const struct session *session, comm_id a, comm_id b)
{
    return a == b ||
           (*comm_name(session, a) && text_equal(comm_name(session, a), comm_name(session, b)));
}

static void compare_needs(struct likeness *like, const struct analysis *analysis,
                          const struct operation *first, const struct wait *wait, id_array *peers)
{
    array_each (need, &wait->needs) {
        uint32_t distance =
            (need->peer.number + analysis->job.size - need->rank) % analysis->job.size;
        if (need == first)
            like->distance = distance;
        like->one_distance &= need->peer.state == VALUE_KNOWN && distance == like->distance;
        like->one_tag &= need->kind == first->kind && need->tag.state == first->tag.state &&
                         need->tag.number == first->tag.number;
        like->one_size &= need->has_bytes && need->bytes == first->bytes;
        like->one_comm &= comms_read_alike(analysis->job.session, need->group, first->group);
        if (need->peer.state == VALUE_KNOWN)
            array_push(peers, need->peer.number);
    }
}

static struct likeness compare_waits(const struct analysis *analysis, const struct rankset *ranks)
{
    struct likeness like = {
        .one_tag = true, .one_size = true, .one_comm = true, .one_distance = true};
    const struct wait *first = rank_wait(&analysis->ranks, rankset_first(ranks));
    AUTO_ARRAY id_array peers = {0};
    struct map calls_seen = {0};
    rankset_each (rank, ranks) {
        const struct wait *wait = rank_wait(&analysis->ranks, rank);
        const struct call_group *call = wait_call_group(&analysis->groups, wait);
        if (!call) {
            compare_needs(&like, analysis, first->needs.items, wait, &peers);
        } else if (!(*map_slot(&calls_seen, (uintptr_t)call))++) {
            AUTO_RANKSET awaited = {0};
            wait_add_awaited(&analysis->groups, wait, &awaited);
            rankset_each (peer, &awaited)
                array_push(&peers, peer);
            like.one_comm &= comms_read_alike(analysis->job.session, wait->group, first->group);
        }
    }
    like.awaited = rankset_from_ranks(peers.items, peers.count);
    map_free(&calls_seen);
    return like;
}

static void append_whom(struct buffer *out, const struct analysis *analysis,
                        const struct wait *wait, const struct likeness *like)
{
    const struct operation *need = wait->needs.items;
    const bool several = rankset_size(&like->awaited) > 1;
    const bool in_step = several && like->one_distance && !wait_collective(wait);
    if (wait->doubts & DOUBT_OTHER_JOB) {
        buffer_puts(out, analysis->job.sample->worlds.count > 1 ? " for another world"
                                                                : " for another job");
    } else if (in_step && like->distance == 1) {
        buffer_puts(out, ", each for the next rank,");
    } else if (in_step && like->distance == analysis->job.size - 1) {
        buffer_puts(out, " in a chain, each for the rank before it,");
    } else if (in_step && like->distance == 0) {
        buffer_puts(out, ", each for itself,");
    } else if (like->awaited.count) {
        bool any = wait->flags & WAIT_ANY && wait->needs.count > 1 && several;
        buffer_printf(out, " for %s%s%s", any ? "any of " : "", phrase_ranks(&like->awaited).text,
                      wait->doubts & DOUBT_PEER ? " and perhaps others" : "");
    } else if (need->peer.state == VALUE_ANY) {
        buffer_puts(out, wait->flags & WAIT_ON_WINDOW ? " for some member of a window"
                                                      : " for any rank");
    }
}

void words_append_call(struct buffer *out, const struct analysis *analysis, const struct wait *wait,
                       bool with_comm)
{
    const struct session *session = analysis->job.session;
    const struct stack_position *position = thread_position(&analysis->job, wait->thread);
    if (wait->doubts & DOUBT_OPAQUE && !wait->call) {
        buffer_puts(out, position->at.opaque->name);
        phrase_site(out, ", in ", session, position->opaque_call, false);
    } else {
        buffer_puts(out, wait->call ? wait->call : "MPI");
    }
    phrase_caller(out, session, position->site);
    if (wait->flags & WAIT_NONBLOCKING)
        buffer_puts(out, " on a non-blocking collective");
    if (wait->root)
        buffer_printf(out, " with root %u", wait->root - 1);
    if (with_comm && wait_collective(wait) && wait->group)
        phrase_comm(out, " on ", session, wait->group);
}

static void append_transfer(struct buffer *out, const struct analysis *analysis,
                            const struct operation *need, const struct likeness *like)
{
    if (need->kind >= OPERATION_COLLECTIVE || !like->one_tag)
        return;
    buffer_puts(out, need->kind == OPERATION_SEND ? ": send" : ": receive");
    if (need->kind == OPERATION_SEND && like->one_size) {
        buffer_puts(out, " of ");
        text_append_bytes(out, need->bytes);
    }
    buffer_printf(out, ", %s", phrase_tag(need->tag).text);
    if (like->one_comm && need->group &&
        !(session_comm(analysis->job.session, need->group)->flags & COMM_WORLD))
        phrase_comm(out, ", on ", analysis->job.session, need->group);
}

static void append_other_threads(struct buffer *out, const struct analysis *analysis,
                                 const struct rankset *ranks)
{
    const struct rank_state *state = &analysis->ranks.states[rankset_first(ranks)];
    if (!(state->thread->flags & THREAD_MAIN))
        buffer_puts(out, "; this is a thread for which the main thread waits");
    if (state->busy || state->ticks)
        buffer_printf(out, "; %s%s %s", state->busy && state->may_be_freed ? "but " : "",
                      state->worker ? "another thread" : "a child process or a passing thread",
                      state->busy ? "is at work" : "wakes now and then");
    const stack_id site = thread_position(&analysis->job, state->worker)->site;
    if (site)
        phrase_site(out, " in ", analysis->job.session, site, rankset_size(ranks) == 1);
}

static void describe_waiting(struct buffer *out, const struct analysis *analysis,
                             const struct rankset *ranks)
{
    const struct wait *wait = rank_wait(&analysis->ranks, rankset_first(ranks));
    const struct sampled_job *job = &analysis->job;
    struct likeness like = compare_waits(analysis, ranks);
    if (!job->sample->observed_ms && !like.awaited.count)
        buffer_puts(out, verb_for(ranks, "is", "are"));
    else
        buffer_puts(out, verb_for(ranks, "waits", "wait"));
    append_whom(out, analysis, wait, &like);

    if (wait->flags & WAIT_FOR_LOCK) {
        const char *file = session_string(job->session, wait->thread->waits_on);
        buffer_printf(out, " to unlock %s",
                      wait->thread->file_lock_holder ? file : "a shared mutex");
        phrase_site(out, ", in ", job->session, thread_position(job, wait->thread)->site, true);
    } else {
        buffer_puts(out, wait->doubts & DOUBT_POLLS && !sample_uses_c10d(job->sample)
                             ? " by polling with "
                             : " in ");
        words_append_call(out, analysis, wait, like.one_comm);
    }
    append_transfer(out, analysis, wait->needs.items, &like);
    if (wait->doubts & DOUBT_PEER && !like.awaited.count && job->sample->observed_ms &&
        !(wait->doubts & (DOUBT_OPAQUE | DOUBT_OTHER_JOB)))
        buffer_puts(out, "; for whom is unknown");
    append_other_threads(out, analysis, ranks);
    rankset_free(&like.awaited);
}

static void add_row(const struct analysis *analysis, finding_list *findings, const struct row *row)
{
    struct buffer text = {0};
    if (rank_wait(&analysis->ranks, rankset_first(&row->ranks)))
        describe_waiting(&text, analysis, &row->ranks);
    else
        words_describe_others(&text, analysis, &row->ranks);
    uint64_t unnamed = 0;
    const struct rank_state *states = analysis->ranks.states;
    rankset_each (rank, &row->ranks)
        unnamed += states[rank].thread ? states[rank].thread->unnamed_ranks : 0;
    if (unnamed)
        buffer_printf(&text, "; the file counts %s more there, without their numbers",
                      phrase_count(unnamed).text);
    words_add(findings, row->priority ? FINDING_STATE : FINDING_SUSPECT, &row->ranks,
              buffer_take(&text));
}

static void add_left_out(finding_list *findings, const struct row *rows, size_t count)
{
    AUTO_ARRAY id_array members = {0};
    for (size_t i = 0; i < count; i++)
        rankset_each (rank, &rows[i].ranks)
            array_push(&members, rank);
    AUTO_RANKSET ranks = rankset_from_ranks(members.items, members.count);
    words_add(findings, FINDING_STATE, &ranks,
              xasprintf("are in %zu other states, which the tree shows", count));
}

void words_add_rows(const struct analysis *analysis, finding_list *findings)
{
    AUTO_ARRAY row_list rows = group_ranks(analysis);
    spell_out_small_rows(analysis, &rows);
    array_sort(&rows, compare_rows);
    bool too_many = rows.count > LEADING_ROWS + TRAILING_ROWS + 1;
    for (size_t i = 0; i < rows.count; i++)
        if (!too_many || i < LEADING_ROWS || i >= rows.count - TRAILING_ROWS)
            add_row(analysis, findings, &rows.items[i]);
    if (too_many)
        add_left_out(findings, rows.items + LEADING_ROWS,
                     rows.count - LEADING_ROWS - TRAILING_ROWS);
    array_each (row, &rows)
        rankset_free(&row->ranks);
}
