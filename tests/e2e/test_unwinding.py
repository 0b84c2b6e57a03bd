"""Stacks through code that has no unwind tables."""
import re

from harness import compile_program, procfs, require_program, wait_until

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
