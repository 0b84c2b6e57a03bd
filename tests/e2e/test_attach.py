"""Finding jobs and their ranks on one host."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from gated_jobs import Gated, errors_of, ranks_in, write_script
from harness import get_mpi, procfs, wait_until

LAUNCHERS = {"openmpi4": "openmpi4", "openmpi5": "openmpi5", "mpich": "hydra"}


@pytest.mark.sanitize
def test_a_job_is_found_with_no_argument_or_by_any_pid(cluster, jobs, mpi, scratch):
    wrapper = write_script(scratch / "wrapper", '"$@" | cat')
    gated = Gated(jobs, mpi, "child", ranks=3, wrapper=[wrapper])
    wrapper_pid = procfs.inner_pid(procfs.parent(gated.job.ranks[1].outer_pid))
    for target in ([], gated.target, [gated.job.pid], [gated.places[2][2]], [wrapper_pid]):
        tree = cluster.login.ranktree_json("tree", *target)
        gated.check_tree(tree, launcher=LAUNCHERS[mpi.name], via="local")
    [listed] = cluster.login.ranktree_json("jobs")["jobs"]
    assert listed.pop("age_seconds") >= 0
    assert listed == {"id": str(gated.job.pid), "name": "gated", "launcher": LAUNCHERS[mpi.name],
                      "size": 3, "hosts": "login", "arguments": f"--pid {gated.job.pid}"}
    gated.finish()


def test_two_jobs_are_offered_and_never_mixed(cluster, jobs, mpi):
    first, second = Gated(jobs, mpi), Gated(jobs, mpi)
    choice = cluster.login.ranktree("tree", expect=2)
    listing = cluster.login.ranktree("jobs").stdout
    assert listing.split()[:6] == ["ID", "NAME", "LAUNCHER", "RANKS", "HOSTS", "AGE"]
    for gated in (first, second):
        assert f"--pid {gated.job.pid}" in choice.stdout + choice.stderr
        assert f"\n{gated.job.pid} " in listing
        gated.check_tree(cluster.login.ranktree_json("tree", *gated.target))


def test_the_programs_of_an_mpmd_job_are_one_job(host, jobs, mpi, scratch):
    other = shutil.copy(mpi.compile("gated.c"), scratch / "other")
    gate = scratch / "gate"
    job = jobs.start(mpi, mpi.compile("gated.c"), gate, ":", "-n", "2", other, gate, ranks=1)
    tree = host.ranktree_json("tree", *job.target)
    assert [row["pid"] for row in tree["ranks"]] == [rank.pid for rank in job.ranks]
    assert ranks_in(tree, "main") == [0, 1, 2]


def test_ranks_that_hide_their_identity_are_still_rows(cluster, jobs, mpi, scratch):
    wrapper = write_script(scratch / "wrapper", '"$@"; exit')
    for hidden, wrappers in (([1, 2], []), ([0, 1, 2], []), ([1], [wrapper])):
        gated = Gated(jobs, mpi, "hidden", *hidden, ranks=3, wrapper=wrappers)
        tree = cluster.login.ranktree_json("tree", *gated.target, expect=3)
        assert [(row["rank"], row["host"], row["pid"]) for row in tree["ranks"]] == gated.places
        assert list(errors_of(tree)) == hidden
        assert all("dumpable" in error for error in errors_of(tree).values())


def test_a_dead_rank_is_a_row_and_its_child_is_not_taken_for_it(host, jobs, mpich):
    gated = Gated(jobs, mpich, "child", ranks=3)
    victim = gated.job.ranks[1]
    proxy = procfs.parent(victim.outer_pid)
    os.kill(proxy, signal.SIGSTOP)  # or Hydra would end the job at once
    victim.signal(signal.SIGKILL)
    wait_until(lambda: victim.state == "Z", "the rank to die")
    tree = host.ranktree_json("tree", *gated.target, expect=3)
    gated.check_tree(tree, unread=[1])
    assert tree["ranks"][1]["pid"] == victim.pid


def test_ranks_are_found_after_their_launcher_has_died(cluster, jobs, mpich):
    both = [Gated(jobs, mpich), Gated(jobs, mpich)]
    for gated in both:
        proxy = procfs.parent(gated.job.ranks[0].outer_pid)
        os.kill(proxy, signal.SIGSTOP)
        gated.job.signal(signal.SIGKILL)
        os.kill(proxy, signal.SIGKILL)
        wait_until(lambda: not procfs.is_alive(proxy), "the proxy to die")
    for gated in both:
        gated.check_tree(cluster.login.ranktree_json("tree", gated.places[1][2]))


def test_ranks_in_another_mount_namespace_get_their_lines(host, jobs, openmpi4, scratch):
    """As under Apptainer, the program's path means nothing outside the rank."""
    inside = scratch / "inside"
    inside.mkdir()
    enter = write_script(scratch / "enter", f"""exec unshare --map-current-user --keep-caps \\
        --mount sh -c 'mount -t tmpfs tmpfs {inside} && cp "$0" {inside}/app &&
        exec {inside}/app "$@"' "$@" """)
    gated = Gated(jobs, openmpi4, wrapper=[enter], env={"OMPI_MCA_btl": "self,tcp"})
    assert not list(inside.iterdir())
    tree = host.ranktree_json("tree", *gated.target, "--detail", "line")
    gated.check_tree(tree)
    main = next(frame for frame in tree["classes"][0]["frames"] if frame["function"] == "main")
    assert main["file"].endswith("gated.c") and main["line"] > 0


def test_processes_are_numbered_as_given(host, jobs):
    first, second = jobs.spawn("sleep", "600"), jobs.spawn("sleep", "600")
    tree = host.ranktree_json("tree", "--processes", f"{second.pid},{first.pid},4194303", expect=3)
    assert [row["pid"] for row in tree["ranks"]] == [second.pid, first.pid, 4194303]
    assert list(errors_of(tree)) == [2]
    assert "--processes" in host.ranktree("tree", first.pid, expect=1).stderr


@pytest.mark.parametrize("words, status, advice", [
    ([], 1, "--hosts HOST"),
    (["--pid", "4194303"], 1, "no process 4194303"),
    (["--pid", "1"], 1, "another user"),
    (["--pid", "12x"], 2, "HOST:PID"),
    (["--pid=-oProxyCommand=x:1"], 2, "not a host name"),
    (["--processes", "a;b:1"], 2, "not a host name"),
    (["--processes", "7,7"], 2, "twice"),
    (["--job=7;x"], 2, "not a job id"),
    (["--user", "root"], 1, "only root"),
    (["--user", "no-such-user"], 2, "no user"),
])
def test_a_target_that_leads_nowhere_says_what_to_try(cluster, words, status, advice):
    assert advice in cluster.login.ranktree("tree", *words, expect=status).stderr


def test_with_no_job_the_list_is_empty_and_says_where_it_looked(cluster):
    result = cluster.login.ranktree("jobs", "--format", "json")
    assert result.json["jobs"] == []
    assert "on login" in result.stderr


def test_root_becomes_the_owner_first(cluster, jobs, mpich, ranktree, scratch):
    gated = Gated(jobs, mpich)
    agent = ranktree.parent.parent / "libexec/ranktree/ranktree-agent"
    spy = write_script(scratch / "agent", f'id -un >>{scratch}/users; exec {agent}')
    models = cluster.login.home / ".STATview_models.conf"
    models.write_text("[Broken]\nregex: (\n")
    try:
        for target in (["--user", "tester"], gated.target,
                       ["--processes", ",".join(str(pid) for _, _, pid in gated.places)]):
            result = cluster.login.ranktree("tree", *target, "--agent", spy, "--format", "json",
                                            user="root")
            gated.check_tree(result.json)
            assert result.stderr == ""
    finally:
        models.unlink()
    assert (scratch / "users").read_text() == "tester\n" * 3


def test_ranks_that_have_ended_are_known_although_only_some_are_reaped(host, jobs):
    mpi = get_mpi("mpich5-ofi")  # here MPI_Finalize waits for nobody
    job = jobs.start(mpi, mpi.compile("hangs.c"), "early-finalize", ranks=3,
                     options=["-disable-auto-cleanup"])
    wait_until(lambda: len(job.ranks) == 2, "rank 0 to end")
    survivor, victim = job.ranks
    proxy = procfs.parent(victim.outer_pid)
    children = Path(f"/proc/{proxy}/task/{proxy}/children")

    def is_reaped():
        Path(f"/proc/{survivor.outer_pid}/fd/1").write_text("\n")  # Hydra reaps only when woken
        return len(children.read_text().split()) == 2
    wait_until(is_reaped, "rank 0 to be reaped")
    os.kill(proxy, signal.SIGSTOP)
    victim.signal(signal.SIGKILL)
    wait_until(lambda: victim.state == "Z", "rank 2 to die")
    rows = host.ranktree_json("tree", *job.target, expect=3)["ranks"]
    assert rows[1]["pid"] == survivor.pid
    assert "ended" in rows[0]["error"] and "ended" in rows[2]["error"]


def test_with_too_few_descriptors_the_output_is_json_or_nothing(host, jobs, ranktree):
    job = jobs.spawn("sh", "-c", "echo ready; exec sleep 600", ready="ready")
    runs = [host.run("prlimit", f"--nofile={limit}", ranktree, "tree", "--format", "json",
                     "--processes", job.pid, expect=None) for limit in range(6, 25)]
    assert {len(run.json["ranks"]) if run.stdout else None for run in runs} == {None, 1}
