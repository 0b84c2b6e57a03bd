/* The real connection against agents that misbehave. This program is also the remote shell, and
 * plays the agent that the host's name describes. */
#include "support/unit.h"

#include "attach/fleet/fleet.h"
#include "attach/job.h"
#include "attach/live.h"
#include "attach/wire/messages.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "session/encoding.h"
#include "session/request.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

static void put_sample(struct buffer *payload, const char *role, uint32_t rank)
{
    AUTO_SESSION *session = session_create();
    struct sample *sample = session_add_sample(session);
    rank = text_equal(role, "liar") ? 0 : rank;
    array_push(&session->ranks, (struct rank_row){.rank = rank, .pid = 100});
    array_push(&sample->processes, (struct process_row){.rank = rank, .state = 'S'});
    array_push(&sample->threads,
               (struct thread_row){.rank = text_equal(role, "smuggler") ? 0 : rank});
    AUTO_BUFFER bytes = {0};
    session_encode(session, 0, &bytes);
    size_t length = text_equal(role, "clipped") ? bytes.length / 2 : bytes.length;
    message_put_report(
        payload, &(struct host_report){.alive = true, .session = decoder_over(bytes.data, length)});
}

/* Until the front end hangs up. */
static void toil(const struct wire_stream *stream)
{
    AUTO_BUFFER moving = {0};
    AUTO_BUFFER busy = {0};
    codec_put_number(&moving, 0);
    wire_put(&busy, MESSAGE_BUSY, 0, &moving);
    while (wire_stream_send(stream, &busy))
        poll(NULL, 0, BUSY_MS / 5);
}

static int play_agent(const char *role)
{
    struct wire_stream stream = {.in = STDIN_FILENO, .out = STDOUT_FILENO};
    AUTO_BUFFER payload = {0};
    AUTO_BUFFER frames = {0};
    struct job_list selected = {0};
    struct wire_frame frame;
    message_put_hello(&payload, "", role);
    wire_put(&frames, MESSAGE_HELLO, 0, &payload);
    while (wire_stream_send(&stream, &frames) &&
           wire_stream_receive(&stream, clock_ms() + LEASE_MS, &frame) == WIRE_WHOLE) {
        buffer_truncate(&payload, 0);
        buffer_truncate(&frames, 0);
        if (frame.type == MESSAGE_SELECT)
            message_get_jobs(&frame.payload, &selected);
        if (frame.type == MESSAGE_LIST) {
            codec_put_number(&payload, (uint64_t)getpid());
            wire_put(&frames, MESSAGE_ANSWER, frame.id, &payload);
        }
        if (frame.type == MESSAGE_SAMPLE && text_equal(role, "toiler"))
            toil(&stream);
        if (frame.type != MESSAGE_SAMPLE || text_equal(role, "mute") || selected.count == 0)
            continue;
        put_sample(&payload, role, selected.items[0].ranks.items[0].rank);
        buffer_puts(&frames, text_equal(role, "babbler") ? "nonsense" : "");
        wire_put(&frames, MESSAGE_ANSWER, frame.id, &payload);
    }
    job_list_free(&selected);
    wire_stream_free(&stream);
    return 0;
}

static struct live *open_hosts(const char *const *hosts, size_t count, uint32_t timeout_ms)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *shell = xasprintf("'%s' --agent", self);
    struct job job = job_blank();
    job.located = true;
    for (; job.size < count; job.size++)
        array_push(&job.ranks, (struct job_rank){job.size, job_append_host(&job, hosts[job.size]),
                                                 100, 0, true});
    struct attach_options options = {
        .timeout_ms = timeout_ms, .remote_shell = shell, .agent_path = "agent"};
    struct live *live = live_open(&job, &options, NULL);
    assert_non_null(live);
    job_free(&job);
    return live;
}

TEST(a_bad_agent_costs_only_its_own_ranks)
{
    static const char *const hosts[] = {"good", "liar", "smuggler", "clipped", "babbler", "mute"};
    static const char *const reasons[] = {
        "", "not on that host", "does not have", "cannot be read", "protocol", "did not answer"};
    struct live *live = open_hosts(hosts, COUNT_OF(hosts), 3000);
    AUTO_SESSION *session = live_sample(live, &(struct sample_request){0}, NULL, NULL, NULL);
    live_close(live);
    assert_non_null(session);
    const struct sample *sample = session_last_sample(session);
    assert_int_equal(sample->processes.count, COUNT_OF(hosts));
    assert_int_equal(sample->threads.count, 1);
    array_each (row, &sample->processes) {
        assert_int_equal(row->problem, row->rank ? PROBLEM_SILENT : PROBLEM_NONE);
        assert_non_null(strstr(session_string(session, row->problem_text), reasons[row->rank]));
        assert_string_equal(session_string(session, session_rank(session, row->rank)->host),
                            hosts[row->rank]);
    }
}

TEST(an_agent_that_works_for_ever_is_given_up)
{
    struct live *live = open_hosts((const char *[]){"toiler"}, 1, 200);
    AUTO_SESSION *session = live_sample(live, &(struct sample_request){0}, NULL, NULL, NULL);
    live_close(live);
    const struct process_row *row = session_last_sample(session)->processes.items;
    const char *text = session_string(session, row->problem_text);
    assert_non_null(strstr(text, "toiler did not answer in "));
    assert_int_equal(row->problem, strstr(text, "at work") ? PROBLEM_OTHER : PROBLEM_SILENT);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static bool until_one_of_two(const struct live_progress *progress, void *context)
{
    (void)context;
    return progress->hosts_answered != 1 || progress->hosts_asked != 2;
}

TEST(cancelling_and_closing_do_not_wait_for_a_silent_host_and_leave_nothing)
{
    static const char *const hosts[] = {"good", "mute"};
    size_t descriptors = count_descriptors();
    struct live *live = open_hosts(hosts, COUNT_OF(hosts), 3600000);
    struct error err;
    assert_null(live_sample(live, &(struct sample_request){0}, until_one_of_two, NULL, &err));
    assert_int_equal(err.code, ERROR_CANCELLED);
    struct sample_request first_only = {0};
    rankset_add(&first_only.ranks, 0);
    AUTO_SESSION *session = live_sample(live, &first_only, NULL, NULL, &err);
    assert_non_null(session);
    assert_int_equal(session_last_sample(session)->processes.count, 1);
    request_free(&first_only);
    live_submit(live, &(struct sample_request){0});
    live_close(live);
    assert_int_equal(count_descriptors(), descriptors);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

TEST(more_hosts_than_may_connect_at_once_all_answer)
{
    string_list hosts = {0};
    for (int i = 0; i < 150; i++)
        array_push(&hosts, xasprintf("node%d", i));
    struct live *live = open_hosts((const char *const *)hosts.items, hosts.count, 60000);
    AUTO_SESSION *session = live_sample(live, &(struct sample_request){0}, NULL, NULL, NULL);
    live_close(live);
    assert_int_equal(session_last_sample(session)->threads.count, hosts.count);
    string_list_free(&hosts);
}

static enum answer_outcome take_pid(void *context, uint32_t host, struct decoder *payload,
                                    struct error *err)
{
    (void)host, (void)err;
    *(pid_t *)context = (pid_t)codec_get_number(payload);
    return ANSWER_TAKEN;
}

TEST(the_loss_of_an_agent_is_told_even_if_it_comes_with_a_wake_up)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *shell = xasprintf("'%s' --agent", self);
    struct attach_options options = {
        .timeout_ms = 60000, .remote_shell = shell, .agent_path = "agent"};
    AUTO_CLOSE int wake = eventfd(0, EFD_CLOEXEC);
    AUTO_FLEET *fleet = fleet_create(&options, wake, NULL);
    AUTO_JOB job = job_blank();
    job_append_host(&job, "good");
    assert_true(fleet_set_job(fleet, &job, NULL));
    pid_t agent = 0;
    struct fleet_order order = {.type = MESSAGE_LIST, .answered = take_pid, .context = &agent};
    assert_true(fleet_ask(fleet, &order));
    assert_true(agent > 0);
    kill(agent, SIGKILL);
    assert_int_equal(waitid(P_PID, (id_t)agent, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    eventfd_write(wake, 1);
    assert_true(fleet_idle(fleet));
    assert_false(fleet_idle(fleet));
}

int main(int argc, char **argv)
{
    if (argc > 2 && text_equal(argv[1], "--agent"))
        return play_agent(argv[2]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_agent_costs_only_its_own_ranks),
        cmocka_unit_test(an_agent_that_works_for_ever_is_given_up),
        cmocka_unit_test(cancelling_and_closing_do_not_wait_for_a_silent_host_and_leave_nothing),
        cmocka_unit_test(more_hosts_than_may_connect_at_once_all_answer),
        cmocka_unit_test(the_loss_of_an_agent_is_told_even_if_it_comes_with_a_wake_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
