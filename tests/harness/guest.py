"""Debian's own kernel in an emulated machine with no network. Unlike a test cluster it has Yama,
forbids perf to users and lacks PROCMAP_QUERY, and its sysctls are its own to change."""

import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from . import procfs
from .host import Expect, Host, Result
from .util import Unavailable, Word, cache_root, cached_folder, require_program, wait_until
from .workspace import Workspace

UID = 4242
# Emulation on a loaded machine is this slow.
GUEST_TIMEOUT = 400.0
MODULES = ("drivers/virtio", "net/9p", "fs/9p", "fs/netfs", "fs/fscache")

# It ends by running each script that is named on the console, and noting its status.
INIT = """#!/busybox sh
b=/busybox
$b mount -t proc proc /proc; $b mount -t sysfs sys /sys; $b mount -t devtmpfs dev /dev
$b mkdir /dev/shm /dev/pts; $b mount -t tmpfs shm /dev/shm; $b mount -t devpts pts /dev/pts
$b chmod 1777 /tmp; $b hostname guest; $b ip link set lo up
$b depmod; $b modprobe -a virtio_pci 9pnet_virtio 9p
{mounts}
echo listening
while read -r script; do
    PATH=/usr/bin:/usr/sbin /bin/sh "$script" </dev/null >"$script.out" 2>"$script.err"
    echo "$script ended with $?."
done
"""


@dataclass(frozen=True)
class Machine:
    emulator: str
    options: str  # the emulator's
    console: str
    kernel: Path  # its image
    modules: Path  # the folder of its modules
    root: Path  # whose /usr it runs
    cache: str = "mmap"  # of the workspace, where we must see each write at once


def this_machine() -> Machine:
    require_program("busybox")
    kernel = cached_folder("kernel", unpack_kernel)
    return Machine("qemu-system-x86_64", "-cpu qemu64 -smp 1 -m 1G", "ttyS0",
                   next(kernel.glob("boot/vmlinuz-*")), next(kernel.glob("**/lib/modules/*")),
                   Path("/"))


def unpack_kernel(folder: Path) -> None:
    """The package is not installed, because that would change how this machine boots."""
    folder.mkdir()
    needs = subprocess.run([require_program("apt-cache"), "depends", "linux-image-amd64"],
                           capture_output=True, text=True).stdout
    package = re.search(r"Depends: (linux-image-\S+)", needs)
    if not package or subprocess.run(["apt-get", "download", "-qq", package[1]], cwd=folder,
                                     capture_output=True).returncode != 0:
        raise Unavailable("apt cannot download Debian's kernel; run apt-get update")
    [archive] = folder.glob("*.deb")
    subprocess.run(["sh", "-c", 'dpkg --fsys-tarfile "$0" | tar x --wildcards "$@"', archive,
                    "./boot/vmlinuz-*", *(f"*/kernel/{name}" for name in MODULES)],
                   cwd=folder, check=True)
    archive.unlink()


def make_initrd(root: Path, machine: Machine, shares: dict[Path, str]) -> Path:
    for place in ("usr/lib", "proc", "sys", "dev", "tmp", "run", "etc", "var/tmp", *shares):
        (root / str(place).lstrip("/")).mkdir(parents=True, exist_ok=True)
    for name in ("bin", "lib", "lib64", "sbin"):
        (root / name).symlink_to(f"usr/{name}")
    shutil.copy(machine.root / "bin/busybox", root)
    for name in MODULES:
        if (folder := machine.modules / "kernel" / name).exists():
            shutil.copytree(folder, root / "usr/lib/modules" / machine.modules.name / name)
    borrowed = [path for name in ("ld.so.cache", "alternatives", "openmpi")
                if (path := machine.root / "etc" / name).exists()]
    subprocess.run(["cp", "-a", *borrowed, root / "etc"], check=True)
    (root / "etc/passwd").write_text(f"root:x:0:0::/tmp:/bin/sh\ntester:x:{UID}:{UID}::/tmp:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost guest\n")
    (root / "init").write_text(INIT.format(mounts="\n".join(
        f"$b mount -t 9p -o trans=virtio,msize=512000,{options} share{number} {path}"
        for number, (path, options) in enumerate(shares.items()))))
    (root / "init").chmod(0o755)
    subprocess.run(["sh", "-c", "find . | busybox cpio -o -H newc -R 0:0 >../initrd"], cwd=root,
                   check=True, capture_output=True)
    return root.parent / "initrd"


class Guest(Host):
    """It sees the workspace, and read-only /usr and the cache as they were when it first looked.
    It runs one command at a time, and has no `jobs`."""

    def __init__(self, workspace: Workspace, machine: Optional[Machine] = None) -> None:
        super().__init__(workspace, "guest")
        machine = machine or this_machine()
        self._folder = workspace.folder("guest")
        shares = {Path("/usr"): "ro,cache=loose", cache_root(): "ro,cache=loose",
                  workspace.path: f"cache={machine.cache}"}
        words: list[Word] = [
            require_program(machine.emulator), "-accel", "tcg", *machine.options.split(),
            "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", machine.kernel,
            "-initrd", make_initrd(self._folder / "root", machine, shares),
            "-append", f"console={machine.console} quiet panic=-1 mitigations=off no_timer_check"]
        for number, (path, options) in enumerate(shares.items()):
            source = machine.root / "usr" if path == Path("/usr") else path
            words += ["-virtfs", f"local,path={source},mount_tag=share{number},security_model=none,"
                      f"multidevs=remap,readonly={'on' if options.startswith('ro') else 'off'}"]
        with open(self._folder / "console", "wb") as console:
            self._emulator = subprocess.Popen(
                list(map(str, words)), stdin=subprocess.PIPE, stdout=console, stderr=console,
                env={procfs.TAG: workspace.new_tag()}, bufsize=0)
        self._wait_for("listening")

    def close(self) -> None:
        self._emulator.kill()
        self._emulator.communicate()

    def _wait_for(self, pattern: str) -> re.Match[str]:
        def console() -> str:
            return (self._folder / "console").read_text(errors="replace")

        def look() -> Any:
            assert self._emulator.poll() is None, f"the guest has ended:\n{console()}"
            return re.search(pattern, console())

        return wait_until(look, lambda: f"{pattern} from the guest:\n{console()}", GUEST_TIMEOUT)

    def _shell(self, line: str) -> Result:
        script = self.workspace.folder("command") / "script"
        script.write_text(line)
        assert self._emulator.stdin
        self._emulator.stdin.write(f"{script}\n".encode())
        status = int(self._wait_for(rf"{script} ended with (\d+)\.")[1])
        return Result([line], status, *(Path(f"{script}.{end}").read_text(errors="replace")
                                        for end in ("out", "err")))

    def enter(self, user: str) -> list[str]:
        ids = [f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
        return ["HOME=/tmp", *(["setpriv", *ids] if user == "tester" else [])]

    def base_environment(self) -> dict[str, str]:
        return {**super().base_environment(), "PATH": "/usr/bin:/usr/sbin"}

    def run(self, *argv: Word, expect: Expect = 0, **options: Any) -> Result:
        """As Host.run, without `input` and `timeout`."""
        return self._shell(shlex.join(self.command(*argv, **options))).check(expect)

    def start(self, *argv: Word, ready: str = "ready", output: Optional[Path] = None,
              **options: Any) -> int:
        """Start a command in the background, and return its pid once it has printed `ready`."""
        log = output or self.workspace.folder("process") / "output"
        log.touch()
        command = shlex.join(self.command(*argv, **options))
        pid = int(self._shell(f"{command} >{log} 2>&1 & echo $!").stdout)
        wait_until(lambda: re.search(ready, log.read_text()),
                   lambda: f"{command} to be ready:\n{log.read_text()}", GUEST_TIMEOUT)
        return pid
