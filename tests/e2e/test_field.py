"""Each row of field.tsv and expected.tsv, at the first try, on every stack."""
from dataclasses import replace

import pytest

from harness import STACKS, get_mpi
from known_hangs import (FIELD_CASES, FIRST_CASES, NO_BREAKPOINTS, batches, examine_together,
                         rotated, row, with_cause)

BATCHES = batches([*FIELD_CASES.values(), *map(with_cause, FIRST_CASES.values())], 8)


def on_stack(stack, case):
    """Where an MPI would not let a job hang as its row says, the job or the row is adapted."""
    intel, ofi = stack.startswith("intel"), stack.endswith("-ofi")
    if case.name == "send-cycle" and (intel or ofi):  # they buffer even this message
        return replace(case, flags=f"{case.flags} -DMPI_Send=MPI_Ssend")
    if case.name == "skipped-collective" and intel:  # its usual barrier pairs with MPI_Allreduce
        return replace(case, launcher_options=("-genv", "I_MPI_ADJUST_BARRIER", "1"))
    if case.causes == ("left",) and ofi and not intel:  # MPI_Finalize returns, and the rank ends
        return replace(case, verdicts=("stalled",), launcher_options=("-disable-auto-cleanup",),
                       says=row(case.suspects, "dead|ended|exited|left"))
    return case


def check(host, jobs, scratch, stack, batch, report_env=None):
    cases = [on_stack(stack, case) for case in batch]
    examine_together(host, jobs, get_mpi(stack), cases, scratch, report_env)


@pytest.mark.parametrize("stack, batch", rotated(BATCHES, STACKS))
def test_with_breakpoints(host, jobs, scratch, stack, batch):
    check(host, jobs, scratch, stack, batch)


# Half a turn on, so that CI meets every stack, and each row two of them.
@pytest.mark.parametrize("stack, batch", rotated(BATCHES, STACKS, first=len(STACKS) // 2))
def test_without_breakpoints(host, jobs, scratch, stack, batch):
    check(host, jobs, scratch, stack, batch, NO_BREAKPOINTS)
