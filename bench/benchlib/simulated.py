"""A Slurm job whose squeue and srun are stand-ins: see simulated_agents.c."""

import shutil

from .bench import Bench

RANKS_PER_HOST = 128
OPTIONS = ("--job", "1", "--via", "slurm", "--timeout", "5m")


def slurm_path(bench: Bench, hosts: int) -> str:
    """The PATH under which ranktree, given OPTIONS, finds such a job."""
    folder = bench.workspace.folder()
    nodes, ranks = f"n[1-{hosts}]", hosts * RANKS_PER_HOST
    shutil.copy(bench.program("simulated_agents"), folder / "srun")
    (folder / "squeue").write_text(
        f'#!/bin/sh\ncase "$*" in *--steps*) echo "1.0|{ranks}|1:00|{nodes}|ocean" ;;\n'
        f'*) echo "1|1|$(id -un)|RUNNING|1:00|{nodes}|ocean" ;; esac\n')
    (folder / "squeue").chmod(0o755)
    return f"{folder}:/usr/bin:/bin"
