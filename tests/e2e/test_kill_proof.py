"""--kill ends a job only on proof that nothing in it changes, and then it does end it."""

import re

import pytest
from harness import MPI_NAMES, compile_program, get_mpi, wait_until

# A hang is ended after about six such observations, and a large one after ten.
GUARD = ["--hang-after", "600ms", "--observe", "250ms", "--grace", "3s", "--kill",
         "--interval", "1h"]
OBSERVATIONS = "14"
NO_PERF = {"RANKTREE_NO_PERF": "1"}

# What one report says of rank 1; None where only the proof for a kill can tell.
ALIVE = {
    "attribute-callback": "computing in compute .*called back from inside MPI_Comm_delete_attr",
    "user-operation": "computing in compute .*called back from inside MPI_Reduce",
    "wrapper": "is at work, computing",
    "long-double": "computing in long_double .*registers change",
    "heap-naps": "data in memory changes",
    "static-naps": "data in memory changes",
    "stack-naps": "data in memory changes",
    "library-naps": "data in memory changes",
    "unix-download": "data is being read",
    "tcp-download": "data is being read",
    "polled-download": None,
    "large-heap-naps": None,
    "mapped-file-naps": None,
    "child-naps": None,
    "thread-elsewhere": None,
    "throttled": None,
}
REASONS = {
    "large-heap-naps": "the memory of rank 1 has changed",
    "mapped-file-naps": "the memory of rank 1 has changed",
    "polled-download": "may have moved data that nothing counts",
    "device-flag-naps": "the code of rank 1 may be polling a device's memory",
}
HUNG = ["flag-spin", "flag-yield", "flag-naps", "flag-short-naps", "large-flag-naps", "pipe-read",
        "socket-read", "stopped", "deadlock", "deadlock-with-thread", "flag-spin-with-thread"]


def on_each_mpi(cases, in_ci=lambda case: True):
    """CI runs a case on one MPI; the other two are extended."""
    return [pytest.param(name, case, marks=[] if (index - turn) % 3 == 0 and in_ci(case)
                         else [pytest.mark.extended])
            for index, case in enumerate(cases) for turn, name in enumerate(MPI_NAMES)]


def start(jobs, name, case, flags="-O2 -g", **options):
    mpi = get_mpi(name)
    library = compile_program("stacks_library.c", name="libsteps.so", flags="-O2 -shared -fPIC")
    return jobs.start(mpi, mpi.compile("alive.c", flags=flags), case, library, **options).settle()


def watch_and_spare(host, job, scratch, env=None):
    done = host.ranktree("watch", *job.target, *GUARD, "--samples", OBSERVATIONS, env=env,
                         cwd=scratch, expect=(0, 3))
    assert job.running and {rank.rank for rank in job.ranks} == {0, 1}
    assert "SIGTERM" not in done.stderr
    return done.stderr


@pytest.mark.parametrize("name, case", on_each_mpi(ALIVE))
def test_a_healthy_job_that_looks_dead_is_spared(host, jobs, scratch, name, case):
    job = start(jobs, name, case)
    if ALIVE[case]:
        diagnosis = host.ranktree_json("report", *job.target)["diagnosis"]
        assert (diagnosis["verdict"], diagnosis["suspects"]) == ("waiting", "1"), diagnosis
        assert re.search(ALIVE[case], diagnosis["findings"][0]["text"]), diagnosis
    # The verdict may see the sign of life, or only the proof that comes after it.
    reason = REASONS.get(case, "not proved to be hung|may not be hung after all")
    assert re.search(reason, watch_and_spare(host, job, scratch))


@pytest.mark.parametrize("name, case", on_each_mpi(ALIVE, lambda case: case == "long-double"))
def test_it_is_spared_without_perf_too(host, jobs, scratch, name, case):
    watch_and_spare(host, start(jobs, name, case), scratch, NO_PERF)


def test_what_cannot_be_checked_spares_the_job_and_is_named(host, jobs, scratch):
    job = start(jobs, "openmpi4", "device-flag-naps")
    assert REASONS["device-flag-naps"] in watch_and_spare(host, job, scratch)


@pytest.mark.parametrize("case", ["alltoallv", "gatherv", "fence"])
def test_data_on_a_slow_link_is_no_hang(cluster, jobs, scratch, case):
    with cluster.slowed("node1", "node2", rate="2mbit"):
        job = start(jobs, "mpich", case, hosts=cluster.nodes[:2], env={"UCX_TLS": "tcp,self"})
        verdict = cluster.login.ranktree_json("report", *job.target)["diagnosis"]["verdict"]
        assert verdict in ("progressing", "waiting")
        watch_and_spare(cluster.login, job, scratch)
        job.close()


def watch_and_end(host, job, scratch, env=None):
    done = host.ranktree("watch", *job.target, *GUARD, env=env, cwd=scratch, expect=4)
    assert re.search(r"warning: .*(STALLED|DEADLOCK).*SIGTERM", done.stderr, re.S)
    wait_until(lambda: not job.ranks, "the ranks to go")


@pytest.mark.sanitize
@pytest.mark.parametrize("name, case", on_each_mpi(HUNG))
def test_a_real_hang_is_ended(host, jobs, scratch, name, case):
    watch_and_end(host, start(jobs, name, case), scratch)


@pytest.mark.parametrize("name, case", on_each_mpi(HUNG, lambda case: case == "stopped"))
def test_it_is_ended_without_optimisation_too(host, jobs, scratch, name, case):
    watch_and_end(host, start(jobs, name, case, flags="-O0"), scratch)


@pytest.mark.parametrize("name, case",
                         on_each_mpi(HUNG, lambda case: case in ("flag-spin", "deadlock")))
def test_it_is_ended_without_perf_too(host, jobs, scratch, name, case):
    watch_and_end(host, start(jobs, name, case, idle="spin"), scratch, NO_PERF)


@pytest.mark.extended
@pytest.mark.parametrize("case", ["deadlock", "flag-naps"])
@pytest.mark.parametrize("name", MPI_NAMES)
def test_no_timer_of_the_library_keeps_a_hung_job_alive(cluster, jobs, scratch, name, case):
    job = start(jobs, name, case, hosts=cluster.nodes[:2])
    cluster.login.ranktree("watch", *job.target, "--hang-after", "65s", "--kill", cwd=scratch,
                           expect=4, timeout=170)
