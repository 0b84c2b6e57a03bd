"""The generator's oracle, on programs whose answer is plain. No MPI and no ranktree take part."""
import re

import pytest

from generator.bugs import BUGS
from generator.cases import generate
from generator.oracle import Answer, predict
from generator.program import ANY, LARGE, SMALL, WORLD, Call, Program, Undefined
from generator.source import source_of

BARRIER, SUM, FINALIZE = Call("MPI_Barrier"), Call("MPI_Allreduce"), Call("MPI_Finalize")
SLEEP = Call("sleep_for_ever")


def message(name, peer, tag=0, count=SMALL, comm=WORLD, request=None):
    return Call(f"MPI_{name}", comm, peer, tag, count,
                requests=() if request is None else (request,))


def wait(name, *requests):
    return Call(f"MPI_{name}", requests=requests)


def bcast(root):
    return Call("MPI_Bcast", root=root)


def program(*ranks):
    """Each rank makes its own calls, then MPI_Barrier and MPI_Finalize."""
    everyone = [tuple(range(len(ranks)))]
    return Program(len(ranks), {WORLD: everyone, "copy": everyone},
                   [{rank: call} for rank, calls in enumerate(ranks)
                    for call in (*calls, BARRIER, FINALIZE)])


def two_receives(name):
    return [message("Irecv", 1, request=0), message("Irecv", 2, request=1), wait(name, 0, 1)]


PLAIN = {
    "a matched message": (None, [], [[message("Ssend", 1)], [message("Recv", ANY, ANY)], []]),
    "a probe leaves its message": (
        None, [], [[message("Ssend", 1)], [message("Probe", 0), message("Recv", 0)], []]),
    "crossed receives, and a bystander": (
        "cycle", [0, 1], [[message("Recv", 1)], [message("Recv", 0)], [message("Recv", 1)]]),
    "a ring of synchronous sends": (
        "cycle", [0, 1, 2], [[message("Ssend", (rank + 1) % 3), message("Recv", (rank - 1) % 3)]
                             for rank in range(3)]),
    "a wrong tag": ("cycle", [0, 1], [[message("Send", 1, 7)], [message("Recv", 0, 8)], []]),
    "a wrong communicator": (
        "cycle", [1, 2], [[], [message("Ssend", 2, comm="copy")], [message("Recv", 1)]]),
    "only the pending half of a Waitall": (
        "cycle", [0, 2], [two_receives("Waitall"), [message("Send", 0)], []]),
    "a persistent send that is never started": (
        "cycle", [0, 1], [[message("Send_init", 1, request=0), wait("Wait", 0)],
                          [message("Recv", 0)], []]),
    "a wildcard that nobody serves": ("cycle", [0, 1, 2], [[message("Recv", ANY)], [], []]),
    "a chain to a sleeper": ("rank", [2], [[message("Recv", 1)], [message("Recv", 2)], [SLEEP]]),
    "an early exit": ("left", [1], [[message("Recv", 1)], [FINALIZE], []]),
    "the smaller side": ("mismatch", [2], [[SUM], [SUM], []]),
    "a tie": ("mismatch", [0, 1, 2, 3], [[SUM], [SUM], [], []]),
    "a root that names another": ("mismatch", [0], [[bcast(1)], [bcast(0)], [bcast(0)]]),
}

OPEN = {
    "buffering": [[message("Send", 1 - rank), message("Recv", 1 - rank)] for rank in (0, 1)] + [[]],
    "timing": [[message("Recv", ANY)], [message("Ssend", 0)], [message("Ssend", 0)]],
    "truncated": [[message("Send", 1, count=LARGE)], [message("Recv", 0)], []],
    "not waiting in a collective": [[bcast(0)], [bcast(0)], [bcast(1)]],
    "different communicators": [[Call("MPI_Barrier", "copy")], [], []],
    "no minority": [[message("Recv", 1)], [FINALIZE], [FINALIZE]],
    "from outside": [two_receives("Waitany"), [message("Recv", 0)], [message("Recv", 3)],
                     [message("Recv", 2)]],
    "different causes": [[message("Recv", 1)], [message("Recv", 0)], [FINALIZE], []],
}


@pytest.mark.parametrize("name", PLAIN)
def test_plain_answers(name):
    cause, suspects, ranks = PLAIN[name]
    assert predict(program(*ranks)).answer == Answer(cause, frozenset(suspects))


@pytest.mark.parametrize("reason", OPEN)
def test_open_answers_are_refused(reason):
    with pytest.raises(Undefined, match=reason):
        predict(program(*OPEN[reason]))


def test_the_first_seeds_have_every_bug_and_only_the_healthy_do_not_hang():
    cases = [generate(seed) for seed in range(1, 21)]
    assert {case.kind for case in cases} == {"healthy", *BUGS}
    assert all((case.kind == "healthy") == (case.prediction.answer == Answer()) for case in cases)
    assert max(len(re.findall(r"MPI_\w+\(", line)) for line in source_of(cases).splitlines()) == 1
