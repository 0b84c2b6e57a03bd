"""Saving a real job, and opening the file where there is no job, binary or source."""

import gzip
import json
import os
import re
import resource
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

from files import DATA, memory_cap, refusal, run, tree
from harness import require_program

FROZEN = DATA / "frozen/format-1.ranktree"
GRAPH = DATA / "stat/attributes.dot"
SOURCE = Path(__file__).resolve().parents[1] / "programs/wrong_tag.c"


def content_of(path):
    return zlib.decompress(path.read_bytes()[32:])


def container(content, version=1, length=None):
    """As ranktree-formats(5) describes it."""
    head = struct.pack("<12sIQI", b"\x89RANKTREE\r\n\x1a", version, length or len(content),
                       zlib.crc32(content))
    return head + struct.pack("<I", zlib.crc32(head)) + zlib.compress(content)


@pytest.fixture(scope="module")
def saved(host, module_jobs, workspace, openmpi4):
    folder = workspace.folder()
    program = shutil.copy(openmpi4.compile("wrong_tag.c", flags="-O0 -g"), folder)
    job = module_jobs.start(openmpi4, program, ranks=4, env={"PASSWORD": "hunter2"})
    moved = workspace.folder()
    shutil.copy(SOURCE, moved)
    options = (*job.target, "--locals", "--source-path", moved)
    live = host.ranktree("report", *options, "--format", "json", "--save", folder / "whole")
    bare = host.ranktree("tree", *options, "--no-source", "--no-values", "--save", folder / "bare")
    job.close()
    os.remove(program)
    shutil.rmtree(moved)
    return folder, live, bare


def test_the_file_gives_what_the_job_gave(ranktree, saved):
    folder, live, _ = saved
    assert live.json["diagnosis"]["verdict"] == "deadlock" and live.json["queues"]
    assert json.loads(run(ranktree, "report", folder / "whole", "--locals", "--format",
                          "json").stdout) == live.json
    assert "SUSPECT" in run(ranktree, "tree", folder / "whole", "--format", "dot").stdout


def test_saving_says_what_is_in_the_file(saved):
    folder, live, bare = saved
    assert "with source lines, variables' values" in live.stderr
    assert "source" not in bare.stderr and "values" not in bare.stderr
    for text in (b"token-42", b"Made at run time"):
        assert text in content_of(folder / "whole") and text not in content_of(folder / "bare")
    assert b"hunter2" not in content_of(folder / "whole")
    assert (folder / "whole").stat().st_mode & 0o777 == 0o600


@pytest.mark.sanitize
def test_the_frozen_file_opens_whole(ranktree):
    report = json.loads(run(ranktree, "report", FROZEN, "--locals", "--format", "json").stdout)
    assert report["job"]["size"] == 4 and report["job"]["launcher"] == "openmpi4"
    assert {rank["host"] for rank in report["ranks"]} == {"node1", "node2"}
    assert {group["ranks"]: [(frame["function"], frame["line"]) for frame in group["frames"][-3:]]
            for group in report["classes"]} == {
        "1": [("main", 28), ("exchange", 18), ("MPI_Recv", None)],
        "0,2-3": [("main", 28), ("exchange", 20), ("MPI_Barrier", None)]}
    assert (report["diagnosis"]["verdict"], report["diagnosis"]["suspects"]) == ("deadlock", "0-1")
    assert (1, 0, 8) in [(call["rank"], call["peer"], call["tag"]) for call in report["calls"]]
    assert {(entry["queue"], entry["tag"]) for entry in report["queues"]} == \
        {("receive", 8), ("unexpected", 7)}
    assert [(row["from"], row["to"], row["sent"]) for row in report["messages"]] == [(0, 1, 1)]
    assert "41 [3]" in run(ranktree, "tree", FROZEN, "--locals").stdout
    assert "are in call 2 to Barrier" in run(ranktree, "--deadlock", FROZEN).stdout


@pytest.mark.sanitize
@pytest.mark.parametrize("name, verdict, suspects, words", [
    ("format-2", "stalled", "1", ["sleeps in flag_naps"]),
    ("format-2-children", "stalled", "1-3", ["(sleep 600)", "| ready"]),
    ("format-2-network", "stalled", "", ["between node3 and node4", "4 retransmissions"]),
    ("format-2-worlds", "deadlock", "1,3", ["MPI_COMM_PARENT", "rank = 1, all others 0"]),
    ("aarch64", "deadlock", "2,5", ["waits for rank 5 in MPI_Recv (hangs.c:54): receive, tag 42"]),
])
def test_the_frozen_files_of_format_2_open_whole(ranktree, tmp_path, name, verdict, suspects,
                                                 words):
    frozen = DATA / f"frozen/{name}.ranktree"
    assert frozen.read_bytes()[12] == 2
    diagnosis = json.loads(run(ranktree, "report", frozen, "--format", "json").stdout)["diagnosis"]
    assert (diagnosis["verdict"], diagnosis["suspects"]) == (verdict, suspects)
    text = " ".join(run(ranktree, "report", frozen).stdout.split())
    assert [each for each in words if each not in text] == []
    run(ranktree, "tree", frozen, "--save", tmp_path / "again")
    assert content_of(tmp_path / "again") == content_of(frozen)


@pytest.mark.sanitize
def test_saving_again_loses_nothing(ranktree, tmp_path):
    assert "source lines" in run(ranktree, "tree", FROZEN, "--save", tmp_path / "again").stderr
    assert b"Made at run time" in content_of(tmp_path / "again")
    assert run(ranktree, "report", "--locals", tmp_path / "again").stdout == \
        run(ranktree, "report", "--locals", "-", input=gzip.compress(FROZEN.read_bytes())).stdout


@pytest.mark.sanitize
def test_the_frozen_models_file_still_loads(ranktree):
    result = run(ranktree, "tree", GRAPH, "--models", DATA / "frozen/models.conf", "--cut", "Halo",
                 "--hide", "Start", "--format", "folded")
    assert sorted(result.stdout.splitlines()) == ["main;MPI_Barrier 6", "main;exchange_halo 2"]
    assert result.stderr == ""


@pytest.mark.sanitize
def test_someone_elses_file_cannot_collect_ours(ranktree, tmp_path):
    (tmp_path / "private.c").write_text("hunter2\n")
    run(ranktree, "tree", "-", "--save", tmp_path / "first",
        input=f"#0  main () at {tmp_path}/private.c:1\n".encode())
    run(ranktree, "tree", tmp_path / "first", "--save", tmp_path / "second")
    assert b"hunter2" not in content_of(tmp_path / "first") + content_of(tmp_path / "second")


@pytest.mark.sanitize
def test_damage_anywhere_is_refused(ranktree):
    whole = FROZEN.read_bytes()
    for at in [*range(1, 36, 3), *range(36, len(whole), len(whole) // 12), len(whole) - 1]:
        assert "truncated" in refusal(ranktree, whole[:at])
        damaged = whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1:]
        assert re.search("corrupt|newer|truncated", refusal(ranktree, damaged))
    assert "corrupt" in refusal(ranktree, whole + b"more")
    assert "corrupt" in refusal(ranktree, whole.replace(b"\r\n", b"\n"))


@pytest.mark.sanitize
def test_newer_and_oversized_files_are_refused(ranktree):
    content = content_of(FROZEN)
    assert tree(ranktree, "-", input=container(content)) == tree(ranktree, FROZEN)
    assert "newer" in refusal(ranktree, container(content, version=3))
    assert "limit" in refusal(ranktree, container(content, length=1 << 40), limits=memory_cap(256))
    assert "corrupt" in refusal(ranktree, container(bytes(8 << 20), length=100))


def test_a_failed_save_leaves_the_old_file(ranktree, tmp_path):
    (tmp_path / "old").write_text("precious")
    result = run(ranktree, "tree", FROZEN, "--save", tmp_path / "old", expect=1,
                 limits={resource.RLIMIT_FSIZE: 100})
    assert "the old file is unchanged" in result.stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("old", "precious")]


@pytest.mark.parametrize("call", ["write", "fsync"])
def test_a_kill_in_mid_save_leaves_the_old_file(ranktree, tmp_path, call):
    (tmp_path / "old").write_text("precious")
    # JSON this short is still in its buffer, so the first write is the session's.
    open_files = f"shell ls -l /proc/$({require_program('pgrep')} -P $PPID -x ranktree)/fd"
    gdb = subprocess.run(
        [require_program("gdb"), "-nx", "-batch", "--readnever", "-ex", f"catch syscall {call}",
         "-ex", "run", "-ex", "continue", "-ex", open_files,
         "-ex", "kill", "--args", ranktree, "procs", "--format", "json", GRAPH, "--save", "old"],
        cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert f"returned from syscall {call}" in gdb.stdout and "killed" in gdb.stdout
    assert f"-> {tmp_path}/" in gdb.stdout
    assert (tmp_path / "old").read_text() == "precious"


@pytest.mark.extended
def test_a_stack_past_the_depth_limit_is_refused(ranktree):
    deep = "".join(f"#{number} 0x000001 f\n" for number in range((1 << 20) + 1))
    assert "1048576 frames" in refusal(ranktree, deep, limits=memory_cap(256))


def test_files_past_the_limits_are_refused(ranktree, tmp_path):
    def graph(label):
        return 'digraph G {\n0 [label="/"];\n1 [label="%s"];\n0 -> 1 [label="[0]"]\n}\n' % label

    assert "64 MiB" in refusal(ranktree, graph("x" * (65 << 20)), limits=memory_cap(512))
    if memory_cap(128):
        wide = "digraph G {\n" + "".join(f"{n} -> {n + 1} [label=\"[0]\"]\n" for n in range(400000))
        assert "limit of 64 MiB" in refusal(ranktree, wide, limits=memory_cap(128))
    with open(tmp_path / "huge", "w") as huge:
        huge.write("step\n" * 1000)
        huge.truncate(5 << 30)
    assert "4 GiB" in run(ranktree, "tree", huge.name, expect=1, limits=memory_cap(256)).stderr


def test_saving_to_standard_output_keeps_the_log_behind_it(ranktree, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    with open(tmp_path / "log", "a") as log:
        subprocess.run([ranktree, "tree", GRAPH, "--save", "/dev/stdout"], stdout=log, check=True)
    content = (tmp_path / "log").read_bytes()
    assert content.startswith(b"earlier\n") and b"\x89RANKTREE" in content


def test_a_forgotten_name_does_not_cost_a_dump(ranktree, tmp_path):
    first, second = (shutil.copy(DATA / f"dumps/gdb.{rank}.txt", tmp_path) for rank in (0, 1))
    assert "would replace" in run(ranktree, "tree", "--save", first, second, expect=2).stderr
    assert Path(first).read_bytes() == (DATA / "dumps/gdb.0.txt").read_bytes()


def test_a_link_is_followed_and_a_device_is_not_replaced(ranktree, tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "link").symlink_to("real")
    run(ranktree, "tree", GRAPH, "--save", tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert tree(ranktree, tmp_path / "real")["job"]["size"] == 8
    os.mkfifo(tmp_path / "pipe")
    run(ranktree, "tree", GRAPH, "--save", tmp_path / "pipe", expect=1)
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.sanitize
def test_a_core_may_be_gzipped_or_piped(ranktree, tmp_path):
    subprocess.run([require_program("gdb"), "-nx", "-batch", "--readnever", "-ex", "starti", "-ex",
                    "gcore core", "/bin/true"], cwd=tmp_path, env={"PMIX_RANK": "5"}, check=True,
                   capture_output=True)
    core = (tmp_path / "core").read_bytes()
    wanted = tree(ranktree, tmp_path / "core")
    assert wanted["classes"][0]["ranks"] == "5"
    for content in (core, gzip.compress(core)):
        assert tree(ranktree, "-", input=content)["classes"] == wanted["classes"]
    (tmp_path / "empty").touch()
    beside = tree(ranktree, tmp_path / "empty", tmp_path / "core")
    assert beside["classes"] == wanted["classes"] and "1 empty file" in str(beside["notes"])
    for other in (tmp_path / "empty", GRAPH):
        assert "is empty" in run(ranktree, "tree", tmp_path / "empty", other, expect=1).stderr
