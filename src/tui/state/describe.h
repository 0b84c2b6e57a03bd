/* Words for ranks, classes and nodes that several views share. */
#pragma once

#include "tui/state/content.h"
#include "tui/term/canvas.h"

/* Appends "0-3,7" within a width. It ends in ",..." too where a file only counts the rest. */
void describe_members(struct buffer *out, const struct rankset *ranks, uint32_t count, int width);

/* Appends "rank 1  node001  pid 40211" or "503 ranks: 0,3-511 on node[001-064]". */
void describe_ranks(struct buffer *out, const struct session *session, const struct rankset *ranks,
                    uint32_t count);

/* Appends where a class stands, by the user's last function and what that waits in:
 * "MPI_Waitall in wait_edges (halo.f90:141)", or "read mesh.dat in load (io.c:12)" if all its ranks
 * are blocked on that file. Its line may be known where the tree's are mixed. */
void describe_position(struct buffer *out, const struct tree *tree, const struct tree_class *class);

/* The same for a thread, which has a stack in the tree. */
void describe_thread_position(struct buffer *out, const struct tree *tree,
                              const struct thread_row *thread);

/* Draws why there is nothing to show, and returns true, while no sample is on screen. */
bool draw_waiting(const struct content *content, struct box box);

/* The columns that the job's largest count takes, and at least `least`. */
int count_width(const struct content *content, int least);

unsigned verdict_style(enum verdict verdict);

/* The one colour of suspects, of ranks that wait and of ranks at work; else STYLE_PLAIN. */
unsigned standing_style(enum standing standing);
unsigned rank_style(const struct content *content, uint32_t rank);

/* The colour of the standing that the ranks share. Without a verdict that tells any rank's, equal
 * sets share a colour instead. */
unsigned ranks_style(const struct content *content, const struct rankset *ranks);

/* For the mark on a source line where these ranks stand. One suspect decides it. */
unsigned line_style(const struct content *content, const struct rankset *ranks);
