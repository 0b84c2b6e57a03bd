/* The collector of waits in torch.distributed, whose core is called c10d. The Python frames above a
 * wait say what the user called, and their variables give its group and its peer. */
#include "sampler/collector.h"
#include "base/text.h"
#include "collectors/c10d/groups.h"
#include "collectors/collectors.h"
#include "collectors/life/life.h"
#include "collectors/python/inspect.h"
#include "collectors/python/locals.h"
#include "runtimes/c10d_calls.h"
#include "runtimes/libraries.h"
#include "sampler/unwind/unwind.h"

#include <sys/syscall.h>

struct call {
    const char *name;              /* NULL if the thread is in none */
    const struct raw_frame *frame; /* that has its arguments; may be NULL */
    bool makes_group, is_backward;
};

/* The function by which the thread entered c10d, or NULL. */
static const char *native_entry(const struct snapshot *snapshot)
{
    const struct runtime *c10d = runtime_of_function("c10d::Work::wait");
    for (size_t i = snapshot->frame_count; i-- > 0;) {
        const struct pc_info *info = frame_pc_info(&snapshot->frames[i]);
        if (info && info->owner == c10d)
            return snapshot->frames[i].symbol ? snapshot->frames[i].symbol : "";
    }
    return NULL;
}

/* Goes outwards as far as the user's code. The outermost function of the interface names the call.
 * The innermost has the arguments, as where all_gather_object calls all_gather. */
static void read_python_call(struct python_process *python, const struct python_thread *thread,
                             struct call *call)
{
    array_each (frame, &thread->frames) {
        const struct python_code *code =
            python_code_at(&python->codes, &python->memory, frame->code);
        if (!code || !code->function)
            continue;
        const bool is_torch = strstr(code->file, "/torch/");
        if (!is_torch && runtime_of_python_file(code->file)->role == ROLE_APPLICATION)
            return;
        if (is_torch && text_ends_with(code->file, "/distributed_c10d.py") &&
            code->function[0] != '_') {
            call->name = code->function;
            call->frame = call->frame ? call->frame : frame;
        } else if (is_torch && !call->name &&
                   text_ends_with(code->file, "/parallel/distributed.py") &&
                   (text_equal(code->function, "forward") ||
                    text_equal(code->function, "__init__"))) {
            call->name = code->function[0] == '_' ? "DistributedDataParallel"
                                                  : "DistributedDataParallel.forward";
            call->frame = frame;
        }
    }
}

static struct call call_of(const struct snapshot *snapshot)
{
    struct call call = {0};
    const struct thread_position position = thread_position(snapshot);
    if (position.is_helper || position.in_mpi)
        return call;
    struct python_process *python = python_process_of(snapshot->process);
    const struct python_thread *thread = python_thread_of(python, snapshot->tid);
    if (thread)
        read_python_call(python, thread, &call);
    /* Making a group also polls from Python. */
    call.makes_group = call.name && c10d_call_makes_group(call.name);
    if (call.makes_group)
        return call;
    const char *entry = position.in_runtime ? native_entry(snapshot) : NULL;
    if (entry && strstr(entry, "finalize_backward"))
        return (struct call){.name = "backward", .is_backward = true};
    if (entry && !call.name)
        return (struct call){.name = strstr(entry, "Store") ? C10D_STORE_WAIT : C10D_WORK_WAIT};
    return entry ? call : (struct call){0};
}

/* The addresses of those that the function has, else 0. */
struct arguments {
    uint64_t self, group, peer, peer_in_group, tag;
};

static void note_argument(void *context, const char *name, uint64_t value, bool is_parameter)
{
    struct arguments *arguments = context;
    if (!is_parameter)
        return;
    if (text_equal(name, "self"))
        arguments->self = value;
    else if (text_equal(name, "group"))
        arguments->group = value;
    else if (text_equal(name, "src") || text_equal(name, "dst"))
        arguments->peer = value;
    else if (text_equal(name, "group_src") || text_equal(name, "group_dst"))
        arguments->peer_in_group = value;
    else if (text_equal(name, "tag"))
        arguments->tag = value;
}

static struct mpi_value read_number(const struct python_memory *memory, uint64_t address)
{
    struct python_object object;
    int64_t number;
    if (!python_object_at(memory, address, &object))
        return (struct mpi_value){0};
    if (object.kind == PYTHON_NONE)
        return (struct mpi_value){.state = VALUE_ANY};
    return python_object_integer(&object, &number) && number >= 0 && number < INT32_MAX
               ? mpi_value_of((uint32_t)number)
               : (struct mpi_value){0};
}

static const struct process_group *find_group(const struct python_memory *memory,
                                              const process_group_list *groups,
                                              const struct arguments *arguments)
{
    struct python_object object;
    uint64_t address = arguments->group;
    if (!address && python_object_at(memory, arguments->self, &object))
        address = python_lookup(&object, "process_group");
    if (!python_object_at(memory, address, &object))
        return NULL;
    array_each (group, groups)
        if (group->object == address || object.kind == PYTHON_NONE)
            return group;
    return NULL;
}

static struct mpi_value read_peer(const struct python_memory *memory,
                                  const struct process_group *group,
                                  const struct arguments *arguments)
{
    if (!process_is_numbered_as_launched(memory->process))
        return (struct mpi_value){0};
    const struct mpi_value peer = read_number(memory, arguments->peer);
    const struct mpi_value in_group = read_number(memory, arguments->peer_in_group);
    if (peer.state != VALUE_ANY || in_group.state != VALUE_KNOWN)
        return peer;
    return group && in_group.number < group->members.count
               ? mpi_value_of(group->members.items[in_group.number])
               : (struct mpi_value){0};
}

static void read_arguments(const struct python_process *python, const struct call *call,
                           struct session *session, struct call_row *row)
{
    const struct python_memory *memory = &python->memory;
    process_group_list groups = process_groups_read(python, session);
    struct arguments arguments = {0};
    if (call->frame)
        python_frame_each_local(memory, call->frame, note_argument, &arguments);
    const struct process_group *group = find_group(memory, &groups, &arguments);
    /* No frame of a backward pass has the model, so its group is known only if there is no other.
     */
    if (call->is_backward && groups.count == 1)
        group = groups.items;
    row->comm = group ? group->comm : 0;
    const struct mpi_value peer = read_peer(memory, group, &arguments);
    if (c10d_call_is_message(call->name)) {
        row->peer = peer;
        row->tag = read_number(memory, arguments.tag);
    } else if (peer.state == VALUE_KNOWN) {
        row->root = peer;
    }
    process_groups_free(&groups);
}

/* Then a wait may be for a kernel, or for a stream that one holds up. */
static bool uses_device(struct process *process)
{
    size_t count;
    const struct mapping *const *mappings = process_mappings(process, &count);
    for (size_t i = 0; i < count; i++)
        if (path_is_gpu(mappings[i]->path))
            return true;
    return false;
}

static bool has_moved_bytes(const struct sample *sample, const struct snapshot *snapshot)
{
    for (size_t i = sample->activity.count; i-- > 0;)
        if (sample->activity.items[i].tid == (uint32_t)snapshot->tid)
            return sample->activity.items[i].bytes_read > 0;
    return false;
}

/* Gloo's waits sleep until they are over. So no breakpoint is needed to see whether one ended. */
static enum call_progress progress_of(const struct collection *collection,
                                      const struct snapshot *snapshot, const struct call *call)
{
    const struct thread_life *life = life_of(snapshot);
    if (!life)
        return PROGRESS_NOT_MEASURED;
    if (call->makes_group) {
        const uint64_t *first = map_find(collection->state, (uint64_t)snapshot->tid);
        if (!first || *first != call->frame->address)
            return PROGRESS_NOT_MEASURED;
    }
    const bool has_run = life_has_run(life);
    if (call->makes_group && has_run)
        return PROGRESS_ONLY_POLLS;
    if (!has_run)
        return uses_device(snapshot->process) ? PROGRESS_NOT_MEASURED : PROGRESS_BLOCKED;
    return snapshot->syscall == SYS_futex && has_moved_bytes(collection->sample, snapshot)
               ? PROGRESS_MOVED
               : PROGRESS_NOT_MEASURED;
}

/* The state maps each thread that is making a group to the frame of that call. */
static void begin(struct collection *collection)
{
    collection->state = xcalloc(1, sizeof(struct map));
    for (size_t i = 0; i < collection->count; i++) {
        const struct process *process = collection->processes[i];
        for (size_t k = 0; k < process_thread_count(process); k++) {
            const struct call call = call_of(process_thread(process, k));
            if (call.makes_group)
                *map_slot(collection->state, (uint64_t)process_thread(process, k)->tid) =
                    call.frame->address;
        }
    }
}

static void describe_thread(struct collection *collection, const struct snapshot *snapshot,
                            const stack_id *stacks, struct thread_row *thread)
{
    (void)stacks;
    const struct call call = call_of(snapshot);
    if (!call.name)
        return;
    struct call_row row = {.rank = thread->rank,
                           .tid = thread->tid,
                           .name = session_add_string(collection->session, call.name),
                           .progress = (uint8_t)progress_of(collection, snapshot, &call),
                           .flags = CALL_IS_CURRENT | CALL_OF_C10D};
    const struct python_process *python = python_process_of(snapshot->process);
    if (python && python->readable && !call.makes_group)
        read_arguments(python, &call, collection->session, &row);
    array_push(&collection->sample->calls, row);
}

static void finish(struct collection *collection)
{
    map_free(collection->state);
    free(collection->state);
}

const struct collector c10d_collector = {
    .contents = SAMPLE_CALLS | SAMPLE_QUEUES,
    .begin = begin,
    .describe_thread = describe_thread,
    .finish = finish,
};
