"""The user's own copies of a capture's sources: what matched, what differs, and writing back."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from engine.capture.atomic import write_atomically
from engine.capture.errors import CaptureError
from engine.capture.fstep import is_relative_path
from engine.capture.includes import include_names
from engine.capture.source_bytes import as_saved
from engine.workspace.document import Document
from engine.workspace.sources.source_tree import How, Match, SourceFolders
from hlsl.classes import dataclass
from hlsl.sources import MemorySources, decode, normalize, read_file

if TYPE_CHECKING:
    from engine.workspace.sources.watcher import Watcher

_INCLUDES = {".hlsl", ".hlsli", ".h"}  # An include may be created after the line that names it.


@dataclass(frozen=True)
class LocalFile:
    match: Match
    differs: bool  # From the captured text. Encoding and line ends do not count.


class LocalSources:
    """The files under --shader-dir and --source-map, or a bare shader and its includes."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._encoding = document.options.encoding
        self._folders = SourceFolders(document.options.shader_dirs, document.options.source_maps)
        self._seen: dict[str, bytes] = {}  # Each local file, as it was last read or written.
        self.texts: dict[str, str] = {}
        self.unchanged: dict[str, bytes] = {}  # Local files, when they held the captured text.
        self.files: dict[str, LocalFile] = {}  # By the capture's path, as of the last `changes`.

    @property
    def active(self) -> bool:
        return bool(self._folders.roots or self._document.shader_file)

    def changes(self, originals: Mapping[str, str], captured: Mapping[str, str]) -> dict[str, str]:
        """The text of each file that has changed since the last call, or at first, that differs.

        `originals` is the captured text of each source, and `captured` the path that it had.
        """
        matches = self._folders.match({path: captured.get(path, "") for path in originals})
        if shader_file := self._document.shader_file:
            for path, match in matches.items():
                if not match.local and (own := shader_file.local_path(path)):
                    matches[path] = Match(path, How.EXACT, own, shader_file.root)
        changed = {}
        pending = list(matches.values())
        for match in pending:
            path, original = match.path, originals.get(match.path)
            data = _read(match.local) if match.local else None
            if data is not None and data != self._seen.get(path):
                text = decode(data, self._encoding)
                if text != self.texts.get(path, original):
                    changed[path] = text
                if text == original:
                    self.unchanged[path] = data
                self._seen[path], self.texts[path] = data, text
            if match.folder and not shader_file and self.texts.get(path, original) != original:
                for added in self._added_includes(match, original or "", matches):
                    pending.append(matches.setdefault(added.path, added))
        self.files = {
            path: LocalFile(match, path in self.texts and self.texts[path] != originals.get(path))
            for path, match in matches.items()
        }
        return changed

    def _added_includes(
        self, match: Match, original: str, known: Mapping[str, Match]
    ) -> Iterator[Match]:
        """What the user's text includes and the capture lacks. The capture's own text, which
        anyone may have written, cannot name a local file."""
        for name in set(include_names(self.texts[match.path])) - set(include_names(original)):
            folder = posixpath.dirname(match.path)
            if MemorySources(dict.fromkeys(known, "")).resolve(name, (folder, "")):
                continue
            if found := self._folders.include(name, match):
                path = normalize(posixpath.join(folder, name))
                path = path if is_relative_path(path) else found.name
                yield Match(path, How.EXACT, found, match.folder)

    def warnings(self) -> list[str]:
        """What would otherwise leave a user wondering why a change has no effect."""
        return [
            f"{match.path} could be {' or '.join(map(str, match.candidates))}, so it is left as "
            "captured: settle it with --source-map"
            for match in (file.match for file in self.files.values())
            if match.how == How.AMBIGUOUS
        ]

    def require_matches(self) -> None:
        """A folder that stands for nothing would let a test pass on the captured sources alone.
        One that an earlier folder hides, or that only holds includes, does stand for something."""
        used = [file.match.local for file in self.files.values() if file.match.local]
        captured = dict.fromkeys(self.files, "")
        idle = [
            folder
            for folder in self._folders.folders
            if not any(file.resolve().is_relative_to(folder.resolve()) for file in used)
            and all(m.how is How.MISSING for m in SourceFolders([folder]).match(captured).values())
        ]
        if folders := ", ".join(map(str, idle if used else self._folders.roots)):
            hint = next(iter(self.warnings()), "`shaders` lists them")
            raise CaptureError(f"no file in {folders} matches a captured source: {hint}")

    def write_back(self, path: str, text: str) -> Path:
        """Keeps the local file's encoding and line ends. Refuses if it has changed unseen."""
        local = self.files[path].match.local if path in self.files else None
        if local is None:
            raise CaptureError(
                f"no local file stands for {path}: give --shader-dir or --source-map"
            )
        current = _read(local)
        if current is None or current != self._seen.get(path):
            raise CaptureError(f"{local} has changed since it was read: it is left as it is")
        data = as_saved(current, text, self._encoding)
        self._seen[path], self.texts[path] = data, text
        try:
            write_atomically(local, data)
        except CaptureError:
            self._seen[path], self.texts[path] = current, decode(current, self._encoding)
            raise
        return local

    def watch(self, changed: Callable[[], None], poll: bool) -> "Watcher":
        from engine.workspace.sources.watcher import Watcher

        roots = self._folders.roots
        own = {file.match.local.parent for file in self.files.values() if file.match.local}

        def wanted(path: Path) -> bool:
            names = (file.match.local or Path(name) for name, file in self.files.items())
            return path.suffix.casefold() in {name.suffix.casefold() for name in names} | _INCLUDES

        beside = [f for f in own if not any(f.is_relative_to(root) for root in roots)]
        return Watcher([*roots, *beside], wanted, changed, poll=poll, recursive=bool(roots))


def export_sources(folder: Path, files: Mapping[str, bytes], force: bool = False) -> list[Path]:
    """Never writes outside the folder, whatever the paths say and whatever links it holds."""
    root = folder.resolve()
    is_in_use = root.is_dir() and any(root.iterdir())
    taken: dict[Path, str] = {}
    for path in files:
        if not is_relative_path(path) or not (root / path).resolve().is_relative_to(root):
            raise CaptureError(
                f"the source path {path!r} leads outside {folder}: nothing is written"
            )
        real = (root / path).resolve().relative_to(root)  # Windows has other names for a file.
        if files[other := taken.setdefault(real, path)] != files[path]:
            raise CaptureError(f"{other} and {path} would be one file here: nothing is written")
        if not force and (folder / path).is_file() and _read(folder / path) != files[path]:
            raise CaptureError(f"{folder / path} exists and differs: --force writes over it")
        # Such as .git/hooks or .ssh, which other programs act on.
        is_hidden = "/." in f"/{path}/{real.as_posix()}"
        if not force and is_in_use and is_hidden and not (folder / path).exists():
            raise CaptureError(f"{path} is a hidden file: export to a new folder, or give --force")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, data in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / path, data)
    except OSError as error:
        raise CaptureError(f"cannot write to {error.filename}: {error.strerror}") from error
    return [folder / path for path in files]


def _read(path: Path) -> bytes | None:
    """None while a file is gone, as it is for a moment when an editor saves by renaming."""
    try:
        return read_file(path)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CaptureError(f"cannot read {path}: {error.strerror}") from error
