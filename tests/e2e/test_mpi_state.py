"""The exact arguments, communicators, queues and progress that are read from ranks inside MPI."""

import shutil
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from harness import MPI_NAMES, compile_program, expand_ranks, get_mpi

PROGRAMS = Path(__file__).parent.parent / "programs"

# One rank each, in this order. The last two are the peers of the others: see mpi_calls.c.
CASES = """healthy_exchange healthy_exchange recv wildcard send ssend sendrecv probe wait_one
    wait_all wait_any ibarrier barrier allreduce bcast reduce gather alltoall split duplicate fence
    write_all across finalize test_loop slow_probe_loop rare_probe_loop stuck_between_polls
    healthy_polls listener listener""".split()
RANK = {name: rank for rank, name in enumerate(CASES)}
FIRST, SECOND = len(CASES) - 1, len(CASES) - 2  # the world ranks of local ranks 0 and 1


def read_state(host, job, waiting, *words, observe="400ms", **options):
    """One answer. The `waiting` ranks, each as often as it is listed, have a thread that waits."""
    state = host.ranktree_json("queues", *job.settle().target, "--observe", observe, *words,
                               **options)
    assert not Counter(waiting) - Counter(
        call["rank"] for call in state["calls"]
        if call["progress"] in ("blocked", "unchanged", "polling")), state["calls"]
    return state


def call_of(state, rank):
    calls = [call for call in state["calls"] if call["rank"] == rank]
    assert len(calls) == 1, state["calls"]
    return calls[0]


def check_call(state, rank, name, **expected):
    call = call_of(state, rank)
    assert {key: call.get(key) for key in ["call", *expected]} == {"call": name, **expected}


def queue_of(state, rank, queue, *keys):
    keys = keys or ("peer", "tag", "bytes", "comm")
    return sorted(tuple(row[key] for key in keys) for row in state["queues"]
                  if row["rank"] == rank and row["queue"] == queue)


def absence_of(state, rank, queue):
    """Why a queue is not listed whole, or None."""
    def holds(ranks):
        spans = (span.partition("-") for span in ranks.split(","))
        return any(int(first) <= rank <= int(last or first) for first, _, last in spans)
    return next((row for row in state["queues_unavailable"]
                 if row["queue"] == queue and holds(row["ranks"])), None)


def check_blocking_calls(state, progress):
    def check(case, name, **expected):
        expected = {"comm": case, "comm_members": f"0-{FIRST}", "progress": progress, **expected}
        check_call(state, RANK[case], name, **expected)

    check("recv", "MPI_Recv", peer=SECOND, tag=11, bytes=12)
    check("wildcard", "MPI_Recv", peer="any", tag="any")
    check("send", "MPI_Send", peer=SECOND, tag=12, bytes=1 << 20)
    check("ssend", "MPI_Ssend", peer=SECOND, tag=13, bytes=8)
    check("sendrecv", "MPI_Sendrecv", peer=FIRST, tag=14, source=SECOND, source_tag=15)
    check("probe", "MPI_Probe", peer=SECOND, tag=16)
    check("barrier", "MPI_Barrier", peer=None, tag=None, root=None)
    check("allreduce", "MPI_Allreduce", bytes=16)
    check("bcast", "MPI_Bcast", root=SECOND)
    check("reduce", "MPI_Reduce", root=RANK["reduce"])
    check("gather", "MPI_Gather", root=RANK["gather"])
    check("alltoall", "MPI_Alltoall")
    check("split", "MPI_Comm_split")
    check("duplicate", "MPI_Comm_dup")
    check("fence", "MPI_Win_fence", comm_context=None,
          progress=progress if progress == "blocked" else None)
    check("finalize", "MPI_Finalize", comm="MPI_COMM_WORLD")
    check("across", "MPI_Recv", peer=1, tag=22,
          comm_members=",".join(map(str, range(0, len(CASES), 2))),
          comm_remote=",".join(map(str, range(1, len(CASES), 2))))
    in_file = call_of(state, RANK["write_all"])
    assert in_file["call"] in ("MPI_File_write_at_all", "MPI_File_close")
    assert in_file["comm_members"] == f"0-{FIRST}"
    contexts = [call_of(state, RANK[case])["comm_context"]
                for case in ("recv", "send", "barrier", "allreduce", "listener")]
    assert None not in contexts and len(set(contexts)) == len(contexts)


def check_requests(state):
    keys = ("peer", "tag", "awaited")
    check_call(state, RANK["wait_one"], "MPI_Wait", peer=SECOND, tag=17, comm="wait_one")
    check_call(state, RANK["wait_all"], "MPI_Waitall", peer=None)
    assert queue_of(state, RANK["wait_all"], "receive", *keys) == [(SECOND, 18, True),
                                                                   (SECOND, 99, False)]
    assert queue_of(state, RANK["wait_all"], "send", *keys) == [(FIRST, 19, True)]
    assert queue_of(state, RANK["wait_any"], "receive", *keys) == [(SECOND, 21, True),
                                                                   (FIRST, 20, True)]
    check_call(state, RANK["ibarrier"], "MPI_Wait", comm="ibarrier")
    assert queue_of(state, RANK["sendrecv"], "send") == []
    assert queue_of(state, RANK["barrier"], "receive") == []
    assert absence_of(state, RANK["barrier"], "receive") is None


def check_unexpected(state):
    assert queue_of(state, SECOND, "unexpected") == [(RANK["send"], 12, 1 << 20, "send"),
                                                     (RANK["ssend"], 13, 8, "ssend")]
    assert queue_of(state, FIRST, "unexpected") == [(RANK["sendrecv"], 14, 4, "sendrecv"),
                                                    (RANK["wait_all"], 19, 4, "wait_all")]
    assert absence_of(state, FIRST, "unexpected") is None
    assert absence_of(state, RANK["duplicate"], "unexpected") is None
    assert queue_of(state, RANK["recv"], "receive") == [(SECOND, 11, 12, "recv")]
    assert "outside MPI" in absence_of(state, RANK["stuck_between_polls"], "unexpected")["reason"]


def check_progress(state):
    for case in ("test_loop", "slow_probe_loop", "rare_probe_loop"):
        assert call_of(state, RANK[case])["progress"] == "polling"
    assert RANK["stuck_between_polls"] not in [call["rank"] for call in state["calls"]]


def ranks_whose_calls_return(host, saved):
    findings = host.ranktree_json("report", saved)["diagnosis"]["findings"]
    return {rank for finding in findings if "MPI calls return" in finding["text"]
            for rank in expand_ranks(finding["ranks"])}


def start_every_case(jobs, mpi, scratch, flags):
    return jobs.start(mpi, mpi.compile("mpi_calls.c", flags=flags), *CASES, ranks=len(CASES),
                      env={"SCRATCH_FILE": scratch / "shared.dat"})


STILL_CASES = [rank for rank, name in enumerate(CASES)
               if not name.startswith(("healthy", "stuck"))]


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [
    "-O2",
    pytest.param("-O0 -g", marks=pytest.mark.extended),
    pytest.param("-O3 -no-pie -fno-pie -s -fcf-protection -Wl,-z,now", marks=pytest.mark.extended),
    pytest.param("-Os -fno-omit-frame-pointer", marks=pytest.mark.extended),
])
def test_every_kind_of_call(host, jobs, mpi, scratch, flags):
    job = start_every_case(jobs, mpi, scratch, flags)
    state = read_state(host, job, STILL_CASES, "--save", scratch / "saved", observe="1s")
    check_blocking_calls(state, "blocked")
    check_requests(state)
    check_unexpected(state)
    check_progress(state)
    check_call(state, RANK["slow_probe_loop"], "MPI_Iprobe", peer=SECOND, tag=25)
    check_call(state, RANK["test_loop"], "MPI_Test", tag=24)
    assert ranks_whose_calls_return(host, scratch / "saved") == {0, 1, RANK["healthy_polls"]}
    assert {row["unwatched"] for row in state["mpi"]} == {None}


def test_unoptimised_and_without_breakpoints(host, jobs, mpi, scratch):
    job = start_every_case(jobs, mpi, scratch, "-O0 -g")
    proved = set(STILL_CASES) - {RANK["fence"], RANK["write_all"]}
    state = read_state(host, job, proved, "--save", scratch / "saved",
                       env={"RANKTREE_NO_BREAKPOINTS": "1"})
    assert {0, 1} <= ranks_whose_calls_return(host, scratch / "saved")
    check_blocking_calls(state, "unchanged")
    check_requests(state)
    check_progress(state)
    assert {row["unwatched"] for row in state["mpi"]} == {"RANKTREE_NO_BREAKPOINTS is set"}


BINDINGS = {"mpif.h": "-DHEADER -fallow-argument-mismatch -w", "mpi": "", "mpi_f08": "-DF08"}


FORTRAN_IN_CI = (("openmpi4", "mpi_f08", "-O2"), ("openmpi5", "mpif.h", "-O0"),
                 ("mpich", "mpi", "-O2"))


@pytest.mark.parametrize("name, binding, level", [
    pytest.param(*way, marks=() if way in FORTRAN_IN_CI else pytest.mark.extended)
    for way in product(MPI_NAMES, ("mpif.h", "mpi", "mpi_f08"), ("-O0", "-O2"))])
def test_fortran(host, jobs, name, binding, level):
    mpi = get_mpi(name)
    job = jobs.start(mpi, mpi.compile("mpi_calls.F90", flags=f"{level} {BINDINGS[binding]}"),
                     ranks=6)
    state = read_state(host, job, range(6), observe="200ms")
    check_call(state, 0, "MPI_Recv", peer=4, tag=31, bytes=12, comm="reversed")
    check_call(state, 1, "MPI_Ssend", peer=3, tag=32, comm="reversed")
    check_call(state, 2, "MPI_Bcast", root=4, comm="reversed")
    check_call(state, 3, "MPI_Allreduce", comm="other", comm_members="0-5")
    check_call(state, 4, "MPI_Waitall", progress="blocked")
    check_call(state, 5, "MPI_Test", progress="polling", tag=35)
    assert queue_of(state, 4, "receive", "peer", "tag", "awaited") == [(2, 34, True), (3, 33, True)]


def test_mpi4py(host, jobs, openmpi4, scratch):
    if host.run("/usr/bin/python3", "-c", "import mpi4py", expect=None).returncode:
        pytest.skip("needs Debian's python3-mpi4py")
    job = jobs.start(openmpi4, "/usr/bin/python3", shutil.copy(PROGRAMS / "mpi_calls.py", scratch),
                     ranks=5)
    state = read_state(host, job, range(5))
    check_call(state, 0, "MPI_Mprobe", peer=3, tag=41, comm="reversed")
    check_call(state, 1, "MPI_Recv", peer=4, tag=42, comm="reversed")
    check_call(state, 2, "MPI_Bcast", root=3, comm="reversed")
    assert queue_of(state, 3, "receive", "peer", "tag", "awaited") == [(4, 43, True)]
    assert queue_of(state, 3, "send", "peer", "tag", "awaited") == [(0, 44, True)]
    check_call(state, 4, "MPI_Iprobe", peer=2, tag=45, progress="polling")


def start_corner(jobs, mpi, *arguments, **options):
    return jobs.start(mpi, mpi.compile("mpi_corners.c"), *arguments, **options)


@pytest.mark.sanitize
def test_long_queues_many_communicators_and_threads(host, jobs, mpi):
    job = start_corner(jobs, mpi, "flood")
    state = read_state(host, job, [0, 1, 1], observe="200ms")
    assert queue_of(state, 0, "unexpected", "tag") == [(tag,) for tag in range(1024)]
    assert absence_of(state, 0, "unexpected")["partial"]
    assert queue_of(state, 1, "unexpected") == [(0, 7, 4, "last\033[2J")]
    assert sorted((call["peer"], call["tag"]) for call in state["calls"] if call["rank"] == 1) == [
        (0, 5001), (0, 5002)]


def test_no_receive_is_invented_in_ranks_that_move_while_they_are_read(host, jobs):
    mpi = get_mpi("mvapich")
    job = jobs.start(mpi, mpi.compile("field.c"), "halo", ranks=4)
    states = [read_state(host, job, [], observe="200ms") for _ in range(6)]
    receives = [row for state in states for row in state["queues"] if row["queue"] == "receive"]
    assert {row["tag"] for row in receives} - {None} == {1, 2}
    assert {row["bytes"] for row in receives} <= {None, 64}


def test_a_napping_poller_is_seen_behind_a_pool_of_idle_threads(host, jobs, mpich):
    job = start_corner(jobs, mpich, "pool")
    state = read_state(host, job, [0, 1])
    for rank in 0, 1:
        check_call(state, rank, "MPI_Iprobe", tag=10, progress="polling")


def test_a_rank_in_init_is_on_the_world_and_has_no_queues(host, jobs, mpi):
    job = start_corner(jobs, mpi, "init")
    state = read_state(host, job, [0], observe="200ms")
    check_call(state, 0, "MPI_Init_thread", comm="MPI_COMM_WORLD", comm_members="0-1")
    assert not absence_of(state, 0, "unexpected")["partial"]
    assert "not initialised" in absence_of(state, 1, "unexpected")["reason"]


def test_a_callback_below_mpi_is_the_programs_own_code(host, jobs, mpich):
    state = read_state(host, start_corner(jobs, mpich, "callback"), [0], observe="200ms")
    assert [call["rank"] for call in state["calls"]] == [0]


def test_a_context_that_differs_between_ranks_is_unknown(host, jobs, openmpi5):
    job = start_corner(jobs, openmpi5, "from-group")
    state = read_state(host, job, [0, 1], observe="200ms")
    for rank in (0, 1):
        check_call(state, rank, "MPI_Recv", peer=1 - rank, comm_members="0-1", comm_context=None)


def test_a_blocking_call_under_ucx_has_no_request_but_is_in_its_queue(host, jobs):
    ucx = get_mpi("openmpi5-ucx")
    job = jobs.start(ucx, ucx.compile("mpi_calls.c", flags="-O2"), "wait_one", "recv", "ibarrier",
                     "listener", "listener", ranks=5)
    state = read_state(host, job, range(5), observe="200ms")
    check_call(state, 0, "MPI_Wait", peer=3, tag=17, comm="wait_one")
    check_call(state, 2, "MPI_Wait", comm="ibarrier")
    assert queue_of(state, 1, "receive") == [(3, 11, 12, "recv")]
    assert absence_of(state, 0, "receive") is None
    assert "blocking call" in absence_of(state, 1, "receive")["reason"]


def test_without_the_mpi_reader_the_world_is_still_known(host, jobs, mpich, workspace):
    prefix = workspace.stage()
    (prefix / "libexec/ranktree/ranktree-mpi-reader").unlink()
    job = jobs.start(mpich, mpich.compile("mpi_calls.c", flags="-O2"), "recv", "listener")
    state = host.run(prefix / "bin/ranktree", "queues", *job.settle().target, "--format",
                     "json").json
    check_call(state, 0, "MPI_Recv", peer=None, tag=11, comm=None)
    check_call(state, 1, "MPI_Recv", peer=0, tag=23, comm="MPI_COMM_WORLD", comm_members="0-1")
    assert "ranktree-mpi-reader" in absence_of(state, 0, "unexpected")["reason"]


def test_a_host_without_capstone_loses_only_arguments(host, jobs, openmpi4, scratch):
    for version in range(3, 7):
        (scratch / f"libcapstone.so.{version}").touch()  # found first, and cannot be loaded
    job = jobs.start(openmpi4, openmpi4.compile("mpi_calls.c", flags="-O2"), "barrier", "listener")
    state = read_state(host, job, [0, 1], observe="200ms", env={"LD_LIBRARY_PATH": scratch})
    check_call(state, 0, "MPI_Barrier", comm=None, progress="blocked")
    check_call(state, 1, "MPI_Recv", peer=0, tag=23)  # from its request
    assert "Capstone" in state["mpi"][0]["limitation"]


def test_a_job_that_is_read_while_it_runs_loses_nothing(host, jobs, mpi, scratch):
    job = start_corner(jobs, mpi, "verify", scratch / "stop")
    seen = []
    for observe in ([], ["--observe", "200ms"], [], []):
        seen += host.ranktree_json("queues", *job.target, *observe)["queues"]
    assert any(row["queue"] == "unexpected" and row["tag"] == 1 for row in seen)
    (scratch / "stop").touch()
    assert job.wait() == 0
    assert "rank 0: 0 errors" in job.stdout and "rank 1: 0 errors" in job.stdout


def read_stand_in(host, jobs, flags, argument):
    process = jobs.spawn(compile_program("stand_in_mpi.c", flags=flags), argument, on=host,
                         ready="ready")
    state = host.ranktree_json("queues", "--processes", process.settle().pid, "--observe", "200ms")
    assert process.running
    return state


def test_an_unknown_mpi_gives_what_its_code_shows(host, jobs):
    state = read_stand_in(host, jobs, "-O0", "unused")
    check_call(state, 0, "MPI_Recv", tag=77, peer=None, comm=None, progress="blocked")
    assert "family" in absence_of(state, 0, "unexpected")["reason"]


@pytest.mark.parametrize("fault", ["crash", "spin", "write"])
def test_code_from_the_job_is_confined_and_costs_one_detail(host, jobs, scratch, fault):
    file = scratch / "written"
    state = read_stand_in(host, jobs, "-O0 -DLIKE_MPICH", file if fault == "write" else fault)
    check_call(state, 0, "MPI_Recv", peer=0, tag=77, comm="MPI_COMM_WORLD", comm_members="0")
    assert "could not be followed" in absence_of(state, 0, "unexpected")["reason"]
    assert not file.exists()
