"""Correct programs on a network that loses their packets, and faults that only look like that."""
import re
import signal

import pytest

from harness import MPI_NAMES, get_mpi, procfs, wait_until
from known_hangs import one_line

# The other stacks that the test cluster can run across hosts.
MORE_STACKS = ("openmpi4-ucx", "openmpi5-ucx", "mpich5-ucx", "mpich5-ofi", "mvapich-ofi",
               "intel-ofi")
NO_BREAKPOINTS = {"RANKTREE_NO_BREAKPOINTS": "1"}


def both_ways(host, *others):
    """The host's own rules come first, and all at once: the job stalls at the first cut."""
    return [link for other in others for link in ((other, host), (host, other))]


# The links that lose packets, and the hosts to be named. Every stack uses the link 3-4 in both
# programs, and links node3 to at least two hosts.
FAULTS = {
    "one-way": ([("node4", "node3")], "node[3-4]"),
    "both-ways": (both_ways("node3", "node4"), "node[3-4]"),
    "host": (both_ways("node3", "node1", "node2", "node4"), "node3"),
}


def start(cluster, jobs, name, case, source="field.c", **options):
    mpi = get_mpi(name)
    options = {"ranks": 4, "hosts": cluster.nodes, **options}
    return jobs.start(mpi, mpi.compile(source), case, **options)


def sockets(cluster):
    """Each node's, as its peer's address and how often it has tried since its last answer."""
    return [(number, row[2], int(row[6], 16) + int(row[8]))
            for number, node in enumerate(cluster.nodes, 1)
            for row in map(str.split, procfs.read(node.init_pid, "net/tcp").splitlines()[1:])]


def retries(cluster):
    return max((count for _, _, count in sockets(cluster)), default=0)


def silent_links(cluster):
    """Pairs of node numbers. The kernel prints the last byte of an address first."""
    return {tuple(sorted((number, int(peer[:2], 16))))
            for number, peer, count in sockets(cluster) if count >= 2}


def await_loss(cluster):
    wait_until(lambda: retries(cluster) >= 2, "a socket to retransmit")


def report(cluster, job, scratch, *options, env=None):
    """The diagnosis, with the text of the saved session under "text"."""
    saved = scratch / "saved.ranktree"
    diagnosis = cluster.login.ranktree_json("report", *job.target, "--save", saved, *options,
                                            env=env, expect=(0, 3))["diagnosis"]
    text = cluster.login.ranktree("report", saved, expect=(0, 3)).stdout
    print(text)
    return {**diagnosis, "text": one_line(text)}


def answer(diagnosis):
    return diagnosis["verdict"], diagnosis["cause"], diagnosis["suspects"], diagnosis["hosts"]


def in_ci_on(chosen):
    return [pytest.param(name, marks=[] if name == chosen else [pytest.mark.extended])
            for name in MPI_NAMES]


def faults_on_each_stack():
    """CI runs each fault once, and so meets each MPI, both programs and both ways to watch."""
    for row, case in enumerate(("halo", "sums")):
        for column, fault in enumerate(FAULTS):
            for name in MPI_NAMES + MORE_STACKS:
                for way, env in enumerate((None, NO_BREAKPOINTS)):
                    in_ci = name == MPI_NAMES[column] and row == column % 2 and way == column // 2
                    yield pytest.param(name, case, fault, env,
                                       id=f"{name}-{case}-{fault}{'-no-breakpoints' * way}",
                                       marks=[] if in_ci else [pytest.mark.extended])


@pytest.mark.parametrize("name, case, fault, env", faults_on_each_stack())
def test_lost_packets_are_blamed_on_the_network(cluster, jobs, scratch, name, case, fault, env):
    links, hosts = FAULTS[fault]
    job = start(cluster, jobs, name, case).settle()
    with cluster.dropping(*links):
        await_loss(cluster)
        found = report(cluster, job, scratch, env=env)
        silent = silent_links(cluster)
    # The job may stall with a message on only one of the host's links, and then that is named.
    pairs = {(1, 3): "node[1,3]", (2, 3): "node[2-3]", (3, 4): "node[3-4]"}
    if fault == "host" and found["hosts"] in [pairs.get(link) for link in silent]:
        hosts = found["hosts"]
    assert answer(found) == ("stalled", "network", "", hosts)
    assert re.search(r"between (node\d and node\d|node3 and \d other hosts)", found["headline"])
    assert re.search(r"has \d+ B for rank \d \(node\d, 10\.77\.0\.\d\), unacknowledged for "
                     r"at least [\d.]+ s after \d+ retransmissions", found["text"])
    assert f"To leave {hosts} out of the next job, change the launcher's host" in found["text"]
    assert re.search(r"Next: ssh -t node\d ping -c 3 ", found["text"])


@pytest.mark.sanitize
def test_the_job_goes_on_when_the_link_heals(cluster, jobs, scratch):
    """Here the sender's own kernel refuses the packets, so it probes and does not retransmit."""
    job = start(cluster, jobs, "openmpi4", "halo").settle()
    with cluster.dropping(("node3", "node4"), hook="output"):
        await_loss(cluster)
        assert answer(report(cluster, job, scratch)) == ("stalled", "network", "", "node[3-4]")
    wait_until(lambda: retries(cluster) == 0, "the retransmissions to get through")
    assert report(cluster, job.settle(), scratch)["verdict"] == "progressing"


def test_kill_spares_a_job_whose_link_may_heal(cluster, jobs, scratch):
    job = start(cluster, jobs, "openmpi4", "halo").settle()
    with cluster.dropping(("node3", "node4")):
        await_loss(cluster)
        # A deadlock is ended after about six such observations.
        done = cluster.login.ranktree("watch", *job.target, "--kill", "--hang-after", "600ms",
                                      "--observe", "250ms", "--interval", "1h", "--samples", "10",
                                      cwd=scratch)
    assert "the network may yet deliver" in done.stderr and "SIGTERM" not in done.stderr
    assert len(job.ranks) == 4


@pytest.mark.extended
@pytest.mark.parametrize("name", MPI_NAMES)
def test_a_link_that_is_cut_before_its_first_use(cluster, jobs, scratch, name):
    job = start(cluster, jobs, name, "late-contact", source="transfers.c")
    with cluster.dropping(*both_ways("node2", "node4")):
        job.ranks[1].signal(signal.SIGUSR1)
        wait_until(lambda: retries(cluster), "a socket to retransmit")
        found = report(cluster, job, scratch)
    assert answer(found) == ("stalled", "network", "", "node[2,4]")
    if name != "mpich":  # which may connect while it starts
        assert "Rank 1 (node2) has asked to connect to rank 3 (node4" in found["text"]


def test_a_host_that_does_not_answer_is_named(cluster, jobs, scratch):
    job = start(cluster, jobs, "mpich", "halo").settle()
    with cluster.cut_off("node3"):
        await_loss(cluster)
        found = report(cluster, job, scratch, "--timeout", "2s")
    # It is "stalled" if the cut came when another host had data under way to this one.
    assert answer(found) in (("stalled", "host", "", "node3"), ("unknown", "host", "", "node3"))
    assert "node3 does not answer" in found["headline"]
    assert "Next: ping -c 3 node3" in found["text"]


@pytest.mark.extended
def test_slurm_is_told_how_to_avoid_the_host(slurm, jobs, scratch):
    job = start(slurm, jobs, "openmpi4", "halo", slurm="srun").settle()
    with slurm.dropping(*FAULTS["host"][0], only="tcp dport != 6818"):  # slurmd relays requests
        await_loss(slurm)
        found = report(slurm, job, scratch)
    assert answer(found) == ("stalled", "network", "", "node3")
    assert "give sbatch or srun --exclude=node3." in found["text"]


@pytest.mark.parametrize("name", in_ci_on("openmpi4"))
def test_a_cycle_across_hosts_is_still_a_deadlock(cluster, jobs, scratch, name):
    job = start(cluster, jobs, name, "recv-cycle", source="hangs.c", ranks=8).settle()
    found = report(cluster, job, scratch)
    assert answer(found) == ("deadlock", "cycle", "2,5", None)
    assert "lost message" not in found["text"]


@pytest.mark.parametrize("name", in_ci_on("mpich"))
def test_a_receiver_that_does_not_read_is_to_blame(cluster, jobs, scratch, name):
    job = start(cluster, jobs, name, "stream", source="transfers.c", ranks=2,
                hosts=cluster.nodes[:2]).settle()
    # The slow link keeps a message under way, so the stop comes in the middle of one.
    with cluster.slowed("node2", rate="20mbit"):
        job.settle().ranks[1].signal(signal.SIGSTOP)
    wait_until(lambda: re.search(r" 04:\w+ ", procfs.read(cluster["node1"].init_pid, "net/tcp")),
               "the window to close")
    found = report(cluster, job.settle(), scratch)
    assert answer(found) == ("stalled", "rank", "1", None)
    assert re.search(r"Rank 1 has not read [\d.]+ .B that the network has deliv", found["text"])


@pytest.mark.parametrize("name", in_ci_on("openmpi5"))
def test_a_slow_and_lossy_link_is_no_fault(cluster, jobs, scratch, name):
    with cluster.slowed("node2", rate="2mbit"), \
            cluster.dropping(("node1", "node2"), only="meta length > 1000 numgen inc mod 10 0"):
        job = start(cluster, jobs, name, "stream", source="transfers.c", ranks=2,
                    hosts=cluster.nodes[:2]).settle()
        found = report(cluster, job, scratch)
        job.close()
    assert found["verdict"] in ("progressing", "waiting") and "network" not in found["text"]


# In the host's own mount namespace. The device is an ordinary file.
MAKE_UP_A_CARD = """
    mount -t tmpfs tmpfs /sys/class
    cd /sys/class
    mkdir -p infiniband_verbs/uverbs0 infiniband/mlx5_0/ports/1/counters /run/dev/shm
    echo mlx5_0 >infiniband_verbs/uverbs0/ibdev
    echo "$1" >infiniband/mlx5_0/ports/1/state
    echo "$2" >infiniband/mlx5_0/ports/1/counters/link_downed
    cp -a /dev/null /dev/zero /dev/urandom /run/dev
    install -D /dev/null /run/dev/infiniband/uverbs0
    chmod 1777 /run/dev/shm
    mount --bind /run/dev /dev
"""


def test_an_open_rdma_device_is_noted_with_its_ports(new_cluster, jobs, openmpi4, scratch):
    cluster = new_cluster(2)
    for node, port in zip(cluster.nodes, (("4: ACTIVE", "0"), ("1: DOWN", "3"))):
        node.run("sh", "-ec", MAKE_UP_A_CARD, "sh", *port, user="root")
    job = jobs.start(openmpi4, "sh", "-c", 'exec "$0" recv-cycle 9</dev/infiniband/uverbs0',
                     openmpi4.compile("hangs.c"), ranks=8, hosts=cluster.nodes)
    found = report(cluster, job.settle(), scratch)
    assert answer(found) == ("deadlock", "cycle", "2,5", None)
    assert "Port 1 of mlx5_0 on node2 is DOWN, and has lost its link 3 times." in found["text"]
    assert re.search("RDMA device open.* A lost message would look the same", found["text"])
