"""Matches a capture's source files to the files in the user's own folders."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path

from engine.capture.errors import CaptureError
from engine.capture.fstep import is_relative_path
from engine.capture.includes import absolute
from hlsl.classes import dataclass
from hlsl.sources import as_spelt_on_disk, normalize

_Parts = tuple[str, ...]


class How(StrEnum):
    EXACT = "exact"  # The same relative path.
    MAPPED = "mapped"  # By --source-map.
    TAIL = "tail"  # The longest end of the captured path that only one file has.
    AMBIGUOUS = "ambiguous"
    MISSING = "missing"


@dataclass(frozen=True)
class Match:
    path: str  # In the capture.
    how: How
    local: Path | None = None
    folder: Path | None = None  # The --shader-dir that it is in.
    candidates: tuple[Path, ...] = ()  # The files that it might be, if it is ambiguous.


class SourceFolders:
    """Only files under these folders, and under the new side of each mapping, can match."""

    def __init__(self, folders: Sequence[Path], mappings: Sequence[tuple[str, Path]] = ()) -> None:
        for flag, paths in ("--shader-dir", folders), ("--source-map", [m[1] for m in mappings]):
            for path in paths:
                if not (path.is_dir() or (flag == "--source-map" and path.is_file())):
                    raise CaptureError(f"{flag}: {path} is not a folder")
        self.folders = tuple(folders)
        self._mappings = sorted(
            ((_parts(old), new) for old, new in mappings), key=lambda pair: -len(pair[0])
        )

    @property
    def roots(self) -> list[Path]:
        mapped = (new if new.is_dir() else new.parent for _, new in self._mappings)
        return list(dict.fromkeys((*self.folders, *mapped)))

    def match(self, captured: Mapping[str, str]) -> dict[str, Match]:
        """`captured` gives, for each path in the capture, the path that its compiler saw."""
        matches = {path: self._direct(path, seen) for path, seen in captured.items()}
        taken = {match.local for match in matches.values() if match}
        left = {path: captured[path] for path, match in matches.items() if match is None}
        tails = _by_tail(left, [file for file in self._files(left) if file[1] not in taken])
        return {path: match or tails[path] for path, match in matches.items()}

    def include(self, name: str, includer: Match) -> Path | None:
        """The file that an `#include` in a local file names, if it is under one of the folders."""
        beside = [includer.local.parent] if includer.local else []
        for folder in [*beside, *self.folders]:
            wanted = Path(absolute(folder / normalize(name)))
            for root in self.folders:
                inside = wanted.is_relative_to(absolute(root))
                if inside and (found := _find(root, wanted.relative_to(absolute(root)).parts)):
                    return found
        return None

    def _direct(self, path: str, seen: str) -> Match | None:
        for old, new in self._mappings:
            for parts in _parts(seen), _parts(path):
                if parts[: len(old)] == old and (found := _find(new, parts[len(old) :])):
                    return Match(path, How.MAPPED, found)
        for folder in self.folders:
            if found := _find(folder, tuple(path.split("/"))):
                return Match(path, How.EXACT, found, folder)
        return None

    def _files(self, wanted: Iterable[str]) -> Iterator[tuple[Path, Path]]:
        names = {_parts(path)[-1] for path in wanted}
        for folder in self.folders if names else ():
            for parent, folders, files in os.walk(folder):
                folders[:] = sorted(name for name in folders if not name.startswith("."))
                yield from (
                    (folder, Path(parent, n)) for n in sorted(files) if n.casefold() in names
                )


def _by_tail(captured: Mapping[str, str], files: list[tuple[Path, Path]]) -> dict[str, Match]:
    local = {file.resolve(): (folder, file) for folder, file in reversed(files)}
    matches = {}
    claims: dict[Path, list[tuple[int, str]]] = defaultdict(list)
    for path, seen in captured.items():
        scores = {
            file: max(_shared_tail(_parts(str(real)), _parts(name)) for name in (path, seen))
            for real, (_, file) in local.items()
        }
        longest = max(scores.values(), default=0)
        best = tuple(sorted(file for file, score in scores.items() if score == longest > 0))
        if len(best) == 1:
            matches[path] = Match(path, How.TAIL, best[0], local[best[0].resolve()][0])
            claims[best[0]].append((longest, path))
        else:
            matches[path] = Match(path, How.AMBIGUOUS if best else How.MISSING, candidates=best)
    for file, rivals in claims.items():  # One local file stands for one captured file at most.
        for length, path in rivals:
            if any(other >= length for other, name in rivals if name != path):
                matches[path] = Match(path, How.AMBIGUOUS, candidates=(file,))
    return matches


def _find(folder: Path, parts: _Parts) -> Path | None:
    """The file at a relative path, in any letter case."""
    if parts and not is_relative_path("/".join(parts)):
        return None
    try:
        for name in parts:
            alike = (path for path in folder.glob("*") if path.name.casefold() == name.casefold())
            folder = (
                folder / name if (folder / name).exists() else min(alike, default=folder / name)
            )
        return as_spelt_on_disk(folder) if folder.is_file() else None
    except (OSError, ValueError):  # Not a name that this system allows.
        return None


def _parts(path: str) -> _Parts:
    return tuple(name for name in normalize(path).casefold().split("/") if name not in ("", "."))


def _shared_tail(a: _Parts, b: _Parts) -> int:
    pairs = zip(reversed(a), reversed(b), strict=False)
    return next((n for n, (x, y) in enumerate(pairs) if x != y), min(len(a), len(b)))
