"""The cause of hangs in windows, groups, polls and collectives. The answers are model-labelled."""
import pytest

from harness import get_mpi
from known_hangs import Case, batches, examine_together, read_rows, rotated


class CauseCase(Case):
    def program(self, mpi):
        return mpi.compile("more_hangs.c", "cause_cases.c")


CASES = [CauseCase(name, tuple(verdicts.split("|")), suspects, says, 4, (cause,))
         for name, verdicts, suspects, cause, says in read_rows("cause_expected.tsv")]


@pytest.mark.parametrize("stack, batch", rotated(
    batches(CASES, 4), ("openmpi4", "mpich", "openmpi5-ucx", "mpich5", "intel")))
def test_causes(host, jobs, scratch, stack, batch):
    examine_together(host, jobs, get_mpi(stack), batch, scratch)
