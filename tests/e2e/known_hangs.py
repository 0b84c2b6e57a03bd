"""The jobs of tests/hangs with their right diagnoses, which are model-labelled."""
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from harness import compile_program, expand_ranks

HANGS = Path(__file__).parent.parent / "hangs"
HANG_VERDICTS = ("stalled", "deadlock")
NO_BREAKPOINTS = {"RANKTREE_NO_BREAKPOINTS": "1"}


def all_of(*patterns):
    """A pattern for a text that has each of these, in any order."""
    return "^" + "".join(f"(?=.*(?:{pattern}))" for pattern in patterns)


def row(ranks, pattern):
    """A pattern for what the report's row of these ranks says, or a sentence about them."""
    return rf"[Rr]anks? {ranks} (?:(?![Rr]anks? [\d,-]+  ).)*?(?:{pattern})"


# The last column of expected.tsv, as patterns for the text of a report.
SAYS = {
    "lone-loop": r"rank 3 +is (running|at work, computing) in converge.*rank 3 in MPI_Barrier",
    "ring": r"rank 1 +sleeps in wait_for_licence.*rank 2 +waits( for rank 1)? in MPI_Waitall",
    "pipeline": r"rank 3 +is blocked reading a pipe in read_checkpoint.*ranks 4-7 +wait in a chain",
    "recv-cycle": all_of(row(2, "rank 5 in MPI_Recv.*tag 42"), row(6, "waits for rank 5"),
                         row("2,5", "receive from each other")),
    "send-cycle": r"each rank sends to the next before any receives",
    "tag-mismatch": all_of(row(0, "sen[dt].*tag 7"), row(1, "receive.*tag 8")),
    "skipped-collective": all_of(row(4, "MPI_Barrier"), row("0-3,5-7", "MPI_Allreduce")),
    "early-finalize": all_of(row(0, "MPI_Finalize"), row("1-7", "MPI_Allreduce")),
    "split-comm": r'ranks 4-5,7 +wait for rank 6 in MPI_Allreduce \S+ on the communicator "row"',
    "lock-order": r"Two threads of rank 2 each hold the mutex that the other wants",
    "stopped": r"rank 5 +is stopped by a signal",
    "disk-sleep": r"rank 1 +is in uninterruptible sleep .* in disk_sleep",
    "deep-recursion": r"rank 7 +sleeps .* under 50,001 folded calls of descend",
    "healthy": r"MPI calls return",
    "serial-io": r"rank 0 +is writing the file .*B/s in write_restart",
    "late-gather": r"^(?!.*mismatch).*rank 5 +is at work, computing in integrate",
    "long-tasks": r"ranks 1-7 +are at work",
    "last-worker": r"^(?!.*cycle).*rank 4 +is at work, computing in integrate",
}
# expected.tsv has no column for the cause. That of its other hangs is "rank".
CAUSES = {"recv-cycle": "cycle", "send-cycle": "cycle", "tag-mismatch": "cycle",
          "skipped-collective": "mismatch", "early-finalize": "left", "lock-order": "locks"}

# The last column of field.tsv: what a report must say, and what it must not.
FIELD_SAYS = {
    "halo": ("", "Why:|Next:"),
    "sums": ("", "Why:|Next:"),
    "error-finalize": (all_of(row(2, "MPI_Finalize"), row("1,3", "rank 2.*MPI_Waitall")),
                       "wait for each other"),
    "wait-before-receive": (all_of(row(0, "rank 1.*send"), row(1, "rank 0.*send")),
                            r"tag mismatch|\btags\b"),
    "wrong-tag": (all_of(row(0, "sen[dt].*tag 7"), row(3, "receive.*tag 8")), ""),
    "nonblocking-first": (all_of(row(1, "non-blocking collective|MPI_Ibarrier"),
                                 row("0,2-3", "MPI_Allreduce")), ""),
    "own-root": (r"\broots?\b|none sends|no rank sends", "network"),
    "neighbour-one-way": (row(1, "MPI_Neighbor_allgather"), "communicator mismatch"),
    "window-flag": (all_of(row(2, "sleeps"), "window\\b|MPI_Win_|MPI_Fetch_and_op"), "at work"),
    "leader-tags": ("MPI_Intercomm_create", "network"),
    "consensus-skipped": (all_of(row("0-2", "poll"), "non-blocking collective|MPI_Ibarrier"),
                          "at work"),
    "heartbeat": (all_of(row(0, "rank 1 in MPI_Recv"), row(1, "rank 0 in MPI_Recv")), ""),
    "many-receives": (all_of(row(0, r"rank 1 in MPI_Recv.*tag 0\b"),
                             row(1, r"rank 0 in MPI_Recv.*tag 0\b")), ""),
}


@dataclass(frozen=True)
class Case:
    name: str
    verdicts: tuple
    suspects: str  # or "any"
    says: str
    ranks: int
    causes: tuple = ()  # of a hang, or "any"; if there are none, cause and Next: go unchecked
    never_says: str = ""
    flags: str = "-O2 -g"  # for hangs.c
    launcher_options: tuple = ()

    def program(self, mpi):
        if self.name in FIELD_SAYS:
            return mpi.compile("field.c")
        if self.name in SAYS:
            return mpi.compile("hangs.c", flags=self.flags)
        libraries = [compile_program("device_stand_in.c", name=name,
                                     flags=f"-O2 -shared -fPIC {define}")
                     for name, define in (("libcudart.so", ""), ("libnccl.so", "-DSTAND_IN_NCCL"))]
        return mpi.compile("more_hangs.c", "stuck_cases.c", "healthy_cases.c",
                           flags="-O2 -g -fopenmp " + " ".join(map(str, libraries)))


def read_rows(file):
    return [line.split("\t") for line in (HANGS / file).read_text().splitlines()[1:]]


def read_cases(file, ranks):
    return {name: Case(name, tuple(verdicts.split("|")), suspects, SAYS.get(name, says), ranks)
            for name, verdicts, suspects, says in read_rows(file)}


FIRST_CASES = read_cases("expected.tsv", 8)
MORE_CASES = read_cases("more_expected.tsv", 4)
FIELD_CASES = {name: Case(name, tuple(verdicts.split("|")), suspects, says, 4,
                          tuple(causes.split("|")), never_says)
               for name, verdicts, suspects, causes, _ in read_rows("field.tsv")
               for says, never_says in [FIELD_SAYS[name]]}


def with_cause(case):
    return replace(case, causes=(CAUSES.get(case.name, "rank"),))


def one_line(report):
    """The diagnosis of a text report, with its wrapped sentences joined."""
    return re.sub(r"\n +(?=\S)|\n+", " ", report.split("\nTASKS")[0])


def check_cause_and_next(report, case, context):
    diagnosis = report["diagnosis"]
    cause = diagnosis.get("cause", "missing")
    if diagnosis["verdict"] not in HANG_VERDICTS:
        assert cause is None, f"the cause is {cause}: {context}"
        return
    assert cause in case.causes or (case.causes == ("any",) and cause not in (None, "missing")), \
        f"the cause is {cause}, not {case.causes}: {context}"
    command = diagnosis["next"]
    assert command, f"no Next: {context}"
    pids = {str(report["ranks"][rank]["pid"]) for rank in expand_ranks(diagnosis["suspects"])}
    if (cause, diagnosis["verdict"]) == ("left", "deadlock") or (pids and "gdb" in command):
        assert pids & set(re.findall(r"\d+", command)), f"Next: goes to no suspect: {context}"


def examine(host, job, case, saved, env=None):
    """Reports on a job once, and checks the JSON and the saved session's text against the case."""
    job.settle()
    report = host.ranktree_json("report", *job.target, "--save", saved, env=env, expect=(0, 3))
    diagnosis = report["diagnosis"]
    text = host.ranktree("report", saved, expect=(0, 3)).stdout
    context = f"{case.name}\n{saved}\n{text}"
    assert diagnosis["verdict"] in case.verdicts, f"not {case.verdicts}: {context}"
    assert case.suspects in ("any", diagnosis["suspects"]), \
        f"the suspects are {diagnosis['suspects']!r}, not {case.suspects!r}: {context}"
    assert re.search(case.says, one_line(text)), f"no match for {case.says}: {context}"
    assert not (case.never_says and re.search(case.never_says, one_line(text))), \
        f"a match for {case.never_says}: {context}"
    if case.causes:
        check_cause_and_next(report, case, context)
    assert text.startswith(diagnosis["headline"])
    return report


def examine_together(host, jobs, mpi, cases, scratch, report_env=None, **options):
    """Watching a job is mostly waiting, so several are watched at once."""
    with ThreadPoolExecutor(len(cases)) as pool:
        reports = []
        for case in cases:
            job = jobs.start(mpi, case.program(mpi), case.name, ranks=case.ranks, cwd=scratch,
                             **{"options": case.launcher_options, **options})
            saved = scratch / f"{case.name}.ranktree"
            reports.append(pool.submit(examine, host, job, case, saved, report_env))
    return [report.result() for report in reports]


def batches(cases, count):
    """Deals the cases out in turn, so that the ones that need CPU do not meet in one batch."""
    cases = list(cases)
    return [cases[start::count] for start in range(count)]


def names(batch):
    return "+".join(case.name for case in batch)


def rotated(all_batches, stacks, first=0):
    """Each batch on each stack. CI takes the stacks in turn from `first`; the rest is extended."""
    return [pytest.param(name, batch, id=f"{name}-{names(batch)}",
                         marks=pytest.mark.extended if (first + index - turn) % len(stacks) else ())
            for index, batch in enumerate(all_batches) for turn, name in enumerate(stacks)]
