"""The files that a shader may include, whichever way its conditions go."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple, TypeVar

from hlsl.diagnostics import CompileError
from hlsl.sources import DiskSources, Sources
from hlsl.syntax.tokens import chunks

_P = TypeVar("_P", bound=PurePath)
_DIRECTIVE = re.compile(r"[^#]*#\s*(\w*)\s*(.*?)\s*", re.DOTALL)
_FILE_NAME = re.compile(r'["<]([^">\n]+)[">]')


class SourceTree(NamedTuple):
    """Files from the disk, under paths relative to `root`, the folder that holds them all."""

    root: Path
    main: str
    files: dict[str, bytes]
    includes: tuple[str, ...]

    def key(self, path: str) -> str:
        return relative_name(Path(path), self.root)


def include_names(text: str, file: str = "") -> list[str]:
    """Those that some choice of defines could reach: not in a comment, nor under `#if 0`."""
    names, dead = [], 0  # `dead` is the depth of conditions, counted from an `#if 0`.
    for name, rest in _directives(text, file):
        if dead:
            ends = name == "endif" or (dead == 1 and name.startswith("el"))
            dead += name.startswith("if") - ends
        if not dead and name in ("if", "elif") and rest == "0":
            dead = 1
        elif not dead and name == "include" and (found := _FILE_NAME.match(rest)):
            names.append(found[1])
    return names


def _directives(text: str, file: str) -> list[tuple[str, str]]:
    try:
        lines = [chunk.text for chunk in chunks(text, file) if chunk.is_directive]
    except CompileError:  # An open comment, which compiling will report.
        return []
    return [(found[1], found[2]) for found in map(_DIRECTIVE.fullmatch, lines) if found]


def included_files(main: str, sources: Sources, folders: Sequence[str] = ()) -> tuple[str, ...]:
    """`main`, and every file that an `#include` under it names in so many words."""
    found = [main]
    for path in found:
        search = (posixpath.dirname(path), posixpath.dirname(main), *folders)
        for name in include_names(sources.read(path), path):
            included = sources.resolve(name, search)
            if included is not None and included not in found:
                found.append(included)
    return tuple(found)


def absolute(path: str | Path) -> str:
    return Path(os.path.normpath(Path(path).absolute())).as_posix()


def read_tree(main: Path, includes: Iterable[str], disk: DiskSources | None = None) -> SourceTree:
    """A file and its includes, with whatever `disk` has read already by absolute path."""
    disk = disk or DiskSources()
    folders = [absolute(folder) for folder in includes]
    included_files(absolute(main), disk, folders)
    root = common_folder(Path(absolute(main)), map(Path, disk.originals))
    files = {relative_name(Path(path), root): data for path, data in disk.originals.items()}
    inside = [folder for folder in map(Path, folders) if folder.is_relative_to(root)]
    search = tuple(relative_name(folder, root) for folder in inside)
    return SourceTree(root, relative_name(Path(absolute(main)), root), files, search)


def common_folder(main: _P, files: Iterable[PurePath]) -> _P:
    """The innermost that holds all the files on the main file's drive."""
    near = [file for file in files if file.is_relative_to(main.anchor)]
    return next(folder for folder in main.parents if all(f.is_relative_to(folder) for f in near))


def relative_name(file: PurePath, root: PurePath) -> str:
    if file.is_relative_to(root):
        return file.relative_to(root).as_posix()
    return f"external/{file.parent.name or '_'}/{file.name}"
