"""A place to run commands: this machine, or one host of a test cluster."""

import json
import os
import shlex
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional, Sequence, Union

from . import procfs
from .util import TIMEOUT, Env, Word
from .workspace import Workspace

Expect = Union[int, Sequence[int], None]


@dataclass
class Result:
    args: list[str]
    returncode: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)

    def check(self, expect: Expect) -> "Result":
        allowed = [expect] if isinstance(expect, int) else expect
        assert allowed is None or self.returncode in allowed, str(self)
        return self

    def __str__(self) -> str:
        return (f"{shlex.join(self.args)} exited with {self.returncode}\n"
                f"--- stdout\n{self.stdout[-4000:]}\n--- stderr\n{self.stderr[-4000:]}")


class Host:
    """This machine, as the user who runs the tests. Other jobs may be running on it."""

    isolated = False

    def __init__(self, workspace: Workspace, name: str = "") -> None:
        self.workspace = workspace
        self.name = name or socket.gethostname()
        self.home = workspace.folder("home")

    def __str__(self) -> str:
        return self.name

    def path(self, path: Union[str, Path]) -> Path:
        """Where the harness finds a file of this host."""
        return Path(path)

    def host_of(self, outer_pid: int) -> "Host":
        """The host that a process started from this one runs on."""
        return self

    def enter(self, user: str) -> list[str]:
        """The words before a command that make it run here."""
        assert user == "tester", "only a cluster's hosts offer a choice of users"
        return ["env", f"HOME={self.home}", "OMPI_ALLOW_RUN_AS_ROOT=1",
                "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"]

    def base_environment(self) -> dict[str, str]:
        kept = {key: os.environ[key] for key in ("PATH", "USER", "LOGNAME") if key in os.environ}
        return {**kept, "LANG": "C.UTF-8", **self.workspace.sanitizer_settings()}

    def command(self, *argv: Word, user: str = "tester", env: Env = None,
                cwd: Optional[Path] = None, tag: str = "") -> list[str]:
        """The whole command line, for subprocess, that runs `argv` here in a clean environment."""
        base = {**self.base_environment(), procfs.TAG: tag or self.workspace.new_tag()}
        return ["env", "-i", *assignments(base), *self.enter(user),
                "env", f"--chdir={cwd or self.home}", *assignments(env), *map(str, argv)]

    def run(self, *argv: Word, expect: Expect = 0, user: str = "tester", env: Env = None,
            cwd: Optional[Path] = None, input: Union[str, bytes] = b"",
            timeout: float = TIMEOUT) -> Result:
        """Run a command to its end. Its exit status must be in `expect`, unless that is None."""
        tag = self.workspace.new_tag()
        words = [str(word) for word in argv]
        try:
            done = subprocess.run(self.command(*argv, user=user, env=env, cwd=cwd, tag=tag),
                                  input=input.encode() if isinstance(input, str) else input,
                                  capture_output=True, timeout=timeout, start_new_session=True)
        except subprocess.TimeoutExpired as late:
            procfs.end_tagged(tag)
            result = Result(words, -9, decode(late.stdout), decode(late.stderr))
            raise AssertionError(f"killed after {timeout:g} s: {result}") from None
        result = Result(words, done.returncode, decode(done.stdout), decode(done.stderr))
        return result.check(expect)

    def ranktree(self, *args: Word, **options: Any) -> Result:
        return self.run(self.workspace.ranktree, *args, **options)

    def ranktree_json(self, *args: Word, **options: Any) -> Any:
        return self.ranktree(*args, "--format", "json", **options).json


def assignments(env: Env) -> list[str]:
    return [f"{key}={value}" for key, value in (env or {}).items()]


def decode(data: Optional[bytes]) -> str:
    return (data or b"").decode(errors="surrogateescape")
