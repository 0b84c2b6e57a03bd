"""An MPI program as data, which is both simulated and written out as C."""

from dataclasses import dataclass
from typing import Optional

ANY = -1  # as a peer or a tag
WORLD = "MPI_COMM_WORLD"
MOST_RANKS = 6

# In doubles. The large ones are above the eager limit of every stack of the tests.
SMALL, LARGE, LARGE_COLLECTIVE = 4, 1 << 16, 1 << 14

SYNCHRONOUS = ("MPI_Ssend", "MPI_Issend", "MPI_Ssend_init")
SENDS = ("MPI_Send", "MPI_Isend", "MPI_Send_init", *SYNCHRONOUS)
RECEIVES = ("MPI_Recv", "MPI_Irecv", "MPI_Recv_init")
PROBES = ("MPI_Probe", "MPI_Iprobe")
STARTS = ("MPI_Start", "MPI_Startall")
# A Test or an Iprobe stands for a loop that polls until it succeeds.
WAITS_FOR_ALL = ("MPI_Wait", "MPI_Waitall", "MPI_Test", "MPI_Testall")
# These are repeated until every request is done.
WAITS_FOR_ANY = ("MPI_Waitany", "MPI_Testany")

FROM_ROOT = ("MPI_Bcast", "MPI_Scatter", "MPI_Ibcast")
TO_ROOT = ("MPI_Reduce", "MPI_Gather", "MPI_Ireduce")
AMONG_ALL = ("MPI_Barrier", "MPI_Allreduce", "MPI_Allgather", "MPI_Alltoall",
             "MPI_Ibarrier", "MPI_Iallreduce", "MPI_Ialltoall")
COLLECTIVES = FROM_ROOT + TO_ROOT + AMONG_ALL
BLOCKING_COLLECTIVES = tuple(name for name in COLLECTIVES if not name.startswith("MPI_I"))

# The functions of prelude.h that never return.
STUCK = ("sleep_for_ever", "spin_for_ever", "read_empty_pipe")


class Undefined(Exception):
    """MPI or the definition of the verdict leaves this program's outcome open."""


@dataclass(frozen=True)
class Call:
    """Peers and roots are world ranks. `source` is the peer of MPI_Sendrecv's receive."""

    name: str
    comm: str = WORLD
    peer: int = ANY
    tag: int = 0
    count: int = 0
    root: Optional[int] = None
    source: int = ANY
    requests: tuple[int, ...] = ()


# One place in the source, and the call that each rank makes there.
Statement = dict[int, Call]
Group = tuple[int, ...]


@dataclass
class Program:
    """Its statements end in MPI_Finalize, unless it `loops` over them for ever."""

    size: int
    comms: dict[str, list[Group]]  # the world ranks of each part, in the part's own order
    statements: list[Statement]
    loops: bool = False

    def group(self, comm: str, rank: int) -> Group:
        return next(group for group in self.comms[comm] if rank in group)

    def calls_of(self, rank: int) -> list[tuple[int, Call]]:
        """Each with its place: the number of its statement, from 1."""
        return [(place, statement[rank]) for place, statement in enumerate(self.statements, 1)
                if rank in statement]
