#include "formats/read/dump/padb_text.h"

#include "base/text.h"
#include "formats/read/dump/patterns.h"

static bool add_node(struct padb_text *padb, struct ranked_node node,
                     const struct line_match *match, struct error *err)
{
    struct session *session = padb->import->session;
    AUTO_FREE char *function = match_text(match, 1);
    AUTO_FREE char *file = match_text(match, 2);
    const struct printed_frame frame = {.function = function,
                                        .file = text_equal(file, "?") ? NULL : file,
                                        .line = (uint32_t)match_number(match, 3, 10)};
    const stack_id caller =
        node.parent == RANKED_ROOT ? 0 : padb->tree.nodes.items[node.parent].stack;
    node.stack = import_push(session, caller, import_frame(session, &frame), err);
    array_push(&padb->tree.nodes, node);
    return node.stack != 0;
}

static bool add_prefixed(struct padb_text *padb, rankset_id ranks, const struct line_match *match,
                         struct error *err)
{
    const struct rankset named = session_rankset(padb->import->session, ranks);
    AUTO_FREE char *text = rankset_text(&named, 0);
    uint64_t *last = map_slot(&padb->last_of_rank, ranks);
    const struct ranked_node node = {.parent = *last ? (uint32_t)*last - 1 : RANKED_ROOT,
                                     .set = ranked_tree_set(&padb->tree, text, 0, err),
                                     .other_thread = *map_slot(&padb->thread_of_rank, ranks) > 1};
    *last = padb->tree.nodes.count + 1;
    return node.set && add_node(padb, node, match, err);
}

/* Siblings share no rank, so a branch hangs from the innermost frame that has its first rank. */
static void find_branch_point(struct padb_text *padb)
{
    const uint32_t rank = rankset_first(&padb->tree.sets.items[padb->set].named);
    for (; padb->path.count > 0; padb->path.count--) {
        const uint32_t set = padb->tree.nodes.items[*array_last(&padb->path)].set;
        if (rankset_contains(&padb->tree.sets.items[set].named, rank))
            return;
    }
}

static bool add_in_tree(struct padb_text *padb, const struct line_match *match, struct error *err)
{
    if (!padb->set) {
        padb->names_no_rank = true;
        padb->set = ranked_tree_set(&padb->tree, "0", 0, err);
    }
    if (padb->depth && padb->depth <= padb->path.count)
        padb->path.count = padb->depth - 1;
    else if (padb->new_branch && !padb->depth)
        find_branch_point(padb);
    padb->new_branch = false;
    const struct ranked_node node = {.parent =
                                         padb->path.count ? *array_last(&padb->path) : RANKED_ROOT,
                                     .set = padb->set,
                                     .other_thread = padb->other_thread};
    array_push(&padb->path, (uint32_t)padb->tree.nodes.count);
    return add_node(padb, node, match, err);
}

static bool is_rule(const char *text)
{
    return strlen(text) >= strlen("----------------") && !text[strspn(text, "-")];
}

/* A heading is a list of ranks between two rules. */
static bool read_heading(struct padb_text *padb, const char *text, struct error *err)
{
    struct line_match match;
    const bool complete = is_rule(text) && padb->heading.length > 0;
    if (complete) {
        padb->set = ranked_tree_set(&padb->tree, padb->heading.data, padb->heading_count, err);
        padb->new_branch = true;
    }
    buffer_truncate(&padb->heading, 0);
    if (padb->after_rule && dump_match(PATTERN_PADB_BRANCH, text, &match)) {
        buffer_append(&padb->heading, match.groups[1].start, match.groups[1].length);
        padb->heading_count = (uint32_t)match_number(&match, 2, 10);
    }
    padb->after_rule = is_rule(text) && !complete;
    return !complete || padb->set;
}

bool padb_text_line(struct padb_text *padb, const char *line, const char *rest, rankset_id ranks,
                    struct error *err)
{
    struct line_match match;
    const bool numbered = ranks && (is_rule(rest) || padb->depth) &&
                          strspn(line, "0123456789") > 0 && line[strspn(line, "0123456789")] == ':';
    if (numbered)
        padb->depth = (uint32_t)strtoul(line, NULL, 10);
    const char *text = numbered ? rest : line;
    if (*text && !read_heading(padb, text, err))
        return false;
    const bool prefixed = ranks && !numbered;
    if (dump_match(PATTERN_PADB_THREAD, prefixed ? rest : text, &match)) {
        *map_slot(&padb->last_of_rank, ranks) = 0;
        *map_slot(&padb->thread_of_rank, ranks) = match_number(&match, 1, 10);
        padb->other_thread = match_number(&match, 1, 10) > 1;
        padb->path.count = 0;
    }
    if (!strstr(text, "() at ") || !dump_match(PATTERN_PADB_FRAME, prefixed ? rest : text, &match))
        return true;
    return prefixed ? add_prefixed(padb, ranks, &match, err) : add_in_tree(padb, &match, err);
}

void padb_text_free(struct padb_text *padb)
{
    ranked_tree_free(&padb->tree);
    array_free(&padb->path);
    buffer_free(&padb->heading);
    map_free(&padb->last_of_rank);
    map_free(&padb->thread_of_rank);
}
