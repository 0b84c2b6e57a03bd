/* The Trace Event format, for Perfetto: a process for each rank. A slice for the user's routine
 * holds a slice for each MPI call that it makes. A slice runs from the first sample that shows it
 * to the first that does not. */
#include "base/text.h"
#include "formats/format.h"
#include "formats/json_writer.h"
#include "timeline/timeline.h"

/* How long the last sample lasts if it is the only one, and any that has no time. */
enum { DEFAULT_SPAN_US = 1000000 };

struct tracer {
    struct json json;
    const struct session *session;
    const struct stack_position *positions;
    int64_t *times_us; /* of each sample, and of the end */
    uint32_t rank;
};

static int64_t *sample_times(const struct session *session)
{
    const struct sample *samples = session->samples.items;
    const size_t count = session->samples.count;
    int64_t *times = xcalloc(count + 1, sizeof *times);
    int64_t span = DEFAULT_SPAN_US;
    for (size_t i = 1; i <= count; i++) {
        if (i < count && samples[i - 1].time_ms && samples[i].time_ms > samples[i - 1].time_ms)
            span = (samples[i].time_ms - samples[i - 1].time_ms) * 1000;
        if (__builtin_add_overflow(times[i - 1], span, &times[i]))
            times[i] = INT64_MAX;
    }
    return times;
}

/* Viewers take pid 0 and tid 0 for the kernel's idle task. */
static void begin_event(struct tracer *tracer, const char *phase, const char *name)
{
    json_object(&tracer->json, NULL);
    json_string(&tracer->json, "ph", phase);
    json_string(&tracer->json, "name", name);
    json_number(&tracer->json, "pid", (int64_t)tracer->rank + 1);
    json_number(&tracer->json, "tid", (int64_t)tracer->rank + 1);
}

static void write_name(struct tracer *tracer, const char *kind, const char *name)
{
    begin_event(tracer, "M", kind);
    json_number(&tracer->json, "ts", 0);
    json_object(&tracer->json, "args");
    json_string(&tracer->json, "name", name);
    json_close(&tracer->json);
    json_close(&tracer->json);
}

static void write_slice(struct tracer *tracer, const char *name, const char *category, size_t first,
                        size_t end)
{
    begin_event(tracer, "X", name);
    json_string(&tracer->json, "cat", category);
    json_number(&tracer->json, "ts", tracer->times_us[first]);
    json_number(&tracer->json, "dur", tracer->times_us[end] - tracer->times_us[first]);
    json_object(&tracer->json, "args");
    json_number(&tracer->json, "rank", tracer->rank);
    json_number(&tracer->json, "samples", (int64_t)(end - first));
    json_close(&tracer->json);
    json_close(&tracer->json);
}

static void append_name_at(struct buffer *out, const struct tracer *tracer, size_t index,
                           bool of_call)
{
    const struct session *session = tracer->session;
    const struct stack_position *position =
        &tracer->positions[sample_rank_stack(&session->samples.items[index], tracer->rank)];
    buffer_truncate(out, 0);
    if (!of_call)
        timeline_append_routine(out, session, position);
    else if (position->routine_in_mpi)
        timeline_append_name(out, session, position);
}

/* The slice that starts at sample `first`. Returns where it ends, at most at `limit`. */
static size_t add_slice(struct tracer *tracer, size_t first, size_t limit, bool of_call)
{
    AUTO_BUFFER name = {0};
    AUTO_BUFFER next = {0};
    append_name_at(&name, tracer, first, of_call);
    size_t end = first + 1;
    for (; end < limit; end++) {
        append_name_at(&next, tracer, end, of_call);
        if (!text_equal(buffer_text(&next), buffer_text(&name)))
            break;
    }
    if (name.length > 0)
        write_slice(tracer, name.data, of_call ? "MPI" : "routine", first, end);
    return end;
}

static void write_rank(struct tracer *tracer, const struct rank_row *row)
{
    tracer->rank = row->rank;
    AUTO_FREE char *name = xasprintf("rank %u", row->rank);
    AUTO_FREE char *with_host = xasprintf("%s%s%s", name, row->host ? " on " : "",
                                          session_string(tracer->session, row->host));
    write_name(tracer, "process_name", with_host);
    write_name(tracer, "thread_name", name);
    const size_t count = tracer->session->samples.count;
    for (size_t at = 0; at < count;) {
        const size_t end = add_slice(tracer, at, count, false);
        while (at < end)
            at = add_slice(tracer, at, end, true);
    }
}

static void write_timeline(FILE *out, const struct output *output)
{
    const struct session *session = output->session;
    AUTO_FREE int64_t *times = sample_times(session);
    AUTO_FREE struct stack_position *positions = positions_create(session);
    struct tracer tracer = {.json = json_begin_bare(out),
                            .session = session,
                            .positions = positions,
                            .times_us = times};
    json_array(&tracer.json, "traceEvents");
    array_each (row, &session->ranks)
        if (rankset_admits(output->ranks, row->rank))
            write_rank(&tracer, row);
    json_close(&tracer.json);
    json_string(&tracer.json, "displayTimeUnit", "ms");
    json_object(&tracer.json, "otherData");
    json_string(&tracer.json, "source", "ranktree: sampled, so short calls may be missing");
    json_close(&tracer.json);
    json_end(&tracer.json);
}

const struct format trace_format = {.name = "trace", .write = {[OUTPUT_TIMELINE] = write_timeline}};
