"""Where a rank should be and is not: a batch script before and between its steps, a job that has
ended, and a wrapper that outlives its program."""

import os
import re
import signal

import pytest

from gated_jobs import write_script
from harness import get_mpi, procfs, wait_until


def wait_for_process(host, command):
    """Until it sleeps. Returns its pid on that host."""
    def find():
        return [pid for pid, line in host.processes().items()
                if line == command and procfs.status(pid).get("State", "").startswith("S")]
    wait_until(find, command)
    return procfs.inner_pid(find()[0])


@pytest.fixture
def batch(slurm, scratch):
    """Submits lines of shell, in a folder where input.dat is a pipe that nobody writes to."""
    os.mkfifo(scratch / "input.dat")
    (scratch / "input.dat").chmod(0o666)

    def submit(text):
        return slurm.login.run("sbatch", "--parsable", "-wnode[1-2]", "-n2", "-D", scratch, "-o",
                               "out", write_script(scratch / "job.sh", text)).stdout.strip()
    yield submit
    slurm.login.run("scancel", "--user=tester")
    wait_until(lambda: not slurm.login.run("squeue", "--noheader").stdout, "an empty queue")


@pytest.mark.sanitize
def test_a_script_that_hangs_before_its_ranks_is_shown(slurm, batch, scratch):
    number = batch("sleep 600 &\nenv -i /bin/cp input.dat copy\nsrun true")
    pid = wait_for_process(slurm["node1"], "/bin/cp input.dat copy")
    for host, target in ((slurm.login, []), (slurm["node1"], [number])):
        report = host.ranktree("report", *target, "--save", scratch / host.name).stdout
        assert f"cp (node1, pid {pid}) is blocked opening input.dat." in " ".join(report.split())
    saved = slurm.login.ranktree_json("report", scratch / "login")
    assert (saved["job"]["launcher"], saved["diagnosis"]["verdict"]) == ("script", "unknown")
    assert [finding["text"].split()[0] for finding in saved["diagnosis"]["findings"]] == [
        "sh", "sleep", "cp"]
    assert "runs no MPI ranks" in slurm.login.ranktree("watch", number, expect=1).stderr
    checked = slurm.login.ranktree("report", "--check", scratch / "login", expect=1)
    assert "runs no MPI ranks" in checked.stderr and "input.dat" in checked.stdout


def test_the_screen_follows_a_script_to_its_ranks(slurm, jobs, batch, mpich, ranktree, scratch):
    number = batch(f"cp input.dat copy\nsrun --mpi=pmi2 {mpich.compile('gated.c')} gate")
    wait_for_process(slurm["node1"], "cp input.dat copy")
    screen = jobs.screen(ranktree, number, on=slurm.login, columns=160)
    screen.wait_for("is blocked opening input.dat")
    (scratch / "input.dat").write_text("data")
    wait_until(lambda: "ready" in (scratch / "out").read_text(), "the ranks")
    screen.keys("r")
    screen.wait_for("wait_at_gate")
    assert "script" not in screen.text() and "2 ranks, 2 hosts" in screen.text()


def test_the_command_of_salloc_is_shown_and_a_prompt_is_not(slurm, jobs, batch, scratch):
    granted = slurm.login.run("salloc", "-N1", "--no-shell").stderr
    screen = jobs.screen("bash", "--norc", on=slurm.login, columns=200,
                         env={"SLURM_JOB_ID": re.search(r"allocation (\d+)", granted)[1]})
    screen.wait_for("bash-")
    assert "runs no MPI ranks" in slurm.login.ranktree("report", expect=1).stderr
    screen.type(f"cat {scratch}/input.dat")
    screen.keys("Enter")
    pid = wait_for_process(slurm.login, f"cat {scratch}/input.dat")
    rows = slurm.login.ranktree_json("procs")["ranks"]
    assert [(row["host"], row["pid"]) for row in rows] == [("login", pid)]


def test_a_host_that_was_not_searched_for_ranks_is_named(slurm, batch, scratch):
    batch("cp input.dat copy")
    wait_for_process(slurm["node1"], "cp input.dat copy")
    for silent, status in (("node2", 0), ("node1", 1)):
        shell = write_script(scratch / "shell", f'[ "$1" != {silent} ] && exec ssh "$@"')
        result = slurm.login.ranktree("tree", "--via=ssh", "--remote-shell", shell, expect=status)
        assert f"{silent} could not be searched" in result.stdout + result.stderr


def test_a_finished_job_is_said_to_have_ended(slurm, batch, scratch):
    number = batch("exit 3")
    wait_until(lambda: not slurm.login.run("squeue", "--noheader").stdout, "the job's end")
    for target in ([number], ["--job", f"{number}.0"]):
        assert "has ended (its state is FAILED)" in slurm.login.ranktree(*target, expect=1).stderr
    write_script(scratch / "sacct", 'case "$*" in *--jobs=900[01]) ;; *) exit;; esac\n'
                 'echo "9000|9000|tester|CANCELLED by 4242|1-02:03:04|node[1-2]|old"\n'
                 'echo "9001|9001|someone|COMPLETED|00:03:04|node1|theirs"')
    for old, answer in ((9000, "has ended (its state is CANCELLED)"), (9001, "no batch job"),
                        (9002, "no batch job")):
        assert answer in slurm.login.ranktree("--job", old, expect=1,
                                              env={"PATH": f"{scratch}:/usr/bin"}).stderr


@pytest.mark.parametrize("stack, after", [("openmpi5", "sleep 600"), ("mpich", "exec sleep 600")])
def test_a_rank_that_died_behind_its_wrapper_is_dead(cluster, jobs, scratch, stack, after):
    mpi = get_mpi(stack)
    wrapper = write_script(scratch / "wrapper", f'"$@"\n{after}')
    job = jobs.start(mpi, wrapper, mpi.compile("hangs.c"), "ring", ranks=3)
    job.settle()
    job.ranks[1].signal(signal.SIGKILL)
    wait_for_process(cluster.login, "sleep 600")
    diagnosis = cluster.login.ranktree_json("report", *job.target)["diagnosis"]
    assert [diagnosis[key] for key in ("verdict", "suspects", "cause")] == ["stalled", "1", "left"]
    assert re.match("is dead: .* gone on to `sleep 600`", diagnosis["findings"][0]["text"])


def test_a_wrapper_that_has_yet_to_start_its_rank_is_not_dead(cluster, jobs, mpich, scratch):
    wrapper = write_script(scratch / "wrapper", '[ $PMI_RANK = 1 ] && sleep 600; exec "$@"')
    job = jobs.start(mpich, wrapper, mpich.compile("gated.c"), scratch / "gate", ready=None)
    wait_for_process(cluster.login, "sleep 600")
    wait_until(lambda: any("libmpi" in procfs.read(pid, "maps") and "gated" in line
                           for pid, line in cluster.login.processes().items()), "rank 0")
    report = cluster.login.ranktree("report", *job.target).stdout
    assert re.search(r"rank 1 +sleeps", report) and "dead" not in report
