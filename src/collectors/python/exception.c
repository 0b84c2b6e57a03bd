/* The offsets count from the end of an object's header. They are offsetof() on 3.9 to 3.15. */
#include "collectors/python/exception.h"

#include "base/text.h"
#include "collectors/python/repr.h"
#include "runtimes/libraries.h"

enum { EXCEPTION_ARGUMENTS = 8, TRACEBACK_NEXT = 0, TRACEBACK_FRAME = 8, TRACEBACK_OFFSET = 16 };
enum {
    FRAME_OBJECT_FRAME = 8,
    OS_ERROR_NUMBER_PAST_TRACEBACK = 32,
    OS_ERROR_FILE_PAST_NUMBER = 16
};
enum { HANDLERS_MAX = 256, TRACEBACK_MAX = 2000, ARGUMENTS_MAX = 4, MESSAGE_MAX = 300 };

static uint64_t traceback_field(const struct python_object *exception)
{
    return exception->body + (exception->memory->layout.minor < 11 ? 16 : 24);
}

/* The code that one entry of a traceback ran, and the entry below it. */
static uint64_t read_entry(const struct python_object *entry, uint64_t *code)
{
    const struct python_memory *memory = entry->memory;
    uint64_t frame = python_word(memory, entry->body + TRACEBACK_FRAME);
    if (memory->layout.minor >= 11)
        frame = python_word(memory, frame + (entry->body - entry->address) + FRAME_OBJECT_FRAME);
    *code = python_untagged(python_word(memory, frame + memory->layout.frame.code));
    return python_word(memory, entry->body + TRACEBACK_NEXT);
}

static bool entry_at(const struct python_memory *memory, uint64_t address,
                     struct python_object *entry)
{
    return python_object_at(memory, address, entry) && text_equal(entry->type_name, "traceback");
}

/* 0 if all its frames are Python's own: the standard library handles many as a matter of course. */
static stack_id add_traceback(struct python_process *python, uint64_t address,
                              struct session *session)
{
    const struct python_memory *memory = &python->memory;
    stack_id stack = 0;
    bool met_user = false;
    struct python_object entry;
    for (int i = 0; i < TRACEBACK_MAX && entry_at(memory, address, &entry); i++) {
        uint64_t code_address;
        address = read_entry(&entry, &code_address);
        const struct python_code *code = python_code_at(&python->codes, memory, code_address);
        if (!code || !code->function)
            continue;
        const int32_t offset = (int32_t)python_word(memory, entry.body + TRACEBACK_OFFSET);
        const struct frame frame = {.function = session_add_string(session, code->function),
                                    .file = session_add_string(session, code->file),
                                    .line = python_code_line(code, memory->layout.minor, offset),
                                    .flags = FRAME_PYTHON};
        stack = session_add_stack(session, stack, session_add_frame(session, &frame));
        met_user |= runtime_of_python_file(code->file)->role == ROLE_APPLICATION;
    }
    return met_user ? stack : 0;
}

/* As str() or as repr() gives it. */
static void append_argument(struct buffer *out, const struct python_memory *memory,
                            uint64_t address, bool is_quoted)
{
    struct python_object value;
    if (!python_object_at(memory, address, &value))
        return;
    if (is_quoted || !python_object_text(&value, MESSAGE_MAX, out))
        python_repr(&value, out);
    else if (python_object_length(&value) > MESSAGE_MAX)
        buffer_puts(out, "...");
}

/* An OSError holds its first argument again, right after the fields of every exception. */
static bool append_os_error(struct buffer *out, const struct python_object *exception,
                            const python_item_list *arguments)
{
    const struct python_memory *memory = exception->memory;
    const uint64_t number = traceback_field(exception) + OS_ERROR_NUMBER_PAST_TRACEBACK;
    if (arguments->count != 2 || !python_object_is_a(exception, "OSError") ||
        python_word(memory, number) != arguments->items[0].value)
        return false;
    buffer_puts(out, ": [Errno ");
    append_argument(out, memory, arguments->items[0].value, false);
    buffer_puts(out, "] ");
    append_argument(out, memory, arguments->items[1].value, false);
    const uint64_t file = python_word(memory, number + OS_ERROR_FILE_PAST_NUMBER);
    buffer_puts(out, file ? ": " : "");
    append_argument(out, memory, file, true);
    return true;
}

/* As a traceback's last line, but from the arguments alone: no __str__ can be run. */
static void append_summary(struct buffer *out, const struct python_object *exception)
{
    const struct python_memory *memory = exception->memory;
    buffer_puts(out, exception->type_name);
    struct python_object tuple;
    if (!python_object_at(memory, python_word(memory, exception->body + EXCEPTION_ARGUMENTS),
                          &tuple))
        return;
    AUTO_ARRAY python_item_list arguments = python_object_items(&tuple, 0, ARGUMENTS_MAX);
    if (append_os_error(out, exception, &arguments))
        return;
    const bool is_quoted = arguments.count > 1 || python_object_is_a(exception, "KeyError");
    array_each (argument, &arguments) {
        buffer_puts(out, argument == arguments.items ? ": " : ", ");
        append_argument(out, memory, argument->value, is_quoted);
    }
}

/* `traceback` may be 0, for the exception's own. */
static bool describe(struct python_process *python, uint64_t address, uint64_t traceback,
                     struct session *session, struct thread_row *row)
{
    struct python_object exception;
    if (!python_object_at(&python->memory, address, &exception) ||
        !python_object_is_a(&exception, "BaseException"))
        return false;
    if (!traceback)
        traceback = python_word(&python->memory, traceback_field(&exception));
    row->raised_at = add_traceback(python, traceback, session);
    if (!row->raised_at)
        return false;
    AUTO_BUFFER summary = {0};
    append_summary(&summary, &exception);
    row->exception = session_add_string(session, buffer_text(&summary));
    return true;
}

/* The interpreter notes in sys each exception that it prints. Test runners and prompts do so too,
 * and go on; so the script is over only if that one came from its top, which no longer runs. */
uint64_t python_fatal_exception(struct python_process *python)
{
    const struct python_memory *memory = &python->memory;
    const struct loaded_module *program = process_executable(memory->process);
    if (!python->threads.count || !program || !text_starts_with(program->name, "python"))
        return 0;
    struct python_object entry;
    if (!entry_at(memory, python_sys_value(python, "last_traceback"), &entry))
        return 0;
    uint64_t top;
    read_entry(&entry, &top);
    const struct python_thread *main = array_last(&python->threads);
    if (main->frames.count && array_last(&main->frames)->code == top)
        return 0;
    const struct python_code *code = python_code_at(&python->codes, memory, top);
    const bool is_top = code && code->function &&
                        (text_equal(code->function, "_run_module_as_main") ||
                         (text_equal(code->function, "<module>") && code->file[0] != '<'));
    return is_top ? python_sys_value(python, "last_value") : 0;
}

void python_describe_exception(struct python_process *python, const struct snapshot *snapshot,
                               struct session *session, struct thread_row *row)
{
    const struct python_thread *thread = python_thread_of(python, snapshot->tid);
    if (!thread ||
        (snapshot->is_main && describe(python, python->fatal_exception, 0, session, row)))
        return;
    /* A list with an item for the thread and for each generator that it runs. Before 3.11 an item
     * has a type and a traceback around its exception. */
    const struct python_memory *memory = &python->memory;
    const bool is_triple = memory->layout.minor < 11;
    uint64_t item = python_word(memory, thread->state + memory->layout.thread.handled);
    for (int i = 0; item && i < HANDLERS_MAX; i++) {
        if (describe(python, python_word(memory, item + (is_triple ? 8 : 0)),
                     is_triple ? python_word(memory, item + 16) : 0, session, row))
            return;
        item = python_word(memory, item + (is_triple ? 24 : 8));
    }
}
