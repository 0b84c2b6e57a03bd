"""`ranktree run`: what it passes on, and when it does and does not end a job."""

import os
import re
import signal
from pathlib import Path

import pytest
from harness import procfs, wait_until
from harness.job import idle_settings

FAST = ["--observe", "400ms", "--grace", "3s"]
EXPECTED = Path(__file__).parents[1] / "hangs/expected.tsv"
NOT_HANGS = re.findall(r"^(\S+)\t(?:progressing|waiting)\t", EXPECTED.read_text(), re.M)

COUNT_SIGNALS = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGRTMIN + 2, signal.SIGTERM})
print("ready", flush=True)
seen = 0
while signal.sigwait({signal.SIGRTMIN + 2, signal.SIGTERM}) != signal.SIGTERM:
    seen += 1
    print("seen", seen, flush=True)
sys.exit(seen + (signal.sigtimedwait({signal.SIGRTMIN + 2}, 0) is not None))
"""


def guard(ranktree, saved, *options, after="2s"):
    return [ranktree, "run", "--hang-after", after, "--save", saved, *FAST, *options, "--"]


def own_processes(job):
    """The thin process and the monitor."""
    ours = [pid for pid in procfs.tagged(job.tag) if procfs.status(pid).get("Name") == "ranktree"]
    return sorted(ours, key=lambda pid: procfs.parent(pid) in ours)


def test_streams_and_status_are_untouched(host):
    done = host.ranktree("run", "--", "sh", "-c", "cat; echo trouble >&2; exit 42",
                         input="in\x01put\n", expect=42)
    assert (done.stdout, done.stderr) == ("in\x01put\n", "trouble\n")
    script = ("grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; "
              "env | grep -v RANKTREE_TEST | sort")
    assert host.ranktree("run", "--", "sh", "-c", script).stdout == \
        host.run("sh", "-c", script).stdout


def test_a_fatal_signal_and_a_missing_command_show_as_they_would_in_a_shell(host, ranktree):
    script = "import subprocess, sys; print(subprocess.call(sys.argv[1:]))"
    assert host.run("python3", "-c", script, ranktree, "run", "--", "sh", "-c",
                    "kill -ABRT $$").stdout == f"{-signal.SIGABRT}\n"
    assert "no-such-program" in host.ranktree("run", "--", "no-such-program", expect=127).stderr
    assert "--hang-after" in host.ranktree("run", "--kill", "--", "true", expect=2).stderr


def test_a_signal_arrives_once_however_it_is_sent(jobs, ranktree):
    job = jobs.spawn("setsid", "--wait", ranktree, "run", "--", "python3", "-c", COUNT_SIGNALS,
                     ready="ready")
    thin = wait_until(lambda: own_processes(job)[1:] and own_processes(job)[0], "the monitor")
    os.kill(thin, signal.SIGRTMIN + 2)
    job.wait_for("seen 1")
    os.killpg(thin, signal.SIGCONT)
    os.killpg(thin, signal.SIGRTMIN + 2)
    job.wait_for("seen 2")
    wait_until(lambda: int(procfs.status(thin)["ShdPnd"], 16) >> signal.SIGRTMIN == 0,
               "ranktree to take its copy")
    os.kill(thin, signal.SIGTERM)
    assert job.wait() == 2


@pytest.mark.sanitize
@pytest.mark.parametrize("name", ["openmpi5", *(pytest.param(name, marks=pytest.mark.extended)
                                                for name in ("openmpi4", "mpich"))])
def test_a_deadlock_is_reported_saved_and_ended(host, jobs, ranktree, request, name, scratch):
    mpi = request.getfixturevalue(name)
    saved = scratch / "hang.ranktree"
    job = jobs.start(mpi, mpi.compile("recorded.c"), "waitall", ranks=3,
                     prefix=guard(ranktree, saved, "--kill", "--record"))
    assert job.wait(timeout=90) == 4
    assert re.search(r"warning: .*DEADLOCK.*hang\.ranktree.*SIGTERM", job.stderr, re.S)
    assert "DEADLOCK" not in job.stdout
    assert job.ranks == []
    assert host.ranktree_json("report", saved)["diagnosis"]["suspects"] == "0,2"


def test_a_job_in_a_script_that_ignores_sigterm_is_killed(jobs, ranktree, mpich, scratch):
    script = ["sh", "-c", 'trap "" TERM; "$@"; sleep 100', "sh"]
    job = jobs.start(mpich, "sh", "-c", f'trap "" TERM; exec {mpich.compile("recorded.c")} absent',
                     ranks=3, prefix=[*guard(ranktree, scratch / "s", "--kill", "--grace", "1s",
                                             after="1s"), *script])
    assert job.wait(timeout=90) == 4
    wait_until(lambda: not job.ranks, "the ranks to go")


@pytest.mark.extended
def test_a_healthy_job_beside_a_hung_one_runs_on(jobs, ranktree, mpich, scratch):
    hung = f'{mpich.launcher} -n 3 {mpich.compile("recorded.c")} absent'
    healthy = f'{mpich.launcher} -n 1 {mpich.compile("straggler.c")} 100000000'
    job = jobs.spawn(*guard(ranktree, scratch / "s", "--kill", after="4s"), "sh", "-c",
                     f"{hung} & hung=$!; read go; {healthy} & wait $hung; echo one ended; wait",
                     env=idle_settings("nap", scratch), ready="warning:")
    job.send("go\n")
    job.wait_for("one ended")
    wait_until(lambda: len(job.ranks) == 1, "the hung ranks to go")
    assert job.running


def test_without_kill_a_hang_is_saved_once_and_left_alone(jobs, ranktree, openmpi4, scratch):
    job = jobs.start(openmpi4, openmpi4.compile("recorded.c"), "absent", ranks=3, cwd=scratch,
                     prefix=[ranktree, "run", "--hang-after", "1s", *FAST, "--"])
    wait_until(lambda: list(scratch.glob("ranktree-*.ranktree")), "the session")
    assert "STALLED" in job.stderr
    assert len(job.ranks) == 3


@pytest.mark.parametrize("case", NOT_HANGS)
def test_what_is_not_a_hang_is_never_killed(host, jobs, ranktree, openmpi4, scratch, case):
    saved = scratch / "healthy.ranktree"
    # A kill would take four observations at most.
    job = jobs.start(openmpi4, openmpi4.compile("hangs.c"), case, ranks=8, cwd=scratch,
                     prefix=guard(ranktree, saved, "--kill", "--samples", "6", "--observe",
                                  "200ms", after="300ms"))
    wait_until(lambda: len(own_processes(job)) == 1, "the monitor's last sample", timeout=90)
    assert job.running and len(job.ranks) == 8
    assert "SIGTERM" not in job.stderr
    assert host.ranktree_json("watch", saved)["job"]["size"] == 8


@pytest.mark.parametrize("what", ["ranks", pytest.param("launcher", marks=pytest.mark.extended),
                                  "everything"])
def test_suspension_restarts_the_clock(jobs, ranktree, mpich, scratch, what):
    job = jobs.start(mpich, mpich.compile("recorded.c"), "absent", ranks=3,
                     prefix=guard(ranktree, scratch / "s", "--kill", after="4s"))
    job.wait_for("warning:")
    launcher = [pid for pid in procfs.tagged(job.tag)
                if procfs.status(pid).get("Name", "").startswith("mpiexec")]
    stopped = {"ranks": [rank.outer_pid for rank in job.ranks], "launcher": launcher,
               "everything": list(procfs.tagged(job.tag))}[what]
    for pid in stopped:
        os.kill(pid, signal.SIGSTOP)
    if what != "everything":
        job.wait_for("will not be ended now")
    for pid in stopped:
        os.kill(pid, signal.SIGCONT)
    job.wait_for("will not be ended now")
    assert job.running and "SIGTERM" not in job.stderr


@pytest.mark.parametrize("victim", ["monitor", "thin process"])
def test_the_job_outlives_ranktree(jobs, ranktree, mpich, scratch, victim):
    job = jobs.start(mpich, mpich.compile("straggler.c"), "30", ranks=2,
                     prefix=[*guard(ranktree, scratch / "s", "--kill", after="1s"),
                             "sh", "-c", '"$@"; status=$?; echo "finished $status"; exit $status',
                             "sh"])
    wait_until(lambda: any(procfs.status(pid).get("Name") == "ranktree-agent"
                           for pid in procfs.tagged(job.tag)), "an agent")
    thin, monitor = own_processes(job)
    os.kill(monitor if victim == "monitor" else thin, signal.SIGKILL)
    wait_until(lambda: "finished 7" in job.stdout, "the job to finish")
    if victim == "monitor":
        assert job.wait() == 7


def test_the_schedulers_warning_saves_a_sample_first(host, jobs, ranktree, mpich, scratch):
    saved = scratch / "last.ranktree"
    job = jobs.start(mpich, mpich.compile("recorded.c"), "absent", ranks=3,
                     prefix=guard(ranktree, saved, after="1h"))
    job.signal(signal.SIGUSR1)
    job.wait()
    assert host.ranktree_json("report", saved)["diagnosis"]["suspects"] == "2"


def test_a_hung_step_is_ended_under_slurm(slurm, jobs, ranktree, mpich, scratch):
    job = jobs.start(mpich, mpich.compile("recorded.c"), "absent", ranks=3, slurm="srun",
                     hosts=slurm.nodes[:2], prefix=guard(ranktree, scratch / "s", "--kill"))
    assert job.wait(timeout=90) == 4
    wait_until(lambda: not job.ranks, "the ranks to go")
