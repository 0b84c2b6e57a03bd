"""Fortran, C++ and OpenMP programs are shown under the names that their authors wrote."""

import shutil
from pathlib import Path

import pytest

from harness import compile_program, require_program
from programs_at_rest import asleep, functions


def own_frames(host, *target, options=()):
    """For each class, its frames from `main` on that are not the system's."""
    tree = host.ranktree_json("tree", *target, *options)
    return [[frame for frame in each["frames"] if not (frame["module"] or "").startswith("libc.")
             and frame["function"] != "_start"] for each in tree["classes"]]


def line_of(program, source, text):
    lines = (program.parent / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -gdwarf-4"])
def test_fortran_procedures(host, jobs, flags):
    program = compile_program("languages/values.f90", flags=flags)
    [frames] = own_frames(host, "--processes", asleep(jobs, program).pid)
    own = [frame for frame in frames if frame["module"] == "values"]
    assert functions(own) == ["main", "ocean", "drive", "solver_mod::advance",
                              "solver_mod::advance::wait_here"]
    assert own[3]["line"] == line_of(program, "values.f90", "call wait_here")
    assert own[3]["path"] == str(program.parent / "values.f90")


def test_fortran_without_debug_information(host, jobs):
    program = compile_program("languages/values.f90", flags="-O0")
    [frames] = own_frames(host, "--processes", asleep(jobs, program).pid)
    assert functions(frames)[2:5] == ["drive", "solver_mod::advance", "wait_here"]


@pytest.mark.parametrize("name", ["openmpi4", "mpich"])
def test_every_fortran_binding_is_one_frame_and_gets_a_verdict(request, host, jobs, name):
    mpi = request.getfixturevalue(name)
    job = jobs.start(mpi, mpi.compile("languages/bindings.f90"), ranks=3)
    callers = {"by_header", "exchange::by_module", "exchange::by_f08"}
    stacks = [functions(each)
              for each in own_frames(host, *job.settle().target, options=["--no-cut"])]
    assert {stack[2] for stack in stacks
            if stack[3:4] == ["MPI_Recv"] and stack.count("MPI_Recv") == 1} == callers
    diagnosis = host.ranktree_json("report", *job.target)["diagnosis"]
    assert (diagnosis["verdict"], diagnosis["suspects"]) == ("deadlock", "0-2")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names(host, jobs, compiler):
    job = asleep(jobs, compile_program("languages/names.cpp", compiler=compiler))
    [frames] = own_frames(host, "--processes", job.pid)
    main, describe, less, each, action, rest = functions(frames)
    assert (main, describe, rest) == ("main", "physics::describe", "(anonymous namespace)::rest")
    assert less.startswith("physics::Solver<std::map<int, ") and less.endswith(">::operator<")
    assert ">::each<" in each and action.endswith("::operator()") and frames[4]["inlined"]
    text = host.ranktree("tree", "--processes", job.pid).stdout
    assert "physics::Solver<...>::each<...>" in text
    assert "physics::Solver<...>::operator<::{lambda" in text


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_openmp_workers_merge_under_their_functions_name(host, jobs, compiler):
    program = compile_program("languages/regions.c", flags="-O2 -g -fopenmp", compiler=compiler)
    job = asleep(jobs, program)
    classes = host.ranktree_json("tree", "--threads", "--processes", job.pid)["classes"]
    assert sorted(each["threads"] for each in classes) == [1, 3]
    for each in classes:
        regions = [frame for frame in each["frames"] if frame.get("openmp_region")]
        assert functions(regions) == ["relax_grid"]
    assert "3 threads" in host.ranktree("tree", "--threads", "--processes", job.pid).stdout


def relax_line(host, job, **options):
    tree = host.ranktree_json("tree", "--processes", job.pid, **options)
    frames = [frame for frame in tree["classes"][0]["frames"] if frame["function"] == "relax"]
    return frames[0]["line"] if frames else None


@pytest.mark.parametrize("compiler, flags", [
    ("clang", "-O2 -g"), ("gcc", "-O2 -g -gz -no-pie"), ("gcc", "-O2 -g -flto"),
    ("gcc", "-O2 -g -gsplit-dwarf"), ("gcc", "-O2 -g -ffunction-sections -Wl,--gc-sections")])
def test_inlined_frames_in_every_kind_of_debug_information(host, jobs, compiler, flags):
    program = compile_program("languages/values.c", flags=flags, compiler=compiler)
    assert relax_line(host, asleep(jobs, program)) == line_of(program, "values.c", "    rest();")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_separate_debug_file_is_used_only_if_it_matches(host, jobs, scratch, build_id):
    flags = f"-O2 -g -Wl,--build-id={build_id}"
    built = compile_program("languages/values.c", flags=flags)
    objcopy, program, debug = require_program("objcopy"), scratch / "app", scratch / "app.debug"
    host.run(objcopy, "--only-keep-debug", built, debug)
    host.run(objcopy, "--strip-all", f"--add-gnu-debuglink={debug}", built, program)
    job = asleep(jobs, program)
    assert relax_line(host, job) == line_of(built, "values.c", "    rest();")
    other = compile_program("languages/values.c", flags=flags.replace("-O2", "-O1"))
    host.run(objcopy, "--only-keep-debug", other, debug)
    [frames] = own_frames(host, "--processes", job.pid)
    assert set(functions(frames)) == {None}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_program_keeps_its_own_lines(host, jobs, scratch, build_id):
    flags = f"-O2 -g -Wl,--build-id={build_id}"
    built, program = compile_program("languages/values.c", flags=flags), scratch / "app"
    shutil.copy(built, program)
    job = asleep(jobs, program)
    program.unlink()
    shutil.copy(compile_program("languages/values.f90", flags=flags), program)
    assert relax_line(host, job) == line_of(built, "values.c", "    rest();")


def test_system_lines_are_read_on_request(host, jobs):
    job = asleep(jobs, compile_program("languages/values.c"))

    def libc_lines(*options):
        tree = host.ranktree_json("tree", "--processes", job.pid, *options)
        frames = tree["classes"][0]["frames"]
        return [frame["line"] for frame in frames if "libc." in frame["module"]]

    assert not any(libc_lines())
    if not any(Path("/var/lib/dpkg/info").glob("libc6-dbg*.list")):
        pytest.skip("the C library's debug files (libc6-dbg) are not installed")
    assert all(libc_lines("--system-lines"))


def test_lammps(host, jobs, openmpi4, scratch):
    script = scratch / "in.melt"
    script.write_text("lattice fcc 0.8\nregion box block 0 4 0 4 0 4\ncreate_box 1 box\n"
                      "create_atoms 1 box\nmass 1 1\npair_style lj/cut 2.5\npair_coeff 1 1 1 1\n"
                      "fix 1 all nve\nthermo 100\nthermo_modify flush yes\nrun 100000000\n")
    job = jobs.start(openmpi4, require_program("lmp"), "-in", script, "-log", "none",
                     ranks=1, ready=r"\n +100 ")
    names = [name for name in functions(own_frames(host, *job.target)[0]) if name]
    assert "LAMMPS_NS::Input::file" in names and "LAMMPS_NS::Run::command" in names
    assert not any(name.startswith("_Z") or name.endswith(")") for name in names)
