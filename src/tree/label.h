/* The words for a step of the tree. They hold text from the job: make them safe to show. */
#pragma once

#include "tree/tree.h"

/* What stands for a frame with no name: its address or, at DETAIL_FUNCTION, its function's. */
uint64_t frame_offset_at(const struct frame *frame, enum detail detail);

/* Appends a frame's name at a level of detail: "solve", "solve+0x1c" or "libm.so.6+0x2f1c".
 * With `shorten`, C++ template arguments and the like are left out. */
void frame_append_name(struct buffer *out, const struct session *session, const struct frame *frame,
                       enum detail detail, bool shorten);

/* Appends "solver.f90:88", or nothing if the line is not known. */
void frame_append_source_location(struct buffer *out, const struct session *session,
                                  const struct frame *frame);

/* The frame's name, or the step's sentence. */
void step_append_name(struct buffer *out, const struct tree *tree, const struct step *step,
                      bool shorten);

/* "solver.f90:88", "solver.f90:88,91" where its frames differ, or nothing. */
void step_append_lines(struct buffer *out, const struct tree *tree, const struct step *step);

/* "  [50001 calls folded]", "  [6 frames cut]" or nothing. */
void step_append_notes(struct buffer *out, const struct tree *tree, const struct step *step);

/* "  from solver.f90:88" on a branch that the row above cannot give one line for; else nothing. */
void node_append_calling_line(struct buffer *out, const struct tree *tree, uint32_t node);

/* For the nodes from `first` to `last` on one row: "9 frames in h5py, libhdf5". */
void run_append_libraries(struct buffer *out, const struct tree *tree, uint32_t first,
                          uint32_t last);

/* Its first and its last name, ": H5Fclose ... H5FD_write", or what fits in `room` bytes. */
void run_append_ends(struct buffer *out, const struct tree *tree, uint32_t first, uint32_t last,
                     size_t room);

/* A step on its own, with its line if it has only one: "descend  walk.c:12  [50001 calls folded]",
 * "MPI_Recv  [6 frames cut]". */
void step_append_label(struct buffer *out, const struct tree *tree, const struct step *step);

/*
 * The ranks with a thread that has `flag` (THREAD_HOLDS_GIL or THREAD_AWAITS_GIL) and whose path
 * ends at `node`, in the last sample. The caller frees the set.
 */
struct rankset gil_ranks_at(const struct tree *tree, uint32_t node, enum thread_flags flag);

/* Appends "  [holds the GIL]", "  [waits for the GIL: 0,3]" or nothing. Holding it is told only of
 * ranks in which another thread waits for it. */
void gil_append_label(struct buffer *out, const struct tree *tree, uint32_t node);
