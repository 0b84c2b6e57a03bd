"""How soon the screen answers keys, on a simulated job of 1,048,576 ranks and 100,000 nodes."""

import fcntl
import os
import re
import select
import statistics
import struct
import subprocess
import termios
import time
from pathlib import Path

from benchlib import Bench, simulated
from harness import compile_program

HOSTS = 8192
LIMIT_MS = 50
PAUSE = 0.02
PATIENCE = 300
REDRAW, CLEAR = "\x0c", b"\x1b[H\x1b[2J"

# The first passes the match limit on one name. The second stays under it on every name, and so
# runs for seconds.
AT_THE_LIMIT = r"((\w*)*)*((\w*)*)*\s"
UNDER_THE_LIMIT = r"(\w*)(\w*)(\w*)(\w*)(\w*)\s"


class Screen:
    """ranktree on a pseudo-terminal. Every key is followed by Ctrl-L, and is timed until the last
    row of the repainted screen has been read."""

    def __init__(self, bench: Bench, turns: Path) -> None:
        self.terminal, inner = os.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        preload = compile_program("bench/programs/turns.c", flags="-O2 -shared -fPIC")
        self.process = subprocess.Popen(
            bench.host.command("env", f"PATH={simulated.slurm_path(bench, HOSTS)}", "TERM=xterm",
                               "SIMULATED_HANG=1", f"TURNS={turns}", f"LD_PRELOAD={preload}",
                               bench.ranktree, *simulated.OPTIONS),
            stdin=inner, stdout=inner, stderr=inner, start_new_session=True)
        os.close(inner)
        self.waits: list[float] = []
        self.text = ""
        self.read_frame()

    def read_frame(self) -> None:
        output = b""
        while b"quit" not in output.partition(CLEAR)[2]:
            if not select.select([self.terminal], [], [], PATIENCE)[0]:
                raise TimeoutError(f"no frame in {output!r}")
            output += os.read(self.terminal, 1 << 16)
        self.text = re.sub(r"\x1b(\[[\d;?]*[a-zA-Z]|\(.)", "",
                           output.partition(CLEAR)[2].decode(errors="replace"))

    def press(self, keys: str) -> None:
        time.sleep(PAUSE)
        start = time.monotonic()
        os.write(self.terminal, (keys + REDRAW).encode())
        self.read_frame()
        self.waits.append(time.monotonic() - start)

    def move_until(self, pattern: str) -> None:
        """Moves the cursor up and down until the screen, without its blanks, matches."""
        deadline = time.monotonic() + PATIENCE
        while True:
            self.press("jk"[len(self.waits) % 2])
            if re.search(pattern, re.sub(r"\s", "", self.text)):
                return
            if time.monotonic() > deadline:
                raise TimeoutError(f"no {pattern} in {self.text}")

    def close(self) -> None:
        os.write(self.terminal, b"\x03Q")
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            os.close(self.terminal)


def take_samples(screen: Screen) -> None:
    screen.move_until(r"STALLED.*row\d")
    # Of all views, the map has the most to do with a new sample.
    screen.press("8")
    screen.press("r")
    screen.move_until(r"sample2,.*STALLED.*oddestrankcut:MPI\?help")
    screen.press("1")


def search(screen: Screen) -> None:
    for prompt in "/&":
        for pattern in (AT_THE_LIMIT, UNDER_THE_LIMIT):
            screen.press(f"{prompt}{pattern}\r")
            screen.move_until(r"row\d")
    screen.press("/step_4999$\r")
    screen.move_until(r"step_4999.*row\d")


def measure_live(bench: Bench) -> None:
    turns = bench.workspace.folder() / "turns"
    screen = Screen(bench, turns)
    try:
        for name, phase in (("taking in samples", take_samples), ("runaway searches", search)):
            start = time.monotonic()
            screen.waits.clear()
            phase(screen)
            rows = [[float(word) for word in line.split()]
                    for line in turns.read_text().splitlines()]
            _, cpu, unqueued = zip(*(row for row in rows if row[0] > start))
            bench.figure(f"{name}: length", time.monotonic() - start, "s")
            bench.figure(f"{name}: keys pressed", len(screen.waits))
            bench.figure(f"{name}: key to screen, median", 1000 * statistics.median(screen.waits),
                         "ms")
            bench.figure(f"{name}: key to screen, slowest", 1000 * max(screen.waits), "ms",
                         at_most=LIMIT_MS)
            bench.figure(f"{name}: key loop CPU, longest turn", 1000 * max(cpu), "ms",
                         at_most=LIMIT_MS)
            bench.figure(f"{name}: longest turn, less waits for a core", 1000 * max(unqueued), "ms",
                         at_most=LIMIT_MS)
    finally:
        screen.close()


def measure_every_key(bench: Bench) -> None:
    lines = [line.split() for line in
             bench.command(bench.program("screen_keys"))().stdout.splitlines()]
    loop = [float(line[4]) for line in lines if line[0] == "key"]
    worker = [float(line[5]) for line in lines if line[0] == "key"]
    bench.figure("every key: nodes", int(lines[0][1]), "", at_least=100_000)
    bench.figure("every key: key loop CPU, median", statistics.median(loop), "ms")
    bench.figure("every key: key loop CPU, slowest", max(loop), "ms", at_most=LIMIT_MS)
    bench.figure("every key: background CPU, slowest", max(worker), "ms")


def run(bench: Bench) -> None:
    measure_live(bench)
    measure_every_key(bench)
