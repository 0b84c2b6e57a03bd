"""Waits until programs that have said "ready" have got to their places, without asking ranktree.

After "ready" a rank needs a little CPU and a few messages from the others. How long that takes
depends on the load, so it is counted in rounds: in each, every thread has its turn or is blocked.
"""

from pathlib import Path
from typing import Iterable, NamedTuple, Optional

from . import procfs
from .util import wait_until

ROUNDS = 15
TURN_CPU_NS = 10_000_000
TURN_SWITCHES = 4
YIELD_CPU_NS = 30_000
# A thread that has not woken in this many looks of wait_until waits for something else.
BLOCKED_LOOKS = 3


class Usage(NamedTuple):
    cpu_ns: int
    sleeps: int
    preemptions: int
    runnable: bool


def usage_of(tid: int) -> Optional[Usage]:
    status, schedule = procfs.status(tid), procfs.read(tid, "schedstat").split()
    if not status or not schedule:
        return None
    return Usage(int(schedule[0]), int(status["voluntary_ctxt_switches"]),
                 int(status["nonvoluntary_ctxt_switches"]), status["State"].startswith("R"))


def had_turn(before: Usage, now: Optional[Usage], looks: int) -> bool:
    if not now:
        return True
    cpu_ns, yields = now.cpu_ns - before.cpu_ns, now.preemptions - before.preemptions
    return (cpu_ns >= TURN_CPU_NS or now.sleeps - before.sleeps >= TURN_SWITCHES
            or (yields >= TURN_SWITCHES and cpu_ns < yields * YIELD_CPU_NS)
            or (not now.runnable and looks >= BLOCKED_LOOKS))


def run_round(pids: Iterable[int]) -> None:
    tids = [int(task.name) for pid in pids for task in Path(f"/proc/{pid}/task").glob("*")]
    waiting = {tid: usage for tid in tids if (usage := usage_of(tid))}
    looks = 0

    def all_had_turns() -> bool:
        nonlocal looks, waiting
        looks += 1
        waiting = {tid: before for tid, before in waiting.items()
                   if not had_turn(before, usage_of(tid), looks)}
        return not waiting

    wait_until(all_had_turns, lambda: f"threads {list(waiting)} to get some CPU")


def settle(pids: Iterable[int]) -> None:
    chosen = list(pids)
    for _ in range(ROUNDS):
        run_round(chosen)
