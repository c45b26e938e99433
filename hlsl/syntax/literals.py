"""The values of number and character tokens."""

import math
import re
from functools import lru_cache

_INTEGER = re.compile(
    r"(0x[\da-f]{1,32}|0b[01]{1,64}|0[0-7]{0,32}|[1-9]\d{0,31})(u?l{0,2}|l{1,2}u)"
)
_FLOAT = re.compile(r"((?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+|1\.#inf)(f|h|l|lf|f16|f32|)")
_HEX_FLOAT = re.compile(r"(0x[\da-f]{1,16}\.?[\da-f]{0,16}p[+-]?[12]?\d{1,2})([fhl]?)")
_ESCAPES = {"n": 10, "t": 9, "r": 13, "a": 7, "b": 8, "f": 12, "v": 11}


@lru_cache(maxsize=4096)
def parse_number(text: str) -> tuple[int | float, str] | None:
    """The value and the lower-case suffix, or None if this is no valid number."""
    if text[0] == "'":
        return _character(text[1:-1]), ""
    text = text.lower()
    if match := _INTEGER.fullmatch(text):
        digits = match[1]
        value = int(digits, 8) if digits[0] == "0" and digits.isdigit() else int(digits, 0)
        return (value, "".join(sorted(match[2], reverse=True))) if value < 1 << 64 else None
    if match := _FLOAT.fullmatch(text):
        return math.inf if "#" in text else float(match[1]), match[2]
    if match := _HEX_FLOAT.fullmatch(text):
        return float.fromhex(match[1]), match[2]
    if re.fullmatch(r"\d+[fh]", text):  # FXC and glslang take "1f".
        return float(text[:-1]), text[-1]
    return None


def _character(body: str) -> int:
    if re.fullmatch(r"\\[0-7]+|\\x[\da-fA-F]+", body):
        return int(body[2:], 16) if body[1] == "x" else int(body[1:], 8)
    return _ESCAPES.get(body[1], ord(body[1])) if body[0] == "\\" else ord(body[-1])
