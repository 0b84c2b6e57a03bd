"""The verdict on real jobs whose right diagnosis is known."""
import os
import re

import pytest

from harness import MPI_NAMES, get_mpi
from known_hangs import (FIRST_CASES, HANGS, MORE_CASES, NO_BREAKPOINTS, Case, batches, examine,
                         examine_together, names, rotated)

FIRST_BATCHES = batches(FIRST_CASES.values(), 6)
MORE_BATCHES = batches(MORE_CASES.values(), 15)


@pytest.mark.parametrize("batch", [
    pytest.param(batch, id=names(batch), marks=[pytest.mark.extended] if index % 3 else [])
    for index, batch in enumerate(FIRST_BATCHES)])
def test_the_first_cases_across_hosts(cluster, jobs, openmpi5, scratch, batch):
    for report in examine_together(cluster.login, jobs, openmpi5, batch, scratch,
                                   hosts=cluster.nodes[:2]):
        assert len({rank["host"] for rank in report["ranks"]}) == 2


@pytest.mark.parametrize("name, batch", rotated(MORE_BATCHES, MPI_NAMES))
def test_more_cases(host, jobs, scratch, name, batch):
    examine_together(host, jobs, get_mpi(name), batch, scratch)


@pytest.mark.extended
@pytest.mark.parametrize("case", FIRST_CASES)
def test_the_first_cases_with_ranks_that_spin(host, jobs, mpi, scratch, case):
    examine_together(host, jobs, mpi, [FIRST_CASES[case]], scratch, idle="spin")


@pytest.mark.sanitize
@pytest.mark.parametrize("source, arguments", [
    ("hangs.c", ["lone-loop"]), ("mpi_loops.c", [*["tests"] * 3, "spins", "tests"])],
    ids=["blocking", "polling"])
def test_ranks_that_yield_to_a_spinning_one_do_not_hide_it(host, jobs, openmpi4, source, arguments):
    """On one core, each waiting rank runs for microseconds at a time, too little for a clock."""
    job = jobs.start(openmpi4, openmpi4.compile(source, flags="-O2 -g -Wl,-z,now"), *arguments,
                     ranks=8, idle="spin", env={"OMPI_MCA_mpi_yield_when_idle": "1"},
                     prefix=["taskset", "-c", min(os.sched_getaffinity(0))]).settle()
    report = host.ranktree("report", "--format", "json", *job.target)
    if "hardware breakpoints do not work here" in report.stdout:
        pytest.skip("perf is allowed here, but hardware breakpoints do not work")
    diagnosis = report.json["diagnosis"]
    assert (diagnosis["verdict"], diagnosis["suspects"]) == ("stalled", "3")


@pytest.mark.parametrize("name, binding", zip(MPI_NAMES, ("mpif.h", "use mpi", "use mpi_f08")))
def test_fortran(host, jobs, scratch, name, binding):
    mpi = get_mpi(name)
    number = 1 + ("mpif.h", "use mpi", "use mpi_f08").index(binding)
    job = jobs.start(mpi, mpi.compile("crossed.F90", flags=f"-O2 -g -DBINDING={number}"), ranks=3)
    says = r"rank 0 +waits for rank 1 in MPI_Recv \(crossed.F90:\d+\): receive, tag 31"
    examine(host, job, Case(binding, ("deadlock",), "0-1", says, 3), scratch / "saved")


@pytest.mark.parametrize("case", [
    Case("exception", ("deadlock",), "2", "uncaught exception.*python -m mpi4py", 4),
    Case("late_exception", ("deadlock",), "2", "ranks 0-1,3 +wait for rank 2 in MPI_Allreduce", 4),
    Case("crossed_receives", ("deadlock",), "0-1", r"python_hangs.py:\d+\): receive, tag 12", 4),
    Case("poller", ("stalled",), "1", "sleeps in poller.*by polling with MPI_Iprobe", 4),
    Case("busy", ("waiting",), "3", "computing in busy", 4),
    pytest.param(Case("healthy", ("progressing",), "", "return", 4), marks=pytest.mark.extended),
], ids=lambda case: case.name)
def test_mpi4py(host, jobs, openmpi4, scratch, case):
    script = scratch / "python_hangs.py"
    script.write_text((HANGS / script.name).read_text())
    job = jobs.start(openmpi4, "/usr/bin/python3", script, case.name, ranks=case.ranks)
    examine(host, job, case, scratch / "saved")


def test_a_cycle_of_waitalls(host, jobs, mpi, scratch):
    case = Case("waitall-cycle", ("deadlock",), "0-1", "tag mismatch", 4)
    examine_together(host, jobs, mpi, [case], scratch)


@pytest.mark.parametrize("name", ["openmpi4", pytest.param("mpich", marks=pytest.mark.extended)])
def test_without_hardware_breakpoints(host, jobs, scratch, name):
    mpi = get_mpi(name)
    for case in FIRST_CASES["recv-cycle"], FIRST_CASES["healthy"], MORE_CASES["ping-pong"]:
        job = jobs.start(mpi, case.program(mpi), case.name, ranks=case.ranks)
        examine(host, job, case, scratch / "saved", env=NO_BREAKPOINTS)
        job.close()


def test_a_dead_rank_is_blamed(host, jobs, mpich, scratch):
    case = Case("dead-rank", ("stalled",), "2", "rank 2 +is dead", 4)
    examine_together(host, jobs, mpich, [case], scratch, options=["-disable-auto-cleanup"])


def test_no_deadlock_is_built_past_a_silent_host(cluster, jobs, openmpi4):
    case = FIRST_CASES["skipped-collective"]
    job = jobs.start(openmpi4, case.program(openmpi4), case.name, ranks=8, hosts=cluster.nodes)
    job.settle()
    with cluster.cut_off("node4"):
        report = cluster.login.ranktree_json("report", *job.target, "--timeout", "3s", expect=3)
    diagnosis = report["diagnosis"]
    assert (diagnosis["cause"], diagnosis["hosts"], diagnosis["suspects"]) == ("host", "node4", "")
    assert diagnosis["verdict"] != "deadlock"
    assert any(finding["kind"] == "missing" and finding["ranks"].endswith("6-7")
               for finding in report["diagnosis"]["findings"])


@pytest.mark.sanitize
def test_what_users_see_of_a_tag_mismatch(host, jobs, openmpi5, scratch):
    case = FIRST_CASES["tag-mismatch"]
    job = jobs.start(openmpi5, case.program(openmpi5), case.name, ranks=3)
    saved = scratch / "saved"
    report = examine(host, job, case, saved)
    calls = [(call["call"], call["peer"], call["tag"], call["comm"], call["waits_for"])
             for call in report["calls"]]
    assert calls == [("MPI_Ssend", 1, 7, "MPI_COMM_WORLD", "1"),
                     ("MPI_Recv", 0, 8, "MPI_COMM_WORLD", "0"),
                     ("MPI_Barrier", None, None, "MPI_COMM_WORLD", "0-1")]
    assert report["diagnosis"]["observed_seconds"] >= 1

    assert host.ranktree("report", saved, "--check", expect=4).stdout.startswith("DEADLOCK for")
    assert host.ranktree(saved).stdout == host.ranktree("report", saved).stdout
    narrowed = host.ranktree_json("report", saved, "--ranks", "2")
    assert narrowed["diagnosis"] == report["diagnosis"]
    assert [call["rank"] for call in narrowed["calls"]] == [2]

    queues = host.ranktree_json("queues", *job.target)["queues"]
    assert sorted((row["rank"], row["queue"], row["peer"], row["tag"]) for row in queues) == [
        (0, "send", 1, 7), (1, "receive", 0, 8), (1, "unexpected", 0, 7)]
    assert "Near miss: Rank 0 sends tag 7 to rank 1" in host.ranktree("queues", saved).stdout


def test_a_queue_that_is_not_whole_is_not_shown_as_empty(host, jobs, mpich):
    job = jobs.start(mpich, mpich.compile("hangs.c"), "ring", ranks=3).settle()
    text = host.ranktree("queues", *job.target).stdout
    assert re.search(r"rank 1 +unexpected messages: .*outside MPI", re.sub(r"\n {8,}", " ", text))
    hidden = host.ranktree_json("queues", *job.target)["queues_unavailable"]
    assert [(row["ranks"], row["queue"]) for row in hidden] == [("1", "unexpected")]
