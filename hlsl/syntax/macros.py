"""Macro definitions and their expansion."""

from collections.abc import Sequence
from functools import lru_cache

from hlsl.classes import dataclass
from hlsl.diagnostics import error
from hlsl.span import Span
from hlsl.syntax.tokens import PAINTED, SPACED, Token, is_name, spell, tokenize

MAX_EXPANDED_TOKENS = 1_000_000
MAX_ARGUMENT_NESTING = 200
_END = -1  # The flags of a marker that follows a macro's replacement, and carries its name.


@dataclass(frozen=True, slots=True)
class Macro:
    name: str
    parameters: tuple[str, ...] | None  # None for an object-like macro.
    body: tuple[Token, ...]
    variadic: bool = False


# Their replacements are computed where they are used.
BUILT_IN = {name: Macro(name, None, ()) for name in ("__LINE__", "__FILE__", "__COUNTER__")}


@lru_cache(maxsize=8192)
def parse_definition(tokens: tuple[Token, ...]) -> Macro:
    """The macro that these tokens, which follow `#define`, describe."""
    name, span, _ = tokens[0]
    if len(tokens) < 2 or tokens[1][0] != "(" or tokens[1][2] & SPACED:
        return Macro(name, None, _checked_body(tokens[1:]))
    texts = [token[0] for token in tokens]
    if ")" not in texts:
        raise error(span, "missing ')' in macro parameter list")
    end = texts.index(")")
    listed = texts[2:end]
    variadic = listed[-1:] == ["..."]
    if variadic:
        listed[-1:] = ["__VA_ARGS__"] if len(listed) % 2 else []
    names = listed[::2]
    well_formed = set(listed[1::2]) <= {","} and listed[-1:] != [","] and all(map(is_name, names))
    if not well_formed or len(set(names)) < len(names):
        raise error(span, f"invalid parameter list for macro '{name}'")
    return Macro(name, tuple(names), _checked_body(tokens[end + 1 :]), variadic)


def _checked_body(body: tuple[Token, ...]) -> tuple[Token, ...]:
    for text, span, _ in body[:1] + body[-1:]:
        if text == "##":
            raise error(span, "'##' cannot appear at either end of a macro")
    return body


class Expander:
    """Replaces macros. Tokens from a macro's body take the place of the macro's use."""

    def __init__(self, expand_pasted: bool) -> None:
        self.macros = {**BUILT_IN, "_Pragma": Macro("_Pragma", ("text",), ())}
        self.counter = 0
        self.line_shift = 0  # From a span's line to __LINE__.
        self._expand_pasted = expand_pasted  # FXC expands the operands of ##.
        self._active: set[str] = set()
        self._budget = MAX_EXPANDED_TOKENS
        self._depth = 0
        self._in_condition = False

    def expand_condition(self, tokens: Sequence[Token]) -> list[Token]:
        """For `#if`. A macro may produce `defined`, whose operand then stays as it is."""
        self._in_condition = True
        try:
            return self.expand(tokens)
        finally:
            self._in_condition = False

    def expand(self, tokens: Sequence[Token]) -> list[Token]:
        output: list[Token] = []
        if unfinished := self.expand_into(output, tokens):
            raise error(unfinished[0][1], f"unterminated call of macro '{unfinished[0][0]}'")
        return output

    def expand_into(self, output: list[Token], tokens: Sequence[Token]) -> list[Token]:
        """Returns the tokens of a macro call whose arguments go on past `tokens`, if any."""
        macros, active = self.macros, self._active
        pending = list(reversed(tokens))
        while pending:
            token = pending.pop()
            text = token[0]
            if text not in macros:
                output.append(token)
            elif token[2] == _END:
                active.discard(text)
            elif text in active or token[2] & PAINTED or (self._in_condition and _asks(output)):
                output.append((text, token[1], token[2] | PAINTED))
            elif macros[text].parameters is None:
                self._push(pending, token, self._replace(macros[text], token, {}))
            elif self._next_text(pending) != "(":
                output.append(token)
            else:
                call, is_closed = self._take_call(pending)
                if not is_closed:
                    return [token, *call]
                arguments = _arguments(macros[text], call, token[1])
                self._push(pending, token, self._replace(macros[text], token, arguments))
        return []

    def _push(self, pending: list[Token], use: Token, replacement: list[Token]) -> None:
        self._spend(len(replacement) + 1, use[1])
        if replacement:
            self._active.add(use[0])
            pending.append((use[0], use[1], _END))
            pending.extend(reversed(_spaced(replacement, use[2])))

    def _spend(self, tokens: int, span: Span) -> None:
        self._budget -= tokens
        if self._budget < 0:
            raise error(span, f"macros expand to more than {MAX_EXPANDED_TOKENS:,} tokens")

    def _next_text(self, pending: list[Token]) -> str:
        while pending and pending[-1][2] == _END:
            self._active.discard(pending.pop()[0])
        return pending[-1][0] if pending else ""

    def _take_call(self, pending: list[Token]) -> tuple[list[Token], bool]:
        call, depth = [], 0
        while text := self._next_text(pending):
            token = pending.pop()
            call.append((text, token[1], token[2] | PAINTED) if text in self._active else token)
            depth += (text == "(") - (text == ")")
            if depth == 0:
                return call, True
        return call, False

    def _replace(self, macro: Macro, use: Token, arguments: dict[str, list[Token]]) -> list[Token]:
        span, body = use[1], macro.body
        if macro is BUILT_IN.get(macro.name):
            return [(self._computed(macro.name, span), span, 0)]
        result: list[Token] = []
        expanded: dict[str, list[Token]] = {}
        left_is_empty = False
        for index, (text, _, flags) in enumerate(body):
            before = body[index - 1][0] if index else ""
            after = body[index + 1][0] if index + 1 < len(body) else ""
            if text == "##" or (text == "#" and after in arguments):
                continue
            if text not in arguments:
                piece = [(text, span, flags)]
            elif before == "#":
                piece = [(self._quoted(spell(arguments[text]), span), span, flags)]
            elif "##" in (before, after) and not self._expand_pasted:
                piece = arguments[text]
            else:
                if text not in expanded:
                    expanded[text] = self._expand_argument(arguments[text], span)
                piece = expanded[text]
            if before != "##" or left_is_empty:
                self._spend(len(piece) // 8, span)  # Stops a huge result before it is whole.
                result += _spaced(piece, flags)
                left_is_empty = not piece
            elif macro.variadic and result[-1][0] == "," and text in arguments:
                result[-1:] = [result[-1], *piece] if piece else []
                left_is_empty = not piece
            elif piece:
                result[-1:] = [*self._paste(result[-1], piece[0], span), *piece[1:]]
        return result

    def _expand_argument(self, tokens: list[Token], span: Span) -> list[Token]:
        if self._depth >= MAX_ARGUMENT_NESTING:
            raise error(span, f"macro calls are nested more than {MAX_ARGUMENT_NESTING} deep")
        self._spend(len(tokens), span)
        self._depth += 1
        expanded = self.expand(tokens)
        self._depth -= 1
        return expanded

    def _paste(self, left: Token, right: Token, span: Span) -> list[Token]:
        """Like FXC, leaves two tokens where they do not make one."""
        self._spend((len(left[0]) + len(right[0])) // 8, span)
        pasted = tokenize(left[0] + right[0], "", 0)
        return [(pasted[0][0], span, left[2] & SPACED)] if len(pasted) == 1 else [left, right]

    def _quoted(self, text: str, span: Span) -> str:
        self._spend(len(text) // 8, span)
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    def _computed(self, name: str, span: Span) -> str:
        if name == "__COUNTER__":
            self.counter += 1
            return str(self.counter - 1)
        if name == "__LINE__":
            return str(span.line + self.line_shift)
        return self._quoted(span.file, span)


def _spaced(tokens: list[Token], flags: int) -> list[Token]:
    """The first takes the white space of the token, with these flags, that they replace."""
    first = [(text, span, own & PAINTED | flags & SPACED) for text, span, own in tokens[:1]]
    return first + tokens[1:]


def _asks(output: list[Token]) -> bool:
    """Whether the next token is the operand of `defined`."""
    last = [token[0] for token in output[-2:]]
    return last[-1:] == ["defined"] or last == ["defined", "("]


def _arguments(macro: Macro, call: list[Token], span: Span) -> dict[str, list[Token]]:
    names = macro.parameters or ()
    values: list[list[Token]] = [[]]
    depth = 0
    for token in call[1:-1]:
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == "," and not depth and not (macro.variadic and len(values) == len(names)):
            values.append([])
        else:
            values[-1].append(token)
    if macro.variadic and len(values) == len(names) - 1:
        values.append([])
    if len(values) != len(names) and (names or values != [[]]):
        amount = "many" if len(values) > len(names) else "few"
        raise error(span, f"too {amount} arguments for macro '{macro.name}'")
    return dict(zip(names, values, strict=False))
