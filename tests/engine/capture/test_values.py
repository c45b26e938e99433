import struct

import pytest

from engine.capture.errors import CaptureError
from engine.capture.values import Member, find_constant
from hlsl.reflection import ArrayLayout, Field, NumericLayout, Scalar, StructLayout

FLOAT2 = NumericLayout("float2", 8, Scalar.FLOAT, 1, 2, 0, 4)
INT = NumericLayout("int", 4, Scalar.INT, 1, 1, 0, 4)
COLUMN_MAJOR = NumericLayout("float2x2", 24, Scalar.FLOAT, 2, 2, 4, 16)
LAYOUT = StructLayout(
    "Constants",
    64,
    (
        Field("m", 0, COLUMN_MAJOR),
        Field("n", 24, INT),
        Field("low", 28, INT, (1, 3)),
        Field("points", 32, ArrayLayout("float2[2]", 24, FLOAT2, 2, 16)),
    ),
)


def test_values_are_read_by_row_and_are_zero_past_the_data():
    data = struct.pack("<6f2i2f", 1, 2, 0, 0, 3, 4, -5, 0b1110, 0.1, 6)
    assert Member("c", LAYOUT).read(data) == {
        "m": [[1, 3], [2, 4]],
        "n": -5,
        "low": -1,
        "points": [[0.1, 6], [0, 0]],
    }


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("points[1]", "float2(1.5f, -2)", [(48, "<f", 1.5), (52, "<f", -2)]),
        ("c.points[0]", "inf", [(32, "<f", float("inf")), (36, "<f", float("inf"))]),
        ("m", "1 2; 3 4", [(0, "<f", 1), (16, "<f", 2), (4, "<f", 3), (20, "<f", 4)]),
        ("n", "0x1F", [(24, "<i", 31)]),
        ("n", "true", [(24, "<i", 1)]),
    ],
)
def test_typed_text_becomes_bytes(path, text, expected):
    packed = [(offset, struct.pack(form, value)) for offset, form, value in expected]
    assert find_constant("c", LAYOUT, path).encode(text) == packed


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("points[0]", "1,2,3", "give 2 values"),
        ("n", "1,5", "give 1 value"),
        ("n", "1.5", "'1.5' is not one"),
        ("n", "3000000000", "is not one"),
        ("points[0]", "1e39", "is not one"),
        ("low", "1", "bit field"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(path, text, message):
    with pytest.raises(CaptureError, match=message):
        find_constant("c", LAYOUT, path).encode(text)


@pytest.mark.parametrize("path", ["", "x", "points[2]", "n.x", "n + 1"])
def test_a_wrong_path_finds_nothing(path):
    assert find_constant("c", LAYOUT, path) is None
