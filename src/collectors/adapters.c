#include "collectors/collectors.h"

#include "collectors/python/python.h"
#include "collectors/variables/variables.h"
#include "sampler/collector.h"
#include "sampler/cores.h"
#include "sampler/sampler.h"

struct sampler *sampler_create(const char *host)
{
    return sampler_create_with(host, all_collectors);
}

struct session *cores_read(const struct core_input *inputs, size_t count,
                           const struct sample_request *request, bool *ranks_from_environment,
                           struct error *err)
{
    return cores_read_with(inputs, count, request, all_collectors, ranks_from_environment, err);
}

/* Variables */

static void add_variables(struct collection *collection, const struct snapshot *snapshot,
                          const stack_id *stacks, struct thread_row *row)
{
    (void)row;
    if (snapshot->frame_count)
        variables_add(collection->session, snapshot, stacks);
}

__attribute__((weak)) const struct collector variables_collector = {
    .contents = SAMPLE_VARIABLES,
    .registers = NEEDS_ALL_REGISTERS,
    .describe_thread = add_variables,
};

/* Python */

static bool runs_python(struct process *process)
{
    return python_process_info(process) != NULL;
}

static bool mix_python(const struct snapshot *snapshot, mixed_frame_list *frames)
{
    python_frame_list found = {0};
    bool is_mixed = python_stack(snapshot, &found);
    array_each (frame, &found)
        array_push(frames, (struct mixed_frame){frame->native, frame->function, frame->file,
                                                frame->line, FRAME_PYTHON});
    array_free(&found);
    return is_mixed;
}

static void note_python(struct collection *collection, size_t index, struct process_row *row)
{
    const struct python_info *python =
        row->problem ? NULL : python_process_info(collection->processes[index]);
    if (!python)
        return;
    row->flags |= PROCESS_PYTHON | (python->exiting ? PROCESS_PYTHON_EXITING : 0);
    if (!python->readable)
        session_add_note(collection->session,
                         "This build of Python %s is not one that ranktree knows, so its native "
                         "frames are shown.",
                         python->version);
}

static void note_gil(struct collection *collection, const struct snapshot *snapshot,
                     const stack_id *stacks, struct thread_row *row)
{
    (void)collection, (void)stacks;
    pid_t holder;
    enum python_gil gil =
        snapshot->frame_count ? python_thread_gil(snapshot, &holder) : PYTHON_GIL_UNUSED;
    row->flags |= (gil == PYTHON_GIL_HELD ? THREAD_HOLDS_GIL : 0) |
                  (gil == PYTHON_GIL_AWAITED ? THREAD_AWAITS_GIL : 0);
}

__attribute__((weak)) const struct collector python_collector = {
    .describe_process = note_python,
    .describe_thread = note_gil,
    .prepare = python_prepare,
    .needs_stop = runs_python,
    .capture = python_capture,
    .mix_frames = mix_python,
};
