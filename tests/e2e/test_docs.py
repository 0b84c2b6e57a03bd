"""The manual's links and paths lead somewhere, and it leaves out no page and no JSON key."""

import json
import re
import subprocess

from harness import ROOT

FOLDERS = ("bench", "demo", "docs", "man", "mk", "packaging", "scripts", "src", "tests")
PAGES = sorted([*ROOT.glob("*.md"), *(page for folder in FOLDERS
                                      for page in (ROOT / folder).rglob("*.md"))])
PATH = re.compile(rf"(?<![\w/.-])(?:{'|'.join(FOLDERS)})/[\w./*-]*(?:\[\w+\]|[\w*])")


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """Each relative link of a page, as the file and the anchor that it names."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            name, _, anchor = target.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def exists(path):
    """A word in capitals, as in bench/bench_NAME.py, stands for any name."""
    if (ROOT / path).exists():
        return True
    folder, placeholders = re.subn(r"/[^/]*(NAME|CPU).*", "", path)
    return (ROOT / folder).is_dir() if placeholders else any(ROOT.glob(path))


def test_links_lead_to_a_file_and_a_heading():
    assert [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page in PAGES for target, anchor in links(page)
        if not target.exists() or anchor and anchor not in anchors(target)
    ] == []


def test_the_paths_in_the_pages_exist():
    assert [
        f"{page.relative_to(ROOT)}: {path}"
        for page in [*PAGES, *ROOT.glob("man/*")] for path in PATH.findall(page.read_text())
        if not exists(path)
    ] == []


def test_the_pages_that_the_sources_name_exist():
    named = subprocess.run(["grep", "-rIoE", r"\bdocs/[a-z/-]+\.md", "Makefile", *FOLDERS],
                           cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert [line for line in named.splitlines() if not exists(line.rpartition(":")[2])] == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {target for target, _ in links(page) if target in PAGES} - set(reached)
    assert sorted(reached) == PAGES


def test_the_json_page_has_every_key_that_a_recorded_session_gives(ranktree):
    session = ROOT / "tests/data/frozen/format-1.ranktree"
    keys = set()
    for words in (["report", "--threads", "--locals"], ["watch"], ["diff", session]):
        output = subprocess.check_output([ranktree, *words, session, "--format", "json"])
        json.loads(output, object_hook=keys.update)
    assert {"verdict", "variables", "recent_calls", "cells", "unmoved"} <= keys
    assert keys - set(re.findall(r"`(\w+)", (ROOT / "docs/guide/json.md").read_text())) == set()
