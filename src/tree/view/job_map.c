#include "tree/view/job_map.h"

#include <sys/param.h>

enum { HOST_GAP = 2, GROUP_CELLS = 8 };

static uint32_t divide_up(uint32_t count, uint32_t by)
{
    return (count + by - 1) / by;
}

static int compare_hosts(const void *a, const void *b, void *session)
{
    const struct job_map_host *left = a, *right = b;
    return strverscmp(session_string(session, left->name), session_string(session, right->name));
}

static void group_by_host(struct job_map *map, const struct tree *tree)
{
    const struct session *session = tree->session;
    AUTO_FREE uint32_t *counts = xcalloc(session_pool_limit(session, POOL_STRING), sizeof *counts);
    array_each (row, &session->ranks)
        if (tree_takes_rank(tree, row->rank) && counts[row->host]++ == 0)
            array_push(&map->hosts, (struct job_map_host){.name = row->host});
    if (map->hosts.count == 0)
        return;
    qsort_r(map->hosts.items, map->hosts.count, sizeof *map->hosts.items, compare_hosts,
            (void *)session);
    uint32_t *next = counts, total = 0;
    array_each (host, &map->hosts) {
        host->first = total;
        host->end = total += counts[host->name];
        next[host->name] = host->first;
    }
    array_reserve(&map->ranks, total);
    map->ranks.count = total;
    array_each (row, &session->ranks)
        if (tree_takes_rank(tree, row->rank))
            map->ranks.items[next[row->host]++] = row->rank;
}

static int compare_sizes(const void *a, const void *b, void *counts)
{
    const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    const int order = COMPARE(((uint32_t *)counts)[right], ((uint32_t *)counts)[left]);
    return order ? order : COMPARE(left, right);
}

static void find_classes(struct job_map *map, const struct tree *tree)
{
    AUTO_FREE uint32_t *counts = xcalloc(tree->nodes.count + 1, sizeof *counts);
    array_each (rank, &map->ranks) {
        const uint32_t node = *array_push(&map->classes, tree_node_of_rank(tree, *rank));
        if (counts[node]++ == 0)
            array_push(&map->class_nodes, node);
    }
    if (map->class_nodes.count == 0)
        return;
    qsort_r(map->class_nodes.items, map->class_nodes.count, sizeof(uint32_t), compare_sizes,
            counts);
    uint32_t *numbers = counts;
    for (uint32_t i = 0; i < map->class_nodes.count; i++) {
        array_push(&map->class_sizes, counts[map->class_nodes.items[i]]);
        numbers[map->class_nodes.items[i]] = i;
    }
    array_each (class, &map->classes)
        *class = numbers[*class];
}

struct job_map job_map_build(const struct tree *tree)
{
    struct job_map map = {0};
    group_by_host(&map, tree);
    find_classes(&map, tree);
    return map;
}

void job_map_free(struct job_map *map)
{
    array_free(&map->hosts);
    array_free(&map->ranks);
    array_free(&map->classes);
    array_free(&map->class_nodes);
    array_free(&map->class_sizes);
    array_free(&map->cells);
}

/* A long run of cells has a gap after each few, so that the eye can count. */
static int column_of(uint32_t cell)
{
    return (int)(cell + cell / GROUP_CELLS);
}

static uint32_t cells_within(int width)
{
    const uint32_t groups = (uint32_t)MAX(width + 1, 0) / (GROUP_CELLS + 1);
    return MAX(groups, 1) * GROUP_CELLS;
}

/* Each host has its label and its own cells, on several rows if need be. False if they overflow. */
static bool place_hosts(struct job_map *map, int width, int height, uint32_t bin, uint32_t largest)
{
    const uint32_t run = MIN(divide_up(largest, bin), cells_within(width - map->label_width));
    const int block = map->label_width + column_of(run - 1) + 1 + HOST_GAP;
    const int across = MAX((width + HOST_GAP) / block, 1);
    /* A few hosts read best one below the other. */
    const int used = map->hosts.count <= (size_t)height ? 1 : across;
    int slot = 0;
    map->cells.count = 0;
    array_each (host, &map->hosts) {
        for (uint32_t first = host->first, i = 0; first < host->end; first += bin, i++) {
            slot += i && i % run == 0;
            if (slot / used >= height)
                return false;
            array_push(&map->cells, (struct job_map_cell){first, MIN(first + bin, host->end),
                                                          slot % used * block + map->label_width +
                                                              column_of(i % run),
                                                          slot / used, i % run == 0});
        }
        slot++;
    }
    return true;
}

/* Hosts follow each other with no label but the row's. `shares` is the cells that each gets. */
static void place_close(struct job_map *map, uint32_t run, uint32_t shares)
{
    const uint32_t count = (uint32_t)map->hosts.count, step = MAX(map->hosts_per_cell, 1);
    map->cells.count = 0;
    for (uint32_t host = 0; host < count; host += step) {
        const uint32_t end = map->hosts.items[MIN(host + step, count) - 1].end;
        const uint32_t bin = map->ranks_per_cell ? map->ranks_per_cell : end;
        uint32_t slot = host / step * shares;
        for (uint32_t first = map->hosts.items[host].first; first < end; first += bin, slot++)
            array_push(&map->cells, (struct job_map_cell){first, MIN(first + bin, end),
                                                          map->label_width + column_of(slot % run),
                                                          (int)(slot / run), slot % run == 0});
    }
}

void job_map_lay_out(struct job_map *map, int width, int height, int name_width)
{
    map->label_width = name_width + 1;
    map->ranks_per_cell = map->hosts_per_cell = 0;
    map->cells.count = 0;
    if (map->hosts.count == 0 || height < 1)
        return;
    uint32_t largest = 1;
    array_each (host, &map->hosts)
        largest = MAX(largest, host->end - host->first);
    /* Labels are not worth showing a host in fewer cells than a group has. */
    for (uint32_t bin = 1; bin == 1 || divide_up(largest, bin) >= GROUP_CELLS; bin *= 2) {
        if (place_hosts(map, width, height, bin, largest)) {
            map->ranks_per_cell = bin;
            return;
        }
    }
    const uint32_t run = cells_within(width - map->label_width), room = run * (uint32_t)height;
    const uint32_t count = (uint32_t)map->hosts.count;
    uint32_t shares = GROUP_CELLS, hosts = 1;
    while (shares > 1 && (count * shares > room || shares >= 2 * largest))
        shares /= 2;
    while (divide_up(count, hosts) > room)
        hosts *= 2;
    if (shares > 1)
        map->ranks_per_cell = divide_up(largest, shares);
    else
        map->hosts_per_cell = hosts;
    place_close(map, run, shares);
}

const struct job_map_host *job_map_host_at(const struct job_map *map, uint32_t index)
{
    return &map->hosts.items[binary_search(i, map->hosts.count, map->hosts.items[i].end <= index)];
}
