"""Right stacks from hard places, and clear reasons where there is none."""

import lzma
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import compile_program, expand_ranks, procfs, require_program, wait_until

OLD_KERNEL = {"RANKTREE_NO_PROCMAP_QUERY": "1"}
BUILDS = {
    "gcc": ("gcc", "-O2 -g -fomit-frame-pointer"),
    "unoptimised": ("gcc", "-O0 -g"),
    "clang": ("clang", "-O2 -g"),
    "frame-pointers": ("gcc", "-O2 -g -fno-omit-frame-pointer -fno-pie -no-pie"),
    "static": ("gcc", "-O2 -g -static"),
    "debug-frame": ("gcc", "-O2 -g -fno-asynchronous-unwind-tables"),
}
PLACES = {
    "with_inlining": ["with_inlining", "inlined_step", "rest"],
    "in_handler": ["in_handler", "<signal handler>", "on_signal", "rest"],
    "on_other_stack": ["on_other_stack", "in_handler", "<signal handler>", "on_signal", "rest"],
    "call_null": ["call_null", "<signal handler>", "on_signal", "rest"],
    "under_a_huge_frame": ["under_a_huge_frame", "spin"],
    "wait_for_events": ["wait_for_events", "epoll_wait"],
    "wait_with_alloca": ["wait_with_alloca", "wait_on_own_array", "epoll_wait"],
}


def library(name="libstacks.so", flags=""):
    return compile_program("stacks_library.c", name=name,
                           flags=f"-O2 -shared -fPIC -fno-toplevel-reorder {flags}")


def tree(host, *processes, options=(), **how):
    pids = ",".join(str(process.pid) for process in processes)
    return host.ranktree_json("tree", "--no-cut", "--processes", pids, *options, **how)


def frames_of(result, rank=0):
    (found,) = [c["frames"] for c in result["classes"] if rank in expand_ranks(c["ranks"])]
    return found


def names_of(result, rank=0):
    return [frame["function"] for frame in frames_of(result, rank)]


def assert_passes_through(names, expected):
    remaining = iter(names)
    assert all(name in remaining for name in expected), f"{expected} is not within {names}"


def await_sleep(process):
    wait_until(lambda: procfs.state(process.outer_pid) == "S", "the process to sleep")


@pytest.mark.parametrize("build", [
    "gcc", pytest.param("unoptimised", marks=pytest.mark.sanitize), "clang", "static",
    pytest.param("frame-pointers", marks=pytest.mark.extended),
    pytest.param("debug-frame", marks=pytest.mark.extended)])
def test_stacks_reach_main_from_hard_places(host, jobs, build):
    compiler, flags = BUILDS[build]
    program = compile_program("stacks.c", compiler=compiler, flags=flags)
    processes = [jobs.spawn(program, place, ready="ready") for place in PLACES]
    for place, process in zip(PLACES, processes):
        if place != "under_a_huge_frame":
            await_sleep(process)
    for env in (None, OLD_KERNEL):
        result = tree(host, *processes, env=env)
        for rank, expected in enumerate(PLACES.values()):
            assert_passes_through(names_of(result, rank), ["_start", "main", *expected])
    assert all(process.running for process in processes)


def test_the_vdso_unwinds(host, jobs):
    process = jobs.spawn(compile_program("stacks.c"), "read_the_clock", ready="ready")
    result = tree(host, process, options=["--samples", "12", "--interval", "1ms"])
    stacks = [found["frames"] for found in result["classes"]]
    for frames in stacks:
        assert_passes_through([frame["function"] for frame in frames], ["main", "read_the_clock"])
    assert any(frames[-1]["module"] == "[vdso]" for frames in stacks)


def test_deep_recursion_is_whole_and_folded(host, jobs):
    process = jobs.spawn(compile_program("stacks.c"), "recurse", ready="ready")
    text = host.ranktree("tree", "--processes", str(process.pid)).stdout
    assert re.search(r"descend.*100,?001", text) and "main" in text and "rest" in text
    assert len(text.splitlines()) < 20


def test_stripped_code_gets_no_neighbours_name(host, jobs):
    process = jobs.spawn(compile_program("stacks.c"), "through_libraries", library(flags="-s"),
                         ready="ready")
    inside = [f for f in frames_of(tree(host, process)) if f["module"] == "libstacks.so"]
    assert inside[0]["function"] == "library_enter"
    assert len(inside) == 2 and "library_enter" not in (inside[1]["function"] or "")


def test_a_stripped_function_is_one_frame_wherever_it_calls_from(host, jobs, scratch):
    program = compile_program("two_calls.c", flags="-O2 -s")
    pids = ",".join(str(jobs.spawn(program, *words, ready="ready").settle().pid)
                    for words in ([], ["other"]))
    mains = {}
    for detail in ("function", "line"):
        report = host.ranktree_json("tree", "--processes", pids, "--detail", detail)
        mains[detail] = {[f["offset"] for f in each["frames"] if f["module"] == "two_calls"][1]
                         for each in report["classes"]}
    assert [len(each) for each in mains.values()] == [1, 2]


@pytest.mark.sanitize
def test_names_are_read_from_gnu_debugdata(host, jobs, scratch):
    program = shutil.copy(compile_program("stacks.c"), scratch)
    objcopy, names = require_program("objcopy"), scratch / "names"
    subprocess.run([objcopy, "--only-keep-debug", program, names], check=True)
    subprocess.run([objcopy, "--strip-debug", names], check=True)
    names.write_bytes(lzma.compress(names.read_bytes()))
    subprocess.run([objcopy, "--strip-all", f"--add-section=.gnu_debugdata={names}", program],
                   check=True)
    process = jobs.spawn(program, "with_inlining", ready="ready")
    assert {"main", "rest"} <= {frame["function"] for frame in frames_of(tree(host, process))}


def test_a_separate_debug_file_gives_names_and_lines(host, jobs, scratch):
    program = shutil.copy(compile_program("stacks.c"), scratch)
    objcopy = require_program("objcopy")
    subprocess.run([objcopy, "--only-keep-debug", program, f"{program}.debug"], check=True)
    subprocess.run([objcopy, "--strip-all", f"--add-gnu-debuglink={program}.debug", program],
                   check=True)
    process = jobs.spawn(program, "with_inlining", ready="ready")
    frames = frames_of(tree(host, process, options=["--detail", "line"]))
    assert [f["file"].endswith("stacks.c") for f in frames if f["function"] == "rest"] == [True]


@pytest.mark.sanitize
@pytest.mark.parametrize("fate", ["deleted", "rebuilt"])
def test_files_that_changed_on_disk_keep_their_names(host, jobs, scratch, fate):
    program = shutil.copy(compile_program("stacks.c"), scratch)
    shared = shutil.copy(library(), scratch)
    process = jobs.spawn(program, "through_libraries", shared, ready="ready")
    os.unlink(program)
    os.unlink(shared)
    if fate == "rebuilt":
        shutil.copy(compile_program("stacks.c", flags="-O0 -g -Dawait_turn=impostor"), program)
        shutil.copy(library(flags="-Dlibrary_enter=impostor"), shared)
    frames = frames_of(tree(host, process, options=["--detail", "line"]))
    names = [frame["function"] for frame in frames]
    assert_passes_through(names, ["main", "through_libraries", "library_enter", "await_turn"])
    assert "impostor" not in names
    assert frames[names.index("await_turn")]["file"].endswith("stacks.c")


def test_a_rank_in_another_mount_namespace_is_read_through_its_own_root(host, jobs, scratch):
    if subprocess.run(host.command("unshare", "-Urm", "true")).returncode:
        pytest.skip("unprivileged user namespaces are not allowed here")
    seen_outside = shutil.copy(library(flags="-DHIDDEN=outside_helper"), scratch)
    script = 'mount --bind "$1" "$2" && exec "$3" through_libraries "$2"'
    inside = jobs.spawn("unshare", "-Urm", "sh", "-c", script, "sh",
                        library(flags="-DHIDDEN=inside_helper"), seen_outside,
                        compile_program("stacks.c"), ready="ready")
    outside = jobs.spawn(compile_program("stacks.c"), "through_libraries", seen_outside,
                         ready="ready")
    # The two libraries have one path and one layout, so neither may pass for the other.
    for env in (None, OLD_KERNEL):
        result = tree(host, outside, inside, env=env)
        for rank, helper in enumerate(["outside_helper", "inside_helper"]):
            assert_passes_through(names_of(result, rank), ["main", helper, "await_turn"])


@pytest.mark.parametrize("env", [None, OLD_KERNEL], ids=["query", "text"])
def test_a_library_that_replaces_another_is_noticed(jobs, ranktree, env):
    first = library("libfirst.so", "-g -DHIDDEN=first_helper")
    other = library("libother.so", "-g -DHIDDEN=other_helper")
    process = jobs.spawn(compile_program("stacks.c"), "through_libraries", first, other,
                         ready="ready")
    sampling = jobs.spawn(ranktree, "tree", "--samples", "30", "--interval", "20ms",
                          "--processes", str(process.pid), env=env)

    def swap_until_done():
        process.signal(signal.SIGUSR2)
        return not sampling.running

    wait_until(swap_until_done, "the samples")
    assert "first_helper" in sampling.stdout and "other_helper" in sampling.stdout


def test_frames_agree_with_eu_stack(host, jobs, openmpi4):
    job = jobs.start(openmpi4, openmpi4.compile("hangs.c", flags="-O2"), "ring", ranks=3,
                     idle="still")
    job.make_still()
    for rank in job.ranks:
        ours = host.ranktree_json("tree", "--no-cut", "--threads", "--detail", "offset",
                                  "--processes", str(rank.pid))
        theirs = host.run(require_program("eu-stack"), "-m", "-p", str(rank.pid)).stdout
        # Where a file is loaded changes no address within a page.
        expected = {
            tuple((os.path.basename(path), int(address, 16) % 4096)
                  for address, path in re.findall(r"^#\d+ +(0x\w+).* - (\S+)$", thread, re.M))
            for thread in theirs.split("TID ")[1:]}
        found = {
            tuple((frame["module"], int(frame["offset"], 16) % 4096)
                  for frame in reversed(stack["frames"]))
            for stack in ours["classes"]}
        assert len(expected) > 1 and found == expected


def test_a_rank_under_gdb_gives_its_stack(host, jobs):
    process = jobs.spawn(compile_program("stacks.c", flags="-O0 -g"), "spin", ready="ready")
    jobs.spawn(require_program("gdb"), "-nx", "-q", "--readnever", "-p", str(process.pid),
               ready=r"\(gdb\)")
    assert_passes_through(names_of(tree(host, process)), ["main", "spin"])


def test_an_undumpable_rank_says_so_and_the_others_are_shown(host, jobs):
    program = compile_program("stacks.c")
    processes = [jobs.spawn(program, place, ready="ready") for place in ("rest", "undumpable")]
    await_sleep(processes[1])
    result = tree(host, *processes, expect=3)
    assert "rest" in names_of(result, 0)
    assert "not dumpable" in result["ranks"][1]["error"]
    assert result["ranks"][1]["state"] == "S"


def test_another_users_process_says_so(cluster, jobs):
    process = jobs.spawn(compile_program("stacks.c"), "rest", ready="ready", user="root")
    assert "another user" in tree(cluster.login, process, expect=3)["ranks"][0]["error"]


def test_no_stop_gives_runners_only_by_perf(host, jobs):
    program = compile_program("stacks.c", flags="-O0 -g")
    processes = [jobs.spawn(program, place, ready="ready") for place in ("rest", "spin")]
    await_sleep(processes[0])
    assert_passes_through(names_of(tree(host, *processes, options=["--no-stop"]), 1), ["spin"])
    result = tree(host, *processes, options=["--no-stop"], env={"RANKTREE_NO_PERF": "1"}, expect=3)
    assert_passes_through(names_of(result, 0), ["main", "rest"])
    assert "--no-stop" in result["ranks"][1]["error"]


def test_ranks_with_their_own_copies_of_a_program_read_alike(host, jobs, scratch):
    """As in containers that each mount an image. No rank may be taken to have another's file."""
    if subprocess.run(host.command("unshare", "-Urm", "true")).returncode:
        pytest.skip("unprivileged user namespaces are not allowed here")
    python = os.path.realpath("/usr/bin/python3")
    code = "import time\ndef inner():\n print('ready', flush=True); time.sleep(600)\ninner()"
    script = 'mount --bind "$1" "$2" && exec "$2" -c "$3"'
    processes = [jobs.spawn("unshare", "-Urm", "sh", "-c", script, "sh",
                            shutil.copy(python, scratch / name), python, code, ready="ready")
                 for name in "ab"]
    for process in processes:
        await_sleep(process)
    pids = ",".join(str(process.pid) for process in processes)
    result = host.ranktree_json("report", "--observe", "200ms", "--processes", pids, env=OLD_KERNEL)
    assert "inner" in names_of(result, 0) and "inner" in names_of(result, 1)


def test_different_programs_under_one_path_each_get_their_own_lines(host, jobs, scratch):
    if subprocess.run(host.command("unshare", "-Urm", "true")).returncode:
        pytest.skip("unprivileged user namespaces are not allowed here")
    (scratch / "app").touch()
    script = 'mount --bind "$1" "$2" && exec "$2"'
    programs = [compile_program("no_tables.c", flags=f"-O0 -g -Wl,--build-id=none {flags}")
                for flags in ("", "-falign-functions=256 -fpatchable-function-entry=200")]
    processes = [jobs.spawn("unshare", "-Urm", "sh", "-c", script, "sh", program, scratch / "app",
                            ready="ready") for program in programs]
    for process in processes:
        await_sleep(process)
    result = tree(host, *processes, options=["--detail", "line"])
    lines = [[(frame["function"], frame["line"]) for frame in frames_of(result, rank)
              if frame.get("line")] for rank in (0, 1)]
    assert lines[0] == lines[1]
    assert [function for function, _ in lines[0]] == ["main", "outer", "inner", "rest"]


@pytest.mark.sanitize
@pytest.mark.parametrize("env", [None, OLD_KERNEL], ids=["query", "old-kernel"])
def test_processes_that_are_read_at_once_get_the_stacks_that_each_gets_alone(host, jobs, env):
    programs = [compile_program("stacks.c", flags=flags) for flags in ("-O0 -g", "-O2 -g")]
    processes = [jobs.spawn(program, place, ready="ready")
                 for _ in range(2) for program in programs for place in PLACES
                 if place != "under_a_huge_frame"]
    for process in processes:
        await_sleep(process)
    how = {"options": ["--detail", "line"], "env": env}
    together = tree(host, *processes, **how)
    assert len(processes) >= 16
    for rank, process in enumerate(processes):
        assert frames_of(together, rank) == frames_of(tree(host, process, **how))
