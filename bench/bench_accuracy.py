"""How often the verdict is right, on generated programs. bench/README.md lists the variables."""
import os
import shutil
import time

from benchlib import Bench
from benchlib.table import markdown
from generator.trials import (TARGET_CALLED, TARGET_PROGRAMS, TARGET_STACKS, TARGET_SUSPECTS, Score,
                              run_trials)
from harness import expand_ranks, get_mpi
from harness.util import BUILD

HEADINGS = ["Stack", "Hangs", "Called a hang", "Right suspects", "Right cause", "Healthy",
            "Called a hang", "Not marked", "Took"]
BREAKPOINTS = {"yes": [True], "no": [False], "both": [True, False]}


def measure(bench: Bench, stack: str, seeds: list[int], breakpoints: bool) -> list[str]:
    """Prints and saves the misses, and returns the stack's row."""
    name = stack if breakpoints else f"{stack}, no breakpoints"
    folder = BUILD / "misses" / (stack if breakpoints else f"{stack}-no-breakpoints")
    shutil.rmtree(folder, ignore_errors=True)
    start = time.monotonic()
    score = Score(run_trials(bench.host, get_mpi(stack), seeds, breakpoints))
    for miss in score.misses:
        print(f"- {name}: {miss}")
        miss.save(folder)
    if score.misses:
        print(f"\nTheir sources and sessions are in {folder}.\n", flush=True)
    bench.figure(f"{name}: hangs called a hang", score.called, "%", at_least=TARGET_CALLED)
    bench.figure(f"{name}: right suspects", score.suspects, "%", at_least=TARGET_SUSPECTS)
    bench.figure(f"{name}: healthy called a hang", score.false_alarms, at_most=0)
    shares = [f"{share:.1f}%" for share in (score.called, score.suspects, score.cause)]
    return [name, str(score.hangs), *shares, str(score.healthy), str(score.false_alarms),
            str(score.astray), f"{time.monotonic() - start:.0f} s"]


def run(bench: Bench) -> None:
    stacks = os.environ.get("STACKS", "").split() or TARGET_STACKS
    seeds = expand_ranks(os.environ.get("SEEDS")
                         or f"1-{os.environ.get('PROGRAMS', TARGET_PROGRAMS)}")
    rows = [measure(bench, stack, seeds, breakpoints) for stack in stacks
            for breakpoints in BREAKPOINTS[os.environ.get("BREAKPOINTS", "yes")]]
    print(markdown(HEADINGS, rows), end="\n\n")
