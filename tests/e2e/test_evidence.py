"""What was seen of a job is not lost: not to a later save, and not to a dead file server."""

import signal

import pytest
from files import DATA
from harness import compile_program, procfs, wait_until
from harness.job import idle_settings


def verdict_of(host, path):
    return host.ranktree_json("report", path, expect=(0, 3))["diagnosis"]["verdict"]


def test_a_later_job_is_saved_beside_an_earlier_hang(host, jobs, ranktree, mpich, scratch):
    saved = scratch / "hang.ranktree"
    hung = f'{mpich.launcher} -n 3 {mpich.compile("recorded.c")} absent'
    healthy = f'{mpich.launcher} -n 2 {mpich.compile("hangs.c")} healthy'
    script = f'trap "" USR1; {hung} & read go; kill $!; wait; echo second; {healthy}'
    job = jobs.spawn(ranktree, "run", "--hang-after", "1s", "--observe", "400ms", "--save", saved,
                     "--", "sh", "-c", script, env=idle_settings("nap", scratch), ready="STALLED")
    job.wait_for("saved")
    job.send("go\n")
    job.wait_for("second\nready")
    second = f"/proc/{job.ranks[0].pid}/stat"
    wait_until(lambda: any(second in procfs.open_files(pid) for pid in procfs.tagged(job.tag)),
               "an agent to read the second job")
    job.signal(signal.SIGUSR1)
    job.wait_for("hang-2.ranktree")
    assert verdict_of(host, saved) == "stalled"
    assert verdict_of(host, scratch / "hang-2.ranktree") == "progressing"


def test_samples_after_a_warning_are_saved_too(host, jobs, ranktree, scratch):
    saved = scratch / "watched.ranktree"
    sleeper = jobs.spawn("sh", "-c", "echo ready; exec sleep 600", ready="ready")
    watch = jobs.spawn(ranktree, "watch", "--processes", sleeper.pid, "--interval", "10ms",
                       "--observe", "200ms", "--save", saved, ready="rank 0")
    watch.signal(signal.SIGUSR1)
    early = int(watch.wait_for(r"saved (\d+) samples")[1])
    before = procfs.status(watch.outer_pid)["voluntary_ctxt_switches"]
    wait_until(lambda: int(procfs.status(watch.outer_pid)["voluntary_ctxt_switches"])
               > int(before) + 50, "more samples")
    sleeper.signal(signal.SIGKILL)
    assert watch.wait() == 0
    assert len(host.ranktree_json("watch", saved)["timeline"]["samples"]) > early


@pytest.mark.parametrize("call", ["stat", "rename"])
def test_a_dead_file_server_does_not_hold_the_screen(jobs, ranktree, scratch, call):
    dead = compile_program("dead_server.c", name="server.so", flags="-O2 -shared -fPIC")
    (scratch / "dump").write_bytes((DATA / "dumps/openmpi4.txt").read_bytes())
    screen = jobs.screen(ranktree, "dump", cwd=scratch, env={
        "LD_PRELOAD": dead, "DEAD_CALL": call, "ASAN_OPTIONS": "verify_asan_link_order=0"})
    screen.wait_for("CALL PATH")
    screen.type("wdead.ranktree\n")
    screen.wait_for("Writing dead.ranktree")
    screen.type("wliving.ranktree\n")
    screen.wait_for("to living.ranktree")
    screen.wait_for("dead.ranktree is not written after 10 s")
    screen.type("Q")
    assert screen.wait() == 1
    assert [path.name for path in scratch.glob("*.ranktree")] == ["living.ranktree"]
