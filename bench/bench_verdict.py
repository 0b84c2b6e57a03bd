"""The verdict: on a million simulated ranks, and a whole report on a real job."""
import functools
import json

from benchlib import Bench, Series, interleave
from harness import get_mpi

from bench_sampler import OLD_KERNEL

RANKS = 1 << 20

# The shape's name, what it is, and the right verdict with its number of suspects.
SHAPES = [
    ("collective", "all wait for one in a collective", "stalled 1"),
    ("wildcards", "all receive from any rank", "stalled 1"),
    ("rows", "a mismatch on each of 1,024 communicators", "deadlock 1024"),
    ("ring", "one send cycle through all", f"deadlock {RANKS}"),
    ("pairs", "a receive cycle in each pair", f"deadlock {RANKS}"),
]


def cpu_seconds(bench: Bench, shape: str, expected: str) -> float:
    output = bench.command(bench.program("verdict_probe"), shape, str(RANKS))().stdout
    seconds, answer = output.strip().split(" ", 1)
    assert answer == expected, f"{shape}: {answer}"
    return float(seconds)


def report_on_a_full_host(bench: Bench) -> None:
    mpi = get_mpi("openmpi4")
    job = bench.jobs.start(mpi, mpi.compile("hangs.c"), "ring", ranks=128, idle="still")
    job.settle().make_still()
    words = ("report", "--format", "json", *job.target)
    times = bench.compare({"without": bench.command(bench.ranktree, *words, env=OLD_KERNEL),
                           "with": bench.command(bench.ranktree, *words)})
    job.close()
    for name, timing in times.items():
        observed = Series(json.loads(run.stdout)["diagnosis"]["observed_seconds"]
                          for run in timing.runs)
        bench.figure(f"a report on 128 waiting ranks, {name} PROCMAP_QUERY", timing.wall, "s")
        bench.figure("its observation", observed, "s")
        bench.ratio("the report over its observation", timing.wall, observed, at_most=1.15)


def run(bench: Bench) -> None:
    times = interleave({title: functools.partial(cpu_seconds, bench, shape, expected)
                        for shape, title, expected in SHAPES}, 3)
    for title, values in times.items():
        bench.figure(f"{RANKS:,} simulated ranks, {title}", Series(values), "s CPU", at_most=2)

    report_on_a_full_host(bench)
    mpi = get_mpi("openmpi4")
    job = bench.jobs.start(mpi, mpi.compile("hangs.c"), "ring", ranks=8, idle="spin")
    report = bench.compare({"report": bench.command(bench.ranktree, "report", *job.target)})
    bench.figure("a report on 8 spinning ranks", report["report"].wall, "s", at_most=2)
