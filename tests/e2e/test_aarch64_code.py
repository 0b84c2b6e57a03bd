"""What src/arch reads from aarch64 code, against the real values of generated functions. They run
under QEMU's user mode, so this needs neither an emulated machine nor Debian's arm64 libraries."""

import re
import subprocess

import pytest

from generator.calls import generate
from harness import ROOT, require_program

COMPILERS = {"gcc": ["aarch64-linux-gnu-gcc"], "clang": ["clang", "--target=aarch64-linux-gnu"]}
FLAGS = ["-O0", "-O2", "-O3 -mbranch-protection=standard -march=armv8.5-a+sve2",
         "-Os -fno-plt -fomit-frame-pointer -fstack-protector-strong"]
SOURCES = ["tests/programs/aarch64/code_check.c",
           *(f"src/arch/{name}.c" for name in ("routine", "constants", "caller", "callee")),
           *(f"src/arch/aarch64/{name}.c" for name in ("decode", "jumps", "recover")),
           *(f"src/base/{name}.c" for name in ("array", "map", "memory"))]
# The least share of questions that must get an answer. Optimised code drops many arguments.
ANSWERED = {"decoded": 0.95, "passed": 0.65, "held": 0.55, "destinations": 0.95,
            "named_steps": 0.95, "stripped_steps": 0.85}


def cross_compile(compiler, *words):
    program, *options = COMPILERS[compiler]
    subprocess.run([require_program(program), *options, *words], cwd=ROOT, check=True)


@pytest.fixture(scope="module")
def checker(tmp_path_factory):
    path = tmp_path_factory.mktemp("aarch64") / "code_check"
    cross_compile("gcc", "-O1", "-D_GNU_SOURCE", "-Isrc", "-iquote", "src/arch/aarch64",
                  "-rdynamic", *SOURCES, "-o", path)
    return path


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("flags, seed, count", [
    ("-O2 -mbranch-protection=standard", 1, 10),
    *(pytest.param(flags, 2, 50, marks=pytest.mark.extended) for flags in FLAGS)])
def test_no_answer_is_wrong_and_most_are_given(checker, tmp_path, compiler, flags, seed, count):
    source, library = tmp_path / "calls.c", tmp_path / "calls.so"
    source.write_text(generate(seed, count))
    cross_compile(compiler, "-w", "-Wno-int-conversion", "-fwrapv", "-fPIC", "-shared",
                  *flags.split(), source, "-o", library)
    done = subprocess.run([require_program("qemu-aarch64"), "-cpu", "max,pauth-impdef=on", "-L",
                           "/usr/aarch64-linux-gnu", checker, library],
                          capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    shares = dict(re.findall(r"(\w+)=(\S+)", done.stdout))
    assert int(shares["calls"]) > count
    assert all(float(shares[name]) >= least for name, least in ANSWERED.items()), shares
