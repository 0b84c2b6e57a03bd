/* A call may have several frames (mpi_recv_f08_, ompi_recv_f, PMPI_Recv). Each gives candidates
 * twice: by what it still holds, and by what its caller passed to it. */
#include "collectors/mpi/arguments.h"

#include <fnmatch.h>
#include <stdio.h>

#include "runtimes/functions.h"
#include "sampler/unwind/unwind.h"

struct candidate {
    uint64_t value;
    bool is_given, is_disputed;
};

struct recovery {
    const struct mpi_call *call;
    const struct mpi_abi *abi;
    struct process *process;
    const struct snapshot *snapshot; /* one of these two */
    const struct call_entry *entry;
    struct candidate in_c[CALL_MAX_ARGUMENTS], in_fortran[CALL_MAX_ARGUMENTS];
};

static bool read_memory(const struct recovery *recovery, uint64_t address, void *buffer,
                        size_t size)
{
    const struct call_entry *entry = recovery->entry;
    if (recovery->snapshot)
        return snapshot_read(recovery->snapshot, address, buffer, size);
    if (size > sizeof entry->stack || address - entry->sp > sizeof entry->stack - size)
        return process_read(recovery->process, address, buffer, size);
    memcpy(buffer, entry->stack + (address - entry->sp), size);
    return true;
}

static bool is_integer(char letter)
{
    return strchr("nptPTrNed", letter) != NULL;
}

/* The bytes that count in the C binding. */
static size_t size_in_c(const struct recovery *recovery, char letter, bool large_count)
{
    if (is_integer(letter))
        return letter == ARGUMENT_COUNT && large_count ? 8 : 4;
    return recovery->abi->int_handles && strchr("ycCbuwWxQ", letter) ? 4 : 8;
}

static void add_candidate(struct recovery *recovery, const struct mpi_symbol *function,
                          size_t position, struct partial_value given)
{
    if (position >= strlen(recovery->call->signature))
        return;
    char letter = recovery->call->signature[position];
    if (strchr(".g", letter))
        return;
    bool fortran = function->binding == BINDING_FORTRAN;
    size_t size = size_in_c(recovery, letter, function->large_count);
    bool is_address = letter == ARGUMENT_REQUESTS || letter == ARGUMENT_RESULT;
    if (fortran && !is_integer(letter) && !is_address)
        size = 4;
    bool points_to_handle = strchr("CWF", letter) != NULL;
    bool indirect = !is_address && (fortran || points_to_handle);
    uint64_t value = given.value;
    if (given.size < (indirect ? 8 : size) ||
        (indirect && !read_memory(recovery, given.value, &value, size)))
        return;
    if (size == 4)
        value = is_integer(letter) ? (uint64_t)(int32_t)value : (uint32_t)value;
    struct candidate *candidate = fortran && !is_integer(letter) ? &recovery->in_fortran[position]
                                                                 : &recovery->in_c[position];
    candidate->is_disputed |= candidate->is_given && candidate->value != value;
    candidate->value = value;
    candidate->is_given = true;
}

static void add_passed(struct recovery *recovery, const struct mpi_symbol *function,
                       const struct passed_values *passed)
{
    for (size_t i = 0; i < COUNT_OF(passed->arguments); i++)
        add_candidate(recovery, function, i, passed->arguments[i]);
}

static void recover_held(struct recovery *recovery, const struct mpi_symbol *function,
                         const struct argument_locations *locations, size_t index)
{
    struct registers registers;
    snapshot_frame_registers(recovery->snapshot, index, &registers);
    uint64_t cfa = recovery->snapshot->frames[index].cfa;
    for (size_t i = 0; i < locations->count; i++) {
        const struct argument_location *location = &locations->items[i];
        struct partial_value held = {0, location->size};
        bool is_read = !location->on_stack && registers_has(&registers, (unsigned)location->where);
        if (is_read)
            held.value = registers.value[location->where];
        else if (location->on_stack && cfa)
            is_read =
                read_memory(recovery, cfa + (uint64_t)location->where, &held.value, held.size);
        if (is_read)
            add_candidate(recovery, function, location->argument, held);
    }
}

static bool is_binding_of_call(const struct recovery *recovery, const struct mpi_symbol *symbol)
{
    return symbol->call == recovery->call && symbol->binding != BINDING_INNER;
}

static void recover_from_frame(struct recovery *recovery, struct code_cache *code, size_t index)
{
    const struct snapshot *snapshot = recovery->snapshot;
    const struct native_frame *frame = &snapshot->frames[index];
    struct passed_values passed = {0};
    if (index + 1 < snapshot->frame_count)
        passed = code_passed_by(code, snapshot, index + 1);
    /* The caller may have called a wrapper that jumped here with other arguments. */
    struct mpi_symbol called = mpi_symbol_starting_at(recovery->process, passed.destination);
    if (is_binding_of_call(recovery, &called))
        add_passed(recovery, &called, &passed);

    /* A compiler's partial copy, as PMPI_Recv.part.0, has arguments of its own. */
    struct mpi_symbol own = mpi_symbol_of_frame(frame);
    if (is_binding_of_call(recovery, &own) && !strchr(frame->symbol, '.'))
        recover_held(recovery, &own, code_arguments_in(code, frame, frame->symbol_start), index);
    else if (is_binding_of_call(recovery, &called) &&
             process_module_at(recovery->process, passed.destination) == frame->module)
        recover_held(recovery, &called, code_arguments_in(code, frame, passed.destination), index);
}

static bool has_arguments_of_call(const struct recovery *recovery, const char *symbol)
{
    const char *const *pattern = recovery->abi->algorithms.with_arguments;
    for (; symbol && !strchr(symbol, '.') && *pattern; pattern++) {
        const char *gap = strchr(*pattern, '%');
        char whole[128];
        snprintf(whole, sizeof whole, "%.*s%s%s", (int)(gap - *pattern), *pattern,
                 recovery->call->name + strlen("MPI_"), gap + 1);
        if (fnmatch(whole, symbol, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

static bool is_reached_directly(const struct recovery *recovery, size_t index)
{
    const struct native_frame *frames = recovery->snapshot->frames;
    for (; mpi_symbol_of_frame(&frames[index]).call != recovery->call; index++)
        if (index + 1 == recovery->snapshot->frame_count ||
            !name_fits_any(frames[index].symbol, recovery->abi->algorithms.on_same_comm))
            return false;
    return true;
}

/* Argument `wanted` of the function of frame `index`, if that has the signature of `shape` and
 * works on the call's own communicator rather than on a part of it. */
static struct candidate recover_aside(const struct recovery *recovery, struct code_cache *code,
                                      size_t index, const struct mpi_call *shape,
                                      enum call_argument wanted)
{
    const struct native_frame *frame = &recovery->snapshot->frames[index];
    struct recovery aside = {.call = shape, .abi = recovery->abi, .snapshot = recovery->snapshot};
    const struct mpi_symbol function = {.call = shape, .binding = BINDING_C};
    recover_held(&aside, &function, code_arguments_in(code, frame, frame->symbol_start), index);
    const struct candidate *own = &recovery->in_c[mpi_call_argument(recovery->call, ARGUMENT_COMM)];
    const struct candidate *comm = &aside.in_c[mpi_call_argument(shape, ARGUMENT_COMM)];
    bool is_same = own->is_given && comm->is_given ? own->value == comm->value
                                                   : is_reached_directly(recovery, index);
    return is_same ? aside.in_c[mpi_call_argument(shape, wanted)] : (struct candidate){0};
}

static struct candidate recover_root_by_pointer(const struct recovery *recovery,
                                                struct code_cache *code, size_t index)
{
    const struct mpi_algorithms *algorithms = &recovery->abi->algorithms;
    const struct mpi_call shape = {.name = algorithms->with_root_pointer,
                                   .signature = algorithms->root_pointer_signature};
    if (!shape.name || strcmp(recovery->snapshot->frames[index].symbol, shape.name) != 0)
        return (struct candidate){0};
    struct candidate pointer = recover_aside(recovery, code, index, &shape, ARGUMENT_REQUESTS);
    int32_t root = -1;
    bool is_read = pointer.is_given && read_memory(recovery, pointer.value, &root, sizeof root);
    return (struct candidate){(uint64_t)root, is_read && root >= 0, pointer.is_disputed};
}

/* A public function may drop the root, while the algorithms below it begin with the same
 * arguments. A reduction may go on with another root, so only its outermost one is asked. */
static void recover_root(struct recovery *recovery, struct code_cache *code, size_t below)
{
    int position = mpi_call_argument(recovery->call, ARGUMENT_ROOT);
    bool is_outermost = true;
    for (size_t index = below;
         position >= 0 && !recovery->in_c[position].is_given && index-- > 0;) {
        if (!has_arguments_of_call(recovery, recovery->snapshot->frames[index].symbol))
            continue;
        struct candidate *root = &recovery->in_c[position];
        if (is_outermost)
            *root = recover_aside(recovery, code, index, recovery->call, ARGUMENT_ROOT);
        if (!root->is_given)
            *root = recover_root_by_pointer(recovery, code, index);
        is_outermost = false;
    }
}

static struct argument agreed_value(const struct recovery *recovery, enum call_argument which)
{
    int position = mpi_call_argument(recovery->call, which);
    if (position < 0)
        return (struct argument){0};
    const struct candidate *c = &recovery->in_c[position],
                           *fortran = &recovery->in_fortran[position];
    const struct candidate *best = c->is_given ? c : fortran;
    return (struct argument){best->value, best->is_given && !best->is_disputed, best == fortran};
}

static void read_requests(const struct recovery *recovery, struct call_arguments *arguments)
{
    const struct argument only = agreed_value(recovery, ARGUMENT_REQUEST);
    if (recovery->abi->name && only.is_known) {
        array_push(&arguments->requests, only.value);
        arguments->requests_are_fortran = only.is_fortran;
        arguments->has_all_requests = true;
    }
    struct argument array = agreed_value(recovery, ARGUMENT_REQUESTS), count = {1, true, false};
    if (mpi_call_argument(recovery->call, ARGUMENT_REQUEST_COUNT) >= 0)
        count = agreed_value(recovery, ARGUMENT_REQUEST_COUNT);
    if (!recovery->abi->name || !array.is_known || !count.is_known)
        return;
    size_t size = array.is_fortran || recovery->abi->int_handles ? 4 : 8;
    arguments->requests_are_fortran = array.is_fortran;
    for (uint64_t i = 0; i < count.value && i < READER_MAX_REQUESTS; i++) {
        uint64_t handle = 0;
        if (!read_memory(recovery, array.value + i * size, &handle, size))
            return;
        array_push(&arguments->requests, handle);
    }
    arguments->has_all_requests = count.value <= READER_MAX_REQUESTS;
}

static void conclude(const struct recovery *recovery, struct call_arguments *arguments)
{
    static const struct {
        enum call_argument argument;
        enum reader_subject subject;
    } objects[] = {
        {ARGUMENT_COMM, SUBJECT_COMM},     {ARGUMENT_COMM_POINTER, SUBJECT_COMM},
        {ARGUMENT_WINDOW, SUBJECT_WINDOW}, {ARGUMENT_WINDOW_POINTER, SUBJECT_WINDOW},
        {ARGUMENT_FILE, SUBJECT_FILE},     {ARGUMENT_FILE_POINTER, SUBJECT_FILE},
    };
    arguments->peer = agreed_value(recovery, ARGUMENT_PEER);
    arguments->tag = agreed_value(recovery, ARGUMENT_TAG);
    arguments->source = agreed_value(recovery, ARGUMENT_SOURCE);
    arguments->source_tag = agreed_value(recovery, ARGUMENT_SOURCE_TAG);
    arguments->root = agreed_value(recovery, ARGUMENT_ROOT);
    arguments->count = agreed_value(recovery, ARGUMENT_COUNT);
    arguments->datatype = agreed_value(recovery, ARGUMENT_DATATYPE);
    arguments->peer_comm = agreed_value(recovery, ARGUMENT_PEER_COMM);
    arguments->group = agreed_value(recovery, ARGUMENT_GROUP);
    arguments->result = agreed_value(recovery, ARGUMENT_RESULT);
    arguments->target = agreed_value(recovery, ARGUMENT_TARGET);
    arguments->displacement = agreed_value(recovery, ARGUMENT_DISPLACEMENT);
    arguments->operation = agreed_value(recovery, ARGUMENT_OPERATION);
    for (size_t i = 0; i < COUNT_OF(objects); i++) {
        if (mpi_call_argument(recovery->call, objects[i].argument) >= 0) {
            arguments->object = agreed_value(recovery, objects[i].argument);
            arguments->subject = objects[i].subject;
        }
    }
    read_requests(recovery, arguments);
}

/* The callee-saved registers that frame `index` has changed since it was called. */
static void gather_registers(struct frame_cursor *cursor, const struct snapshot *snapshot,
                             size_t index, word_array *words)
{
    struct registers own, callers;
    frame_cursor_registers(cursor, snapshot, index, &own);
    frame_cursor_registers(cursor, snapshot, index + 1, &callers);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((REGISTERS_CALLEE_SAVED & own.known & callers.known) >> number & 1 &&
            own.value[number] != callers.value[number] && !words_contain(words, own.value[number]))
            array_push(words, own.value[number]);
}

void call_arguments_read(struct call_arguments *arguments, struct code_cache *code,
                         const struct mpi_library *library, const struct snapshot *snapshot,
                         const struct call_site *site)
{
    struct recovery recovery = {.call = site->call,
                                .abi = library->abi,
                                .process = snapshot->process,
                                .snapshot = snapshot};
    size_t innermost = 0;
    while (innermost < site->frame &&
           mpi_symbol_of_frame(&snapshot->frames[innermost]).call != site->call)
        innermost++;
    for (size_t index = innermost; index <= site->frame && site->call->signature[0]; index++)
        recover_from_frame(&recovery, code, index);
    recover_root(&recovery, code, innermost);
    conclude(&recovery, arguments);

    struct frame_cursor cursor = {0};
    for (size_t index = 0; index <= innermost && index + 1 < snapshot->frame_count; index++)
        gather_registers(&cursor, snapshot, index,
                         index == innermost ? &arguments->own_registers
                                            : &arguments->inner_registers);
    arguments->stack_low = snapshot->frames[0].sp;
    arguments->stack_high = site->cfa;
}

void call_arguments_of_entry(struct call_arguments *arguments, const struct mpi_library *library,
                             struct process *process, const struct mpi_call *call,
                             const struct call_entry *entry)
{
    struct recovery recovery = {
        .call = call, .abi = library->abi, .process = process, .entry = entry};
    const struct mpi_symbol function = {.call = call, .binding = BINDING_C};
    for (size_t i = 0; i < CALL_MAX_ARGUMENTS; i++) {
        struct partial_value given = {i < REGISTER_ARGUMENTS ? entry->arguments[i] : 0, 8};
        if (i >= REGISTER_ARGUMENTS)
            memcpy(&given.value, entry->stack + CALL_PUSHED_BYTES + (i - REGISTER_ARGUMENTS) * 8,
                   8);
        add_candidate(&recovery, &function, i, given);
    }
    conclude(&recovery, arguments);
}

void call_arguments_of_setup(struct call_arguments *arguments, const struct mpi_library *library,
                             const struct snapshot *snapshot, const struct mpi_symbol *function,
                             const struct passed_values *passed)
{
    struct recovery recovery = {.call = function->call,
                                .abi = library->abi,
                                .process = snapshot->process,
                                .snapshot = snapshot};
    add_passed(&recovery, function, passed);
    conclude(&recovery, arguments);
}

static void combine(struct argument *argument, const struct argument *earlier)
{
    if (!argument->is_known)
        *argument = *earlier;
    else if (earlier->is_known && earlier->is_fortran == argument->is_fortran)
        argument->is_known = argument->value == earlier->value;
}

void call_arguments_combine(struct call_arguments *arguments, const struct call_arguments *earlier)
{
    combine(&arguments->peer, &earlier->peer);
    combine(&arguments->tag, &earlier->tag);
    combine(&arguments->source, &earlier->source);
    combine(&arguments->source_tag, &earlier->source_tag);
    combine(&arguments->root, &earlier->root);
    combine(&arguments->count, &earlier->count);
    combine(&arguments->datatype, &earlier->datatype);
    combine(&arguments->peer_comm, &earlier->peer_comm);
    combine(&arguments->group, &earlier->group);
    combine(&arguments->object, &earlier->object);
}

void call_arguments_free(struct call_arguments *arguments)
{
    array_free(&arguments->requests);
    array_free(&arguments->own_registers);
    array_free(&arguments->inner_registers);
    *arguments = (struct call_arguments){0};
}
