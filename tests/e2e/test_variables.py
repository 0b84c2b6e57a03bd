"""Parameters and locals: against gdb on the same processes, and merged over ranks."""

import json
import math
import random
import re
import shutil

import pytest

from harness import ROOT, compile_program, require_program
from programs_at_rest import asleep

GONE = "optimised out"
WORDS = {"true": 1, "false": 0, ".true.": 1, ".false.": 0, "PHASE_SOLVE": 1, "PHASE_BROKEN": -1,
         "NaN": math.nan, GONE: None}


def summaries(host, *target):
    tree = host.ranktree_json("tree", "--locals", *target)
    return {frame["function"]: {each["name"]: each["summary"] for each in frame["variables"]}
            for frame in tree["locals"]}


def values(host, job):
    """By function and name, the values of one process."""
    return {function: {name: text.removesuffix(" [0]") for name, text in variables.items()}
            for function, variables in summaries(host, "--processes", job.pid).items()}


def scalars(text):
    """The numbers that a value shows, in order; None for a part that is optimised out."""
    text = re.sub(r"\w+ = | \([\d x*]+ elements\)| '.'|\.\.\.", "", text)
    parts = [part for part in re.split(r"[{}(),]\s*", text) if part]
    return [WORDS[part] if part in WORDS else int(part, 0) if re.fullmatch(r"-?\d+|0x\w+", part)
            else float(part) for part in parts]


def same(ours, theirs):
    if isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-7) or (math.isnan(ours) and math.isnan(theirs))
    return ours == theirs


def gdb_values(host, job, scratch):
    script = shutil.copy(ROOT / "tests/programs/languages/values.gdb", scratch)
    done = host.run(require_program("gdb"), "-nx", "-batch", "-iex",
                    "set debug-file-directory /none", "-p", job.pid, "-x", script)
    return dict(json.loads(re.search(r"^FRAMES (.*)", done.stdout, re.M)[1]))


BUILDS = [pytest.param("gcc", "-O2 -gdwarf-5", marks=pytest.mark.sanitize),
          ("gcc", "-O2 -gdwarf-4"), ("gcc", "-O0 -g"),
          ("clang", "-O2 -gdwarf-5"), ("clang", "-O2 -gdwarf-4")]


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_c_values_are_gdbs(host, jobs, scratch, compiler, flags):
    job = asleep(jobs, compile_program("languages/values.c", flags=flags, compiler=compiler), "1")
    ours, theirs = values(host, job), gdb_values(host, job, scratch)
    compared = 0
    for function in ("main", "kinds", "relax"):
        assert set(ours[function]) == set(theirs[function]) - {"__vla_expr0"}
        for name, text in ours[function].items():
            if name in ("title", "label", "wild", "callback", "wave", "row"):
                continue
            for mine, other in zip(scalars(text), theirs[function][name]):
                assert (mine is None) == (other is None), (function, name, text, other)
                assert mine is None or same(mine, other), (function, name, text, other)
                compared += mine is not None
    assert compared >= 25


C_VALUES = {
    "rank": "2", "step": "42", "span": "{first = 12, second = -8}", "unused": "7",
    "huge": "{0, 0, 0, 0, 0, 0, ...} (67108864 elements)", "tiny": "-7",
    "big": "18446744073709551615", "third": "0.33333334", "residual": "0.25", "extended": "2.5",
    "wave": "(1, -2)", "converged": "false", "phase": "PHASE_BROKEN", "letter": "113 'q'",
    "title": r'"heat \"flow\"\033[2J"', "label": '"cell"', "wild": "0x10 (unreadable)",
    "none": "0x0", "callback": "&rest",
    "cell": "{id = 2, weight = 1.5, at = {x = 3, y = -4}, flag = 1, offset = -3}",
    "grid": "{1, 2, 3, 4, 5, 6} (2 x 3 elements)",
    "row": "{0.5, 1.5, 2.5, 3.5, 4.5, 5.5, ...} (42 elements)"}


def test_c_values_of_every_kind(host, jobs):
    job = asleep(jobs, compile_program("languages/values.c", flags="-O0 -g"), "2")
    assert values(host, job)["kinds"] == C_VALUES


FORTRAN = {
    "step": "41", "title": '"heat"', "field": "(1, 2, 3, 4, 5, 6) (2 x 3 elements)",
    "section": "(9, 6, 3)", "explicit": "(1, 2, 3)", "n": "3", "missing": "not present",
    "work": "(0.5, 1, 1.5, 2, 2.5, 3, ...) (1000 elements)", "unused": "not allocated",
    "nowhere": "not associated", "counter": "17", "message": '"grown heat"', "label": '"padded"',
    "converged": ".false.", "wave": "(1, -2)", "cell": "(id = 41, weight = 1.5, edges = (7, 8))"}


@pytest.mark.sanitize
@pytest.mark.parametrize("flags",
                         ["-O0 -gdwarf-5", "-O0 -gdwarf-4", "-O2 -gdwarf-5", "-O2 -gdwarf-4"])
def test_fortran_values(host, jobs, flags):
    job = asleep(jobs, compile_program("languages/values.f90", flags=flags))
    found = values(host, job)["solver_mod::advance"]
    known = {name: found[name] for name in FORTRAN if GONE not in found[name]}
    assert known == {name: FORTRAN[name] for name in known}
    assert len(known) >= (len(FORTRAN) if "-O0" in flags else 5)


@pytest.mark.sanitize
def test_cxx_values(host, jobs):
    found = values(host, asleep(jobs, compile_program("languages/names.cpp", flags="-O0 -g")))
    assert found["physics::describe"] == {
        "title": '"heat"', "step": "42", "solver": "{id = 7, tolerance = 0.5}",
        "field": "{1.5, 1.5, 1.5, 1.5, 1.5, 1.5, ...} (100 elements)"}


def test_values_merge_over_ranks_and_are_saved(host, jobs, scratch):
    program = compile_program("languages/values.c", flags="-O0 -g")
    pids = ",".join(str(asleep(jobs, program, rank).pid) for rank in range(8))
    saved = scratch / "values.ranktree"
    text = host.ranktree("tree", "--locals", "--processes", pids, "--save", saved).stdout
    assert "step = 41 [3], 42 [0-2,4-7]\n" in text
    assert "residual = NaN [1], 0.25 [0,2-7]\n" in text
    assert "rank = 0 to 7 (8 values) [0-7]\n" in text
    assert "\033" not in text
    assert "step =" not in host.ranktree("tree", "--processes", pids).stdout
    assert summaries(host, saved)["kinds"]["phase"] == "PHASE_BROKEN [2], PHASE_SOLVE [0-1,3-7]"


def test_debug_information_is_asked_only_of_the_users_own_program(host, jobs):
    own = asleep(jobs, compile_program("languages/values.c", flags="-O0"), 0)
    installed = jobs.spawn("sh", "-c", "echo ready; exec sleep 1000", ready="ready")
    for job, advises in (own, True), (installed, False):
        errors = host.ranktree("tree", "--locals", "--processes", job.pid).stderr
        assert "no variables were found" in errors and ("with -g" in errors) == advises


@pytest.mark.sanitize
@pytest.mark.parametrize("source", ["values.c", "values.f90"])
def test_damaged_debug_information_costs_no_stack(host, jobs, scratch, source):
    built = compile_program(f"languages/{source}")
    headers = host.run(require_program("readelf"), "-SW", built).stdout
    spans = [(int(start, 16), int(size, 16)) for start, size
             in re.findall(r"\.debug_(?!str|line_str)\w+ +PROGBITS +\w+ (\w+) (\w+)", headers)]
    chance = random.Random(8)
    pids = []
    for copy in range(12):
        data = bytearray(built.read_bytes())
        for start, size in chance.choices(spans, [size for _, size in spans], k=8):
            data[start + chance.randrange(size)] = chance.randrange(256)
        program = scratch / f"copy{copy}"
        program.write_bytes(data + bytes(copy))  # files of one build id and size are read once
        program.chmod(0o755)
        pids.append(str(asleep(jobs, program).pid))
    tree = host.ranktree_json("report", "--observe", "200ms", "--locals", "--print", "*",
                              "--print", "cell.*", "--print", "no_such", "--processes",
                              ",".join(pids), expect=2)
    assert [rank["error"] for rank in tree["ranks"]] == [None] * len(pids)
    assert tree["locals"]
