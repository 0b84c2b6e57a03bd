"""Sleeps for ever with an exception, of which it prints the summary and the line: CASE"""

import atexit
import json
import queue
import sys
import time
import traceback


def rest(error) -> None:
    line = traceback.extract_tb(error.__traceback__)[-1].lineno
    print(json.dumps([f"{type(error).__name__}: {error}", line]), flush=True)
    time.sleep(1e6)


class Resource:
    def __enter__(self):
        return self

    def __exit__(self, kind, error, trace):
        rest(error)


class MeshError(ValueError):
    pass


def with_block() -> None:
    with Resource():
        print({"a": 1}["b"])


def generator() -> None:
    def steps():
        yield rest(sys.exc_info()[1])

    try:
        open("/no/such/mesh")
    except OSError:
        next(steps())


def dies() -> None:
    atexit.register(lambda: rest(sys.last_value))
    raise MeshError("cell 7 is tangled: Δ < 0")


def handled_before() -> None:
    try:
        queue.Queue().get_nowait()
    except queue.Empty:
        print("[]", flush=True)
    time.sleep(1e6)


globals()[sys.argv[1]]()
