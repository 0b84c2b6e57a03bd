"""MPI jobs, and the fixture's list of everything that a test has started."""

import contextlib
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional, Sequence, Union

from . import procfs
from .cluster import ClusterHost
from .host import Host
from .mpi import Mpi
from .process import Process
from .programs import compile_program
from .screen import Screen
from .settle import settle
from .util import Env, Word, wait_until

# Under mpirun, SLURM_PROCID is the daemon's number, so it comes last.
RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")
DAEMONS = ("orted", "prted", "hydra_pmi_proxy")


@dataclass(frozen=True)
class Rank:
    rank: int
    host: Host
    pid: int
    outer_pid: int

    @property
    def state(self) -> str:
        return procfs.state(self.outer_pid)

    @property
    def tracer(self) -> int:
        return int(procfs.status(self.outer_pid)["TracerPid"])

    def signal(self, number: int) -> None:
        os.kill(self.outer_pid, number)


def rank_number(pid: int) -> Optional[int]:
    env = procfs.environment(pid)
    return next((int(env[name]) for name in RANK_VARIABLES if name in env), None)


class Job(Process):
    """A launcher and its ranks. `pid` is the launcher's, or salloc's or sbatch's."""

    @property
    def ranks(self) -> list[Rank]:
        """The live processes that have MPI loaded, without wrappers and children, in rank order."""
        numbers = {pid: number for pid in procfs.tagged(self.tag)
                   if re.search(r"/libmpi(ch)?\.so", procfs.read(pid, "maps"))
                   and (number := rank_number(pid)) is not None}
        ranks = [Rank(number, self.host.host_of(pid), procfs.inner_pid(pid), pid)
                 for pid, number in numbers.items() if procfs.parent(pid) not in numbers]
        return sorted(ranks, key=lambda rank: rank.rank)

    @property
    def target(self) -> list[str]:
        return ["--pid", str(self.pid)]

    @property
    def slurm_id(self) -> str:
        ids = (procfs.environment(pid).get("SLURM_JOB_ID") for pid in procfs.tagged(self.tag))
        return next(filter(None, ids), "")

    def settle(self) -> "Job":
        """Wait until its processes have had the turns that take them to their places."""
        settle(procfs.tagged(self.tag))
        return self

    def make_still(self) -> None:
        """Put the waiting ranks of a job started with idle="still" to sleep for good."""
        (self.folder / "still").touch()
        pids = [rank.outer_pid for rank in self.ranks]

        def switches() -> list[str]:
            return [procfs.status(pid)["voluntary_ctxt_switches"] for pid in pids]

        def asleep() -> bool:
            before = switches()
            return all(procfs.state(pid) == "S" for pid in pids) and switches() == before

        wait_until(lambda: all(asleep() for _ in range(20)), "every rank to fall asleep")

    def _litter(self) -> set[Path]:
        """The shared memory and session folders that a killed job leaves behind."""
        paths = set()
        for rank in self.ranks:
            names = re.findall(r" (/dev/shm/\S+)$", procfs.read(rank.outer_pid, "maps"), re.M)
            session = procfs.environment(rank.outer_pid).get("PMIX_SERVER_TMPDIR", "")
            if own := re.match(rf".*/(ompi|prte)\b.*?\.{self.pid}\b(\.\d+)?", session):
                names.append(own[0])
            paths |= {rank.host.path(name) for name in names}
        return paths

    def close(self) -> None:
        litter = self._litter()
        slurm_id = self.slurm_id if self.host.isolated else ""
        if slurm_id:
            self.host.run("scancel", slurm_id, user="root", expect=None)
            # Slurm spends seconds trying to tell a killed srun that its tasks have ended.
            with contextlib.suppress(AssertionError):
                self.wait(timeout=0.5)
        # Daemons started by ssh carry no tag; they are known as the parents of what does.
        parents = {procfs.parent(pid) for pid in procfs.tagged(self.tag)}
        procfs.end_tagged(self.tag,
                          [pid for pid in parents if procfs.status(pid).get("Name") in DAEMONS])
        super().close()
        if slurm_id:
            wait_until(lambda: slurm_id not in self.host.run("squeue", "-ho%A").stdout.split(),
                       f"Slurm to let go of job {slurm_id}")
        for path in litter:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def idle_settings(idle: str, flag: Path) -> dict[str, Word]:
    if idle == "spin":
        return {}
    source = {"nap": "nap.c", "still": "still.c"}[idle]
    library = compile_program(source, flags="-O2 -g -shared -fPIC", name=f"{idle}.so")
    return {"LD_PRELOAD": library, "OMPI_MCA_mpi_yield_when_idle": "1", "STILL_FLAG": flag}


def slurm_words(how: str, mpi: Mpi, ranks: int, hosts: Sequence[str], env: dict[str, Word],
                command: Sequence[Word]) -> list[Word]:
    """Ask Slurm for `hosts`; `command` is the launcher's options and the program."""
    shape: list[Word] = ["-n", ranks]
    if hosts:
        shape += ["-N", len(hosts), "-w", ",".join(hosts)]
    if how == "srun":
        exports = ",".join(f"{key}={value}" for key, value in env.items())
        interface = "pmix" if mpi.is_open_mpi else "pmi2"
        return ["srun", *shape, f"--mpi={interface}", f"--export=ALL,{exports}", *command]
    inside = [*mpi.launch_words(ranks, [], env), *command]
    if how == "salloc":
        return ["salloc", "--quiet", *shape, *inside]
    return ["sbatch", "--quiet", "--wait", *shape, "--wrap", shlex.join(map(str, inside))]


class Jobs:
    """Starts jobs, processes and screens, and ends them all when it is closed."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self._started = contextlib.ExitStack()

    def close(self) -> None:
        self._started.close()

    def start(self, mpi: Mpi, program: Word, *args: Word, ranks: int = 2,
              hosts: Sequence[Union[str, Host]] = (), on: Optional[Host] = None, idle: str = "nap",
              slurm: str = "", options: Sequence[Word] = (), prefix: Sequence[Word] = (),
              env: Env = None, ready: Optional[str] = "ready", user: str = "tester",
              cwd: Optional[Path] = None) -> Job:
        """Start an MPI job and wait until it prints `ready`. tests/README.md lists the options."""
        first = hosts[0] if hosts else None
        host = on or (first.cluster.login if isinstance(first, ClusterHost) else self.host)
        names = [str(each) for each in hosts]
        tag = host.workspace.new_tag()
        folder = host.workspace.folder("job")
        rank_env = {**idle_settings(idle, folder / "still"), **(env or {})}
        rank_env[procfs.TAG] = tag
        launcher_env: dict[str, Word] = {**mpi.settings()}
        if slurm == "srun":  # now and then, Slurm 22's own step daemons refuse each other's calls
            launcher_env["SLURM_PMIX_DIRECT_CONN"] = "false"
        if slurm == "srun" and mpi.name == "openmpi5":
            launcher_env["PMIX_MCA_psec"] = "native"  # conda's PMIx has no munge
            barrier = mpi.compile("init_barrier.c", flags="-O2 -shared -fPIC", name="barrier.so")
            rank_env.update(LD_PRELOAD=f"{barrier}:{rank_env.get('LD_PRELOAD', '')}",
                            INIT_BARRIER=folder / "init-barrier")
        if slurm == "sbatch":
            launcher_env.update(SBATCH_OUTPUT=folder / "stdout", SBATCH_ERROR=folder / "stderr")
        command = [*options, program, *args]
        words = (slurm_words(slurm, mpi, ranks, names, rank_env, command) if slurm
                 else [*mpi.launch_words(ranks, names, rank_env), *command])
        return self.spawn(*prefix, *words, on=host, ready=ready, user=user, env=launcher_env,
                          cwd=cwd, tag=tag, folder=folder)

    def spawn(self, *argv: Word, on: Optional[Host] = None, ready: Optional[str] = None,
              **options: Any) -> Job:
        """Start any command in the background."""
        job = Job(on or self.host, argv, **options)
        self._started.callback(job.close)
        if ready:
            job.wait_for(ready)
        return job

    def screen(self, *argv: Word, on: Optional[Host] = None, **options: Any) -> Screen:
        """Start any command in a terminal."""
        screen = Screen(on or self.host, argv, **options)
        self._started.callback(screen.close)
        return screen
