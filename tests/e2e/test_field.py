"""Each row of field.tsv and expected.tsv, at the first try, on every stack."""
import pytest

from harness import STACKS, get_mpi
from known_hangs import (FIELD_CASES, FIRST_CASES, NO_BREAKPOINTS, batches, examine_together,
                         rotated, with_cause)

BATCHES = batches([*FIELD_CASES.values(), *map(with_cause, FIRST_CASES.values())], 8)


@pytest.mark.parametrize("stack, batch", rotated(BATCHES, STACKS))
def test_with_breakpoints(host, jobs, scratch, stack, batch):
    examine_together(host, jobs, get_mpi(stack), batch, scratch)


# Half a turn on, so that CI meets every stack, and each row two of them.
@pytest.mark.parametrize("stack, batch", rotated(BATCHES, STACKS, first=len(STACKS) // 2))
def test_without_breakpoints(host, jobs, scratch, stack, batch):
    examine_together(host, jobs, get_mpi(stack), batch, scratch, report_env=NO_BREAKPOINTS)
