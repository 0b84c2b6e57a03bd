"""Runs a program by MPI's rules of matching, until no rank can go on."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from random import Random
from typing import Iterator, Optional

from .program import (ANY, COLLECTIVES, FROM_ROOT, PROBES, RECEIVES, SENDS, STARTS, STUCK,
                      SYNCHRONOUS, TO_ROOT, WAITS_FOR_ALL, WAITS_FOR_ANY, Call, Group, Program,
                      Undefined)


@dataclass(eq=False)
class Operation:
    """A send, receive, probe or collective that a rank has begun."""

    rank: int
    call: Call
    group: Group
    lenient: bool  # it is buffered, or it leaves its collective as soon as it has its data
    matched: bool = False
    meeting: dict[int, "Operation"] = field(default_factory=dict)  # who is in its collective

    @property
    def signature(self) -> tuple[str, Optional[int]]:
        return self.call.name, self.call.root

    def accepts(self, send: "Operation") -> bool:
        return (send.call.peer == self.rank and send.call.comm == self.call.comm
                and self.call.peer in (ANY, send.rank) and self.call.tag in (ANY, send.call.tag))

    def needs(self) -> Group:
        """The ranks without which it cannot leave its collective."""
        name, root = self.signature
        if self.lenient and root is not None:
            if name in FROM_ROOT:
                return (root,)
            if name in TO_ROOT and root != self.rank:
                return ()
        return self.group


class Simulation:
    """`leniency` is the chance that an operation which may complete early does so."""

    def __init__(self, program: Program, leniency: float, random: Random) -> None:
        self.program, self.leniency, self.random = program, leniency, random
        self.sends: list[Operation] = []
        self.receives: list[Operation] = []
        self.meetings: dict[tuple[str, Group, int], dict[int, Operation]] = defaultdict(dict)
        self.collectives_begun: Counter[tuple[str, int]] = Counter()
        # Where each rank is, and what keeps it there. A rank that has run out of calls is absent.
        self.places: dict[int, int] = {}
        self.calls: dict[int, Call] = {}
        self.awaited: dict[int, list[Operation]] = {}
        self._run()

    def done(self, operation: Operation) -> bool:
        name, meeting = operation.call.name, operation.meeting
        if name in COLLECTIVES:
            return all(rank in meeting and meeting[rank].signature == operation.signature
                       for rank in operation.needs())
        if name in PROBES:
            return any(map(operation.accepts, self.sends))
        return operation.matched or (operation.lenient and name in SENDS
                                     and name not in SYNCHRONOUS)

    def pending(self, rank: int) -> list[Operation]:
        return [operation for operation in self.awaited[rank] if not self.done(operation)]

    def _run(self) -> None:
        ranks = {rank: self._steps(rank) for rank in range(self.program.size)}
        self.awaited = {rank: [] for rank in ranks}
        while ready := [rank for rank in ranks if not self.pending(rank)]:
            rank = self.random.choice(ready)
            self.awaited[rank] = next(ranks[rank], [])
            if rank not in self.calls or self.calls[rank].name in (*STUCK, "MPI_Finalize"):
                del ranks[rank]

    def _steps(self, rank: int) -> Iterator[list[Operation]]:
        """Makes the rank's calls one by one, and yields what each waits for."""
        active: dict[int, Operation] = {}
        persistent: dict[int, Call] = {}
        for self.places[rank], call in self.program.calls_of(rank):
            self.calls[rank] = call
            awaited = []
            if call.name in WAITS_FOR_ALL + WAITS_FOR_ANY:
                awaited = [active.pop(request) for request in call.requests if request in active]
            elif call.name.endswith("_init"):
                persistent[call.requests[0]] = call
            elif call.name in STARTS:
                if any(request in active or request not in persistent for request in call.requests):
                    raise Undefined("a request cannot be started")
                active |= {each: self._begin(rank, persistent[each]) for each in call.requests}
            elif call.name == "MPI_Sendrecv":
                parts = (("MPI_Recv", call.source), ("MPI_Send", call.peer))
                awaited = [self._begin(rank, Call(name, call.comm, peer, call.tag, call.count))
                           for name, peer in parts]
            elif call.name == "MPI_Finalize" and active:
                raise Undefined("MPI_Finalize with requests under way")
            elif call.name in SENDS + RECEIVES + PROBES + COLLECTIVES:
                operation = self._begin(rank, call)
                if call.requests:
                    active[call.requests[0]] = operation
                else:
                    awaited = [operation]
            yield awaited
        del self.calls[rank]

    def _begin(self, rank: int, call: Call) -> Operation:
        operation = Operation(rank, call, self.program.group(call.comm, rank),
                              lenient=self.random.random() < self.leniency)
        if call.name in COLLECTIVES:
            self.collectives_begun[call.comm, rank] += 1
            number = self.collectives_begun[call.comm, rank]
            operation.meeting = self.meetings[call.comm, operation.group, number]
            operation.meeting[rank] = operation
        elif call.name not in PROBES:
            (self.sends if call.name in SENDS else self.receives).append(operation)
            self._match()
        return operation

    def _match(self) -> None:
        """Both lists are in the order of posting, so no message overtakes another."""
        for receive in self.receives:
            if send := next(filter(receive.accepts, self.sends), None):
                if send.call.count > receive.call.count:
                    raise Undefined("a message is truncated")
                send.matched = receive.matched = True
                self.sends.remove(send)
                self.receives.remove(receive)
                return
