"""A login host and compute hosts on this machine, made by tests/testcluster."""

import contextlib
import os
import subprocess
from pathlib import Path
from typing import Iterator, Union

from . import procfs
from .host import Host, assignments
from .util import ROOT, TIMEOUT, Unavailable, cache_root, require_program
from .workspace import Workspace

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


class ClusterHost(Host):
    """A host with its own pids, network and /tmp, where nothing runs but what the tests start."""

    isolated = True

    def __init__(self, cluster: "Cluster", name: str) -> None:
        super().__init__(cluster.workspace, name)
        self.cluster = cluster
        self.home = cluster.path / "home/tester"
        self.init_pid = int((cluster.path / "hosts" / name).read_text().split()[0])
        self.pid_namespace = procfs.pid_namespace(self.init_pid)

    @property
    def address(self) -> str:
        lines = (self.cluster.path / "etc/hosts").read_text().splitlines()
        return next(address for address, name in map(str.split, lines) if name == self.name)

    def path(self, path: Union[str, Path]) -> Path:
        return Path(f"/proc/{self.init_pid}/root{path}")

    def host_of(self, outer_pid: int) -> Host:
        namespace = procfs.pid_namespace(outer_pid)
        return next((host for host in self.cluster.hosts if host.pid_namespace == namespace), self)

    def enter(self, user: str) -> list[str]:
        return [f"TESTCLUSTER_DIR={self.cluster.path}", f"TESTCLUSTER_USER={user}",
                str(self.cluster.path / "testcluster"), "run", self.name]

    def base_environment(self) -> dict[str, str]:
        return {**super().base_environment(), "PATH": SYSTEM_PATH}

    def processes(self) -> dict[int, str]:
        """The command line of each live process, by its pid as seen from outside."""
        return {pid: procfs.read(pid, "cmdline").replace("\0", " ").strip()
                for pid in procfs.all_pids()
                if procfs.pid_namespace(pid) == self.pid_namespace and procfs.is_alive(pid)}


class Cluster:
    def __init__(self, workspace: Workspace, nodes: int = 4) -> None:
        if os.geteuid() != 0:
            raise Unavailable("the test cluster needs root")
        for program in ("sshd", "ssh", "ip"):
            require_program(program)
        if subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"]).returncode:
            raise Unavailable("the test cluster needs the right to make namespaces")
        self.workspace = workspace
        self.path = workspace.new_path("cluster")
        self._control("up", str(nodes))
        self.login = ClusterHost(self, "login")
        self.nodes = [ClusterHost(self, f"node{number + 1}") for number in range(nodes)]
        self.hosts = [self.login, *self.nodes]

    def __getitem__(self, name: str) -> ClusterHost:
        return {host.name: host for host in self.hosts}[name]

    def _control(self, *args: str) -> None:
        cache_root().mkdir(parents=True, exist_ok=True)
        env = {"PATH": SYSTEM_PATH, "TESTCLUSTER_DIR": str(self.path),
               "TESTCLUSTER_SHARE": f"{self.workspace.path}:{cache_root()}",
               "TESTCLUSTER_SETENV": " ".join(assignments(self.workspace.sanitizer_settings()))}
        done = subprocess.run([str(ROOT / "tests/testcluster"), *args], env=env, text=True,
                              capture_output=True, timeout=2 * TIMEOUT)
        assert done.returncode == 0, done.stderr

    def start_slurm(self, cpus: int = 2) -> None:
        for program in ("munged", "slurmctld", "slurmd", "srun"):
            require_program(program)
        self._control("slurm-up", str(cpus))

    def _set_link(self, host: Union[str, Host], *setting: str) -> None:
        self.login.run("ip", "link", "set", str(host), *setting, user="root")

    @contextlib.contextmanager
    def cut_off(self, host: Union[str, Host]) -> Iterator[None]:
        """Within the block, packets to and from the node vanish. Its own link stays up."""
        self._set_link(host, "nomaster")
        try:
            yield
        finally:
            self._set_link(host, "master", "br0")
            for each in self.hosts:
                each.run("ip", "neighbour", "flush", "all", user="root")

    @contextlib.contextmanager
    def dropping(self, *links: tuple[str, str], only: str = "",
                 hook: str = "input") -> Iterator[None]:
        """Within the block, packets vanish on each link, which is (from, to) and has one direction.
        `only` is a further nftables condition. With hook="output" they never leave the sender."""
        rules: dict[str, str] = {}
        for source, target in links:
            host = target if hook == "input" else source
            rules[host] = rules.get(host, "") + (f"ip saddr {self[source].address} "
                                                 f"ip daddr {self[target].address} {only} drop\n")
        nft = require_program("nft")
        try:
            for host, text in rules.items():
                self[host].run(nft, "-f", "-", user="root", input="table ip faults { chain drops {"
                               f" type filter hook {hook} priority 0\n{text} }}\n}}\n")
            yield
        finally:
            for host in rules:
                self[host].run(nft, "delete", "table", "ip", "faults", user="root", expect=None)

    @contextlib.contextmanager
    def slowed(self, *hosts: Union[str, Host], rate: str) -> Iterator[None]:
        """Within the block, each node gets no more than `rate`, such as "2mbit"."""
        try:
            for host in hosts:
                self.login.run("tc", "qdisc", "add", "dev", str(host), "root", "tbf", "rate", rate,
                               "burst", "16kb", "latency", "50ms", user="root")
            yield
        finally:
            for host in hosts:
                self.login.run("tc", "qdisc", "del", "dev", str(host), "root", user="root",
                               expect=None)

    def close(self) -> None:
        self._control("down")
