"""Runs generated programs on a real MPI, asks ranktree once about each, and marks its answers."""

import contextlib
import shutil
from array import array
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Sequence

from harness import Host, Job, Jobs, Mpi, expand_ranks, wait_until

from .cases import Case, generate
from .source import FLAGS, source_of

JOBS_AT_ONCE = 4
TARGET_STACKS = ("openmpi4", "openmpi5", "openmpi4-ucx", "mpich", "intel")
TARGET_PROGRAMS, TARGET_CALLED, TARGET_SUSPECTS = 200, 98, 95


@dataclass(frozen=True)
class Trial:
    case: Case
    diagnosis: dict[str, Any]  # of ranktree's JSON
    session: Path
    astray: str = ""  # how the job itself departed from the prediction; it is then not marked

    @property
    def hangs(self) -> bool:
        return self.case.prediction.answer.cause is not None

    @property
    def called_a_hang(self) -> bool:
        return self.diagnosis.get("verdict") in ("stalled", "deadlock")

    @property
    def right_suspects(self) -> bool:
        named = set(expand_ranks(self.diagnosis.get("suspects") or ""))
        return self.called_a_hang and named == self.case.prediction.answer.suspects

    @property
    def right_cause(self) -> bool:
        return self.diagnosis.get("cause") == self.case.prediction.answer.cause

    @property
    def right(self) -> bool:
        if self.astray or "verdict" not in self.diagnosis:
            return False
        return self.right_suspects and self.right_cause if self.hangs else not self.called_a_hang

    def __str__(self) -> str:
        case, said = self.case, self.diagnosis
        answer = case.prediction.answer
        expected = (f"{answer.cause}, suspects {','.join(map(str, sorted(answer.suspects)))}"
                    if self.hangs else "no hang")
        actual = (f"{said['verdict']}, {said.get('cause')}, suspects {said['suspects'] or 'none'}"
                  if "verdict" in said else said.get("failure"))
        outcome = f"not marked: {self.astray}" if self.astray else f"got {actual}"
        return (f"seed {case.seed}, {case.kind} ({case.program.size} ranks; {case.bug}): "
                f"expected {expected}; {outcome}")

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.case.seed}.c").write_text(source_of([self.case]))
        if self.session.exists():
            shutil.copyfile(self.session, folder / f"{self.case.seed}.ranktree")


class Score:
    """The shares are percentages of the hangs."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        marked = [trial for trial in trials if not trial.astray]
        hangs = [trial for trial in marked if trial.hangs]
        self.hangs, self.healthy = len(hangs), len(marked) - len(hangs)
        self.astray = len(trials) - len(marked)
        self.called = percent([trial.called_a_hang for trial in hangs])
        self.suspects = percent([trial.right_suspects for trial in hangs])
        self.cause = percent([trial.right_cause for trial in hangs])
        self.false_alarms = sum(trial.called_a_hang for trial in marked if not trial.hangs)
        self.misses = [trial for trial in trials if not trial.right]


def percent(marks: Sequence[bool]) -> float:
    return 100 * sum(marks) / len(marks) if marks else 100.0


def places_in(file: Path) -> list[int]:
    return list(array("i", file.read_bytes()))


def wait_for_arrival(job: Job, case: Case, file: Path) -> None:
    """By the ranks' own account, so that ranktree has no say in when it is asked."""
    first = [1 if case.program.loops else span.start for span in case.prediction.places]
    with contextlib.suppress(AssertionError):  # departure() says where they are instead
        wait_until(lambda: not job.running or all(map(int.__ge__, places_in(file), first)))
    job.settle()


def departure(job: Job, case: Case, file: Path) -> str:
    """An MPI may let mismatched collectives take each other's messages, or abort on them."""
    if not job.running:
        return f"the job ended with status {job.wait()} {job.stderr.strip()[:200]!r}"
    places, spans = places_in(file), case.prediction.places
    if case.program.loops:
        return "" if all(places) else "the job did not start"
    return ", ".join(f"rank {rank} is at statement {place}, not {span[0]} to {span[-1]}"
                     for rank, (place, span) in enumerate(zip(places, spans)) if place not in span)


def run_trial(host: Host, mpi: Mpi, binary: Path, case: Case, breakpoints: bool) -> Trial:
    folder = host.workspace.folder("trial")
    file, session = folder / "places", folder / "session.ranktree"
    file.write_bytes(array("i", [0] * case.program.size).tobytes())
    file.chmod(0o666)
    with contextlib.closing(Jobs(host)) as jobs:
        job = jobs.start(mpi, binary, case.seed, file, ranks=case.program.size, ready=None)
        wait_for_arrival(job, case, file)
        if astray := departure(job, case, file):
            return Trial(case, {}, session, astray)
        result = host.ranktree("report", *job.target, "--format", "json", "--save", session,
                               env={} if breakpoints else {"RANKTREE_NO_BREAKPOINTS": "1"},
                               expect=None)
        if result.returncode not in (0, 3) or not job.running:
            failure = f"status {result.returncode} {result.stderr.strip()!r}"
            return Trial(case, {"failure": failure + ", and the job ended" * (not job.running)},
                         session)
        return Trial(case, result.json["diagnosis"], session, departure(job, case, file))


def run_trials(host: Host, mpi: Mpi, seeds: Iterable[int], breakpoints: bool = True) -> list[Trial]:
    cases = [generate(seed) for seed in seeds]
    source = host.workspace.folder("generated") / "generated.c"
    source.write_text(source_of(cases))
    binary = mpi.compile(source, flags=FLAGS)
    host.workspace.ranktree  # staged before the threads ask for it
    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        return list(pool.map(lambda case: run_trial(host, mpi, binary, case, breakpoints), cases))
