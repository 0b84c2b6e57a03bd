"""The screen in a real terminal, on a stack dump made for the test."""

import os
import re
import signal

import pytest

from harness import wait_until

pytestmark = pytest.mark.sanitize

STACKS = [["main", "solve", "MPI_Recv"], ["main", "solve", "計算する"], ["main", "ring\x1b[2Jbell\x07"]]
COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:3[0-8]|9[0-7])[;m]")
UTF8 = {"LANG": "C.UTF-8", "LC_ALL": "C.UTF-8"}


@pytest.fixture
def dump(scratch):
    source = scratch / "app.c"
    source.write_text("int main(void)\n{\n\treturn solve(); /* \x1b]2;owned\x07 */\n}\n")
    lines = []
    for rank, stack in enumerate(STACKS):
        lines.append(f"Rank {rank}:")
        lines += [f"#{depth}  0x0000000000401000 in {name} () at {scratch}/app.c:3"
                  for depth, name in enumerate(reversed(stack))]
    (scratch / "stacks.txt").write_text("\n".join(lines) + "\n")
    return scratch / "stacks.txt"


def in_shell(jobs, command):
    """Starts the command from a shell with job control, which stays to look at the terminal."""
    screen = jobs.screen("bash", "--norc", env={"PS1": "shell> ", **UTF8})
    screen.wait_for("shell>")
    screen.type(f"before=$(stty -g); sh -c 'echo $$ >{command[-1]}.pid; exec \"$@\"' - "
                + " ".join(map(str, command)) + "\n")
    screen.wait_for("CALL PATH")
    return screen


def assert_restored(screen):
    wait_until(lambda: screen.query("alternate_on") == "0", "the normal screen")
    screen.wait_for(re.compile(r"shell>\s*\Z"))
    screen.type('[ "$before" = "$(stty -g)" ] && echo modes-$((40+2))\n')
    screen.wait_for("modes-42")
    assert screen.query("cursor_flag") == "1"
    assert screen.query("mouse_any_flag") == "0"


# SIGUSR1 takes the same way out as a crash, without a report from the sanitizers.
@pytest.mark.parametrize("way", ["q", "C-c", "TERM", "USR1"])
def test_the_terminal_is_restored(host, jobs, ranktree, dump, way):
    screen = in_shell(jobs, [ranktree, "--mouse", dump])
    assert screen.query("mouse_any_flag") == "1"
    if way.isupper():
        host.run("kill", f"-{way}", dump.with_name("stacks.txt.pid").read_text().strip())
    else:
        screen.keys(way)
    assert_restored(screen)


def test_suspend_and_resize(jobs, ranktree, dump):
    screen = in_shell(jobs, [ranktree, dump])
    screen.keys("C-z")
    assert_restored(screen)
    screen.resize(120, 40)
    screen.type("fg\n")
    screen.wait_for(re.compile(r"ranks {60,}DUMP"))
    screen.keys("End")
    screen.wait_for("row 5/5")
    screen.resize(40, 10)
    screen.wait_for("too small")
    screen.resize(80, 24)
    screen.wait_for("q quit")


def test_wide_text_lines_up_and_control_bytes_stay_text(jobs, ranktree, dump):
    screen = jobs.screen(ranktree, dump, env=UTF8)
    rows = screen.wait_for("return solve();").splitlines()
    column = next(row for row in rows if "CALL PATH" in row).index("RANKS")
    wide = next(row for row in rows if "計算する" in row)
    assert wide[column - len("計算する"):] == "1"
    assert COLOUR.search(screen.text(colours=True))
    screen.keys("v")
    screen.wait_for("/* ?]2;owned? */")
    assert screen.query("pane_title") != "owned"


@pytest.mark.parametrize("env, options", [
    ({"TERM": "vt100", **UTF8}, []),
    ({"LANG": "C", "LC_ALL": "C", "NO_COLOR": "1"}, []),
    ({"TERM": "unheard-of", **UTF8}, ["--ascii", "--color", "never"]),
])
def test_plain_terminals(jobs, ranktree, dump, env, options):
    screen = jobs.screen(ranktree, *options, dump, env=env)
    screen.wait_for("|- solve")
    screen.keys("Down", "Down")
    assert screen.wait_for(re.compile(r"^>.*MPI_Recv", re.M)).isascii()
    assert not COLOUR.search(screen.text(colours=True))


def test_eight_colours(jobs, ranktree, dump):
    screen = jobs.screen(ranktree, dump, env={"TERM": "screen", **UTF8})
    screen.wait_for("solve")
    drawn = screen.text(colours=True)
    assert COLOUR.search(drawn) and "38;5" not in drawn


def test_a_dumb_terminal_is_told_what_to_do(jobs, ranktree, dump):
    screen = jobs.screen(ranktree, dump, env={"TERM": "dumb"})
    assert screen.wait() == 1
    assert "TERM=xterm" in screen.tmux("capture-pane", "-p", "-J", "-S", "-")


def test_the_mouse_and_the_editor(jobs, ranktree, dump, scratch):
    editor = scratch / "my editor"
    editor.write_text(f'#!/bin/sh\necho "$@" >{scratch}/edited\n')
    editor.chmod(0o755)
    screen = jobs.screen(ranktree, "--mouse", dump, env={"EDITOR": f"'{editor}' -w", **UTF8})
    screen.wait_for("return solve();")
    screen.keys("v")
    screen.wait_for("int main(void)")
    screen.keys("e")
    edited = scratch / "edited"
    wait_until(lambda: edited.exists() and edited.read_text(), "the editor")
    assert edited.read_text() == f"-w +3 {scratch}/app.c\n"
    wait_until(lambda: screen.query("alternate_on") == "1", "the screen")
    screen.type("\x1b[M " + chr(32 + 14) + chr(32 + 2))
    screen.wait_for("[2 Classes]")


def test_only_changes_are_sent(jobs, ranktree, dump):
    screen = jobs.screen(ranktree, dump, env=UTF8)
    screen.wait_for("return solve();")
    screen.keys("j", "k")
    screen.wait_for("row 1/5")
    pid = screen.outer_pid

    def written():
        return int(re.search(r"wchar: (\d+)", open(f"/proc/{pid}/io").read()).group(1))

    before = written()
    screen.keys(*["k"] * 50, "G")
    screen.wait_for("row 5/5")
    fifty_idle_frames_and_a_move = written() - before
    os.kill(pid, signal.SIGWINCH)
    wait_until(lambda: written() > before + 2 * fifty_idle_frames_and_a_move, "a whole frame")
