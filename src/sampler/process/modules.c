/* The ELF files of a process. Each is opened once per host, when an address first leads to it. */
#include "sampler/process/state.h"

#include "base/hash.h"
#include "base/text.h"
#include "runtimes/libraries.h"
#include "symbols/object.h"
#include "symbols/pc_info.h"

static struct loaded_module *file_of_mapping(struct process *process, const struct mapping *mapping)
{
    struct host_cache *host = process->host;
    uint64_t identity = hash_mix(hash_mix(0, mapping->device), mapping->inode);
    uint64_t *number = map_slot(&host->file_by_identity, identity);
    if (*number)
        return host->files.items[*number - 1];
    struct loaded_module *file = xcalloc(1, sizeof *file);
    array_push(&host->files, file);
    *number = host->files.count;
    struct object *object = mapping_open_object(process, mapping);
    const char *path = object ? object_path(object) : mapping->path;
    *file = (struct loaded_module){
        .object = object,
        .path = path,
        .name = text_basename(path),
        .runtime = runtime_of_file(mapping->path),
        .pc_cache = pc_cache_create(object, path),
        .file = file,
    };
    return file;
}

uint64_t auxv_value(const void *vector, size_t size, uint64_t type)
{
    uint64_t entry[2];
    for (size_t at = 0; at + sizeof entry <= size; at += sizeof entry) {
        memcpy(entry, (const char *)vector + at, sizeof entry);
        if (entry[0] == type)
            return entry[1];
    }
    return 0;
}

uint64_t process_auxv_value(const struct process *process, uint64_t type)
{
    char vector[1024];
    ssize_t size = proc_read(process->pid, process->reader, "auxv", vector, sizeof vector);
    return size > 0 ? auxv_value(vector, (size_t)size, type) : 0;
}

/* The kernel gives the bounds of the executable's code with the figures that we read anyway. */
static uint64_t address_in_executable(struct process *process)
{
    if (process->stat.code_start > 1)
        return process->stat.code_start;
    if (!process->entry_point && !process->image)
        process->entry_point = process_auxv_value(process, AT_ENTRY);
    return process->entry_point;
}

static bool may_hold_module(const struct mapping *mapping)
{
    if (!mapping->inode)
        return text_equal(mapping->path, "[vdso]");
    return !mapping->is_device && (!mapping->shared || mapping->executable);
}

static const struct loaded_module *module_of_mapping(struct process *process,
                                                     const struct mapping *mapping)
{
    array_each (known, &process->modules)
        if ((*known)->mapping == mapping)
            return *known;
    if (!may_hold_module(mapping))
        return NULL;
    host_cache_lock();
    struct loaded_module module = *file_of_mapping(process, mapping);
    host_cache_unlock();
    if (!module.file)
        return NULL; /* it is being opened, and reading a core's memory has led back to it */
    module.bias = mapping->start - mapping->file_position;
    if (module.object && !object_load_bias(module.object, mapping->start, mapping->file_position,
                                           mapping->executable, &module.bias))
        return NULL;
    array_each (known, &process->modules)
        if ((*known)->file == module.file && (*known)->bias == module.bias)
            return *known;
    size_t available;
    module.is_executable =
        module.object &&
        object_bytes_at(module.object, address_in_executable(process) - module.bias, &available);
    module.mapping = mapping;
    return *array_push(&process->modules, xmemdup(&module, sizeof module));
}

const struct loaded_module *process_module_at(struct process *process, uint64_t address)
{
    const struct mapping *mapping = process_mapping_at(process, address);
    size_t met_before = process->modules.count;
    const struct loaded_module *module = mapping ? module_of_mapping(process, mapping) : NULL;
    if (module && process->modules.count > met_before)
        shortcuts_learn(process, module, address);
    return module;
}

const struct loaded_module *process_executable(struct process *process)
{
    array_each (known, &process->modules)
        if ((*known)->is_executable)
            return *known;
    return process_module_at(process, address_in_executable(process));
}

static void list_module(struct process *process, const struct loaded_module *module)
{
    array_each (listed, &process->module_list)
        if (*listed == module)
            return;
    if (module)
        array_push(&process->module_list, module);
}

/* Opening a module can reread the mappings, so these loops fetch them anew for each index. */
static const struct mapping *mapping_by_index(struct process *process, size_t index)
{
    size_t count;
    const struct mapping *const *mappings = process_mappings(process, &count);
    return index < count ? mappings[index] : NULL;
}

const struct loaded_module *const *process_modules(struct process *process, size_t *count)
{
    if (process->module_list.count == 0) {
        list_module(process, process_executable(process));
        const struct mapping *mapping;
        for (size_t i = 0; (mapping = mapping_by_index(process, i)); i++)
            if (mapping->executable)
                list_module(process, module_of_mapping(process, mapping));
    }
    *count = process->module_list.count;
    return process->module_list.items;
}

const struct loaded_module *process_module_named(struct process *process, const char *prefix)
{
    array_each (known, &process->modules)
        if (text_starts_with((*known)->name, prefix))
            return *known;
    const struct mapping *mapping;
    for (size_t i = 0; (mapping = mapping_by_index(process, i)); i++)
        if (mapping->executable && text_starts_with(text_basename(mapping->path), prefix))
            return module_of_mapping(process, mapping);
    return NULL;
}

bool process_has_runtime(struct process *process)
{
    const struct mapping *mapping;
    for (size_t i = 0; (mapping = mapping_by_index(process, i)); i++) {
        const struct runtime *runtime = runtime_of_file(mapping->executable ? mapping->path : NULL);
        if (runtime_is_mpi(runtime) || runtime_is_opaque(runtime))
            return true;
    }
    const struct loaded_module *program = process_executable(process);
    return program && process_symbol_address(process, program, MPI_IMPLEMENTATION_SYMBOL);
}

static uint64_t exported_address(const struct loaded_module *module, const char *name)
{
    struct object_symbol symbol;
    bool found = module && module->object && object_symbol_exported(module->object, name, &symbol);
    return found ? module->bias + symbol.start : 0;
}

uint64_t process_symbol_address(struct process *process, const struct loaded_module *module,
                                const char *name)
{
    uint64_t address = exported_address(process_executable(process), name);
    if (address)
        return address;
    if (module) {
        struct object_symbol symbol;
        bool found = module->object && object_symbol_find(module->object, name, &symbol);
        return found ? module->bias + symbol.start : 0;
    }
    size_t count;
    const struct loaded_module *const *modules = process_modules(process, &count);
    for (size_t i = 0; i < count && !address; i++)
        address = exported_address(modules[i], name);
    return address;
}
