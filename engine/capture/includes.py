"""The files that a shader may include, whichever way its conditions go."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from hlsl.sources import DiskSources, Sources

_INCLUDE = re.compile(r'^[ \t\x80-\xff]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)


class SourceTree(NamedTuple):
    """Files from the disk, under paths relative to `root`, the folder that holds them all."""

    root: Path
    main: str
    files: dict[str, bytes]
    includes: tuple[str, ...]


def include_names(text: str) -> list[str]:
    return _INCLUDE.findall(text)


def included_files(main: str, sources: Sources, folders: Sequence[str] = ()) -> tuple[str, ...]:
    """`main`, and every file that an `#include` under it names in so many words."""
    found = [main]
    for path in found:
        search = (posixpath.dirname(path), posixpath.dirname(main), *folders)
        for name in include_names(sources.read(path)):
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
    root = Path(os.path.commonpath([Path(path).parent for path in disk.originals]))

    def relative(path: str) -> str:
        return Path(path).relative_to(root).as_posix()

    files = {relative(path): data for path, data in disk.originals.items()}
    inside = tuple(relative(folder) for folder in folders if Path(folder).is_relative_to(root))
    return SourceTree(root, relative(absolute(main)), files, inside)
