"""STAT's graphs and our own, folded stacks, and diff."""

import gzip
import json
import random
import subprocess

import pytest

from files import DATA, memory_cap, notes, paths, places, read, refusal, run, tree
from harness import require_program

pytestmark = pytest.mark.sanitize

STAT = DATA / "stat"
ATTRIBUTES = (STAT / "attributes.dot").read_text()
RING = ("0,3-7", "1", "2")


def graph(nodes, edges):
    """Nodes are numbered from 1; an edge is (parent, child, attributes)."""
    lines = [f"\t{n} [{text}];" for n, text in enumerate(['label="/"', *nodes])]
    lines += [f"\t{parent} -> {child} [{text}]" for parent, child, text in edges]
    return "digraph G {\n" + "\n".join(lines) + "\n}\n"


def chain(*edges):
    return graph([f'label="f{n}"' for n in range(len(edges))],
                 [(n, n + 1, text) for n, text in enumerate(edges)])


def graphviz(text, form):
    result = subprocess.run([require_program("dot"), f"-T{form}"], input=text, text=True,
                            capture_output=True, check=True)
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize("name", ["labels.dot", "attributes.dot", "viewer.dot"])
def test_every_form_gives_the_same_tree(ranktree, name):
    report = tree(ranktree, STAT / name, "--detail", "line")
    assert places(report) == RING and report["job"]["size"] == 8
    assert ("1", "main@ring.c:31@None;exchange_halo@ring.c:19@None;"
                 "Mesh<double>::refine@ring.c:12@None") in paths(report, lines=True)


@pytest.mark.parametrize("change", [
    lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff// from STAT\n" + text,
    lambda text: gzip.compress(text.encode()), lambda text: text.replace('line=":', 'line="'),
    lambda text: text.replace('vars="(null)"', 'vars="$s="a, b""'),
    lambda text: graphviz(text, "dot"), lambda text: text.replace('", ', '",\xa0'),
])
def test_a_changed_file_reads_as_the_original(ranktree, change):
    assert paths(read(ranktree, change(ATTRIBUTES), "--detail", "line"), lines=True) == \
        paths(read(ranktree, ATTRIBUTES, "--detail", "line"), lines=True)


def test_counts_and_representatives(ranktree):
    report = tree(ranktree, STAT / "counted.dot")
    assert {group["ranks"]: group["count"] for group in report["classes"]} == \
        {"0": 6, "1": 1, "2": 1}
    assert report["job"]["size"] == 8 and "representatives" in notes(report)


@pytest.mark.parametrize("label, ranks, count", [
    ("500:[3](125250)", "3", 500), ("500:[3,...]", "3", 500), ("500:[3]", "3", 500),
    ("6(6):[0-1]", "0-1", 2), ("3(3):[5]", "5", 1), ("-1:[0-3]", "0-3", 4),
    ("9:[0,2,4,...]", "0,2,4", 9),
])
def test_edge_labels(ranktree, label, ranks, count):
    [group] = read(ranktree, chain(f'label="{label}"'))["classes"]
    assert (group["ranks"], group["count"]) == (ranks, count)


def test_a_count_before_one_rank_is_of_threads_where_other_lists_are_whole(ranktree):
    report = read(ranktree, chain('label="6:[0-1]"', 'label="3:[1]"'))
    assert {group["ranks"]: group["count"] for group in report["classes"]} == {"0": 1, "1": 1}


@pytest.mark.parametrize("node, wanted", [
    (r'label="main@a.c:1\nsolve@a.c:2"', "main@a.c:1@None;solve@a.c:2@None"),
    (r'function="main\nsolve", source="a.c\n(null)", line=":1\n(null)", eq_collapsed_label="\n"',
     "main@a.c:1@None;solve@None:None@None"),
    ('label="...cated", function="not_truncated"', "not_truncated@None:None@None"),
    ('label="solve@0x4005d0"', "solve@None:None@None"),
    ('label="f@@V_1@a.c:7$i=3"', "f@a.c:7@None"),
    ('label="/lib/libm.so+0x1a"', "None@None:None@libm.so"),
    ('function="(null)", module="/lib/libm.so", offset="+0x1a"', "None@None:None@libm.so"),
    ('function="__solver_MOD_step", source="?", line=":?"', "solver::step@None:None@None"),
])
def test_node_labels(ranktree, node, wanted):
    assert paths(read(ranktree, graph([node], [(0, 1, 'label="[0]"')])), lines=True) == \
        {("0", wanted)}


def test_3d_trees_overlap_and_end_at_inner_nodes(ranktree):
    text = graph(['label="main"', 'label="a"', 'label="b"'],
                 [(0, 1, 'bv="[0-4]"'), (1, 2, 'bv="[0-2]"'), (1, 3, 'bv="[2-3]"')])
    report = read(ranktree, text)
    assert paths(report) == {("4", "main"), ("0-2", "main;a"), ("2-3", "main;b")}
    assert "several paths" in notes(report)


def test_what_stat_could_not_sample(ranktree):
    text = graph(['label="main"', 'label="[Task Crashed with Signal 11]"'],
                 [(0, 1, 'label="[0]"'), (0, 2, 'label="[1]"')])
    assert "Signal 11" in read(ranktree, text, expect=3)["ranks"][1]["error"]
    ours = run(ranktree, "tree", "-", "--format", "dot", input=text.encode(), expect=3).stdout
    assert read(ranktree, ours, expect=3)["classes"] == read(ranktree, text, expect=3)["classes"]


def test_the_process_table_beside_a_graph(ranktree, tmp_path):
    (tmp_path / "00_ring.0003.2D.dot").write_text(ATTRIBUTES)
    (tmp_path / "ring.0003.ptab").write_text(
        "login:77\n" + "".join(f"{n} node{n // 4}:{100 + n} /src/ring\n" for n in range(8)))
    report = tree(ranktree, *sorted(tmp_path.iterdir()), "--hosts", "node1")
    assert [(rank["rank"], rank["pid"]) for rank in report["ranks"]] == \
        [(n, 100 + n) for n in range(4, 8)]


@pytest.mark.parametrize("text, cause", [
    (ATTRIBUTES.replace("stat_4_2", "dysect"), "DySect"),
    ("digraph G { a -> b }", "not a STAT call tree"),
    (ATTRIBUTES * 2, "second graph"),
    (chain('label="[0,2,...]"'), "cut short"),
    (chain('label="[3-1]"'), "not a list of ranks"),
    (chain('label="[0-4000000000]"'), "not a list of ranks"),
    (chain('label="[0-99999999]"'), "limit"),
    (chain('label="[0]"', 'label="[1]"'), "contradicts"),
    (graph(['label="a"'], [(0, 1, 'bv="[0]"'), (1, 1, 'bv="[0]"')]), "not a tree"),
    (graph(['label="a"'] * 3, [(*ends, 'bv="[0]"') for ends in [(0, 1), (2, 3), (3, 2)]]), "cycle"),
], ids=lambda value: value[:20])
def test_refusals_name_the_cause(ranktree, text, cause):
    assert cause in refusal(ranktree, text, limits=memory_cap(512))


def test_a_truncated_graph_or_a_lost_line_is_refused(ranktree):
    for length in range(20, len(ATTRIBUTES) - 2, 211):
        assert "truncated" in refusal(ranktree, ATTRIBUTES[:length])
    lines = ATTRIBUTES.splitlines(keepends=True)
    for lost in (4, len(lines) - 2):
        assert "missing" in refusal(ranktree, "".join(lines[:lost] + lines[lost + 1:]))


def random_dump(seed):
    """Several stacks a rank, so that classes overlap and end at inner nodes."""
    chance = random.Random(seed)
    text = ""
    for rank in [*range(12), *chance.sample(range(12), 5)]:
        names = chance.choices(["a", "b", "ns::c<int>"], k=chance.randrange(3)) + ["main"]
        text += f"Rank {rank}:\n" + "".join(
            f"#{n}  0x00400000 in {name} () at /src/a.c:{chance.randint(1, 2)}\n"
            for n, name in enumerate(names))
    return text


@pytest.mark.parametrize("source", [*map(random_dump, range(4)),
                                    (DATA / "dumps/openmpi4.txt").read_text(),
                                    (STAT / "counted.dot").read_text()], ids=lambda _: "")
def test_our_graph_reads_back_as_the_same_tree(ranktree, source):
    options = ("--detail", "line", "--no-cut")
    ours = run(ranktree, "tree", "-", "--format", "dot", *options, input=source.encode()).stdout
    before, after = (read(ranktree, text, *options) for text in (source, ours))
    assert paths(after, lines=True) == paths(before, lines=True)
    assert sorted(group["count"] for group in after["classes"]) == \
        sorted(group["count"] for group in before["classes"])


def test_graphviz_draws_any_name_and_any_list_of_ranks(ranktree):
    name = r'operator&lt;\\N \"];{|}'
    ranks = ",".join(map(str, range(0, 20000, 2)))
    text = graph([f'function="{name}", flags="0"'], [(0, 1, f'bv="[{ranks}]"')])
    ours = run(ranktree, "tree", "-", "--format", "dot", input=text.encode()).stdout
    assert r"operator&amp;lt;\N &quot;];{|}" in graphviz(ours, "svg")
    assert paths(read(ranktree, ours)) == {(ranks, r'operator&lt;\N "];{|}')}


def test_folded_stacks(ranktree):
    lines = run(ranktree, "tree", STAT / "counted.dot", "--format", "folded").stdout.splitlines()
    assert sorted(line.split("main;")[-1] for line in lines) == [
        "MPI_Barrier 6", "exchange_halo;MPI_Recv 1", "exchange_halo;Mesh<double>::refine 1"]


@pytest.fixture
def later(tmp_path):
    """Ranks 2 and 3 have changed places, rank 1 is a line further on, and 6-7 have gone."""
    text = (STAT / "labels.dot").read_text()
    for old, new in [("[0,3-7]", "[0,2,4-5]"), ("[2]", "[3]"), ("[1-2]", "[1,3]"),
                     ("[0-7]", "[0-5]"), ("ring.c:12", "ring.c:13")]:
        text = text.replace(old, new)
    (tmp_path / "later.dot").write_text(text)
    return tmp_path / "later.dot"


def test_diff_says_who_moved_from_where_to_where(ranktree, later):
    text = run(ranktree, "diff", STAT / "attributes.dot", later).stdout
    assert text.startswith("2 of 6 ranks moved. 1 more only went to another line.")
    alone = run(ranktree, "diff", STAT / "attributes.dot", later, "--ranks", "1").stdout
    assert alone.startswith("1 of 1 rank moved to another line.") and "Did not" not in alone
    assert ("  rank 2\n"
            "    from  main (ring.c:31) > exchange_halo (ring.c:21) > MPI_Recv\n"
            "    to    main (ring.c:32) > MPI_Barrier\n") in text
    assert "ranks 0,4-5\n" in text.split("Did not move:")[1]
    assert "ranks 6-7, with a stack only in" in text and "functions: rank 1." in text


def test_diff_says_where_ranks_came_from_and_when_none_is_shared(ranktree):
    files = (DATA / "dumps/gdb.0.txt", DATA / "dumps/gdb.1.txt")
    assert run(ranktree, "diff", *files).stdout.startswith("No rank has a stack in both files.")
    diff = json.loads(run(ranktree, "diff", *files, "--format", "json").stdout)["diff"]
    assert "file names" in diff["notes_on_first"][0] and "file names" in diff["notes_on_second"][0]


def test_diff_as_json_at_each_detail(ranktree, later):
    def diff(*options):
        return json.loads(run(ranktree, "diff", STAT / "labels.dot", later, "--format", "json",
                              *options).stdout)["diff"]
    assert [diff()[key] for key in ("moved", "unmoved", "only_in_first")] == \
        ["2-3", "0-1,4-5", "6-7"]
    assert diff("--detail", "line")["moved"] == "1-3"
    [group] = diff("--ranks", "3")["groups"]
    assert [group[side][0]["frames"][-1]["function"] for side in ("from", "to")] == \
        ["MPI_Barrier", "MPI_Recv"]
