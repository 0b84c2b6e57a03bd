#include "tui/widgets/search.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "tui/term/canvas.h"

#include <stdatomic.h>

/* Of processor time, so that a busy machine does not put a quick search off. */
enum { FRAME_ALLOWANCE_MS = 8 };

struct search_backlog {
    struct search search; /* its own, which gathers the answers */
    struct buffer texts;  /* each with its NUL */
    atomic_bool is_abandoned;
};

static uint64_t key_of(const char *text)
{
    return hash_bytes(0, text, strlen(text));
}

bool search_set(struct search *search, const char *text, struct error *err)
{
    struct pattern *pattern = *text ? pattern_compile_smart_case(text, err) : NULL;
    if (*text && !pattern)
        return error_prefix(err, "bad pattern (a \\ makes a sign literal)");
    search_free(search);
    search->pattern = pattern;
    return true;
}

static void free_pattern_and_answers(struct search *search)
{
    pattern_destroy(search->pattern);
    map_free(&search->answers);
}

void search_free(struct search *search)
{
    if (search->is_handed_over)
        search->backlog->is_abandoned = true;
    else if (search->backlog)
        search_backlog_destroy(search->backlog);
    free_pattern_and_answers(search);
    *search = (struct search){0};
}

static enum match match_in_this_frame(struct search *search, const char *subject)
{
    if (search->backlog)
        return MATCH_LIMIT;
    const int64_t now_ms = clock_thread_ms();
    if (!search->deadline_ms)
        search->deadline_ms = now_ms + FRAME_ALLOWANCE_MS;
    return now_ms > search->deadline_ms ? MATCH_LIMIT
                                        : pattern_match_briefly(search->pattern, subject);
}

static void put_off(struct search *search, const char *subject)
{
    if (!search->backlog) {
        search->backlog = xcalloc(1, sizeof *search->backlog);
        search_set(&search->backlog->search, pattern_text(search->pattern), NULL);
    }
    buffer_append(&search->backlog->texts, subject, strlen(subject) + 1);
}

bool search_matches(struct search *search, const char *subject)
{
    if (!search || !search->pattern || search->ran_away || search->is_handed_over)
        return false;
    const uint64_t key = key_of(subject);
    const uint64_t *known = map_find(&search->answers, key);
    const enum match result = known ? (enum match)(*known) : match_in_this_frame(search, subject);
    if (result == MATCH_LIMIT)
        put_off(search, subject);
    else if (!known)
        *map_slot(&search->answers, key) = result;
    return result == MATCH_YES && !search->backlog;
}

bool search_matches_patiently(struct search *search, const char *subject,
                              struct pattern_timer *timer)
{
    if (!search->pattern || search->ran_away)
        return false;
    const enum match result = pattern_match(search->pattern, subject);
    search->ran_away = result == MATCH_LIMIT || pattern_timer_is_up(timer);
    return result == MATCH_YES;
}

static bool test_text(const char *subject, void *search)
{
    return search_matches(search, subject);
}

bool *search_tree(struct search *search, const struct tree_index *index)
{
    bool *hits = tree_index_match(index, test_text, search);
    if (search->backlog)
        memset(hits, 0, index->tree->nodes.count * sizeof *hits);
    return hits;
}

bool *search_tree_for_view(const struct tree_index *index, const char *pattern, void *search)
{
    struct search *own = search;
    if ((!own->pattern || !text_equal(pattern_text(own->pattern), pattern)) &&
        !search_set(own, pattern, NULL))
        return NULL;
    bool *hits = search_tree(own, index);
    if (!own->backlog && !own->ran_away)
        return hits;
    free(hits);
    return NULL;
}

unsigned search_style(struct search *search, const char *text, unsigned style)
{
    return search_matches(search, text) ? style | STYLE_BOLD | STYLE_UNDERLINE : style;
}

struct search_backlog *search_end_frame(struct search *search)
{
    search->deadline_ms = 0;
    if (!search->backlog || search->is_handed_over)
        return NULL;
    search->is_handed_over = true;
    SWAP(search->answers, search->backlog->search.answers);
    return search->backlog;
}

void search_backlog_match(struct search_backlog *backlog)
{
    struct search *search = &backlog->search;
    struct pattern_timer timer = {0};
    const char *end = backlog->texts.data + backlog->texts.length;
    for (const char *text = backlog->texts.data;
         text < end && !backlog->is_abandoned && !search->ran_away; text += strlen(text) + 1)
        *map_slot(&search->answers, key_of(text)) =
            search_matches_patiently(search, text, &timer) ? MATCH_YES : MATCH_NO;
}

bool search_catch_up(struct search *search, struct search_backlog *backlog)
{
    if (search->backlog != backlog)
        return false;
    SWAP(search->answers, backlog->search.answers);
    search->ran_away = backlog->search.ran_away;
    search->backlog = NULL;
    search->is_handed_over = false;
    return true;
}

void search_backlog_destroy(struct search_backlog *backlog)
{
    free_pattern_and_answers(&backlog->search);
    buffer_free(&backlog->texts);
    free(backlog);
}
