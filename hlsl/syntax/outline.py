"""Cuts a token stream into top-level declarations, and sets function bodies aside unparsed.

The effect syntax that DXC skips is dropped here: techniques, state blocks and annotations.
"""

from dataclasses import field
from operator import itemgetter

from hlsl.classes import dataclass
from hlsl.diagnostics import error
from hlsl.syntax.terminals import BODY
from hlsl.syntax.tokens import Token, is_name
from hlsl.vocabulary import BUFFER_KEYWORDS, STRUCT_KEYWORDS

MAX_NAMESPACE_DEPTH = 64
_TECHNIQUES = {"technique", "technique10", "technique11", "Technique"}
_OPENS_MEMBERS = STRUCT_KEYWORDS | BUFFER_KEYWORDS | {"enum"}
_NOTABLE = _OPENS_MEMBERS | {"{", "}", ";", "<", "sampler_state"}


@dataclass(slots=True)
class Excerpt:
    """A declaration. `bodies` has each function body, by the index of the token in its place."""

    tokens: list[Token]
    bodies: dict[int, list[Token]] = field(default_factory=dict)
    namespace: tuple[str, ...] = ()


def outline(tokens: list[Token]) -> list[Excerpt]:
    """A namespace is announced by an excerpt without tokens. Raises for unmatched braces."""
    cutter = _Cutter(tokens)
    texts = cutter.texts
    namespaces: list[tuple[str, ...]] = [()]
    excerpts = []
    index = 0
    while index < len(tokens):
        text = texts[index]
        if text == "namespace" and (brace := cutter.namespace_brace(index)):
            cutter.closing_brace(brace)
            path = [name for name in texts[index + 1 : brace] if name != "::"]
            if len(namespaces) + len(path) > MAX_NAMESPACE_DEPTH:
                raise error(
                    tokens[index][1], f"namespaces are nested more than {MAX_NAMESPACE_DEPTH} deep"
                )
            namespaces.append((*namespaces[-1], *path))
            excerpts.append(Excerpt([], namespace=namespaces[-1]))
            index = brace + 1
        elif text == "}" and len(namespaces) > 1:
            namespaces.pop()
            index += 1
        elif text in _TECHNIQUES and "{" in texts[index:]:
            index = cutter.closing_brace(texts.index("{", index)) + 1
        else:
            excerpts.append(Excerpt([], namespace=namespaces[-1]))
            index = cutter.cut(excerpts[-1], index)
    return excerpts


class _Cutter:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.texts = [*map(itemgetter(0), tokens), "", "", ""]

    def namespace_brace(self, index: int) -> int | None:
        while self.texts[index] and (self.texts[index] == "::" or is_name(self.texts[index])):
            index += 1
        return index if self.texts[index] == "{" else None

    def closing_brace(self, start: int) -> int:
        texts, depth, position = self.texts, 0, start
        try:
            while True:
                end = texts.index("}", position)
                depth += texts[position:end].count("{") - 1
                if depth == 0:
                    return end
                position = end + 1
        except ValueError:
            raise error(self.tokens[start][1], "this '{' is never closed") from None

    def cut(self, excerpt: Excerpt, start: int) -> int:
        """Fills `excerpt` with the declaration at `start`, and returns where the next starts."""
        tokens, texts, kept = self.tokens, self.texts, excerpt.tokens
        if texts[start].startswith("#pragma"):
            kept.append(tokens[start])
            return start + 1
        opened: list[str] = []  # What each open brace belongs to.
        keyword, index = "", start
        while index < len(tokens):
            text, end = texts[index], index
            if text not in _NOTABLE:
                kept.append(tokens[index])
            elif text == "{" and self._is_function_body(index, start):
                end = self.closing_brace(index)
                excerpt.bodies[len(kept)] = tokens[index : end + 1]
                kept.append((BODY, tokens[index][1], 0))
                keyword = ""
                if not opened:
                    return end + 1
            elif text == "{" and texts[index - 1] == "=":
                end = self.closing_brace(index)
                kept += tokens[index : end + 1]
            elif (skipped := self._effect_syntax_end(index, start, keyword)) is not None:
                end = skipped
                if text == "sampler_state":
                    kept.pop()
            else:
                kept.append(tokens[index])
                if text == "{":
                    opened.append(keyword)
                closes_buffer = text == "}" and (not opened or opened.pop() in BUFFER_KEYWORDS)
                if not opened and (text == ";" or closes_buffer):
                    return index + 1
                keyword = text if text in _OPENS_MEMBERS else keyword if text == "<" else ""
            index = end + 1
        return index

    def _is_function_body(self, brace: int, start: int) -> bool:
        """Whether a parameter list comes before the brace, apart from semantics and `const`."""
        texts, index = self.texts, brace - 1
        while index > start:
            if texts[index] == "const":
                index -= 1
            elif texts[index - 1] == ":":
                index -= 2
            elif texts[index] in (")", "]"):
                is_list = texts[index] == ")"
                index = self._opening(index, start) - 1
                if is_list and texts[index] not in ("register", "packoffset"):
                    return True
            else:
                break
        return False

    def _opening(self, index: int, start: int) -> int:
        depth = 0
        for position in range(index, start, -1):
            depth += (self.texts[position] in (")", "]")) - (self.texts[position] in ("(", "["))
            if depth == 0:
                return position
        return start

    def _effect_syntax_end(self, index: int, start: int, keyword: str) -> int | None:
        texts = self.texts
        text, before = texts[index], texts[index - 1]
        if index < start + 2:
            return None
        if text == "sampler_state" and before == "=" and texts[index + 1] == "{":
            return self.closing_brace(index + 1)
        if text == "{" and not keyword:
            end = self.closing_brace(index)
            return end if texts[end + 1] in (";", ",") else None
        if text == "<" and before != "template" and keyword not in BUFFER_KEYWORDS:
            first, second, third = texts[index + 1 : index + 4]
            if third == "=" and is_name(first) and is_name(second):
                ends = (i for i in range(index, len(texts)) if texts[i - 1 : i + 1] == [";", ">"])
                return next(ends, None)
        return None
