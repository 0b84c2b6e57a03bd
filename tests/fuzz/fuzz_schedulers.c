/* What squeue, qstat, bjobs and flux jobs print. */
#include "fuzz.h"

#include "attach/schedulers/schedulers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parsers[])(char *, batch_list *) = {
        slurm_parse_jobs, slurm_parse_steps, pbs_parse_jobs, lsf_parse_jobs, flux_parse_jobs};
    batch_list batch = {0};
    for (size_t i = 0; i < COUNT_OF(parsers); i++) {
        AUTO_FREE char *text = xstrndup((const char *)data, size);
        parsers[i](text, &batch);
    }
    struct job_list jobs = {0};
    array_each (job, &batch)
        batch_job_expand(job, NULL, &jobs);
    job_list_free(&jobs);
    batch_list_free(&batch);
    return 0;
}
