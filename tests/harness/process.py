"""A command running in the background."""

import contextlib
import os
import re
import subprocess
from pathlib import Path
from typing import Optional, Sequence

from . import procfs
from .host import Host, decode
from .util import TIMEOUT, Env, Word, wait_until

# The harness reads the command's pid from a file, since nsenter and a shell stand in between.
NOTE_PID = 'echo $$ >"$0"; exec "$@"'


class Process:
    """`pid` is its pid on its host; `outer_pid` is for os.kill and /proc in the test itself."""

    def __init__(self, host: Host, argv: Sequence[Word], *, user: str = "tester", env: Env = None,
                 cwd: Optional[Path] = None, tag: str = "", folder: Optional[Path] = None) -> None:
        self.host = host
        self.tag = tag or host.workspace.new_tag()
        self.folder = folder or host.workspace.folder("process")
        command = host.command("sh", "-c", NOTE_PID, self.folder / "pid", *argv, user=user, env=env,
                               cwd=cwd, tag=self.tag)
        with open(self.folder / "stdout", "ab") as out, open(self.folder / "stderr", "ab") as err:
            self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=err,
                                           start_new_session=True)
        for name in ("stdout", "stderr"):
            (self.folder / name).chmod(0o666)  # a batch job opens them by name
        assert self._child.stdin
        self.stdin = self._child.stdin
        self.pid = int(wait_until(lambda: self._read("pid"), lambda: f"a start: {self.stderr}"))

    def _read(self, name: str) -> str:
        path = self.folder / name
        return decode(path.read_bytes()) if path.exists() else ""

    @property
    def outer_pid(self) -> int:
        for pid in procfs.with_descendants([self._child.pid]):
            inside = not self.host.isolated or pid != self._child.pid
            if inside and procfs.inner_pid(pid) == self.pid:
                return pid
        raise AssertionError(f"the process has ended\n{self.output}")

    @property
    def stdout(self) -> str:
        return self._read("stdout")

    @property
    def stderr(self) -> str:
        return self._read("stderr")

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def send(self, text: str) -> None:
        self.stdin.write(text.encode())
        self.stdin.flush()

    def signal(self, number: int) -> None:
        os.kill(self.outer_pid, number)

    def wait_for(self, pattern: str, timeout: float = TIMEOUT) -> re.Match[str]:
        """Wait until stdout or stderr matches a regular expression."""
        def search() -> Optional[re.Match[str]]:
            running = self.running
            match = re.search(pattern, self.output, re.MULTILINE)
            assert match or running, f"it ended without printing {pattern!r}:\n{self.output}"
            return match

        return wait_until(search, lambda: f"{pattern!r} in:\n{self.output}", timeout)

    def wait(self, timeout: float = TIMEOUT) -> int:
        """Wait for the end. The status is a shell's: 128 + N after signal N."""
        wait_until(lambda: not self.running, lambda: f"the end of:\n{self.output}", timeout)
        status = self._child.returncode
        return status if status >= 0 else 128 - status

    def close(self) -> None:
        """End it and all that it started. Closing twice is harmless."""
        # Only root can read the tag of a process that is not dumpable.
        procfs.end_tagged(self.tag, [self._child.pid] if self._child.poll() is None else [])
        self._child.wait()
        with contextlib.suppress(BrokenPipeError):
            self.stdin.close()
