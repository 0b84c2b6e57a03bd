"""The bugs. Each changes what one rank of a correct program does, and says what it changed."""

from dataclasses import replace
from functools import partial
from random import Random
from typing import Callable, Iterable, Sequence, TypeVar

from .program import (ANY, BLOCKING_COLLECTIVES, COLLECTIVES, FROM_ROOT, PROBES, RECEIVES, SENDS,
                      TO_ROOT, WAITS_FOR_ALL, Call, Program, Undefined)

T = TypeVar("T")
MESSAGES = (*SENDS, *RECEIVES, *PROBES, "MPI_Sendrecv")


def one_of(random: Random, choices: Iterable[T]) -> T:
    if not (listed := list(choices)):
        raise Undefined("the program has no place for this bug")
    return random.choice(listed)


def pick(random: Random, program: Program, rank: int, names: Sequence[str]) -> tuple[int, Call]:
    """One of the rank's calls, with the index of its statement."""
    return one_of(random, ((place - 1, call) for place, call in program.calls_of(rank)
                           if call.name in names))


def wrong_tag(random: Random, program: Program, rank: int) -> str:
    index, call = pick(random, program, rank, MESSAGES)
    tag = max(call.tag, 1) + random.choice((-1, 1, 100))
    program.statements[index][rank] = replace(call, tag=tag)
    return f"gives {call.name} tag {tag}"


def wrong_peer(random: Random, program: Program, rank: int) -> str:
    index, call = pick(random, program, rank, MESSAGES)
    peer = one_of(random, (other for other in program.group(call.comm, rank)
                           if other not in (rank, call.peer)))
    program.statements[index][rank] = replace(call, peer=peer)
    return f"gives {call.name} rank {peer} as its peer"


def wrong_communicator(random: Random, program: Program, rank: int) -> str:
    index, call = pick(random, program, rank, MESSAGES + COLLECTIVES)
    named = {call.peer, call.source, call.root} - {ANY, None}
    comm = one_of(random, (comm for comm in program.comms for group in [program.group(comm, rank)]
                           if comm != call.comm and len(group) > 1 and named <= set(group)))
    program.statements[index][rank] = replace(call, comm=comm)
    return f"calls {call.name} on {comm} instead of {call.comm}"


def leave_out(names: Sequence[str], random: Random, program: Program, rank: int) -> str:
    index, call = pick(random, program, rank, names)
    del program.statements[index][rank]
    for place, later in program.calls_of(rank):
        if call.requests and later.requests == call.requests:
            del program.statements[place - 1][rank]
    return f"leaves out {call.name}"


def swapped_order(random: Random, program: Program, rank: int) -> str:
    calls = program.calls_of(rank)
    names = MESSAGES + COLLECTIVES
    (first, early), (second, late) = one_of(random, (
        pair for pair in zip(calls, calls[1:])
        if pair[0][1].name in names + WAITS_FOR_ALL and pair[1][1].name in names + WAITS_FOR_ALL))
    del program.statements[first - 1][rank]
    program.statements.insert(second, {rank: early})
    return f"calls {late.name} before {early.name}"


def other_collective(random: Random, program: Program, rank: int, like: Call) -> Call:
    name = random.choice(BLOCKING_COLLECTIVES)
    root = random.choice(program.group(like.comm, rank)) if name in FROM_ROOT + TO_ROOT else None
    return Call(name, like.comm, count=like.count, root=root)


def extra_collective(random: Random, program: Program, rank: int) -> str:
    _, call = pick(random, program, rank, COLLECTIVES)
    extra = other_collective(random, program, rank, call)
    program.statements.insert(random.randrange(len(program.statements)), {rank: extra})
    return f"makes an extra {extra.name} on {extra.comm}"


def different_collective(random: Random, program: Program, rank: int) -> str:
    index, call = pick(random, program, rank, COLLECTIVES)
    other = program.statements[index][rank] = other_collective(random, program, rank, call)
    return f"calls {other.name} instead of {call.name}"


def wrong_root(random: Random, program: Program, rank: int) -> str:
    index, call = pick(random, program, rank, FROM_ROOT + TO_ROOT)
    root = one_of(random, (other for other in program.group(call.comm, rank) if other != call.root))
    program.statements[index][rank] = replace(call, root=root)
    return f"gives {call.name} rank {root} as its root instead of rank {call.root}"


def stop_in(name: str, random: Random, program: Program, rank: int) -> str:
    place, call = random.choice(program.calls_of(rank))
    program.statements.insert(place - 1, {rank: Call(name)})
    return f"goes into {name} before {call.name}"


BUGS: dict[str, Callable[[Random, Program, int], str]] = {
    "wrong-tag": wrong_tag,
    "skipped-collective": partial(leave_out, COLLECTIVES),
    "sleeps": partial(stop_in, "sleep_for_ever"),
    "missing-send": partial(leave_out, SENDS),
    "early-finalize": partial(stop_in, "MPI_Finalize"),
    "swapped-order": swapped_order,
    "wrong-root": wrong_root,
    "wrong-peer": wrong_peer,
    "spins": partial(stop_in, "spin_for_ever"),
    "wrong-communicator": wrong_communicator,
    "different-collective": different_collective,
    "missing-receive": partial(leave_out, RECEIVES),
    "extra-collective": extra_collective,
    "reads-a-pipe": partial(stop_in, "read_empty_pipe"),
}
