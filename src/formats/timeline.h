/* The timeline as text, as JSON and as a trace. `ranks` may be NULL, for all. Write errors are left
 * in the stream. */
#pragma once

#include "base/map.h"
#include "formats/json.h"
#include "timeline/timeline.h"

/* What each rank was last said to do. A zeroed log has said nothing. It holds no ids, so it stays
 * good when the session is thinned. */
struct change_log {
    struct map said;
};

/* A line for each rank that does something else in this sample than the log last said. */
void change_log_write(struct change_log *log, FILE *out, const struct session *session,
                      const struct sample *sample, const struct rankset *ranks);
void change_log_free(struct change_log *log);

/* The rows, the legend, and where the time goes. */
void timeline_text_write(FILE *out, const struct timeline *timeline);

/* "timeline" */
void json_write_timeline(struct json *json, const struct session *session,
                         const struct timeline *timeline);

/* A whole file in the Trace Event format, for Perfetto: a process for each rank. */
void trace_write(FILE *out, const struct session *session, const struct rankset *ranks);
