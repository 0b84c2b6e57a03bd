"""Text dumps, as the tools print them and as people pass them on."""

import gzip
import itertools
import lzma
import quopri
import re
import textwrap

import pytest

from files import DATA, memory_cap, notes, paths, places, read, refusal, run, tree

pytestmark = pytest.mark.sanitize

DUMPS = DATA / "dumps"
RING = ("0,3", "1", "2")
SHUFFLED = (2, 0, 3, 1)
EVERYTHING = ("--threads", "--no-cut", "--detail", "line")


def dump(name):
    return (DUMPS / name).read_text()


def bare_backtrace(rank):
    return "".join(re.findall(r"(?m)^#.*\n", dump(f"gdb.{rank}.txt").split("Thread 1 ")[1]))


def pstack(rank):
    return "".join(re.findall(r"(?m)^(?:#|Thread \d).*\n", dump(f"gdb.{rank}.txt")))


def pid_of(rank):
    return int(re.search(r"process (\d+)", dump(f"gdb.{rank}.txt"))[1])


TOOLS = {
    "gdb": lambda rank: dump(f"gdb.{rank}.txt"),
    "bt": bare_backtrace,
    "pstack": pstack,
    "eu-stack": lambda rank: dump(f"eu-stack.{rank}.txt"),
}


@pytest.fixture(params=TOOLS)
def tool(request):
    return TOOLS[request.param]


def test_gdb_frames_keep_their_files_lines_and_modules(ranktree):
    report = tree(ranktree, DUMPS / "gdb.1.txt", "--threads")
    main = next(group for group in report["classes"] if group["frames"][0]["function"] == "main")
    assert [(f["function"], f["file"], f["line"]) for f in main["frames"][:4]] == [
        ("main", "ring.c", 31), ("exchange_halo", "ring.c", 19), ("refine_cell", "ring.c", 12),
        ("nap", "ring.c", 8)]
    assert sum(group["threads"] for group in report["classes"]) == 3
    assert "libevent_core-2.1.so.7" in str(report["classes"])
    assert [(rank["rank"], rank["pid"]) for rank in report["ranks"]] == [(1, pid_of(1))]


@pytest.mark.parametrize("name", ["openmpi4.txt", "openmpi5.txt"])
def test_mpirun_get_stack_traces(ranktree, name):
    report = tree(ranktree, DUMPS / name)
    assert places(report) == RING
    assert {rank["host"] for rank in report["ranks"]} == {"node1"}
    assert "from the dump" in notes(report)


def test_locals_and_eu_stack_details_are_not_frames(ranktree):
    assert paths(tree(ranktree, DUMPS / "gdb-full.txt", "--detail", "line"), lines=True) == \
        paths(read(ranktree, bare_backtrace(1), "--detail", "line"), lines=True)
    assert paths(tree(ranktree, DUMPS / "eu-stack-long.txt"), lines=True) == {
        ("0", "main@ring.c:31@ring;exchange_halo@ring.c:21@ring;"
              "MPI_Recv@None:None@libmpi.so.40.30.4")}


@pytest.mark.parametrize("name, wanted", [
    ("gdb-terminal-cxx.txt", ["sim::Grid<double, 3>::operator<", "<signal handler>", "on_alarm"]),
    ("eu-stack-cxx.txt", ["sim::Grid<double, 3>::step", "std::function<void (int)>::operator()"]),
    ("gdb-terminal-fortran.txt", ["ocean", "solver::step"]),
    ("eu-stack-fortran.txt", ["solver::step", "inner"]),
])
def test_names_are_the_programmers(ranktree, name, wanted):
    [(_, path)] = paths(tree(ranktree, DUMPS / name))
    assert [function for function in path.split(";") if function in wanted] == wanted


@pytest.mark.parametrize("name, source", [
    ("bt.{rank}.txt", "file names"), ("node{host}_rank{rank:03}_4711.log", "file names"),
    ("81734.node{host}.{rank}", "file names"), ("{rank}/stack.txt", "file names"),
    ("bt.{rank}.30{rank}.txt", "file names"), ("bt.{rank}.n{other}", "file names"),
    ("bt.{pid}.txt", "order"), ("node{rank}.txt", "order"), ("slurm-70{rank}.out", "order"),
])
def test_a_file_for_each_rank(ranktree, tmp_path, tool, name, source):
    order = SHUFFLED if source == "file names" else range(4)
    files = [tmp_path / name.format(rank=rank, host=rank // 2, pid=pid_of(rank), other=3 - rank)
             for rank in order]
    for rank, file in zip(order, files):
        file.parent.mkdir(exist_ok=True)
        file.write_text(tool(rank))
    report = tree(ranktree, *files)
    assert places(report) == RING and source in notes(report)


@pytest.mark.parametrize("names, doubted", [
    (("bt.0", "bt.1"), False), (("rank1", "rank2"), False), (("bt.0.0", "bt.1.1"), False),
    (("bt.1", "bt.2"), True), (("bt.0.1", "bt.1.0"), True),
])
def test_numbers_in_names_that_may_not_be_ranks_are_doubted(ranktree, tmp_path, names, doubted):
    for name in names:
        (tmp_path / name).write_text(bare_backtrace(0))
    assert ("may not be" in notes(tree(ranktree, *names, cwd=tmp_path))) == doubted


def test_joined_dumps_with_no_ranks_are_numbered_in_order(ranktree, tool):
    report = read(ranktree, "".join(map(tool, range(4))))
    assert places(report) == RING and "order" in notes(report)


@pytest.mark.parametrize("heading", [
    "Rank {rank}:", "### Rank {rank}", "===== rank {rank} (node1, pid {pid}) =====", "rank={rank}",
    "Backtrace of MPI rank {rank} on node1:", "Here is what rank {rank} is doing:", "{rank}:",
    "PID {pid} (rank {rank}):", "Process {rank}:", "==> out/bt.{rank}.txt <==",
    "--- Task {rank} ---\n$ pstack {pid}",
])
def test_headings_give_the_ranks(ranktree, tool, heading):
    text = "".join(heading.format(rank=rank, pid=pid_of(rank)) + "\n" + tool(rank) + "\n"
                   for rank in SHUFFLED)
    report = read(ranktree, text)
    assert places(report) == RING and "order" not in notes(report)


def test_rarer_headings(ranktree):
    headings = ["Rank {}/99", "OMPI_COMM_WORLD_RANK={}", "SLURM_PROCID={}", "host=n1 rank={}",
                "$ pstack 4711  # rank {}", "<summary>Rank {}</summary>", "1. Rank {} @ n1",
                "{{{}}}"]
    ranks = range(50, 50 + 2 * len(headings), 2)
    text = "".join(f"{heading.format(rank)}\n{bare_backtrace(0)}"
                   for heading, rank in zip(headings, ranks))
    assert places(read(ranktree, text))[0] == ",".join(map(str, ranks))


@pytest.mark.parametrize("heading, ranks", [
    ("Ranks 2, 4, and 6 are in:", "2,4,6"), ("Rank 2 and ranks 4\u20136:", "2,4-6"),
    ("Ranks 2 4/6 & 8 to 10:", "2,4,6,8-10"), ("Rank 2 and 5 others:", "2"),
    ("All ranks but rank 1:", "0"), ("These wait for rank 1:", "0"),
])
def test_lists_of_ranks_in_prose(ranktree, heading, ranks):
    text = f"{heading}\n{bare_backtrace(0)}Rank 1:\n{bare_backtrace(1)}"
    assert places(read(ranktree, text)) == (ranks, "1", "")


def test_margins_of_any_shape_are_dropped(ranktree):
    lines = "".join(f"Rank {rank}:\n{pstack(rank)}" for rank in SHUFFLED).splitlines()
    wanted = paths(read(ranktree, "\n".join(lines), *EVERYTHING), lines=True)
    for margin in ("JS> ", "&gt; ", "+", "{:6}\t", "{}:", "node1: ",
                   "Jan  2 03:04:05 n1 job[{}]: "):
        text = "".join(f"{margin.format(n)}{line}\n" for n, line in enumerate(lines, 1))
        assert paths(read(ranktree, text, *EVERYTHING), lines=True) == wanted, margin


def test_rarer_prefixes(ranktree):
    for prefix in ("./a.out{{{}}}: ", "[{}]PETSC ERROR: ", "{}> ", "({}) ", "[{}/4] ", "[{}:n1] ",
                   "Mon Jan  2 03:04:05 2024[1,{}]<stdout>:", "INFO job step | {}: "):
        streams = [each_line(prefix.format(rank).__add__)(pstack(rank)).splitlines(True)
                   for rank in SHUFFLED]
        text = "".join(itertools.chain(*itertools.zip_longest(*streams, fillvalue="")))
        assert places(read(ranktree, text)) == RING, prefix


@pytest.mark.parametrize("prefix", [
    "{rank}: ", " {rank}:", "[{rank}] ", "[1,{rank}]<stdout>:", "[prterun-n1-7@1,{rank}]<stderr>: ",
    "ring{{{rank}}}: ", "node1 {rank}: ", "[rank{rank}]: ", "2025-03-01T10:00:00.123Z {rank}: ",
    "> node1: {rank}: ",
])
def test_prefixed_lines_may_be_interleaved(ranktree, tool, prefix):
    streams = [[prefix.format(rank=rank) + line + "\n" for line in tool(rank).splitlines()]
               for rank in SHUFFLED]
    text = "".join(itertools.chain(*itertools.zip_longest(*streams, fillvalue="")))
    assert places(read(ranktree, text)) == RING


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def wrap(width, indent=""):
    return each_line(lambda line: textwrap.fill(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False))


def with_output(text):
    noise = itertools.cycle(["step 41: residual = 1.5e-3 (ok)", "rank 3 waiting at barrier", "done",
                             "#3 iteration complete", "#2 step (dt=0.1)", "12: 0.5 0.25", ""])
    return "".join(f"{line}\n{next(noise)}\n" for line in text.splitlines())


MANGLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "quoted twice": each_line(lambda line: "> > " + line + "  "),
    "wrapped at 72": wrap(72),
    "wrapped at 60 and quoted": lambda text: each_line("> ".__add__)(wrap(60)(text)),
    "wrapped by gdb": wrap(78, "    "),
    "cut by a terminal": each_line(lambda line: "\n".join(re.findall(".{1,80}", line))),
    "quoted-printable": lambda text: b"Content-Transfer-Encoding: quoted-printable\n\n" +
    quopri.encodestring(text.encode()),
    "no-break spaces": lambda text: text.replace("  ", "\xa0 "),
    "colours": lambda text: re.sub(r" in (\w+)", " in \x1b[33m\\1\x1b[m", text),
    "pager": lambda text: text.replace(
        "#3 ", "--Type <RET> for more, q to quit, c to continue without paging--\n#3 "),
    "program output": with_output,
    "lost line ends": lambda text: re.sub(r"\n\t?(#[1-9]  0x)", r" \1", text),
    "output with no newline": lambda text: text.replace("#2 ", "solving...#2 "),
}


@pytest.mark.parametrize("mangling", MANGLINGS)
def test_a_mangled_dump_reads_as_the_clean_one(ranktree, mangling):
    texts = [dump("openmpi4.txt"), "".join(f"Rank {n}:\n" + TOOLS["gdb"](n) for n in SHUFFLED),
             "".join(map(TOOLS["eu-stack"], range(4)))]
    for text in texts:
        assert paths(read(ranktree, MANGLINGS[mangling](text), *EVERYTHING), lines=True) == \
            paths(read(ranktree, text, *EVERYTHING), lines=True)


def test_wrapped_lines_that_lost_their_prefix(ranktree):
    text = "".join(each_line(f"{rank}: ".__add__)(pstack(rank)) for rank in SHUFFLED)
    assert paths(read(ranktree, wrap(72)(text), *EVERYTHING), lines=True) == \
        paths(read(ranktree, text, *EVERYTHING), lines=True)


def test_one_gdb_session_is_one_process(ranktree):
    first = bare_backtrace(1).splitlines(keepends=True)
    text = (f"Core was generated by `./ring'.\n{first[0]}[Current thread is 1 (Thread 0x7f (LWP "
            f"{pid_of(1)}))]\n(gdb) bt\n{bare_backtrace(1)}(gdb) frame 4\n{first[4]}(gdb) up\n"
            f"{first[5]}(gdb) thread apply all bt\n{pstack(1)}")
    assert paths(read(ranktree, text, *EVERYTHING)) == paths(read(ranktree, pstack(1), *EVERYTHING))


def test_threads_in_ascending_order(ranktree):
    def ascending(rank):
        return "".join(reversed(re.split(r"(?m)^(?=Thread)", pstack(rank))))
    assert paths(read(ranktree, "".join(map(ascending, range(4))), *EVERYTHING)) == \
        paths(read(ranktree, "".join(map(pstack, range(4))), *EVERYTHING))


def test_groups_of_ranks_outermost_first(ranktree):
    text = ("app{0,3..5}: #1  main at a.c:9\napp{0,3..5}: #0  PMPI_Barrier\n"
            "app{1..2}: #1  main at a.c:7\napp{1..2}: #0  solve at a.c:3\n")
    assert paths(read(ranktree, text)) == {("0,3-5", "main;MPI_Barrier"), ("1-2", "main;solve")}


def test_a_heading_labels_one_process_only(ranktree):
    report = read(ranktree, f"Rank 1:\n{bare_backtrace(1)}and the others in:\n{bare_backtrace(0)}")
    assert places(report) == ("0", "1", "") and "name no rank" in notes(report)


def test_the_programs_own_list_of_pids_gives_the_ranks(ranktree):
    text = "".join(f"rank {rank} pid {pid_of(rank)}\n" for rank in range(4))
    assert places(read(ranktree, text + "".join(map(pstack, SHUFFLED)))) == RING


def test_a_rank_seen_twice_has_two_samples(ranktree):
    text = f"Rank 0:\n{bare_backtrace(1)}Rank 0:\n{bare_backtrace(0)}Rank 1:\n{bare_backtrace(2)}"
    assert places(read(ranktree, text)) == ("0", "0", "1")


def test_a_rank_whose_tool_failed_is_not_sampled(ranktree, tmp_path):
    contents = [pstack(0), "ptrace: Operation not permitted.\n", "", pstack(3)]
    for rank, content in enumerate(contents):
        (tmp_path / f"bt.{rank}").write_text(content)
    errors = [rank["error"] for rank in tree(ranktree, *tmp_path.iterdir(), expect=3)["ranks"]]
    assert errors[0] is errors[3] is None
    assert "Operation not permitted" in errors[1] and "empty" in errors[2]


def test_lost_lines_are_shown(ranktree):
    report = read(ranktree, re.sub(r"#5 .*\n", "", bare_backtrace(1)))
    assert "main;<frames missing>;refine_cell" in str(paths(report)) and "gap" in notes(report)
    assert "cut short" in notes(read(ranktree, bare_backtrace(1).split("#5")[0]))


def test_output_does_not_displace_a_heading_or_a_file_name(ranktree, tmp_path):
    text = "".join(f"### Rank {rank}\ntask 7\n{pstack(rank)}" for rank in SHUFFLED)
    assert places(read(ranktree, text)) == RING
    (tmp_path / "rank0-3.txt").write_text("".join(map(bare_backtrace, range(4))))
    assert places(tree(ranktree, tmp_path / "rank0-3.txt")) == RING


@pytest.mark.parametrize("content, cause", [
    ("", "empty"), ("step 1\nstep 2\n", "no stack"), (b"\x7fELF\2\1\1" + bytes(99), "not a core"),
    (lzma.compress(b"#0 main ()"), "xz"), (bytes(range(256)), "not a session"),
    (gzip.compress(pstack(0).encode())[:-20], "truncated"),
    ("STACK TRACE FOR PROC [[1,1],0] (n1, PID 5)\n\tFailed to find \"gstack\" on n1\n", "gstack"),
    ("".join(a + b for a, b in zip(*(bare_backtrace(n).splitlines(True) for n in (1, 2)))),
     "--tag-output"),
    ("{0..16000000}: #0 main ()\n" * 40, "limit"),
], ids=lambda value: value if len(value) < 15 and isinstance(value, str) else "")
def test_refusals_name_the_cause(ranktree, content, cause):
    if memory_cap(512) or cause != "limit":
        assert cause in refusal(ranktree, content, limits=memory_cap(512))


def test_a_gzip_bomb_is_refused(ranktree, tmp_path):
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"x" * (16 << 20)) * 64)
    result = run(ranktree, "tree", tmp_path / "bomb.gz", expect=1, limits=memory_cap(256))
    assert "bomb.gz" in result.stderr and "limit" in result.stderr
    assert "500 times" in refusal(ranktree, (tmp_path / "bomb.gz").read_bytes())


def test_gzip_members_are_joined_and_damage_is_refused(ranktree):
    members = [gzip.compress(pstack(rank).encode()) for rank in range(4)]
    whole = b"".join(members)
    assert places(read(ranktree, whole + bytes(512))) == RING
    assert "truncated" in refusal(ranktree, whole[:len(members[0]) + 5])
    assert "corrupt" in refusal(ranktree, whole[:-8] + bytes(4) + whole[-4:])
    assert "corrupt" in refusal(ranktree, whole + pstack(0).encode())


def test_kinds_of_file_are_not_mixed(ranktree):
    result = run(ranktree, "tree", DUMPS / "gdb.0.txt", DATA / "stat/labels.dot", expect=2)
    assert "labels.dot" in result.stderr and "gdb.0.txt" in result.stderr


LATER_PADB = """\
  1: -----------------
  1: Branch 1 of 1, 24 processes, 100% of total [0-23]
  1: -----------------
  1: main() at a.c:9
  2:  -----------------
  2:  Branch 1 of 2, 12 processes, 50% of total [0,2,4,6,8,...]
  2:  -----------------
  2:  PMPI_Recv() at ?:?
  2:  -----------------
  2:  Branch 2 of 2, 12 processes, 50% of total [1,3,5,7,9,...]
  2:  -----------------
  2:  solve() at a.c:3
  3:   relax() at a.c:1
"""


def test_padbs_later_tree_counts_what_it_does_not_list(ranktree):
    report = read(ranktree, LATER_PADB)
    assert paths(report) == {("0,2,4,6,8", "main;MPI_Recv"), ("1,3,5,7,9", "main;solve;relax")}
    assert [group["count"] for group in report["classes"]] == [12, 12]


@pytest.mark.parametrize("layout", ["-xt", "-x", "-xc", "-xC"])
def test_padbs_layouts_are_read(ranktree, layout):
    source = DUMPS / "openmpi4.txt"
    text = run(ranktree, layout, source).stdout
    wanted = paths(tree(ranktree, source))
    assert paths(read(ranktree, text)) == wanted
    assert paths(read(ranktree, each_line(lambda line: "> " + line.strip())(text))) == wanted


HEAT = ("main", 61), ("relax", 33)
FORMS = {
    "address-after-line": [*HEAT, ("MPI_Recv", None)],
    "py-spy": [("<module>", 70), *HEAT],
    "faulthandler": [("<module>", 70), *HEAT],
    "traceback": [("<module>", 70), *HEAT],
    "pystack": [("<module>", 70), *HEAT],
    "intel-fortran": [*HEAT, ("??", None)],
    "open-mpi-signal": [("main", None), ("relax", None), (None, None)],
    "ucx-signal": [*HEAT, ("ucs_handle_error", None)],
}


def classes(report):
    return {group["ranks"]: [(frame["function"], frame["line"]) for frame in group["frames"]]
            for group in report["classes"]}


def lines_of_rank(form, rank):
    """Rank 2 is elsewhere, and each has its own pid."""
    text = re.sub(r"(?m)^12: |^Process 1:\n", "", dump(f"{form}.txt"))
    text = text.replace("4711", f"481{rank}").replace("03031", f"0304{rank}")
    return (text.replace("relax", "other") if rank == 2 else text).splitlines(True)


def with_rank_2_elsewhere(form):
    return {"0-1,3": FORMS[form],
            "2": [("other" if name == "relax" else name, line) for name, line in FORMS[form]]}


@pytest.mark.parametrize("form", FORMS)
def test_stacks_of_other_tools_and_of_runtimes(ranktree, form):
    report = tree(ranktree, DUMPS / f"{form}.txt")
    assert list(classes(report).values()) == [FORMS[form]]
    assert not re.search("understood|cut short", notes(report))

    in_turn = "".join(line for rank in range(4) for line in lines_of_rank(form, rank))
    assert classes(read(ranktree, in_turn)) == with_rank_2_elsewhere(form)
    mailed = "".join("> " + line for rank in SHUFFLED
                     for line in [f"Rank {rank}:\n", *lines_of_rank(form, rank)])
    assert classes(read(ranktree, mailed)) == with_rank_2_elsewhere(form)
    for tag in ("%d: ", "[%d] ", "[1,%d]<stderr>:", "[rank%d]: "):
        rows = zip(*([tag % rank + line for line in lines_of_rank(form, rank)]
                     for rank in SHUFFLED))
        assert classes(read(ranktree, "".join(itertools.chain(*rows)))) == \
            with_rank_2_elsewhere(form), tag


@pytest.mark.parametrize("form", ["py-spy", "faulthandler", "intel-fortran"])
def test_the_report_on_a_pasted_stack_keeps_main_and_claims_only_what_it_shows(ranktree, form):
    text = run(ranktree, "report", DUMPS / f"{form}.txt").stdout
    assert re.search(r"main +heat\.\w+:61", text)
    assert ("outside MPI" in text) == (form == "intel-fortran")


@pytest.mark.parametrize("form", ["faulthandler", "intel-fortran", "traceback"])
def test_unnumbered_frames_of_ranks_that_write_at_once_are_refused(ranktree, form):
    mixed = "".join(itertools.chain(*zip(lines_of_rank(form, 0), lines_of_rank(form, 2))))
    assert "write at once" in refusal(ranktree, mixed)


def test_open_mpi_backtraces_are_told_apart_by_pid(ranktree):
    def backtrace(pid, name):
        return [f"[node3:{pid}] [{n:2}] ./heat({function}+0x4e)[0x55d0e8a1b24e]\n"
                for n, function in enumerate([*"abcdefghijk", name, "main"])]

    text = "".join(itertools.chain(*zip(backtrace(3031, "relax"), backtrace(3032, "other"))))
    report = read(ranktree, text + "mpirun noticed that process rank 7 with PID 3032 on node node3 "
                                   "exited on signal 11 (Segmentation fault).\n")
    assert {ranks: (frames[1][0], len(frames)) for ranks, frames in classes(report).items()} == {
        "0": ("relax", 13), "7": ("other", 13)}
    assert "write at once" in refusal(ranktree, "[node3:3031] [ 0] " + text)


def test_python_threads_and_variables(ranktree):
    helper = ('Thread 0x00007f10a3000000 (most recent call first):\n'
              '  File "/usr/lib/python3.11/threading.py", line 324 in wait\n\n')
    report = read(ranktree, 2 * (helper + dump("faulthandler.txt").split("\n", 1)[1]), "--threads")
    assert [group["ranks"] for group in report["classes"]] == ["0-1", "0-1"]
    with_locals = dump("py-spy.txt") + "        Locals:\n            rank: 3\n"
    report = read(ranktree, with_locals + with_locals.replace("4711", "4712"))
    assert classes(report) == {"0-1": FORMS["py-spy"]}


def test_a_traceback_among_stacks_is_only_output(ranktree):
    report = read(ranktree, dump("traceback.txt") + bare_backtrace(1))
    assert len(report["ranks"]) == 1 and "1 Python traceback" in notes(report)


def test_frames_that_are_not_understood_are_counted(ranktree):
    strange = "frame #0: 0x00401a24 heat`relax at heat.c:33\n#1  ? in /lib/libc.so.6\n"
    assert "2 lines look like frames and were not understood, the first 'frame #0: 0x" in notes(
        read(ranktree, bare_backtrace(1) + strange))
    assert "2 lines look like frames" in refusal(ranktree, strange)
