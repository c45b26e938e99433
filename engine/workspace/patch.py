"""Edited text as the bytes of the user's own file, and as a patch against that file."""

import codecs
import difflib
from collections.abc import Iterable, Iterator

from engine.capture.errors import CaptureError
from hlsl.sources import decode, guess_encoding

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def as_saved(original: bytes, text: str, encoding: str | None = None) -> bytes:
    """`text` in the original's encoding and line ends. Unchanged lines keep their very bytes."""
    old_lines = _lines(decode(original, encoding))
    new_lines = _lines(text)
    if old_lines == new_lines:
        return original
    mark = next((mark for mark in _MARKS if original.startswith(mark)), b"")
    codec = _WIDE.get(mark) or ("utf-8" if mark else encoding or guess_encoding(original))
    body = original.removeprefix(mark)
    wide = len("\n".encode(codec)) > 1
    # Decoding changes no line count, so the stored lines pair with the decoded ones.
    stored = (body.decode(codec, "replace").encode() if wide else body).splitlines(keepends=True)
    ending = _usual_ending(stored)
    lines: list[bytes] = []
    matcher = difflib.SequenceMatcher(None, old_lines, new_lines, autojunk=False)
    for change, start, end, new_start, new_end in matcher.get_opcodes():
        if change == "equal":
            lines += stored[start:end]
        else:
            changed = "".join(new_lines[new_start:new_end])
            lines.append(_encode(changed, "utf-8" if wide else codec).replace(b"\n", ending))
    joined = b"".join(lines)
    return mark + (joined.decode().encode(codec) if wide else joined)


def unified_patch(files: Iterable[tuple[str, bytes | None, bytes]]) -> bytes:
    """For `git apply` or `patch -p1 --binary`, from each path, old bytes (if any) and new bytes."""
    return b"".join(line for file in files for line in _file_patch(*file))


def source_diff(path: str, before: str, after: str) -> str:
    """A unified diff for people to read."""
    lines = difflib.unified_diff(_lines(before), _lines(after), f"a/{path}", f"b/{path}")
    return "".join(line.removesuffix("\n") + "\n" for line in lines)


def _usual_ending(lines: list[bytes]) -> bytes:
    endings = [line[len(line.rstrip(b"\r\n")) :] for line in lines]
    return max((b"\n", b"\r\n", b"\r"), key=endings.count)


def _file_patch(path: str, old: bytes | None, new: bytes) -> Iterator[bytes]:
    before = b"/dev/null" if old is None else _header_name(f"a/{path}")
    lines = _lines_of_bytes(old or b""), _lines_of_bytes(new)
    for line in difflib.diff_bytes(difflib.unified_diff, *lines, before, _header_name(f"b/{path}")):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _header_name(name: str) -> bytes:
    """`patch` reads a name up to a tab, or else up to its first space."""
    if '"' in name:
        name = '"' + name.replace('"', '\\"') + '"'
    return name.encode() + b"\t" * (" " in name)


def _encode(text: str, codec: str) -> bytes:
    try:
        return text.encode(codec)
    except UnicodeEncodeError as error:
        raise CaptureError(
            f"the edit has {text[error.start]!r}, which the file's encoding ({codec}) cannot hold: "
            "remove it, or name the right encoding with --encoding"
        ) from None


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + [last] * bool(last)


def _lines_of_bytes(data: bytes) -> list[bytes]:
    return [line.encode("latin-1") for line in _lines(data.decode("latin-1"))]
