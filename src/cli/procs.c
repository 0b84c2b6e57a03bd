#include "cli/target.h"
#include "formats/process_table.h"
#include "formats/session_json.h"

static void print_procs(struct target *target)
{
    const struct sample *sample = session_last_sample(target->session);
    if (target->options->format == FORMAT_TEXT) {
        process_table_write(stdout, target->session, sample, target_ranks(target));
        return;
    }
    struct json json = json_begin(stdout);
    json_write_job(&json, target->session);
    json_write_ranks(&json, target->session, sample, target_ranks(target));
    json_end(&json);
}

int command_procs(const struct options *options)
{
    return target_run(options, NEED_STACKS, print_procs);
}
