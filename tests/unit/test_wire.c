#include "support/unit.h"

#include "attach/scan/scan.h"
#include "attach/schedulers/schedulers.h"
#include "attach/wire/messages.h"
#include "base/text.h"
#include "runtimes/routes/route.h"

#include <poll.h>
#include <unistd.h>

static struct buffer random_bytes(uint64_t *seed, uint32_t limit)
{
    struct buffer bytes = {0};
    for (uint32_t left = draw(seed, limit); left > 0; left--)
        buffer_putc(&bytes, (char)draw(seed, 256));
    return bytes;
}

TEST(a_frame_is_partial_until_its_last_byte)
{
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        AUTO_BUFFER payload = random_bytes(&seed, 100);
        AUTO_BUFFER bytes = {0};
        struct wire_frame frame;
        wire_put(&bytes, 7, (uint32_t)round, &payload);
        for (size_t length = 0; length < bytes.length; length++)
            assert_int_equal(wire_parse(bytes.data, length, 100, &frame), WIRE_PARTIAL);
        assert_int_equal(wire_parse(bytes.data, bytes.length, 100, &frame), WIRE_WHOLE);
        assert_int_equal(frame.id, round);
        assert_int_equal(decoder_left(&frame.payload), payload.length);
        assert_memory_equal(frame.payload.at, buffer_text(&payload), payload.length);
        if (payload.length > 0)
            assert_int_equal(wire_parse(bytes.data, WIRE_HEADER_SIZE, payload.length - 1, &frame),
                             WIRE_BAD);
    }
}

TEST(lines_carry_any_bytes)
{
    char host[256] = {0};
    memset(host, 'n', sizeof host - 1);
    for (uint64_t round = 0, seed = 2; round < 200; round++) {
        AUTO_BUFFER bytes = random_bytes(&seed, 3000);
        AUTO_BUFFER text = {0};
        AUTO_BUFFER back = {0};
        wire_put_lines(&text, host, bytes.data, bytes.length);
        for (const char *at = buffer_text(&text); *at; at = strchr(at, '\n') + 1) {
            struct wire_line line;
            assert_true(wire_parse_line(at, strcspn(at, "\n"), &line));
            assert_string_equal(line.host, host);
            buffer_append(&back, line.bytes, line.length);
        }
        assert_int_equal(back.length, bytes.length);
        assert_memory_equal(buffer_text(&back), buffer_text(&bytes), bytes.length);
    }
}

static bool reads_back(const struct buffer *bytes, size_t length)
{
    struct decoder in = decoder_over(bytes->data, length);
    struct job_list jobs = {0};
    bool read = message_get_jobs(&in, &jobs);
    AUTO_BUFFER again = {0};
    if (read) {
        message_put_jobs(&again, jobs.items, jobs.count);
        assert_memory_equal(again.data, bytes->data, length);
    }
    job_list_free(&jobs);
    return read;
}

TEST(a_job_arrives_whole_or_is_refused)
{
    struct job job = job_blank();
    job_set(&job.key, "hydra:login:4000");
    array_push(&job.ranks, (struct job_rank){5, job_append_host(&job, "node1"), 77, 1234, true});
    AUTO_BUFFER bytes = {0};
    message_put_jobs(&bytes, &job, 1);
    for (size_t length = 0; length <= bytes.length; length++)
        assert_int_equal(reads_back(&bytes, length), length == bytes.length);
    job_set(&job.hosts[0], "-oProxyCommand=x");
    buffer_truncate(&bytes, 0);
    message_put_jobs(&bytes, &job, 1);
    assert_false(reads_back(&bytes, bytes.length));
    job_free(&job);
}

TEST(keys_name_their_launchers_hosts)
{
    static const char *const cases[][2] = {
        {"hydra:login-2.site:4000", "login-2.site"},
        {"pmix:prterun-gpu-07-312@1", "gpu-07"},
        {"orte:82116609;tcp://10.0.0.9,10.1.0.9:50493", "10.0.0.9"},
        {"slurm:12.0", ""},
        {"hydra:$(x):1", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *host = launcher_host_of_key(cases[i][0]);
        assert_string_equal(host ? host : "", cases[i][1]);
    }
}

TEST(slurm_steps_that_are_no_application_are_not_offered)
{
    char listing[] = "CLUSTER: x\n12_3|15|ann|RUNNING|1-02:03:04|n[1-2]|a|b\r\n";
    char steps[] =
        "12_3.batch|1|1:00|n1|batch\n12_3.extern|2|1:00|n[1-2]|extern\n"
        "12_3.0|1|1:00|n1|bash\n12_3.1|8|0:30|n2|ocean\n12_3.2|2|0:01|n[1-2]|ranktree-agent\n";
    batch_list batches = {0};
    struct job_list jobs = {0};
    slurm_parse_jobs(listing, &batches);
    slurm_parse_steps(steps, &batches);
    assert_int_equal(batches.count, 1);
    assert_string_equal(batches.items[0].name, "a|b");
    assert_int_equal(batches.items[0].age_seconds, 93784);
    batch_job_expand(&batches.items[0], NULL, &jobs);
    assert_int_equal(jobs.count, 1);
    assert_string_equal(jobs.items[0].id, "12_3");
    assert_string_equal(jobs.items[0].batch_id, "15");
    assert_string_equal(jobs.items[0].step, "1");
    assert_int_equal(jobs.items[0].size, 8);
    job_list_free(&jobs);
    batch_list_free(&batches);
}

TEST(a_step_of_daemons_names_their_launcher)
{
    char listing[] = "7|7|ann|RUNNING|1:00|n[1-2]|script\n";
    char steps[] = "7.0|2|0:30|n[1-2]|hydra_pmi_proxy\n7.1|8|0:30|n2|hydra_model\n";
    batch_list batches = {0};
    struct job_list jobs = {0};
    slurm_parse_jobs(listing, &batches);
    slurm_parse_steps(steps, &batches);
    batch_job_expand(&batches.items[0], NULL, &jobs);
    assert_int_equal(jobs.count, 2);
    assert_string_equal(job_launcher_name(&jobs.items[0]), "hydra");
    assert_string_equal(job_launcher_name(&jobs.items[1]), "srun");
    job_list_free(&jobs);
    batch_list_free(&batches);
}

TEST(each_launcher_and_batch_system_crosses_the_wire_as_itself)
{
    for (size_t i = 0; launcher_types[i]; i++) {
        const struct launcher_type *read = launcher_of_number(launcher_types[i]->wire_number);
        assert_string_equal(read->name, launcher_types[i]->name);
    }
    assert_ptr_equal(launcher_of_number(launcher_none.wire_number), &launcher_none);
    assert_ptr_equal(launcher_of_number(launcher_unseen.wire_number), &launcher_unseen);
    for (size_t i = 0; scheduler_types[i]; i++)
        assert_ptr_equal(scheduler_of_number(scheduler_types[i]->wire_number), scheduler_types[i]);
    assert_null(scheduler_of_number(0));
}

/* The variables are what a task of step 12.0 has, and then `inner`. */
static void assert_identity(const char *inner, const char *launcher, uint32_t rank, const char *key)
{
    AUTO_STRING_LIST command = {0};
    argv_split(&command, "env -i SLURM_JOB_ID=12 SLURM_STEP_ID=0 SLURM_PROCID=1");
    argv_split(&command, inner);
    argv_add(&command, "cat", NULL);
    struct child child;
    assert_true(child_start(&child, &command, NULL));
    /* An echo shows that env has made way for cat. */
    assert_int_equal(write(child.channel, "\n", 1), 1);
    assert_int_equal(poll(&(struct pollfd){child.channel, POLLIN, 0}, 1, 60000), 1);
    AUTO_SCAN scan = scan_take();
    const struct scanned *process = scan_find(&scan, child.pid);
    child_finish(&child, 0);
    assert_non_null(process);
    assert_string_equal(process->launcher->name, launcher);
    assert_int_equal(process->rank, rank);
    assert_string_equal(process->key, key);
}

TEST(the_innermost_launcher_wins)
{
    assert_identity("PMIX_NAMESPACE=slurm.pmix.12.0 PMIX_RANK=1 PMI_RANK=1", "srun", 1,
                    "slurm:12.0");
    assert_identity("PALS_APID=12.0 PALS_RANKID=1", "srun", 1, "slurm:12.0");
    assert_identity("PALS_APID=a PALS_RANKID=5 PMI_RANK=5", "pals", 5, "pals:a");
    assert_identity("PMI_ID=5 MPI_LOCALNRANKS=2 I_MPI_HYDRA_UUID=u", "hydra", 5, "intel:u");
    assert_identity("PMIX_NAMESPACE=n PMIX_RANK=5", "pmix", 5, "pmix:n");
    assert_identity("PMIX_NAMESPACE=n OMPI_COMM_WORLD_RANK=5", "pmix", 5, "pmix:n");
    assert_identity("PMIX_NAMESPACE=n@1 OMPI_COMM_WORLD_RANK=5", "openmpi5", 5, "pmix:n@1");
}

TEST(only_open_mpi_5_is_served_by_pmix)
{
    for (size_t i = 0; launcher_types[i]; i++) {
        struct route_job job = {.launcher = launcher_types[i], .launcher_pid = 1};
        if (job.launcher != &openmpi5_launcher)
            assert_false(route_named("pmix")->can_serve(&job, NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_partial_until_its_last_byte),
        cmocka_unit_test(lines_carry_any_bytes),
        cmocka_unit_test(a_job_arrives_whole_or_is_refused),
        cmocka_unit_test(keys_name_their_launchers_hosts),
        cmocka_unit_test(slurm_steps_that_are_no_application_are_not_offered),
        cmocka_unit_test(a_step_of_daemons_names_their_launcher),
        cmocka_unit_test(each_launcher_and_batch_system_crosses_the_wire_as_itself),
        cmocka_unit_test(the_innermost_launcher_wins),
        cmocka_unit_test(only_open_mpi_5_is_served_by_pmix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
