"""64-bit Arm, in an emulated machine. Each of the two boots once, and only the one with large pages
signs return addresses. Debian forbids perf to users; a test that wants it asks."""

import contextlib
import functools
import json
import re
import shutil
from dataclasses import replace

import pytest

from harness import ROOT, compile_program
from harness.arm import BUILD, ArmGuest, arm_build, arm_compile
from known_hangs import FIRST_CASES, examine, with_cause
from test_cores import crash, functions_by_ranks
from test_harm import CALLS
from test_mpi_state import check_call, queue_of
from test_print import C, printed
from test_python import python_frames
from test_recorder import recent, traffic
from test_sampler import PLACES, assert_passes_through, names_of, tree
from test_variables import C_VALUES, FORTRAN, values

pytestmark = pytest.mark.extended

HARM_TEST, CODE_TEST = "tests/test_sampler_harm", "tests/test_mpi_code"
# Its other cases demand the stack of a running thread at once, which an emulator often denies.
HARM_CASES = {"no_blocking_call_returns", "no_eintr_leaks_from_a_thread_on_its_way_to_sleep",
              "a_stop_in_a_call_is_hidden_and_a_signal_meanwhile_is_not",
              "killing_the_sampler_at_any_instant_leaves_the_process_running",
              "a_stopped_process_stays_stopped", "disk_sleep_gives_a_stack_and_wakes_freely",
              "breakpoints_still_count_after_a_stop_among_their_hits",
              "without_perf_a_thread_that_is_much_in_the_kernel_is_left_alone"}

with_large_pages = pytest.mark.parametrize("guest", ["16k"], indirect=True)


@pytest.fixture(scope="module")
def boot(workspace):
    arm_build("all", f"{BUILD.name}/{HARM_TEST}", f"{BUILD.name}/{CODE_TEST}")
    with contextlib.ExitStack() as stack:
        yield functools.cache(
            lambda pages: stack.enter_context(contextlib.closing(ArmGuest(workspace, pages))))


@pytest.fixture
def guest(request, boot):
    guest = boot(getattr(request, "param", "4k"))
    allow_perf(guest, False)
    yield guest
    guest.end_jobs()


def allow_perf(guest, allowed):
    guest.run("sysctl", f"kernel.perf_event_paranoid={2 if allowed else 3}", user="root")


def pids(*jobs):
    return ["--processes", ",".join(str(job.pid) for job in jobs)]


def test_the_sampler_does_no_harm(guest, scratch):
    allow_perf(guest, True)
    done = guest.run(shutil.copy(BUILD / HARM_TEST, scratch), expect=None)
    assert HARM_CASES <= set(re.findall(r"OK \] (\w+)", done.stdout)), done.stderr


# The second kernel allows perf, and so breakpoints.
@pytest.mark.parametrize("guest, name", [*(("4k", name) for name in FIRST_CASES),
                                         ("16k", "tag-mismatch"), ("16k", "healthy")],
                         indirect=["guest"])
def test_known_hangs(guest, scratch, name):
    case = with_cause(FIRST_CASES[name])
    # That function calls a leaf, and is itself called through a pointer, so the stack lacks it.
    case = replace(case, says=case.says.replace(" in disk_sleep", " in main"))
    # Without perf, seven ranks that compute on one emulated core are never safe to stop.
    allow_perf(guest, guest.pages == "16k" or name == "long-tasks")
    job = guest.mpirun(case.ranks, arm_compile("hangs.c", mpi=True), name, cwd=scratch)
    examine(guest, job, case, scratch / "saved")


@pytest.mark.parametrize("guest, flags", [("4k", "-O0 -g"), ("16k", "-O2 -g")], indirect=["guest"])
def test_stacks_reach_main_from_hard_places(guest, flags):
    allow_perf(guest, True)
    program = arm_compile("stacks.c", flags=flags)
    jobs = [guest.spawn(program, place) for place in PLACES]
    guest.settle()
    result = tree(guest, *jobs)
    for rank, expected in enumerate(PLACES.values()):
        expected = [name.replace("epoll_wait", "epoll_pwait") for name in expected]
        assert_passes_through(names_of(result, rank), ["_start", "main", *expected])


def test_the_caller_of_a_leaf_is_found_without_the_link_register(guest):
    job = guest.spawn(arm_compile("stacks.c"), "above_a_leaf").settle()
    assert names_of(tree(guest, job))[-4:] == ["main", "above_a_leaf", "wait_in_a_leaf", "syscall"]


@with_large_pages
def test_frame_records_lead_through_code_without_tables(guest):
    flags = "-O1 -fno-asynchronous-unwind-tables -fno-unwind-tables -no-pie"
    program = arm_compile("no_tables.c", flags=flags)
    jobs = guest.spawn(program), guest.spawn(program, "generated")
    guest.settle()
    result = tree(guest, *jobs)
    assert_passes_through(names_of(result, 0), ["_start", "main", "outer", "inner", "rest"])
    assert_passes_through(names_of(result, 1), ["main", "generated", "julia_solve", "rest"])


def test_variables(guest):
    c = guest.spawn(arm_compile("languages/values.c", flags="-O0 -g"), 2)
    fortran = guest.spawn(arm_compile("languages/values.f90", flags="-O0 -g"))
    guest.settle()
    assert values(guest, c)["kinds"] == C_VALUES
    assert FORTRAN.items() <= values(guest, fortran)["solver_mod::advance"].items()


def test_print(guest):
    library = arm_compile("languages/steps_library.c", name="libsteps.so",
                          flags="-O2 -g -shared -fPIC")
    job = guest.spawn(arm_compile("languages/steps.c", flags=f"-O2 -g {library}"), 2)
    guest.settle()
    # The type of the one left out is defined in the library alone.
    expected = {case[0]: {case[1]: "0"} for case in C if case[0] != "opaque->step"}
    assert printed(guest, expected, *pids(job)) == expected


def test_python_frames_are_those_of_the_traceback(guest, scratch):
    script = shutil.copy(ROOT / "tests/programs/languages/frames.py", scratch)
    job = guest.spawn("python3", script, ready=r"\]\n.*\]\n")
    guest.settle()
    expected = sorted(json.loads(line) for line in job.stdout.splitlines())
    for options in [], ["--no-stop"], ["--locals"]:
        classes = guest.ranktree_json("tree", "--threads", "--detail", "line", *pids(job),
                                      *options)["classes"]
        assert sorted(python_frames(each["frames"]) for each in classes) == expected


@with_large_pages
def test_a_core_is_read_on_its_own_processor_only(guest, host, scratch):
    guest.run("sh", "-c", 'ulimit -c unlimited; "$0" crash', arm_compile("stacks.c"), cwd=scratch,
              env={"PMI_RANK": "5"}, expect=139)
    (core,) = scratch.glob("core*")
    guest.run("chmod", "a+r", core)
    assert functions_by_ranks(guest.ranktree_json("tree", core))["5"][-1] == "crash_in_worker"
    assert "of an aarch64 process" in host.ranktree("tree", core, expect=1).stderr
    core.unlink()
    other = crash(host, scratch, compile_program("stacks.c"), {})
    assert "of an x86-64 process" in guest.ranktree("tree", other, expect=1).stderr


def test_sessions_from_x86_64_read_the_same(guest, host, scratch):
    for frozen in (ROOT / "tests/data/frozen").glob("*.ranktree"):
        session = shutil.copy(frozen, scratch)
        assert guest.ranktree_json("report", session) == host.ranktree_json("report", session)


def record(guest, ranks, *argv):
    return guest.mpirun(ranks, *argv, prefix=[guest.prefix / "bin/ranktree", "run", "--timeout",
                                              "5m", "--record", "--"]).settle()


@with_large_pages
def test_the_recorder_and_the_queues(guest):
    job = record(guest, 3, arm_compile("recorded.c", mpi=True), "waitall")
    report = guest.ranktree_json("report", *job.target)
    assert (report["diagnosis"]["verdict"], report["diagnosis"]["suspects"]) == ("deadlock", "0,2")
    assert [(q["peer"], q["tag"], q["comm"]) for q in report["queues"]
            if q["rank"] == 0 and q["queue"] == "receive"] == [(2, 21, "reversed")]
    assert (0, 1, 6, 40) in traffic(report)
    assert recent(report, 0)[-1]["function"] == "hang_in_waitall"


def test_recorded_fortran_calls_have_their_own_sites(guest):
    job = record(guest, 2, arm_compile("recorded.F90", flags="-O1 -g -DF08", mpi=True))
    report = guest.ranktree_json("queues", *job.target)
    sends = [call for call in recent(report, 0) if call["call"] == "MPI_Send"]
    assert [(c["times"], c["function"], c["line"]) for c in sends] == [(5, "recorded", 14)]


@pytest.mark.parametrize("perf", [True, False], ids=["perf", "no-perf"])
def test_no_call_is_disturbed(guest, scratch, perf):
    allow_perf(guest, perf)
    for calls in CALLS[:4], CALLS[4:]:
        stop = scratch / calls[0]
        jobs = [guest.spawn(arm_compile("exact.c"), call, stop, 2000, 1 << 20) for call in calls]
        for words in ["watch", "--samples", "10"], ["tree", "--locals", "--samples", "3"]:
            guest.ranktree(*words, *pids(*jobs), "--interval", "1ms", expect=(0, 3))
        stop.touch()
        for job in jobs:
            guest.run("tail", "-s", "0.1", f"--pid={job.pid}", "-f", "/dev/null")
            assert "\n0 of " in job.stdout


def test_code_that_is_written_to_trap_the_analyses(guest, scratch):
    guest.run(shutil.copy(BUILD / CODE_TEST, scratch))


def test_arguments_of_a_stripped_program(guest):
    cases = "recv ssend sendrecv probe bcast slow_probe_loop listener listener".split()
    job = guest.mpirun(len(cases), arm_compile("mpi_calls.c", flags="-O2 -s", mpi=True), *cases)
    state = guest.ranktree_json("queues", *job.settle().target, "--observe", "5s")
    check_call(state, 0, "MPI_Recv", peer=6, tag=11, bytes=12, comm="recv")
    check_call(state, 1, "MPI_Ssend", peer=6, tag=13, bytes=8, comm="ssend")
    check_call(state, 2, "MPI_Sendrecv", peer=7, tag=14, source=6, source_tag=15)
    check_call(state, 3, "MPI_Probe", peer=6, tag=16, comm="probe")
    check_call(state, 4, "MPI_Bcast", root=6, comm="bcast")
    check_call(state, 5, "MPI_Iprobe", comm="slow_probe_loop", progress="polling")


def test_arguments_in_fortran(guest):
    allow_perf(guest, True)
    job = guest.mpirun(6, arm_compile("mpi_calls.F90", flags="-O2 -DF08", mpi=True))
    state = guest.ranktree_json("queues", *job.settle().target, "--observe", "5s")
    check_call(state, 0, "MPI_Recv", peer=4, tag=31, bytes=12, comm="reversed")
    check_call(state, 1, "MPI_Ssend", peer=3, tag=32, comm="reversed")
    check_call(state, 2, "MPI_Bcast", root=4, comm="reversed")
    check_call(state, 3, "MPI_Allreduce", comm="other", comm_members="0-5")
    check_call(state, 5, "MPI_Test", progress="polling", tag=35)
    assert queue_of(state, 4, "receive", "peer", "tag", "awaited") == [(2, 34, True), (3, 33, True)]
