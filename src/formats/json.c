/* JSON: one object for each command. diagnosis_json.c has the sections on the verdict and MPI. */
#include "attach/jobs.h"
#include "base/text.h"
#include "formats/diagnosis_json.h"
#include "formats/format.h"
#include "timeline/timeline.h"
#include "tree/label.h"
#include "tree/named_values.h"

#include <math.h>

static void write_text(struct json *json, const char *key, const struct session *session,
                       string_id id)
{
    json_known(json, key, session_string(session, id));
}

static void write_notes(struct json *json, const char *key, const struct session *session)
{
    json_array(json, key);
    array_each (note, &session->notes)
        write_text(json, NULL, session, note->text);
    json_close(json);
}

static void write_rank(struct json *json, const struct session *session,
                       const struct rank_row *rank, const struct process_row *process)
{
    const bool has_figures = process->flags & PROCESS_HAS_FIGURES;
    const char *problem = session_string(session, process->problem_text);
    json_object(json, NULL);
    json_number(json, "rank", process->rank);
    write_text(json, "host", session, rank->host);
    json_number_if(json, "pid", rank->pid, rank->pid);
    json_known(json, "state", (char[]){(char)process->state, '\0'});
    json_known(json, "error",
               process->problem == PROBLEM_NONE ? NULL
               : *problem                       ? problem
                                                : "not sampled");
    json_real(json, "cpu_percent", has_figures ? process->cpu_permille / 10.0 : NAN);
    json_number_if(json, "memory_kb", has_figures, process->resident_kb);
    json_number_if(json, "threads", has_figures, process->thread_count);
    json_number_if(json, "core", has_figures, process->core);
    write_text(json, "command", session, rank->command);
    if (process->fatal_signal)
        json_number(json, "signal", process->fatal_signal);
    json_close(json);
}

static void write_worlds(struct json *json, const struct sample *sample)
{
    json_array(json, "worlds");
    array_each (world, &sample->worlds) {
        AUTO_RANKSET ranks = {0};
        if (world->size)
            rankset_add_range(&ranks, world->rank, world->rank + world->size - 1);
        json_rankset(json, NULL, &ranks);
    }
    json_close(json);
}

/* Opens the object with "job", and "ranks": those of the sample that are among `ranks`. */
static struct json begin_session(FILE *out, const struct session *session,
                                 const struct sample *sample, const struct rankset *ranks)
{
    struct json json = json_begin(out);
    json_object(&json, "job");
    json_number(&json, "size", session_job_size(session));
    write_text(&json, "launcher", session, session->job.launcher);
    write_text(&json, "via", session, session->job.via);
    write_text(&json, "id", session, session->job.id);
    write_text(&json, "name", session, session->job.name);
    if (sample && sample->worlds.count > 0)
        write_worlds(&json, sample);
    json_close(&json);
    if (session->notes.count > 0)
        write_notes(&json, "notes", session);
    json_array(&json, "ranks");
    for (size_t i = 0; sample && i < sample->processes.count; i++) {
        const struct process_row *process = &sample->processes.items[i];
        if (rankset_admits(ranks, process->rank))
            write_rank(&json, session, session_rank(session, process->rank), process);
    }
    json_close(&json);
    return json;
}

static void write_frame(struct json *json, const struct tree *tree, const struct step *step)
{
    const struct session *session = tree->session;
    const struct frame *frame = session_frame(session, step->frame);
    const char *module = session_string(session, session_module(session, frame->module)->path);
    const char *path = session_string(session, frame->file);
    json_object(json, NULL);
    if (step->sentence)
        json_string(json, "function", tree_sentence(tree, step));
    else
        write_text(json, "function", session, frame->function);
    json_known(json, "file", text_basename(path));
    json_number_if(json, "line", frame->line && !step->lines_differ, frame->line);
    json_known(json, "module", text_basename(module));
    if (*path)
        json_string(json, "path", path);
    if (frame->offset && (!frame->function || tree->options.detail >= DETAIL_PC)) {
        AUTO_FREE char *offset =
            xasprintf("0x%llx", (unsigned long long)frame_offset_at(frame, tree->options.detail));
        json_string(json, "offset", offset);
    }
    if (frame->flags & FRAME_INLINED)
        json_bool(json, "inlined", true);
    if (frame->flags & FRAME_GUESSED)
        json_bool(json, "less_certain", true);
    if (frame->flags & FRAME_REGION)
        json_bool(json, "openmp_region", true);
    if (step->most_calls > 1)
        json_number(json, "calls", step->most_calls);
    if (step->frames_cut)
        json_number(json, "frames_cut", step->frames_cut);
    json_close(json);
}

static void write_frames(struct json *json, const struct tree *tree, const struct tree_class *class)
{
    json_array(json, "frames");
    for (uint32_t i = 0; i < tree->nodes.items[class->node].depth; i++)
        write_frame(json, tree, &class->steps[i]);
    json_close(json);
}

static void write_gil(struct json *json, const char *key, const struct tree *tree,
                      const struct tree_class *class, enum thread_flags flag)
{
    AUTO_RANKSET ranks = gil_ranks_at(tree, class->node, flag);
    if (!rankset_is_empty(&ranks))
        json_rankset(json, key, &ranks);
}

static void write_classes(struct json *json, const struct tree *tree)
{
    json_array(json, "classes");
    array_each (class, &tree->classes) {
        const struct rankset ranks = tree_ranks(tree, class->ranks);
        json_object(json, NULL);
        json_rankset(json, "ranks", &ranks);
        json_number(json, "count", class->count);
        if (tree->options.threads)
            json_number(json, "threads", class->threads);
        write_gil(json, "holds_gil", tree, class, THREAD_HOLDS_GIL);
        write_gil(json, "awaits_gil", tree, class, THREAD_AWAITS_GIL);
        write_frames(json, tree, class);
        json_close(json);
    }
    json_close(json);
}

static void write_values(struct json *json, const struct merged_variable *variable)
{
    AUTO_BUFFER summary = {0};
    variable_append_values(&summary, variable);
    json_string(json, "summary", buffer_text(&summary));
    json_array(json, "values");
    array_each (value, &variable->values) {
        json_object(json, NULL);
        json_string(json, "value", value->text);
        json_rankset(json, "ranks", &value->ranks);
        json_close(json);
    }
    json_close(json);
}

static void write_variable(struct json *json, const struct merged_variable *variable)
{
    json_object(json, NULL);
    json_string(json, "name", variable->name);
    json_known(json, "type", variable->type);
    json_bool(json, "parameter", variable->is_parameter);
    write_values(json, variable);
    json_close(json);
}

static void write_named(struct json *json, const char *name, const struct merged_variable *variable,
                        const char *error)
{
    json_object(json, NULL);
    json_string(json, "name", name);
    json_known(json, "type", variable->type);
    write_values(json, variable);
    json_array(json, "scopes");
    array_each (scope, &variable->scopes) {
        json_object(json, NULL);
        json_known(json, "name", scope->name);
        json_rankset(json, "ranks", &scope->ranks);
        json_close(json);
    }
    json_close(json);
    json_known(json, "error", error);
    json_close(json);
}

static void write_named_values(struct json *json, const struct tree *tree, const string_list *names)
{
    json_array(json, "values");
    array_each (name, names) {
        struct named_values named = named_values_find(tree, *name);
        array_each (variable, &named.variables)
            write_named(json, text_ends_with(*name, "*") ? variable->name : *name, variable, "");
        if (named.variables.count == 0)
            write_named(json, *name, &(struct merged_variable){.type = ""},
                        named.refusal ? named.refusal : "no value was taken");
        named_values_free(&named);
    }
    json_close(json);
}

static void write_node(struct json *json, const struct tree *tree, const struct tree_node *node,
                       const merged_variables *variables)
{
    const struct frame *frame = session_frame(tree->session, node->step.frame);
    const struct rankset ranks = tree_ranks(tree, node->ranks);
    json_object(json, NULL);
    write_text(json, "function", tree->session, frame->function);
    json_known(json, "file", text_basename(session_string(tree->session, frame->file)));
    json_number_if(json, "line", frame->line && !node->step.lines_differ, frame->line);
    json_rankset(json, "ranks", &ranks);
    json_array(json, "variables");
    array_each (variable, variables)
        write_variable(json, variable);
    json_close(json);
    json_close(json);
}

/* Nothing when no sample was asked for variables. */
static void write_locals(struct json *json, const struct tree *tree)
{
    if (!variables_sample(tree))
        return;
    json_array(json, "locals");
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        merged_variables variables = variables_of_node(tree, node);
        if (variables.count > 0)
            write_node(json, tree, &tree->nodes.items[node], &variables);
        merged_variables_free(&variables);
    }
    json_close(json);
}

static void write_samples(struct json *json, const struct session *session)
{
    json_array(json, "samples");
    array_each (sample, &session->samples) {
        json_object(json, NULL);
        json_number(json, "number", sample->number);
        json_number_if(json, "time_ms", sample->time_ms != 0, sample->time_ms);
        json_close(json);
    }
    json_close(json);
}

static void write_rows(struct json *json, const struct timeline *timeline)
{
    json_array(json, "rows");
    array_each (row, &timeline->rows) {
        json_object(json, NULL);
        json_rankset(json, "ranks", &row->ranks);
        json_bool(json, "mixed", row->mixed);
        json_real(json, "mpi_share", row->mpi_share);
        json_array(json, "cells");
        for (size_t i = 0; i < timeline->columns.count; i++)
            json_string(json, NULL,
                        row->cells[i] ? timeline->activities.items[row->cells[i]].name : NULL);
        json_close(json);
        json_close(json);
    }
    json_close(json);
}

static void write_shares(struct json *json, const struct timeline *timeline)
{
    json_array(json, "activities");
    for (size_t i = 1; i < timeline->activities.count; i++) {
        const struct timeline_activity *activity = &timeline->activities.items[i];
        json_object(json, NULL);
        json_string(json, "name", activity->name);
        json_bool(json, "mpi", activity->kind == TIMELINE_MPI);
        json_real(json, "share", activity->share);
        json_close(json);
    }
    json_close(json);
    json_array(json, "routines");
    array_each (routine, &timeline->routines) {
        json_object(json, NULL);
        json_string(json, "function", routine->name);
        json_real(json, "share", routine->share);
        json_real(json, "mpi_share", routine->mpi_share);
        json_close(json);
    }
    json_close(json);
}

static void write_rank_shares(struct json *json, const struct timeline *timeline)
{
    json_array(json, "ranks");
    array_each (rank, &timeline->ranks) {
        json_object(json, NULL);
        json_number(json, "rank", rank->rank);
        json_real(json, "mpi_share", rank->seen ? rank->mpi_share : NAN);
        json_real(json, "awaited_share", rank->awaited_share);
        json_close(json);
    }
    json_close(json);
}

static void write_paths(struct json *json, const char *key, const struct tree *tree,
                        const id_array *classes)
{
    json_array(json, key);
    array_each (index, classes) {
        json_object(json, NULL);
        write_frames(json, tree, &tree->classes.items[*index]);
        json_close(json);
    }
    json_close(json);
}

static void print_tree_or_report(FILE *out, const struct output *output)
{
    const struct tree *tree = output->tree;
    struct json json =
        begin_session(out, output->session, tree_last_sample(tree), tree->options.ranks);
    write_classes(&json, tree);
    if (output->style.locals)
        write_locals(&json, tree);
    if (output->style.names && output->style.names->count > 0)
        write_named_values(&json, tree, output->style.names);
    if (output->diagnosis)
        json_write_evidence(&json, output->session, output->sample, output->diagnosis,
                            output->ranks);
    json_end(&json);
}

static void print_processes(FILE *out, const struct output *output)
{
    struct json json = begin_session(out, output->session, output->sample, output->ranks);
    json_end(&json);
}

static void print_queues(FILE *out, const struct output *output)
{
    const struct session *session = output->session;
    struct diagnosis diagnosis = diagnose(session, output->sample);
    struct json json = begin_session(out, session, output->sample, output->ranks);
    json_write_calls(&json, session, output->sample, &diagnosis, output->ranks);
    json_write_queues(&json, session, output->sample, output->ranks);
    json_write_recorded(&json, session, output->ranks);
    json_end(&json);
    diagnosis_free(&diagnosis);
}

static void print_timeline(FILE *out, const struct output *output)
{
    enum { MOST_ROWS = 256 };
    const struct session *session = output->session;
    struct timeline timeline =
        timeline_build(session, &(struct timeline_options){output->ranks, MOST_ROWS});
    struct json json = begin_session(out, session, session_last_sample(session), output->ranks);
    json_object(&json, "timeline");
    json_real(&json, "mpi_share", timeline.mpi_share);
    json_rankset(&json, "stragglers", &timeline.stragglers);
    const bool hangs = timeline.hang_first < timeline.hang_end;
    json_number_if(&json, "hang_began", hangs,
                   hangs ? session->samples.items[timeline.hang_first].number : 0);
    write_samples(&json, session);
    write_rows(&json, &timeline);
    write_shares(&json, &timeline);
    write_rank_shares(&json, &timeline);
    json_close(&json);
    json_write_recorded(&json, session, output->ranks);
    json_end(&json);
    timeline_free(&timeline);
}

static void print_diff(FILE *out, const struct output *output)
{
    struct json json = json_begin(out);
    const struct tree_diff *diff = output->diff->diff;
    json_object(&json, "diff");
    json_rankset(&json, "moved", &diff->moved);
    json_rankset(&json, "unmoved", &diff->unmoved);
    json_rankset(&json, "other_lines", &output->diff->other_lines);
    json_rankset(&json, "only_in_first", &diff->only_in[DIFF_BEFORE]);
    json_rankset(&json, "only_in_second", &diff->only_in[DIFF_AFTER]);
    json_number_if(&json, "milliseconds", output->diff->is_timed, output->diff->between_ms);
    write_notes(&json, "notes_on_first", diff->trees[DIFF_BEFORE]->session);
    write_notes(&json, "notes_on_second", diff->trees[DIFF_AFTER]->session);
    json_array(&json, "groups");
    array_each (group, &diff->groups) {
        json_object(&json, NULL);
        json_rankset(&json, "ranks", &group->ranks);
        json_bool(&json, "moved", group->moved);
        write_paths(&json, "from", diff->trees[DIFF_BEFORE], &group->classes[DIFF_BEFORE]);
        write_paths(&json, "to", diff->trees[DIFF_AFTER], &group->classes[DIFF_AFTER]);
        json_close(&json);
    }
    json_close(&json);
    json_close(&json);
    json_end(&json);
}

static void print_jobs(FILE *out, const struct output *output)
{
    struct json json = json_begin(out);
    json_array(&json, "jobs");
    array_each (job, output->jobs) {
        AUTO_FREE char *hosts = job_hosts_text(job);
        AUTO_FREE char *arguments = job_arguments(job);
        json_object(&json, NULL);
        json_string(&json, "id", job->id);
        json_known(&json, "name", job->name);
        json_string(&json, "launcher", job_launcher_name(job));
        json_number_if(&json, "size", job_rank_count(job) > 0, job_rank_count(job));
        json_known(&json, "hosts", hosts);
        json_number_if(&json, "age_seconds", job->age_seconds >= 0, job->age_seconds);
        json_string(&json, "arguments", arguments);
        json_close(&json);
    }
    json_close(&json);
    json_end(&json);
}

const struct format json_format = {
    .name = "json",
    .suffixes = {".json"},
    .description = "JSON",
    .write = {[OUTPUT_TREE] = print_tree_or_report,
              [OUTPUT_REPORT] = print_tree_or_report,
              [OUTPUT_PROCESSES] = print_processes,
              [OUTPUT_QUEUES] = print_queues,
              [OUTPUT_TIMELINE] = print_timeline,
              [OUTPUT_DIFF] = print_diff,
              [OUTPUT_JOBS] = print_jobs},
};
