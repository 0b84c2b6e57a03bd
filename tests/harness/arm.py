"""An emulated arm64 machine, with Debian's Open MPI and a cross-compiled ranktree."""

import functools
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

from . import procfs
from .guest import Guest, Machine
from .host import Result
from .programs import COMPILERS, DEFAULT_FLAGS, Source, compile_program, language_of
from .util import ROOT, Word, cached_folder, require_program
from .workspace import Workspace

BUILD = ROOT / "build-aarch64"
# By page size, a kernel, a processor and a Machine's cache. Debian has no kernel with pages of
# 64 KiB. Only the second processor has pointer authentication and SVE, which are slow to emulate.
MACHINES = {"4k": ("*[0-9]-arm64", "neoverse-n1", "mmap"),
            "16k": ("*-arm64-16k", "max,pauth-impdef=on", "readahead")}
PACKAGES = ("linux-image-arm64", "linux-image-6.12-arm64-16k", "busybox-static", "coreutils",
            "dash", "libopenmpi-dev", "procps", "python3-mpi4py", "util-linux")

PATIENT = ["--timeout", "5m"]
OPEN_MPI = {"pml": "ob1", "btl": "self,vader", "osc": "pt2pt", "plm": "isolated",
            "coll": "basic,libnbc,self,tuned", "rmaps": "round_robin", "mpi_yield_when_idle": "1"}


def unpack_root(folder: Path) -> None:
    subprocess.run([ROOT / "scripts/arm64-root", folder, *PACKAGES], check=True)
    # The guest would compile them at each start.
    subprocess.run([sys.executable, "-m", "compileall", "-qq", *folder.glob("usr/lib/python3.*")],
                   check=False)


@functools.cache
def arm_root() -> Path:
    return cached_folder("arm64-root", unpack_root)


def arm_build(*goals: str) -> Path:
    require_program("aarch64-linux-gnu-gcc")
    subprocess.run(["make", f"-j{os.cpu_count()}", "aarch64", f"AARCH64_ROOT={arm_root()}",
                    f"AARCH64_GOALS={' '.join(goals)}"], cwd=ROOT, check=True)
    return BUILD


def arm_compile(*sources: Source, flags: str = DEFAULT_FLAGS, name: str = "",
                mpi: bool = False) -> Path:
    """compile_program for the guest. It signs return addresses where the processor can."""
    language = language_of(sources[0])
    if mpi:
        folder = arm_root() / "usr/lib/aarch64-linux-gnu/openmpi"
        flags += f" -I{folder}/include -L{folder}/lib -lmpi"
        if language == "fortran":
            modules = next(folder.parent.glob("fortran/gfortran-mod-*/openmpi"))
            flags += f" -I{modules} -lmpi_usempif08 -lmpi_usempi_ignore_tkr -lmpi_mpifh"
    return compile_program(*sources, name=name,
                           compiler=f"aarch64-linux-gnu-{COMPILERS[language]}",
                           flags=f"--sysroot={arm_root()} -mbranch-protection=standard {flags}")


@dataclass(frozen=True)
class GuestJob:
    guest: "ArmGuest"
    pid: int
    output: Path

    @property
    def target(self) -> list[str]:
        """With an observation that is long enough for its usual number of rounds."""
        return ["--pid", str(self.pid), "--observe", "10s"]

    @property
    def stdout(self) -> str:
        return self.output.read_text()

    def settle(self) -> "GuestJob":
        self.guest.settle()
        return self


class ArmGuest(Guest):
    """`prefix` holds the ranktree that it runs."""

    def __init__(self, workspace: Workspace, pages: str) -> None:
        self.pages = pages
        self._tag = workspace.new_tag()
        self.prefix = workspace.stage(BUILD)
        root = arm_root()
        kernel, processor, cache = MACHINES[pages]
        super().__init__(workspace, Machine(
            "qemu-system-aarch64", f"-M virt -cpu {processor} -smp 1 -m 3G", "ttyAMA0",
            next(root.glob(f"boot/vmlinuz-{kernel}")),
            next(root.glob(f"usr/lib/modules/{kernel}")), root, cache))

    def ranktree(self, *args: Word, **options: Any) -> Result:
        return self.run(self.prefix / "bin/ranktree", *args, *PATIENT, **options)

    def spawn(self, *argv: Word, **options: Any) -> GuestJob:
        output = self.workspace.folder("process") / "output"
        return GuestJob(self, self.start(*argv, output=output, tag=self._tag, **options), output)

    def _to_jobs(self, action: str) -> str:
        return f"{arm_compile('guest_jobs.c')} {action} {procfs.TAG}={self._tag}"

    def settle(self) -> None:
        self._shell(self._to_jobs("settle")).check(0)

    def end_jobs(self) -> None:
        self._shell(f"{self._to_jobs('end')} && rm -rf /dev/shm/* /tmp/ompi.*").check(0)

    def mpirun(self, ranks: int, *argv: Word, prefix: Sequence[Word] = (),
               **options: Any) -> GuestJob:
        """Waiting ranks take long naps, or they would keep the emulated core busy."""
        nap = arm_compile("nap.c", flags="-O2 -g -shared -fPIC -DNAP_MICROSECONDS=100000",
                          name="nap.so")
        env = {"HWLOC_PLUGINS_PATH": "", "PMIX_MCA_gds": "hash",
               **{f"OMPI_MCA_{k}": v for k, v in OPEN_MPI.items()}}
        return self.spawn(*prefix, "mpirun.openmpi", "--bind-to", "none", "--oversubscribe", "-x",
                          f"LD_PRELOAD={nap}", "-n", ranks, *argv, env=env, **options)
