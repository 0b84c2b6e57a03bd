"""The first sample and the resample of waiting ranks, beside eu-stack and gdb; the hold time."""

import shutil
from collections.abc import Sequence
from typing import Optional

from benchlib import Bench, Series
from harness import Job, compile_program, get_mpi, require_program

FIRST_SAMPLE = ("tree", "--threads", "--detail", "line")
OLD_KERNEL = {"RANKTREE_NO_PROCMAP_QUERY": "1"}


def pids_of(job: Job) -> list[str]:
    return [str(rank.pid) for rank in job.ranks]


def probe(bench: Bench, mode: str, rounds: int, pids: Sequence[str],
          env: Optional[dict[str, str]] = None) -> list[float]:
    # The checkout may be closed to the user that the jobs run as.
    program = shutil.copy(bench.program("sampler_probe"), bench.workspace.folder())
    done = bench.host.run(program, mode, str(rounds), *pids, env=env, timeout=300)
    return [float(word) for word in done.stdout.split()]


def first_sample(bench: Bench, job: Job) -> None:
    pids = " ".join(pids_of(job))
    loop = ("xargs", "-P2", "-n1")
    gdb = (require_program("gdb"), "-nx", "-batch", "-ex", "thread apply all bt", "-p")
    times = bench.compare({
        "ours": bench.command(bench.ranktree, *FIRST_SAMPLE, *job.target),
        "found": bench.command(bench.ranktree, *FIRST_SAMPLE),
        "old": bench.command(bench.ranktree, *FIRST_SAMPLE, *job.target, env=OLD_KERNEL),
        "eu-stack": bench.command(*loop, require_program("eu-stack"), "-p", input=pids),
        "gdb": bench.command(*loop, *gdb, input=pids, timeout=600),
    }, rounds=15, fewer={"gdb": 1})
    old, new = times["old"].wall, times["ours"].wall
    bench.milliseconds("64 waiting ranks: first sample, whole process, without PROCMAP_QUERY", old)
    bench.milliseconds("the same with it", new)
    bench.milliseconds("the same with it, and with no target given", times["found"].wall)
    bench.milliseconds("eu-stack loop", times["eu-stack"].wall)
    bench.milliseconds("CPU time of the first sample, without PROCMAP_QUERY", times["old"].cpu)
    bench.milliseconds("CPU time of the eu-stack loop", times["eu-stack"].cpu)
    bench.milliseconds("gdb loop", times["gdb"].wall)
    bench.ratio("eu-stack over ranktree without PROCMAP_QUERY", times["eu-stack"].wall, old,
                at_least=15)
    bench.ratio("eu-stack over ranktree with it", times["eu-stack"].wall, new, at_least=25)
    bench.ratio("gdb over ranktree without it", times["gdb"].wall, old, at_least=400)


def resamples(bench: Bench, job: Job) -> None:
    pids = pids_of(job)
    for env, suffix in ((None, ""), (OLD_KERNEL, " without PROCMAP_QUERY")):
        resample, stopping, peeking = probe(bench, "resample", 41, pids, env)
        bench.figure(f"resample in the agent{suffix}", resample, "ms")
        bench.figure("bare capture by ptrace, in turns with it", stopping, "ms")
        bench.figure("bare capture by /proc, in turns with it", peeking, "ms")
        bench.figure(f"resample over the faster bare capture{suffix}",
                     resample / min(stopping, peeking), "times", at_most=3)
    # Blocks in malloc's per-thread cache would count as in use.
    heap, descriptors = probe(bench, "leak", 1000, pids,
                              {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"})
    # A block's slack depends on the thread that got it. The least leak would be 32 bytes a sample.
    bench.figure("heap growth over 1,000 resamples", heap, "bytes", at_most=1000)
    bench.figure("descriptors gained over 1,000 resamples", descriptors, at_most=0)


def hold_time(bench: Bench) -> None:
    spinner = bench.jobs.spawn(compile_program("bench/programs/held.c"), "200", ready="ready")
    probe(bench, "paced", 220, [str(spinner.pid)])
    lengths = spinner.wait_for(r"([\d. ]+)done")[1].split()
    spinner.close()
    bench.figure("hold of a running thread that is stopped, as it sees it",
                 Series(float(length) / 1000 for length in lengths), "ms", at_most=0.1)


def run(bench: Bench) -> None:
    hold_time(bench)
    mpi = get_mpi("openmpi4")
    job = bench.jobs.start(mpi, mpi.compile("hangs.c"), "ring", ranks=64, idle="still")
    job.make_still()
    first_sample(bench, job)
    resamples(bench, job)
