"""What sites forbid, on Debian's own kernel. The tests share one boot, and Yama cannot come down
from 3, so their order matters."""

import contextlib
import shlex

import pytest

from gated_jobs import errors_of, ranks_in
from harness import Guest, compile_program

PATIENT = ["--timeout", "5m"]


@pytest.fixture(scope="module")
def ring(openmpi4):
    """A job whose rank 0 waits for rank 1. Over TCP, Open MPI does not itself invite tracers."""
    nap = compile_program("nap.c", flags="-O2 -g -shared -fPIC", name="nap.so")
    settings = {"pml": "ob1", "btl": "self,tcp", "btl_tcp_if_include": "lo", "osc": "pt2pt",
                "plm": "isolated", "mpi_yield_when_idle": "1"}
    return ["env", "HWLOC_PLUGINS_PATH=", *(f"OMPI_MCA_{k}={v}" for k, v in settings.items()),
            *openmpi4.launch_words(2, [], {"LD_PRELOAD": nap}), openmpi4.compile("hangs.c"), "ring"]


@pytest.fixture(scope="module")
def guest(workspace, ring):
    with contextlib.closing(Guest(workspace)) as guest:
        guest.run("mount", "-o", "remount,hidepid=2", "/proc", user="root")
        yield guest


@pytest.fixture(scope="module")
def mpirun(guest, ring):
    return guest.start(*ring)


def set_yama(guest, scope):
    guest.run("sysctl", f"kernel.yama.ptrace_scope={scope}", user="root")


def check_diagnosis(guest):
    """On a busy machine, the emulated one takes too few snapshots in a second."""
    report = guest.ranktree_json("report", "--observe", "4s", *PATIENT)
    diagnosis = report["diagnosis"]
    assert (diagnosis["verdict"], diagnosis["suspects"]) == ("stalled", "1"), diagnosis
    assert ranks_in(report, "ring") == [0, 1]
    return report


def next_after_refusal(guest, scope):
    set_yama(guest, scope)
    report = guest.ranktree("report", *PATIENT, expect=3).stdout
    assert report.startswith("UNKNOWN") and f"ptrace_scope is {scope}" in " ".join(report.split())
    [command] = [line for line in report.splitlines() if line.startswith("Next: ")]
    return shlex.split(command)[1:]


def test_a_hang_is_diagnosed_without_perf_and_with_hidepid(guest, mpirun):
    release = guest.run("uname", "-r").stdout.split(".")
    assert (int(release[0]), int(release[1])) < (6, 11), "this kernel has PROCMAP_QUERY"
    assert int(guest.run("sysctl", "-n", "kernel.perf_event_paranoid").stdout) > 2
    guest.run("test", "-e", "/proc/1", expect=1)
    report = check_diagnosis(guest)
    assert [call["peer"] for call in report["calls"]] == [1]


def test_a_process_that_hidepid_hides_is_not_called_gone(guest):
    wait = ["--clear-groups", "sh", "-c", "echo ready; exec sleep 1h"]
    ours = guest.start("setpriv", "--reuid=tester", "--regid=77", *wait, user="root")
    theirs = guest.start("setpriv", "--reuid=77", "--regid=77", *wait, user="root")
    errors = errors_of(guest.ranktree_json("tree", "--processes", f"{ours},{theirs}", *PATIENT,
                                           expect=3))
    assert "hidepid" in errors[0] and "another group" in errors[0]
    assert "another user" in errors[1]


def test_at_yama_1_the_report_advises_run_and_that_works(guest, mpirun, ring, ranktree):
    assert next_after_refusal(guest, 1)[:3] == ["ranktree", "run", "--"]
    guest.run("sh", "-c", f"kill {mpirun}; tail -s 0.1 --pid={mpirun} -f /dev/null")
    guest.start(ranktree, "run", *PATIENT, "--", *ring)
    check_diagnosis(guest)


@pytest.mark.parametrize("scope", [2, 3])
def test_above_yama_1_the_report_advises_what_still_works(guest, scope):
    command = next_after_refusal(guest, scope)
    assert command[:2] == ["ranktree", "procs"]
    ranks = guest.ranktree_json(*command[1:], *PATIENT, expect=3)["ranks"]
    assert len(ranks) == 2 and ranks[1]["state"] == "S"
