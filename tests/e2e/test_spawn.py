"""The worlds that MPI_Comm_spawn makes are one job, and waits are followed between them."""

import re
import shutil

import pytest

from harness import ROOT, get_mpi, wait_until

# Open MPI 5 connects two worlds only over TCP, which leaves loopback alone unless it is named.
SETTINGS = {"I_MPI_SPAWN": "on", "OMPI_MCA_btl_tcp_if_include": "lo"}
ALONE = {"OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_mpi_yield_when_idle": "1",
         "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}

# The verdict, the suspects and the worlds. Each job has two parents.
CASES = {
    "receive": ("stalled", "3", ["0-1", "2-3"]),
    "cycle": ("deadlock", "1,3", ["0-1", "2-3"]),
    "merged": ("stalled", "3", ["0-1", "2-3"]),
    "between": ("stalled", "3", ["0-1", "2-3"]),
    "own_workers": ("stalled", "2-3", ["0-1", "2", "3"]),
    "unborn": ("stalled", "2", ["0-1", "2"]),
    "finalize": ("stalled", "1", ["0-1", "2-3"]),
    "healthy": ("progressing", "", ["0-1", "2-3"]),
}
# MPICH's family does not say which process of another world a peer is.
NEED_PEERS = ("cycle", "own_workers")
LEAVES_AT_ONCE = ("mpich5-ofi", "finalize")
IN_CI = [("openmpi4", "own_workers"), ("openmpi5", "cycle"), ("mpich5-ofi", "merged")]


def param(*values, in_ci):
    return pytest.param(*values, marks=() if in_ci else pytest.mark.extended)


def start(jobs, stack, *args, **options):
    mpi = get_mpi(stack)
    options.setdefault("env", SETTINGS)
    return jobs.start(mpi, mpi.compile("spawn.c"), *args, **options).settle()


def answer(report):
    return report["diagnosis"]["verdict"], report["diagnosis"]["suspects"], report["job"]["worlds"]


def peers(report):
    return {call["rank"]: call["peer"] for call in report["calls"] if call["call"] == "MPI_Recv"}


@pytest.mark.parametrize("stack, case", [
    param(stack, case, in_ci=(stack, case) in IN_CI)
    for stack in ("openmpi4", "openmpi5", "mpich5-ofi", "intel-ofi") for case in CASES
    if (stack.startswith("openmpi") or case not in NEED_PEERS) and (stack, case) != LEAVES_AT_ONCE])
def test_waits_are_followed_between_worlds(host, jobs, scratch, stack, case):
    job = start(jobs, stack, case)
    report = host.ranktree_json("report", *job.target, "--save", scratch / "saved")
    assert answer(report) == CASES[case]
    assert answer(host.ranktree_json("report", scratch / "saved")) == CASES[case]
    if case == "own_workers":
        assert peers(report) == {0: 2, 1: 3}
    [listed] = [each for each in host.ranktree_json("jobs")["jobs"] if each["id"] == str(job.pid)]
    assert listed["size"] == len(report["ranks"])


@pytest.mark.sanitize
def test_a_pool_of_mpi4py_futures_under_a_plain_python(host, jobs, openmpi4, scratch):
    script = shutil.copy(ROOT / "tests/hangs/python_hangs.py", scratch)
    job = jobs.spawn("/usr/bin/python3", script, "spawned_worker", ready="submitted",
                     env={**openmpi4.settings(), **SETTINGS, **ALONE}).settle()
    report = host.ranktree_json("report", *job.target)
    assert answer(report) == ("stalled", "1", ["0", "1"])
    assert "reading a pipe in read_reply" in report["diagnosis"]["findings"][0]["text"]


@pytest.mark.extended
@pytest.mark.parametrize("stack", ["openmpi4", "openmpi5", "mpich5-ofi"])
def test_its_spinning_workers_are_no_sign_of_life_of_a_parent_with_no_launcher(host, jobs, stack):
    mpi = get_mpi(stack)
    job = jobs.spawn(mpi.compile("spawn.c"), "parent", ready="ready", env={
        **mpi.settings(), **SETTINGS, **ALONE, "PATH": f"{mpi.prefix}/bin:/usr/bin"}).settle()
    report = host.ranktree_json("report", *job.target)
    assert answer(report) == ("stalled", "0", ["0", "1-2"])
    assert peers(report) == {1: 0, 2: 0}


@pytest.mark.parametrize("stack", [param("openmpi4", in_ci=True), param("openmpi5", in_ci=False),
                                   param("mpich5-ofi", in_ci=False)])
def test_a_world_on_a_host_of_its_own_is_found(cluster, jobs, stack):
    option = "--host" if stack.startswith("openmpi") else "-hosts"
    job = start(jobs, stack, "receive", "node2", on=cluster.login, env={},
                options=[option, "node1:2,node2:2"])
    report = cluster.login.ranktree_json("report", *job.target)
    assert answer(report) == CASES["receive"]
    assert [rank["host"] for rank in report["ranks"]] == ["node1", "node1", "node2", "node2"]


@pytest.mark.extended
def test_a_world_on_another_host_of_the_batch_job_is_found(slurm, jobs):
    nodes = slurm.nodes[:2]
    mpi = get_mpi("openmpi4")
    job = jobs.spawn("salloc", "-N2", "-n4", "-w", ",".join(map(str, nodes)), mpi.launcher,
                     "--bind-to", "none", "-n", "2", mpi.compile("spawn.c"), "receive",
                     on=slurm.login, ready="ready", env={**mpi.settings(), **ALONE}).settle()
    report = slurm.login.ranktree_json("report", "--job", job.slurm_id)
    assert answer(report) == CASES["receive"]
    assert len({rank["host"] for rank in report["ranks"]}) == 2


@pytest.mark.sanitize
def test_the_screen_follows_pools_that_come_and_go(jobs, ranktree):
    job = start(jobs, "openmpi4", "pools")
    screen = jobs.screen(ranktree, *job.target, columns=120)
    screen.wait_for("1 of 2 ranks waits for rank 0")
    for prompt, size in (("first pool", 3), ("second pool", 5), ("no pool", 2)):
        job.send("\n")
        job.wait_for(prompt)
        wait_until(lambda: len(job.ranks) == size, "the last pool to end")
        job.settle()
        screen.keys("r")
        assert "not sampled" not in screen.wait_for(
            re.compile(f"{size - 1} of {size} ranks waits? for rank 0"))


@pytest.mark.extended
def test_run_ends_a_job_that_waits_for_a_spawned_rank(jobs, ranktree, scratch):
    job = start(jobs, "openmpi4", "receive", cwd=scratch,
                prefix=[ranktree, "run", "--record", "--hang-after", "5s", "--kill", "--"])
    assert job.wait() == 4
    assert "3 of 4 ranks wait for rank 3" in job.stderr
    wait_until(lambda: not job.ranks, "the end of every rank")


def test_final_counts_of_workers_do_not_pass_for_those_of_their_parents(host, jobs, ranktree,
                                                                        openmpi4, scratch):
    saved = scratch / "whole.ranktree"
    job = jobs.start(openmpi4, openmpi4.compile("spawn.c"), "one_message", env=SETTINGS,
                     prefix=[ranktree, "run", "--record", "--save", saved, "--"])
    assert job.wait() == 0
    messages = host.ranktree_json("watch", saved, expect=(0, 3))["messages"]
    assert [(each["from"], each["to"]) for each in messages if each["from"] < 2] == [(0, 1)]


@pytest.mark.extended
def test_workers_that_outlive_their_parents_are_no_hang(host, jobs):
    job = start(jobs, "openmpi4", "outliving")
    wait_until(lambda: len(job.ranks) == 2, "the parents to end")
    report = host.ranktree_json("report", *job.target, expect=3)
    assert answer(report) == CASES["healthy"]
