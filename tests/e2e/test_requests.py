"""The requests that are read from outside, on every stack, with nothing preloaded."""

import contextlib
from collections import Counter

import pytest
from harness import Jobs, get_mpi
from harness.mpi import STACKS

RANKS = 4
POSTED, AWAITED, FINISHED_TAG = 12, 8, 77  # as in requests.c
QUEUE_OF = {"MPI_Irecv": "receive", "MPI_Recv_init": "receive", "MPI_Issend": "send",
            "MPI_Ssend_init": "send", "MPI_Ibarrier": None}
# On these, only a persistent send keeps its envelope.
FORGET_SENDS = {"mpich5", "mpich5-ofi", "mvapich", "mvapich-ofi", "intel", "intel-ofi"}
ENVELOPE = ("peer", "tag", "comm", "bytes")


def stacks(*in_ci, but=()):
    return [name if name in in_ci else pytest.param(name, marks=pytest.mark.extended)
            for name in STACKS if name not in but]


def read(host, stack, argument, ranks, command="queues", **options):
    mpi = get_mpi(stack)
    with contextlib.closing(Jobs(host)) as jobs:
        job = jobs.start(mpi, mpi.compile("requests.c"), argument, ranks=ranks, **options)
        return host.ranktree_json(command, *job.settle().target, "--observe", "200ms")


def rows_of(state, rank, queue, *keys, table="queues"):
    return Counter(tuple(row[key] for key in keys) for row in state[table]
                   if row["rank"] == rank and row["queue"] == queue)


def is_whole(state, queue):
    return all(row["queue"] != queue for row in state["queues_unavailable"])


def recorded_requests(report):
    """The pending ones, from the recorder's history alone: its queues are merged with others."""
    requests = []
    for rank in range(RANKS):
        calls = [call for call in report["recent_calls"] for _ in range(call["times"])
                 if call["rank"] == rank and call["call"] in QUEUE_OF][-POSTED:]
        assert len(calls) == POSTED
        requests += [{**call, "queue": QUEUE_OF[call["call"]], "awaited": index < AWAITED}
                     for index, call in enumerate(calls) if call["tag"] != FINISHED_TAG]
    return requests


def agrees(listed, posted):
    return all(part is None or part == truth for part, truth in zip(listed, posted))


def check_sends(state, recorded, rank, stack):
    """A send that keeps no envelope may lack parts, or be left out if no call waits for it."""
    keys = (*ENVELOPE, "awaited")
    listed, posted = rows_of(state, rank, "send", *keys), rows_of(recorded, rank, "send", *keys)
    missing, partial = posted - listed, listed - posted
    forgotten = [call for call in recorded["queues"] if call["call"] == "MPI_Issend" and (
        stack in FORGET_SENDS or (stack == "mpich5-ucx" and call["peer"] == rank))]
    assert not missing - rows_of({"queues": forgotten}, rank, "send", *keys)
    assert all(any(agrees(row, truth) for truth in missing) for row in partial)
    assert partial.total() == sum(count for row, count in missing.items() if row[-1])
    assert partial.total() == missing.total() or not is_whole(state, "send")


@pytest.mark.parametrize("stack, seed", [
    pytest.param(stack, seed, marks=[] if seed == index % 4 and index % 2 else pytest.mark.extended)
    for index, stack in enumerate(STACKS) for seed in range(4)])
def test_what_is_read_is_what_the_recorder_recorded(host, ranktree, stack, seed):
    report = read(host, stack, seed, RANKS, "report", prefix=[ranktree, "run", "--record", "--"])
    recorded = {"queues": recorded_requests(report)}
    state = read(host, stack, seed, RANKS)
    for rank in range(RANKS):
        keys = (*ENVELOPE, "awaited")
        assert rows_of(state, rank, "receive", *keys) == rows_of(recorded, rank, "receive", *keys)
        check_sends(state, recorded, rank, stack)
        assert rows_of(state, rank, "unexpected", *ENVELOPE) == Counter(
            (send["rank"], send["tag"], send["comm"], send["bytes"]) for send in recorded["queues"]
            if send["queue"] == "send" and send["peer"] == rank)
    assert is_whole(state, "receive") and is_whole(state, "unexpected")


@pytest.mark.parametrize("stack", stacks("openmpi4", "mpich"))
def test_a_long_queue_does_not_hide_the_awaited_request(host, stack):
    state = read(host, stack, "long", 3)
    calls = {call["rank"]: (call["peer"], call["tag"], call["comm"]) for call in state["calls"]}
    assert (calls[0], calls[2]) == ((2, 9999, "last"), (0, 10000, "last"))
    awaited = rows_of(state, 1, "receive", "awaited")[True, ]
    assert awaited == 10000 or (stack.startswith("intel") and awaited)  # slow to search its queue


# OFI over TCP needs no sender to finish it.
@pytest.mark.parametrize("stack", stacks("mpich", but=("mpich5-ofi", "mvapich-ofi", "intel-ofi")))
def test_a_receive_that_has_met_its_message_is_no_deadlock(host, stack):
    diagnosis = read(host, stack, "matched", 2, "report")["diagnosis"]
    assert (diagnosis["verdict"], diagnosis["suspects"]) == ("stalled", "1")
