"""Slow results, kept on disk. A damaged, full or read-only cache only costs time."""

# Making a Path takes longer than reading an entry does.
# ruff: noqa: PTH105, PTH123

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

from hlsl.folders import HOME_VARIABLE, user_folder

DISK_BUDGET = 256 << 20
_CHECKSUM_SIZE = 16
_WRITES_PER_TRIM = 200


def digest(*parts: str | bytes) -> str:
    hasher = blake2b(digest_size=16)
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little") + data)
    return hasher.hexdigest()


@cache
def code_version() -> str:
    """Changes with the text of the compiler or the engine, wherever and whenever it was put."""
    root = Path(__file__).parent.parent
    return digest(*(part for package in ("hlsl", "engine") for part in _files(root / package)))


def _files(folder: str | Path) -> Iterator[str | bytes]:
    """The name and then the contents of each."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith((".", "__pycache__")):
            continue
        yield entry.name
        if entry.is_dir():
            yield from _files(entry.path)
        else:
            with open(entry, "rb", buffering=0) as file:
                yield file.read()


class DiskCache:
    def __init__(self, name: str, budget: int = DISK_BUDGET) -> None:
        self._name = name
        self._budget = budget
        self._writes = 0

    @property
    def folder(self) -> Path:
        return _folder(self._name, os.environ.get(HOME_VARIABLE))

    def __contains__(self, key: str) -> bool:
        """Quicker than `get`, which may still find it damaged."""
        return os.access(f"{self.folder}/{key}", os.R_OK)

    def is_usable(self) -> bool:
        """Whether what is put here can be had back."""
        return _is_ready(self.folder)

    def get(self, key: str) -> bytes | None:
        folder = self.folder
        try:
            if not _is_private(folder):
                return None
            with open(path := f"{folder}/{key}", "rb", buffering=0) as file:
                stored = file.read()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)  # Trimming takes the least recently used first.
        data = stored[_CHECKSUM_SIZE:]
        return data if stored[:_CHECKSUM_SIZE] == _checksum(key, data) else None

    def put(self, key: str, data: bytes) -> None:
        folder = self.folder
        if not _is_ready(folder):
            return
        with suppress(OSError):
            descriptor, temporary = tempfile.mkstemp(dir=folder)
            with os.fdopen(descriptor, "wb") as file:
                file.write(_checksum(key, data) + data)
            os.replace(temporary, f"{folder}/{key}")
            self._writes += 1
            if self._writes % _WRITES_PER_TRIM == 1:
                self.trim()

    def discard(self, key: str) -> None:
        with suppress(OSError):
            (self.folder / key).unlink()

    def trim(self) -> None:
        entries = [(entry.stat(), entry.path) for entry in os.scandir(self.folder)]
        total = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            total += status.st_size
            if total > self._budget:
                Path(path).unlink(missing_ok=True)


@cache
def _folder(name: str, home: str | None) -> Path:
    """It is looked for again only if `home` has changed."""
    return user_folder("cache") / name


def _is_ready(folder: Path) -> bool:
    try:
        if not os.access(folder, os.W_OK):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return _is_private(folder) and os.access(folder, os.W_OK)
    except OSError:
        return False


def _is_private(folder: Path) -> bool:
    """Native code is loaded from the cache, so a folder that others can write to is not used."""
    if not hasattr(os, "geteuid"):
        return True
    status = folder.stat()
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _checksum(key: str, data: bytes) -> bytes:
    return bytes.fromhex(digest(key, data))
