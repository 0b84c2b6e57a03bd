"""What watching takes from a job: ranktree's processor time, and interrupts and stops in a rank.

A wall clock cannot resolve 1% on a shared machine, so these are counted directly.
"""

import re
import signal
import time
from typing import NamedTuple

from benchlib import Bench, lammps
from harness import Job, get_mpi, procfs, wait_until

MANY_RANKS = 48
OBSERVING = ("--hang-after", "1s", "--interval", "1h")
# The shortest periods by default: of the samples of `watch`, and of the observations of `run`.
SAMPLE_PERIOD, OBSERVATION_PERIOD = 1, 60


def cpu_of_each(bench: Bench, job: Job, count: int, *options: str) -> float:
    """The seconds that the front end, the agent and its helpers use for one more sample."""
    first, all_of_them = (
        bench.command(bench.ranktree, "watch", *job.target, "--samples", str(samples), *options)()
        for samples in (1, count + 1))
    return (all_of_them.cpu - first.cpu) / count


def cpu_so_far(pids: set[int]) -> float:
    """~pid << 3 | 2 is what clock_getcpuclockid() gives."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def settled_pace(bench: Bench, job: Job) -> tuple[float, float]:
    """The seconds between samples of a plain `watch`, and its share of a core, over the last two
    of them: once it has slowed down, or else after the three minutes by which samples that take
    over 1% have used up its allowance."""
    watch = bench.jobs.spawn(bench.ranktree, "watch", *job.target, ready="MPI_|LAMMPS|lammps")
    pids = {pid for pid in procfs.with_descendants([watch.pid]) if procfs.is_alive(pid)}
    starts: list[tuple[float, float]] = []
    busy_at = begin = time.monotonic()
    used = cpu_so_far(pids)
    while len(starts) < 4 or (starts[-3][0] - starts[-4][0] < 1.5 and busy_at < begin + 180):
        time.sleep(0.05)
        now, before, used = time.monotonic(), used, cpu_so_far(pids)
        if used - before > 0.002:
            if now - busy_at > 0.5:
                starts.append((now, before))
            busy_at = now
    watch.close()
    seconds, cpu = (last - first for first, last in zip(starts[-3], starts[-1]))
    return seconds / 2, cpu / seconds


def measure_processor_time(bench: Bench, ranks: int) -> None:
    # Nice ranks get a core soon after the agent asks for their stacks, as on a host with enough.
    job = bench.jobs.start(get_mpi("openmpi4"), *lammps.command(bench), ranks=ranks,
                           prefix=["nice", "-n5"])
    label = f"LAMMPS, {ranks} ranks"
    sample = cpu_of_each(bench, job, 4, "--interval", "1s")
    observation = cpu_of_each(bench, job, 2, *OBSERVING)
    bench.figure(f"{label}: CPU for a sample", 1000 * sample, "ms")
    bench.figure(f"{label}: CPU for an observation", 1000 * observation, "ms")
    bench.figure(f"{label}: that once a minute, of one core",
                 100 * observation / OBSERVATION_PERIOD, "%")
    if ranks == MANY_RANKS:
        interval, share = settled_pace(bench, job)
        bench.figure(f"{label}: `watch` settles at a sample every", interval, "s")
        bench.figure(f"{label}: `watch` then takes, of one core", 100 * share, "%", at_most=1)
    job.close()


class Totals(NamedTuple):
    cpu: float
    lost: float
    held: float
    stops: float


def totals(job: Job) -> Totals:
    """What bench/programs/robbed.c has counted since it was last asked."""
    seen = job.stdout.count("totals")
    job.ranks[0].signal(signal.SIGUSR1)
    wait_until(lambda: job.stdout.count("totals") > seen, "the rank's totals")
    lines = [[0.0] * 4] + [[float(word) for word in line.split()]
                           for line in re.findall("totals (.*)", job.stdout)]
    return Totals(*(now - before for before, now in zip(*lines[-2:])))


def measure_interruptions(bench: Bench) -> None:
    mpi = get_mpi("openmpi4")
    job = bench.jobs.start(mpi, mpi.compile("bench/programs/robbed.c"), ranks=1, idle="spin")
    totals(job)
    time.sleep(2)
    bare = totals(job)
    time.sleep(2)
    again = totals(job)
    bench.figure("a polling rank, unwatched: lost to interrupts", 100 * bare.lost / bare.cpu, "%")
    bench.figure("the same again (noise)", 100 * again.lost / again.cpu, "%")
    for name, count, period, options in (("a sample", 200, SAMPLE_PERIOD, ("--interval", "10ms")),
                                         ("an observation", 3, OBSERVATION_PERIOD, OBSERVING)):
        for way, env in (("with perf", {}), ("without perf", {"RANKTREE_NO_PERF": "1"})):
            bench.host.ranktree("watch", *job.target, "--samples", str(count), *options, env=env)
            taken = totals(job)
            lost = (taken.lost - taken.cpu * bare.lost / bare.cpu) / count
            label = f"{name}, {way}"
            bench.figure(f"{label}: interrupts and traps", 1e6 * lost, "us")
            bench.figure(f"{label}: stops", taken.stops / count)
            bench.figure(f"{label}: held", 1e6 * taken.held / count, "us")
            bench.figure(f"{label}: both, every {period} s",
                         100 * (lost + taken.held / count) / period, "%", at_most=0.3)
    job.close()


def run(bench: Bench) -> None:
    measure_interruptions(bench)
    for ranks in (2, MANY_RANKS):
        measure_processor_time(bench, ranks)
