#include "formats/read/dump/dump.h"

#include "base/text.h"
#include "formats/read/dump/patterns.h"
#include "session/absorb.h"

#include <ctype.h>

/* Numbers that start this high are taken for pids or job ids, unless the name says "rank". */
enum { LEAST_PID = 1024, MOST_FIELDS = 8 };
enum { HAS_ZERO = 2 }; /* its weight in a likelihood */

/* A file that holds one process, so that its name may give the rank. */
struct ranked_file {
    const char *path;
    uint32_t pid;      /* of its process; 0 if not known */
    bool holds_many;   /* processes that nothing shows to be the same one */
    bool holds_others; /* processes with different pids */
    uint32_t rank;     /* the result */
};

enum file_ranks {
    FILE_RANKS_NONE,
    FILE_RANKS_DOUBTFUL, /* no file has number 0, or another field would fit as well */
    FILE_RANKS_LIKELY,
};

static bool all_say_rank(struct ranked_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct line_match match;
        if (files[i].holds_others ||
            !dump_match(PATTERN_RANK_IN_NAME, text_basename(files[i].path), &match))
            return false;
        if (files[i].holds_many && match.end[0] == '-' && isdigit((unsigned char)match.end[1]))
            return false;
        files[i].rank = (uint32_t)match_number(&match, 1, 10);
        /* A lone r may as well be a rack or a run: it has to tell the files apart. */
        const bool lone_r = match.groups[0].length == match.groups[1].length + 1;
        if (files[i].rank >= SESSION_MAX_RANKS ||
            (lone_r && i > 0 && files[i].rank == files[0].rank))
            return false;
    }
    return true;
}

/* Where the number that is `field` from the end starts, or NULL. */
static const char *find_field(const char *path, int field)
{
    for (const char *at = path + strlen(path); at-- > path;)
        if (isdigit((unsigned char)*at) && (at == path || !isdigit((unsigned char)at[-1])) &&
            field-- == 0)
            return at;
    return NULL;
}

static bool names_something_else(const char *path, const char *number)
{
    static const char *const words[] = {"node",    "host",  "nid", "cn",  "gpu",  "cpu",
                                        "compute", "login", "pid", "job", "slurm"};
    const char *end = number - (number > path && strchr("._-", number[-1]));
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if ((size_t)(end - path) >= strlen(words[i]) &&
            strncasecmp(end - strlen(words[i]), words[i], strlen(words[i])) == 0)
            return true;
    return false;
}

static bool field_is_rank(struct ranked_file *files, size_t count, int field)
{
    struct map seen = {0};
    uint64_t lowest = UINT64_MAX;
    size_t usable = 0;
    size_t pids = 0;
    for (size_t i = 0; i < count; i++) {
        const char *at = find_field(files[i].path, field);
        const uint64_t number = at ? strtoull(at, NULL, 10) : UINT64_MAX;
        usable += number < SESSION_MAX_RANKS && !names_something_else(files[i].path, at) &&
                  !files[i].holds_many && (*map_slot(&seen, number))++ == 0;
        pids += number && number == files[i].pid;
        lowest = number < lowest ? number : lowest;
        files[i].rank = (uint32_t)number;
    }
    map_free(&seen);
    return usable == count && pids < count && lowest < LEAST_PID;
}

/* With nothing to compare it to, only a name such as bt.3.txt or 3.txt will do. */
static bool has_one_plain_number(const char *path)
{
    const char *name = text_basename(path);
    const char *number = find_field(name, 0);
    return number && !find_field(name, 1) && (number == name || strchr("._-", number[-1]));
}

/* A job's ranks start at 0, and a number that is glued to letters is more often part of a name. */
static int likelihood(const struct ranked_file *files, size_t count, int field)
{
    bool has_zero = false;
    for (size_t i = 0; i < count; i++)
        has_zero |= files[i].rank == 0;
    const char *number = find_field(files->path, field);
    const bool stands_alone = (number == files->path || !isalpha((unsigned char)number[-1])) &&
                              !isalpha((unsigned char)number[strspn(number, "0123456789")]);
    return 1 + HAS_ZERO * has_zero + stands_alone;
}

static bool field_agrees(const struct ranked_file *files, size_t count, int field)
{
    for (size_t i = 0; i < count; i++)
        if (strtoull(find_field(files[i].path, field), NULL, 10) != files[i].rank)
            return false;
    return true;
}

/* Either every name says "rank N", or one field of the names differs between all of them and does
 * not look like a pid or a host. */
static enum file_ranks file_ranks_find(struct ranked_file *files, size_t count)
{
    if (all_say_rank(files, count))
        return FILE_RANKS_LIKELY;
    if (count == 1 && !has_one_plain_number(files->path))
        return FILE_RANKS_NONE;
    int best_field = 0;
    int best = 0;
    bool has_rival = false;
    for (int field = 0; field < (count == 1 ? 1 : MOST_FIELDS); field++) {
        const int score = field_is_rank(files, count, field) ? likelihood(files, count, field) : 0;
        if (score > best) {
            best = score;
            best_field = field;
            has_rival = false;
        } else if (score > 0 && score == best) {
            has_rival |= !field_agrees(files, count, best_field);
        }
    }
    if (best == 0 || !field_is_rank(files, count, best_field))
        return FILE_RANKS_NONE;
    return best > HAS_ZERO && !has_rival ? FILE_RANKS_LIKELY : FILE_RANKS_DOUBTFUL;
}

enum { NOTE_RANKS_WIDTH = 40, QUOTED_BYTES = 100 };

/* In a core, gdb's thread 1 is the one that crashed, so the frames count for more. */
static int main_score(const struct dump_process *process, const struct dump_thread *thread)
{
    return 4 * thread->has_main + 2 * (thread->tid && thread->tid == process->label.pid) +
           (thread->number <= 1);
}

/* NULL if the process has no thread. */
static const struct dump_thread *dump_main_thread(const struct dump_process *process)
{
    const struct dump_thread *best = NULL;
    array_each (thread, &process->threads)
        if (!best || main_score(process, thread) > main_score(process, best))
            best = thread;
    return best;
}

static rankset_id one_rank(struct dump *dump, uint32_t rank)
{
    AUTO_RANKSET set = {0};
    rankset_add(&set, rank);
    return session_add_rankset(dump->import.session, &set);
}

/* With `thread apply all -ascending`, the threads after the first looked like a new process. */
static void rejoin_threads(struct dump *dump)
{
    array_each (process, &dump->processes) {
        bool has_first = !process->split_from;
        array_each (thread, &process->threads)
            has_first |= thread->number <= 1 || thread->has_main;
        if (has_first || process->threads.items[0].number > array_last(&process->threads)->number)
            continue;
        array_each (thread, &process->threads)
            array_push(&dump->processes.items[process->split_from - 1].threads, *thread);
        array_free(&process->threads);
        process->label = (struct dump_label){0};
    }
}

static bool is_present(const struct dump_process *process)
{
    return process->threads.count > 0 || process->label.failure || process->label.ranks;
}

static void settle_pids(struct dump *dump)
{
    bool counts_from_zero = false;
    array_each (process, &dump->processes)
        counts_from_zero |= process->label.numbered == 1;
    array_each (process, &dump->processes) {
        struct dump_label *label = &process->label;
        const bool is_rank = counts_from_zero && label->numbered <= SESSION_MAX_RANKS;
        if (label->numbered && is_rank && !label->ranks)
            label->ranks = one_rank(dump, label->numbered - 1);
        if (label->numbered && !is_rank && !label->pid)
            label->pid = label->numbered - 1;
        const struct dump_thread *thread = dump_main_thread(process);
        const uint32_t pid = thread ? thread->tid : 0;
        if (pid && label->pid && pid != label->pid && !label->is_certain)
            *label = (struct dump_label){0};
        label->pid = label->pid ? label->pid : pid;
        const uint64_t *rank = map_find(&dump->rank_of_pid, label->pid);
        if (!label->ranks && rank && *rank != DUMP_CONFLICT)
            label->ranks = one_rank(dump, (uint32_t)*rank - 1);
    }
}

static bool needs_rank(const struct dump_process *process)
{
    return is_present(process) && !process->label.ranks;
}

static enum file_ranks rank_by_file_names(struct dump *dump)
{
    AUTO_FREE struct ranked_file *files = xcalloc(dump->files.count, sizeof *files);
    AUTO_FREE size_t *slots = xcalloc(dump->files.count, sizeof *slots); /* index + 1 into files */
    size_t count = 0;
    array_each (process, &dump->processes) {
        if (!needs_rank(process))
            continue;
        size_t *slot = &slots[process->file];
        const uint32_t pid = process->label.pid;
        if (!*slot) {
            files[count] =
                (struct ranked_file){.path = dump->files.items[process->file], .pid = pid};
            *slot = ++count;
            continue;
        }
        struct ranked_file *file = &files[*slot - 1];
        file->holds_many |= !pid || pid != file->pid;
        file->holds_others |= pid && file->pid && pid != file->pid;
    }
    const enum file_ranks found = count ? file_ranks_find(files, count) : FILE_RANKS_NONE;
    array_each (process, &dump->processes)
        if (found && needs_rank(process))
            process->label.ranks = one_rank(dump, files[slots[process->file] - 1].rank);
    return found;
}

/* Gives the lowest unused ranks. One pid in one file is one process, seen more than once. */
static struct rankset rank_by_order(struct dump *dump)
{
    struct session *session = dump->import.session;
    AUTO_RANKSET used = {0};
    array_each (row, &session->samples.items[0].threads) /* padb's */
        rankset_add(&used, row->rank);
    array_each (process, &dump->processes) {
        const struct rankset ranks = session_rankset(session, process->label.ranks);
        rankset_add_set(&used, &ranks);
    }
    struct rankset given = {0};
    struct map seen = {0};
    uint32_t next = 0;
    array_each (process, &dump->processes) {
        if (!needs_rank(process))
            continue;
        const struct dump_label *label = &process->label;
        uint64_t *known = map_slot(&seen, map_key(process->file ^ label->host << 16, label->pid));
        while (rankset_contains(&used, next))
            next++;
        if (!*known || !label->pid) {
            rankset_add(&given, next);
            *known = one_rank(dump, next++);
        }
        process->label.ranks = (rankset_id)*known;
    }
    map_free(&seen);
    return given;
}

static void give_ranks(struct dump *dump)
{
    struct session *session = dump->import.session;
    bool from_dump = false;
    array_each (process, &dump->processes)
        from_dump |= process->label.ranks && process->threads.count > 0;
    if (from_dump)
        session_add_note(session, "ranks are taken from the dump");
    const enum file_ranks found = rank_by_file_names(dump);
    if (found) {
        session_add_note(session, "%sranks are taken from the file names%s",
                         from_dump ? "the other " : "",
                         found == FILE_RANKS_DOUBTFUL
                             ? " and may not be the MPI ranks; a name such as rank3.txt is sure"
                             : "");
        return;
    }
    AUTO_RANKSET given = rank_by_order(dump);
    AUTO_FREE char *text = rankset_text(&given, NOTE_RANKS_WIDTH);
    if (given.count > 0)
        session_add_note(session,
                         "%s numbered in the order read (%s) and may not be the MPI ranks; put a "
                         "line such as 'Rank 3:' before each",
                         from_dump ? "stacks that name no rank are" : "ranks are", text);
}

static struct thread_row row_of(const struct dump_thread *thread, uint16_t flags)
{
    flags |= thread->cut_short ? THREAD_CUT_SHORT : 0;
    return (struct thread_row){
        .tid = thread->tid, .stack = thread->stack, .flags = flags, .name = thread->name};
}

static bool import_process(struct dump *dump, const struct dump_process *process,
                           struct map *times_seen, struct error *err)
{
    struct session *session = dump->import.session;
    const struct dump_label *label = &process->label;
    const struct rankset ranks = session_rankset(session, label->ranks);
    const struct dump_thread *main_thread = dump_main_thread(process);
    if (rankset_size(&ranks) == 1 && (label->pid || label->host) &&
        rankset_first(&ranks) < SESSION_MAX_RANKS)
        array_push(&session->ranks, (struct rank_row){.rank = rankset_first(&ranks),
                                                      .host = label->host,
                                                      .pid = label->pid});
    if (!main_thread) {
        AUTO_FREE char *why = xasprintf("the dump has no stack%s%s", label->failure ? ": " : "",
                                        session_string(session, label->failure));
        return import_problem(&dump->import, &ranks, why, err);
    }
    const size_t sample = (*map_slot(times_seen, rankset_first(&ranks)))++;
    if (sample >= SESSION_MAX_SAMPLES)
        return error_set(err, ERROR_FORMAT, "rank %u has more than the limit of %d samples",
                         rankset_first(&ranks), SESSION_MAX_SAMPLES);
    bool added =
        import_threads(&dump->import, sample, &ranks, row_of(main_thread, THREAD_MAIN), err);
    array_each (thread, &process->threads)
        if (added && thread != main_thread)
            added = import_threads(&dump->import, sample, &ranks, row_of(thread, 0), err);
    return added;
}

/* A stripped program's stacks end in unnamed frames; any other stack without main lost its end. */
static void note_short_stacks(struct dump *dump)
{
    struct session *session = dump->import.session;
    AUTO_ARRAY id_array short_ranks = {0};
    array_each (process, &dump->processes) {
        const struct dump_thread *thread = dump_main_thread(process);
        if (!thread || thread->has_main)
            continue;
        stack_id outermost = thread->stack;
        while (session_stack(session, outermost)->caller)
            outermost = session_stack(session, outermost)->caller;
        const char *name =
            session_string(session, session_stack_frame(session, outermost)->function);
        const struct rankset ranks = session_rankset(session, process->label.ranks);
        if (*name && !text_equal(name, "??"))
            array_push(&short_ranks, rankset_first(&ranks));
    }
    AUTO_RANKSET ranks = rankset_from_ranks(short_ranks.items, short_ranks.count);
    AUTO_FREE char *text = rankset_text(&ranks, NOTE_RANKS_WIDTH);
    if (ranks.count > 0)
        session_add_note(session,
                         "no stack of rank%s %s reaches main, so the dump may be cut short",
                         text_plural(rankset_size(&ranks)), text);
}

void dump_count_unread(struct dump *dump, const char *line)
{
    if (dump->unread_count++ == 0)
        dump->first_unread = xstrndup(line, QUOTED_BYTES);
}

void dump_describe_unread(struct buffer *out, const struct dump *dump)
{
    if (dump->unread_count == 1)
        buffer_printf(out, "1 line looks like a frame and was not understood: '%s'",
                      dump->first_unread);
    else if (dump->unread_count > 1)
        buffer_printf(out, "%zu lines look like frames and were not understood, the first '%s'",
                      dump->unread_count, dump->first_unread);
}

static bool is_traceback(const struct dump_process *process)
{
    return process->threads.count && process->threads.items[0].form == TRACE_TRACEBACK;
}

/* Beside stacks that a tool took, a traceback is the program's output, and may be long past. */
static void drop_tracebacks_among_stacks(struct dump *dump)
{
    size_t count = 0;
    bool has_stacks = dump->has_tree;
    array_each (process, &dump->processes) {
        count += is_traceback(process);
        has_stacks |= process->threads.count && !is_traceback(process);
    }
    if (!count || !has_stacks)
        return;
    array_each (process, &dump->processes) {
        if (is_traceback(process)) {
            array_free(&process->threads);
            process->label = (struct dump_label){0};
        }
    }
    session_add_note(dump->import.session, "left out: %zu Python traceback%s among the stacks",
                     count, text_plural(count));
}

struct session *dump_finish(void *state, const string_list *empty_files, struct error *err)
{
    (void)empty_files; /* they are processes already */
    struct dump *dump = state;
    struct session *session = dump->import.session;
    if (dump->thread_count == 0 && !dump->has_tree) {
        const string_id failure = dump->processes.items[0].label.failure;
        error_set(err, ERROR_FORMAT,
                  "no stack was found in it%s%s; take the stacks again, or run ranktree on the job",
                  failure ? ": " : "", session_string(session, failure));
        return NULL;
    }
    rejoin_threads(dump);
    drop_tracebacks_among_stacks(dump);
    settle_pids(dump);
    give_ranks(dump);
    AUTO_BUFFER unread = {0};
    dump_describe_unread(&unread, dump);
    if (unread.length)
        session_add_note(session, "%s", unread.data);
    note_short_stacks(dump);
    struct map times_seen = {0};
    bool added = true;
    array_each (process, &dump->processes)
        added = added && (!is_present(process) || import_process(dump, process, &times_seen, err));
    map_free(&times_seen);
    if (!added)
        return NULL;
    if (session->samples.count > 1)
        session_add_note(
            session,
            "a rank appears up to %zu times, so each time is a sample, and the tree merges them",
            session->samples.count);
    /* Ranks may appear unequally often, so only all the samples together show every one. */
    session->job.merged_samples = (uint32_t)session->samples.count;
    import_finish(&dump->import);
    dump->import.session = NULL;
    return session;
}

void dump_free(void *state)
{
    struct dump *dump = state;
    array_each (process, &dump->processes)
        array_free(&process->threads);
    array_free(&dump->processes);
    string_list_free(&dump->files);
    map_free(&dump->rank_of_pid);
    free(dump->first_unread);
    session_destroy(dump->import.session);
}
