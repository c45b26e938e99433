"""Source files: their bytes as text, and where an `#include` leads."""

import errno
import posixpath
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

MAX_FILE_BYTES = 16 << 20

# What shader authors' editors save. Left open, the guess on one short comment can be Icelandic.
_LIKELY_ENCODINGS = (
    *("ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp932", "gb18030", "cp949", "big5hkscs"),
)
_PLAIN_TEXT = b"\t\n\r" + bytes(range(32, 127))  # It needs no guess, which is slow to load.


def guess_encoding(data: bytes) -> str:
    """The name of a codec that reads it as `decode` does when it is given none."""
    import chardet

    found = chardet.detect(
        data, max_bytes=MAX_FILE_BYTES, include_encodings=_LIKELY_ENCODINGS, compat_names=False
    )
    return found["encoding"] or "utf-8"


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text of a source file, with `\\n` line ends and no byte order mark."""
    is_plain = not data.translate(None, _PLAIN_TEXT)
    text = data.decode(encoding or ("ascii" if is_plain else guess_encoding(data)), "replace")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_file(path: Path) -> bytes:
    """Raises OSError, also for a file that is too large to be a shader."""
    with path.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        cause = f"it is larger than the {MAX_FILE_BYTES >> 20} MiB limit on a shader"
        raise OSError(errno.EFBIG, cause, str(path))
    return data


def normalize(path: str) -> str:
    """A path with forward slashes and with `.` and `..` folded away."""
    return posixpath.normpath(path.replace("\\", "/"))


class Sources(Protocol):
    """The files that a compilation may read."""

    def resolve(self, name: str, folders: Sequence[str] = ("",)) -> str | None:
        """The path of the file `name` in the first of `folders` that has it. Spans carry it."""

    def read(self, path: str) -> str:
        """The text of a path that `resolve` returned. Raises OSError."""


class MemorySources:
    """Files held as `{path: text}`. The disk is never touched."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self.files = files
        self._exact = {normalize(path): path for path in files}
        self._folded = {name.casefold(): path for name, path in self._exact.items()}

    def resolve(self, name: str, folders: Sequence[str] = ("",)) -> str | None:
        candidates = _candidates(name, folders)
        for candidate in candidates:
            found = self._exact.get(candidate) or self._folded.get(candidate.casefold())
            if found is not None:
                return found
        return next(filter(None, map(self._by_tail, candidates)), None)

    def read(self, path: str) -> str:
        return self.files[path]

    def _by_tail(self, wanted: str) -> str | None:
        """Captures record one file as absolute here and relative there, so match from the end."""
        matches = list(self._folded)
        parts = wanted.casefold().split("/")
        for count in range(1, len(parts) + 1):
            longer = [name for name in matches if name.split("/")[-count:] == parts[-count:]]
            if len(longer) == 1:
                return self._folded[longer[0]]
            matches = longer
        return None


class DiskSources:
    """Files on the local disk, each read once. `files` and `originals` hold what was read."""

    def __init__(self, encoding: str | None = None) -> None:
        self.encoding = encoding
        self.files: dict[str, str] = {}
        self.originals: dict[str, bytes] = {}

    def resolve(self, name: str, folders: Sequence[str] = ("",)) -> str | None:
        if _is_on_another_share(name, folders):
            return None
        for candidate in _candidates(name, folders):
            try:
                found = _ignoring_case(Path(candidate))
                if found is not None and found.is_file():
                    return found.as_posix()
            except (OSError, ValueError):  # A closed folder, or not a name that this system allows.
                continue
        return None

    def read(self, path: str) -> str:
        if path not in self.files:
            self.originals[path] = read_file(Path(path))
            self.files[path] = decode(self.originals[path], self.encoding)
        return self.files[path]


def _candidates(name: str, folders: Iterable[str]) -> list[str]:
    name = normalize(name)
    if name[1:2] == ":":
        return [name]
    return [normalize(posixpath.join(folder, name)) for folder in folders]


def _is_on_another_share(name: str, folders: Sequence[str]) -> bool:
    """Windows would sign in, as the user, to any server that a stranger's #include names."""
    drive = Path(normalize(name)).drive.casefold()
    known = (Path(folder).absolute().drive.casefold() for folder in folders)
    return drive.startswith("\\\\") and drive not in known


def as_spelt_on_disk(path: Path) -> Path:
    """Windows opens a name in any letter case, but we need one name for each file."""
    if sys.platform != "win32":
        return path
    real = {part.casefold(): part for part in path.resolve().parts}
    return Path(*(real.get(part.casefold(), part) for part in path.parts))


def _ignoring_case(path: Path) -> Path | None:
    if path.exists():
        return as_spelt_on_disk(path)
    folder = _ignoring_case(path.parent) if path.parent != path else None
    if folder is None or not folder.is_dir():
        return None
    wanted = path.name.casefold()
    return next((p for p in sorted(folder.iterdir()) if p.name.casefold() == wanted), None)
