"""Slow results, kept on disk. A damaged, full or read-only cache only costs time."""

import os
import stat
import tempfile
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

from hlsl.folders import user_folder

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
    """Changes whenever the compiler or the engine does, in a checkout as well as a release."""
    root = Path(__file__).parent.parent
    stamps = []
    for package in ("hlsl", "engine"):
        for folder, inner, names in os.walk(root / package):
            inner[:] = [name for name in inner if name != "__pycache__"]
            for name in names:
                status = os.stat(f"{folder}/{name}")  # noqa: PTH116 - Path costs 5 ms a launch.
                stamps.append(f"{name} {status.st_size} {status.st_mtime_ns}")
    return digest(*sorted(stamps))


class DiskCache:
    def __init__(self, name: str, budget: int = DISK_BUDGET) -> None:
        self._name = name
        self._budget = budget
        self._writes = 0

    @property
    def folder(self) -> Path:
        return user_folder("cache") / self._name

    def get(self, key: str) -> bytes | None:
        path = self.folder / key
        try:
            stored = path.read_bytes() if _is_private(self.folder) else b""
        except OSError:
            return None
        if not stored:
            return None
        with suppress(OSError):
            path.touch()  # Trimming takes the least recently used first.
        data = stored[_CHECKSUM_SIZE:]
        return data if stored[:_CHECKSUM_SIZE] == _checksum(key, data) else None

    def put(self, key: str, data: bytes) -> None:
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not _is_private(self.folder):
                return
            with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
                file.write(_checksum(key, data) + data)
            Path(file.name).replace(self.folder / key)
            self._writes += 1
            if self._writes % _WRITES_PER_TRIM == 1:
                self.trim()

    def trim(self) -> None:
        entries = [(entry.stat(), entry.path) for entry in os.scandir(self.folder)]
        total = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            total += status.st_size
            if total > self._budget:
                Path(path).unlink(missing_ok=True)


def _is_private(folder: Path) -> bool:
    """Native code is loaded from the cache, so a folder that others can write to is not used."""
    if not hasattr(os, "geteuid"):
        return True
    status = folder.stat()
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _checksum(key: str, data: bytes) -> bytes:
    return bytes.fromhex(digest(key, data))
