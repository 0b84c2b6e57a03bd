#include "collectors/mpi/code.h"

#include "runtimes/functions.h"
#include "sampler/unwind/unwind.h"
#include "symbols/object.h"

/* MPI's own frames are near the top, and a runaway recursion can be very deep. */
enum { SCANNED_FRAMES = 256 };

_Static_assert((int)CALL_MAX_ARGUMENTS <= MAX_FOLLOWED_ARGUMENTS, "each argument must be followed");

struct known_file {
    struct code_file file;
    import_list mpi_imports;
    bool has_slots;
};

enum analysis_kind { FIND_SETUP, FIND_ARGUMENTS, FIND_LOOP };

struct analysis {
    const struct object *object;
    enum analysis_kind kind;
    uint64_t entry, pc;
    bool in_call;
    union {
        struct call_setup setup;
        struct argument_locations locations;
        struct loop loop;
    };
};

struct code_cache {
    struct decoder *decoder;
    bool tried_decoder;
    ARRAY(struct known_file *) files;
    ARRAY(struct analysis *) analyses;
};

struct code_cache *code_cache_create(void)
{
    return xcalloc(1, sizeof(struct code_cache));
}

void code_cache_destroy(struct code_cache *cache)
{
    array_each (known, &cache->files) {
        array_free(&(*known)->file.fatal_slots);
        array_free(&(*known)->file.poll_slots);
        array_free(&(*known)->file.communication_slots);
        array_free(&(*known)->file.outside_slots);
        array_free(&(*known)->mpi_imports);
        free(*known);
    }
    array_free(&cache->files);
    array_each (analysis, &cache->analyses) {
        if ((*analysis)->kind == FIND_LOOP)
            loop_free(&(*analysis)->loop);
        free(*analysis);
    }
    array_free(&cache->analyses);
    decoder_close(cache->decoder);
    free(cache);
}

bool code_cache_lacks_decoder(const struct code_cache *cache)
{
    return cache->tried_decoder && !cache->decoder;
}

static bool is_mpi_function(const char *name)
{
    return mpi_canonical_name(name, NULL) != NULL;
}

static word_array slots_of(struct object *object, bool (*is_wanted)(const char *name))
{
    word_array slots = {0};
    AUTO_ARRAY import_list imports = object_imports(object, is_wanted);
    array_each (import, &imports)
        if (import->slot)
            array_push(&slots, import->slot);
    return slots;
}

static struct known_file *known_file_of(struct code_cache *cache, struct object *object)
{
    array_each (known, &cache->files)
        if ((*known)->file.object == object)
            return *known;
    struct known_file found = {.file = {.object = object,
                                        .bytes_at = object_bytes_at,
                                        .function_around = object_function_around,
                                        .is_linkage_stub = object_is_linkage_stub},
                               .mpi_imports = object_imports(object, is_mpi_function)};
    return *array_push(&cache->files, xmemdup(&found, sizeof found));
}

const import_list *code_mpi_imports(struct code_cache *cache, struct object *object)
{
    return &known_file_of(cache, object)->mpi_imports;
}

const struct code_file *code_file_of(struct code_cache *cache, struct object *object)
{
    struct known_file *known = known_file_of(cache, object);
    struct code_file *file = &known->file;
    if (known->has_slots)
        return file;
    known->has_slots = true;
    file->fatal_slots = slots_of(object, function_never_returns);
    file->outside_slots = slots_of(object, function_looks_outside);
    bool reads_by_request = false;
    array_each (import, &known->mpi_imports)
        reads_by_request |=
            mpi_call_has(mpi_symbol_parse(import->name, NULL).call, TRAIT_READS_BY_REQUEST);
    array_each (import, &known->mpi_imports) {
        const struct mpi_call *call = mpi_symbol_parse(import->name, NULL).call;
        if (import->slot && mpi_call_can_poll(call))
            array_push(&file->poll_slots, import->slot);
        else if (import->slot && call->kind != CALL_LOCAL &&
                 !mpi_call_completes_reads(call, reads_by_request))
            array_push(&file->communication_slots, import->slot);
    }
    return file;
}

struct mpi_symbol code_import_at(struct code_cache *cache, struct object *object, uint64_t slot)
{
    array_each (import, code_mpi_imports(cache, object))
        if (import->slot == slot)
            return mpi_symbol_parse(import->name, NULL);
    return (struct mpi_symbol){0};
}

static void analyse(struct code_cache *cache, struct object *object, struct analysis *analysis)
{
    if (!cache->tried_decoder)
        cache->decoder = decoder_open();
    cache->tried_decoder = true;
    if (!object)
        return;
    struct routine routine;
    uint64_t inside = analysis->kind == FIND_ARGUMENTS ? analysis->entry : analysis->pc - 1;
    if (routine_decode(&routine, cache->decoder, code_file_of(cache, object), inside)) {
        if (analysis->kind == FIND_ARGUMENTS)
            callee_find_arguments(&routine, analysis->entry, analysis->pc, analysis->in_call,
                                  &analysis->locations);
        else if (analysis->kind == FIND_SETUP)
            caller_find_setup(&routine, analysis->pc, &analysis->setup);
        else
            analysis->loop = loop_around(&routine, cache->decoder, analysis->pc);
    }
    routine_free(&routine);
}

static const struct analysis *analysis_of(struct code_cache *cache,
                                          const struct native_frame *frame, enum analysis_kind kind,
                                          uint64_t entry)
{
    static const struct analysis nothing;
    bool in_call = frame->pc != frame->lookup_pc;
    if (!frame->module || (kind != FIND_ARGUMENTS && !in_call))
        return &nothing;
    const struct loaded_module *module = frame->module;
    struct analysis key = {.object = module->object,
                           .kind = kind,
                           .entry = entry ? entry - module->bias : 0,
                           .pc = frame->pc - module->bias,
                           .in_call = in_call};
    array_each (known, &cache->analyses)
        if ((*known)->object == key.object && (*known)->kind == kind &&
            (*known)->entry == key.entry && (*known)->pc == key.pc && (*known)->in_call == in_call)
            return *known;
    analyse(cache, module->object, &key);
    return *array_push(&cache->analyses, xmemdup(&key, sizeof key));
}

const struct argument_locations *code_arguments_in(struct code_cache *cache,
                                                   const struct native_frame *frame, uint64_t entry)
{
    return &analysis_of(cache, frame, FIND_ARGUMENTS, entry)->locations;
}

static bool read_snapshot(const void *snapshot, uint64_t address, void *buffer, size_t size)
{
    return snapshot_read(snapshot, address, buffer, size);
}

struct passed_values code_passed_by(struct code_cache *cache, const struct snapshot *snapshot,
                                    size_t caller)
{
    const struct native_frame *frame = &snapshot->frames[caller];
    const struct call_setup *setup = &analysis_of(cache, frame, FIND_SETUP, 0)->setup;
    if (!setup->count)
        return (struct passed_values){0};
    struct caller_frame state = {
        .bias = frame->module->bias, .read = read_snapshot, .context = snapshot};
    snapshot_frame_registers(snapshot, caller, &state.registers);
    return caller_replay(setup, &state);
}

const struct loop *code_loop_around(struct code_cache *cache, const struct native_frame *frame)
{
    struct object *object = frame->module ? frame->module->object : NULL;
    if (!object || module_is_mpi(frame->module) || !code_mpi_imports(cache, object)->count)
        return NULL;
    return &analysis_of(cache, frame, FIND_LOOP, 0)->loop;
}

static bool read_nothing(const void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context, (void)address, (void)buffer, (void)size;
    return false;
}

struct passed_values code_passed_in_loop(struct code_cache *cache, const struct snapshot *snapshot,
                                         size_t index, uint64_t return_offset, bool is_steady)
{
    const struct native_frame *frame = &snapshot->frames[index];
    struct native_frame other = {.module = frame->module,
                                 .pc = frame->module->bias + return_offset};
    const struct call_setup *setup = &analysis_of(cache, &other, FIND_SETUP, 0)->setup;
    if (!setup->count)
        return (struct passed_values){0};
    struct caller_frame state = {.bias = frame->module->bias,
                                 .read = is_steady ? read_snapshot : read_nothing,
                                 .context = snapshot};
    snapshot_frame_registers(snapshot, index, &state.registers);
    const struct loop *loop = code_loop_around(cache, frame);
    state.registers.known &= ~(uint64_t)loop->written;
    /* The stack pointer differs from call to call by the arguments that were pushed. */
    other.lookup_pc = other.pc - 1;
    const struct pc_info *info = frame_pc_info(&other);
    if (frame->cfa && info->has_cfi && info->cfa.kind == CFI_REGISTER)
        registers_set(&state.registers, info->cfa.number,
                      frame->cfa - (uint64_t)(int64_t)info->cfa.offset);
    return caller_replay(setup, &state);
}

struct mpi_symbol mpi_symbol_of_frame(const struct native_frame *frame)
{
    return mpi_symbol_parse(frame->symbol, frame->module ? frame->module->path : NULL);
}

struct mpi_symbol mpi_symbol_starting_at(struct process *process, uint64_t address)
{
    const struct loaded_module *module = address ? process_module_at(process, address) : NULL;
    struct object_symbol symbol;
    if (!module || !module->object ||
        !object_symbol_at(module->object, address - module->bias, &symbol) ||
        module->bias + symbol.start != address)
        return (struct mpi_symbol){0};
    return mpi_symbol_parse(symbol.name, module->path);
}

bool module_is_mpi(const struct loaded_module *module)
{
    return module && runtime_is_mpi(module->runtime);
}

/* A public function that ends in a jump leaves no frame, but its caller still shows its name. */
static const struct mpi_call *call_entered_at(struct code_cache *code,
                                              const struct snapshot *snapshot, size_t index)
{
    const struct native_frame *frame = &snapshot->frames[index];
    const struct mpi_call *named = mpi_symbol_of_frame(frame).call;
    if (named || index + 1 == snapshot->frame_count || !module_is_mpi(frame->module) ||
        module_is_mpi(frame[1].module) || frame->module->runtime->role != ROLE_MPI)
        return named;
    struct passed_values passed = code_passed_by(code, snapshot, index + 1);
    return mpi_symbol_starting_at(snapshot->process, passed.destination).call;
}

struct call_site call_site_find(struct code_cache *code, const struct snapshot *snapshot)
{
    struct call_site site = {0};
    bool in_program = false;
    for (size_t i = 0; i < snapshot->frame_count && i < SCANNED_FRAMES; i++) {
        const struct native_frame *frame = &snapshot->frames[i];
        bool in_executable = frame->module && frame->module->is_executable;
        const struct mpi_call *call = call_entered_at(code, snapshot, i);
        if (call && !site.call && in_program && !in_executable)
            return site;
        if (call)
            site = (struct call_site){.call = call, .frame = i, .cfa = frame->cfa};
        else if (site.call && !module_is_mpi(frame->module) &&
                 frame->module != snapshot->frames[site.frame].module)
            break;
        in_program |= in_executable && !function_stands_in_for_libc(frame->symbol);
    }
    if (site.call && site.frame + 1 < snapshot->frame_count)
        site.return_address = snapshot->frames[site.frame + 1].pc;
    return site;
}
