"""Left-handed matrices, for `mul(matrix, column)`."""

import math
from collections.abc import Sequence

import numpy as np

from captures.meshes import Array


def placed(
    at: Sequence[float], scale: float | Sequence[float] = 1, turn: float = 0, tilt: float = 0
) -> Array:
    """Scales, tilts about x, turns about y (in degrees), and moves."""
    (cy, sy), (cx, sx) = ((math.cos(a), math.sin(a)) for a in map(math.radians, (turn, tilt)))
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = about_y @ about_x * np.asarray(scale), at
    return matrix


def unit(vector: Sequence[float] | Array) -> Array:
    return np.asarray(np.divide(vector, math.hypot(*vector)))


def look_at(eye: Sequence[float] | Array, target: Sequence[float]) -> Array:
    forward = unit(np.subtract(target, eye))
    right = unit(np.cross([0, 1, 0], forward))
    matrix = np.eye(4)
    matrix[:3, :3] = right, np.cross(forward, right), forward
    matrix[:3, 3] = -matrix[:3, :3] @ eye
    return matrix


def perspective(degrees: float, aspect: float, near: float = 0.1, far: float = 200) -> Array:
    zoom, depth = 1 / math.tan(math.radians(degrees) / 2), far / (far - near)
    rows = [[zoom / aspect, 0, 0, 0], [0, zoom, 0, 0], [0, 0, depth, -near * depth], [0, 0, 1, 0]]
    return np.array(rows)


def orthographic(half_size: float, depth: float) -> Array:
    return np.diag([1 / half_size, 1 / half_size, 1 / depth, 1])


def constants(*members: Array | Sequence[float] | float) -> Array:
    """End to end, with each matrix by columns, as HLSL expects by default."""
    return np.concatenate([np.ravel(member, order="F") for member in members]).astype(np.float32)
