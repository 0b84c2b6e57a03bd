#include "tui/state/tree_model.h"

#include "base/hash.h"
#include "base/hostlist.h"
#include "session/session.h"

enum { FEW_HOSTS = 4 };

struct host_use {
    uint32_t ranks;
    uint32_t last_class; /* from 1: the last class that was seen on it */
};

/* The innermost application frame counts by its line, so that a rank which spins on one line, or
 * inside a library, has not moved. */
static uint64_t position_key(const struct session *session, stack_id id)
{
    for (stack_id at = id; at; at = session_stack(session, at)->caller) {
        const struct frame *frame = session_stack_frame(session, at);
        if (!frame_is_application(frame))
            continue;
        uint64_t where = frame->line ? map_key(frame->function, frame->line) : frame->offset;
        return hash_mix(hash_mix(session_stack(session, at)->caller, frame->function), where) | 1;
    }
    return hash_mix(0, id) | 1;
}

/* Counts, for each rank, the samples in which it stands where it stood in the first. */
static void find_unmoved(struct tree_model *model)
{
    const struct tree *tree = model->tree;
    const struct session *session = tree->session;
    size_t rank_limit = session->ranks.count ? array_last(&session->ranks)->rank + 1 : 0;
    size_t end = tree->options.first_sample + tree->options.sample_count;
    if (end < 2)
        return;
    size_t first = tree->options.sample_count > 1 ? tree->options.first_sample : end - 2;
    AUTO_FREE uint64_t *keys = xcalloc(session_pool_limit(session, POOL_STACK), sizeof *keys);
    AUTO_FREE uint64_t *start = xcalloc(rank_limit, sizeof *start);
    AUTO_FREE uint32_t *agreed = xcalloc(rank_limit, sizeof *agreed);
    model->compared_samples = (uint32_t)(end - first);
    for (size_t i = first; i < end; i++) {
        array_each (thread, &session->samples.items[i].threads) {
            if (!(thread->flags & THREAD_MAIN) || !thread->stack || thread->rank >= rank_limit)
                continue;
            if (!keys[thread->stack])
                keys[thread->stack] = position_key(session, thread->stack);
            if (i == first)
                start[thread->rank] = keys[thread->stack];
            agreed[thread->rank] += start[thread->rank] == keys[thread->stack];
        }
    }
    for (uint32_t rank = 0; rank < rank_limit; rank++)
        if (agreed[rank] == model->compared_samples)
            rankset_add(&model->unmoved, rank);
}

static void count_class(struct tree_model *model, const struct tree *tree, uint32_t number,
                        struct host_use *hosts)
{
    struct class_facts *class = &model->classes[number - 1];
    struct rankset ranks = tree_ranks(tree, tree->classes.items[number - 1].ranks);
    ARRAY(const char *) names = {0};
    uint32_t on_those_hosts = 0;
    rankset_each (rank, &ranks) {
        string_id host = session_rank(tree->session, rank)->host;
        class->unmoved += rankset_contains(&model->unmoved, rank);
        if (host && hosts[host].last_class != number) {
            hosts[host].last_class = number;
            on_those_hosts += hosts[host].ranks;
            array_push(&names, session_string(tree->session, host));
        }
    }
    AUTO_BUFFER text = {0};
    if (names.count)
        hostlist_format(&text, names.items, names.count);
    class->hosts = intern_add(&model->host_lists, buffer_text(&text), text.length);
    class->host_count = (uint32_t)names.count;
    /* With one rank on each host, every class is whole hosts, and that tells nothing. Of two
     * halves of a job, the one that waits in MPI is not the one to doubt. */
    const struct step *end = &tree->nodes.items[tree->classes.items[number - 1].node].step;
    bool waits = session_frame(tree->session, end->frame)->flags & FRAME_MPI;
    class->whole_hosts = on_those_hosts == rankset_size(&ranks) && on_those_hosts > names.count &&
                         names.count <= FEW_HOSTS && 2 * names.count + waits <= model->host_count;
    array_free(&names);
}

static void count_hosts(struct tree_model *model)
{
    const struct tree *tree = model->tree;
    const struct session *session = tree->session;
    AUTO_FREE struct host_use *hosts =
        xcalloc(session_pool_limit(session, POOL_STRING), sizeof *hosts);
    model->classes = xcalloc(tree->classes.count, sizeof *model->classes);
    array_each (row, &session->ranks)
        model->host_count += row->host && hosts[row->host].ranks++ == 0;
    for (uint32_t number = 1; number <= tree->classes.count; number++)
        count_class(model, tree, number, hosts);
}

size_t sample_index_of(const struct session *session, uint32_t number)
{
    size_t index = 0;
    while (index + 1 < session->samples.count &&
           (!number || session->samples.items[index].number < number))
        index++;
    return index;
}

static frame_rules make_rules(const struct session *session, const struct models *models,
                              const struct view_state *state, string_list *warnings)
{
    AUTO_FREE enum frame_rule *chosen = xcalloc(models->list.count, sizeof *chosen);
    for (size_t i = 0; i < models->list.count; i++)
        chosen[i] = view_state_rule(state, models->list.items[i].name);
    return models_rules(models, chosen, session, warnings);
}

struct tree_model *tree_model_build(const struct session *session, const struct models *models,
                                    const struct view_state *state)
{
    struct tree_model *model = tree_model_hold(xcalloc(1, sizeof *model));
    AUTO_RANKSET ranks = {0};
    bool filtered = (state->ranks || state->hosts) &&
                    session_filter_ranks_by_text(session, state->ranks, state->hosts, &ranks, NULL);
    size_t last = sample_index_of(session, state->last_sample);
    size_t first = sample_index_of(session, state->first_sample);
    frame_rules rules = make_rules(session, models, state, &model->warnings);
    struct tree_options options = {
        .detail = state->detail % DETAIL_COUNT,
        .threads = state->threads,
        .without_helpers = !state->idle_threads,
        .without_startup = !state->startup,
        .folds_libraries = true,
        .first_sample = first < last ? first : last,
        .sample_count = first < last ? last - first + 1 : 1,
        .ranks = filtered ? &ranks : NULL,
        .rules = &rules,
    };
    model->tree = tree_build(session, &options);
    array_free(&rules);
    tree_index_build(&model->index, model->tree);
    find_unmoved(model);
    count_hosts(model);
    return model;
}

struct tree_model *tree_model_hold(struct tree_model *model)
{
    model->holders++;
    return model;
}

void tree_model_release(struct tree_model *model)
{
    if (!model || --model->holders > 0)
        return;
    free(model->classes);
    intern_free(&model->host_lists);
    rankset_free(&model->unmoved);
    tree_index_free(&model->index);
    tree_destroy(model->tree);
    string_list_free(&model->warnings);
    free(model);
}

void tree_model_list_classes(const struct tree_model *model, id_array *nodes)
{
    nodes->count = 0;
    array_each (node, &model->index.paths[TRAVERSAL_FEWEST])
        array_push(nodes, *node);
    for (size_t i = 0; nodes->count < model->tree->classes.count; i++) {
        uint32_t node = model->tree->classes.items[i].node;
        if (model->tree->nodes.items[node].step.unsampled)
            array_push(nodes, node);
    }
}
