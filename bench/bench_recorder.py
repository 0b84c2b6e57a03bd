"""What the recorder adds: instructions, which callgrind counts, and the latency of a message."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from benchlib import Bench, Series, lammps
from harness import MPI_NAMES, get_mpi, require_program
from harness.util import Word

LAMMPS_SIDE, LAMMPS_STEPS = 6, 200


@dataclass
class Instructions:
    """Each counter is by MPI function. The recorder's include those of the functions that it calls
    on its own account."""

    recorder: Counter[str] = field(default_factory=Counter)
    mpi: Counter[str] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)
    total: int = 0

    def add(self, profile: Path) -> None:
        now: dict[str, str] = {}
        for line in profile.read_text().splitlines():
            key, _, value = line.partition("=")
            if line.startswith("summary:"):
                self.total += int(line.split()[1])
            elif not line[:1].isdigit():
                now[key] = value
            else:
                self.add_cost(now, int(line.split()[1]))

    def add_cost(self, now: dict[str, str], cost: int) -> None:
        calls = now.pop("calls", "")
        name = now["fn"].removeprefix("P")
        if "recorder" not in now["ob"] or not re.fullmatch(r"MPI_\w+", name):
            return
        if calls and now["cfn"].removeprefix("P") == name:
            self.mpi[name] += cost
            self.calls[name] += int(calls.split()[0])
        else:
            self.recorder[name] += cost


def count(bench: Bench, ranks: int, *program: Word, start_at: str) -> Instructions:
    mpi = get_mpi("openmpi4")
    folder = bench.workspace.folder()
    recorder = next(bench.workspace.prefix.rglob("libranktree-recorder.so"))
    bench.host.run(*mpi.launch_words(ranks, [], {}), "env", f"LD_PRELOAD={recorder}",
                   require_program("valgrind"), "--tool=callgrind", f"--zero-before={start_at}",
                   "--compress-strings=no", "--compress-pos=no",
                   f"--callgrind-out-file={folder}/%p", *program, env=mpi.settings(), timeout=900)
    counted = Instructions()
    for profile in folder.iterdir():
        counted.add(profile)
    return counted


def count_calls(bench: Bench) -> None:
    counted = count(bench, 1, get_mpi("openmpi4").compile("bench/programs/to_self.c"),
                    start_at="main")
    for name, calls in counted.calls.items():
        if calls > 1:
            bench.figure(f"{name}: the recorder's instructions", counted.recorder[name] / calls)
            bench.figure(f"{name}: Open MPI's own, with no wait", counted.mpi[name] / calls)


def count_lammps(bench: Bench) -> None:
    """MPI's own instructions are left out of the whole, since most of them only wait."""
    counted = count(bench, 2, *lammps.command(bench, LAMMPS_SIDE, LAMMPS_STEPS),
                    start_at="LAMMPS_NS::Verlet::run(int)")
    added, calls = sum(counted.recorder.values()), sum(counted.calls.values())
    own = counted.total - added - sum(counted.mpi.values())
    label = f"LAMMPS, {2 * LAMMPS_SIDE ** 3} atoms a rank"
    bench.figure(f"{label}: its instructions for each MPI call", own / calls)
    bench.figure(f"{label}: the recorder's", added / calls)
    bench.figure(f"{label}: added", 100 * added / own, "%", at_most=1)


def ping_pong(bench: Bench, name: str) -> None:
    mpi = get_mpi(name)
    command: list[Word] = [bench.ranktree, "run", "--record", "--", *mpi.launch_words(2, [], {}),
                           mpi.compile("bench/programs/pingpong.c")]
    runs = [[float(word) for word in bench.host.run(*command, env=mpi.settings()).stdout.split()]
            for _ in range(9)]
    bench.figure(f"{name}, 8 bytes one way: bare", Series(bare for bare, _, _ in runs), "ns")
    bench.figure(f"{name}: bare again (noise)", Series(again - bare for bare, again, _ in runs),
                 "ns")
    bench.figure(f"{name}: added by the recorder",
                 Series(recorded - bare for bare, _, recorded in runs), "ns", at_most=50)
    bench.figure(f"{name}: that, of the bare time",
                 Series(100 * (recorded / bare - 1) for bare, _, recorded in runs), "%")


def run(bench: Bench) -> None:
    count_calls(bench)
    count_lammps(bench)
    for name in MPI_NAMES:
        ping_pong(bench, name)
