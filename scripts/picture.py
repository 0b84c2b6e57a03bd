#!/usr/bin/python3
"""Draws ranktree's screen into a PNG file, by default on demo/heat.py once that hangs.

It needs tmux, python3-pil and fonts-dejavu-core, and python3-h5py-mpi for the demo.
"""

import argparse
import contextlib
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Optional

from PIL import Image, ImageDraw, ImageFont  # type: ignore

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from harness import ROOT, Host, Jobs, Workspace, get_mpi  # noqa: E402

Colour = tuple[int, ...]
FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSansMono{}.ttf"
FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, MARGIN = 15, 9, 18, 10
DARK, LIGHT = (24, 24, 28), (250, 250, 248)


@dataclass
class Pen:
    colour: Optional[Colour] = None
    bold: bool = False
    dim: bool = False
    underline: bool = False
    reverse: bool = False


def xterm_colour(number: int) -> Colour:
    if number < 16:
        return tuple(205 * (number >> bit & 1) for bit in range(3))
    if number >= 232:
        return (8 + 10 * (number - 232),) * 3
    levels = ((number - 16) // 6 ** place % 6 for place in (2, 1, 0))
    return tuple(55 + 40 * level if level else 0 for level in levels)


def changed(pen: Pen, sequence: str) -> Pen:
    """The pen after one of the colour sequences that tmux writes."""
    attributes = {1: "bold", 2: "dim", 4: "underline", 7: "reverse"}
    codes = (int(code or 0) for code in sequence.split(";"))
    for code in codes:
        if code == 0:
            pen = Pen()
        elif code in attributes:
            setattr(pen, attributes[code], True)
        elif code == 38:
            next(codes)
            pen.colour = xterm_colour(next(codes))
        elif 30 <= code <= 39:
            pen.colour = None if code == 39 else xterm_colour(code - 30)
    return pen


def cells(capture: str) -> Iterator[tuple[int, int, str, Pen]]:
    pen = Pen()
    for row, line in enumerate(capture.splitlines()):
        column = 0
        for sequence, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if character:
                yield column, row, character, pen
                column += 1
            else:
                pen = changed(pen, sequence)


def draw(capture: str, columns: int, rows: int, light: bool) -> Image.Image:
    paper, text = (LIGHT, DARK) if light else (DARK, (220, 220, 220))
    size = (columns * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, paper)
    canvas = ImageDraw.Draw(image)
    fonts = [ImageFont.truetype(FONT.format(face), FONT_SIZE) for face in ("", "-Bold")]
    for column, row, character, pen in cells(capture):
        x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
        ink: Colour = pen.colour or text
        if pen.dim:
            ink = tuple((2 * own + behind) // 3 for own, behind in zip(ink, paper))
        if pen.reverse:
            canvas.rectangle((x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1), ink)
            ink = paper
        canvas.text((x, y), character, ink, fonts[pen.bold])
        if pen.underline:
            canvas.line((x, y + CELL_HEIGHT - 2, x + CELL_WIDTH, y + CELL_HEIGHT - 2), ink)
    return image.quantize(256)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("session", type=Path, nargs="?", help="a saved file to show instead")
    parser.add_argument("--size", default="100x32", help="columns x rows")
    parser.add_argument("--light", action="store_true", help="on a light background")
    options = parser.parse_args()
    columns, rows = map(int, options.size.split("x"))
    with contextlib.closing(Workspace()) as workspace, \
            contextlib.closing(Jobs(Host(workspace))) as jobs:
        if options.session:
            target = [str(options.session.resolve())]
        else:
            job = jobs.start(get_mpi("openmpi4"), "/usr/bin/python3", ROOT / "demo/heat.py",
                             ranks=8, cwd=workspace.folder(), ready="reading the mask")
            target = job.settle().target
        screen = jobs.screen(workspace.ranktree, *target, columns=columns, rows=rows)
        screen.wait_for(re.compile("STALLED|DEADLOCK|WAITING|PROGRESSING|UNKNOWN"))
        capture = screen.tmux("capture-pane", "-p", "-e", "-N")
    draw(capture, columns, rows, options.light).save(options.picture, optimize=True)


if __name__ == "__main__":
    main()
