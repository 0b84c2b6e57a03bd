"""The command line itself: usage errors, help, and the options that shape the tree."""

import re

import pytest

from harness import ROOT

pytestmark = pytest.mark.sanitize


@pytest.mark.parametrize("words, says", [
    ("tre", "did you mean ranktree tree?"),
    ("tree --thread", "did you mean --threads?"),
    ("tree --detail lines", "use function, line, pc or offset"),
    ("tree --ranks 3-1", "0-3,7"),
    ("tree --hosts n[1", "a [ has no ]"),
    ("tree --timeout soon", "500ms"),
    ("tree --samples 0", "from 1"),
    ("tree --save", "--save FILE"),
    ("tree --threads=yes", "takes no value"),
    ("tree --kill", "does not take --kill"),
    ("tree --cut Nothing", "choose from MPI, OpenMP"),
    ("tree 12 --pid 13", "two targets"),
    ("procs --format dot", "text, json"),
    ("diff one", "two files"),
    ("run", "needs a command"),
    ("run --kill -- true", "--hang-after"),
])
def test_wrong_usage_names_the_fix(host, words, says):
    result = host.ranktree(*words.split(), expect=2)
    assert says in result.stderr and result.stdout == ""


def test_the_manual_has_every_command_and_option_of_the_help(host):
    usage = host.ranktree("--help").stdout
    manual = (ROOT / "man/ranktree.1").read_text().replace("\\-", "-")
    options = set(re.findall(r"^  --([a-z-]+)", usage, re.M))
    assert {"format", "hang-after"} <= options
    assert options == set(re.findall(r"^\.TP\n\.BI? --([a-z-]+)", manual, re.M))
    for command in re.findall(r"^  ranktree ([a-z]+)", usage, re.M):
        assert re.search(rf"^\.TP\n\.BI? {command}\b", manual, re.M)


@pytest.fixture(scope="module")
def ring(module_jobs, openmpi4):
    return module_jobs.start(openmpi4, openmpi4.compile("hangs.c"), "ring", ranks=4)


def paths(host, job, *options):
    classes = host.ranktree_json("tree", *job.target, *options)["classes"]
    return {c["ranks"]: [frame["function"] for frame in c["frames"]] for c in classes}


@pytest.fixture
def settled(ring):
    return ring.settle()


def test_the_text_tree_starts_at_main_and_is_cut_at_mpi(host, settled):
    lines = host.ranktree("tree", *settled.target).stdout.splitlines()
    assert re.match(r"hangs\S*: job \d+, 4 ranks on 1 host \(openmpi4, via local\)", lines[0])
    assert re.fullmatch(r" +4  main  hangs\.c:\d+,\d+ +0-3", lines[2])
    assert any(re.search(r"MPI_Barrier  from hangs.c:\d+  \[\d+ frames cut\] +0,3$", line)
               for line in lines)
    assert any(re.search(r"wait_for_licence  hangs.c:\d+  from \S+ +1$", line) for line in lines)


def test_cuts_and_hidden_frames(host, settled, scratch):
    assert paths(host, settled)["2"][-3:] == ["main", "ring", "MPI_Waitall"]
    assert paths(host, settled, "--no-cut", "--ranks", "2")["2"][-1] != "MPI_Waitall"
    models = scratch / "mine.conf"
    models.write_text('model = "Ring" true\n^ring$\n(bad\n')
    assert paths(host, settled, "--models", models, "--cut", "ring")["1-2"][-1] == "ring"
    assert "ring" not in paths(host, settled, "--models", models, "--hide", "Ring")["2"]
    assert f"{models}:3:" in host.ranktree("tree", *settled.target, "--models", models).stderr


def test_ranks_and_hosts_choose(host, settled):
    name = host.ranktree_json("procs", *settled.target)["ranks"][0]["host"]
    assert set(paths(host, settled, "--ranks", "1,3", "--hosts", name)) == {"1", "3"}
    for choice in (("--ranks", "9"), ("--hosts", "elsewhere")):
        assert "no rank matches" in host.ranktree("tree", *settled.target, *choice, expect=2).stderr


def test_procs_has_a_row_for_each_rank(host, settled):
    rows = [line.split() for line in host.ranktree("procs", *settled.target).stdout.splitlines()]
    assert rows[0] == "RANK HOST PID STATE CPU% RSS/MiB THREADS CORE COMMAND".split()
    assert [(int(r[0]), int(r[2])) for r in rows[1:]] == [(r.rank, r.pid) for r in settled.ranks]
    assert rows[2][3] == "S" and float(rows[2][5]) > 1 and rows[2][-1] == "ring"


def test_merged_samples_are_merged_again_from_the_file(host, jobs, openmpi4, scratch):
    job = jobs.start(openmpi4, openmpi4.compile("hangs.c"), "lone-loop", ranks=4)
    saved = scratch / "many.ranktree"
    live = host.ranktree_json("tree", *job.target, "--samples", "20", "--interval", "5ms",
                              "--detail", "pc", "--observe", "200ms", "--save", saved)
    assert len([c for c in live["classes"] if c["ranks"] == "3"]) > 1
    assert host.ranktree_json("tree", saved, "--detail", "pc")["classes"] == live["classes"]


def test_a_full_disk_under_the_output_is_an_error(host, ranktree):
    result = host.run("sh", "-c", '"$0" --help >/dev/full', ranktree, expect=1)
    assert "No space left" in result.stderr
