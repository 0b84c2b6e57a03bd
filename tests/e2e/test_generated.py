"""The verdict on generated programs, whose right diagnosis is known by construction."""
import pytest

from generator.trials import (TARGET_CALLED, TARGET_PROGRAMS, TARGET_STACKS, TARGET_SUSPECTS, Score,
                              run_trials)
from harness import get_mpi

# Two healthy programs, and ten different bugs.
SEEDS_IN_CI = {"openmpi4": (25, 45), "openmpi5": (9, 53), "openmpi4-ucx": (4, 13, 38),
               "mpich": (8, 23, 33), "intel": (11, 29)}


@pytest.mark.parametrize("stack", SEEDS_IN_CI)
def test_a_few_programs(host, stack):
    misses = Score(run_trials(host, get_mpi(stack), SEEDS_IN_CI[stack])).misses
    assert not misses, "\n".join(map(str, misses))


@pytest.mark.extended
@pytest.mark.parametrize("stack", TARGET_STACKS)
def test_the_targets(host, stack):
    score = Score(run_trials(host, get_mpi(stack), range(1, TARGET_PROGRAMS + 1)))
    misses = "\n".join(map(str, score.misses))
    assert score.astray <= TARGET_PROGRAMS // 20, misses
    assert score.false_alarms == 0, misses
    assert score.called >= TARGET_CALLED, misses
    assert score.suspects >= TARGET_SUSPECTS, misses
