"""Ranks inside Apptainer, started without root as `mpirun apptainer exec IMAGE PROGRAM`."""

import shutil

from harness import conda_environment, procfs


def test_ranks_inside_apptainer_are_found_named_and_diagnosed(host, jobs, openmpi4, scratch):
    apptainer = conda_environment("apptainer", "apptainer") / "bin/apptainer"
    for folder in ("app", "usr", "etc/alternatives", "proc", "sys", "dev", "tmp", "var/tmp"):
        (scratch / folder).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (scratch / name).symlink_to(f"usr/{name}")
    shutil.copy(openmpi4.compile("hangs.c"), scratch / "app")
    job = jobs.start(openmpi4, apptainer, "--silent", "exec", "--bind", "/usr,/etc/alternatives",
                     scratch, "/app/hangs", "ring", idle="spin",
                     env={"OMPI_MCA_btl_vader_single_copy_mechanism": "none"})
    report = host.ranktree_json("report", *job.target)
    assert (report["diagnosis"]["verdict"], report["diagnosis"]["suspects"]) == ("stalled", "1")
    assert [(call["rank"], call["peer"]) for call in report["calls"]] == [(0, 1)]
    # Only the container has the program, so these lines came through the agent.
    assert all(any(frame["function"] == "ring" and frame["line"] for frame in each["frames"])
               for each in report["classes"])
    assert [row["pid"] for row in report["ranks"]] == [
        procfs.inner_pid(rank.outer_pid) for rank in job.ranks]
