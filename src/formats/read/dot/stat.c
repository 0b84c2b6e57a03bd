/* Reads STAT's call trees: the labels of 2.x, the attributes of later versions, and what its viewer
 * saves. Our own .dot files have the same attributes. */
#include "base/text.h"
#include "formats/read/dot/syntax.h"
#include "formats/read/ranked_tree.h"
#include "formats/read/reader.h"

#include <sys/stat.h>

/* Removes the backslashes that protect punctuation, in place, and returns `text`. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from; *to++ = *from++)
        from += from[0] == '\\' && from[1] && strchr("\\\"<>{}| ", from[1]);
    *to = '\0';
    return text;
}

/* Whether STAT writes this name in place of a stack that it could not take. */
static bool is_failure(const char *function)
{
    static const char *const starts[] = {"[task_exited]",    "[Task ",     "[Stackwalk Error",
                                         "[PC Attach Error", "[SW Attach", "StackWalker_Error",
                                         "daemon error",     "[empty]"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(function, starts[i]))
            return true;
    return text_equal(function, "error");
}

/* The viewer joins the frames of a node, in every attribute, with a backslash and an n. */
static char *find_joint(char *text)
{
    for (; text && (text = strchr(text, '\\')) && text[1]; text += 2)
        if (text[1] == 'n')
            return text;
    return NULL;
}

/* NULL for a piece that is absent. */
static char *take_piece(char **rest)
{
    char *piece = *rest;
    char *joint = find_joint(piece);
    *rest = joint ? joint + 2 : NULL;
    if (joint)
        *joint = '\0';
    return piece && *piece && !text_equal(piece, "(null)") ? unescape(piece) : NULL;
}

/* Reads ":42", "+0x1a" or "@0x1a"; "?" and the like give 0. */
static uint64_t number_in(const char *text, int base)
{
    return text ? strtoull(text + strspn(text, ":+@"), NULL, base) : 0;
}

static bool is_address(const char *text)
{
    return text_starts_with(text, "0x") && !text[2 + strspn(text + 2, "0123456789abcdefABCDEF")];
}

/* FUNCTION, FUNCTION@FILE:LINE, FUNCTION@0xPC or MODULE+0xOFFSET, then perhaps $VARIABLE=VALUE. */
static struct printed_frame split_label(char *label)
{
    char *variables = strchr(label, '$');
    if (variables && variables > label && strchr(variables, '='))
        *variables = '\0';
    char *at = strrchr(label, '@');
    char *colon = at ? strrchr(at, ':') : NULL;
    char *plus = strrchr(label, '+');
    struct printed_frame frame = {.function = label};
    if (colon) {
        frame.file = at + 1;
        frame.line = (uint32_t)number_in(colon, 10);
        *at = *colon = '\0';
    } else if (at && is_address(at + 1)) {
        frame.offset = number_in(at, 16);
        *at = '\0';
    } else if (plus && plus > label && is_address(plus + 1)) {
        frame = (struct printed_frame){.module = label, .offset = number_in(plus, 16)};
        *plus = '\0';
    }
    return frame;
}

static void add_frame(struct session *session, struct printed_frame frame, id_array *frames)
{
    if (frame.function && text_equal(frame.function, "/"))
        return;
    if (frame.file && frame.file[strspn(frame.file, "?")] == '\0')
        frame.file = NULL;
    frame.is_marker |= frame.function && (frame.function[0] == '[' || frame.function[0] == '<');
    frame.is_marker |= frame.function && strchr(frame.function, ' ') && is_failure(frame.function);
    array_push(frames, import_frame(session, &frame));
}

static void add_from_attributes(struct session *session, struct dot_statement *node, size_t count,
                                id_array *frames)
{
    char *rest[DOT_KEY_COUNT];
    for (size_t key = 0; key < DOT_KEY_COUNT; key++)
        rest[key] = node->values[key].length ? node->values[key].data : NULL;
    for (size_t i = 0; i < count; i++) {
        struct printed_frame frame = {.function = take_piece(&rest[DOT_FUNCTION]),
                                      .file = take_piece(&rest[DOT_SOURCE]),
                                      .module = take_piece(&rest[DOT_MODULE]),
                                      .line = (uint32_t)number_in(take_piece(&rest[DOT_LINE]), 10),
                                      .offset = number_in(take_piece(&rest[DOT_OFFSET]), 16)};
        const uint64_t pc = number_in(take_piece(&rest[DOT_PC]), 16);
        if (!frame.module) {
            frame.offset = pc;
            frame.module = take_piece(&rest[DOT_LIBRARY]);
        }
        /* One of our own has its final name, and that is what a marker keeps. */
        frame.is_marker = node->values[DOT_FLAGS].length > 0;
        add_frame(session, frame, frames);
    }
}

/* How many frames a value describes: none if it is absent, or only joints of absent pieces. */
static size_t frames_in(const struct buffer *value)
{
    const char *rest = buffer_text(value);
    while (text_starts_with(rest, "\\n") || text_starts_with(rest, "(null)"))
        rest += *rest == '(' ? strlen("(null)") : 2;
    size_t count = *rest != '\0';
    for (char *at = value->data; count && (at = find_joint(at)); at += 2)
        count++;
    return count;
}

/* Appends frames for import_push, outermost first: several for a node that STAT's viewer has
 * joined, and none for the root. Changes the statement's values. */
static void add_node_frames(struct session *session, struct dot_statement *node, id_array *frames)
{
    static const enum dot_key labels[] = {DOT_JOINED_LABEL, DOT_ORIGINAL_LABEL, DOT_LABEL};
    size_t described = frames_in(&node->values[DOT_FUNCTION]);
    if (!described)
        described = frames_in(&node->values[DOT_MODULE]);
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        if (frames_in(&node->values[labels[i]]) <= described)
            continue;
        for (char *rest = node->values[labels[i]].data; rest;) {
            char *label = take_piece(&rest);
            add_frame(session, label ? split_label(label) : (struct printed_frame){0}, frames);
        }
        return;
    }
    add_from_attributes(session, node, described, frames);
}

/* Indexed by the id of its name, so that 0 is "none". */
struct graph_node {
    bool declared;
    bool has_flags;       /* one of our own, whose frame needs no more naming */
    uint32_t first_frame; /* in graph.frames */
    uint32_t frame_count;
    uint32_t parent, first_child, next_sibling;
    uint32_t set, ends;      /* of the edge that leads here */
    uint32_t set_if_counted; /* the other reading of an edge labelled N:[RANK] */
    string_id unsampled;
};

struct graph {
    struct import import;
    struct intern names;
    ARRAY(struct graph_node) nodes;
    id_array frames;
    struct ranked_tree tree;
    bool lists_ranks; /* some label is a whole list of several ranks */
};

static const char *value_of(const struct dot_statement *statement, enum dot_key key)
{
    const char *value = buffer_text(&statement->values[key]);
    return *value && !text_equal(value, "(null)") ? value : NULL;
}

static uint32_t node_named(struct graph *graph, const struct buffer *name)
{
    const uint32_t id = intern_add(&graph->names, buffer_text(name), name->length + 1);
    while (graph->nodes.count <= id)
        array_push(&graph->nodes, (struct graph_node){0});
    return id;
}

static bool read_node(struct graph *graph, struct dot_statement *statement, struct error *err)
{
    struct session *session = graph->import.session;
    const uint32_t id = node_named(graph, &statement->name);
    struct graph_node *node = &graph->nodes.items[id];
    if (node->declared)
        return error_set(err, ERROR_FORMAT, "node %.40s is declared twice",
                         buffer_text(&statement->name));
    node->declared = true;
    node->first_frame = (uint32_t)graph->frames.count;
    add_node_frames(session, statement, &graph->frames);
    node->frame_count = (uint32_t)graph->frames.count - node->first_frame;
    if (value_of(statement, DOT_UNSAMPLED))
        node->unsampled =
            session_add_string(session, unescape(statement->values[DOT_UNSAMPLED].data));
    if (value_of(statement, DOT_FLAGS) && node->frame_count == 1) {
        frame_id *id_of_frame = array_last(&graph->frames);
        struct frame frame = *session_frame(session, *id_of_frame);
        frame.flags = (uint32_t)strtoul(value_of(statement, DOT_FLAGS), NULL, 10);
        *id_of_frame = session_add_frame(session, &frame);
        node->has_flags = true;
    }
    return true;
}

static uint32_t count_in(const char *text)
{
    const long long count = text ? strtoll(text, NULL, 10) : 0;
    return count < 0 ? 0 : count > UINT32_MAX ? UINT32_MAX : (uint32_t)count;
}

/* [LIST], N:[LIST], N(THREADS):[LIST], N:[FIRST,...] or N:[RANK](CHECKSUM). Before a whole list,
 * the viewer writes a count of threads or -1 for N. */
static uint32_t set_from_label(struct graph *graph, struct graph_node *node, const char *label,
                               struct error *err)
{
    const char *open = strchr(label, '[');
    const char *close = open ? strchr(open, ']') : NULL;
    if (!close)
        return error_set(err, ERROR_FORMAT, "'%.60s' is not a list of ranks such as [0-3,7]",
                         label);
    AUTO_FREE char *list = xstrndup(open, (size_t)(close + 1 - open));
    const uint32_t count = count_in(label);
    if (close[1] == '(' || strstr(list, "..."))
        return ranked_tree_set(&graph->tree, list, count, err);
    if (strpbrk(list, ",-"))
        graph->lists_ranks = true;
    else if (count > 1 && !strchr(label, '('))
        node->set_if_counted = ranked_tree_set(&graph->tree, list, count, NULL);
    return ranked_tree_set(&graph->tree, list, 0, err);
}

static uint32_t set_of_edge(struct graph *graph, struct graph_node *node,
                            const struct dot_statement *edge, struct error *err)
{
    if (value_of(edge, DOT_BV))
        return set_from_label(graph, node, value_of(edge, DOT_BV), err);
    if (value_of(edge, DOT_REP))
        return ranked_tree_set(&graph->tree, value_of(edge, DOT_REP),
                               count_in(value_of(edge, DOT_COUNT)), err);
    const char *label = value_of(edge, DOT_ORIGINAL_LABEL);
    if (label || (label = value_of(edge, DOT_LABEL)))
        return set_from_label(graph, node, label, err);
    return error_set(
        err, ERROR_FORMAT,
        "the edge lists no ranks, so this is not a STAT call tree; open a .2D.dot or .3D.dot file");
}

static bool read_edge(struct graph *graph, const struct dot_statement *edge, struct error *err)
{
    const uint32_t parent = node_named(graph, &edge->name);
    const uint32_t id = node_named(graph, &edge->target);
    struct graph_node *node = &graph->nodes.items[id];
    if (node->parent)
        return error_set(err, ERROR_FORMAT,
                         "a second edge leads to node %.40s, so the graph is not a tree",
                         buffer_text(&edge->target));
    node->parent = parent;
    node->next_sibling = graph->nodes.items[parent].first_child;
    graph->nodes.items[parent].first_child = id;
    const char *ends = value_of(edge, DOT_ENDS);
    if (ends && !(node->ends = set_from_label(graph, node, ends, err)))
        return false;
    node->set = set_of_edge(graph, node, edge, err);
    return node->set != 0;
}

static bool read_statement(void *context, struct dot_statement *statement, struct error *err)
{
    const struct graph *graph = context;
    if (!import_has_room(&graph->import, graph->nodes.count, err))
        return false;
    if (statement->kind == DOT_NODE)
        return read_node(context, statement, err);
    if (statement->kind == DOT_EDGE)
        return read_edge(context, statement, err);
    return !text_equal(buffer_text(&statement->values[DOT_TYPE]), "dysect") ||
           error_set(err, ERROR_FORMAT,
                     "this is a DySectAPI probe graph; open the .2D.dot or .3D.dot call tree");
}

static bool broken(const struct graph *graph, uint32_t id, const char *how, struct error *err)
{
    return error_set(err, ERROR_FORMAT, "node %.40s %s, so lines are missing or damaged",
                     (const char *)intern_bytes(&graph->names, id), how);
}

static uint32_t find_root(const struct graph *graph, struct error *err)
{
    uint32_t root = 0;
    for (uint32_t id = 1; id < graph->nodes.count; id++) {
        const struct graph_node *node = &graph->nodes.items[id];
        if (node->parent && !node->declared)
            return broken(graph, id, "has an edge but is not declared", err);
        if (!node->parent && root)
            return broken(graph, node->frame_count ? id : root, "has no edge that leads to it",
                          err);
        if (!node->parent)
            root = id;
    }
    if (!root || !graph->nodes.items[root].first_child)
        return error_set(err, ERROR_FORMAT, "the graph holds no call tree");
    return root;
}

static bool push_frames(struct graph *graph, const struct graph_node *node, stack_id *stack,
                        struct error *err)
{
    struct session *session = graph->import.session;
    for (uint32_t i = 0; i < node->frame_count; i++) {
        const frame_id frame = graph->frames.items[node->first_frame + i];
        const stack_id named = import_push(session, *stack, frame, err);
        if (!named)
            return false;
        *stack = node->has_flags ? session_add_stack(session, *stack, frame) : named;
    }
    return true;
}

/* Why the ranks of a leaf under the root have no stack, or NULL if it is a real frame. */
static const char *problem_of(struct graph *graph, const struct graph_node *node, stack_id stack)
{
    struct session *session = graph->import.session;
    const char *name = session_string(session, session_stack_frame(session, stack)->function);
    if (node->unsampled)
        return session_string(session, node->unsampled);
    if (node->first_child || session_stack(session, stack)->depth != 1 || !is_failure(name))
        return NULL;
    return session_string(session, session_add_stringf(session, "STAT reported %s", name));
}

static bool add_children(struct graph *graph, uint32_t id, uint32_t ranked, stack_id stack,
                         id_array *order, struct error *err)
{
    for (id = graph->nodes.items[id].first_child; id; id = graph->nodes.items[id].next_sibling) {
        const struct graph_node *node = &graph->nodes.items[id];
        struct ranked_node added = {
            .parent = ranked, .set = node->set, .ends = node->ends, .stack = stack};
        if (node->frame_count == 0)
            return broken(graph, id, "names no function", err);
        if (!push_frames(graph, node, &added.stack, err))
            return false;
        if (node->set_if_counted && !graph->lists_ranks)
            added.set = node->set_if_counted;
        added.problem = problem_of(graph, node, added.stack);
        array_push(&graph->tree.nodes, added);
        array_push(order, id);
    }
    return true;
}

/* Breadth first, since the file's nodes come in no order. */
static bool build_tree(struct graph *graph, struct error *err)
{
    const uint32_t root = find_root(graph, err);
    stack_id top = 0;
    AUTO_ARRAY id_array order = {0};
    bool built = root && push_frames(graph, &graph->nodes.items[root], &top, err) &&
                 add_children(graph, root, RANKED_ROOT, top, &order, err);
    for (uint32_t i = 0; built && i < order.count; i++)
        built =
            add_children(graph, order.items[i], i, graph->tree.nodes.items[i].stack, &order, err);
    if (built && order.count + 2 != graph->nodes.count)
        return error_set(err, ERROR_FORMAT, "the graph has a cycle, so it is not a call tree");
    return built;
}

static void note_overlap(struct session *session)
{
    const struct sample *sample = session_last_sample(session);
    for (size_t i = 1; i < sample->threads.count; i++) {
        if (sample->threads.items[i].rank == sample->threads.items[i - 1].rank) {
            session_add_note(session, "the file merges several moments or threads, so a rank may "
                                      "be on several paths");
            return;
        }
    }
}

static char *find_table(const char *graph_path)
{
    static const char *const suffixes[] = {".gz", ".dot", ".2D", ".3D"};
    const char *file = text_basename(graph_path);
    AUTO_FREE char *stem = xstrdup(file);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_ends_with(stem, suffixes[i]))
            stem[strlen(stem) - strlen(suffixes[i])] = '\0';
    const size_t digits = strspn(stem, "0123456789");
    const char *const prefixes[] = {stem[digits] == '_' ? stem + digits + 1 : stem, stem};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        char *path = xasprintf("%.*s%s.ptab", (int)(file - graph_path), graph_path, prefixes[i]);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return path;
        free(path);
    }
    return NULL;
}

static bool read_row(struct session *session, char *line)
{
    char *rest = NULL;
    const char *rank_text = strtok_r(line, " \t", &rest);
    const char *host = strtok_r(NULL, ": \t", &rest);
    const char *pid_text = strtok_r(NULL, " \t", &rest);
    uint64_t rank = 0;
    uint64_t pid = 0;
    if (!pid_text || !text_to_number(rank_text, RANK_MAX, &rank) ||
        !text_to_number(pid_text, UINT32_MAX, &pid))
        return false;
    struct rank_row *row = rows_find(&session->ranks, (uint32_t)rank);
    if (row)
        *row = (struct rank_row){.rank = row->rank,
                                 .host = session_add_string(session, host),
                                 .pid = (uint32_t)pid,
                                 .command = session_add_string(session, text_trim(rest))};
    return row != NULL;
}

/* STAT writes NN_PREFIX.2D.dot beside PREFIX.ptab, whose lines are "RANK HOST:PID PROGRAM". */
static void read_process_table(struct session *session, const char *graph_path)
{
    AUTO_FREE char *path = find_table(graph_path);
    if (!path)
        return;
    struct input in;
    bool used = false;
    if (input_open(&in, path, NULL)) {
        input_begin_text(&in);
        for (AUTO_BUFFER line = {0}; input_line(&in, &line);)
            used |= line.length > 0 && read_row(session, line.data);
    }
    input_close(&in);
    session_add_note(session, used ? "hosts and pids are from %s" : "no rank could be read from %s",
                     text_basename(path));
}

static struct session *read_stat(struct input *in, struct error *err)
{
    struct graph graph = {.import = import_begin(ORIGIN_DOT)};
    const bool read = dot_parse(in, read_statement, &graph, err) && build_tree(&graph, err) &&
                      ranked_tree_import(&graph.tree, &graph.import, err);
    ranked_tree_free(&graph.tree);
    intern_free(&graph.names);
    array_free(&graph.nodes);
    array_free(&graph.frames);
    if (!read) {
        session_destroy(graph.import.session);
        return NULL;
    }
    import_finish(&graph.import);
    note_overlap(graph.import.session);
    read_process_table(graph.import.session, in->name);
    return graph.import.session;
}

const struct reader stat_reader = {
    .name = "a .dot file",
    .advice = "use the whole file, as STAT or ranktree wrote it",
    .is_text = true,
    .recognise = dot_recognise,
    .read = read_stat,
};
