#include "collectors/recorder/copy.h"

/* A process's libraries are preloaded or not from its start, so this is looked up once. */
static uint64_t record_address(struct process *process)
{
    uint64_t *address = process_slot(process, SLOT_RECORDER);
    if (address)
        return *address;
    if (!process_executable(process))
        return 0;
    const struct loaded_module *module = process_module_named(process, RECORD_LIBRARY);
    const uint64_t found = module ? process_symbol_address(process, module, RECORD_SYMBOL) : 0;
    /* Unless the dynamic linker has yet to load them. */
    if (found || process_module_named(process, "libc.so"))
        process_set_slot(process, SLOT_RECORDER, xmemdup(&found, sizeof found), free);
    return found;
}

static void *read_table(struct process *process, uint64_t address, size_t count, size_t size)
{
    void *table = xcalloc(count + 1, size);
    if (process_read(process, address, table, count * size))
        return table;
    free(table);
    return NULL;
}

#define READ_TABLE(copy, address, member, count)                                                   \
    ((copy)->member = read_table((copy)->process, (address) + offsetof(struct record, member),     \
                                 count, sizeof *(copy)->member))

bool record_copy_take(struct record_copy *copy, struct process *process)
{
    *copy = (struct record_copy){.process = process};
    const uint64_t address = record_address(process);
    struct record_header *header = &copy->header, after;
    if (!address || !process_read(process, address, header, sizeof *header) ||
        header->version != RECORD_VERSION || header->thread_limit > RECORD_THREADS ||
        header->comm_limit - 1 >= RECORD_COMMS || header->peer_limit > RECORD_PEERS)
        return false;
    if (!READ_TABLE(copy, address, threads, header->thread_limit) ||
        !READ_TABLE(copy, address, comms, header->comm_limit) ||
        !READ_TABLE(copy, address, peers, header->peer_limit)) {
        record_copy_free(copy);
        return false;
    }
    copy->is_steady =
        (!header->request_count || READ_TABLE(copy, address, requests, RECORD_REQUESTS)) &&
        process_read(process, address, &after, sizeof after) && after.changes == header->changes &&
        after.changes % 2 == 0;
    if (!copy->is_steady) {
        free(copy->requests);
        copy->requests = NULL;
    }
    copy->lookups = xcalloc(header->comm_limit, sizeof *copy->lookups);
    copy->comm_ids = xcalloc(header->comm_limit, sizeof *copy->comm_ids);
    return true;
}

void record_copy_free(struct record_copy *copy)
{
    inquiry_destroy(copy->inquiry);
    free(copy->threads);
    free(copy->comms);
    free(copy->peers);
    free(copy->requests);
    free(copy->lookups);
    free(copy->comm_ids);
}

comm_id record_copy_comm(const struct record_copy *copy, uint32_t serial)
{
    const uint32_t slot = serial % RECORD_COMMS;
    return serial && slot < copy->header.comm_limit && copy->comms[slot].serial == serial
               ? copy->comm_ids[slot]
               : 0;
}

const struct record_entry *record_thread_entry(const struct record_thread *thread, uint64_t age)
{
    /* The oldest slot of a full ring may be half overwritten. */
    if (!thread->tid || age >= thread->entry_count || age >= RECORD_HISTORY - 1)
        return NULL;
    const struct record_entry *entry =
        &thread->entries[(thread->entry_count - 1 - age) % RECORD_HISTORY];
    return entry->message.call < RECORDED_COUNT ? entry : NULL;
}

struct mpi_value record_value(int32_t value)
{
    if (value >= 0)
        return mpi_value_of((uint32_t)value);
    if (value == RECORD_ANY)
        return (struct mpi_value){.state = VALUE_ANY};
    return (struct mpi_value){.state = value == RECORD_NOBODY ? VALUE_NONE : VALUE_UNKNOWN};
}
