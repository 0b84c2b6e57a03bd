/* The ELF files of a process. Each is opened once per host, and only when an address leads to it.
 */
#include "sampler/process/state.h"

#include "base/hash.h"
#include "base/text.h"
#include "sampler/unwind/rules.h"
#include "symbols/object.h"
#include "symbols/role.h"

static bool name_is_one_of(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (text_starts_with(name, *prefixes))
            return true;
    return false;
}

static void file_classify(struct module_file *file)
{
    static const char *const interpreters[] = {"python", "libpython", NULL};
    static const char *const openmp[] = {"libgomp",  "libomp",    "libiomp",
                                         "libnvomp", "libcraymp", NULL};
    const char *name = text_basename(file->path);
    file->role = library_role(name);
    /* An interpreter's state is all that shows whether its script gets anywhere. */
    file->is_system =
        role_of_module(file->path) == CODE_SYSTEM && !name_is_one_of(name, interpreters);
    file->is_openmp = name_is_one_of(name, openmp);
}

static struct module_file *file_of_mapping(struct process *process, const struct mapping *mapping)
{
    struct host_cache *host = process->host;
    uint64_t identity = hash_mix(hash_mix(0, mapping->device), mapping->inode);
    uint64_t *number = map_slot(&host->file_by_identity, identity);
    if (*number)
        return host->files.items[*number - 1];
    struct module_file *file = xcalloc(1, sizeof *file);
    array_push(&host->files, file);
    *number = host->files.count;
    file->path = mapping->path;
    file_classify(file);
    file->object = mapping_open_object(process, mapping);
    if (file->object)
        file->path = object_path(file->object);
    return file;
}

void host_cache_free(struct host_cache *host)
{
    slots_clear(&host->slots);
    array_each (file, &host->files) {
        rule_cache_free((*file)->rules);
        if ((*file)->object)
            object_close((*file)->object);
        free(*file);
    }
    array_free(&host->files);
    map_free(&host->file_by_identity);
    intern_free(&host->paths);
}

void modules_clear(struct process *process)
{
    array_each (known, &process->modules)
        free(*known);
    array_free(&process->modules);
    array_free(&process->module_list);
}

static uint64_t entry_point(struct process *process)
{
    if (!process->entry_point && !process->image) {
        char vector[1024];
        ssize_t size = proc_read(process->pid, process->reader, "auxv", vector, sizeof vector);
        process->entry_point = size > 0 ? auxv_value(vector, (size_t)size, AT_ENTRY) : 0;
    }
    return process->entry_point;
}

/* The kernel gives the bounds of the executable's code with the figures that we read anyway. */
static uint64_t address_in_executable(struct process *process)
{
    return process->stat.code_start > 1 ? process->stat.code_start : entry_point(process);
}

static bool holds_executable(struct process *process, const struct module_file *file, uint64_t bias)
{
    size_t available;
    return file->object &&
           object_bytes_at(file->object, address_in_executable(process) - bias, &available);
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
            return &(*known)->module;
    if (!may_hold_module(mapping))
        return NULL;
    struct module_file *file = file_of_mapping(process, mapping);
    uint64_t bias = mapping->start - mapping->file_position;
    if (file->object && !object_load_bias(file->object, mapping->start, mapping->file_position,
                                          mapping->executable, &bias))
        return NULL;
    array_each (known, &process->modules)
        if ((*known)->module.file == file && (*known)->module.bias == bias)
            return &(*known)->module;
    struct known_module *known = xmalloc(sizeof *known);
    known->mapping = mapping;
    known->module = (struct loaded_module){
        .object = file->object,
        .path = file->path,
        .name = text_basename(file->path),
        .bias = bias,
        .is_executable = holds_executable(process, file, bias),
        .file = file,
    };
    array_push(&process->modules, known);
    return &known->module;
}

const struct loaded_module *process_module_at(struct process *process, uint64_t address)
{
    const struct mapping *mapping = process_mapping_at(process, address);
    return mapping ? module_of_mapping(process, mapping) : NULL;
}

const struct loaded_module *process_executable(struct process *process)
{
    array_each (known, &process->modules)
        if ((*known)->module.is_executable)
            return &(*known)->module;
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
        if (text_starts_with((*known)->module.name, prefix))
            return &(*known)->module;
    const struct mapping *mapping;
    for (size_t i = 0; (mapping = mapping_by_index(process, i)); i++)
        if (mapping->executable && text_starts_with(text_basename(mapping->path), prefix))
            return module_of_mapping(process, mapping);
    return NULL;
}

bool process_has_runtime(struct process *process)
{
    const struct mapping *mapping;
    for (size_t i = 0; (mapping = mapping_by_index(process, i)); i++)
        if (mapping->executable && library_role(mapping->path) != LIBRARY_OTHER)
            return true;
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
