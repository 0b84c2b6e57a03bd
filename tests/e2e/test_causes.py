"""The cause of hangs in windows, groups, polls and collectives. The answers are model-labelled."""
import pytest

from harness import expand_ranks, get_mpi
from known_hangs import Case, batches, examine_together, read_rows, rotated


class CauseCase(Case):
    def program(self, mpi):
        return mpi.compile("more_hangs.c", "cause_cases.c")


CASES = [CauseCase(name, tuple(verdicts.split("|")), suspects, says, 4, (cause,))
         for name, verdicts, suspects, cause, says in read_rows("cause_expected.tsv")]


# Which ranks get through the calls depends on the library's algorithm. Rank 2 is at fault.
SKIPPED_REDUCTION = CauseCase("skipped-reduction", ("deadlock", "stalled"), "any", "MPI_Reduce", 4)


@pytest.mark.parametrize("stack, batch", rotated(
    [[SKIPPED_REDUCTION]], ("mvapich", "openmpi4", "openmpi5-ucx", "mpich", "intel")))
def test_no_rank_is_blamed_outright_for_getting_through_a_reduction(host, jobs, scratch, stack,
                                                                    batch):
    [report] = examine_together(host, jobs, get_mpi(stack), batch, scratch)
    diagnosis = report["diagnosis"]
    assert (not diagnosis["suspects"] or 2 in expand_ranks(diagnosis["suspects"])
            or "but the fault may be" in diagnosis["headline"]), diagnosis["headline"]


@pytest.mark.parametrize("stack, batch", rotated(
    batches(CASES, 4), ("openmpi4", "mpich", "openmpi5-ucx", "mpich5", "intel")))
def test_causes(host, jobs, scratch, stack, batch):
    examine_together(host, jobs, get_mpi(stack), batch, scratch)
