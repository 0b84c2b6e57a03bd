#include "tree/view/state.h"

#include "base/text.h"

#include <inttypes.h>
#include <strings.h>

enum { HISTORY_LIMIT = 1000 };

enum field_type { FIELD_NUMBER, FIELD_TEXT, FIELD_NAME };

#define FIELD(type, member) #member, type, offsetof(struct view_state, member)

/* The cursor comes last, so that what precedes it can be compared alone. */
static const struct field {
    const char *name;
    enum field_type type;
    size_t offset;
} fields[] = {
    {FIELD(FIELD_NUMBER, detail)},
    {FIELD(FIELD_NUMBER, threads)},
    {FIELD(FIELD_NUMBER, idle_threads)},
    {FIELD(FIELD_NUMBER, startup)},
    {FIELD(FIELD_NUMBER, first_sample)},
    {FIELD(FIELD_NUMBER, last_sample)},
    {FIELD(FIELD_TEXT, ranks)},
    {FIELD(FIELD_TEXT, hosts)},
    {FIELD(FIELD_TEXT, models)},
    {FIELD(FIELD_NAME, focus)},
    {FIELD(FIELD_NUMBER, depth_limit)},
    {FIELD(FIELD_NUMBER, split_limit)},
    {FIELD(FIELD_NUMBER, joined)},
    {FIELD(FIELD_NUMBER, all_runs_open)},
    {FIELD(FIELD_TEXT, keep)},
    {FIELD(FIELD_NUMBER, process_column)},
    {FIELD(FIELD_NUMBER, process_inverted)},
    {FIELD(FIELD_TEXT, process_filter)},
    {FIELD(FIELD_NUMBER, stacked)},
    {FIELD(FIELD_NUMBER, traversal)},
    {FIELD(FIELD_NUMBER, step)},
    {FIELD(FIELD_NAME, cursor)},
};

static const char *const mark_words[MARK_KIND_COUNT] = {"fold", "open", "hide", "open_run"};

static void format_name(struct buffer *out, const char *word, const struct node_name *name)
{
    if (name->exact)
        buffer_printf(out, "%s %" PRIx64 " %" PRIx64 " %" PRIx32 "\n", word, name->exact,
                      name->functions, name->detail);
}

void view_state_format(const struct view_state *state, struct buffer *out)
{
    buffer_puts(out, "view 1\n");
    array_each (mark, &state->marks)
        format_name(out, mark_words[mark->kind], &mark->name);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        const void *value = (const char *)state + field->offset;
        if (field->type == FIELD_NAME)
            format_name(out, field->name, value);
        else if (field->type == FIELD_NUMBER && *(const uint32_t *)value)
            buffer_printf(out, "%s %u\n", field->name, *(const uint32_t *)value);
        else if (field->type == FIELD_TEXT && *(char *const *)value)
            buffer_printf(out, "%s %s\n", field->name, *(char *const *)value);
    }
}

static struct node_name parse_name(char *text)
{
    struct node_name name = {0};
    name.exact = strtoull(text, &text, 16);
    name.functions = strtoull(text, &text, 16);
    name.detail = (uint32_t)strtoul(text, &text, 16);
    return name;
}

static void parse_line(struct view_state *state, const char *word, char *text)
{
    for (enum mark_kind kind = 0; kind < MARK_KIND_COUNT; kind++)
        if (text_equal(word, mark_words[kind]))
            array_push(&state->marks, (struct view_mark){parse_name(text), kind});
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        void *value = (char *)state + field->offset;
        uint64_t number = 0;
        if (!text_equal(word, field->name))
            continue;
        if (field->type == FIELD_NAME)
            *(struct node_name *)value = parse_name(text);
        else if (field->type == FIELD_TEXT)
            view_state_set_text(value, text);
        else if (text_to_number(text, INT32_MAX, &number))
            *(uint32_t *)value = (uint32_t)number;
    }
}

void view_state_parse(struct view_state *state, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    struct view_state parsed = {0};
    for (char *rest = copy; rest;) {
        char *value = strsep(&rest, "\n");
        const char *word = strsep(&value, " ");
        if (value)
            parse_line(&parsed, word, value);
    }
    if (parsed.traversal >= TRAVERSAL_COUNT)
        parsed.traversal = TRAVERSAL_NONE;
    view_state_free(state);
    *state = parsed;
}

static bool same_text(const char *a, const char *b)
{
    return text_equal(a ? a : "", b ? b : "");
}

bool view_state_same_tree(const struct view_state *a, const struct view_state *b)
{
    return a->detail == b->detail && a->threads == b->threads && a->startup == b->startup &&
           a->idle_threads == b->idle_threads && a->first_sample == b->first_sample &&
           a->last_sample == b->last_sample && same_text(a->ranks, b->ranks) &&
           same_text(a->hosts, b->hosts) && same_text(a->models, b->models);
}

void view_state_copy(struct view_state *copy, const struct view_state *state)
{
    AUTO_BUFFER text = {0};
    view_state_format(state, &text);
    view_state_parse(copy, buffer_text(&text));
}

void view_state_set_text(char **field, const char *text)
{
    char *copy = text && *text ? xstrndup(text, strcspn(text, "\n")) : NULL;
    free(*field);
    *field = copy;
}

static const char rule_letters[] = {[RULE_SHOW] = 's', [RULE_CUT] = 'c', [RULE_HIDE] = 'h'};

/* Steps through the entries of view_state.models: a letter, a name, and a tab. */
static const char *next_entry(const char *entry)
{
    entry += strcspn(entry, "\t");
    return entry + (*entry == '\t');
}

static bool entry_names(const char *entry, const char *name)
{
    size_t length = strcspn(entry + 1, "\t");
    return length == strcspn(name, "\t") && strncasecmp(entry + 1, name, length) == 0;
}

enum frame_rule view_state_rule(const struct view_state *state, const char *name)
{
    for (const char *entry = state->models; entry && *entry; entry = next_entry(entry))
        if (entry_names(entry, name))
            return *entry == rule_letters[RULE_HIDE] ? RULE_HIDE : RULE_CUT;
    return RULE_SHOW;
}

void view_state_set_rule(struct view_state *state, const char *name, enum frame_rule rule)
{
    AUTO_BUFFER text = {0};
    if (view_state_rule(state, name) == rule)
        return;
    for (const char *entry = state->models; entry && *entry; entry = next_entry(entry))
        if (!entry_names(entry, name))
            buffer_printf(&text, "%.*s\t", (int)strcspn(entry, "\t"), entry);
    if (rule != RULE_SHOW)
        buffer_printf(&text, "%c%.*s\t", rule_letters[rule], (int)strcspn(name, "\t"), name);
    view_state_set_text(&state->models, buffer_text(&text));
}

void view_state_append_models(struct buffer *out, const struct view_state *state,
                              enum frame_rule rule, const char *except)
{
    const char *gap = "";
    for (const char *entry = state->models; entry && *entry; entry = next_entry(entry)) {
        AUTO_FREE char *name = xstrndup(entry + 1, strcspn(entry + 1, "\t"));
        if (*entry == rule_letters[rule] && strcmp(name, except) != 0) {
            buffer_printf(out, "%s%s", gap, name);
            gap = ", ";
        }
    }
}

void view_state_unfold(struct view_state *state)
{
    array_free(&state->marks);
    view_state_set_text(&state->keep, NULL);
    state->focus = (struct node_name){0};
    state->depth_limit = state->split_limit = 0;
    state->traversal = TRAVERSAL_NONE;
    state->step = 0;
}

void view_state_free(struct view_state *state)
{
    free(state->ranks);
    free(state->hosts);
    free(state->models);
    free(state->keep);
    free(state->process_filter);
    array_free(&state->marks);
    *state = (struct view_state){0};
}

static size_t length_without_cursor(const char *text)
{
    const char *cursor = strstr(text, "\ncursor ");
    return cursor ? (size_t)(cursor - text) + 1 : strlen(text);
}

void view_history_record(struct view_history *history, const char *before,
                         const struct view_state *state)
{
    string_list *past = &history->past;
    AUTO_BUFFER now = {0};
    view_state_format(state, &now);
    size_t length = length_without_cursor(before);
    if (length == length_without_cursor(now.data) && memcmp(before, now.data, length) == 0)
        return;
    if (past->count == HISTORY_LIMIT) {
        free(past->items[0]);
        memmove(past->items, past->items + 1, --past->count * sizeof *past->items);
    }
    array_push(past, xstrdup(before));
    string_list_free(&history->future);
}

static bool history_step(string_list *from, string_list *to, struct view_state *state)
{
    if (!from->count)
        return false;
    struct buffer now = {0};
    view_state_format(state, &now);
    array_push(to, buffer_take(&now));
    AUTO_FREE char *text = from->items[--from->count];
    view_state_parse(state, text);
    return true;
}

bool view_history_undo(struct view_history *history, struct view_state *state)
{
    return history_step(&history->past, &history->future, state);
}

bool view_history_redo(struct view_history *history, struct view_state *state)
{
    return history_step(&history->future, &history->past, state);
}

void view_history_free(struct view_history *history)
{
    string_list_free(&history->past);
    string_list_free(&history->future);
}
