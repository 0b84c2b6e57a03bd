#include "tui/widgets/search.h"

#include "tui/term/canvas.h"

#include <time.h>

enum { TREE_SEARCH_LIMIT_MS = 400, TESTS_PER_CLOCK_READ = 128 };

bool search_set(struct search *search, const char *text, struct error *err)
{
    struct pattern *pattern = *text ? pattern_compile_smart_case(text, err) : NULL;
    if (*text && !pattern)
        return error_prefix(err, "bad pattern (a \\ makes a sign literal)");
    search_free(search);
    search->pattern = pattern;
    return true;
}

void search_free(struct search *search)
{
    pattern_destroy(search->pattern);
    *search = (struct search){0};
}

bool search_matches(struct search *search, const char *subject)
{
    if (!search || !search->pattern || search->ran_away)
        return false;
    enum match result = pattern_match(search->pattern, subject);
    search->ran_away = result == MATCH_LIMIT;
    return result == MATCH_YES;
}

struct tree_search {
    struct search *search;
    unsigned tested;
    int64_t deadline_ms;
};

/* CPU time, so that a busy machine does not turn a good pattern into a bad one. */
static int64_t thread_cpu_ms(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool test_in_time(const char *subject, void *context)
{
    struct tree_search *batch = context;
    if (++batch->tested % TESTS_PER_CLOCK_READ == 0 && thread_cpu_ms() > batch->deadline_ms)
        batch->search->ran_away = true;
    return search_matches(batch->search, subject);
}

bool *search_tree(struct search *search, const struct tree_index *index)
{
    struct tree_search batch = {search, 0, thread_cpu_ms() + TREE_SEARCH_LIMIT_MS};
    return tree_index_match(index, test_in_time, &batch);
}

bool *search_tree_once(const struct tree_index *index, const char *pattern)
{
    struct search search = {0};
    struct error err;
    bool *hits = search_set(&search, pattern, &err) ? search_tree(&search, index) : NULL;
    search_free(&search);
    return hits;
}

unsigned search_style(struct search *search, const char *text, unsigned style)
{
    return search_matches(search, text) ? style | STYLE_BOLD | STYLE_UNDERLINE : style;
}
