"""Draws a tmux pane as a PNG. It needs tmux and the font DejaVu Sans Mono.

python docs/screenshot.py                  runs framestep on `demo`, and writes docs/screenshot.png
python docs/screenshot.py SOCKET OUT.png   draws what `tmux -L SOCKET` is showing
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
from rich.text import Text

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE = 9, 18, 15
INK, PAPER = (215, 215, 215), (18, 18, 18)
COLUMNS, ROWS = 176, 44

# Keys, each with some text that is on the screen once it has done its work.
SCRIPT = (
    ("", "Pixel shader"),
    ("4 g 640,400 Enter d", "Debugging"),
    ("n n n n b n", "◀"),
    ("h 3", "History"),
)

Color = tuple[int, int, int]


@cache
def font(bold: bool, wide_range: bool) -> ImageFont.FreeTypeFont:
    """Only the proportional face has braille."""
    return ImageFont.truetype(
        f"DejaVuSans{'Mono' * (not wide_range)}{'-Bold' * bold}.ttf", FONT_SIZE
    )


def colors(style: Style) -> tuple[Color, Color]:
    ink = style.color.get_truecolor() if style.color and not style.color.is_default else INK
    paper = (
        style.bgcolor.get_truecolor() if style.bgcolor and not style.bgcolor.is_default else PAPER
    )
    return (paper, ink) if style.reverse else (ink, paper)


def draw_cell(draw: ImageDraw.ImageDraw, x: int, y: int, character: str, style: Style) -> None:
    ink, paper = colors(style)
    right = x + CELL_WIDTH * max(1, cell_len(character)) - 1
    draw.rectangle((x, y, right, y + CELL_HEIGHT - 1), paper)
    if character == "▀":
        draw.rectangle((x, y, right, y + CELL_HEIGHT // 2 - 1), ink)
    elif character != " ":
        draw.text((x, y), character, ink, font(bool(style.bold), "⠀" <= character <= "⣿"))
    if style.underline:
        draw.line((x, y + CELL_HEIGHT - 2, right, y + CELL_HEIGHT - 2), ink)


def render(screen: str) -> Image.Image:
    """From text with colour escapes."""
    console, lines = Console(), Text.from_ansi(screen).split("\n")
    size = max(line.cell_len for line in lines) * CELL_WIDTH, len(lines) * CELL_HEIGHT
    image = Image.new("RGB", size, PAPER)
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        column = 0
        for text, style, _ in line.render(console):
            for character in text:
                draw_cell(draw, column * CELL_WIDTH, row * CELL_HEIGHT, character, style or Style())
                column += cell_len(character)
    return image


def tmux(socket: str, *words: str) -> str:
    return subprocess.check_output(["tmux", "-u", "-L", socket, *words], encoding="utf-8")


def capture(socket: str) -> Image.Image:
    return render(tmux(socket, "capture-pane", "-p", "-e", "-N"))


def wait_for(socket: str, text: str) -> None:
    deadline = time.monotonic() + 25
    while text not in (screen := tmux(socket, "capture-pane", "-p")):
        if time.monotonic() > deadline:
            sys.exit(f"{text!r} never came on the screen:\n{screen}")
        time.sleep(0.2)
    time.sleep(1)


def run_demo() -> Image.Image:
    socket = f"framestep-screenshot-{os.getpid()}"
    with tempfile.TemporaryDirectory() as home:
        command = [
            "env",
            f"FRAMESTEP_HOME={home}",
            "COLORTERM=truecolor",
            sys.executable,
            "-m",
            "framestep",
        ]
        tmux(socket, "new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), *command)
        try:
            for keys, awaited in SCRIPT:
                for key in keys.split():
                    tmux(socket, "send-keys", key)
                wait_for(socket, awaited)
            return capture(socket)
        finally:
            tmux(socket, "kill-session")


if __name__ == "__main__":
    if sys.argv[1:]:
        capture(sys.argv[1]).save(sys.argv[2])
    else:
        run_demo().save(Path(__file__).with_suffix(".png"), optimize=True)
