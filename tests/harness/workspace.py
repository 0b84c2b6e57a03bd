"""One test run's folder: the staged product, scratch folders, clusters and sanitizer reports."""

import functools
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .util import BUILD, ROOT

# Clean-up waits for end of file on a pipe, so it also happens when the test run is killed.
JANITOR = """
read -r _
for cluster in "$1"/cluster-*; do
    [ ! -d "$cluster/hosts" ] || TESTCLUSTER_DIR=$cluster ./testcluster down
done
"$3" -c 'import sys, harness.procfs; harness.procfs.end_tagged(sys.argv[1])' "$2"
[ -n "$RANKTREE_TEST_KEEP" ] || rm -rf "$1"
"""


class Workspace:
    def __init__(self) -> None:
        os.umask(0o022)
        # Not TMPDIR, which the unprivileged user may be unable to enter.
        self.path = Path(tempfile.mkdtemp(prefix="ranktree-test.", dir="/tmp"))
        self.path.chmod(0o755)
        self._serial = itertools.count(1)
        self._reports = self.folder("sanitizer")
        self._janitor = subprocess.Popen(
            ["sh", "-c", JANITOR, "sh", self.path, f"{self.path.name}/", sys.executable],
            cwd=ROOT / "tests", stdin=subprocess.PIPE, start_new_session=True)

    def close(self) -> None:
        self._janitor.communicate()

    def new_path(self, name: str) -> Path:
        return self.path / f"{name}-{next(self._serial)}"

    def new_tag(self) -> str:
        return f"{self.path.name}/{next(self._serial)}/"

    def folder(self, name: str = "scratch") -> Path:
        """A new folder that every user can write to, on every host."""
        path = self.new_path(name)
        path.mkdir()
        path.chmod(0o777)
        return path

    def stage(self, build: Path = BUILD) -> Path:
        """A new copy of the built product, laid out as an installed prefix."""
        prefix = self.new_path("prefix")
        (prefix / "bin").mkdir(parents=True)
        (prefix / "libexec/ranktree").mkdir(parents=True)
        assert (build / "ranktree").exists(), f"{build}/ranktree is missing: run make"
        shutil.copy(build / "ranktree", prefix / "bin")
        for part in ("libexec", "share"):
            if (build / part).exists():
                shutil.copytree(build / part, prefix / part, dirs_exist_ok=True)
        subprocess.run(["chmod", "-R", "a+rX", prefix], check=True)
        (prefix / "libexec/ranktree/padb").symlink_to("../../bin/ranktree")
        return prefix

    @functools.cached_property
    def prefix(self) -> Path:
        return self.stage()

    @property
    def ranktree(self) -> Path:
        return self.prefix / "bin/ranktree"

    def sanitizer_settings(self) -> dict[str, str]:
        """Reports go to files, because nobody reads an agent's stderr.

        gcc's UBSan ignores log_path beside ASan, so it aborts and ASan reports the abort.
        """
        log = f"log_path={self._reports}/report"
        return {"ASAN_OPTIONS": f"{log}:handle_abort=1:verify_asan_link_order=0",
                "UBSAN_OPTIONS": f"{log}:abort_on_error=1:print_stacktrace=1"}

    def take_sanitizer_reports(self) -> str:
        text = ""
        for path in sorted(self._reports.iterdir()):
            text += path.read_text(errors="replace")
            path.unlink()
        # All that is left of a process that a test ended in the middle of its leak check.
        return re.sub(r"==\d+==Unable to get registers from thread \d+\.\n", "", text)
