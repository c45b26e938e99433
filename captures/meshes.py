"""Meshes of position, normal and texture coordinate. Front faces are clockwise."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from engine.formats.dxgi import Format

Array: TypeAlias = NDArray[Any]

INPUTS = {
    "POSITION": Format.R32G32B32_FLOAT,
    "NORMAL": Format.R32G32B32_FLOAT,
    "TEXCOORD": Format.R32G32_FLOAT,
}


class Mesh(NamedTuple):
    vertices: Array
    indices: Array


def _surface(*columns: Array | float) -> Mesh:
    """From a grid for each of a vertex's eight numbers. Seen from outside, u runs right, v down."""
    grid = np.stack(np.broadcast_arrays(*columns), axis=-1).astype(np.float32)
    rows, width, _ = grid.shape
    corners = np.arange(rows * width).reshape(rows, width)[:-1, :-1].reshape(-1, 1)
    quads = corners + np.array([0, 1, width, width, 1, width + 1])
    return Mesh(grid.reshape(-1, 8), quads.reshape(-1).astype(np.uint16))


def _grid(across: int, down: int) -> list[Array]:
    return list(np.meshgrid(np.linspace(0, 1, across + 1), np.linspace(0, 1, down + 1)))


def _lathe(u: Array, v: Array, radius: Array, height: Array, outward: Array, up: Array) -> Mesh:
    x, z = np.cos(2 * np.pi * u), np.sin(2 * np.pi * u)
    return _surface(radius * x, height, radius * z, outward * x, up, outward * z, u, v)


def sphere(segments: int = 48) -> Mesh:
    u, v = _grid(segments, segments // 2)
    outward, up = np.sin(np.pi * v), np.cos(np.pi * v)
    return _lathe(u, v, outward, up, outward, up)


def torus(thickness: float = 0.12) -> Mesh:
    u, v = _grid(72, 16)
    outward, up = np.sin(2 * np.pi * v), np.cos(2 * np.pi * v)
    return _lathe(u, v, 1 + thickness * outward, thickness * up, outward, up)


def ground(repeats: float = 1) -> Mesh:
    """A square from -1 to 1, facing up."""
    u, v = _grid(1, 1)
    return _surface(2 * u - 1, 0, 1 - 2 * v, 0, 1, 0, u * repeats, v * repeats)


def banner() -> Mesh:
    """A one-sided cloth that flies from the origin along +x, facing -z."""
    u, v = _grid(24, 2)
    slope = 0.9 * np.cos(9 * u) * u + 0.1 * np.sin(9 * u)
    length = np.hypot(slope, 1)
    depth = 0.1 * np.sin(9 * u) * u
    return _surface(u, -0.6 * v, depth, slope / length, 0, -1 / length, u, v)


def box() -> Mesh:
    """A cube from -1 to 1."""
    u, v = _grid(1, 1)
    axes = np.vstack([np.eye(3), -np.eye(3)])
    faces = []
    for normal in axes:
        up = axes[2] if normal[1] else axes[1]
        points = (
            normal + (2 * u - 1)[..., None] * np.cross(normal, up) + (1 - 2 * v)[..., None] * up
        )
        faces.append(_surface(*np.moveaxis(points, -1, 0), *normal, u, v))
    indices = [face.indices + 4 * number for number, face in enumerate(faces)]
    return Mesh(np.concatenate([face.vertices for face in faces]), np.concatenate(indices))
