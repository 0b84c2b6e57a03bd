"""The jobs of tests/hangs with their right diagnoses, which are model-labelled."""
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import compile_program

HANGS = Path(__file__).parent.parent / "hangs"
HANG_VERDICTS = ("stalled", "deadlock")

# The last column of expected.tsv, as patterns for the text of a report.
SAYS = {
    "lone-loop": r"rank 3 +is (running|at work, computing) in converge.*rank 3 in MPI_Barrier",
    "ring": r"rank 1 +sleeps in wait_for_licence.*rank 2 +waits( for rank 1)? in MPI_Waitall",
    "pipeline": r"rank 3 +is blocked reading a pipe in read_checkpoint.*ranks 4-7 +wait in a chain",
    "recv-cycle": r"rank 2 +waits for rank 5 in MPI_Recv \S+ receive, tag 42.*"
                  r"rank 6 +waits for rank 5.*Ranks 2,5 receive from each other",
    "send-cycle": r"each rank sends to the next before any receives",
    "tag-mismatch": r"Rank 0 (sends|has sent) tag 7 to rank 1, while rank 1 receives tag 8",
    "skipped-collective": r"Rank 4 is in MPI_Barrier .* while ranks 0-3,5-7 are in MPI_Allreduce",
    "early-finalize": r"Rank 0 is in MPI_Finalize .* while ranks 1-7 are in MPI_Allreduce",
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


@dataclass(frozen=True)
class Case:
    name: str
    verdicts: tuple
    suspects: str
    says: str
    ranks: int

    def program(self, mpi):
        if self.name in SAYS:
            return mpi.compile("hangs.c")
        libraries = [compile_program("device_stand_in.c", name=name,
                                     flags=f"-O2 -shared -fPIC {define}")
                     for name, define in (("libcudart.so", ""), ("libnccl.so", "-DSTAND_IN_NCCL"))]
        return mpi.compile("more_hangs.c", "stuck_cases.c", "healthy_cases.c",
                           flags="-O2 -g -fopenmp " + " ".join(map(str, libraries)))


def read_cases(file, ranks):
    rows = [line.split("\t") for line in (HANGS / file).read_text().splitlines()[1:]]
    return {name: Case(name, tuple(verdicts.split("|")), suspects, SAYS.get(name, says), ranks)
            for name, verdicts, suspects, says in rows}


FIRST_CASES = read_cases("expected.tsv", 8)
MORE_CASES = read_cases("more_expected.tsv", 4)


def one_line(report):
    """The diagnosis of a text report, with its wrapped sentences joined."""
    return re.sub(r"\n +(?=\S)|\n+", " ", report.split("\nTASKS")[0])


def examine(host, job, case, saved, env=None):
    """Reports on a job once, and checks the JSON and the saved session's text against the case."""
    job.settle()
    report = host.ranktree_json("report", *job.target, "--save", saved, env=env, expect=(0, 3))
    diagnosis = report["diagnosis"]
    text = host.ranktree("report", saved, expect=(0, 3)).stdout
    assert diagnosis["verdict"] in case.verdicts and diagnosis["suspects"] == case.suspects, \
        f"{case}\n{saved}\n{text}"
    assert re.search(case.says, one_line(text)), f"{case}\n{saved}\n{text}"
    assert text.startswith(diagnosis["headline"])
    return report


def examine_together(host, jobs, mpi, cases, scratch, **options):
    """Watching a job is mostly waiting, so several are watched at once."""
    with ThreadPoolExecutor(len(cases)) as pool:
        reports = []
        for case in cases:
            job = jobs.start(mpi, case.program(mpi), case.name, ranks=case.ranks, cwd=scratch,
                             **options)
            reports.append(pool.submit(examine, host, job, case, scratch / f"{case.name}.ranktree"))
    return [report.result() for report in reports]


def batches(cases, count):
    """Deals the cases out in turn, so that the ones that need CPU do not meet in one batch."""
    cases = list(cases)
    return [cases[start::count] for start in range(count)]
