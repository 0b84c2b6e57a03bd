/* The parts of the text format. `ranks` may be NULL, for all, and `style` for a plain one. */
#pragma once

#include "diagnose/diagnose.h"
#include "formats/format.h"

void tree_text_write(FILE *out, const struct tree *tree, const struct text_style *style);

/* The headline, the findings and the next command. */
void diagnosis_text_write(FILE *out, const struct diagnosis *diagnosis,
                          const struct text_style *style);

/* The files that the job prints to, with their last lines or the traceback of a rank that left. */
void logs_text_write(FILE *out, const struct session *session, const struct diagnosis *diagnosis,
                     const struct rankset *ranks);

/* Blocking calls and message queues. */
void queues_text_write(FILE *out, const struct session *session, const struct sample *sample,
                       const struct rankset *ranks);

/* Nothing if no rank was sampled. */
void timeline_text_write(FILE *out, const struct session *session, const struct rankset *ranks);

/* Its writers for OUTPUT_DIFF and OUTPUT_PROCESSES. */
void diff_text_write(FILE *out, const struct output *output);
void process_table_write(FILE *out, const struct output *output);

/* Appends " (solver.f90:88)", or nothing if the line is not known. */
void append_bracketed_line(struct buffer *out, const struct session *session,
                           const struct frame *frame);

/* What each rank was last said to do. A zeroed log has said nothing. It holds no ids, so it stays
 * good when the session is thinned. Release it with map_free. */
typedef struct map change_log;

/* A line for each rank that does something else in this sample than the log last said. */
void change_log_write(change_log *log, FILE *out, const struct session *session,
                      const struct sample *sample, const struct rankset *ranks);

/* A line for each value of these names that the tree's session has. */
void values_text_write(FILE *out, const struct tree *tree, const string_list *names);
