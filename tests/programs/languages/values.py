"""Prints what the interpreter says of its variables, as one line of JSON, and sleeps."""
# flake8: noqa: F841
import json
import math
import time

epoch = 7
config = {"dt": 0.1, "grid": (3, 4), 5: "five"}


class Point:
    __slots__ = ("x", "unset")


class Name(str):
    pass


class Trainer:
    def __init__(self):
        self.step = 41
        self.at = Point()
        self.at.x = -3
        self.history = [0.5, [1, 2]]


def outer(shared, *more, scale=2.5, **named):
    def inner(step):
        trainer, spilled, exposed = Trainer(), Trainer(), Trainer()
        for number in range(100):
            setattr(spilled, f"extra{number}", number)
        vars(exposed)["step"] = 43
        small, zero, negative, wide, huge, edge = 7, 0, -2**31, 2**62 + 1, -3**100, 2**63
        tenth, whole, tiny, large, nan, low = 0.1, 1e15, 1.5e-7, 1e16, math.nan, -math.inf
        wave, imaginary, nothing, yes, no = complex(1, -2.5), 2j, None, True, False
        title, quoted, greek, empty = "heat\n\x1b[2J", "it's \\", "Δt \U0001f600", ""
        name, raw = Name("sub"), b"a\xff'\""
        one, pair, items, group, hollow = (1,), (1, "a"), [[], {}, ()], {3}, set()
        table = {"gone": 0, "a": None, 2: [1.0]}
        del table["gone"]
        long_list, long_text = list(range(1000)), "x" * 100
        deleted = shared
        del deleted
        print(json.dumps({key: repr(value) for key, value in locals().items()}), flush=True)
        time.sleep(1e6)
        later = 1
        return later

    inner(41)


outer(5, 6, flag=True)
