"""Takes absolute paths, and so the machine and user names in them, out of a capture."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from engine.capture.edits import ReplaceSource
from engine.capture.model import Capture
from engine.capture.pipelines import SourceFile
from engine.workspace.history import Edits
from engine.workspace.patch import as_saved
from hlsl.sources import decode, normalize
from hlsl.syntax.tokens import COMMENT, STRING

_SEPARATOR = r"(?:\\\\?|/)"
_FOLDER = rf'(?:[^\\/\n"<>|:*?;]+{_SEPARATOR})'
# The folders of an absolute path: on a drive, on a share, in a well-known folder, or in quotes.
_FOLDERS = re.compile(
    rf"(?<!\w)[A-Za-z]:{_SEPARATOR}{_FOLDER}+"
    rf"|(?<![\w\\])\\\\(?:\\\\)?[\w.$-]+\\\\?{_FOLDER}+"
    rf"|(?<![\w./*)\]])/(?:home|Users|root|mnt|media|tmp|var|opt|srv|Volumes)/{_FOLDER}*"
    rf'|(?<=")//?{_FOLDER}+(?=[^"\n]*")'
)
_HOME = re.compile(
    r"(?i)(?:(?<!\w)[A-Z]:[\\/]+Users|(?<![\w.])/home|(?<![\w.])/Users)[\\/]+[^\\/\s\"]+(?![^\s\"])"
)
_PROSE = re.compile(f"{STRING}|{COMMENT}")  # Code is left alone: `x /tmp/ 2` is no path.
_DIRECTIVE_PATH = re.compile(
    r'^([ \t]*#[ \t]*(?:include|line)?[ \t\d]*["<])([^">\n]+)', re.MULTILINE
)


def without_paths(capture: Capture, edits: Edits, encoding: str | None) -> tuple[Capture, Edits]:
    """Paths of captured sources become relative. Any other keeps only its last name."""
    keys = {
        _folded(file.captured_path): key
        for key, file in capture.files.items()
        if file.captured_path
    }

    def relative(match: re.Match[str]) -> str:
        is_absolute = re.match(r"[A-Za-z]:|[\\/]", match[2])
        name = keys.get(_folded(match[2])) or _folded(match[2]).rpartition("/")[2]
        return match[1] + name if is_absolute else match[0]

    def source(text: str) -> str:
        return _PROSE.sub(lambda match: _text(match[0]), _DIRECTIVE_PATH.sub(relative, text))

    files = {
        key: SourceFile(as_saved(file.data, source(decode(file.data, encoding)), encoding))
        for key, file in capture.files.items()
    }
    edits = tuple(
        replace(edit, text=source(edit.text)) if isinstance(edit, ReplaceSource) else edit
        for edit in edits
    )
    return replace(_everywhere(replace(capture, files={})), files=files), edits


def _folded(path: str) -> str:
    return normalize(path).casefold()


def _text(text: str) -> str:
    if "/" not in text and "\\" not in text:
        return text
    return _FOLDERS.sub("", _HOME.sub("~", text))


def _everywhere(value: Any) -> Any:
    if type(value) is str:
        return _text(value)
    if isinstance(value, Struct):
        return type(value)(*(_everywhere(getattr(value, name)) for name in value.__struct_fields__))
    if type(value) in (tuple, list):
        return type(value)(map(_everywhere, value))
    if type(value) is dict:
        return {key: _everywhere(item) for key, item in value.items()}
    return value
