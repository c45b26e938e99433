"""Gathers the source files of a capture's shaders into one tree of relative paths."""

import re
from collections.abc import Iterable, Mapping
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from engine.capture.pipelines import Shader, ShaderSource, SourceFile
from hlsl.options import Options
from hlsl.sources import normalize

_Parts = tuple[str, ...]

_ROOT = re.compile(r"(//[?.]/)?[A-Za-z]:|//[^/]+|/")
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"|?*]')
_HOME_FOLDERS = ("users", "home", "documents and settings")
_UNKNOWN_FOLDER = "_"  # Stands for a folder that a path climbs out of with "..".


class CapturedSource(NamedTuple):
    """One shader's files, under the paths that its compiler saw."""

    main: str  # A key of `files`.
    files: Mapping[str, bytes]
    options: Options


class _Placed(NamedTuple):
    """Where each of a shader's captured paths, its include folders among them, belongs."""

    parts: dict[str, _Parts]
    absolute: bool


def gather_sources(
    captured: Mapping[int, CapturedSource],
) -> tuple[dict[str, SourceFile], dict[int, ShaderSource]]:
    """`Capture.files`, and each shader's source in it.

    Absolute paths lose their drive, any user's home folder, and the folders common to all of them.
    Shaders share the files that they have in common. A shader with a different file under a path
    that is taken moves whole into a folder of its own, where its includes still find each other.
    """
    placed = {shader: _place(source) for shader, source in captured.items()}
    common = _common_folders(
        placed[shader].parts[path]
        for shader, source in captured.items()
        if placed[shader].absolute
        for path in source.files
    )
    tree = _Tree()
    sources = {}
    for shader, source in captured.items():
        prefix = common if placed[shader].absolute else ()
        paths = {
            path: "/".join(parts[len(prefix) :])
            for path, parts in placed[shader].parts.items()
            if _folded(parts[: len(prefix)]) == prefix
        }
        sources[shader] = tree.add(source, paths)
    return tree.files, sources


def with_sources(
    shaders: Mapping[int, Shader], captured: Mapping[int, CapturedSource]
) -> tuple[dict[int, Shader], dict[str, SourceFile]]:
    """`Capture.shaders` and `Capture.files`."""
    files, sources = gather_sources(captured)
    return {n: replace(shader, source=sources.get(n)) for n, shader in shaders.items()}, files


class _Tree:
    def __init__(self) -> None:
        self.files: dict[str, SourceFile] = {}
        self._spelling: dict[str, str] = {}

    def add(self, source: CapturedSource, paths: dict[str, str]) -> ShaderSource:
        folders = (f"variant-{number}/" if number > 1 else "" for number in count(1))
        folder = next(
            folder
            for folder in folders
            if all(self._is_free(folder + paths[path], data) for path, data in source.files.items())
        )
        keys = {}
        for path, data in source.files.items():
            wanted = folder + paths[path]
            keys[path] = self._spelling.setdefault(wanted.casefold(), wanted)
            self.files.setdefault(keys[path], SourceFile(data, path))
        includes = tuple(folder + paths[path] for path in source.options.includes if path in paths)
        options = replace(source.options, includes=includes)
        return ShaderSource(keys[source.main], tuple(dict.fromkeys(keys.values())), options)

    def _is_free(self, path: str, data: bytes) -> bool:
        taken = self._spelling.get(path.casefold())
        return taken is None or self.files[taken].data == data


def _place(source: CapturedSource) -> _Placed:
    paths = {path: path.replace("\\", "/") for path in (*source.files, *source.options.includes)}
    main = paths[source.main]
    absolute = bool(_ROOT.match(main))
    if absolute:  # FXC records an include as it was written, which is from the main file.
        folder = main.rpartition("/")[0]
        paths = {
            key: path if _ROOT.match(path) else f"{folder}/{path}" for key, path in paths.items()
        }
    climb = max(normalize(paths[path]).split("/").count("..") for path in source.files)
    start = f"{_UNKNOWN_FOLDER}/" * climb
    parts = {key: _safe_parts(path, start) for key, path in paths.items()}
    unnamed = {path: ("shader.hlsl",) for path in source.files if not parts[path]}
    return _Placed(parts | unnamed, absolute)


def _safe_parts(path: str, start: str) -> _Parts:
    root = _ROOT.match(path)
    names = normalize(path[root.end() :] if root else start + path).split("/")
    parts = tuple(_UNSAFE.sub("_", name) for name in names if name.strip(". "))
    for position, name in enumerate(_folded(parts[:-2])):
        if name in _HOME_FOLDERS:
            return parts[position + 2 :]
    return parts


def _common_folders(files: Iterable[_Parts]) -> _Parts:
    common = []
    for names in zip(*(_folded(parts[:-1]) for parts in files), strict=False):
        if len(set(names)) > 1:
            break
        common.append(names[0])
    return tuple(common)


def _folded(parts: _Parts) -> _Parts:
    return tuple(name.casefold() for name in parts)
