/* Reduces the variables of a sleeping Python thread to a hash, for signs of life. */
#include "collectors/python/python.h"

#include "base/hash.h"
#include "collectors/python/inspect.h"
#include "collectors/python/locals.h"
#include "runtimes/functions.h"
#include "runtimes/libraries.h"

enum { MOST_FRAMES = 32, MOST_SLOTS = 128, MOST_GLOBALS = 256 };

/* The type and the next two words hold a number's value, a length or an iterator's position. */
static uint64_t hash_object(uint64_t hash, const struct python_memory *memory, uint64_t reference)
{
    uint64_t words[3];
    uint64_t address = python_untagged(reference) + sizeof(uint64_t);
    return reference && process_read(memory->process, address, words, sizeof words)
               ? hash_bytes(hash, words, sizeof words)
               : hash;
}

/* The latest entries, since a script's own names come after those that it imports. */
static uint64_t hash_globals(uint64_t hash, const struct python_memory *memory, uint64_t dict)
{
    AUTO_ARRAY python_item_list globals = python_latest_globals(memory, dict, MOST_GLOBALS);
    array_each (global, &globals)
        hash = hash_object(hash, memory, global->value);
    return hash;
}

/* The value stack follows the locals, and holds the iterator of each `for`. */
static uint64_t hash_locals(uint64_t hash, const struct python_memory *memory,
                            const struct raw_frame *frame)
{
    struct {
        uint32_t stack_size, first_line, local_count;
    } code;
    uint64_t slots[MOST_SLOTS];
    uint64_t address = frame->code + memory->layout.code.first_line - sizeof code.stack_size;
    if (!process_read(memory->process, address, &code, sizeof code))
        return hash;
    size_t count = (size_t)code.stack_size + code.local_count;
    count = count < MOST_SLOTS ? count : MOST_SLOTS;
    if (!process_read(memory->process, frame->address + memory->layout.frame.locals, slots,
                      count * sizeof *slots))
        return hash;
    for (size_t i = 0; i < count; i++)
        hash = hash_object(hash, memory, slots[i]);
    return hash;
}

/* Python's own timed waits keep a deadline in their variables, and a new one is no progress. */
static bool only_waits(struct python_process *python, const struct raw_frame *frame)
{
    static const char *const files[] = {"*/selectors.py",
                                        "*/threading.py",
                                        "*/queue.py",
                                        "*/subprocess.py",
                                        "*/multiprocessing/connection.py",
                                        "*/multiprocessing/queues.py",
                                        NULL};
    const struct python_code *code = python_code_at(&python->codes, &python->memory, frame->code);
    return code && runtime_of_python_file(code->file)->role == ROLE_INTERPRETER &&
           name_fits_any(code->file, files);
}

size_t python_hash_state(const struct snapshot *snapshot, size_t first, uint64_t *hash)
{
    struct python_process *python = python_process_of(snapshot->process);
    const struct python_thread *thread = python_thread_of(python, snapshot->tid);
    if (!thread || !thread->frames.count || python->embedded || python->memory.layout.minor < 11 ||
        python->memory.layout.is_free_threaded)
        return first;
    size_t end = first;
    while (end < snapshot->frame_count && snapshot->frames[end].module &&
           snapshot->frames[end].module->object == python->object)
        end++;
    uint64_t last_globals = 0;
    for (size_t i = 0; end > first && i < thread->frames.count && i < MOST_FRAMES; i++) {
        const struct raw_frame *frame = &thread->frames.items[i];
        uint64_t globals = python_frame_globals(&python->memory, frame);
        *hash = hash_mix(hash_mix(*hash, frame->code), (uint64_t)frame->offset);
        if (only_waits(python, frame))
            continue;
        *hash = hash_locals(*hash, &python->memory, frame);
        if (globals != last_globals)
            *hash = hash_globals(*hash, &python->memory, globals);
        last_globals = globals;
    }
    return end;
}
