"""No command cuts a system call short or makes it fail, with perf or without."""

import os
import random
import signal

import pytest
from harness import compile_program, procfs, wait_until

CALLS = ["copy", "sendfile", "urandom", "getrandom", "waitall", "pipe", "send", "epoll"]
WORK_MICROSECONDS, BYTES = "2000", str(1 << 20)


def start_all(jobs, scratch, calls=CALLS):
    return [jobs.spawn(compile_program("exact.c"), call, scratch / "stop", WORK_MICROSECONDS, BYTES,
                       ready="ready") for call in calls]


def target(programs):
    return ["--processes", ",".join(str(program.pid) for program in programs)]


def cpu_ns(pid):
    return int(procfs.read(pid, "schedstat").split()[0])


def assert_undisturbed(programs, scratch):
    (scratch / "stop").touch()
    assert [program.wait() for program in programs] == [0] * len(programs), \
        [program.stdout for program in programs]


@pytest.mark.sanitize
@pytest.mark.parametrize("calls", [CALLS[:4], CALLS[4:]], ids="+".join)
def test_with_perf_every_stack_is_taken_and_no_call_is_disturbed(host, jobs, scratch, calls):
    programs = start_all(jobs, scratch, calls)
    host.ranktree("watch", *target(programs), "--samples", "30", "--interval", "1ms")
    host.ranktree("tree", *target(programs), "--locals", "--samples", "3", "--interval", "1ms")
    host.ranktree("report", *target(programs), "--observe", "300ms")
    assert_undisturbed(programs, scratch)


@pytest.mark.parametrize("calls", [CALLS[:4], CALLS[4:]], ids="+".join)
def test_without_perf_a_stack_is_left_out_rather_than_a_call_disturbed(host, jobs, scratch, calls):
    programs = start_all(jobs, scratch, calls)
    tree = host.ranktree_json("tree", *target(programs), "--samples", "2", "--interval", "1ms",
                              env={"RANKTREE_NO_PERF": "1"}, expect=(0, 3))
    errors = [rank["error"] for rank in tree["ranks"]]
    assert all("could cut a system call short" in error for error in errors if error), errors
    assert ("copy" not in calls) or all(errors)
    assert_undisturbed(programs, scratch)


def test_an_agent_that_is_killed_at_any_moment_disturbs_nothing(jobs, ranktree, scratch):
    programs = start_all(jobs, scratch, ["epoll", "getrandom"])
    chance = random.Random(12)
    for _ in range(12):
        watch = jobs.spawn(ranktree, "watch", *target(programs), "--interval", "1ms",
                           ready="rank 1")
        [agent] = [pid for pid in procfs.tagged(watch.tag)
                   if procfs.status(pid).get("Name") == "ranktree-agent"]
        moment = cpu_ns(agent) + chance.randrange(3_000_000)
        wait_until(lambda: cpu_ns(agent) >= moment, "the agent to go on")
        os.kill(agent, signal.SIGKILL)
        watch.close()
    assert_undisturbed(programs, scratch)


def test_a_job_under_run_copies_every_byte(jobs, ranktree, mpich, scratch):
    job = jobs.start(mpich, compile_program("exact.c"), "copy", scratch / "stop", "1000",
                     str(64 << 20), ranks=1,
                     prefix=[ranktree, "run", "--interval", "10ms", "--samples", "12", "--observe",
                             "200ms", "--save", scratch / "seen", "--"])
    wait_until((scratch / "seen").exists, "the samples")
    assert_undisturbed([job], scratch)
