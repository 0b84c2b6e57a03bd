"""Python ranks that hang by an exception, a child or a thread. The answers are model-labelled."""

import json
import re
import shutil

import pytest

from known_hangs import HANGS, Case, all_of, examine, one_line, row
from programs_at_rest import asleep
from test_python import DEBIAN, VERSIONS, interpreter, script


def case(name, verdict, suspects, cause, *says, never=""):
    return Case(name, (verdict,), suspects, all_of(*says), 3, (cause,), never)


FIELD = [
    case("worker-raises", "deadlock", "2", "left", "ZeroDivisionError"),
    case("raises-in-with", "deadlock", "2", "left",
         r"Rank 2 is handling KeyError: 2, raised in raises_in_with \(field.py:46\)",
         never="mismatch"),
    case("child-pipe-full", "stalled", "1", "rank",
         r"child process \d+ \(seq 1000000\), which is blocked writing to a pipe",
         "That pipe is full, and rank 1"),
]
MORE = [
    case("idle_helper", "stalled", "1", "rank", row(1, "in idle_helper"), never="its thread"),
    case("pool_task", "stalled", "1", "rank",
         r"child process \d+ .* is blocked reading a pipe\. Its stack: read_reply",
         never="child process.*child process"),
    case("child_wants_input", "stalled", "1", "rank",
         r"\(cat\) is blocked reading standard input", "neither writes to it nor closes it"),
    case("all_in_a_handler", "deadlock", "0-1", "cycle"),
    case("one_falls_back", "deadlock", "2", "mismatch", never="ImportError"),
]
MARKS = {"raises-in-with": pytest.mark.sanitize, "child-pipe-full": pytest.mark.sanitize,
         "child_wants_input": pytest.mark.extended, "all_in_a_handler": pytest.mark.extended,
         "one_falls_back": pytest.mark.extended}


@pytest.mark.parametrize("file,each", [
    pytest.param(file, each, id=each.name, marks=MARKS.get(each.name, ()))
    for file, cases in (("field.py", FIELD), ("python_hangs.py", MORE)) for each in cases])
def test_the_verdict(host, jobs, openmpi4, scratch, file, each):
    job = jobs.start(openmpi4, DEBIAN, shutil.copy(HANGS / file, scratch), each.name,
                     ranks=each.ranks)
    examine(host, job, each, scratch / "saved")


@pytest.mark.parametrize("version", VERSIONS)
def test_exceptions_are_those_of_the_interpreter(host, jobs, scratch, version):
    python, env = interpreter(version, scratch)
    verbs = {"with_block": "is handling", "generator": "is handling", "dies": "has died of"}
    names = [*verbs, *["handled_before"] * 3]
    started = [asleep(jobs, python, script("exceptions.py", scratch), name, env=env, ready=r"\]\n")
               for name in names]
    text = one_line(host.ranktree("report", "--processes",
                                  ",".join(str(job.pid) for job in started)).stdout)
    for rank, verb in enumerate(verbs.values()):
        summary, line = json.loads(started[rank].stdout)
        assert re.search(rf"Rank {rank} {verb} {re.escape(summary)}, raised in \w+ "
                         rf"\(exceptions.py:{line}\)", text), text
    assert "Empty" not in text
