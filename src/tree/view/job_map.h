/* The ranks of a tree as cells, host by host, laid out so that the whole job fits a box. */
#pragma once

#include "tree/tree.h"

struct job_map_host {
    string_id name;      /* 0 if it is not known */
    uint32_t first, end; /* in `ranks` */
};

/* The ranks from `first` to `end` in the map's order. */
struct job_map_cell {
    uint32_t first, end;
    int x, y;
    bool starts_run; /* a label stands before it */
};

struct job_map {
    ARRAY(struct job_map_host) hosts; /* by name, with numbers in their order */
    id_array ranks;                   /* host by host */
    id_array classes;                 /* of each of those: an index into class_nodes */
    id_array class_nodes;             /* where each path ends; that of most ranks first */
    id_array class_sizes;

    /* From job_map_lay_out. */
    ARRAY(struct job_map_cell) cells; /* in reading order */
    int label_width;                  /* with the gap after it */
    uint32_t ranks_per_cell;          /* at most, while cells are parts of one host; else 0 */
    uint32_t hosts_per_cell;          /* 0 until they are whole hosts */
};

/* Never fails. The result holds ids of the tree and of its session. */
struct job_map job_map_build(const struct tree *tree);
void job_map_free(struct job_map *map);

/* Bins as few ranks as will fit. Labels are `name_width` columns wide. */
void job_map_lay_out(struct job_map *map, int width, int height, int name_width);

/* The host of the rank at an index of `ranks`. */
const struct job_map_host *job_map_host_at(const struct job_map *map, uint32_t index);
