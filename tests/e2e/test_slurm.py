"""Jobs inside real Slurm, on allocations with no free CPU."""

import os
import re
import signal

import pytest

from gated_jobs import Gated, errors_of, ranks_in, wait_for_no_helpers, write_script
from harness import get_mpi, procfs, wait_until

LAUNCHERS = {"openmpi4": "openmpi4", "openmpi5": "openmpi5", "mpich": "hydra"}
NO_SSH = {"RANKTREE_REMOTE_SHELL": "false"}


def steps_of(slurm):
    return slurm.login.run("squeue", "--noheader", "--steps", "--format=%j").stdout.split()


@pytest.mark.parametrize("how", ["srun", "salloc", "sbatch"])
def test_every_launcher_is_reached_by_srun(slurm, jobs, mpi, how):
    gated = Gated(jobs, mpi, ranks=4, hosts=slurm.nodes[:2], slurm=how)
    launcher = "srun" if how == "srun" else LAUNCHERS[mpi.name]
    number = gated.job.slurm_id
    targets = [[], [number]] + ([gated.target] if how != "sbatch" else [["--job", f"{number}.0"]])
    for target in targets:
        tree = slurm.login.ranktree_json("tree", *target, env=NO_SSH)
        gated.check_tree(tree, launcher=launcher, via="slurm")
    [listed] = slurm.login.ranktree_json("jobs", env=NO_SSH)["jobs"]
    assert [listed[key] for key in ("id", "launcher", "size", "hosts")] == [
        number, launcher, 4, "node[1-2]"]
    wait_for_no_helpers(slurm)
    wait_until(lambda: "ranktree-agent" not in steps_of(slurm), "the agents' steps to end")
    gated.finish()


@pytest.mark.sanitize
def test_several_steps_are_a_choice(slurm, jobs, mpich, scratch):
    step = f"srun --overlap --mpi=pmi2 -N2 {mpich.compile('gated.c')} {scratch}/gate"
    job = jobs.spawn("salloc", "-Q", "-N2", "-n4", "sh", "-c", f"{step} & {step} & wait",
                     on=slurm.login, ready="ready\nready")
    choice = slurm.login.ranktree("tree", job.slurm_id, expect=2)
    pids = []
    for name in (f"{job.slurm_id}.0", f"{job.slurm_id}.1"):
        assert f"--job {name}" in choice.stdout + choice.stderr
        pids += [row["pid"] for row in slurm.login.ranktree_json("tree", name)["ranks"]]
    assert sorted(pids) == sorted(rank.pid for rank in job.ranks)
    assert "no running step 9" in slurm.login.ranktree("tree", f"{job.slurm_id}.9", expect=1).stderr


def test_flags_routes_and_root(slurm, jobs, mpich, ranktree, scratch):
    gated = Gated(jobs, mpich, ranks=4, hosts=slurm.nodes[:2], slurm="srun")
    number = gated.job.slurm_id
    write_script(scratch / "srun", f'echo "$(id -un) $*" >>{scratch}/log; exec /usr/bin/srun "$@"')
    spied = {"PATH": f"{scratch}:/usr/bin", "RANKTREE_SRUN_FLAGS": "--comment='a b'"}
    gated.check_tree(slurm.login.ranktree_json("tree", number, env=spied, user="root"), via="slurm")
    log = (scratch / "log").read_text()
    assert log.startswith("tester ") and "--gres=none" in log and "--comment=a b" in log

    refused = slurm.login.ranktree("tree", "--format=json", env={"RANKTREE_SRUN_FLAGS": "--bad"})
    gated.check_tree(refused.json, via="ssh")
    assert "by ssh" in refused.json["notes"][0]
    gated.check_tree(slurm.login.ranktree_json("tree", "--via", "ssh"), via="ssh")
    gated.check_tree(slurm["node2"].ranktree_json("tree", env=NO_SSH), via="slurm")
    gated.check_tree(slurm["node3"].ranktree_json("tree", "--pid", f"login:{gated.job.pid}"))

    agent = ranktree.parent.parent / "libexec/ranktree/ranktree-agent"
    partial = write_script(scratch / "agent", f'[ $(hostname) = node2 ] && exit 127; {agent} "$@"')
    tree = slurm.login.ranktree_json("tree", "--agent", partial, expect=3)
    gated.check_tree(tree, unread=[2, 3])
    assert "node2" in errors_of(tree)[2] and "missing" in errors_of(tree)[2]
    gated.finish()


def test_pmix_is_safe_beside_munge_and_finds_mpirun_in_its_own_folder(slurm, jobs, openmpi5):
    """With munged running, libpmix's default handshake hangs, and mpirun would never end."""
    for node in slurm.nodes[:2]:
        node.run("mkdir", "-p", "/var/tmp/own")
    gated = Gated(jobs, openmpi5, ranks=4, hosts=slurm.nodes[:2], slurm="sbatch",
                  prefix=["env", "TMPDIR=/var/tmp/own"])
    gated.check_tree(slurm.login.ranktree_json("tree", "--via", "pmix"), via="pmix")
    gated.finish()


def test_a_rank_that_hides_under_srun_is_not_called_dead(slurm, jobs, mpich):
    gated = Gated(jobs, mpich, "hidden", "1", hosts=slurm.nodes[:2], slurm="srun")
    tree = slurm.login.ranktree_json("tree", expect=3)
    gated.check_tree(tree, unread=[1])
    assert "not dumpable" in errors_of(tree)[1]


def test_a_dead_ranks_child_is_not_taken_for_it_under_srun(slurm, jobs, mpich):
    gated = Gated(jobs, mpich, "child", hosts=slurm.nodes[:2], slurm="srun", options=["--no-kill"])
    victim = gated.job.ranks[1]
    daemon = procfs.parent(victim.outer_pid)
    os.kill(daemon, signal.SIGSTOP)  # or it would end the child too
    try:
        victim.signal(signal.SIGKILL)
        wait_until(lambda: victim.state == "Z", "the rank to die")
        tree = slurm.login.ranktree_json("tree", "--via", "ssh", expect=3)
    finally:
        os.kill(daemon, signal.SIGCONT)
    gated.check_tree(tree, unread=[1])
    assert "ended" in errors_of(tree)[1]


def test_two_programs_on_a_batch_host_are_a_choice(slurm, jobs, mpich, scratch):
    run = f"{mpich.launcher} -launcher fork -n 1 {mpich.compile('gated.c')} {scratch}/gate"
    job = jobs.spawn("sbatch", "--wait", "-wnode1", "-n2", f"-o{scratch}/out", "--wrap",
                     f"{run} & {run}", on=slurm.login)
    wait_until(lambda: [path.read_text().count("ready") for path in scratch.iterdir()] == [2])
    places = re.findall(r"--pid (node1:\d+)", slurm.login.ranktree("tree", expect=2).stderr)
    pids = [slurm.login.ranktree_json("tree", "--pid", place)["ranks"][0]["pid"]
            for place in places]
    assert sorted(pids) == sorted(rank.pid for rank in job.ranks)


def test_array_elements_and_waiting_jobs(slurm, jobs, mpich, scratch):
    command = f"srun --mpi=pmi2 {mpich.compile('gated.c')} {scratch}/gate"
    submit = ["sbatch", "--parsable", "-n2", "-o", f"{scratch}/%a", "--wrap", command]
    array = slurm.login.run(*submit, "--array=3-4").stdout.strip()
    held = slurm.login.run(*submit, "--hold").stdout.strip()
    try:
        wait_until(lambda: [path.read_text() for path in scratch.iterdir()] == ["ready\n"] * 2)
        choice = slurm.login.ranktree("tree", "--job", array, expect=2)
        assert f"--job {array}_3" in choice.stdout + choice.stderr
        trees = [slurm.login.ranktree_json("tree", f"{array}_{index}") for index in (3, 4)]
        assert len({(row["host"], row["pid"]) for tree in trees for row in tree["ranks"]}) == 4
        assert "PENDING" in slurm.login.ranktree("tree", "--job", held, expect=1).stderr
    finally:
        slurm.login.run("scancel", array, held)
        wait_until(lambda: not slurm.login.run("squeue", "--noheader").stdout, "an empty queue")


def test_a_number_that_is_a_job_and_a_pid_must_be_spelled_out(slurm, jobs, mpich):
    local = Gated(jobs, mpich, on=slurm.login)
    number = str(local.job.pid)
    folder = jobs.host.workspace.folder()
    write_script(folder / "squeue", f'echo "{number}|{number}|tester|RUNNING|0:05|node1|other"')
    both = slurm.login.ranktree("tree", number, env={"PATH": f"{folder}:/usr/bin"}, expect=2)
    assert f"--job {number} or --pid {number}" in both.stderr
    local.check_tree(slurm.login.ranktree_json("tree", number))


def test_a_dead_node_does_not_take_the_other_agents_with_it(new_cluster, jobs, mpich):
    cluster = new_cluster(3)
    cluster.start_slurm()
    gated = Gated(jobs, mpich, ranks=3, hosts=cluster.nodes, slurm="srun")
    with cluster.cut_off("node2"):
        tree = cluster.login.ranktree_json("tree", "--timeout", "4s", env=NO_SSH, expect=3)
    gated.check_tree(tree, unread=[1], via="slurm")
    assert tree["ranks"][1]["host"] == "node2" and "node2" in errors_of(tree)[1]
    gated.check_tree(cluster.login.ranktree_json("tree", env=NO_SSH))
    wait_for_no_helpers(cluster)
    gated.finish()


@pytest.mark.parametrize("by_srun", [True, False])
def test_a_batch_job_has_the_name_that_it_was_given(slurm, jobs, mpich, scratch, by_srun):
    launcher = ["srun", "--mpi=pmi2"] if by_srun else mpich.launch_words(2, [], {})
    job = jobs.spawn("salloc", "-Q", "-n2", "-J", "spinup", *launcher, mpich.compile("gated.c"),
                     scratch / "gate", on=slurm.login, ready="ready")
    tree = slurm.login.ranktree_json("tree", "--job", job.slurm_id, env=NO_SSH)
    assert tree["job"]["name"] == "spinup"


@pytest.mark.parametrize("shell", ["srun -n1 --pty bash", "srun -N2 -n4 --pty bash",
                                   "salloc -Q -N2 -n4 srun -n1 --pty bash"])
def test_a_step_from_an_interactive_shell_is_the_only_job(slurm, jobs, mpich, scratch, shell):
    screen = jobs.screen(*shell.split(), on=slurm.login, columns=200)
    screen.wait_for("tester@node")
    size = 1 if "-N2" not in shell else 2
    screen.type(f"sleep 600 & srun --overlap --mpi=pmi2 -N{size} -n{size} "
                f"{mpich.compile('gated.c')} {scratch}/gate")
    screen.keys("Enter")
    screen.wait_for("ready")
    for host in (slurm.login, slurm["node1"]):
        tree = host.ranktree_json("tree", env=NO_SSH)
        assert (tree["job"]["name"], ranks_in(tree, "main")) == ("gated", list(range(size)))
    slurm.login.run("scancel", "--signal=HUP", "--user=tester")  # a prompt ignores SIGTERM
    slurm.login.run("scancel", "--user=tester")
    wait_until(lambda: not slurm.login.run("squeue", "--noheader").stdout, "an empty queue")


def test_the_rank_that_has_the_terminal_is_still_a_rank(slurm, jobs, mpich, scratch):
    wrapper = write_script(scratch / "wrapper", '"$@"; exit')
    screen = jobs.screen("srun", "-N2", "--pty", "--mpi=pmi2", wrapper, mpich.compile("gated.c"),
                         scratch / "gate", on=slurm.login)
    screen.wait_for("ready")
    assert ranks_in(slurm.login.ranktree_json("tree"), "main") == [0, 1]
    slurm.login.run("scancel", "--user=tester")
    wait_until(lambda: not slurm.login.run("squeue", "--noheader").stdout, "an empty queue")


def test_the_agents_get_every_cpu_and_no_network_id(slurm, jobs, mpich, ranktree, scratch):
    gated = Gated(jobs, mpich, ranks=4, hosts=slurm.nodes[:2], slurm="srun")
    agent = ranktree.parent.parent / "libexec/ranktree/ranktree-agent"
    spy = write_script(scratch / "agent", f"""
        scontrol show step $SLURM_JOB_ID.$SLURM_STEP_ID >{scratch}/$(hostname)
        exec {agent} "$@" """)
    gated.check_tree(slurm.login.ranktree_json("tree", "--agent", spy), via="slurm")
    assert {"CPUs=4", "Network=no_vni"} <= set((scratch / "node1").read_text().split())


@pytest.mark.extended
@pytest.mark.parametrize("how", ["salloc", "sbatch"])
@pytest.mark.parametrize("stack", ["intel-ofi", "mvapich-ofi"])
def test_intel_mpi_and_mvapich_inside_slurm(slurm, jobs, stack, how):
    gated = Gated(jobs, get_mpi(stack), ranks=4, hosts=slurm.nodes[:2], slurm=how)
    for target in ([], [gated.job.slurm_id]):
        tree = slurm.login.ranktree_json("tree", *target, env=NO_SSH)
        gated.check_tree(tree, launcher="hydra", via="slurm")
