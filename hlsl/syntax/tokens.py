"""Text to tokens, for the preprocessor and for highlighting."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from hlsl.diagnostics import error
from hlsl.span import Span

# A token is its text, its place and these flags. Plain tuples, because there are so many.
Token = tuple[str, Span, int]
SPACED = 1  # White space comes before it.
PAINTED = 2  # It was found inside its own macro, and is never expanded again.

NAME = r"[^\W\d]\w*"
NUMBER = r"1\.\#INF\w*|\.?\d(?:[eEpP][+-]|[\w.])*"
STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.){1,4}'"""
OPERATOR = r"<<=|>>=|\.\.\.|\+\+|--|<<|>>|&&|\|\||::|\#\#|[-+*/%&|^<>=!]="
# The last byte of some Shift-JIS characters is a backslash, so after a wrong guess of the
# encoding it must not continue the comment.
COMMENT = r"//(?:[^\n]*[\x00-\x09\x0b-\x7f]\\\n|\\\n)*[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"

_TOKEN = re.compile(rf"([\s\x00\x1a\ufeff]*+)({NAME}|{NUMBER}|{OPERATOR}|{STRING}|\S)")
_SPLICE = r"\\[ \t]*\n"
_BLANKED = re.compile(rf'{COMMENT}|"(?:[^"\\\n]|{_SPLICE}|\\.)*"|\'"\'|{_SPLICE}\w*')
_DIRECTIVE = re.compile(r"^[ \t\r\f\v\ufeff]*#[^\n]*\n?", re.MULTILINE)
_SOFT_BREAK = "\r"  # Stands for a line end that does not end a directive.


class Chunk(NamedTuple):
    """One directive, or all the text between two."""

    is_directive: bool
    line: int
    text: str


def is_name(text: str) -> bool:
    return text[0].isalpha() or text[0] == "_"


@lru_cache(maxsize=512)
def chunks(text: str, file: str) -> tuple[Chunk, ...]:
    """Cuts a file at its directives, with comments blanked so that columns stay as they were."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text = _BLANKED.sub(lambda match: _blank(match, file), text)
    found, line, position = [], 1, 0
    for match in _DIRECTIVE.finditer(text):
        for is_directive, part in enumerate((text[position : match.start()], match[0])):
            if part.strip():
                found.append(Chunk(bool(is_directive), line, part))
            line += part.count("\n") + part.count(_SOFT_BREAK)
        position = match.end()
    return (*found, Chunk(False, line, text[position:]))


def _blank(match: re.Match[str], file: str) -> str:
    text, start = match[0], match.start()
    if text[0] == "/":
        if text[1] == "*" and not text[2:].endswith("*/"):
            before = match.string[:start]
            span = Span(file, before.count("\n") + 1, start - before.rfind("\n"), 2)
            raise error(span, "unterminated /* comment")
        return _SOFT_BREAK.join(" " * len(line) for line in text.split("\n"))
    if text[0] == "\\" and not match.string[start - 1 : start].isalnum():
        return _SOFT_BREAK + text.partition("\n")[2]
    return re.sub(_SPLICE, "", text) + _SOFT_BREAK * text.count("\n")


@lru_cache(maxsize=16384)
def tokenize(text: str, file: str, line: int) -> tuple[Token, ...]:
    """The tokens of a chunk that starts on `line`."""
    tokens = []
    new = tuple.__new__  # Skips the named tuple's constructor, which would double the time.
    for number, row in enumerate(text.replace(_SOFT_BREAK, "\n").split("\n"), line):
        column = 1
        for space, word in _TOKEN.findall(row.rstrip()):
            flags = SPACED if space or column == 1 else 0
            column += len(space)
            tokens.append((word, new(Span, (file, number, column, len(word))), flags))
            column += len(word)
    return tuple(tokens)


def spell(tokens: Iterable[Token]) -> str:
    """Tokens as one line of text."""
    return "".join(" " * (flags & SPACED) + text for text, _, flags in tokens).strip()
