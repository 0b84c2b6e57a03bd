"""The workers of torchrun are the ranks, whoever starts it. test_pytorch.py has the real one."""

import shlex
import shutil

import pytest

from harness import ROOT, get_mpi, wait_until

TWICE = r"started\n(.|\n)*started"


@pytest.fixture
def torchrun(scratch):
    script = shutil.copy(ROOT / "tests/programs/torchrun_stand_in.py", scratch)
    return lambda copies, index: ["/usr/bin/python3", script, str(copies), str(index),
                                  "sleep", "600"]


def check_workers(host, target, hosts):
    tree = host.ranktree_json("tree", *target)
    assert (tree["job"]["size"], tree["job"]["launcher"]) == (len(hosts), "torchrun")
    assert [(row["rank"], row["host"]) for row in tree["ranks"]] == list(enumerate(hosts))
    assert [each["frames"][0]["module"] for each in tree["classes"]] == ["sleep"]
    return tree


@pytest.mark.sanitize
def test_torchrun_alone(cluster, jobs, torchrun):
    login = cluster.login
    job = jobs.spawn(*torchrun(1, 0), on=login, ready="started").settle()
    worker = check_workers(login, [], ["login"] * 2)["ranks"][1]["pid"]
    for pid in job.pid, worker:
        check_workers(login, [pid], ["login"] * 2)
    other = jobs.spawn(*torchrun(1, 0), on=login, ready="started")
    assert sorted((each["id"], each["size"]) for each in login.ranktree_json("jobs")["jobs"]) == \
        sorted((str(each.pid), 2) for each in (job, other))


def test_torchrun_started_by_hand_on_two_hosts(cluster, jobs, torchrun):
    first, _ = [jobs.spawn(*torchrun(2, index), on=node, ready="started").settle()
                for index, node in enumerate(cluster.nodes[:2])]
    assert "--hosts" in cluster.nodes[0].ranktree("report", first.pid, expect=3).stdout
    check_workers(cluster.nodes[0], [first.pid, "--hosts", "node[1-2]"],
                  ["node1", "node1", "node2", "node2"])


@pytest.mark.parametrize("how", ["srun", "script", "batch"])
def test_torchrun_in_slurm(slurm, jobs, torchrun, scratch, how):
    where = ["-N2", "-n2", "-w", "node[1-2]"]
    each = torchrun(2, "SLURM_PROCID")
    if how == "batch":
        job = jobs.spawn("sbatch", "-Q", "--wait", "-w", "node1", "-o", scratch / "out", "--wrap",
                         shlex.join(torchrun(1, 0)), on=slurm.login)
        wait_until(lambda: (scratch / "out").exists() and (scratch / "out").read_text(), "workers")
    else:
        words = each if how == "srun" else ["sh", "-c", f"{shlex.join(each)}; true"]
        job = jobs.spawn("srun", *where, *words, on=slurm.login, ready=TWICE)
    hosts = ["node1", "node1", "node2", "node2"][:2 if how == "batch" else 4]
    for target in [], [job.settle().slurm_id]:
        check_workers(slurm.login, target, hosts)


def test_tasks_that_each_run_a_job_of_their_own_are_a_choice(slurm, jobs, torchrun):
    jobs.spawn("srun", "-N2", "-n2", *torchrun(1, 0), on=slurm.login, ready=TWICE)
    assert slurm.login.ranktree("tree", expect=2).stderr.count("sleep, 2 ranks") == 2


@pytest.mark.parametrize("name,variable", [
    ("openmpi4", "OMPI_COMM_WORLD_RANK"), ("mpich", "PMI_RANK"),
    pytest.param("openmpi5", "OMPI_COMM_WORLD_RANK", marks=pytest.mark.extended)])
def test_torchrun_under_mpirun(cluster, jobs, torchrun, name, variable):
    for nodes, hosts in [(cluster.nodes[:2], ["node1", "node1", "node2", "node2"]),
                         ((), ["login"] * 4)]:
        job = jobs.start(get_mpi(name), *torchrun(2, variable), ranks=2, hosts=nodes,
                         on=cluster.login, idle="spin", ready=TWICE).settle()
        for target in [], job.target:
            check_workers(cluster.login, target, hosts)
        job.close()
