"""The files that a job prints to: found wherever the launcher sends the output, and only read."""

import os
import re
import zlib

import pytest

from harness import get_mpi, wait_until

QUICKLY = ("--observe", "200ms")


def files_of(host, *target):
    report = host.ranktree_json("report", *target, *QUICKLY)
    return {os.path.basename(each["path"]): each for each in report["output"]}


def printed(path, text):
    wait_until(lambda: path.exists() and text in path.read_text(), f"{text!r} in {path}")


@pytest.mark.sanitize
def test_output_is_followed_through_pipes_and_shown_safely(host, jobs, mpich, scratch, ranktree):
    """Rank 1 has its own error file, and rank 0 keeps a log and writes data."""
    (scratch / "rank.sh").write_text(f"""
        test $PMI_RANK = 1 && exec 2>own.err && printf 'bar 10%%\\rbar 99%%\\r\\n' >&2
        test $PMI_RANK = 0 && printf '\\033]0;title\\007step 41\\n'
        exec {mpich.compile('gated.c')} gate""")
    job = jobs.start(mpich, "sh", "rank.sh", cwd=scratch,
                     prefix=["sh", "-c", '"$@" 2>&1 | cat | tee run.log', "-"])
    printed(scratch / "run.log", "ready")
    os.utime(scratch / "own.err", (0, (scratch / "own.err").stat().st_mtime - 5400))
    files = files_of(host, *job.target)
    assert files["run.log"]["ranks"] == "0-1"
    assert files["run.log"]["tail"] == ["\x1b]0;title\x07step 41", "ready"]
    assert (files["own.err"]["ranks"], files["own.err"]["tail"]) == ("1", ["bar 99%"])
    assert files["own.err"]["age_seconds"] >= 5400

    saved, bare = scratch / "with.ranktree", scratch / "without.ranktree"
    report = host.ranktree("report", *job.target, *QUICKLY, "--save", saved)
    assert "  | \\x1b]0;title\\x07step 41\n" in report.stdout and "\x1b" not in report.stdout
    assert "last lines of output" in report.stderr and "--no-output" in report.stderr
    report = host.ranktree("report", saved, "--no-output", "--save", bare)
    assert "step 41" not in report.stdout and "output" not in report.stderr
    assert [b"step 41" in zlib.decompress(each.read_bytes()[32:]) for each in (saved, bare)] == [
        True, False]

    screen = jobs.screen(ranktree, saved)
    screen.wait_for("7 Output")
    screen.keys("7")
    screen.wait_for("\\x1b]0;title\\x07step 41")
    screen.type("#1\n")
    screen.keys("l", "l")
    screen.wait_for(re.compile(r"own.err \(rank 1\) last grew 1 h 30 min ago"))


def test_only_regular_files_are_read_and_only_their_end(host, jobs, scratch):
    script = """mkfifo fifo; exec 3<>fifo; echo unread >&3; seq 200000 >long.out
                exec python3 -c 'import os, signal
log, data, given = open("md.log", "w"), open("restart.out", "wb"), open("long.out")
print("energy", file=log, flush=True); os.write(data.fileno(), bytes(9)); open("ready", "w")
signal.pause()' >&3 2>>long.out"""
    job = jobs.spawn("sh", "-c", script, cwd=scratch)
    wait_until((scratch / "ready").exists, "the files to be open")
    files = files_of(host, "--processes", str(job.pid))
    assert {name: each["tail"][-1] for name, each in files.items()} == {
        "long.out": "200000", "md.log": "energy"}
    assert files["long.out"]["tail"][0] == "199901"
    assert host.run("head", "-n1", scratch / "fifo").stdout == "unread\n"


def test_the_traceback_of_a_rank_that_left_is_quoted(host, jobs, openmpi4, ranktree, scratch):
    (scratch / "job.py").write_text("from mpi4py import MPI\n"
                                    "world = MPI.COMM_WORLD; print('step 1', flush=True)\n"
                                    "share = 1 / (world.rank - 2)\nworld.recv(source=2)\n")
    job = jobs.start(openmpi4, "/usr/bin/python3", scratch / "job.py", ranks=3,
                     options=["--tag-output"], ready="ZeroDivisionError").settle()
    report = host.ranktree("report", *job.target, "--save", scratch / "saved").stdout
    assert re.search(r'\| Traceback .*\n  \|   File ".*job.py", line 3.*\n(  \|  .*\n)*'
                     r"  \| ZeroDivisionError: division by zero\n", report)
    assert 'division by zero", from job.py:3.' in " ".join(report.split())
    assert "Look for" not in report

    screen = jobs.screen(ranktree, scratch / "saved")
    screen.wait_for("7 Output")
    screen.keys("2")
    screen.wait_for(re.compile(r">! +1 +2 "))
    screen.keys("7")
    screen.wait_for("Traceback (most recent call last)")


def test_each_step_has_its_own_files(slurm, jobs, mpich, scratch):
    """srun is on a host with ranks under sbatch, and on the login host under salloc."""
    step = f"srun --overlap --mpi=pmi2 -N2 %s {mpich.compile('gated.c')} gate"
    script = (f"{step % ''} >first.log & until grep -qs ready first.log; do sleep 0.05; done; "
              f"{step % '-o task.%t'} 2>second.err")
    for words in (["sbatch", "--wait", "--wrap", script], ["salloc", "sh", "-c", script]):
        folder = slurm.login.workspace.folder()
        job = jobs.spawn(words[0], "-Q", "-N2", "-n2", *words[1:], on=slurm.login, cwd=folder)
        printed(folder / "task.0", "ready")
        first, second = (files_of(slurm.login, f"{job.slurm_id}.{step}") for step in (0, 1))
        assert (first["first.log"]["ranks"], first["first.log"]["tail"]) == ("0-1", ["ready"])
        assert [second[name]["ranks"] for name in ("task.0", "task.1")] == ["0", "1"]
        assert "first.log" not in second and "second.err" not in first
        job.close()


@pytest.mark.extended
@pytest.mark.parametrize("stack, options", [
    ("openmpi4", ["--output-filename", "out"]), ("mpich", ["-outfile-pattern", "out.%r"])])
def test_files_that_the_launcher_opens(cluster, jobs, scratch, stack, options):
    mpi = get_mpi(stack)
    job = jobs.start(mpi, mpi.compile("gated.c"), scratch / "gate", hosts=cluster.nodes[:2],
                     options=options, cwd=scratch, ready=None)
    [path] = wait_until(lambda: [each for each in scratch.rglob("*")
                                 if each.is_file() and "ready" in each.read_text()], "the output")
    found = files_of(cluster.login, *job.target)[path.name]
    assert found["tail"] == ["ready"]


def test_a_launchers_own_scratch_file_is_no_output(host, jobs, scratch):
    mpi = get_mpi("mpich5")  # its Hydra keeps the host's topology in an open file
    job = jobs.start(mpi, mpi.compile("gated.c"), "gate", cwd=scratch)
    assert set(files_of(host, *job.target)) <= {"stdout", "stderr"}
