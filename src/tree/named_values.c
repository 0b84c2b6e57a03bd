#include "tree/named_values.h"

#include "base/text.h"
#include "session/value_path.h"

enum { RANKS_WIDTH = 40, OTHER_SCOPES_MAX = 3 };

typedef ARRAY(struct variable_source) source_list;

struct finder {
    const struct tree *tree;
    const struct sample *sample;
    source_list sources; /* those of each rank come nearest first */
};

/* A session of 0.1.0 has only the frame. */
static string_id scope_of(const struct session *session, const struct variable_row *row)
{
    return row->scope ? row->scope : session_stack_frame(session, row->stack)->function;
}

static bool takes_thread(const struct finder *finder, const struct variable_row *row)
{
    if (!row->tid)
        return true;
    rows_each (thread, &finder->sample->threads, row->rank)
        if (thread->tid == row->tid)
            return tree_takes_thread(finder->tree, finder->sample, thread);
    return false;
}

/* Another thread speaks only for a rank whose shown threads lack the name. */
static void add_answers(struct finder *finder, string_id query, const struct variable_row **refusal)
{
    array_each (process, &finder->sample->processes) {
        const size_t before = finder->sources.count;
        for (int pass = 0; pass < 2 && finder->sources.count == before; pass++) {
            rows_each (row, &finder->sample->answers, process->rank) {
                if (row->query != query || !tree_takes_rank(finder->tree, row->rank))
                    continue;
                if (row->kind != VALUE_UNKNOWN_NAME && (pass == 1 || takes_thread(finder, row)))
                    array_push(&finder->sources, (struct variable_source){row, row->rank});
                else if (row->kind == VALUE_UNKNOWN_NAME &&
                         (!*refusal || row->number > (*refusal)->number))
                    *refusal = row;
            }
        }
    }
}

static char *without_scope(const char *name, const struct value_path *path)
{
    AUTO_FREE char *copy = xstrdup(name);
    const char *trimmed = text_trim(copy);
    return xstrdup(path->scope && *trimmed != '*' ? trimmed + strlen(path->scope) + 2 : trimmed);
}

/* "a->b", "a%b" and "a.b" are the same to a user. */
static bool same_spelling(const char *a, const char *b)
{
    for (; *a && *b; a++, b++) {
        a += text_starts_with(a, "->");
        b += text_starts_with(b, "->");
        if (*a != *b && !(strchr(".>%", *a) && strchr(".>%", *b)))
            return false;
    }
    return *a == *b;
}

static void add_unasked(struct finder *finder, const variable_table *rows, const char *name)
{
    const struct session *session = finder->tree->session;
    struct value_path path;
    AUTO_FREE char *bare = value_path_parse(name, &path, NULL) ? without_scope(name, &path) : NULL;
    array_each (row, rows) {
        if (!bare || !same_spelling(bare, session_string(session, row->name)) ||
            !value_path_allows_scope(&path, session_string(session, scope_of(session, row)),
                                     false) ||
            !takes_thread(finder, row))
            continue;
        const struct rankset own = {&(struct rank_range){row->rank, row->rank}, 1, 0};
        const struct rankset ranks = row->ranks ? session_rankset(session, row->ranks) : own;
        rankset_each (rank, &ranks)
            if (rank < session_job_size(session) && tree_takes_rank(finder->tree, rank))
                array_push(&finder->sources, (struct variable_source){row, rank});
    }
    value_path_free(&path);
}

struct candidate {
    string_id scope;
    source_list sources;
    uint32_t readable;
    size_t order;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->readable != b->readable)
        return COMPARE(b->readable, a->readable);
    return a->sources.count != b->sources.count ? COMPARE(b->sources.count, a->sources.count)
                                                : COMPARE(a->order, b->order);
}

/* Of a recursion, the innermost call counts. */
static void add_source(struct candidate *candidate, struct variable_source source)
{
    const struct variable_source *last =
        candidate->sources.count ? array_last(&candidate->sources) : NULL;
    if (last && last->rank == source.rank && last->row->tid == source.row->tid)
        return;
    array_push(&candidate->sources, source);
    candidate->readable += source.row->kind != VALUE_UNAVAILABLE;
}

static int compare_sources(const void *left, const void *right)
{
    const struct variable_source *a = left;
    const struct variable_source *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->row, b->row);
}

static struct merged_variable merge_by_scope(const struct session *session,
                                             const source_list *sources)
{
    AUTO_ARRAY ARRAY(struct candidate) candidates = {0};
    array_each (source, sources) {
        const string_id scope = scope_of(session, source->row);
        size_t at = 0;
        while (at < candidates.count && candidates.items[at].scope != scope)
            at++;
        if (at == candidates.count)
            array_push(&candidates, (struct candidate){.scope = scope, .order = at});
        add_source(&candidates.items[at], *source);
    }
    array_sort(&candidates, compare_candidates);
    struct merged_variable variable = {0};
    AUTO_RANKSET covered = {0};
    array_each (candidate, &candidates) {
        struct variable_scope scope = {.name = session_string(session, candidate->scope)};
        array_each (source, &candidate->sources) {
            if (!rankset_contains(&covered, source->rank)) {
                array_push(&variable.sources, *source);
                rankset_add(&scope.ranks, source->rank);
            }
        }
        rankset_add_set(&covered, &scope.ranks);
        if (candidate->readable > 0 || !rankset_is_empty(&scope.ranks))
            array_push(&variable.scopes, scope);
        array_free(&candidate->sources);
    }
    variable_merge_sources(session, &variable);
    return variable;
}

/* In the order in which their names first come. Frees `sources`. */
static merged_variables merge_by_name(const struct session *session, source_list *sources,
                                      bool is_pattern)
{
    AUTO_ARRAY ARRAY(source_list) groups = {0};
    struct map by_name = {0};
    array_sort(sources, compare_sources);
    array_each (source, sources) {
        uint64_t *number = map_slot(&by_name, is_pattern ? source->row->name : 0);
        if (!*number) {
            array_push(&groups, (source_list){0});
            *number = groups.count;
        }
        array_push(&groups.items[*number - 1], *source);
    }
    merged_variables variables = {0};
    array_each (group, &groups) {
        array_push(&variables, merge_by_scope(session, group));
        array_free(group);
    }
    map_free(&by_name);
    array_free(sources);
    return variables;
}

static string_id find_string(const struct session *session, const char *text)
{
    return intern_find(&session->pools[POOL_STRING], text, strlen(text));
}

static struct rankset ranks_lacking(const struct finder *finder)
{
    AUTO_ARRAY id_array ranks = {0};
    array_each (source, &finder->sources)
        array_push(&ranks, source->rank);
    AUTO_RANKSET having = rankset_from_ranks(ranks.items, ranks.count);
    struct rankset lacking = {0};
    array_each (process, &finder->sample->processes)
        if (!process->problem && tree_takes_rank(finder->tree, process->rank) &&
            !rankset_contains(&having, process->rank))
            rankset_add(&lacking, process->rank);
    return lacking;
}

struct named_values named_values_find(const struct tree *tree, const char *name)
{
    const struct session *session = tree->session;
    const string_id query = find_string(session, name);
    struct finder finder = {.tree = tree};
    const struct variable_row *refusal = NULL;
    for (size_t i = tree->options.first_sample + tree->options.sample_count;
         i > 0 && !refusal && finder.sources.count == 0; i--) {
        finder.sample = &session->samples.items[i - 1];
        if (query)
            add_answers(&finder, query, &refusal);
        if (!refusal && finder.sources.count == 0)
            add_unasked(&finder, &finder.sample->variables, name);
        if (!refusal && finder.sources.count == 0)
            add_unasked(&finder, &finder.sample->counters, name);
    }
    if (finder.sources.count == 0)
        return (struct named_values){.sample = finder.sample,
                                     .refusal =
                                         refusal ? session_string(session, refusal->value) : NULL};
    struct named_values values = {.sample = finder.sample, .lacking = ranks_lacking(&finder)};
    values.variables = merge_by_name(session, &finder.sources, text_ends_with(name, "*"));
    return values;
}

void named_values_free(struct named_values *values)
{
    merged_variables_free(&values->variables);
    rankset_free(&values->lacking);
}

void variable_append_scopes(struct buffer *out, const struct merged_variable *variable)
{
    size_t used = 0;
    array_each (scope, &variable->scopes)
        used += !rankset_is_empty(&scope->ranks);
    const char *joint = "";
    array_each (scope, &variable->scopes) {
        if (rankset_is_empty(&scope->ranks))
            continue;
        buffer_printf(out, "%s%s%s", joint, *scope->name ? "in " : "global", scope->name);
        if (used > 1) {
            buffer_printf(out, " on rank%s ", text_plural(rankset_size(&scope->ranks)));
            rankset_format(out, &scope->ranks, RANKS_WIDTH);
        }
        joint = ", ";
    }
    size_t others = 0;
    array_each (scope, &variable->scopes)
        if (rankset_is_empty(&scope->ranks) && others++ < OTHER_SCOPES_MAX)
            buffer_printf(out, "%s%s::%s", others == 1 ? "; there is also " : ", ", scope->name,
                          variable->name);
}

static int compare_numbers(const void *left, const void *right, void *context)
{
    const struct merged_value *values = context;
    return COMPARE(value_number(values[*(const uint32_t *)left].row),
                   value_number(values[*(const uint32_t *)right].row));
}

id_array variable_progress_order(const struct merged_variable *variable)
{
    id_array order = {0};
    for (uint32_t i = 0; i < variable->values.count; i++)
        if (value_is_number(variable->values.items[i].row))
            array_push(&order, i);
    if (order.count > 1)
        qsort_r(order.items, order.count, sizeof *order.items, compare_numbers,
                variable->values.items);
    return order;
}

static bool is_part_of(const struct session *session, const struct variable_row *part,
                       const struct variable_row *whole)
{
    if (whole->stack)
        return part->tid == whole->tid &&
               stacks_have_same_calls(session, part->stack, whole->stack);
    return part->scope == whole->scope && (!whole->tid || part->tid == whole->tid);
}

merged_variables variable_parts(const struct session *session, const struct sample *sample,
                                const struct merged_variable *whole)
{
    AUTO_FREE char *pattern = value_path_of_parts(whole->name);
    const string_id query = find_string(session, pattern);
    source_list sources = {0};
    array_each (source, &whole->sources)
        rows_each (row, &sample->answers, source->rank)
            if (query && row->query == query && row->kind != VALUE_UNKNOWN_NAME &&
                row->name != source->row->name && is_part_of(session, row, source->row))
                array_push(&sources, (struct variable_source){row, source->rank});
    return merge_by_name(session, &sources, true);
}
