#include "models/models.h"

#include "tree/label.h"

#include <string.h>
#include <strings.h>

struct model *models_find(const struct models *models, const char *name)
{
    array_each (model, &models->list)
        if (strcasecmp(model->name, name) == 0)
            return model;
    return NULL;
}

struct model *models_get(struct models *models, const char *name)
{
    struct model *model = models_find(models, name);
    return model ? model : array_push(&models->list, (struct model){.name = xstrdup(name)});
}

#define PYTORCH_MODEL "PyTorch"

void models_set_default_cuts(struct models *models, enum frame_rule rule)
{
    models_get(models, "MPI")->rule = rule;
    struct model *pytorch = models_find(models, PYTORCH_MODEL);
    if (pytorch)
        pytorch->rule = rule;
}

const char *models_unused_default(const struct session *session)
{
    for (module_id id = 1; session && id < session_pool_limit(session, POOL_MODULE); id++)
        if (strstr(session_string(session, session_module(session, id)->path), "/libtorch"))
            return "";
    return PYTORCH_MODEL;
}

struct model *models_add(struct models *models, const char *name, const char *pattern,
                         bool case_sensitive, struct error *err)
{
    if (!*name || !*pattern || strpbrk(name, "\"\r\n")) {
        error_set(err, ERROR_USAGE, "a model needs a pattern, and a name with no quotes in it");
        return NULL;
    }
    struct pattern *compiled = pattern_compile(pattern, case_sensitive, NULL, err);
    if (!compiled)
        return NULL;
    struct model *model = models_get(models, name);
    array_push(&model->patterns, compiled);
    return model;
}

/* STAT's pattern for MPI takes any name that starts with mpi_, the user's own too. */
static bool is_lookalike(const struct model *model, const struct frame *frame, const char *name)
{
    return frame_is_application(frame) && strcasecmp(model->name, "MPI") == 0 &&
           (!*name || strncasecmp(name, "mpi", 3) == 0 || strncasecmp(name, "pmpi", 4) == 0);
}

/* `text` starts with the name of a file, as "solver.f90:12" does. Programs name their files after
 * their functions, so a pattern for `solver` or `^omp_` must not take all that such a file holds.
 */
static enum match match_beyond_stem(const struct pattern *pattern, const char *text)
{
    AUTO_FREE char *stem = xstrndup(text, strcspn(text, ".+:"));
    const enum match match = pattern_match(pattern, text);
    return match == MATCH_YES && pattern_match(pattern, stem) == MATCH_YES ? MATCH_NO : match;
}

/* The other texts that the tree shows for a frame, and that a search finds. */
static enum match match_labels(const struct pattern *pattern, const struct session *session,
                               const struct frame *frame)
{
    const char *name = session_string(session, frame->function);
    const bool is_program = session_module(session, frame->module)->flags & MODULE_EXECUTABLE;
    AUTO_BUFFER text = {0};
    enum match match = MATCH_NO;
    /* A Python function's name does not say whose it is. */
    if (frame->flags & FRAME_PYTHON && strchr(pattern_text(pattern), '/'))
        match = pattern_match(pattern, session_string(session, frame->file));
    for (enum detail detail = DETAIL_FUNCTION; detail <= DETAIL_LINE && !match; detail++) {
        buffer_truncate(&text, 0);
        frame_append_name(&text, session, frame, detail, detail == DETAIL_FUNCTION);
        if (!*name && is_program)
            match = match_beyond_stem(pattern, buffer_text(&text));
        else if (strcmp(buffer_text(&text), name) != 0)
            match = pattern_match(pattern, buffer_text(&text));
    }
    buffer_truncate(&text, 0);
    frame_append_source_location(&text, session, frame);
    return match || !text.length ? match : match_beyond_stem(pattern, text.data);
}

/* Each function is tried once. Returns false, at once, if the pattern runs away on one, or
 * takes too long over all. */
static bool apply_pattern(const struct model *model, const struct pattern *pattern,
                          enum frame_rule rule, const struct session *session, frame_rules *rules)
{
    enum { UNTRIED, MATCHES, DIFFERS };
    AUTO_FREE uint8_t *tried = xcalloc(session_pool_limit(session, POOL_STRING), 1);
    struct pattern_timer timer = {0};
    for (frame_id id = 1; id < rules->count; id++) {
        const struct frame *frame = session_frame(session, id);
        const char *name = session_string(session, frame->function);
        if (rules->items[id] == RULE_CUT || is_lookalike(model, frame, name))
            continue;
        enum match match = tried[frame->function] == MATCHES ? MATCH_YES : MATCH_NO;
        if (*name && tried[frame->function] == UNTRIED) {
            match = pattern_match(pattern, name);
            tried[frame->function] = match == MATCH_YES ? MATCHES : DIFFERS;
        }
        if (match == MATCH_NO)
            match = match_labels(pattern, session, frame);
        if (match == MATCH_LIMIT || pattern_timer_is_up(&timer))
            return false;
        if (match == MATCH_YES)
            rules->items[id] = (uint8_t)rule;
    }
    return true;
}

frame_rules models_rules(const struct models *models, const enum frame_rule *chosen,
                         const struct session *session, string_list *runaways)
{
    const size_t count = session_pool_limit(session, POOL_FRAME);
    frame_rules rules = {xcalloc(count, 1), count, count};
    for (size_t i = 0; i < models->list.count; i++) {
        const struct model *model = &models->list.items[i];
        const enum frame_rule rule = chosen ? chosen[i] : model->rule;
        if (rule == RULE_SHOW)
            continue;
        array_each (pattern, &model->patterns)
            if (!apply_pattern(model, *pattern, rule, session, &rules) && runaways)
                array_push(runaways,
                           xasprintf("the pattern %s of model %s hit the match limit and was "
                                     "given up; simplify its nested repeats",
                                     pattern_text(*pattern), model->name));
    }
    return rules;
}

bool models_count_matches(const struct pattern *pattern, const struct tree *tree, size_t *count)
{
    const struct model unnamed = {.name = ""};
    const size_t frames = session_pool_limit(tree->session, POOL_FRAME);
    frame_rules matched = {xcalloc(frames, 1), frames, frames};
    const bool finished = apply_pattern(&unnamed, pattern, RULE_CUT, tree->session, &matched);
    *count = 0;
    array_each (node, &tree->nodes)
        *count += matched.items[node->step.frame] == RULE_CUT;
    array_free(&matched);
    return finished;
}

struct models models_snapshot(const struct models *models)
{
    struct models snapshot = {0};
    array_each (model, &models->list) {
        struct model copy = {.name = model->name, .rule = model->rule};
        array_each (pattern, &model->patterns)
            array_push(&copy.patterns, *pattern);
        array_push(&snapshot.list, copy);
    }
    return snapshot;
}

void models_snapshot_free(struct models *snapshot)
{
    array_each (model, &snapshot->list)
        array_free(&model->patterns);
    array_free(&snapshot->list);
}

void models_free(struct models *models)
{
    array_each (model, &models->list) {
        array_each (pattern, &model->patterns)
            pattern_destroy(*pattern);
        array_free(&model->patterns);
        free(model->name);
    }
    array_free(&models->list);
    string_list_free(&models->warnings);
}
