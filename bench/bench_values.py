"""What the comparison of values adds to a report, and the time of --print."""

import shutil

from benchlib import Bench
from harness import ROOT, Job, get_mpi

VARIABLES = 1500


def many_counters(bench: Bench) -> Job:
    """The Fortran test program, with as many module variables as a large code has."""
    modules = (ROOT / "tests/programs/languages/steps_modules.f90").read_text()
    more = "".join(f"  integer :: setting{number} = {number}\n" for number in range(VARIABLES))
    source = bench.workspace.folder() / "many_modules.f90"
    source.write_text(modules.replace("  logical ::", more + "  logical ::"))
    mpi = get_mpi("openmpi4")
    return bench.jobs.start(mpi, mpi.compile(source, "behind.f90"), ranks=64, idle="still")


def python_counters(bench: Bench) -> Job:
    script = shutil.copy(ROOT / "tests/hangs/behind.py", bench.workspace.folder())
    return bench.jobs.start(get_mpi("openmpi4"), "/usr/bin/python3", script, ranks=16, idle="still")


def measure(bench: Bench, title: str, job: Job, name: str) -> None:
    job.settle().make_still()
    commands = {"with": bench.command(bench.ranktree, "report", *job.target),
                "without": bench.command(bench.ranktree, "report", "--no-values", *job.target),
                "print": bench.command(bench.ranktree, "tree", "--print", name, *job.target)}
    assert f"rank 2: {name} = 41, all others 42" in commands["with"]().stdout
    times = bench.compare(commands)
    bench.ratio(f"{title}: report over report --no-values", times["with"].wall,
                times["without"].wall, at_most=1.1)
    bench.milliseconds(f"{title}: report, processor time", times["with"].cpu)
    bench.milliseconds(f"{title}: report --no-values, processor time", times["without"].cpu)
    bench.milliseconds(f"{title}: tree --print", times["print"].wall)
    job.close()


def run(bench: Bench) -> None:
    measure(bench, f"64 Fortran ranks with {VARIABLES} integers", many_counters(bench), "istep")
    measure(bench, "16 Python ranks", python_counters(bench), "step")
