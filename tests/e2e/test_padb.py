"""padb's command line and layouts, on one real job."""

import re

import pytest

from files import DATA, run

DUMP = DATA / "dumps/openmpi4.txt"
RULE = "-" * 16


@pytest.fixture(scope="module")
def job(module_jobs, openmpi4):
    program = openmpi4.compile("wrong_tag.c", flags="-O0 -g")
    return module_jobs.start(openmpi4, program, ranks=4).settle()


@pytest.fixture(scope="module")
def padb(host, workspace, ranktree, job):
    link = workspace.folder() / "padb"
    link.symlink_to(ranktree)
    return lambda *args, **options: host.run(link, *args, **options).stdout


def test_show_jobs_gives_ids_that_work(padb, job):
    assert str(job.pid) in padb("--show-jobs").split()


def test_bundled_flags_and_all_jobs(padb, host, job):
    for flags in ("-axt", "-Axt"):
        assert "[0-3] (4 processes)" in padb(flags)
    assert "[0-3] (4 processes)" in host.ranktree("-xt", *job.target).stdout


def test_proc_summary(padb, job):
    heading, *rows = padb(job.pid, "--proc-summary").splitlines()
    assert heading.split() == \
        "rank hostname pid vmsize vmrss S uptime %cpu lcore command".split()
    for rank, row in zip(job.ranks, rows, strict=True):
        assert re.fullmatch(rf" *{rank.rank} +\S+ +{rank.pid} +\d+ kB +\d+ kB  [RS] +\d+\.\d\d "
                            r"+\d+ +\d+ +wrong_tag\S*", row)
        assert len(row) == len(heading)


def test_capital_x_shows_parameters_and_locals(padb, job):
    text = padb(job.pid, "-Xt")
    assert "int step:" in text and "locals\n" in text


def test_variables_are_merged_in_the_tree(padb, job):
    text = padb(job.pid, "--stack-trace", "--tree", "-O", "stack-shows-params=1",
                "-Ostack_shows_locals=yes")
    assert re.search(r"params\n +int rank:\n( +'\d' \[\d\]\n){3} +int step:\n +'41' \[3\]\n"
                     r" +'42' \[0,2\]\n +locals\n", text)
    assert "int rank: <more than 3 distinct values>" in text
    assert "int step = '42' [1]" in text


def test_one_ranks_variables(padb, job):
    text = padb(job.pid, "--stack-trace", "--rank", "3", "-O", "stack-shows-params=1")
    assert "exchange() at wrong_tag.c:20\n  params:\n    int rank = 3\n    int step = 41\n" in text
    assert "locals" not in text and text.startswith("main() at")


def test_mpi_queue(padb, job):
    text = padb(job.pid, "--mpi-queue", "--compress")
    mine = text.split(f"{RULE}\n[1]\n{RULE}\n")[1].split(RULE)[0]
    assert mine.startswith("comm0: name: 'MPI_COMM_WORLD'\ncomm0: rank: '1'\ncomm0: size: '4'\n")
    messages = re.findall(
        r"Operation \d \((\w+)\) status 0 \(pending\)\nmsg\d: Rank local 0 global 0\n"
        r"msg\d: Size desired 4\nmsg\d: tag_wild 0\nmsg\d: Tag desired (\d)", mine)
    assert sorted(messages) == [("pending_receive", "8"), ("unexpected_message", "7")]


def test_full_report_has_queues_deadlock_and_tree(padb, job):
    text = padb(f"--full-report={job.pid}")
    wanted = [f"full job report for job {job.pid}\n", "comm0: name:",
              "(MPI_COMM_WORLD)\nGroup members [0,2-3] (size 4) are in a call to Barrier.\n"
              "Group member 1 (size 4) is not in a call to the collectives.\nTotal: 1 comm",
              "DEADLOCK", "[0-3] (4 processes)", "int step"]
    offsets = [text.index(part) for part in wanted]
    assert offsets == sorted(offsets)


def test_later_quick_samples_do_not_hide_the_evidence(padb, jobs, ranktree, job, scratch):
    saved = scratch / "saved.ranktree"
    screen = jobs.screen(ranktree, *job.target, "--save", saved)
    screen.wait_for("DEADLOCK")
    screen.type("o\n999\nR")
    screen.wait_for(re.compile(r"samples 2-\d"))
    screen.type("Q")
    assert screen.wait() == 0
    assert "pending_receive" in padb("--mpi-queue", saved)
    text = padb("--deadlock", saved)
    assert "are in a call to Barrier" in text and "DEADLOCK" in text


def test_mpi_watch_repeats(jobs, ranktree, job):
    watch = jobs.spawn(ranktree, job.pid, "--mpi-watch", "--watch", "-O", "watch-clears-screen=no",
                       "-O", "interval=0.1", ready=None)
    watch.wait_for(r"\*: error\n0\.\.\.\n(bUbb\n){3}")
    assert "\033" not in watch.stdout


def test_watch_ends_with_the_job(jobs, ranktree):
    sleeper = jobs.spawn("sleep", "600", ready=None)
    watch = jobs.spawn(ranktree, "--mpi-watch", "--watch", "--processes", sleeper.pid,
                       ready=r"\n-\n")
    assert watch.stdout.startswith("\033[H\033[2J")
    sleeper.close()
    assert watch.wait() == 0


@pytest.mark.sanitize
def test_the_tree_layout(ranktree):
    assert run(ranktree, "-xt", "-O", "thread-id=1", "-O", "stack-strip-above=nap,MPI_Recv",
               "-r", "[1-2]", DUMP).stdout == """\
-----------------
[1-2] (2 processes)
-----------------
main() at ring.c:31
  -----------------
  [1] (1 processes)
  -----------------
  exchange_halo() at ring.c:19
    refine_cell() at ring.c:12
      nap() at ring.c:8
  -----------------
  [2] (1 processes)
  -----------------
  exchange_halo() at ring.c:21
    MPI_Recv() at ?:?
"""


@pytest.mark.sanitize
def test_the_layouts_by_rank(ranktree):
    def lines(*flags):
        return run(ranktree, "-x", "-r", "2", "--rank=3", "-r", "4", *flags,
                   DATA / "stat/attributes.dot").stdout.splitlines()
    assert lines()[:2] == ["2:main() at ring.c:31", "2:exchange_halo() at ring.c:21"]
    assert lines("--no-strip-below-main")[0] == "2:_start() at ?:?"
    assert [line for line in lines("-c") if line.startswith("[")] == ["[2]", "[3-4]"]
    assert lines("-C")[:4] == [RULE, "2", RULE, "main() at ring.c:31"]


@pytest.mark.sanitize
def test_settings_come_from_the_file_then_the_environment_then_the_line(ranktree, tmp_path):
    (tmp_path / ".padbrc").write_text(
        "\ufeff# mine\r\nrmgr = slurm\r\nproc_format = rank=R,hostname\r\nnprocs-output = 1\r\n"
        "reverse-sort-order = yes\r\ncolour = blue\r\n")

    def summary(*flags, **variables):
        return run(ranktree, "--proc-summary", DUMP, *flags, env={"HOME": tmp_path, **variables})
    assert summary().stdout == "R  hostname\n3     node1\n"
    assert ".padbrc:6" in summary().stderr
    assert summary(PADB_NPROCS_OUTPUT="2").stdout.count("\n") == 3
    assert summary("-Onprocs-output=3", PADB_NPROCS_OUTPUT="2").stdout.count("\n") == 4
    assert summary("--norc").stdout.count("??") > 0


@pytest.mark.parametrize("option", ["--no-source", "--no-output", "--no-values"])
def test_save_takes_the_options_that_its_message_names(ranktree, tmp_path, option):
    assert "saved" in run(ranktree, "-x", DUMP, "--save", tmp_path / "file", option).stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("words, advice", [
    ("-a --kill", "scancel"), ("1 --proc-info", "--proc-summary"),
    ("-a --lstopo", "--proc-summary"), ("-axQ", "one mode"), ("-a", "give a mode"),
    ("-aQt", "--compress"), ("-ax 12", "only one of"), ("-ax -O colour=1", "-O help=1"),
    ("-ax -O stack-shows-locals=maybe", "yes or no"), ("-ax --rank", "needs a value"),
    ("-ax --frobnicate", "--frobnicate"), ("-a --proc-summary --proc-format=fds", "vmrss"),
])
def test_what_is_not_supported_names_the_nearest_thing(ranktree, words, advice):
    assert advice in run(ranktree, *words.split(), expect=2).stderr
