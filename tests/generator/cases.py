"""From a seed to a program and its answer."""

from dataclasses import dataclass
from functools import cache
from random import Random

from .bugs import BUGS
from .oracle import Prediction, predict
from .patterns import correct_program
from .program import Program, Undefined

ATTEMPTS = 5000


@dataclass(frozen=True)
class Case:
    seed: int
    kind: str  # "healthy", or a key of BUGS
    bug: str
    program: Program
    prediction: Prediction


@cache
def generate(seed: int) -> Case:
    """Every fourth seed is healthy. The others take the bugs in turn, and all hang."""
    random = Random(seed)
    if seed % 4 == 0:
        program = correct_program(random, loops=True)
        return Case(seed, "healthy", "no bug", program, predict(program))
    kind = list(BUGS)[(seed - seed // 4 - 1) % len(BUGS)]
    for _ in range(ATTEMPTS):
        program = correct_program(random, loops=False)
        rank = random.randrange(program.size)
        try:
            bug = BUGS[kind](random, program, rank)
            prediction = predict(program)
        except Undefined:
            continue
        if prediction.answer.cause:
            return Case(seed, kind, f"rank {rank} {bug}", program, prediction)
    raise AssertionError(f"no program of seed {seed} is sure to hang from {kind}")
