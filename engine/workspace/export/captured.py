"""Names and keeps the files that a capture tool has just written."""

import gc
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from engine.capture.atomic import replacing
from engine.capture.errors import CaptureError
from engine.workspace.document import open_document
from engine.workspace.export.convert import convert, refuse_less
from engine.workspace.options import OpenOptions
from hlsl.classes import dataclass

_SUFFIXES = ".rdc", ".gfxr", ".wpix", ".fstep"


@dataclass(frozen=True)
class Destination:
    """Only a file that the user has named is ever replaced."""

    out: Path | None
    program: str  # What to call the files without `out`.
    frames: int = 1  # In each capture.
    force: bool = False

    @property
    def suffix(self) -> str:
        return self.out.suffix if self.out else ""

    def check(self, *, replaces: bool) -> None:
        """Before the program is run."""
        if self.out and self.suffix.lower() not in _SUFFIXES:
            raise CaptureError(f"{self.out} must end in one of {', '.join(_SUFFIXES)}")
        if self.out and not self.out.parent.is_dir():
            raise CaptureError(f"{self.out.parent} is not a folder")
        if not os.access(self._stem.parent, os.W_OK):
            raise CaptureError(f"{self._stem.parent.resolve()} cannot be written to: give -o")
        if self.out and replaces and self._is_native and not self.force:
            several = map(self._numbered, range(1, self.frames + 1))
            for name in several if self.frames > 1 else [self.out]:
                refuse_less(name, ())

    def keep(self, files: list[Path]) -> list[Path]:
        """As OUT, or as NAME.1.rdc and so on where several frames take a file each."""
        if not self.out:
            return self.add(files)
        if self.frames > 1 and (self._is_native or self.suffix.lower() == ".rdc"):
            return self._save_from(1, files)
        return [self._save(files[0], None, self.out)]

    def add(self, files: list[Path]) -> list[Path]:
        """Each under the next number."""
        return self._save_from(max(self._earlier(), default=0) + 1, files)

    def latest(self) -> list[Path]:
        """The last numbered capture, and any .fstep file that it was saved as; newest first."""
        earlier = self._earlier()
        found = earlier[max(earlier)] if earlier else []
        return sorted(found, key=lambda path: -path.stat().st_mtime_ns)

    @property
    def _is_native(self) -> bool:
        return self.suffix.lower() == ".fstep"

    @property
    def _stem(self) -> Path:
        return self.out.with_suffix("") if self.out else Path(self.program)

    def _earlier(self) -> dict[int, list[Path]]:
        pattern = re.escape(self._stem.name) + rf"\.([0-9]+)({'|'.join(map(re.escape, _SUFFIXES))})"
        found: dict[int, list[Path]] = {}
        for path in self._stem.parent.iterdir():
            if named := re.fullmatch(pattern, path.name, re.IGNORECASE):
                found.setdefault(int(named[1]), []).append(path)
        return found

    def _numbered(self, number: int, suffix: str = "") -> Path:
        return Path(f"{self._stem}.{number}{self.suffix or suffix}")

    def _save_from(self, first: int, files: list[Path]) -> list[Path]:
        parts = [(file, frame) for file in files for frame in self._frames_of(file)]
        return [
            self._save(file, frame, self._numbered(number, file.suffix))
            for number, (file, frame) in enumerate(parts, first)
        ]

    def _frames_of(self, file: Path) -> list[int | None]:
        """A .gfxr file holds them all, but an .fstep file only one."""
        if not (self._is_native and self.frames > 1 and file.suffix == ".gfxr"):
            return [None]
        from engine.importers.containers.gfxr.frames import list_frames

        with suppress(CaptureError):  # Converting it will say why.
            finished = [each.number for each in list_frames(file).frames if each.finished]
            return [*finished[-self.frames :]] or [None]
        return [None]

    def _save(self, file: Path, frame: int | None, name: Path) -> Path:
        if not self._is_native:
            return _copied(file, name)
        try:
            convert(open_document(file, OpenOptions(frame=frame)), (), name, force=self.force)
        except CaptureError as error:
            kept = Destination(None, str(self._stem)).add([file])
            raise CaptureError(f"{error}. The capture is kept as {kept[0]}") from error
        gc.collect()  # Closes it. Until then Windows may keep its name, and so its folder.
        return name


def _copied(source: Path, destination: Path) -> Path:
    """A file that the program named itself stays where it is too."""
    with replacing(destination) as copy, source.open("rb") as original:
        shutil.copyfileobj(original, copy)
    return destination
