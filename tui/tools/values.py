"""The image in numbers: a histogram, and a magnifier."""

import numpy as np

from engine.debug.inspect import viewing
from engine.debug.readings import format_leaf
from tui.interface.tool import Query, Report, Tool, rows_of
from tui.model import Topic
from tui.text import Line, Run, rounded, spread, swatch

_LEVELS = " ▁▂▃▄▅▆▇█"
_CHANNEL_ROLES = {"r": "error", "g": "good", "b": "accent", "a": "dim"}
_BAR_ROWS = 9  # Shared between the channels.
_CELL_COLUMNS = 15
_MAGNIFIED_ROWS = 3


def _histogram(query: Query) -> Report:
    shown, width = query.image(), query.size[0] - 4
    found = viewing.histogram(shown.values, query.look.channels, width)
    height, lines = _BAR_ROWS // len(found.counts), list[Line]()
    for channel, counts in found.counts.items():
        tallest = max(counts) or 1
        eighths = [max(n > 0, round((n / tallest) ** 0.5 * height * 8)) for n in counts]
        for row in reversed(range(height)):
            bars = "".join(_LEVELS[max(0, min(each - row * 8, 8))] for each in eighths)
            lines.append(
                [
                    (f" {' ' if row else channel.upper()} ", "strong"),
                    (bars, _CHANNEL_ROLES[channel]),
                ]
            )
    ends = [(f"   {rounded(found.low, 6)}", "")], [(rounded(found.high, 6), "")]
    special = f"{found.nans:,} NaN · {found.infinities:,} infinite · heights are square roots"
    return Report(
        f"Histogram of {shown.name}", rows_of([*lines, spread(*ends, width + 3)]), footnote=special
    )


def _magnifier(query: Query) -> Report:
    shown, (x, y) = query.image(), query.pixel
    columns = _round(x, max(1, (query.size[0] - 8) // _CELL_COLUMNS), shown.size[0])
    channels, lines = viewing.channel_indices(query.look.channels), list[Line]()
    for row in _round(y, _MAGNIFIED_ROWS, shown.size[1]):
        values = shown.exact(columns.start, row, len(columns))
        colors = viewing.picture(values[None].astype(np.float32), query.look)[0].tolist()
        for channel in channels:
            label = str(row) if channel == channels[0] else ""
            line: list[Run] = [(f"{label:>5} ", "heading"), ("RGBA"[channel] + " ", "dim")]
            for column, value, color in zip(columns, values[:, channel], colors, strict=True):
                role = "match" * ((column, row) == (x, y))
                line += [swatch(color), (format_leaf(value).ljust(_CELL_COLUMNS - 1), role)]
            lines.append(line)
    heading = [(" " * 9 + "".join(str(c).ljust(_CELL_COLUMNS) for c in columns), "heading")]
    return Report(f"Round {x},{y} in {shown.name}", rows_of(lines), heading, len(lines) // 2)


def _round(centre: int, count: int, limit: int) -> range:
    first = max(0, min(centre - count // 2, limit - count))
    return range(first, min(first + count, limit))


HISTOGRAM: Tool = Tool(
    "Histogram",
    "The channels that the image shows, from their least finite value to their greatest. "
    "{auto_range} stretches the image over that range.",
    _histogram,
    (Topic.IMAGE,),
    ("auto_range",),
)
MAGNIFIER: Tool = Tool(
    "Magnifier",
    "The exact values of the pixels round the cursor. It follows the cursor, which Shift and the "
    "arrows move from any pane.",
    _magnifier,
    (Topic.IMAGE, Topic.PIXEL),
)
