"""Real hosts, MPI jobs and terminals for the tests and benchmarks. See tests/README.md."""

from .cluster import Cluster
from .conda import conda_environment
from .guest import Guest
from .host import Host, Result
from .job import Job, Jobs, Rank
from .mpi import MPI_NAMES, STACKS, Mpi, get_mpi
from .process import Process
from .programs import compile_program
from .screen import Screen
from .util import ROOT, Unavailable, expand_ranks, require_program, wait_until
from .workspace import Workspace

__all__ = [
    "Cluster", "Guest", "Host", "Job", "Jobs", "MPI_NAMES", "Mpi", "Process", "ROOT", "Rank",
    "Result", "STACKS", "Screen", "Unavailable", "Workspace", "compile_program",
    "conda_environment", "expand_ranks", "get_mpi", "require_program", "wait_until",
]
