"""The screen on running jobs."""

import os
import re
import signal

import pytest

from harness import procfs, require_program, wait_until


def cursor_on(text):
    return re.compile(rf"^>.*{re.escape(text)}", re.M)


def stopped(job):
    return [rank.state in "tT" for rank in job.ranks]


def released(job):
    return not any(stopped(job)) and not any(rank.tracer for rank in job.ranks)


@pytest.fixture(scope="module")
def ring(module_jobs, openmpi4):
    return module_jobs.start(openmpi4, openmpi4.compile("hangs.c", flags="-O0 -g"), "ring", ranks=3)


def pause(screen, job):
    screen.wait_for("wait_for_licence")
    screen.keys("P")
    screen.wait_for("(y/n)")
    screen.keys("y")
    screen.wait_for("PAUSED")
    wait_until(lambda: all(stopped(job)), "every rank to stop")


@pytest.mark.sanitize
def test_from_the_verdict_to_a_saved_session(jobs, ranktree, ring, scratch):
    screen = jobs.screen(ranktree, *ring.target, cwd=scratch)
    screen.wait_for("STALLED")
    screen.wait_for(cursor_on("wait_for_licence"))
    screen.wait_for("sleep(60);")
    screen.keys("4")
    screen.wait_for("pending receive from rank 1, tag 11")
    screen.type("1/^main$\ni")
    screen.wait_for("argc = 2")
    screen.type("q/^ring$\nhr")
    screen.wait_for("sample 2,")
    screen.wait_for("[not moved]")
    assert cursor_on("ring").search(screen.wait_gone("observing")) and "[+" in screen.text()
    screen.type("o\n3\nR")
    screen.wait_for("samples 3-5")
    screen.type("A")
    screen.wait_for("DETACHED")
    screen.type("r")
    screen.wait_for("needs a live job")
    screen.type("A")
    screen.wait_for("samples 3-6")
    screen.type("<<<<<wsaved.ranktree\n")
    screen.wait_for("samples to saved.ranktree")
    screen.type("Q")
    assert screen.wait() == 0 and released(ring)

    screen = jobs.screen(ranktree, scratch / "saved.ranktree")
    assert cursor_on("[+").search(screen.wait_for("STALLED"))
    screen.type("<gi")
    screen.wait_for("argc = 2")


@pytest.mark.parametrize("way", ["P", "Q", "C-z", "kill", "hang up", "editor"])
def test_a_pause_is_released(host, jobs, ranktree, ring, scratch, way):
    env = {"XDG_STATE_HOME": scratch, "EDITOR": "sh -c 'read line'"}
    screen = jobs.screen(ranktree, *ring.target, env=env)
    pause(screen, ring)
    if way == "kill":
        os.kill(screen.outer_pid, signal.SIGKILL)
    elif way == "editor":
        screen.keys("v")
        screen.wait_for(re.compile(r"\* +\d+ "))
        screen.keys("e")
    elif way == "hang up":
        screen.hang_up()
    else:
        screen.keys(way)
    wait_until(lambda: released(ring), "every rank to run")
    if way == "hang up":
        path = re.compile(r"/\S+\.ranktree")
        notice = wait_until(lambda: path.search(host.ranktree("jobs", env=env).stderr),
                            "word of the rescued session")
        assert "wait_for_licence" in host.ranktree("tree", notice.group()).stdout


def test_a_pause_that_is_lost_with_its_agent_is_announced(jobs, ranktree, ring):
    screen = jobs.screen(ranktree, *ring.target)
    pause(screen, ring)
    os.kill(int(procfs.status(ring.ranks[0].tracer)["Tgid"]), signal.SIGKILL)
    assert "P resume" not in screen.wait_for("The pause has ended")
    wait_until(lambda: released(ring), "every rank to run")


def test_watching_renews_the_verdict(jobs, ranktree, openmpi4):
    job = jobs.start(openmpi4, openmpi4.compile("hangs.c"), "healthy", ranks=3)
    screen = jobs.screen(ranktree, *job.target)
    screen.wait_for("PROGRESSING")
    screen.keys("W")
    screen.wait_for("watching (W stops)")
    job.ranks[1].signal(signal.SIGSTOP)
    screen.wait_for("STALLED: 2 of 3 ranks wait for rank 1")


def test_sigterm_keeps_the_samples_of_a_job_that_has_gone(jobs, ranktree, scratch):
    job = jobs.spawn("sh", "-c", "echo ready; exec sleep 600", ready="ready")
    screen = jobs.screen(ranktree, "--processes", job.pid, env={"XDG_STATE_HOME": scratch})
    screen.wait_for("CALL PATH")
    screen.keys("A")
    screen.wait_for("DETACHED")
    job.close()
    os.kill(screen.outer_pid, signal.SIGTERM)
    screen.wait()
    assert len(list(scratch.glob("ranktree/*.ranktree"))) == 1


@pytest.mark.parametrize("key, variable, expected", [
    ("d", "RANKTREE_DDT", "--attach-mpi={pid}|--subset=0,1,2|"),
    ("dd", "RANKTREE_TOTALVIEW",
     r"-parallel_attach|yes|-pid|{pid}|-default_parallel_attach_subset=0 1 2|/"),
])
def test_stand_ins_get_the_subset(jobs, ranktree, ring, scratch, key, variable, expected):
    stand_in = scratch / "stand-in"
    stand_in.write_text(f'#!/bin/sh\nprintf "%s|" "$@" >{scratch}/arguments\n')
    stand_in.chmod(0o755)
    screen = jobs.screen(ranktree, *ring.target, env={variable: stand_in})
    screen.wait_for("wait_for_licence")
    screen.type(f"!a{key}")
    screen.wait_for("subset=0")
    assert not (scratch / "arguments").exists()
    screen.keys("Enter")
    screen.wait_for("back on the job")
    assert (scratch / "arguments").read_text().startswith(expected.format(pid=ring.pid))


def debug_the_suspect(screen, job, route):
    require_program("gdb")
    screen.wait_for(cursor_on("wait_for_licence"))
    screen.keys("!")
    assert route in screen.wait_for("gdb on rank 1")
    screen.keys("Enter")
    screen.wait_for("(gdb)")
    assert job.ranks[1].tracer
    screen.type("bt\n")
    screen.wait_for(re.compile(r"#\d+ .*wait_for_licence"))
    screen.type("detach\nquit\n")
    screen.wait_for("sample 2,")
    screen.keys("Q")
    assert screen.wait() == 0 and released(job)


QUICK_GDB = {"RANKTREE_GDB": "gdb -q -nx -iex 'set auto-solib-add off' -iex 'set pagination off' "
                             "-ex 'sharedlibrary libc.so' -p %p"}


def test_gdb_runs_on_the_ranks_host_by_ssh(cluster, jobs, ranktree, openmpi4):
    job = jobs.start(openmpi4, openmpi4.compile("hangs.c"), "ring", ranks=3,
                     hosts=cluster.nodes[:3])
    debug_the_suspect(jobs.screen(ranktree, *job.target, env=QUICK_GDB), job, "ssh")


def test_gdb_runs_on_the_ranks_host_by_srun(slurm, jobs, ranktree, openmpi4):
    job = jobs.start(openmpi4, openmpi4.compile("hangs.c"), "ring", ranks=3, hosts=slurm.nodes[:3],
                     slurm="srun")
    screen = jobs.screen(ranktree, "--job", job.slurm_id, env=QUICK_GDB, on=slurm.login)
    debug_the_suspect(screen, job, "srun")


def test_the_picker_and_the_offer_to_save(cluster, jobs, ranktree, ring, openmpi4, scratch):
    job = jobs.start(openmpi4, openmpi4.compile("hangs.c"), "pipeline", ranks=4)
    screen = jobs.screen(ranktree, cwd=scratch)
    rows = [row for row in screen.wait_for("LAUNCHER").splitlines() if "openmpi4" in row]
    assert len(rows) == 2
    screen.keys(*(["j"] if str(job.pid) in rows[1].split() else []), "Enter")
    screen.wait_for("read_checkpoint")
    job.close()
    screen.wait_for("ENDED")
    screen.keys("q")
    screen.wait_for("Save the session before quitting?")
    screen.type("y\n")
    assert screen.wait() in (0, 3)
    assert len(list(scratch.glob("hangs-*.ranktree"))) == 1
