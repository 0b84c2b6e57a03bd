"""The right diagnosis of a program, from simulations and the definition of the verdict."""

from collections import Counter
from dataclasses import dataclass
from random import Random
from typing import Optional

from .program import ANY, COLLECTIVES, STUCK, WAITS_FOR_ANY, Program, Undefined
from .simulator import Operation, Simulation

# Nothing completes early; everything does; then mixtures. Each has its own order of the ranks.
LENIENCIES = (0.0, 1.0) * 6 + (0.2, 0.5, 0.8) * 8

Graph = dict[int, set[int]]


@dataclass(frozen=True)
class Answer:
    cause: Optional[str] = None  # None if it does not hang
    suspects: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Prediction:
    answer: Answer
    places: list[range]  # where each rank may come to rest


def peers_of(operation: Operation) -> set[int]:
    if operation.call.name in COLLECTIVES:
        return set(operation.group) - set(operation.meeting)
    if operation.call.peer == ANY:
        return set(operation.group) - {operation.rank}
    return {operation.call.peer}


def wait_graphs(end: Simulation) -> tuple[Graph, Graph]:
    """Whom each rank may be waiting for, and whom it cannot do without."""
    possible: Graph = {}
    certain: Graph = {}
    for rank, call in end.calls.items():
        pending = end.pending(rank)
        possible[rank] = set().union(*map(peers_of, pending))
        needed = [peers if len(peers) == 1 or operation.call.name in COLLECTIVES else set()
                  for operation in pending for peers in [peers_of(operation)]]
        certain[rank] = set().union(*needed)
        if call.name in WAITS_FOR_ANY:
            certain[rank].intersection_update(*needed)
    return possible, certain


def reachable(graph: Graph, start: int) -> set[int]:
    found = set(graph[start])
    while more := set().union(*(graph[rank] for rank in found)) - found:
        found |= more
    return found


def cycles(graph: Graph) -> set[frozenset[int]]:
    """Each largest set of ranks that all wait for each other."""
    reach = {rank: reachable(graph, rank) for rank in graph}
    return {frozenset(other for other in reach[rank] if rank in reach[other])
            for rank in graph if rank in reach[rank]}


def smaller_sides(end: Simulation) -> set[int]:
    """The suspects of the collectives that cannot match."""
    suspects: set[int] = set()
    for (_, group, _), meeting in end.meetings.items():
        sides = Counter(operation.signature for operation in meeting.values())
        if len(sides) == 1:
            continue
        if sum(name.startswith("MPI_I") for name, _ in sides) > 1:
            raise Undefined("different non-blocking collectives take each other's messages")
        if any(rank not in meeting or meeting[rank] not in end.pending(rank) for rank in group):
            raise Undefined("a rank is not waiting in a collective that cannot match")
        suspects |= {rank for rank in group
                     if sides[meeting[rank].signature] == min(sides.values())}
    return suspects


def cycle_suspects(end: Simulation, possible: Graph, certain: Graph) -> frozenset[int]:
    found = cycles(possible)
    for cycle in found:
        if any(possible[rank] - certain[rank] - cycle for rank in cycle):
            raise Undefined("a wait on a cycle could also be ended from outside it")
        if all(operation.call.name in COLLECTIVES
               for rank in cycle for operation in end.pending(rank)):
            raise Undefined("collectives on different communicators: a cycle, or a mismatch")
    return frozenset().union(*found)


def judge(end: Simulation) -> Answer:
    mismatched = smaller_sides(end)
    if stuck := {rank for rank, call in end.calls.items() if call.name in STUCK}:
        return Answer("rank", frozenset(stuck))
    left = {rank for rank, call in end.calls.items() if call.name == "MPI_Finalize"}
    if left == set(end.calls):
        return Answer()
    possible, certain = wait_graphs(end)
    missed = left & set().union(*possible.values())
    if bool(missed) + bool(mismatched) + bool(cycles(certain)) > 1:
        raise Undefined("hangs with different causes")
    if missed:
        if missed != left or 2 * len(left) >= end.program.size:
            raise Undefined("those who left are no minority, or only some are waited for")
        return Answer("left", frozenset(left))
    if mismatched:
        return Answer("mismatch", frozenset(mismatched))
    return Answer("cycle", cycle_suspects(end, possible, certain))


def predict(program: Program) -> Prediction:
    """Raises Undefined unless every simulation gives the same answer."""
    random = Random(0)
    ends: list[Simulation] = []
    answers = set()
    for leniency in LENIENCIES:
        ends.append(Simulation(program, leniency, random))
        answers.add(judge(ends[-1]))
        if len(answers) > 1:
            raise Undefined("the outcome depends on buffering or on timing")
    answer, = answers
    places = []
    for rank in range(program.size):
        seen = [end.places[rank] for end in ends]
        # A rank outside MPI may also hold back messages that it has already handed over.
        held_back = answer.cause == "rank" and rank not in answer.suspects
        places.append(range(1 if held_back else min(seen), max(seen) + 1))
    return Prediction(answer, places)
