"""The rows of docs/internals/faults.md. Each route has one job, which meets every fault in turn and
must then end as if nothing had happened."""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gated_jobs import (Gated, agent_on, errors_of, helpers_on, ranks_in, temporary_files,
                        wait_for_no_helpers, write_script)
from harness import Cluster, Jobs, compile_program, get_mpi, procfs, wait_until
from programs_at_rest import asleep

ROUTES = {"pmix": ("openmpi5", ""), "ssh": ("openmpi4", ""), "slurm": ("openmpi4", "srun")}
TIMEOUT = ["--timeout", "4s"]


def preload(name):
    return compile_program(f"{name}.c", name="server.so", flags="-O2 -shared -fPIC")


class Site:
    """A cluster with a rank on each of three nodes."""

    def __init__(self, workspace, route):
        self.route = route
        self.workspace = workspace
        self.cluster = Cluster(workspace, 3)
        self.login = self.cluster.login
        self.jobs = Jobs(self.login)
        if route == "slurm":
            self.cluster.start_slurm(cpus=1)
        self.agent = workspace.prefix / "libexec/ranktree/ranktree-agent"

    def start(self):
        name, slurm = ROUTES[self.route]
        self.gated = Gated(self.jobs, get_mpi(name), ranks=3, hosts=self.cluster.nodes, slurm=slurm)
        self.files = temporary_files(self.cluster)

    def close(self):
        self.jobs.close()
        self.cluster.close()

    def tree(self, *args, expect=0):
        return self.login.ranktree_json("tree", *args, expect=expect)

    def background(self, *args):
        return self.jobs.spawn(self.workspace.ranktree, *args, "--format", "json")

    def agent_that_on_node2(self, commands):
        return write_script(self.workspace.folder() / "agent",
                            f'if [ "$(hostname)" = node2 ]; then {commands}; fi\n'
                            f'exec {self.agent} "$@"')

    def agent_with_server(self, served, setting=""):
        """On node 2 it gets that file from tests/programs/slow_server.c."""
        return self.agent_that_on_node2(
            f"export LD_PRELOAD={preload('slow_server')} SERVED={served} {setting}")

    def check_only_node2_is_lost(self, tree, reason):
        self.gated.check_tree(tree, unread=[1])
        assert tree["ranks"][1]["host"] == "node2"
        assert re.search(f"node2.*{reason}", errors_of(tree)[1])

    def check_clean(self):
        wait_for_no_helpers(self.cluster)
        assert not any(rank.tracer or rank.state in "tT" for rank in self.gated.job.ranks)
        assert temporary_files(self.cluster) == self.files


@pytest.fixture(scope="module")
def all_sites(workspace, cluster):
    with contextlib.ExitStack() as stack:
        sites = [stack.enter_context(contextlib.closing(Site(workspace, route)))
                 for route in ROUTES]
        for site in sites:
            site.start()
        yield sites


def side_by_side(check, sites):
    """Most of a check's time is waiting."""
    with ThreadPoolExecutor() as pool:
        for future in [pool.submit(check, site) for site in sites]:
            future.result()


def sampling_agent_on(host):
    """The agent's pid, once it has opened the job's program."""
    pid = agent_on(host)
    return pid if pid and "/gated" in procfs.read(pid, "maps") else None


@pytest.fixture
def on_every_route(all_sites):
    def run(check):
        def checked(site):
            check(site)
            site.check_clean()
        side_by_side(checked, all_sites)
    return run


@contextlib.contextmanager
def stopped(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def test_a_host_that_is_cut_off(on_every_route):
    def check(site):
        with site.cluster.cut_off("node2"):
            site.check_only_node2_is_lost(site.tree(*TIMEOUT, expect=3), "(did not answer|ssh)")
    on_every_route(check)


def test_a_host_that_is_frozen(on_every_route):
    def check(site):
        node = site.cluster["node2"]
        with stopped([pid for pid in node.processes() if pid != node.init_pid]):
            site.check_only_node2_is_lost(site.tree(*TIMEOUT, expect=3), "did not answer in")
    on_every_route(check)


def test_a_host_that_is_left_out_is_not_waited_for(on_every_route):
    def check(site):
        silent = site.agent_that_on_node2("cat >/dev/null; exit")
        # A Slurm step waits a part of the timeout for all of its hosts.
        timeout = TIMEOUT if site.route == "slurm" else ["--timeout", "1h"]
        tree = site.tree("--hosts", "node[1,3]", "--agent", silent, *timeout)
        assert [row["rank"] for row in tree["ranks"]] == [0, 2]
    on_every_route(check)


def test_a_slow_host_is_waited_for_only_until_the_timeout(on_every_route):
    def check(site):
        patient = site.background("tree", "--agent", site.agent_that_on_node2("sleep 1"))
        late = site.agent_that_on_node2("sleep 5")
        site.check_only_node2_is_lost(site.tree("--agent", late, *TIMEOUT, expect=3), "did not")
        assert patient.wait() == 0, patient.output
    on_every_route(check)


def test_an_agent_at_work_is_waited_for_past_the_timeout(on_every_route, ranktree):
    def check(site):
        agent = site.agent_with_server("/gated", "SERVER_SECONDS=10")
        screen = site.jobs.screen(ranktree, "tree", "--agent", agent, *TIMEOUT)
        screen.wait_for("2 of 3 hosts answered, 1 slow host still at work")
        assert screen.wait() == 0, screen.text()
    on_every_route(check)


@pytest.mark.sanitize
def test_an_agent_that_is_stuck_costs_only_what_it_has_not_read(on_every_route):
    """The program is needed for the stacks, and the MPI library only after them."""
    def check(site):
        runs = [site.background("report", "--agent", site.agent_with_server(served), *TIMEOUT)
                for served in ("/gated", "/libmpi.so")]
        for run, with_stacks in zip(runs, ([0, 2], [0, 1, 2])):
            assert run.wait() == 3, run.output
            report = json.loads(run.stdout)
            assert ranks_in(report, "main") == with_stacks
            assert list(errors_of(report)) == [1]
            waited = re.search(r"node2 did not answer in ([\d.]+) s: its agent was stuck",
                               errors_of(report)[1])
            assert waited and float(waited[1]) >= 5, errors_of(report)
            assert report["diagnosis"]["verdict"] == "unknown"
    on_every_route(check)


@pytest.mark.extended
def test_agents_outlive_a_front_end_that_reads_the_program_for_longer_than_a_lease(on_every_route):
    def check(site):
        starts = site.workspace.folder() / "starts"
        agent = site.agent_that_on_node2(f"echo >>{starts}")
        tree = site.login.ranktree_json(
            "tree", "--samples", "2", "--agent", agent, "--timeout", "60s",
            env={"LD_PRELOAD": preload("slow_server"), "SERVED": "/gated", "SERVER_SECONDS": "12"})
        site.gated.check_tree(tree)
        assert starts.read_text() == "\n"
    on_every_route(check)


def test_a_program_on_a_dead_file_server_still_has_a_stack(host, jobs, scratch):
    job = asleep(jobs, shutil.copy("/bin/dash", scratch / "dead"), "-c", "echo ready; read -r _")
    tree = host.ranktree_json("tree", "--processes", job.pid,
                              env={"LD_PRELOAD": preload("dead_server"), "DEAD_CALL": "stat"})
    assert "dead" in {frame["module"] for frame in tree["classes"][0]["frames"]}


@pytest.mark.sanitize
def test_an_agent_that_is_missing_killed_or_talks_nonsense(on_every_route):
    hello = r"\367RKT\1\0\0\0\0\0\0\0\5\0\0\0\143\0039.9"
    faults = {"exec /no/such/agent": "missing",
              "kill -KILL $$": "(killed|ended)",
              f"printf '{hello}'; exit": "version 9.9",
              "exec head -c 3000000 /dev/urandom": "not ranktree's protocol"}

    def check(site):
        runs = [site.background("tree", "--agent", site.agent_that_on_node2(commands), *TIMEOUT)
                for commands in faults]
        for run, reason in zip(runs, faults.values()):
            assert run.wait() == 3, run.output
            site.check_only_node2_is_lost(json.loads(run.stdout), reason)
    on_every_route(check)


def test_a_later_sample_keeps_the_good_hosts_and_tries_the_lost_ones_again(on_every_route,
                                                                           ranktree):
    """Node 2 is cut off for longer than a lease, and node 3's agent is killed. The screen takes its
    second sample when told to, so nothing here races with an interval."""
    def check(site):
        nodes = site.cluster.nodes
        screen = site.jobs.screen(ranktree, "--timeout", "60s", columns=120)
        screen.wait_for("sample 1,")
        screen.wait_gone("observing")
        agents = list(map(sampling_agent_on, nodes))
        assert all(agents), screen.text()
        with site.cluster.cut_off("node2"):
            os.kill(agents[2], signal.SIGKILL)
            wait_until(lambda: not procfs.is_alive(agents[1]), "the lease to run out")
        screen.keys("r")
        screen.wait_for("sample 2,")
        assert "not sampled" not in screen.wait_gone("observing")
        later = list(map(sampling_agent_on, nodes))
        assert all(later) and later[0] == agents[0]
        screen.keys("Q")
        screen.wait()
    on_every_route(check)


def test_an_agent_that_freezes_between_samples(on_every_route):
    def check(site):
        run = site.background("tree", "--samples", "2", "--interval", "2s", *TIMEOUT)
        agent = wait_until(lambda: sampling_agent_on(site.cluster["node2"]))
        with stopped([agent]):
            assert run.wait() in (0, 3), run.output
        assert re.search("node2 did not answer", run.output)
    on_every_route(check)


def test_a_stopped_launcher(on_every_route):
    def check(site):
        with stopped([site.gated.job.outer_pid]):
            wait_until(lambda: procfs.state(site.gated.job.outer_pid) == "T")
            site.gated.check_tree(site.tree())
    on_every_route(check)


def test_ranktree_killed_or_hung_up_on_at_any_instant(on_every_route):
    def check(site):
        chance = random.Random(site.route)
        start = time.monotonic()
        site.tree()
        span = time.monotonic() - start
        for number in [signal.SIGKILL, signal.SIGHUP] * 5:
            site.login.run("timeout", "--foreground", f"-s{int(number)}",
                           f"{0.001 + chance.random() * span:.3f}", site.workspace.ranktree,
                           "tree", "--samples", "100", "--interval", "1ms", expect=None)
    on_every_route(check)


def test_two_ranktrees_at_once(on_every_route):
    def check(site):
        for run in [site.background("tree", "--samples", "5", "--interval", "10ms")
                    for _ in range(2)]:
            assert run.wait() == 0, run.output
            site.gated.check_tree(json.loads(run.stdout), via=site.route)
    on_every_route(check)


def attach_50_times(site):
    loop = 'for i in $(seq 50); do "$0" tree --format json || exit; done'
    output = site.login.run("sh", "-c", loop, site.workspace.ranktree, timeout=300).stdout
    assert output.count(f'"via": "{site.route}"') == 50


def test_50_attaches_back_to_back(all_sites):
    attach_50_times(all_sites[0])
    all_sites[0].check_clean()


@pytest.mark.extended
def test_50_attaches_back_to_back_by_ssh_and_srun(all_sites):
    for site in all_sites[1:]:
        attach_50_times(site)
        site.check_clean()


STRANGER = r"""
import socket, struct, sys
text = lambda word: bytes([len(word)]) + word
hello = b"\1" + b"".join(map(text, [sys.argv[2].encode(), b"0" * 32, b"node2", b"node2"]))
frame = lambda size, body: b"\xf7RKT" + struct.pack("<III", 1, 0, size) + body
calls = []
tries = [frame(len(hello), hello), frame(1 << 27, b"x"), b"GET / HTTP/1.0\n\n", b"\xf7", b""]
for data in tries * 60:
    calls.append(socket.create_connection(("127.0.0.1", int(sys.argv[1]))))
    calls[-1].sendall(data)
print("ready", flush=True)
learned = b""
for call in calls:
    call.settimeout(0.01)
    try:
        learned += call.recv(100)
    except OSError:
        pass
print("learned", len(learned), flush=True)
sys.stdin.read()
"""


def test_a_stranger_at_the_port_learns_nothing_and_stalls_nothing(all_sites):
    site = all_sites[0]
    go = site.workspace.folder() / "go"
    agent = site.agent_that_on_node2(f"until [ -e {go} ]; do sleep 0.05; done")
    run = site.background("tree", "--via", "pmix", "--agent", agent, "--timeout", "60s")
    port = wait_until(lambda: re.search(r':(\d+) .*"ranktree"',
                                        site.login.run("ss", "-Hltnp").stdout))
    version = site.login.ranktree("--version").stdout.split()[1]
    stranger = site.jobs.spawn("/usr/bin/python3", "-c", STRANGER, port[1], version,
                               ready="learned")
    assert "learned 0\n" in stranger.stdout
    assert not any(re.search("[0-9a-f]{32}", command)
                   for command in helpers_on(*site.cluster.hosts).values())
    go.touch()
    assert run.wait() == 0, run.output
    site.gated.check_tree(json.loads(run.stdout), via="pmix")
    stranger.close()
    site.check_clean()


def test_the_job_ends_in_mid_sample_as_if_nothing_had_happened(all_sites):
    """This comes last: it is also the proof that none of the faults above has harmed the job."""
    def check(site):
        run = site.background("report", "--observe", "5s")
        wait_until(lambda: all(sampling_agent_on(node) for node in site.cluster.nodes), "a sample")
        site.gated.finish(traced=True)
        assert run.wait() in (1, 3) and "ended" in run.output, run.output
        wait_for_no_helpers(site.cluster)
    side_by_side(check, all_sites)
