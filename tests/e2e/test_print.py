"""--print: one variable by its name, against gdb on the same processes, and merged over ranks."""

import re

import pytest

from harness import compile_program, require_program
from programs_at_rest import asleep


def printed(host, names, *target, **options):
    """By name, the ranks of each value."""
    words = [word for name in names for word in ("--print", name)]
    tree = host.ranktree_json("tree", *words, *target, **options)
    return {each["name"]: {value["value"]: value["ranks"] for value in each["values"]}
            for each in tree["values"]}


def start(jobs, program, count=4):
    pids = [asleep(jobs, program, rank).pid for rank in range(count)]
    return ["--processes", ",".join(map(str, pids))], pids


def gdb_prints(host, pid, function, expressions):
    commands = [word for each in expressions for word in ("-ex", f"print {each}")]
    done = host.run(require_program("gdb"), "-nx", "-batch", "-iex",
                    "set debug-file-directory /none", "-p", pid,
                    "-ex", f"frame function {function}", *commands, expect=None)
    found = re.findall(r"^\$\d+ = (.*)", done.stdout, re.M)
    assert len(found) == len(expressions), done.stderr
    return [each.lower().replace("<optimized out>", "optimised out") for each in found]


def c_program(flags, compiler="gcc"):
    return compile_program("languages/steps.c", "languages/steps_library.c", flags=flags,
                           compiler=compiler)


def fortran_program(flags):
    return compile_program("languages/steps_modules.f90", "languages/steps.f90",
                           flags=f"{flags} -fopenmp")


# Each name, its value on rank 2, and gdb's spelling where that differs.
C = [("global_step", "141"), ("file_step", "241"), ("steps.c::file_step", "241", "file_step"),
     ("thread_step", "341"), ("the_domain.clock.cycle", "441"), ("table[1][2]", "6"),
     ("p->n[2]", "41"), ("p->clock.time", "20.5"), ("p->next->clock.cycle", "441"),
     ("p->level", "5"), ("p->cells", "42"), ("main::step", "41"), ("main::values[3]", "41"),
     ("*main::values", "0"), ("calls", "3"), ("depth", "3"), ("main::depth", "100"),
     ("opaque->step", "541"), ("library_step", "641"), ("private_step", "741"),
     ("library_thread_step", "841")]
CXX = [("domain.m_cycle", "41", "this->m_cycle"), ("m_cycle", "41"), ("this->shadowed", "2"),
       ("domain.counts[2]", "41", "counts._M_impl._M_start[2]"), ("n[1]", "42", "n._M_elems[1]"),
       ("local.owned->m_cycle", "43", "(*(physics::Base **)&owned)->m_cycle"),
       ("shared->m_cycle", "44", "shared._M_ptr->m_cycle"), ("ticks", "45", "ticks._M_i"),
       ("physics::step", "141"), ("thread_step", "241", "physics::thread_step"),
       ("Domain::instances", "341", "physics::Domain::instances"),
       ("hidden_step", "441", "'(anonymous namespace)::hidden_step'")]
FORTRAN = [("istep", "41", "control::istep"), ("Control::ISTEP", "41", "control::istep"),
           ("converged", ".false.", "control::converged"),
           ("thread_step", "141", "control::thread_step"), ("ncycle", "241"),
           ("timing::ncycle", "241", "ncycle"), ("grid%step", "341", "grids::grid%base_t%step"),
           ("grid%n(2)", "41", "grids::grid%n(2)"),
           ("grid%field(2,0)", "20.5", "grids::grid%field(2,0)"),
           ("grid%coarse%step", "441", "grids::grid%coarse%step"),
           ("levels(3)%step", "541", "grids::levels(3)%step"),
           ("this%step", "341", "this%_data%base_t%step")]


def check(host, jobs, program, function, cases):
    job = asleep(jobs, program, 2)
    found = printed(host, [case[0] for case in cases], "--processes", job.pid)
    ours = [next(iter(found[case[0]])) for case in cases]
    assert ours == [case[1] for case in cases]
    spellings = [case[2] if case[2:] else case[0] for case in cases]
    assert ours == gdb_prints(host, job.pid, function, spellings)


def extended(*values):
    return pytest.param(*values, marks=pytest.mark.extended)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0 -g"), pytest.param("gcc", "-O2 -g", marks=pytest.mark.sanitize),
    extended("gcc", "-O2 -gdwarf-4"),
    extended("gcc", "-O0 -g -flto"), extended("clang", "-O0 -g")])
def test_c(host, jobs, compiler, flags):
    check(host, jobs, c_program(flags, compiler), "rest", C)


@pytest.mark.extended
def test_split_dwarf_whose_thread_locals_gdb_cannot_read(host, jobs):
    job = asleep(jobs, c_program("-O0 -g -gsplit-dwarf"), 2)
    assert printed(host, [case[0] for case in C], "--processes", job.pid) == {
        case[0]: {case[1]: "0"} for case in C}


@pytest.mark.parametrize("flags", [pytest.param("-O0 -g", marks=pytest.mark.sanitize),
                                   extended("-O2 -g")])
def test_cxx(host, jobs, flags):
    check(host, jobs, compile_program("languages/steps.cpp", flags=flags),
          "physics::Domain::advance", CXX)


@pytest.mark.parametrize("flags", ["-O0 -g", pytest.param("-O2 -g", marks=pytest.mark.sanitize)])
def test_fortran(host, jobs, flags):
    check(host, jobs, fortran_program(flags), "rest", FORTRAN)


@pytest.mark.parametrize("model", ["global-dynamic", extended("initial-exec")])
def test_a_library_that_is_not_on_the_path(host, jobs, model):
    library = compile_program("languages/steps_library.c", name="libsteps.so",
                              flags=f"-O2 -g -shared -fPIC -ftls-model={model}")
    program = compile_program("languages/steps.c", flags=f"-O0 -g {library}")
    check(host, jobs, program, "rest", C[-3:])


def test_values_are_merged_and_saved(host, jobs, scratch):
    target, _ = start(jobs, c_program("-O0 -g"))
    saved = scratch / "steps.ranktree"
    text = host.ranktree("tree", "--print", "p->clock.time", "--print", "depth", "--print",
                         "the_domain.clock.*", *target, "--save", saved).stdout
    assert text.endswith("\np->clock.time = 20.5 [2], 21 [0-1,3]  (in rest)\n"
                         "depth = 3 [0-3]  (in rest; there is also main::depth)\n"
                         "the_domain.clock.cycle = 441 [2], 442 [0-1,3]  (global)\n"
                         "the_domain.clock.time = 0 [0-3]  (global)\n")
    # A saved report also has the counters, which nobody had to ask for.
    assert printed(host, ["p->clock.time", "file_step"], saved, "--ranks", "1-2") == {
        "p->clock.time": {"21": "1", "20.5": "2"}, "file_step": {"242": "1", "241": "2"}}
    assert "--save while the job runs" in host.ranktree("tree", "--print", "table", saved,
                                                        expect=2).stderr


def test_what_cannot_be_printed_says_why(host, jobs):
    target, _ = start(jobs, c_program("-O0 -g"), 1)
    errors = host.ranktree("tree", "--print", "stpe", "--print", "p->clock.cycel", "--print",
                           "rest::step", "--print", "level", *target, expect=2).stderr
    assert "--print stpe: no variable has this name; did you mean step or opaque->step?" in errors
    assert "p->clock has no such member; did you mean p->clock.cycle?" in errors
    assert "did you mean main::step" in errors
    assert "--print level: no variable has this name; did you mean " in errors
    assert "p->level" in errors
    assert printed(host, ["table[2]", "table[1]", "p->next->next->n", "step[0]"], *target) == {
        "table[2]": {"index out of bounds": "0"}, "table[1]": {"{4, 5, 6}": "0"},
        "p->next->next->n": {"null pointer": "0"},
        "step[0]": {"not an array of that many dimensions": "0"}}
    assert "does not name a variable" in host.ranktree("tree", "--print", "a[i]", *target,
                                                       expect=2).stderr


def test_a_core_file(host, jobs, scratch):
    job = asleep(jobs, c_program("-O2 -g"), 2)
    host.run(require_program("gcore"), "-o", scratch / "core", job.pid)
    assert printed(host, ["global_step", "thread_step"], scratch / f"core.{job.pid}") == {
        "global_step": {"141": "0"}, "thread_step": {"341": "0"}}
