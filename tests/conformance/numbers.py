"""Numbers as the suites write and compare them."""

import re

import numpy as np


def parse_integer(text):
    """As C reads one: a leading zero means octal."""
    return int(text, 8) if re.fullmatch(r"[-+]?0[0-7]+", text) else int(text, 0)


def parse_float(text):
    text = re.sub(r"(?i)\.(inf|nan)", r"\1", text)
    return float.fromhex(text) if "x" in text.lower() else float(re.sub(r"(?<=[\d.])f$", "", text))


def parse_array(words, dtype):
    """Integers wrap to fit."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array([parse_float(word) for word in words], dtype)
    wrapped = [parse_integer(word) % (1 << 8 * dtype.itemsize) for word in words]
    return np.array(wrapped, f"u{dtype.itemsize}").view(dtype)


def ulp_distance(a, b):
    """How many floats apart two arrays of one type are. The two zeros count as one."""
    bits = 8 * a.itemsize

    def ordinal(x):
        magnitude = (x.view(f"u{x.itemsize}") & (1 << bits - 1) - 1).astype(np.int64)
        return np.where(np.signbit(x), -magnitude, magnitude)

    first, second = ordinal(a), ordinal(b)
    return np.maximum(first, second).view(np.uint64) - np.minimum(first, second).view(np.uint64)
