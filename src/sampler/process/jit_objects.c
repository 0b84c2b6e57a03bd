#include "sampler/process/jit_objects.h"

#include "symbols/object.h"

#include <sys/param.h>

enum { MOST_OBJECTS = 50000, MOST_SECTIONS = 256, LARGEST_OBJECT = 16 << 20 };

/* As the interface has them in the process. */
struct jit_descriptor {
    uint32_t version, last_action;
    uint64_t last_changed, first;
};

struct jit_entry {
    uint64_t next, previous, file, size;
};

struct code_section {
    uint64_t start, size;
    uint64_t header; /* its address */
    size_t index;
    struct jit_entry entry;
    struct object *object; /* once a frame has led here */
};

struct registry {
    uint64_t address; /* of the descriptor */
    struct jit_descriptor descriptor;
    ARRAY(struct code_section) sections;
};

static void forget_sections(struct registry *registry)
{
    array_each (section, &registry->sections)
        object_close(section->object);
    array_free(&registry->sections);
}

static void destroy(void *registry)
{
    forget_sections(registry);
    free(registry);
}

/* LLVM writes into each section's header where it has put that section. */
static void add_sections(struct registry *registry, struct process *process,
                         const struct jit_entry *entry)
{
    Elf64_Ehdr header;
    Elf64_Shdr sections[MOST_SECTIONS];
    if (entry->size > LARGEST_OBJECT ||
        !process_read(process, entry->file, &header, sizeof header) || header.e_type != ET_REL ||
        header.e_shnum > MOST_SECTIONS ||
        !process_read(process, entry->file + header.e_shoff, sections,
                      header.e_shnum * sizeof *sections))
        return;
    for (size_t i = 0; i < header.e_shnum; i++)
        if (sections[i].sh_flags & SHF_EXECINSTR)
            array_push(
                &registry->sections,
                (struct code_section){.start = sections[i].sh_addr,
                                      .size = sections[i].sh_size,
                                      .header = entry->file + header.e_shoff + i * sizeof *sections,
                                      .index = i,
                                      .entry = *entry});
}

/* The process runs on meanwhile. If it changes the list, it changes the descriptor too. */
static void refresh(struct registry *registry, struct process *process)
{
    struct jit_descriptor now = {0};
    process_read(process, registry->address, &now, sizeof now);
    if (memcmp(&now, &registry->descriptor, sizeof now) == 0)
        return;
    registry->descriptor = now;
    forget_sections(registry);
    struct jit_entry entry;
    uint64_t at = now.version == 1 ? now.first : 0, previous = 0;
    /* An entry that does not lead back is being changed, or closes a cycle. */
    for (size_t count = 0;
         at && MAX(count, registry->sections.count) < MOST_OBJECTS &&
         process_read(process, at, &entry, sizeof entry) && entry.previous == previous;
         count++) {
        add_sections(registry, process, &entry);
        previous = at;
        at = entry.next;
    }
}

/* Each copy of LLVM has a list of its own. `library` is also the slot's key. */
static struct registry *registry_of(struct process *process, const char *library)
{
    struct registry *registry = process_slot(process, library);
    const struct loaded_module *llvm = registry ? NULL : process_module_named(process, library);
    if (llvm) {
        registry = xcalloc(1, sizeof *registry);
        registry->address = process_symbol_address(process, llvm, "__jit_debug_descriptor");
        process_set_slot(process, library, registry, destroy);
    }
    if (!registry || !registry->address)
        return NULL;
    refresh(registry, process);
    return registry;
}

static const char *symbol_in(struct process *process, struct code_section *section,
                             uint64_t address, uint64_t *start)
{
    /* An object may have been replaced by one whose entry has the same address. */
    Elf64_Shdr now;
    if (!process_read(process, section->header, &now, sizeof now) ||
        now.sh_addr != section->start || now.sh_size != section->size)
        return NULL;
    if (!section->object) {
        AUTO_FREE void *bytes = xmalloc(section->entry.size + 1);
        if (process_read(process, section->entry.file, bytes, section->entry.size))
            section->object = object_open_image(bytes, section->entry.size, "", NULL);
    }
    struct object_symbol symbol;
    if (!section->object || !object_symbol_in_section(section->object, section->index,
                                                      address - section->start, &symbol))
        return NULL;
    *start = section->start + symbol.start;
    return symbol.name;
}

const char *jit_objects_find(struct process *process, uint64_t address, uint64_t *start)
{
    static const char libraries[][16] = {"libllvmlite", "libLLVM"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        struct registry *registry = registry_of(process, libraries[i]);
        if (!registry)
            continue;
        array_each (section, &registry->sections)
            if (address - section->start < section->size)
                return symbol_in(process, section, address, start);
    }
    return NULL;
}
