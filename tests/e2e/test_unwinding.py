"""Stacks through code that has no unwind tables, or that a process has generated."""
import re

import pytest

from harness import compile_program, conda_environment, procfs, require_program, wait_until

NO_TABLES = "-O1 -fno-asynchronous-unwind-tables -fno-unwind-tables -no-pie"


def start(jobs, *arguments, flags="-s -fno-omit-frame-pointer"):
    program = compile_program("no_tables.c", flags=f"{NO_TABLES} {flags}")
    process = jobs.spawn(program, *arguments, ready="ready")
    wait_until(lambda: procfs.state(process.outer_pid) == "S", "the process to sleep")
    return process


def classes(host, *processes, detail="offset", env=None):
    pids = ",".join(str(process.pid) for process in processes)
    return host.ranktree_json("tree", "--no-cut", "--detail", detail, "--processes", pids,
                              env=env)["classes"]


def own_addresses(frames):
    return [int(frame["offset"], 16) for frame in frames if frame["module"] == "no_tables"]


def test_libunwind_finds_the_frames_that_gdb_finds(host, jobs):
    process = start(jobs)
    (found,) = classes(host, process)
    with_symbols = start(jobs, flags="-fno-omit-frame-pointer")  # gdb needs them
    gdb = host.run(require_program("gdb"), "-batch", "-p", str(with_symbols.pid), "-ex",
                   "set backtrace past-main", "-ex", "bt").stdout
    expected = [int(pc, 16) for pc in re.findall(r"^#\d+ +0x(0{10}\w+) in", gdb, re.MULTILINE)]
    assert len(expected) == 5 and own_addresses(found["frames"]) == expected[::-1]
    marks = [frame.get("less_certain", False) for frame in found["frames"]]
    assert any(marks) and not marks[0] and not marks[-1]
    assert "[less certain]" in host.ranktree("tree", "--no-cut", "--processes",
                                             str(process.pid)).stdout


def test_no_frames_are_invented_without_frame_pointers(host, jobs):
    (found,) = classes(host, start(jobs, flags="-s -fomit-frame-pointer"))
    assert len(own_addresses(found["frames"])) == 1
    assert not any(frame.get("less_certain") for frame in found["frames"])


def test_a_host_without_libunwind_still_gives_stacks(host, jobs, scratch):
    (scratch / "libunwind-x86_64.so.8").touch()  # found first, and cannot be loaded
    (found,) = classes(host, start(jobs), env={"LD_LIBRARY_PATH": scratch})
    assert len(own_addresses(found["frames"])) == 1
    assert "pause" in found["frames"][-1]["function"]


def test_generated_code_is_named_from_the_perf_map_and_merges(host, jobs):
    processes = [start(jobs, "generated") for _ in range(2)]
    (found,) = classes(host, *processes, detail="function")
    for process in processes:
        host.path(f"/tmp/perf-{process.pid}.map").unlink()
    assert "julia_solve" in [frame["function"] for frame in found["frames"]]


def functions_of(found):
    return [frame["function"] for frame in found["frames"]]


def test_generated_code_without_a_name_merges_too(host, jobs):
    processes = [start(jobs, "generated") for _ in range(2)]
    for process in processes:
        host.path(f"/tmp/perf-{process.pid}.map").unlink()
    (found,) = classes(host, *processes, detail="line")
    assert functions_of(found).count("<generated code>") == 1


def start_scripts(jobs, *commands, env=None):
    processes = [jobs.spawn(*command, ready="ready", env=env) for command in commands]
    for process in processes:
        wait_until(lambda: procfs.state(process.outer_pid) == "S", "the script to sleep")
    return processes


NUMBA = """
import ctypes, numba, sys
libc = ctypes.CDLL(None)
pause, write = libc.pause, libc.write
pause.argtypes, write.argtypes = [], [ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t]
ready = ctypes.create_string_buffer(b"ready\\n")
@numba.njit
def solve(text): return write(1, text, 6) + pause() + 1
@numba.njit
def exchange(text): return write(1, text, 6) + pause() + 2
globals()[sys.argv[1]](ctypes.addressof(ready))
"""


@pytest.mark.sanitize
def test_numba_ranks_merge_by_the_function_that_they_are_in(host, jobs):
    python = conda_environment("numba", "python=3.12", "numba") / "bin/python"
    processes = start_scripts(jobs, *((python, "-c", NUMBA, name)
                                      for name in ("solve", "exchange", "solve")))
    places = {found["ranks"]: functions_of(found)[-2]
              for found in classes(host, *processes, detail="line")}
    assert places == {"0,2": "__main__::solve", "1": "__main__::exchange"}


def test_python_with_a_perf_map_shows_each_function_once(host, jobs):
    python = conda_environment("numba", "python=3.12", "numba") / "bin/python"
    code = "import time\ndef inner(): print('ready', flush=True); time.sleep(600)\ninner()"
    (process,) = start_scripts(jobs, (python, "-X", "perf", "-c", code))
    (found,) = classes(host, process, detail="function")
    host.path(f"/tmp/perf-{process.pid}.map").unlink()
    assert [name for name in functions_of(found) if "inner" in name] == ["inner"]


@pytest.mark.extended
@pytest.mark.parametrize("listener, place", [("0", "<generated code>"), ("1", "julia_exchange")])
def test_julia_ranks_merge_and_are_not_placed_in_its_runtime(host, jobs, scratch, listener, place):
    julia = conda_environment("julia", "julia") / "bin/julia"
    code = '''@noinline function exchange()
        ccall(:write, Cint, (Cint, Cstring, Csize_t), 1, "ready\\n", 6) + ccall(:pause, Cint, ())
    end; exchange()'''
    processes = start_scripts(jobs, *[(julia, "-e", code)] * 2,
                              env={"ENABLE_GDBLISTENER": listener, "JULIA_DEPOT_PATH": scratch})
    assert len(classes(host, *processes, detail="line")) == 1
    pids = ",".join(str(process.pid) for process in processes)
    assert f"sleep in {place}," in host.ranktree("report", "--processes", pids).stdout
