"""The forms that the API's arguments may take, and each as the command line would give it."""

import os
from collections.abc import Iterable, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]
Defines = str | Iterable[str] | Mapping[str, object]


def paths_of(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def defines_of(defines: Defines) -> list[str]:
    if isinstance(defines, Mapping):
        return [f"{name}={_define_text(value)}" for name, value in defines.items()]
    return [defines] if isinstance(defines, str) else list(defines)


def _define_text(value: object) -> str:
    """Python's True would be an unknown name, which `#if` takes for 0."""
    return str(int(value) if isinstance(value, bool) else value)


def as_typed(value: Any) -> str:
    if isinstance(value, Enum):
        return value.name
    return value if isinstance(value, str) else ",".join(map(str, np.ravel(value).tolist()))
