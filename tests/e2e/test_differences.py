"""What differs about the suspect, which a report says unasked."""

import re
import shutil

import pytest

from harness import ROOT


def differences(host, *target):
    diagnosis = host.ranktree_json("report", *target)["diagnosis"]
    assert diagnosis["suspects"] == "2"
    texts = [finding["text"] for finding in diagnosis["findings"] if " = " in finding["text"]]
    return [each for text in texts
            for each in text.removeprefix("Values that differ: ").removesuffix(".").split("; ")]


@pytest.mark.parametrize("flags", [pytest.param("-O0 -g", marks=pytest.mark.sanitize),
                                   pytest.param("-O2 -g", marks=pytest.mark.extended)])
def test_c(host, jobs, openmpi4, scratch, flags):
    job = jobs.start(openmpi4, openmpi4.compile("behind.c", flags=flags), ranks=4).settle()
    expected = ["rank 2: step = 41, all others 42 (in advance)",
                "rank 2: domain->clock.cycle = 410, all others 430 (in advance)",
                "rank 2: refining = true, all others false (in behind.c)",
                "rank 2: exchanges = 41, all others 42"]
    found = differences(host, *job.target, "--save", scratch / "saved")
    if "-O2" in flags:
        assert found[0].startswith("rank 2: step = 41, all others 42")
        assert not any(name in each for each in found for name in ("late", "in_branch", "received"))
    else:
        assert found == expected
        assert differences(host, scratch / "saved") == expected
        assert differences(host, *job.target, "--no-values") == []
        assert differences(host, scratch / "saved", "--no-values") == []


@pytest.mark.parametrize("flags", [pytest.param("-O0 -g", marks=pytest.mark.extended), "-O2 -g"])
def test_fortran(host, jobs, openmpi4, flags):
    program = openmpi4.compile("languages/steps_modules.f90", "behind.f90", flags=flags)
    job = jobs.start(openmpi4, program, ranks=4).settle()
    assert differences(host, *job.target) == [
        "rank 2: istep = 41, all others 42 (in control)",
        "rank 2: ncycle = 82, all others 84 (in timing)",
        "rank 2: converged = .false., all others .true. (in control)"]


def test_python(host, jobs, openmpi4, scratch):
    script = shutil.copy(ROOT / "tests/hangs/behind.py", scratch)
    job = jobs.start(openmpi4, "/usr/bin/python3", script, ranks=4).settle()
    assert differences(host, *job.target) == [
        "rank 2: step = 41, all others 42 (in fit)",
        "rank 2: self.saving = True, all others False (in fit)"]


@pytest.mark.sanitize
def test_the_screen_unfolds_completes_traverses_and_saves(host, jobs, openmpi4, ranktree, scratch):
    job = jobs.start(openmpi4, openmpi4.compile("behind.c", flags="-O0 -g"), ranks=4).settle()
    screen = jobs.screen(ranktree, *job.target)
    screen.wait_for("STALLED")
    screen.keys("i")
    screen.wait_for(re.compile(r"Different between ranks\n +2 +step = 41\n +0-1,3 +step = 42\n"))
    screen.keys("G")
    screen.wait_for(re.compile(r"perhaps not assigned yet\n +2 +late = 7\n"))
    screen.type("/domain")
    screen.keys("Enter", "Enter")
    screen.wait_for("clock = {cycle = 410}")
    screen.keys("j", "l")
    screen.wait_for(re.compile(r"\n +2 +cycle = 410\n"))

    screen.type("=exchanegs")
    screen.keys("Enter")
    screen.wait_for("did you mean exchanges?")
    screen.type("=domain->cl\t")
    screen.wait_for("Variable: domain->clock")
    screen.type(".cycle")
    screen.keys("Enter")
    screen.wait_for(re.compile(r"\n +0-1,3 +domain->clock.cycle = 430\n"))
    assert "exchanegs" not in screen.text()
    screen.keys("b")
    screen.wait_for("Least progressed, 1 of 2: domain->clock.cycle = 410 on rank 2")
    screen.keys("b")
    screen.wait_for("Most progressed, 2 of 2: domain->clock.cycle = 430 on ranks 0-1,3")

    screen.type(f"w{scratch}/s.ranktree")
    screen.keys("Enter")
    screen.wait_for("saved 1 sample")
    assert "domain->cells = 100 [0], 101 [1], 102 [2], 103 [3]" in host.ranktree(
        "tree", "--print", "domain.*", scratch / "s.ranktree").stdout
