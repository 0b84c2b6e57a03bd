#include "collectors/c10d/groups.h"

#include "base/hash.h"
#include "base/text.h"
#include "collectors/python/inspect.h"
#include "runtimes/launchers/launcher.h"

enum { GROUPS_MAX = 1024, NAME_LENGTH_MAX = 64 };

static const char module_key;

/* Kept once found, because sys.modules has thousands of entries. */
static bool find_module(const struct python_process *python, struct python_object *module)
{
    const struct python_memory *memory = &python->memory;
    const uint64_t *known = process_slot(memory->process, &module_key);
    if (known)
        return python_object_at(memory, *known, module);
    struct python_object modules;
    if (!python_object_at(memory, python_sys_value(python, "modules"), &modules) ||
        !python_object_at(memory, python_lookup(&modules, "torch.distributed.distributed_c10d"),
                          module))
        return false;
    process_set_slot(memory->process, &module_key,
                     xmemdup(&module->address, sizeof module->address), free);
    return true;
}

static python_item_list read_table(const struct python_object *module, const char *name)
{
    struct python_object table;
    return python_object_at(module->memory, python_lookup(module, name), &table)
               ? python_object_items(&table, 0, GROUPS_MAX)
               : (python_item_list){0};
}

/* The keys of a dict from ranks in the job to ranks in the group; none unless all can be read. */
static id_array read_members(const struct python_memory *memory, uint64_t address)
{
    id_array members = {0};
    struct python_object dict, key;
    if (!python_object_at(memory, address, &dict))
        return members;
    AUTO_ARRAY python_item_list items = python_object_items(&dict, 0, SESSION_MAX_RANKS);
    array_each (item, &items) {
        int64_t rank;
        if (python_object_at(memory, item->key, &key) && python_object_integer(&key, &rank) &&
            rank >= 0 && rank < SESSION_MAX_RANKS)
            array_push(&members, (uint32_t)rank);
    }
    if (members.count != python_object_length(&dict))
        array_free(&members);
    return members;
}

bool process_is_numbered_as_launched(struct process *process)
{
    const char *name;
    for (size_t i = 0; (name = launcher_rank_variable(i)); i++) {
        const char *text = process_environment(process, name);
        uint64_t rank;
        if (text && text_to_number(text, SESSION_MAX_RANKS, &rank))
            return rank == process_rank(process);
    }
    return false;
}

static comm_id add_comm(struct session *session, const struct python_memory *memory,
                        const id_array *members, uint64_t name_object, bool is_default)
{
    AUTO_BUFFER name = {0};
    AUTO_RANKSET ranks = rankset_from_ranks(members->items, members->count);
    if (!python_read_text(memory, name_object, NAME_LENGTH_MAX, &name) ||
        (!is_default && (!ranks.count || !process_is_numbered_as_launched(memory->process))))
        return 0;
    const struct comm comm = {
        .context = is_default ? 0 : (uint32_t)hash_bytes(0, name.data, name.length),
        .members = session_add_rankset(session, &ranks),
        .name = session_add_string(session, is_default ? "default" : buffer_text(&name)),
        .flags = COMM_PROCESS_GROUP | COMM_HAS_CONTEXT | (is_default ? COMM_WORLD : 0),
    };
    return session_add_comm(session, &comm);
}

process_group_list process_groups_read(const struct python_process *python, struct session *session)
{
    process_group_list groups = {0};
    struct python_object module;
    if (!find_module(python, &module))
        return groups;
    AUTO_ARRAY python_item_list names = read_table(&module, "_pg_names");
    AUTO_ARRAY python_item_list ranks = read_table(&module, "_pg_group_ranks");
    array_each (name, &names) {
        struct process_group group = {.object = name->key};
        array_each (entry, &ranks)
            if (entry->key == group.object && !group.members.count)
                group.members = read_members(&python->memory, entry->value);
        group.comm =
            add_comm(session, &python->memory, &group.members, name->value, name == names.items);
        array_push(&groups, group);
    }
    return groups;
}

void process_groups_free(process_group_list *groups)
{
    array_each (group, groups)
        array_free(&group->members);
    array_free(groups);
}
