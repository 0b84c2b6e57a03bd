#include "symbols/naming.h"

#include "base/deadline.h"
#include "base/map.h"
#include "base/text.h"
#include "runtimes/libraries.h"
#include "runtimes/mpi_names.h"
#include "session/absorb.h"
#include "symbols/debug_info.h"
#include "symbols/name.h"
#include "symbols/object.h"
#include "symbols/source.h"

#include <inttypes.h>

enum { FILE_PATIENCE_MS = 2000 };

/* A file, known by its contents and not by its path. */
struct known_file {
    struct object *object; /* NULL when it cannot be opened here */
    bool tried;            /* to open it, since the last naming */
    bool has_lines;
    bool replaced;      /* its path now leads to another file */
    struct map answers; /* from an offset to a stack in `store`: its frames, outermost first */
    struct map asked;   /* offsets that an agent is being asked about */
};

struct namer {
    struct session *store;
    struct intern identities; /* id - 1 indexes `files` */
    ARRAY(struct known_file) files;
};

static const char *module_path(const struct session *session, const struct frame *frame)
{
    const char *path = session_string(session, session_module(session, frame->module)->path);
    return path[0] ? path : NULL;
}

static uint32_t owner_flags(const struct session *session, const struct frame *frame)
{
    const char *path = module_path(session, frame);
    const struct runtime *owner =
        frame->flags & FRAME_PYTHON
            ? runtime_of_python_file(session_string(session, frame->file))
            : runtime_of_code(path, session_string(session, frame->function));
    if (runtime_is_mpi(owner) || owner->role == ROLE_MPI_MODULE)
        return FRAME_MPI;
    if (source_starts_julia(session_string(session, frame->file)))
        return FRAME_SYSTEM;
    /* A device call that is linked into the application stays in sight, with its lines. */
    bool is_linked_in = runtime_is_opaque(owner) && owner != runtime_of_file(path);
    return owner->role == ROLE_APPLICATION || is_linked_in ? 0 : FRAME_SYSTEM;
}

/* Frames of a binding that are not named like the call: mpi4py's, and the old C++ one's. */
static bool is_binding(const struct session *session, const struct frame *frame)
{
    return runtime_of_file(module_path(session, frame))->role == ROLE_MPI_MODULE ||
           text_starts_with(session_string(session, frame->function), "MPI::");
}

/* The stack that ends in the same call, if only MPI's own frames have been entered since. */
static stack_id same_call_above(const struct session *session, stack_id stack, string_id call)
{
    enum { BINDING_DEPTH_MAX = 4 };
    for (int i = 0; i < BINDING_DEPTH_MAX; i++, stack = session_stack(session, stack)->caller) {
        const struct frame *frame = session_stack_frame(session, stack);
        if (frame->flags & FRAME_MPI_CALL)
            return frame->function == call ? stack : 0;
        if (!(frame->flags & FRAME_MPI))
            break;
    }
    return 0;
}

static frame_id classify(struct session *session, struct frame frame)
{
    const char *call = NULL;
    if (!(frame.flags & (FRAME_MARKER | FRAME_PYTHON)))
        call = mpi_canonical_name(session_string(session, frame.function),
                                  module_path(session, &frame));
    if (call) {
        frame.function = session_add_string(session, call);
        frame.flags = (frame.flags & ~(uint32_t)FRAME_SYSTEM) | FRAME_MPI | FRAME_MPI_CALL;
    } else if (frame_is_application(&frame)) {
        frame.flags |= owner_flags(session, &frame);
    }
    return session_add_frame(session, &frame);
}

static stack_id push_classified(struct session *session, stack_id caller, frame_id id)
{
    const struct frame *frame = session_frame(session, id);
    if (frame->flags & FRAME_MPI_CALL) {
        stack_id outer = same_call_above(session, caller, frame->function);
        if (outer)
            return outer;
        while (is_binding(session, session_stack_frame(session, caller)))
            caller = session_stack(session, caller)->caller;
    }
    return session_add_stack(session, caller, id);
}

stack_id naming_push(struct session *session, stack_id caller, struct frame frame)
{
    return push_classified(session, caller, classify(session, frame));
}

struct namer *namer_create(void)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    namer->store = session_create();
    return namer;
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    array_each (file, &namer->files) {
        object_close(file->object);
        map_free(&file->answers);
        map_free(&file->asked);
    }
    array_free(&namer->files);
    intern_free(&namer->identities);
    session_destroy(namer->store);
    free(namer);
}

/* Valid until the next call. */
static struct known_file *file_of(struct namer *namer, const struct session *session,
                                  const struct module *module)
{
    /* The size tells a stripped copy from the file that it was made of. */
    const char *build_id = session_string(session, module->build_id);
    AUTO_FREE char *identity = xasprintf(
        "%s %" PRIu64 " %" PRId64, build_id[0] ? build_id : session_string(session, module->path),
        module->size, build_id[0] ? 0 : module->modified);
    uint32_t id = intern_add(&namer->identities, identity, strlen(identity));
    if (id > namer->files.count)
        array_push(&namer->files, (struct known_file){0});
    return &namer->files.items[id - 1];
}

static bool is_same_file(struct object *object, const struct session *session,
                         const struct module *module)
{
    const char *build_id = session_string(session, module->build_id);
    if (build_id[0])
        return text_equal(object_build_id(object), build_id);
    return object_size(object) == module->size && object_mtime(object) == module->modified;
}

static struct object *file_open(struct known_file *file, const struct session *session,
                                const struct module *module)
{
    if (file->tried)
        return file->object;
    file->tried = true;
    if (file->object && object_is_intact(file->object))
        return file->object;
    object_close(file->object);
    const char *path = session_string(session, module->path);
    const bool in_reach = path[0] == '/' && path_answers(path, FILE_PATIENCE_MS);
    file->object = in_reach ? object_open_path(path, NULL) : NULL;
    file->replaced = file->object && !is_same_file(file->object, session, module);
    if (file->replaced) {
        object_close(file->object);
        file->object = NULL;
    }
    return file->object;
}

static uint64_t lookup_offset(const struct frame *frame)
{
    return frame->flags & FRAME_EXACT ? frame->offset : frame->offset - 1;
}

static bool wants_lines(const struct session *session, const struct frame *frame)
{
    if (!frame->module || (frame->flags & (FRAME_PYTHON | FRAME_MARKER)))
        return false;
    const struct sample *sample = session_last_sample(session);
    return (sample && (sample->contents & SAMPLE_SYSTEM_LINES)) ||
           runtime_of_file(module_path(session, frame))->role == ROLE_APPLICATION;
}

/* `object` may be NULL. MPI's aliases stay as they are: classify needs the end of mpi_recv_. */
static struct frame named_by_symbol(struct session *session, struct object *object,
                                    const char *symbol, struct frame frame)
{
    AUTO_FREE char *name =
        name_from_object_symbol(mpi_canonical_name(symbol, NULL) ? NULL : object, symbol);
    frame.function = session_add_string(session, name);
    frame.flags |= name_is_region(symbol) ? FRAME_REGION : 0;
    return frame;
}

/* The frames at `address` as a stack of their own. Without an object, the symbol gives the one. */
static stack_id look_up(struct session *to, struct object *object, const char *symbol,
                        struct frame address)
{
    uint64_t offset = lookup_offset(&address);
    stack_id stack =
        object ? source_stack_at(to, object, offset, symbol[0] ? symbol : NULL, address) : 0;
    if (stack)
        return stack;
    struct frame frame = named_by_symbol(to, object, symbol, address);
    return session_add_stack(to, 0, session_add_frame(to, &frame));
}

static struct frame address_of(const struct frame *frame, module_id module)
{
    return (struct frame){
        .offset = frame->offset, .module = module, .flags = frame->flags & FRAME_EXACT};
}

/* A stack in the store, or 0 when the file is out of reach. */
static stack_id answer_for(struct namer *namer, struct known_file *file,
                           const struct session *session, const struct frame *frame)
{
    const uint64_t *known = map_find(&file->answers, lookup_offset(frame));
    if (known)
        return (stack_id)*known;
    struct object *object = file_open(file, session, session_module(session, frame->module));
    if (!object)
        return 0;
    stack_id answer = look_up(namer->store, object, session_string(session, frame->function),
                              address_of(frame, 0));
    file->has_lines |= object_debug_info(object) != NULL;
    *map_slot(&file->answers, lookup_offset(frame)) = answer;
    return answer;
}

static void ask(struct session **asked, const struct session *reply, const struct frame *frame)
{
    if (!*asked) {
        *asked = session_create();
        session_add_sample(*asked);
    }
    struct session *unresolved = *asked;
    struct module module = *session_module(reply, frame->module);
    module.path = session_add_string(unresolved, session_string(reply, module.path));
    module.build_id = session_add_string(unresolved, session_string(reply, module.build_id));
    struct frame copy = address_of(frame, session_add_module(unresolved, &module));
    copy.function = session_add_string(unresolved, session_string(reply, frame->function));
    stack_id stack = session_add_stack(unresolved, 0, session_add_frame(unresolved, &copy));
    array_push(&session_last_sample(unresolved)->threads, (struct thread_row){.stack = stack});
}

struct session *namer_unresolved(struct namer *namer, const struct session *reply)
{
    enum { UNSEEN = 0, SETTLED = -1 };
    struct session *unresolved = NULL;
    /* For each module of the reply, one of those or its index in `files`, from 1. */
    AUTO_FREE ptrdiff_t *file_numbers =
        xcalloc(session_pool_limit(reply, POOL_MODULE), sizeof *file_numbers);
    for (frame_id id = 1; id < session_pool_limit(reply, POOL_FRAME); id++) {
        const struct frame *frame = session_frame(reply, id);
        ptrdiff_t *known = &file_numbers[frame->module];
        if (*known == SETTLED || (frame->flags & (FRAME_PYTHON | FRAME_MARKER)))
            continue;
        const struct module *module = session_module(reply, frame->module);
        if (*known == UNSEEN && !wants_lines(reply, frame)) {
            *known = SETTLED;
            continue;
        }
        if (*known == UNSEEN) {
            const struct known_file *added = file_of(namer, reply, module);
            *known = added - namer->files.items + 1;
        }
        struct known_file *file = &namer->files.items[*known - 1];
        uint64_t offset = lookup_offset(frame);
        if (map_find(&file->answers, offset) || map_find(&file->asked, offset))
            continue;
        if (file_open(file, reply, module)) {
            *known = SETTLED;
            continue;
        }
        ask(&unresolved, reply, frame);
        *map_slot(&file->asked, offset) = 1;
    }
    return unresolved;
}

/* Ranks in containers may have different files under one path, and a stripped copy of a file has
 * its build id. */
static struct object *find_file(const object_list *files, const struct session *session,
                                const struct module *module)
{
    array_each (file, files)
        if (object_size(*file) == module->size && is_same_file(*file, session, module) &&
            (module->build_id ||
             text_equal(object_path(*file), session_string(session, module->path))))
            return *file;
    return NULL;
}

void naming_resolve(struct session *unresolved, const object_list *files)
{
    struct sample *sample = session_last_sample(unresolved);
    for (size_t i = 0; sample && i < sample->threads.count; i++) {
        stack_id *stack = &sample->threads.items[i].stack;
        const struct frame *frame = session_stack_frame(unresolved, *stack);
        const struct module *module = session_module(unresolved, frame->module);
        *stack =
            look_up(unresolved, find_file(files, unresolved, module),
                    session_string(unresolved, frame->function), address_of(frame, frame->module));
    }
}

static struct frame frame_copy(struct session *to, const struct session *from, frame_id id)
{
    struct frame frame = *session_frame(from, id);
    frame.module = 0;
    frame.function = session_add_string(to, session_string(from, frame.function));
    frame.file = session_add_string(to, session_string(from, frame.file));
    frame.flags &= FRAME_INLINED | FRAME_REGION;
    return frame;
}

void namer_learn(struct namer *namer, const struct session *answers)
{
    const struct sample *sample = session_last_sample(answers);
    AUTO_ARRAY id_array frames = {0};
    for (size_t i = 0; sample && i < sample->threads.count; i++) {
        stack_id answer = sample->threads.items[i].stack;
        const struct frame *address = session_stack_frame(answers, answer);
        struct known_file *file = file_of(namer, answers, session_module(answers, address->module));
        stack_id stack = 0;
        session_stack_frames(answers, answer, &frames);
        array_each (id, &frames) {
            struct frame frame = frame_copy(namer->store, answers, *id);
            file->has_lines |= frame.line != 0;
            stack = session_add_stack(namer->store, stack, session_add_frame(namer->store, &frame));
        }
        *map_slot(&file->answers, lookup_offset(address)) = stack;
    }
}

/* The frames that one frame of an agent becomes: a run of `naming.frames`. */
struct expansion {
    uint32_t first;
    uint32_t count;
    bool split_part;
};

struct naming {
    struct namer *namer;
    struct expansion *expansions; /* by the agent's frame id */
    id_array frames;
};

static module_id module_marked(struct session *session, module_id id, const struct known_file *file)
{
    struct module module = *session_module(session, id);
    if (runtime_of_file(session_string(session, module.path))->role != ROLE_APPLICATION)
        module.flags |= MODULE_SYSTEM;
    if (file && file->replaced)
        module.flags |= MODULE_REPLACED;
    if (file && file->has_lines)
        module.flags |= MODULE_HAS_LINES;
    return session_add_module(session, &module);
}

static void expand(struct naming *naming, struct session *session, struct frame raw)
{
    struct namer *namer = naming->namer;
    struct known_file *file = NULL;
    if (wants_lines(session, &raw))
        file = file_of(namer, session, session_module(session, raw.module));
    stack_id answer = file ? answer_for(namer, file, session, &raw) : 0;
    raw.module = module_marked(session, raw.module, file);
    if (!answer) {
        if (!(raw.flags & (FRAME_PYTHON | FRAME_MARKER)))
            raw = named_by_symbol(session, NULL, session_string(session, raw.function), raw);
        array_push(&naming->frames, classify(session, raw));
        return;
    }
    AUTO_ARRAY id_array ids = {0};
    session_stack_frames(namer->store, answer, &ids);
    array_each (id, &ids) {
        struct frame frame = frame_copy(session, namer->store, *id);
        frame.offset = raw.offset;
        frame.module = raw.module;
        frame.function_offset = raw.function_offset;
        frame.flags |= raw.flags;
        array_push(&naming->frames, classify(session, frame));
    }
}

/* Whether `frame` only continues its caller: a piece split from it, or an OpenMP region's body. */
static bool continues(const struct frame *caller, const struct frame *frame, bool split_part)
{
    return frame->function && caller->function == frame->function &&
           (split_part || (caller->flags & frame->flags & FRAME_REGION));
}

static stack_id rewrite(void *context, struct session *session, stack_id caller, frame_id id)
{
    struct naming *naming = context;
    struct expansion *expansion = &naming->expansions[id];
    if (expansion->count == 0) {
        const struct frame *raw = session_frame(session, id);
        expansion->first = (uint32_t)naming->frames.count;
        expansion->split_part = name_is_split_part(session_string(session, raw->function));
        expand(naming, session, *raw);
        expansion->count = (uint32_t)naming->frames.count - expansion->first;
    }
    for (uint32_t i = 0; i < expansion->count; i++) {
        frame_id next = naming->frames.items[expansion->first + i];
        const struct frame *above = session_stack_frame(session, caller);
        struct frame frame = *session_frame(session, next);
        if (continues(above, &frame, i == 0 && expansion->split_part)) {
            frame.flags = (frame.flags & ~(uint32_t)FRAME_INLINED) | (above->flags & FRAME_INLINED);
            next = session_add_frame(session, &frame);
            caller = session_stack(session, caller)->caller;
        }
        caller = push_classified(session, caller, next);
    }
    return caller;
}

/* An agent has one frame for a function and all that is inlined in it. */
static void assign_variables(const struct session *session, variable_table *rows)
{
    array_each (row, rows) {
        for (; row->inlined_below > 0; row->inlined_below--) {
            bool inlined = session_stack_frame(session, row->stack)->flags & FRAME_INLINED;
            row->stack = inlined ? session_stack(session, row->stack)->caller : 0;
        }
    }
}

void namer_name(struct namer *namer, struct session *session)
{
    struct naming naming = {.namer = namer};
    naming.expansions = xcalloc(session_pool_limit(session, POOL_FRAME), sizeof *naming.expansions);
    session_rewrite_stacks(session, rewrite, &naming);
    free(naming.expansions);
    array_free(&naming.frames);
    array_each (sample, &session->samples) {
        assign_variables(session, &sample->variables);
        assign_variables(session, &sample->answers);
    }
    array_each (file, &namer->files) {
        map_free(&file->asked);
        file->tried = false;
    }
}
