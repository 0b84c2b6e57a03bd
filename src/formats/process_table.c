#include "formats/process_table.h"

#include "base/argv.h"
#include "formats/table.h"
#include "formats/text.h"

#include <inttypes.h>

const struct process_field_names process_fields[PROCESS_FIELD_COUNT] = {
    [PROCESS_FIELD_RANK] = {"rank", "vpid", "RANK", "RANK", "rank"},
    [PROCESS_FIELD_HOST] = {"hostname", "host", "HOST", "HOST", "host"},
    [PROCESS_FIELD_PID] = {"pid", "pid", "PID", "PID", "pid"},
    [PROCESS_FIELD_VIRTUAL] = {"vmsize", "vsz", NULL, NULL, "virtual memory"},
    [PROCESS_FIELD_RESIDENT] = {"vmrss", "rss", "RSS/MiB", "MiB", "memory"},
    [PROCESS_FIELD_STATE] = {"stat.state", "s", "STATE", "S", "state"},
    [PROCESS_FIELD_LOAD] = {"load1", "uptime", NULL, NULL, "load"},
    [PROCESS_FIELD_CPU] = {"pcpu", "%cpu", "CPU%", "CPU%", "CPU"},
    [PROCESS_FIELD_CORE] = {"stat.processor", "lcore", "CORE", "CORE", "core"},
    [PROCESS_FIELD_PROGRAM] = {"name", "command", NULL, NULL, "program"},
    [PROCESS_FIELD_THREADS] = {"threads", "nlwp", "THREADS", "THR", "threads"},
    [PROCESS_FIELD_COMMAND] = {"cmdline", "args", "COMMAND", "COMMAND", "command"},
};

static int64_t number_if(bool known, uint64_t number)
{
    return known ? (int64_t)number : -1;
}

struct process_value process_value(const struct session *session, const struct process_row *process,
                                   enum process_field field)
{
    if (field == PROCESS_FIELD_HOST || field == PROCESS_FIELD_PROGRAM ||
        field == PROCESS_FIELD_COMMAND) {
        const struct rank_row *rank = session_rank(session, process->rank);
        const string_id text = field == PROCESS_FIELD_HOST ? rank->host : rank->command;
        return (struct process_value){.text = session_string(session, text)};
    }
    const bool measured = process->flags & PROCESS_HAS_FIGURES;
    const uint32_t pid = field == PROCESS_FIELD_PID ? session_rank(session, process->rank)->pid : 0;
    const int64_t numbers[PROCESS_FIELD_COUNT] = {
        [PROCESS_FIELD_RANK] = process->rank,
        [PROCESS_FIELD_PID] = number_if(pid, pid),
        [PROCESS_FIELD_VIRTUAL] = number_if(measured, process->virtual_kb),
        [PROCESS_FIELD_RESIDENT] = number_if(measured, process->resident_kb),
        [PROCESS_FIELD_STATE] = number_if(process->state, process->state),
        [PROCESS_FIELD_LOAD] = number_if(process->load_centi, process->load_centi - 1),
        [PROCESS_FIELD_CPU] = number_if(measured, ((uint64_t)process->cpu_permille + 5) / 10),
        [PROCESS_FIELD_CORE] = number_if(measured, process->core),
        [PROCESS_FIELD_THREADS] = number_if(measured, process->thread_count),
    };
    return (struct process_value){.number = numbers[field]};
}

void process_append_cell(struct buffer *out, const struct session *session,
                         const struct process_row *process, enum process_field field,
                         enum process_style style)
{
    const struct process_value value = process_value(session, process, field);
    const bool is_memory = field == PROCESS_FIELD_VIRTUAL || field == PROCESS_FIELD_RESIDENT;
    AUTO_FREE char *program = field == PROCESS_FIELD_PROGRAM ? command_program(value.text) : NULL;
    const char *text = program ? program : value.text;
    if (text ? !*text : value.number < 0)
        buffer_puts(out, style == PROCESS_STYLE_PADB ? "??" : "-");
    else if (text)
        buffer_puts(out, text);
    else if (field == PROCESS_FIELD_STATE)
        buffer_putc(out, (char)value.number);
    else if (field == PROCESS_FIELD_LOAD)
        buffer_printf(out, "%" PRId64 ".%02" PRId64, value.number / 100, value.number % 100);
    else if (is_memory && style != PROCESS_STYLE_PADB)
        buffer_printf(out, "%.*f", style == PROCESS_STYLE_TEXT ? 1 : 0,
                      (double)value.number / 1024);
    else
        buffer_printf(out, "%" PRId64 "%s", value.number, is_memory ? " kB" : "");
}

void process_table_write(FILE *out, const struct output *output)
{
    const struct session *session = output->session;
    static const enum process_field columns[] = {
        PROCESS_FIELD_RANK,    PROCESS_FIELD_HOST, PROCESS_FIELD_PID,
        PROCESS_FIELD_STATE,   PROCESS_FIELD_CPU,  PROCESS_FIELD_RESIDENT,
        PROCESS_FIELD_THREADS, PROCESS_FIELD_CORE, PROCESS_FIELD_COMMAND};
    struct text_table table = {.alignment = "rlrlrrrrl"};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        text_table_add(&table, "%s", process_fields[columns[i]].heading);
    AUTO_BUFFER cell = {0};
    array_each (process, &output->sample->processes) {
        if (!rankset_admits(output->ranks, process->rank))
            continue;
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            buffer_truncate(&cell, 0);
            process_append_cell(&cell, session, process, columns[i], PROCESS_STYLE_TEXT);
            if (columns[i] == PROCESS_FIELD_COMMAND && process->problem != PROBLEM_NONE)
                buffer_printf(&cell, "  (not sampled: %s)",
                              session_string(session, process->problem_text));
            text_table_add(&table, "%s", buffer_text(&cell));
        }
    }
    text_table_finish(&table, out);
}
