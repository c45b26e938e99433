"""Pictures as lines of text."""

from functools import lru_cache
from itertools import groupby

import numpy as np
from rich.color import Color
from rich.style import Style

from engine.debug.viewing import Picture
from tui.text import Line, Run

_SHADES = " ·░▒▓█"
_LUMA = np.array([0.30, 0.59, 0.11])
_WARM = 64  # How much more red than blue a highlight has.
_BRAILLE_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])


def half_blocks(picture: Picture, colorless: bool) -> list[Line]:
    """Each character is two dots, one over the other. Without colour it is their shade."""
    if len(picture) % 2:
        picture = np.concatenate([picture, picture[-1:]])
    if colorless:
        light = (picture[::2] @ _LUMA + picture[1::2] @ _LUMA) / 512
        levels = (light * len(_SHADES)).astype(int).tolist()
        return [[("".join(_SHADES[level] for level in row), "")] for row in levels]
    colors = picture.astype(np.int64) @ np.array([1 << 16, 1 << 8, 1])
    pairs = (colors[::2] << 24 | colors[1::2]).tolist()
    return [[_run(pair, len(list(run))) for pair, run in groupby(row)] for row in pairs]


def _run(pair: int, length: int) -> Run:
    top, bottom = divmod(pair, 1 << 24)
    if top == bottom:
        return " " * length, Style.from_color(None, _color(bottom))
    return "▀" * length, Style.from_color(_color(top), _color(bottom))


@lru_cache(maxsize=1 << 14)
def _color(packed: int) -> Color:
    return Color.from_rgb(*packed.to_bytes(3))


def braille(drawing: Picture) -> list[Line]:
    """Lines on a plain ground, as two dots by four to a character. Warm ones stand out."""
    rows, columns = len(drawing) // 4, drawing.shape[1] // 2
    cells = drawing.reshape(rows, 4, columns, 2, 3).astype(int)
    inked = (cells != drawing[0, 0]).any(axis=-1)
    codes = np.einsum("rycx,yx->rc", inked.astype(int), _BRAILLE_BITS).tolist()
    marked = (cells[..., 0] - cells[..., 2] > _WARM).any(axis=(1, 3)).tolist()
    return [
        [
            (chr(0x2800 + code) if code else " ", "changed" if mark else "accent")
            for code, mark in zip(*row, strict=True)
        ]
        for row in zip(codes, marked, strict=True)
    ]
