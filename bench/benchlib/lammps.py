"""A Lennard-Jones melt: the real application of the benchmarks."""

from harness import require_program
from harness.util import Word

from .bench import Bench

MELT = """
lattice fcc 0.8442
region box block 0 {side} 0 {side} 0 {side}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neigh_modify every 20 delay 0 check no
fix 1 all nve
shell echo ready
run {steps}
"""


def command(bench: Bench, side: int = 16, steps: int = 100_000_000) -> list[Word]:
    """It has 4 * side ** 3 atoms, and prints "ready" before the first step."""
    script = bench.workspace.folder() / "in.melt"
    script.write_text(MELT.format(side=side, steps=steps))
    return [require_program("lmp"), "-in", script, "-log", "none"]
