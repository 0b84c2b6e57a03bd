"""Dependencies between the source folders run one way, as docs/architecture.md says."""

import graphlib
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from harness import ROOT, require_program
from harness.util import BUILD


def test_includes_follow_the_table_of_folders():
    table = (ROOT / "docs/architecture.md").read_text()
    allowed = {}
    for folder, uses in re.findall(r"^\| src/(\w+) \|.*\|(.*)\|$", table, re.M):
        # A row may name only those above it, so there can be no cycle.
        allowed[folder] = {folder}.union(*(allowed[name] for name in re.findall(r"\w+", uses)))
    assert set(allowed) == {path.name for path in (ROOT / "src").iterdir()}
    wrong = [
        f"{path.relative_to(ROOT)} includes {used}/"
        for folder in allowed
        for path in (ROOT / "src" / folder).rglob("*.[ch]")
        for used in re.findall(r'^#include "(\w+)/', path.read_text(), re.M)
        if used not in allowed[folder]
    ]
    assert wrong == []


def circle_of_calls(folders):
    """One circle among the folders of these objects, with a symbol for each step; or []."""
    listed = subprocess.check_output([require_program("nm"), "-APg", *folders], text=True)
    defined, used = defaultdict(set), set()
    for path, symbol, kind in re.findall(r"^(.*): (\S+) (\w)", listed, re.M):
        if kind in "Uw":
            used.add((folders[Path(path)], symbol))
        else:
            defined[symbol].add(folders[Path(path)])
    calls = defaultdict(dict)
    for folder, symbol in sorted(used):
        for other in defined[symbol] - {folder}:
            calls[folder][other] = symbol
    try:
        graphlib.TopologicalSorter(calls).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1]
        return [f"{caller} uses {calls[caller][callee]} of {callee}"
                for callee, caller in zip(circle, circle[1:])]
    return []


def objects_under(folder):
    """Each object with its source's folder. A build keeps the objects of deleted sources."""
    sources = {path: path.relative_to(folder).with_suffix("") for path in folder.glob("src/**/*.o")}
    return {path: str(source.parent)
            for path, source in sources.items() if (ROOT / source).exists()}


def test_no_folders_call_each_other_in_a_circle():
    shared = objects_under(BUILD / "obj")
    assert {"src/diagnose", "src/attach/fleet", "src/tui/views"} <= set(shared.values())
    assert circle_of_calls(shared) == []
    # Each helper program apart: some define names of the C library for themselves.
    for program in (BUILD / "helpers").iterdir():
        if own := objects_under(program):
            assert circle_of_calls(own) == []


def test_a_circle_is_found(tmp_path):
    folders = {}
    for name, callee in ("ab", "bc", "ca"):
        subprocess.run([require_program("gcc"), "-c", "-xc", "-", "-o", tmp_path / f"{name}.o"],
                       input=f"void {callee}(void); void {name}(void) {{ {callee}(); }}",
                       text=True, check=True)
        folders[tmp_path / f"{name}.o"] = f"top/{name}"
    assert sorted(circle_of_calls(folders)) == [
        "top/a uses b of top/b", "top/b uses c of top/c", "top/c uses a of top/a"]
    del folders[tmp_path / "c.o"]
    assert circle_of_calls(folders) == []


def test_only_src_arch_names_a_processor():
    marks = re.compile(r"\b(DWARF_R([A-D]X|[SD]I|[BSI]P|\d+)|X86_\w+|EM_X86_64|__x86_64__|fs_base|"
                       r"DWARF_X\d+|\w+_AARCH64\w*|NT_ARM_\w+|__aarch64__|"
                       r"user_(fp)?regs_struct|__asm__ volatile)\b|#include \"arch/\w+/")
    wrong = [f"{path.relative_to(ROOT)}: {found[0]}" for path in (ROOT / "src").rglob("*.[chS]")
             if ROOT / "src/arch" not in path.parents and (found := marks.search(path.read_text()))]
    assert wrong == []
