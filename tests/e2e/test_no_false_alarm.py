"""Reports on healthy jobs: none may be a hang. CI takes about twenty, and the rest is extended."""
import collections
import shutil
from pathlib import Path

import pytest

from harness import MPI_NAMES, get_mpi, require_program
from known_hangs import FIRST_CASES, HANG_VERDICTS, MORE_CASES, examine

HEALTHY = [case for case in (*FIRST_CASES.values(), *MORE_CASES.values())
           if case.verdicts[0] in ("progressing", "waiting")]

# A Lennard-Jones liquid that runs until it is stopped.
LAMMPS_INPUT = """
units lj
lattice fcc 0.8442
region box block 0 {cells} 0 {cells} 0 {cells}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 1
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
dump 1 all atom 200 {folder}/atoms.*.txt
run 1
shell echo ready
run 100000000
"""


def watch(host, job, reports):
    """Counts the verdicts of up to so many reports, for as long as the job runs."""
    verdicts = collections.Counter()
    while verdicts.total() < reports and job.running:
        result = host.ranktree("report", *job.target, expect=None)
        verdict = result.stdout.split(" ")[0].lower()
        assert verdict not in HANG_VERDICTS, result.stdout
        if result.returncode in (0, 3) and verdict:
            verdicts[verdict] += 1
    print(dict(verdicts))
    assert verdicts["unknown"] < verdicts.total() or not job.running
    return verdicts


# Each was once called a hang, or comes nearest to one.
IN_CI = {("openmpi4", "slow-alltoallv"), ("mpich", "slow-alltoallv"), ("mpich", "ping-pong"),
         ("openmpi5", "work-between-polls"), ("openmpi5", "paced"), ("mpich", "large-alltoall"),
         ("mpich", "short-work-between-polls")}


@pytest.mark.parametrize("name, case", [
    pytest.param(name, case, id=f"{name}-{case.name}",
                 marks=[] if (name, case.name) in IN_CI else [pytest.mark.extended])
    for case in HEALTHY for name in MPI_NAMES])
def test_programs_that_look_stuck(host, jobs, scratch, name, case):
    mpi = get_mpi(name)
    job = jobs.start(mpi, case.program(mpi), case.name, ranks=case.ranks, cwd=scratch, idle="spin")
    for _ in range(2):
        examine(host, job, case, scratch / "saved")


@pytest.mark.parametrize("cells, reports", [
    (6, 8), pytest.param(6, 22, marks=pytest.mark.extended),
    pytest.param(30, 22, marks=pytest.mark.extended)])
def test_lammps(host, jobs, openmpi4, scratch, cells, reports):
    (scratch / "in.lj").write_text(LAMMPS_INPUT.format(cells=cells, folder=scratch))
    job = jobs.start(openmpi4, require_program("lmp"), "-in", "in.lj", "-log", "none", ranks=4,
                     cwd=scratch, idle="spin")
    assert watch(host, job, reports)["progressing"] >= reports - 2


@pytest.mark.extended
def test_hpcc(host, jobs, openmpi4, scratch):
    example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
    hpcc = require_program("hpcc")
    shutil.copyfile(example, scratch / "hpccinf.txt")
    text = (scratch / "hpccinf.txt").read_text().replace("1000         Ns", "4000         Ns")
    (scratch / "hpccinf.txt").write_text(text)
    verdicts = collections.Counter()
    while verdicts.total() < 50:
        job = jobs.start(openmpi4, hpcc, ranks=4, cwd=scratch, idle="spin", ready=None)
        verdicts += watch(host, job, 50 - verdicts.total())
        job.close()
    assert verdicts["progressing"] > 25
