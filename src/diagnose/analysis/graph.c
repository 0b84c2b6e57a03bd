#include "diagnose/analysis/graph.h"

uint32_t graph_add_node(struct graph *graph, enum wait_result own)
{
    array_reserve(&graph->edges, 1);
    array_push(&graph->nodes, (struct graph_node){.own = own, .result = RESULT_DEADLOCKED});
    return (uint32_t)graph->nodes.count - 1;
}

void graph_set_targets(struct graph *graph, uint32_t node, bool any, const uint32_t *targets,
                       size_t count)
{
    struct graph_node *waiter = &graph->nodes.items[node];
    waiter->any = any;
    waiter->first_edge = (uint32_t)graph->edges.count;
    waiter->edge_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        array_push(&graph->edges, targets[i]);
}

static void reverse_edges(struct graph *graph)
{
    size_t count = graph->nodes.count;
    uint32_t *first = xcalloc(count + 2, sizeof *first);
    array_each (target, &graph->edges)
        first[*target + 2]++;
    for (size_t i = 2; i < count + 2; i++)
        first[i] += first[i - 1];
    graph->waiters = xcalloc(graph->edges.count + 1, sizeof *graph->waiters);
    for (uint32_t node = 0; node < count; node++)
        for (uint32_t i = 0; i < graph->nodes.items[node].edge_count; i++)
            graph->waiters[first[graph_targets(graph, node)[i] + 1]++] = node;
    graph->first_waiter = first;
}

/* Lets `start` go on at this result, and with it all that lack nothing else. */
static void release(struct graph *graph, uint32_t start, enum wait_result result, uint32_t *lacking,
                    id_array *todo)
{
    graph->nodes.items[start].result = result;
    array_push(todo, start);
    while (todo->count) {
        uint32_t node = todo->items[--todo->count];
        for (uint32_t i = graph->first_waiter[node]; i < graph->first_waiter[node + 1]; i++) {
            uint32_t waiter = graph->waiters[i];
            if (graph->nodes.items[waiter].result != RESULT_DEADLOCKED || --lacking[waiter])
                continue;
            graph->nodes.items[waiter].result = result;
            array_push(todo, waiter);
        }
    }
}

void graph_solve(struct graph *graph)
{
    reverse_edges(graph);
    const struct graph_node *nodes = graph->nodes.items;
    AUTO_FREE uint32_t *lacking = xcalloc(graph->nodes.count + 1, sizeof *lacking);
    for (size_t i = 0; i < graph->nodes.count; i++)
        lacking[i] = nodes[i].any ? 1 : nodes[i].edge_count;

    AUTO_ARRAY id_array todo = {0};
    for (int result = RESULT_ALIVE; result < RESULT_DEADLOCKED; result++)
        for (uint32_t i = 0; i < graph->nodes.count; i++)
            if (nodes[i].own == result && nodes[i].result == RESULT_DEADLOCKED)
                release(graph, i, result, lacking, &todo);
}

/* Whether a node's fate hangs on this target: an "any" node counts only on its best ones. */
static bool relies_on(const struct graph *graph, uint32_t node, uint32_t target)
{
    const struct graph_node *waiter = &graph->nodes.items[node];
    /* A node that goes on by itself relies on nobody, unless that is only a last resort. */
    if (waiter->own == waiter->result && waiter->own < RESULT_UNSURE)
        return false;
    return !waiter->any || graph->nodes.items[target].result == waiter->result;
}

void graph_mark_relied_on(const struct graph *graph, bool *marked)
{
    AUTO_ARRAY id_array todo = {0};
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        if (marked[i])
            array_push(&todo, i);
    while (todo.count) {
        uint32_t node = todo.items[--todo.count];
        for (uint32_t i = 0; i < graph->nodes.items[node].edge_count; i++) {
            uint32_t target = graph_targets(graph, node)[i];
            if (marked[target] || !relies_on(graph, node, target))
                continue;
            marked[target] = true;
            array_push(&todo, target);
        }
    }
}

void graph_trace_ends(const struct graph *graph, uint32_t *ends)
{
    AUTO_ARRAY id_array todo = {0};
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        if (ends[i])
            array_push(&todo, i);
    while (todo.count) {
        uint32_t node = todo.items[--todo.count];
        for (uint32_t i = graph->first_waiter[node]; i < graph->first_waiter[node + 1]; i++) {
            uint32_t waiter = graph->waiters[i], known = ends[waiter];
            if (known == waiter + 1 || known == ends[node] || known == GRAPH_SEVERAL_ENDS ||
                !relies_on(graph, waiter, node))
                continue;
            ends[waiter] = known ? GRAPH_SEVERAL_ENDS : ends[node];
            array_push(&todo, waiter);
        }
    }
}

struct visit {
    uint32_t node, next_edge;
};

/* Tarjan's algorithm, without recursion: a chain may be a million ranks long. */
struct components {
    struct graph *graph;
    uint32_t *order, *lowest; /* order is 0 before a node's visit and DONE in a component */
    uint32_t visited, count;
    id_array open;
    ARRAY(struct visit) path;
};

#define DONE UINT32_MAX

static void enter(struct components *tarjan, uint32_t node)
{
    tarjan->order[node] = tarjan->lowest[node] = ++tarjan->visited;
    array_push(&tarjan->open, node);
    array_push(&tarjan->path, (struct visit){node, 0});
}

static void leave(struct components *tarjan, uint32_t node)
{
    tarjan->path.count--;
    if (tarjan->lowest[node] != tarjan->order[node]) {
        uint32_t *parent = &tarjan->lowest[array_last(&tarjan->path)->node];
        if (tarjan->lowest[node] < *parent)
            *parent = tarjan->lowest[node];
        return;
    }
    tarjan->count++;
    for (uint32_t member = DONE; member != node;) {
        member = tarjan->open.items[--tarjan->open.count];
        tarjan->order[member] = DONE;
        tarjan->graph->nodes.items[member].cycle = tarjan->count;
    }
}

static void visit_from(struct components *tarjan, uint32_t start)
{
    const struct graph_node *nodes = tarjan->graph->nodes.items;
    enter(tarjan, start);
    while (tarjan->path.count) {
        struct visit *visit = array_last(&tarjan->path);
        uint32_t node = visit->node;
        if (visit->next_edge == nodes[node].edge_count) {
            leave(tarjan, node);
            continue;
        }
        uint32_t target = graph_targets(tarjan->graph, node)[visit->next_edge++];
        if (!nodes[target].cycle)
            continue;
        if (!tarjan->order[target])
            enter(tarjan, target);
        else if (tarjan->order[target] < tarjan->lowest[node])
            tarjan->lowest[node] = tarjan->order[target];
    }
}

/* Renumbers the nodes whose `cycle` is not 0 by strongly connected component. */
static uint32_t number_components(struct graph *graph)
{
    AUTO_FREE uint32_t *order = xcalloc(graph->nodes.count + 1, sizeof *order);
    AUTO_FREE uint32_t *lowest = xcalloc(graph->nodes.count + 1, sizeof *lowest);
    struct components tarjan = {.graph = graph, .order = order, .lowest = lowest};
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i].cycle && !tarjan.order[i])
            visit_from(&tarjan, i);
    array_free(&tarjan.open);
    array_free(&tarjan.path);
    return tarjan.count;
}

/* How many targets inside its own component a node needs. */
static uint32_t count_lacking(const struct graph *graph, uint32_t node)
{
    const struct graph_node *waiter = &graph->nodes.items[node];
    uint32_t inside = 0;
    for (uint32_t i = 0; i < waiter->edge_count; i++)
        inside += graph->nodes.items[graph_targets(graph, node)[i]].cycle == waiter->cycle;
    if (!waiter->any)
        return inside;
    return inside > 0 && inside == waiter->edge_count;
}

/* Drops the nodes that could go on if all other components did. False if there were none. */
static bool drop_victims(struct graph *graph)
{
    struct graph_node *nodes = graph->nodes.items;
    AUTO_FREE uint32_t *lacking = xcalloc(graph->nodes.count + 1, sizeof *lacking);
    AUTO_ARRAY id_array todo = {0};
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        lacking[i] = nodes[i].cycle ? count_lacking(graph, i) : 0;
        if (nodes[i].cycle && !lacking[i])
            array_push(&todo, i);
    }
    bool dropped = todo.count > 0;
    while (todo.count) {
        uint32_t node = todo.items[--todo.count];
        for (uint32_t i = graph->first_waiter[node]; i < graph->first_waiter[node + 1]; i++) {
            uint32_t waiter = graph->waiters[i];
            if (nodes[waiter].cycle == nodes[node].cycle && lacking[waiter] && !--lacking[waiter])
                array_push(&todo, waiter);
        }
        nodes[node].cycle = 0;
    }
    return dropped;
}

void graph_find_cycles(struct graph *graph)
{
    array_each (node, &graph->nodes)
        node->cycle = node->result == RESULT_DEADLOCKED;
    /* Dropping nodes can split a component, so go round again: twice in practice. */
    do
        graph->cycle_count = number_components(graph);
    while (drop_victims(graph));
}

void graph_free(struct graph *graph)
{
    array_free(&graph->nodes);
    array_free(&graph->edges);
    free(graph->first_waiter);
    free(graph->waiters);
    *graph = (struct graph){0};
}
