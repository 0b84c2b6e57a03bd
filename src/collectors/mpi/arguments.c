/* A call may have several frames (mpi_recv_f08_, ompi_recv_f, PMPI_Recv). Each is a witness twice:
 * by what it still holds, and by what its caller passed to it. */
#include "collectors/mpi/arguments.h"

#include <stdio.h>
#include <string.h>

enum { MAX_REQUESTS = 1024 };

struct testimony {
    uint64_t value;
    bool is_given, is_disputed;
};

struct hearing {
    const struct mpi_call *call;
    enum mpi_family family;
    struct process *process;
    const struct snapshot *snapshot; /* one of these two */
    const struct call_entry *entry;
    struct testimony in_c[CALL_MAX_ARGUMENTS], in_fortran[CALL_MAX_ARGUMENTS];
};

static bool read_memory(const struct hearing *hearing, uint64_t address, void *buffer, size_t size)
{
    const struct call_entry *entry = hearing->entry;
    if (hearing->snapshot)
        return snapshot_read(hearing->snapshot, address, buffer, size);
    if (size > sizeof entry->stack || address - entry->sp > sizeof entry->stack - size)
        return process_read(hearing->process, address, buffer, size);
    memcpy(buffer, entry->stack + (address - entry->sp), size);
    return true;
}

static bool is_integer(char letter)
{
    return strchr("nptPTrN", letter) != NULL;
}

static bool points_to_handle(char letter)
{
    return strchr("CWF", letter) != NULL;
}

/* The bytes that count in the C binding. MPICH's handles are ints, except for files. */
static size_t size_in_c(const struct hearing *hearing, char letter, bool large_count)
{
    if (is_integer(letter))
        return letter == ARGUMENT_COUNT && large_count ? 8 : 4;
    return hearing->family == FAMILY_MPICH && strchr("ycCwW", letter) ? 4 : 8;
}

static void testify(struct hearing *hearing, const struct mpi_symbol *witness, size_t position,
                    struct partial_value given)
{
    if (position >= strlen(hearing->call->signature))
        return;
    char letter = hearing->call->signature[position];
    if (strchr(".gG", letter))
        return;
    bool fortran = witness->binding == BINDING_FORTRAN;
    size_t size = size_in_c(hearing, letter, witness->large_count);
    if (fortran && !is_integer(letter) && letter != ARGUMENT_REQUESTS)
        size = 4;
    bool indirect = letter != ARGUMENT_REQUESTS && (fortran || points_to_handle(letter));
    uint64_t value = given.value;
    if (given.size < (indirect ? 8 : size) ||
        (indirect && !read_memory(hearing, given.value, &value, size)))
        return;
    if (size == 4)
        value = is_integer(letter) ? (uint64_t)(int32_t)value : (uint32_t)value;
    struct testimony *testimony =
        fortran && !is_integer(letter) ? &hearing->in_fortran[position] : &hearing->in_c[position];
    testimony->is_disputed |= testimony->is_given && testimony->value != value;
    testimony->value = value;
    testimony->is_given = true;
}

static void hear_callee(struct hearing *hearing, const struct mpi_symbol *witness,
                        const struct argument_homes *homes, size_t index)
{
    struct registers registers;
    snapshot_frame_registers(hearing->snapshot, index, &registers);
    uint64_t cfa = hearing->snapshot->frames[index].cfa;
    for (size_t i = 0; i < homes->count; i++) {
        const struct argument_home *home = &homes->homes[i];
        struct partial_value held = {0, home->size};
        if (home->on_stack) {
            if (!cfa || !read_memory(hearing, cfa + (uint64_t)home->where, &held.value, held.size))
                continue;
        } else if (registers_has(&registers, (unsigned)home->where)) {
            held.value = registers.value[home->where];
        } else {
            continue;
        }
        testify(hearing, witness, home->argument, held);
    }
}

static bool is_witness(const struct hearing *hearing, const struct mpi_symbol *symbol)
{
    return symbol->call == hearing->call && symbol->binding != BINDING_INNER;
}

static void hear_frame(struct hearing *hearing, struct code_cache *code, size_t index)
{
    const struct snapshot *snapshot = hearing->snapshot;
    const struct native_frame *frame = &snapshot->frames[index];
    struct passed_values passed = {0};
    if (index + 1 < snapshot->frame_count)
        code_passed_by(code, snapshot, index + 1, &passed);
    /* The caller may have called a wrapper that jumped here with other arguments. */
    struct mpi_symbol called = mpi_symbol_starting_at(hearing->process, passed.destination);
    if (is_witness(hearing, &called))
        for (size_t i = 0; i < REGISTER_ARGUMENTS; i++)
            testify(hearing, &called, i, passed.arguments[i]);

    /* A compiler's partial copy, as PMPI_Recv.part.0, has arguments of its own. */
    struct mpi_symbol own = mpi_symbol_of_frame(frame);
    if (is_witness(hearing, &own) && !strchr(frame->symbol, '.'))
        hear_callee(hearing, &own, code_homes_in(code, frame, frame->symbol_start), index);
    else if (is_witness(hearing, &called) &&
             process_module_at(hearing->process, passed.destination) == frame->module)
        hear_callee(hearing, &called, code_homes_in(code, frame, passed.destination), index);
}

static bool is_open_mpi_algorithm(const struct native_frame *frame, const struct mpi_call *call)
{
    char prefix[64];
    int length = snprintf(prefix, sizeof prefix, "ompi_coll_base_%s_", call->name + strlen("MPI_"));
    return frame->symbol && !strchr(frame->symbol, '.') &&
           strncasecmp(frame->symbol, prefix, (size_t)length) == 0 &&
           (strncmp(frame->symbol + length, "intra_", strlen("intra_")) == 0 ||
            strcmp(frame->symbol + length, "generic") == 0);
}

/* Only hierarchical components such as han move on to sub-communicators. */
static bool is_reached_directly(const struct hearing *hearing, size_t index)
{
    const struct native_frame *frames = hearing->snapshot->frames;
    for (; mpi_symbol_of_frame(&frames[index]).call != hearing->call; index++) {
        const char *name = index + 1 < hearing->snapshot->frame_count ? frames[index].symbol : NULL;
        if (!name || (!strstr(name, "ompi_coll_base_") && !strstr(name, "ompi_coll_tuned_")))
            return false;
    }
    return true;
}

/* Argument `wanted` of the function of frame `index`, if that has the signature of `shape` and
 * works on the call's own communicator rather than on a part of it. */
static struct testimony hear_aside(const struct hearing *hearing, struct code_cache *code,
                                   size_t index, const struct mpi_call *shape,
                                   enum call_argument wanted)
{
    const struct native_frame *frame = &hearing->snapshot->frames[index];
    struct hearing aside = {
        .call = shape, .family = hearing->family, .snapshot = hearing->snapshot};
    const struct mpi_symbol witness = {.call = shape, .binding = BINDING_C};
    hear_callee(&aside, &witness, code_homes_in(code, frame, frame->symbol_start), index);
    const struct testimony *own = &hearing->in_c[mpi_call_argument(hearing->call, ARGUMENT_COMM)];
    const struct testimony *comm = &aside.in_c[mpi_call_argument(shape, ARGUMENT_COMM)];
    bool is_same = own->is_given && comm->is_given ? own->value == comm->value
                                                   : is_reached_directly(hearing, index);
    return is_same ? aside.in_c[mpi_call_argument(shape, wanted)] : (struct testimony){0};
}

/* The last argument of this broadcast is a tree, whose first member is the root. */
static struct testimony hear_broadcast_tree(const struct hearing *hearing, struct code_cache *code,
                                            size_t index)
{
    static const struct mpi_call shape = {.name = "ompi_coll_base_bcast_intra_generic",
                                          .signature = "....c..q"};
    if (strcmp(hearing->snapshot->frames[index].symbol, shape.name) != 0)
        return (struct testimony){0};
    struct testimony tree = hear_aside(hearing, code, index, &shape, ARGUMENT_REQUESTS);
    int32_t root = -1;
    bool is_read = tree.is_given && read_memory(hearing, tree.value, &root, sizeof root);
    return (struct testimony){(uint64_t)root, is_read && root >= 0, tree.is_disputed};
}

/* Open MPI's public functions drop the root, but the algorithms below them begin with the same
 * arguments. A reduction may go on with another root, so only its outermost one is asked. */
static void hear_algorithms(struct hearing *hearing, struct code_cache *code, size_t below)
{
    int position = mpi_call_argument(hearing->call, ARGUMENT_ROOT);
    bool is_outermost = true;
    for (size_t index = below; position >= 0 && !hearing->in_c[position].is_given && index-- > 0;) {
        if (!is_open_mpi_algorithm(&hearing->snapshot->frames[index], hearing->call))
            continue;
        struct testimony *root = &hearing->in_c[position];
        if (is_outermost)
            *root = hear_aside(hearing, code, index, hearing->call, ARGUMENT_ROOT);
        if (!root->is_given)
            *root = hear_broadcast_tree(hearing, code, index);
        is_outermost = false;
    }
}

static struct argument verdict_on(const struct hearing *hearing, enum call_argument which)
{
    int position = mpi_call_argument(hearing->call, which);
    if (position < 0)
        return (struct argument){0};
    const struct testimony *c = &hearing->in_c[position], *fortran = &hearing->in_fortran[position];
    const struct testimony *best = c->is_given ? c : fortran;
    return (struct argument){best->value, best->is_given && !best->is_disputed, best == fortran};
}

/* Only Open MPI's requests can be looked into. */
static void read_requests(const struct hearing *hearing, struct call_arguments *arguments)
{
    struct argument array = verdict_on(hearing, ARGUMENT_REQUESTS), count = {1, true, false};
    if (mpi_call_argument(hearing->call, ARGUMENT_REQUEST_COUNT) >= 0)
        count = verdict_on(hearing, ARGUMENT_REQUEST_COUNT);
    if (hearing->family != FAMILY_OPEN_MPI || !array.is_known || !count.is_known)
        return;
    size_t size = array.is_fortran ? 4 : 8;
    arguments->requests_are_fortran = array.is_fortran;
    for (uint64_t i = 0; i < count.value && i < MAX_REQUESTS; i++) {
        uint64_t handle = 0;
        if (!read_memory(hearing, array.value + i * size, &handle, size))
            return;
        array_push(&arguments->requests, handle);
    }
    arguments->has_all_requests = count.value <= MAX_REQUESTS;
}

static void conclude(const struct hearing *hearing, struct call_arguments *arguments)
{
    static const struct {
        enum call_argument argument;
        enum ghost_subject subject;
    } objects[] = {
        {ARGUMENT_COMM, SUBJECT_COMM},     {ARGUMENT_COMM_POINTER, SUBJECT_COMM},
        {ARGUMENT_WINDOW, SUBJECT_WINDOW}, {ARGUMENT_WINDOW_POINTER, SUBJECT_WINDOW},
        {ARGUMENT_FILE, SUBJECT_FILE},     {ARGUMENT_FILE_POINTER, SUBJECT_FILE},
    };
    arguments->peer = verdict_on(hearing, ARGUMENT_PEER);
    arguments->tag = verdict_on(hearing, ARGUMENT_TAG);
    arguments->source = verdict_on(hearing, ARGUMENT_SOURCE);
    arguments->source_tag = verdict_on(hearing, ARGUMENT_SOURCE_TAG);
    arguments->root = verdict_on(hearing, ARGUMENT_ROOT);
    arguments->count = verdict_on(hearing, ARGUMENT_COUNT);
    arguments->datatype = verdict_on(hearing, ARGUMENT_DATATYPE);
    for (size_t i = 0; i < COUNT_OF(objects); i++) {
        if (mpi_call_argument(hearing->call, objects[i].argument) >= 0) {
            arguments->object = verdict_on(hearing, objects[i].argument);
            arguments->subject = objects[i].subject;
        }
    }
    read_requests(hearing, arguments);
}

bool words_contain(const word_array *words, uint64_t word)
{
    array_each (item, words)
        if (*item == word)
            return true;
    return false;
}

/* The callee-saved registers that frame `index` has changed since it was called. */
static void gather_registers(const struct snapshot *snapshot, size_t index, word_array *words)
{
    struct registers own, callers;
    snapshot_frame_registers(snapshot, index, &own);
    snapshot_frame_registers(snapshot, index + 1, &callers);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((REGISTERS_CALLEE_SAVED & own.known & callers.known) >> number & 1 &&
            own.value[number] != callers.value[number] && !words_contain(words, own.value[number]))
            array_push(words, own.value[number]);
}

void call_arguments_read(struct call_arguments *arguments, struct code_cache *code,
                         const struct mpi_library *library, const struct snapshot *snapshot,
                         const struct call_site *site)
{
    struct hearing hearing = {.call = site->call,
                              .family = library->family,
                              .process = snapshot->process,
                              .snapshot = snapshot};
    size_t innermost = 0;
    while (innermost < site->frame &&
           mpi_symbol_of_frame(&snapshot->frames[innermost]).call != site->call)
        innermost++;
    for (size_t index = innermost; index <= site->frame && site->call->signature[0]; index++)
        hear_frame(&hearing, code, index);
    hear_algorithms(&hearing, code, innermost);
    conclude(&hearing, arguments);

    for (size_t index = 0; index <= innermost && index + 1 < snapshot->frame_count; index++)
        gather_registers(snapshot, index,
                         index == innermost ? &arguments->own_registers
                                            : &arguments->inner_registers);
    arguments->stack_low = snapshot->frames[0].sp;
    arguments->stack_high = site->cfa;
}

void call_arguments_of_entry(struct call_arguments *arguments, const struct mpi_library *library,
                             struct process *process, const struct mpi_call *call,
                             const struct call_entry *entry)
{
    struct hearing hearing = {
        .call = call, .family = library->family, .process = process, .entry = entry};
    const struct mpi_symbol witness = {.call = call, .binding = BINDING_C};
    for (size_t i = 0; i < REGISTER_ARGUMENTS; i++)
        testify(&hearing, &witness, i, (struct partial_value){entry->arguments[i], 8});
    conclude(&hearing, arguments);
}

static word_array words_copy(const word_array *words)
{
    word_array copy = {0};
    array_each (word, words)
        array_push(&copy, *word);
    return copy;
}

struct call_arguments call_arguments_copy(const struct call_arguments *arguments)
{
    struct call_arguments copy = *arguments;
    copy.requests = words_copy(&arguments->requests);
    copy.own_registers = words_copy(&arguments->own_registers);
    copy.inner_registers = words_copy(&arguments->inner_registers);
    return copy;
}

static void combine(struct argument *argument, const struct argument *earlier)
{
    if (!argument->is_known)
        *argument = *earlier;
    else if (earlier->is_known && earlier->is_fortran == argument->is_fortran)
        argument_keep_if_equal(argument, earlier);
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
    combine(&arguments->object, &earlier->object);
}

void call_arguments_free(struct call_arguments *arguments)
{
    array_free(&arguments->requests);
    array_free(&arguments->own_registers);
    array_free(&arguments->inner_registers);
    *arguments = (struct call_arguments){0};
}

void argument_keep_if_equal(struct argument *argument, const struct argument *other)
{
    argument->is_known &= other->is_known && argument->value == other->value &&
                          argument->is_fortran == other->is_fortran;
}
