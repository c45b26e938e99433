"""Where each row of waves meets a triangle, so that few are tested against its edges."""

from typing import NamedTuple

from engine.pipeline.layouts import PIXEL, ROW, WAVE_HEIGHT, unpacked
from engine.pipeline.raster.triangles import Triangle, TriangleList
from hlsl.ir.nodes import Value
from hlsl.ir.types import F64, I32, U32

_NARROW = 8  # Bounds of so few pixels are not worth cutting down.
_FAR = 1 << 20  # In pixels.
_LARGEST_AREA = 2.0**52  # Edge functions are not exact beyond it.


class Span(NamedTuple):
    """Columns of pixels, in a row of waves. Both ranges err on the safe side."""

    first: Value  # Outside these, no sample is covered.
    last: Value
    first_full: Value  # Within these, every sample is.
    last_full: Value

    @classmethod
    def untested(cls, left: Value, right: Value) -> "Span":
        return cls(left, right, right + 1, left - 1)


def span_at(listed: TriangleList, y: Value) -> Span:
    """Of the triangle whose spans were found last."""
    b, (_, top) = listed.b, unpacked(listed.header["low"])
    row = b.window(listed.spans, (y - top).bitcast(U32) // WAVE_HEIGHT * 4, 3 * ROW + 4)
    return Span._make(b.load(I32, row, 0, field * ROW) for field in range(4))


def find_spans(listed: TriangleList, triangle: Triangle) -> None:
    """For each of the tile's rows of waves, which a lane takes."""
    b, (left, top), (right, bottom) = (
        listed.b,
        *(unpacked(triangle[end]) for end in ("low", "high")),
    )
    _store(listed, Span.untested(left, right))
    with b.if_((right - left >= _NARROW) & (triangle["double_area"] < _LARGEST_AREA)):
        y = unpacked(listed.header["low"])[1] + b.lane().bitcast(I32) * WAVE_HEIGHT
        is_full = (y >= top) & (y + (WAVE_HEIGHT - 1) <= bottom)
        span = Span(left, right, left, right)
        for edge in range(3):
            across, down, constant = (triangle[name, edge] for name in "abc")
            # The edge function at x = 0, where it is greatest in the row and where it is least.
            at_top, rise = down * (y * PIXEL).to(F64) + constant, down * (WAVE_HEIGHT * PIXEL)
            most, least = at_top + b.max(rise, 0), at_top + b.min(rise, 0)
            scale = -1 / (across * PIXEL)
            outer, inner = (
                b.floor(b.clamp(e * scale, -_FAR, _FAR)).to(I32)
                for e in (most + abs(across), least - abs(across))
            )
            is_left, is_right = across > 0, across < 0
            span = Span(
                b.select(is_left, b.max(span.first, outer), span.first),
                b.select(is_right, b.min(span.last, outer), span.last),
                b.select(is_left, b.max(span.first_full, inner + 1), span.first_full),
                b.select(is_right, b.min(span.last_full, inner - 1), span.last_full),
            )
            is_full &= is_left | is_right | (least > 0)
        _store(listed, span._replace(last_full=b.select(is_full, span.last_full, -1)))


def _store(listed: TriangleList, span: Span) -> None:
    for field, value in enumerate(span):
        listed.b.store_row(listed.spans, 0, value, field * ROW)
