#include "collectors/mpi/site.h"

#include "runtimes/libraries.h"
#include "symbols/object.h"
#include "symbols/role.h"

/* MPI's own frames are near the top, and a runaway recursion can be very deep. */
enum { SEARCHED_FRAMES = 256 };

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

static bool in_mpi_library(const struct native_frame *frame)
{
    return frame->module && library_is_mpi(frame->module->path);
}

/* A public function that ends in a jump leaves no frame, but its caller still shows its name. */
static const struct mpi_call *call_entered_at(struct code_cache *code,
                                              const struct snapshot *snapshot, size_t index)
{
    const struct native_frame *frame = &snapshot->frames[index];
    const struct mpi_call *named = mpi_symbol_of_frame(frame).call;
    if (named || index + 1 == snapshot->frame_count || !in_mpi_library(frame) ||
        in_mpi_library(frame + 1) || library_role(frame->module->path) != LIBRARY_MPI)
        return named;
    struct passed_values passed;
    code_passed_by(code, snapshot, index + 1, &passed);
    return mpi_symbol_starting_at(snapshot->process, passed.destination).call;
}

struct call_site call_site_find(struct code_cache *code, const struct snapshot *snapshot)
{
    struct call_site site = {0};
    bool in_program = false;
    for (size_t i = 0; i < snapshot->frame_count && i < SEARCHED_FRAMES; i++) {
        const struct native_frame *frame = &snapshot->frames[i];
        bool in_executable = frame->module && frame->module->is_executable;
        const struct mpi_call *call = call_entered_at(code, snapshot, i);
        if (call && !site.call && in_program && !in_executable)
            return site;
        if (call)
            site = (struct call_site){.call = call, .frame = i, .cfa = frame->cfa};
        else if (site.call && !in_mpi_library(frame) &&
                 frame->module != snapshot->frames[site.frame].module)
            break;
        in_program |= in_executable && !function_stands_in_for_libc(frame->symbol);
    }
    if (site.call && site.frame + 1 < snapshot->frame_count)
        site.return_address = snapshot->frames[site.frame + 1].pc;
    return site;
}

bool call_site_equal(const struct call_site *a, const struct call_site *b)
{
    return a->call == b->call && a->return_address == b->return_address && a->cfa == b->cfa;
}
