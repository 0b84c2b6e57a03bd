"""Processes as the harness sees them, from outside the cluster's namespaces.

Every process that a test starts carries a unique tag in its environment, which its descendants
inherit on every host. Clean-up ends those and nothing else.
"""

import contextlib
import os
import signal
from typing import Iterable

from .util import wait_until

TAG = "RANKTREE_TEST_TAG"


def read(pid: int, name: str) -> str:
    """A file of /proc/PID, or "" if the process has gone or is not ours to read."""
    try:
        with open(f"/proc/{pid}/{name}", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def status(pid: int) -> dict[str, str]:
    rows = (line.partition(":") for line in read(pid, "status").splitlines())
    return {key: value.strip() for key, _, value in rows}


def state(pid: int) -> str:
    """R, S, D, T, t or Z; "" if the process has gone."""
    return read(pid, "stat").rpartition(") ")[2][:1]


def is_alive(pid: int) -> bool:
    return state(pid) not in ("", "Z", "X")


def parent(pid: int) -> int:
    return int(status(pid).get("PPid", 0))


def inner_pid(pid: int) -> int:
    """The pid that the process has on its own host."""
    return int(status(pid).get("NSpid", "0").split()[-1])


def environment(pid: int) -> dict[str, str]:
    rows = (entry.partition("=") for entry in read(pid, "environ").split("\0"))
    return {key: value for key, _, value in rows}


def open_files(pid: int) -> list[str]:
    """What its descriptors lead to; nothing if one of them closes meanwhile."""
    try:
        return [os.readlink(entry.path) for entry in os.scandir(f"/proc/{pid}/fd")]
    except OSError:
        return []


def pid_namespace(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/ns/pid")
    except OSError:
        return ""


def all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def tagged(prefix: str) -> list[int]:
    return [pid for pid in all_pids() if f"{TAG}={prefix}" in read(pid, "environ")]


def with_descendants(roots: Iterable[int]) -> set[int]:
    family = set(roots)
    parents = {pid: parent(pid) for pid in all_pids()} if family else {}
    while children := {pid for pid, above in parents.items() if above in family} - family:
        family |= children
    return family


def end_tagged(prefix: str, also: Iterable[int] = ()) -> None:
    """Kill the tagged processes, `also`, and their descendants, and wait until they have gone."""
    victims = with_descendants([*tagged(prefix), *also])
    while victims:
        for pid in victims:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not any(map(is_alive, victims)), f"the processes {victims} to end")
        victims = with_descendants(tagged(prefix))
