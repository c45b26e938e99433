"""The C preprocessor, as DXC runs it.

What an `#include` produced is remembered under the state of the macros before it, so an edit
reruns only the files that it touched and those that include them.
"""

import posixpath
import re
import threading
from dataclasses import field
from typing import NamedTuple

from cachetools import LRUCache
from msgspec.structs import replace

from hlsl.classes import dataclass
from hlsl.diagnostics import CompileError, Diagnostic, Severity, error
from hlsl.flags import is_fxc_profile
from hlsl.options import Options
from hlsl.sources import Sources, normalize
from hlsl.span import Span
from hlsl.syntax.conditions import evaluate_condition
from hlsl.syntax.macros import Expander, Macro, parse_definition
from hlsl.syntax.predefined import names_stage_macro, predefined
from hlsl.syntax.tokens import Chunk, Token, chunks, is_name, spell, tokenize
from hlsl.syntax.transcript import LineMark, Transcript

MAX_INCLUDE_DEPTH = 64
MAX_INCLUDES = 10_000
MAX_TOKENS = 4_000_000
MAX_LINE = 1_000_000
PACK_MATRIX = "#pragma pack_matrix"  # Passed on as one token, with the order appended.

_DIRECTIVE_NAME = re.compile(r"[^#]*#\s*(\w*)")
_QUERIES = {"__has_include", "__has_feature", "__has_extension", "__has_attribute", "__has_builtin"}


class _Lookup(NamedTuple):
    """One search for a file, and what it found."""

    name: str
    folders: tuple[str, ...]
    path: str | None
    text: str
    problem: str = ""  # Why a file that is there cannot be read.


@dataclass(frozen=True, slots=True)
class _Saved:
    """What `#pragma push_macro` keeps for one name."""

    macro: Macro | None
    earlier: "_Saved | None"


class _Included(NamedTuple):
    """All that including a file did."""

    lookups: list[_Lookup]
    tokens: list[Token]
    marks: list[LineMark]
    diagnostics: list[Diagnostic]
    macros: dict[str, Macro]
    once: frozenset[str]
    pushed: dict[str, _Saved | None]
    state: int
    counter: int


@dataclass
class _Branch:
    span: Span
    live: bool
    settled: bool  # No later branch can be live.
    saw_else: bool = False


@dataclass
class _File:
    path: str
    folders: tuple[str, ...]  # Its own folder, then those of the files that include it.
    depth: int
    shown_as: str  # With `shift`, set by #line.
    shift: int = 0
    unshown_shift: int = 0  # One that only __LINE__ sees.
    branches: list[_Branch] = field(default_factory=list)
    open_call: list[Token] = field(default_factory=list)

    @property
    def live(self) -> bool:
        return not self.branches or self.branches[-1].live


_included: LRUCache[object, _Included] = LRUCache(256)
_transcripts: LRUCache[tuple[str, Options], tuple[list[_Lookup], Transcript]] = LRUCache(24)
_caching = threading.Lock()


def run_preprocessor(path: str, sources: Sources, options: Options) -> Transcript:
    """Errors are left in the diagnostics. Entry points share a transcript where they can."""
    for relevant in (_without_stage(options), replace(options, entry="")):
        with _caching:
            known = _transcripts.get((path, relevant))
        if known and _are_current(known[0], sources):
            return known[1]
    preprocessor = _Preprocessor(sources, options)
    out = preprocessor.out
    try:
        preprocessor.run(path)
    except CompileError as failure:
        out.diagnostics += failure.diagnostics
    out.files = {found.path: found.text for found in preprocessor.lookups if found.path is not None}
    out.macros = preprocessor.expander.macros
    asks_stage = any(map(names_stage_macro, (*out.files.values(), *options.defines)))
    out.options = replace(options, entry="") if asks_stage else _without_stage(options)
    with _caching:
        _transcripts[path, out.options] = preprocessor.lookups, out
    return out


def _without_stage(options: Options) -> Options:
    """FXC's profiles stay, since `register(ps, t0)` depends on them."""
    profile = options.profile if is_fxc_profile(options.profile) else ""
    return replace(options, entry="", profile=profile)


def _search(sources: Sources, name: str, folders: tuple[str, ...]) -> _Lookup:
    path = sources.resolve(name, folders)
    try:
        return _Lookup(name, folders, path, "" if path is None else sources.read(path))
    except OSError as failure:
        return _Lookup(name, folders, None, "", f"cannot read '{name}': {failure.strerror}")


def _are_current(lookups: list[_Lookup], sources: Sources) -> bool:
    return all(_search(sources, *lookup[:2]) == lookup for lookup in lookups)


class _Preprocessor:
    def __init__(self, sources: Sources, options: Options) -> None:
        self.sources = sources
        self.options = options
        self.out = Transcript()
        self.expander = Expander(options.legacy_macros)
        self.lookups: list[_Lookup] = []
        self.once: frozenset[str] = frozenset()
        self.pushed: dict[str, _Saved | None] = {}
        # A digest of every directive so far that changed those two or the macros.
        self.state = hash((options.legacy_macros, options.includes, options.real_lines))

    def run(self, path: str) -> None:
        for definition in (*predefined(self.options), *self.options.defines):
            name, equals, value = definition.partition("=")
            text = f"{name} {value if equals else 1}"
            self._define(tokenize(text, "<command line>", 1), Span("<command line>", 1, 1), text)
        main = self._look_up(path, ("",))
        if main.path is None:
            raise error(Span(path, 0, 0, 0), main.problem or "no such file")
        self.out.main = main.path
        self._read(main.path, main.text, (), 0)

    def _look_up(self, name: str, folders: tuple[str, ...]) -> _Lookup:
        self.lookups.append(_search(self.sources, name, folders))
        return self.lookups[-1]

    def _read(self, path: str, text: str, outer: tuple[str, ...], depth: int) -> None:
        folders = tuple(dict.fromkeys((posixpath.dirname(normalize(path)), *outer)))
        file = _File(path, folders, depth, path)
        for chunk in chunks(text, path):
            self.expander.line_shift = file.unshown_shift
            if chunk.is_directive:
                self._directive(file, chunk)
            elif file.live:
                tokens = tokenize(chunk.text, file.shown_as, chunk.line + file.shift)
                call_so_far = (*file.open_call, *tokens) if file.open_call else tokens
                file.open_call = self.expander.expand_into(self.out.tokens, call_so_far)
        self.expander.expand(file.open_call)
        if file.branches:
            raise error(file.branches[-1].span, "unterminated conditional directive")

    def _directive(self, file: _File, chunk: Chunk) -> None:
        match = _DIRECTIVE_NAME.match(chunk.text)
        name = match[1] if match else ""
        is_conditional = name in ("if", "ifdef", "ifndef", "elif", "else", "endif")
        if not (file.live or is_conditional):
            return
        tokens = tokenize(chunk.text, file.shown_as, chunk.line + file.shift)
        if len(tokens) < 2:
            return
        span, rest = tokens[1][1], tokens[2:]
        if is_conditional:
            self._conditional(file, name, rest, span)
        elif name == "define":
            self._define(rest, span, chunk.text)
        elif name == "undef":
            self.expander.macros.pop(_macro_name(rest, span), None)
            self.state = hash((self.state, chunk.text))
        elif name == "include":
            self._include(file, list(rest), span)
        elif name == "line" or name.isdigit():
            self._line(file, chunk, rest if name == "line" else tokens[1:], span)
        elif name == "pragma":
            self._pragma(file, rest, span)
        elif name in ("error", "warning"):
            self.out.diagnostics.append(Diagnostic(Severity(name), span, spell(rest) or f"#{name}"))
        else:
            raise error(span, f"invalid preprocessing directive '#{tokens[1][0]}'")

    def _define(self, tokens: tuple[Token, ...], span: Span, text: str) -> None:
        name = _macro_name(tokens, span)
        self.expander.macros[name] = parse_definition(tokens)
        self.state = hash((self.state, text))

    def _conditional(self, file: _File, name: str, rest: tuple[Token, ...], span: Span) -> None:
        if name.startswith("if"):
            file.branches.append(_Branch(span, live=False, settled=not file.live))
        elif not file.branches:
            raise error(span, f"#{name} without #if")
        branch = file.branches[-1]
        if name == "endif":
            file.branches.pop()
        elif branch.saw_else:
            raise error(span, f"#{name} after #else")
        else:
            branch.live = not branch.settled and self._holds(file, name, rest, span)
            branch.settled |= branch.live
            branch.saw_else = name == "else"

    def _holds(self, file: _File, name: str, rest: tuple[Token, ...], span: Span) -> bool:
        if name in ("ifdef", "ifndef"):
            return self._is_defined(_macro_name(rest, span)) == (name == "ifdef")
        if name == "else":
            return True
        expanded = self.expander.expand_condition(self._answer_queries(file, list(rest)))
        return evaluate_condition(self._answer_queries(file, expanded), span)

    def _is_defined(self, name: str) -> bool:
        return name in self.expander.macros or name in _QUERIES

    def _answer_queries(self, file: _File, tokens: list[Token]) -> list[Token]:
        """Replaces `defined` and `__has_include` and the like with their values."""
        result, index = [], 0
        texts = [token[0] for token in tokens]
        while index < len(tokens):
            text, span, flags = tokens[index]
            index += 1
            if text == "defined" or (text in _QUERIES and text not in self.expander.macros):
                if texts[index : index + 1] == ["("] and ")" in texts[index:]:
                    end = texts.index(")", index)
                    operand, index = tokens[index + 1 : end], end + 1
                else:
                    operand, index = tokens[index : index + 1], index + 1
                if text == "__has_include":
                    holds = self._find_header(file, operand, span).path is not None
                elif text == "__has_feature":
                    holds = [token[0] for token in operand] == ["hlsl_vk_buffer_pointer"]
                else:
                    holds = text == "defined" and self._is_defined(_macro_name(operand, span))
                text = str(int(holds))
            result.append((text, span, flags))
        return result

    def _find_header(self, file: _File, tokens: list[Token], span: Span) -> _Lookup:
        if tokens and is_name(tokens[0][0]):
            tokens = self.expander.expand(tokens)
        match = re.match(r'"([^"]+)"|<([^>]+)>', spell(tokens))
        if match is None:
            raise error(span, 'expected "FILENAME" or <FILENAME>')
        near, far = file.folders, self.options.includes
        folders = (*near, *far, "") if match[1] else (*far, *near, "")
        return self._look_up(match[1] or match[2], folders)

    def _include(self, file: _File, tokens: list[Token], span: Span) -> None:
        name, _, path, text, problem = self._find_header(file, tokens, span)
        if path is None:
            raise error(tokens[0][1], problem or f"'{name}' file not found")
        if path in self.once:
            return
        if file.depth >= MAX_INCLUDE_DEPTH:
            raise error(span, f"#include is nested more than {MAX_INCLUDE_DEPTH} deep")
        if len(self.lookups) > MAX_INCLUDES or len(self.out.tokens) > MAX_TOKENS:
            limits = f"{MAX_INCLUDES:,} includes or {MAX_TOKENS:,} tokens"
            raise error(span, f"the shader has more than {limits}")
        key = (path, text, file.folders, self.state, self.expander.counter)
        with _caching:
            known = _included.get(key)
        if known and _are_current(known.lookups, self.sources):
            self._replay(known)
        else:
            recorded = self._record(path, text, file)
            with _caching:
                _included[key] = recorded

    def _record(self, path: str, text: str, includer: _File) -> _Included:
        out, expander = self.out, self.expander
        starts = len(self.lookups), len(out.tokens), len(out.marks), len(out.diagnostics)
        self._read(path, text, includer.folders, includer.depth + 1)
        return _Included(
            self.lookups[starts[0] :],
            out.tokens[starts[1] :],
            out.marks[starts[2] :],
            out.diagnostics[starts[3] :],
            dict(expander.macros),
            self.once,
            dict(self.pushed),
            self.state,
            expander.counter,
        )

    def _replay(self, known: _Included) -> None:
        self.lookups += known.lookups
        self.out.tokens += known.tokens
        self.out.marks += known.marks
        self.out.diagnostics += known.diagnostics
        self.expander.macros, self.pushed = dict(known.macros), dict(known.pushed)
        self.once, self.state, self.expander.counter = known.once, known.state, known.counter

    def _line(self, file: _File, chunk: Chunk, tokens: tuple[Token, ...], span: Span) -> None:
        match = re.match(r'(\d{1,10})\b\s*(?:"([^"]*)")?', spell(self.expander.expand(tokens)))
        if match is None or int(match[1]) > MAX_LINE:
            raise error(span, f"#line needs a line number of at most {MAX_LINE:,}")
        if match[2]:
            name = normalize(match[2])
            missing = file.path if self.options.real_lines else name
            file.shown_as = self._look_up(name, (*file.folders, "")).path or missing
        following = chunk.line + chunk.text.count("\r") + 1
        shift = int(match[1]) - following
        stays = self.options.real_lines and file.shown_as == file.path
        file.shift, file.unshown_shift = (0, shift) if stays else (shift, 0)
        self.out.marks.append(LineMark(file.path, following, file.shown_as, following + file.shift))

    def _pragma(self, file: _File, tokens: tuple[Token, ...], span: Span) -> None:
        name = tokens[0][0] if tokens else ""
        if name == "once":
            self.once |= {file.path}
            self.state = hash((self.state, file.path))
        elif match := re.fullmatch(r'(push|pop)_macro\("(\w+)"\)', spell(tokens).replace(" ", "")):
            (self._push_macro if match[1] == "push" else self._pop_macro)(match[2])
            self.state = hash((self.state, match[0]))
        elif name == "pack_matrix":
            order = spell(self.expander.expand(tokens[1:])).replace(" ", "").lower()
            if order in ("(row_major)", "(column_major)"):
                self.out.tokens.append((PACK_MATRIX + order, span, 0))

    def _push_macro(self, name: str) -> None:
        self.pushed[name] = _Saved(self.expander.macros.get(name), self.pushed.get(name))

    def _pop_macro(self, name: str) -> None:
        if saved := self.pushed.get(name):
            self.pushed[name] = saved.earlier
            self.expander.macros.pop(name, None)
            if saved.macro:
                self.expander.macros[name] = saved.macro


def _macro_name(tokens: tuple[Token, ...] | list[Token], span: Span) -> str:
    if not tokens or not is_name(tokens[0][0]):
        raise error(tokens[0][1] if tokens else span, "expected a macro name")
    return tokens[0][0]
