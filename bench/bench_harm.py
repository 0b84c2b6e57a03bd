"""How often sampling disturbs a system call: with perf, with the agent killed, and without perf."""

import os
import random
import signal
from collections.abc import Sequence
from typing import Callable, Optional

from benchlib import Bench
from harness import Job, compile_program, get_mpi, procfs, wait_until

CALLS = ("copy", "sendfile", "urandom", "getrandom", "waitall", "pipe", "send", "epoll")
NO_PERF = {"RANKTREE_NO_PERF": "1"}
# Microseconds of work, or of sleep if negative, and then the bytes of one call.
BRISK, NAPPING, SLOW = ("1000", "500000"), ("-1000", "500000"), ("150000", "16000000")
Sampler = Callable[[list[str]], int]


def count_disturbed(program: Job) -> int:
    return int(program.wait_for(r"(\d+) of \d+ calls")[1])


def disturbed(bench: Bench, calls: Sequence[str], shape: Sequence[str], sample: Sampler,
              flags: str = "-O2 -g") -> tuple[int, int]:
    """Runs two programs at a time. Returns the disturbed calls and the samples."""
    bad = samples = 0
    for first in range(0, len(calls), 2):
        stop = bench.workspace.folder() / "stop"
        programs = [bench.jobs.spawn(compile_program("exact.c", flags=flags), call, stop, *shape,
                                     ready="ready") for call in calls[first:first + 2]]
        samples += len(programs) * sample(["--processes", ",".join(str(p.pid) for p in programs)])
        stop.touch()
        bad += sum(map(count_disturbed, programs))
    return bad, samples


def commands(bench: Bench, times: int, *words: str, samples: int = 1,
             env: Optional[dict[str, str]] = None) -> Sampler:
    def sample(target: list[str]) -> int:
        for _ in range(times):
            bench.host.run(bench.ranktree, *words, *target, env=env, expect=(0, 3), timeout=1200)
        return times * samples
    return sample


def watching(bench: Bench, samples: int, *words: str,
             env: Optional[dict[str, str]] = None) -> Sampler:
    return commands(bench, 1, *words, "--samples", str(samples), "--interval", "1ms",
                    samples=samples, env=env)


def agent_of(job: Job) -> Optional[int]:
    return next((pid for pid in procfs.tagged(job.tag)
                 if procfs.status(pid).get("Name") == "ranktree-agent"), None)


def killing(bench: Bench, times: int) -> Sampler:
    chance = random.Random(1)

    def sample(target: list[str]) -> int:
        for _ in range(times):
            job = bench.jobs.spawn(bench.ranktree, "tree", "--locals", "--save", "/dev/null",
                                   "--observe", "200ms", *target)
            agent = wait_until(lambda: agent_of(job), "the agent")
            spins = chance.randrange(3000)
            while spins and procfs.is_alive(agent):
                spins -= 1
            if procfs.is_alive(agent):
                os.kill(agent, signal.SIGKILL)
            job.close()
        return times
    return sample


def inside_mpi(bench: Bench, call: str, samples: int) -> tuple[int, int]:
    """Without perf, a thread that is much in the kernel is stopped only if it could be in MPI."""
    stop = bench.workspace.folder() / "stop"
    library = get_mpi("mpich").compile("exact.c", flags="-O2 -Wl,--no-as-needed -lmpich")
    program = bench.jobs.spawn(library, call, stop, *BRISK, ready="ready")
    watching(bench, samples, "watch", env=NO_PERF)(["--processes", str(program.pid)])
    stop.touch()
    return count_disturbed(program), samples


def run(bench: Bench) -> None:
    def show(name: str, result: tuple[int, int], one_in: int = 0, unit: str = "samples") -> None:
        bench.figure(f"{name}: calls disturbed in {result[1]} {unit}", result[0],
                     at_most=result[1] // one_in if one_in else 0)

    show("perf, watch", disturbed(bench, CALLS, BRISK, watching(bench, 1500, "watch")))
    show("perf, a stop in each sample",
         disturbed(bench, CALLS, BRISK, watching(bench, 1250, "tree", "--locals")))
    show("perf, a new tree each time", disturbed(bench, CALLS, BRISK, commands(bench, 150, "tree")))
    show("perf, report", disturbed(bench, CALLS, BRISK,
                                   commands(bench, 25, "report", "--observe", "200ms", samples=9)))
    show("perf, naps between the calls, -O0",
         disturbed(bench, CALLS, NAPPING, watching(bench, 1250, "watch"), "-O0 -g"))
    show("perf, agent killed", disturbed(bench, ("epoll", "getrandom"), BRISK, killing(bench, 200)),
         unit="kills and programs")
    show("no perf, watch", disturbed(bench, CALLS, BRISK,
                                     watching(bench, 300, "watch", env=NO_PERF)), 1000)
    show("no perf, a new tree each time",
         disturbed(bench, CALLS, BRISK, commands(bench, 130, "tree", env=NO_PERF)), 1000)
    show("no perf, 150 ms of work between the calls",
         disturbed(bench, CALLS, SLOW, watching(bench, 300, "watch", env=NO_PERF)), 1000)
    show("no perf, getrandom in a program with MPI", inside_mpi(bench, "getrandom", 200), 1000)
