/* What the screen shows. Views and panels get it read-only, and ask for changes through ui.h. */
#pragma once

#include "diagnose/chain.h"
#include "tree/view/view.h"
#include "tui/state/arrival.h"
#include "tui/state/feed.h"
#include "tui/state/tree_model.h"
#include "tui/widgets/search.h"

struct content {
    const struct tui_setup *setup;
    const struct session *session;  /* never changed, only replaced */
    const struct arrival *arrival;  /* that the next session is being made with, or NULL */
    const struct tree_model *model; /* never NULL */
    const struct tree *tree;        /* the model's */
    uint64_t tree_serial;           /* differs for each tree, and is never 0 */
    bool tree_is_stale;             /* another is being built */
    struct view view;
    struct diagnosis diagnosis; /* zeroed while there is none */
    wait_chain chain;           /* of that diagnosis */
    uint32_t diagnosed_sample;  /* its number */
    int64_t diagnosed_ms;       /* when it ended, since 1970; 0 if not known */
    struct feed feed;
    struct search *search; /* not const, since it learns its answers */
    struct search *keep;   /* the view's, for the paths that it keeps */
    uint64_t generation;   /* rises when the tree, the session or the verdict changes */

    /* The last jump from a rank to its path. */
    struct {
        uint32_t rank, node;
        uint64_t generation;
    } sought;
};

/* The first suspect among the ranks, or else their lowest. */
uint32_t content_representative(const struct content *content, const struct rankset *ranks);

/* Where a rank's path ends in the tree: that of the thread that the verdict speaks of if it is
 * shown, else that of its main thread. 0 if the rank is not in the tree. */
uint32_t content_path_end(const struct content *content, uint32_t rank);

/* Whether the verdict speaks of a thread of this rank that the tree leaves out. */
bool content_leaves_out_thread(const struct content *content, uint32_t rank);

/* Whether the job can be asked for more about the sample on screen. */
bool content_can_fetch(const struct content *content);

/* Puts the cursor on the first suspect's own code, unless the user has moved it. If the job does
 * not progress and nobody is suspected, the rank of the first finding stands in. */
void content_follow_verdict(struct content *content);

/* Sets the view state to a saved one, which may be "", under whatever the command line chose. */
void content_choose_view(struct content *content, const char *saved);

/* What the rows of a view stand for. */
enum row_subject {
    ROWS_RANKS,    /* the path of one rank */
    ROWS_FINDINGS, /* the thread that the verdict speaks of; such a view replaces the banner */
    ROWS_CLASSES,  /* a whole path */
    ROWS_FRAMES,   /* one node */
};

/* What the cursor of a view stands for. */
struct selection {
    uint32_t row_rank; /* NO_RANK unless the row has one rank of its own */
    uint32_t node;     /* 0 if there is no row */
    /* A row's ranks may be on different lines. This one's line and finding are shown: the rank that
     * the user came from, else the representative. NO_RANK if there is no row. */
    uint32_t rank;
    const struct frame
        *frame; /* whose source stands for the row; never NULL, but may lack a line */
};

/* `node` counts only if `row_rank` is NO_RANK. */
struct selection content_select(const struct content *content, enum row_subject subject,
                                uint32_t row_rank, uint32_t node);
