#include "sampler/process/state.h"

#include "base/file.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { COMMAND_LIMIT = 1024 };

struct process *process_create(struct host_cache *host, uint32_t rank, pid_t pid)
{
    struct process *process = xmalloc(sizeof *process);
    *process = (struct process){
        .host = host,
        .rank = rank,
        .pid = pid,
        .reader = pid,
        .stat_fd = -1,
        .mappings.query_fd = -1,
    };
    return process;
}

static struct slot *slot_find(const slot_list *slots, const void *key)
{
    array_each (slot, slots)
        if (slot->key == key)
            return slot;
    return NULL;
}

static void *slot_get(const slot_list *slots, const void *key)
{
    const struct slot *slot = slot_find(slots, key);
    return slot ? slot->value : NULL;
}

static void slot_set(slot_list *slots, const void *key, void *value, void (*destroy)(void *))
{
    struct slot *slot = slot_find(slots, key);
    if (!slot)
        slot = array_push(slots, (struct slot){0});
    if (slot->value && slot->value != value && slot->destroy)
        slot->destroy(slot->value);
    *slot = (struct slot){key, value, destroy};
}

void slots_clear(slot_list *slots)
{
    array_each (slot, slots)
        slot_set(slots, slot->key, NULL, NULL);
    array_free(slots);
}

void process_forget_program(struct process *process)
{
    slots_clear(&process->slots);
    mappings_clear(process);
    file_close(&process->mappings.query_fd);
    free(process->environment);
    free(process->command);
    process->environment = process->command = NULL;
    process->entry_point = 0;
    process->program_changed = false;
}

void process_destroy(struct process *process)
{
    if (!process)
        return;
    process_forget_program(process);
    array_each (thread, &process->threads)
        thread_destroy(*thread);
    array_free(&process->threads);
    file_close(&process->stat_fd);
    free(process);
}

pid_t process_pid(const struct process *process)
{
    return process->pid;
}

uint32_t process_rank(const struct process *process)
{
    return process->rank;
}

bool process_is_live(const struct process *process)
{
    return !process->image;
}

size_t process_thread_count(const struct process *process)
{
    return process->threads.count;
}

struct snapshot *process_thread(const struct process *process, size_t index)
{
    return &process->threads.items[index]->snapshot;
}

/* How many of the bytes lie in ordinary readable memory. */
static size_t readable_length(struct process *process, uint64_t address, size_t size)
{
    size_t length = 0;
    while (length < size) {
        const struct mapping *mapping = process_mapping_at(process, address + length);
        if (!mapping || !mapping->readable || mapping->is_device)
            return length;
        length = mapping->end - address;
    }
    return size;
}

size_t process_read_some(struct process *process, uint64_t address, void *buffer, size_t size)
{
    size = readable_length(process, address, size);
    if (size == 0)
        return 0;
    if (process->image)
        return process->image->read(process->image, address, buffer, size);
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t length = process_vm_readv(process->reader, &local, 1, &remote, 1, 0);
    return length > 0 ? (size_t)length : 0;
}

bool process_read(struct process *process, uint64_t address, void *buffer, size_t size)
{
    return process_read_some(process, address, buffer, size) == size;
}

bool process_read_string(struct process *process, uint64_t address, char *buffer, size_t size)
{
    size_t length = process_read_some(process, address, buffer, size - 1);
    buffer[length] = '\0';
    return length > 0;
}

bool snapshot_read(const struct snapshot *snapshot, uint64_t address, void *buffer, size_t size)
{
    uint64_t position = address - snapshot->stack_start;
    if (position >= snapshot->stack_size)
        return process_read(snapshot->process, address, buffer, size);
    size_t copied = snapshot->stack_size - position < size ? snapshot->stack_size - position : size;
    memcpy(buffer, snapshot->stack + position, copied);
    return process_read(snapshot->process, address + copied, (char *)buffer + copied,
                        size - copied);
}

/* The C library registers a list that lies inside the thread's control block. So even a thread that
 * we must not stop gives its pointer away. */
uint64_t snapshot_thread_pointer(const struct snapshot *snapshot)
{
    if (snapshot->source == SNAPSHOT_STOPPED)
        return snapshot->thread_pointer;
    uint64_t list = 0;
    size_t size;
    if (syscall(SYS_get_robust_list, snapshot->tid, &list, &size) != 0)
        return 0;
    return machine_find_thread_pointer(process_read, snapshot->process, list);
}

void snapshot_set_registers(struct snapshot *snapshot, const struct registers *registers)
{
    snapshot->registers = *registers;
    for (size_t i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
        snapshot->syscall_arguments[i] = registers->value[machine_syscall_registers[i]];
}

void snapshot_set_state(struct snapshot *snapshot, const struct machine_state *state)
{
    snapshot->source = SNAPSHOT_STOPPED;
    snapshot_set_registers(snapshot, &state->registers);
    snapshot->thread_pointer = state->thread_pointer;
    memcpy(snapshot->vectors, state->vectors, sizeof snapshot->vectors);
    snapshot->extended_hash = state->extended_hash;
    snapshot->syscall = state->syscall;
    snapshot->finished_syscall = state->finished_syscall;
}

const char *process_environment(struct process *process, const char *name)
{
    if (!process->environment && !process->image)
        process->environment =
            proc_read_all(process->pid, process->reader, "environ", &process->environment_size);
    if (!process->environment)
        return NULL;
    size_t length = strlen(name);
    const char *end = process->environment + process->environment_size;
    for (const char *entry = process->environment; entry < end; entry += strlen(entry) + 1)
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return entry + length + 1;
    return NULL;
}

const char *process_command(struct process *process)
{
    if (process->command || process->image || process->condition == PROCESS_GONE)
        return process->command ? process->command : "";
    char text[COMMAND_LIMIT];
    ssize_t length = proc_read(process->pid, process->reader, "cmdline", text, sizeof text);
    if (length <= 0)
        return process->stat.name;
    for (ssize_t i = 0; i < length - 1; i++)
        if (text[i] == '\0')
            text[i] = ' ';
    return process->command = xstrdup(text);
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

void *process_slot(const struct process *process, const void *key)
{
    return slot_get(&process->slots, key);
}

void process_set_slot(struct process *process, const void *key, void *value,
                      void (*destroy)(void *))
{
    slot_set(&process->slots, key, value, destroy);
}

void *process_host_slot(const struct process *process, const void *key)
{
    return slot_get(&process->host->slots, key);
}

void process_set_host_slot(struct process *process, const void *key, void *value,
                           void (*destroy)(void *))
{
    slot_set(&process->host->slots, key, value, destroy);
}
