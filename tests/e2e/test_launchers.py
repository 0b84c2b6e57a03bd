"""Jobs across hosts, without a batch system."""

import os
import shutil
import signal

import pytest

from gated_jobs import Gated, errors_of, temporary_files, wait_for_no_helpers, write_script
from harness import Mpi, conda_environment, get_mpi, procfs, wait_until

ROUTES = {"openmpi4": "ssh", "openmpi5": "pmix", "mpich": "ssh"}


@pytest.mark.sanitize
def test_every_launcher_is_reached_from_the_login_host(cluster, jobs, mpi, scratch):
    wrapper = write_script(scratch / "wrapper", '"$@"; exit')
    gated = Gated(jobs, mpi, "child", ranks=4, hosts=cluster.nodes[:2], wrapper=[wrapper])
    files = temporary_files(cluster)
    gated.check_tree(cluster.login.ranktree_json("tree"), via=ROUTES[mpi.name])
    [listed] = cluster.login.ranktree_json("jobs")["jobs"]
    assert (listed["id"], listed["hosts"], listed["size"]) == (str(gated.job.pid), "node[1-2]", 4)
    chosen = cluster.login.ranktree_json("tree", "--ranks", "3")
    assert [row["pid"] for row in chosen["ranks"]] == [gated.places[3][2]]
    # From a compute node, which sees only some ranks and no launcher.
    gated.check_tree(cluster["node2"].ranktree_json("tree"))
    wait_for_no_helpers(cluster)
    assert temporary_files(cluster) == files
    gated.finish()


def test_launchers_on_another_host_are_listed_and_never_mixed(cluster, jobs, mpi):
    both = [Gated(jobs, mpi, hosts=cluster.nodes[:2], on=cluster["node1"]) for _ in range(2)]
    listed = cluster.login.ranktree_json("jobs", "--hosts", "node1")["jobs"]
    assert sorted((job["id"], job["hosts"], job["size"]) for job in listed) == [
        (f"node1:{gated.job.pid}", "node[1-2]", 2) for gated in both]
    for gated in both:
        gated.check_tree(cluster.login.ranktree_json("tree", "--pid", f"node1:{gated.job.pid}"))
    by_rank = cluster.login.ranktree_json("tree", "--pid", f"node2:{both[0].places[1][2]}")
    both[0].check_tree(by_rank)
    if mpi.name == "openmpi5":
        tree = cluster.login.ranktree_json("tree", "--pid", f"node1:{both[1].job.pid}",
                                           "--via=pmix")
        both[1].check_tree(tree, via="pmix")
    for gated in both:
        gated.finish()


def test_open_mpi_4_is_never_contacted_over_pmix(cluster, jobs, openmpi4):
    """With this option, one connection would crash its mpirun."""
    gated = Gated(jobs, openmpi4, hosts=cluster.nodes[:2],
                  options=["--mca", "orte_pmix_session_server", "1"])
    assert "Open MPI 4" in cluster.login.ranktree("tree", "--via", "pmix", expect=1).stderr
    cluster.login.ranktree("tree", "--remote-shell", "false", expect=3)
    gated.check_tree(cluster.login.ranktree_json("tree"), via="ssh")
    gated.finish()


def test_ssh_takes_over_when_nodes_cannot_call_back(cluster, jobs, openmpi5, ranktree, scratch):
    gated = Gated(jobs, openmpi5, hosts=cluster.nodes[:2])
    agent = ranktree.parent.parent / "libexec/ranktree/ranktree-agent"
    walled = write_script(scratch / "agent", f'[ "$1" = --call ] || exec {agent}')
    result = cluster.login.ranktree("tree", "--format=json", "--agent", walled, "--timeout=6s")
    gated.check_tree(result.json, via="ssh")
    assert "by ssh" in result.json["notes"][0]
    local = cluster.login.ranktree_json("tree", "--via", "local", expect=3)
    assert all("--via local" in error for error in errors_of(local).values())
    gated.finish()


def test_another_shell_and_agent_path_stay_data(cluster, jobs, mpich, workspace, scratch):
    gated = Gated(jobs, mpich, hosts=cluster.nodes[:2])
    folder = scratch / "it's $(touch pwned); a folder"
    shutil.copytree(workspace.prefix, folder)
    chatty = write_script(scratch / "chatty shell", f"""echo "$2" >>{scratch}/hosts
        printf 'Welcome!\\n\\367RK no newline'; echo quota >&2; shift; exec ssh "$@" """)
    agent = folder / "libexec/ranktree/ranktree-agent"
    by_option = cluster.login.ranktree_json("tree", "--remote-shell", f"'{chatty}' -x",
                                            "--agent", agent)
    by_variable = cluster.login.ranktree_json(
        "tree", env={"RANKTREE_REMOTE_SHELL": f"'{chatty}' -x", "RANKTREE_AGENT": agent})
    for tree in (by_option, by_variable):
        gated.check_tree(tree, via="ssh")
    assert sorted((scratch / "hosts").read_text().split()) == ["node1", "node1", "node2", "node2"]
    assert not (cluster.login.home / "pwned").exists()


def test_processes_across_hosts(cluster, jobs):
    hosts = [cluster["node2"], cluster.login, cluster["node1"], cluster["node2"]]
    places = [(host.name, jobs.spawn("sleep", "600", on=host).pid) for host in hosts]
    tree = cluster.login.ranktree_json(
        "tree", "--processes", ",".join(f"{name}:{pid}" for name, pid in places))
    assert [(row["host"], row["pid"]) for row in tree["ranks"]] == places


def test_short_names_and_full_names_are_one_host(new_cluster, jobs, mpi):
    cluster = new_cluster(2)
    table = cluster.path / "etc/hosts"
    table.write_text(table.read_text().replace(" node1", " node1 node1.example.org")
                     .replace(" node2", " node2 node2.example.org"))
    cluster["node2"].run("hostname", "node2.example.org", user="root")
    gated = Gated(jobs, mpi, hosts=["node1.example.org", "node2"], on=cluster.login)
    for host in (cluster.login, cluster["node1"]):
        tree = host.ranktree_json("tree")
        for row in tree["ranks"]:
            row["host"] = row["host"].removesuffix(".example.org")
        gated.check_tree(tree)


def test_hosts_can_be_named_when_the_launcher_has_died(cluster, jobs, openmpi4):
    gated = Gated(jobs, openmpi4, hosts=cluster.nodes[:2])
    for rank in gated.job.ranks:  # or they would follow their launcher
        rank.signal(signal.SIGSTOP)
        os.kill(procfs.parent(rank.outer_pid), signal.SIGSTOP)
    gated.job.signal(signal.SIGKILL)
    gated.job.wait()
    partial = cluster["node1"].ranktree_json("tree", expect=3)
    assert "--hosts" in errors_of(partial)[1]
    for host in (cluster["node1"], cluster.login):
        gated.check_tree(host.ranktree_json("tree", "--hosts", "node[1-2]"))


def test_an_attach_while_mpirun_starts_leaves_the_job_its_number(cluster, jobs, openmpi5, scratch):
    go = scratch / "go"
    held = write_script(scratch / "held", f'until [ -e {go} ]; do sleep 0.05; done; exec ssh "$@"')
    job = jobs.start(openmpi5, openmpi5.compile("hangs.c"), "ring", hosts=cluster.nodes[:2],
                     options=["--prtemca", "plm_ssh_agent", held], ready=None)
    wait_until(lambda: any(str(held) in command and "prted" in command
                           for command in cluster.login.processes().values()), "mpirun's shells")
    assert "try again" in cluster.login.ranktree("tree", *job.target, expect=1).stderr
    go.touch()
    job.wait_for("ready")
    tree = cluster.login.ranktree_json("tree", *job.target)
    assert (tree["job"]["name"], tree["job"]["size"], tree["job"]["via"]) == ("hangs", 2, "pmix")


def one_rank_each(jobs, stack, nodes, *settings, **options):
    """Intel's mpiexec takes the ranks for each host from -ppn alone."""
    return Gated(jobs, get_mpi(stack), ranks=len(nodes), hosts=nodes, options=["-ppn", "1"],
                 prefix=["env", *settings], **options)


@pytest.mark.parametrize("stack", ["intel-ofi", "mvapich-ofi"])
def test_intel_mpi_and_mvapich_are_reached_across_hosts(cluster, jobs, stack):
    both = [one_rank_each(jobs, stack, cluster.nodes[:2]) for _ in range(2)]
    for gated in both:
        gated.check_tree(cluster.login.ranktree_json("tree", *gated.target), launcher="hydra")
    assert len(cluster.login.ranktree_json("jobs", "--hosts", "login,node1")["jobs"]) == 2
    both[0].finish()


@pytest.mark.parametrize("start", ["login", pytest.param("node1", marks=pytest.mark.extended)])
def test_a_tree_of_proxies_is_followed_or_its_missing_ranks_named(cluster, jobs, scratch, start):
    gated = one_rank_each(jobs, "intel-ofi", cluster.nodes, "I_MPI_HYDRA_BRANCH_COUNT=2",
                          on=cluster[start])
    gated.check_tree(cluster[start].ranktree_json("tree"))
    [listed] = cluster[start].ranktree_json("jobs")["jobs"]
    assert (listed["hosts"], listed["size"]) == ("node[1-4]", 4)
    gated.check_tree(cluster.login.ranktree_json("tree", "--pid", f"{start}:{gated.job.pid}"))
    # Only node3 knows of node4.
    shell = write_script(scratch / "shell", '[ "$1" != node3 ] && exec ssh "$@"')
    partial = cluster[start].ranktree_json("tree", "--remote-shell", shell, expect=3)
    gated.check_tree(partial, unread=[2, 3])
    assert "node3" in errors_of(partial)[3] and partial["ranks"][3]["host"] != "node3"
    gated.finish()


@pytest.mark.extended
@pytest.mark.parametrize("stack", ["intel-ofi", "mvapich-ofi"])
def test_more_hosts_than_mpiexec_may_log_in_to(new_cluster, jobs, stack):
    cluster = new_cluster(18)
    gated = one_rank_each(jobs, stack, cluster.nodes)
    gated.check_tree(cluster.login.ranktree_json("tree", "--timeout=30s"))


@pytest.mark.extended
def test_the_table_of_open_mpi_4_1_1_is_read(cluster, jobs, openmpi4):
    prefix = conda_environment("openmpi4.1.1", "openmpi=4.1.1")
    old = Mpi("openmpi4.1.1", f"{prefix}/bin/{{}}", openmpi4.variables, str(prefix))
    gated = Gated(jobs, old, hosts=cluster.nodes[:2])
    # With no agent, only the table can give the pids.
    tree = cluster.login.ranktree_json("tree", "--remote-shell", "false", expect=3)
    assert [(row["rank"], row["host"], row["pid"]) for row in tree["ranks"]] == gated.places
