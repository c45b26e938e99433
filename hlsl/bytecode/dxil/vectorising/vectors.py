"""Rebuilds the vectors that DXC took apart, as a superword vectoriser does.

It works on runs of definitions, with the statement that ends each. No variable changes within a
run, so its definitions can be moved and joined. Those with one use are folded into it. Those that
do the same to the lanes of the same vectors, or that are used together as a vector, become one.
Last, what has grown too long for a step of the debugger is taken apart again.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from hlsl.bytecode.dxil.vectorising.packing import BY_LANE, CONSTRUCTOR, LANE, Packer, is_number
from hlsl.bytecode.dxil.vectorising.terms import VARIABLE, Term, call, parse
from hlsl.bytecode.writer.expressions import LANES
from hlsl.bytecode.writer.primitives import MESH_ARRAYS
from hlsl.classes import dataclass

_MAX_FOLDED = 320  # Characters of an expression while idioms are looked for.
_MAX_SHOWN = 100
_LOOKAHEAD = 16  # Definitions that are searched for the next lane of a vector.
_MOVABLE = BY_LANE | {"dot", "mul", "normalize", "length", "select", "and", "or", "uint", "int"}
_NEVER_READ = ("output.", *MESH_ARRAYS)
_DEFINITION = re.compile(r"(\w+) (_\d+) = (.*);")
_ASSIGNMENT = re.compile(r"((?!if )[^=]+) = (.*);")
_BRANCH = re.compile(r"(if \()(.*)(\)(?: \w+;)?)")


@dataclass(eq=False)
class _Line:
    before: str = ""
    term: Term | None = None
    after: str = ""
    target: str = ""  # What it assigns to.
    type: str = ""  # Only of a definition.

    def __str__(self) -> str:
        start = f"{self.type} {self.target} = ".lstrip() if self.target else self.before
        return f"{start}{self.term or ''}{self.after}"


def vectorised(
    lines: list[str], variables: dict[str, str], declarations: str, callees: Collection[str] = ()
) -> list[str]:
    """`variables` has each one's type, and is kept up to date. `declarations` are the shader's.
    A call to one of `callees` may change what it is given, or a global."""
    rebuilder = _Rebuilder(variables, Packer(variables, declarations))
    return rebuilder.rebuilt(list(map(_parsed, lines)), callees)


def _parsed(line: str) -> _Line:
    if (found := _DEFINITION.fullmatch(line)) and (term := parse(found[3])):
        return _Line("", term, ";", found[2], found[1])
    if not found and (found := _ASSIGNMENT.fullmatch(line)) and (term := parse(found[2])):
        return _Line("", term, ";", found[1])
    if (found := _BRANCH.fullmatch(line)) and (term := parse(found[2])):
        return _Line(found[1], term, found[3])
    return _Line(line)


class _Rebuilder:
    def __init__(self, variables: dict[str, str], packer: Packer) -> None:
        self._variables = variables
        self._packer = packer
        self._lanes: dict[str, str] = {}  # What each scalar that joined a vector is now called.
        self._runs: list[list[_Line]] = [[]]

    def rebuilt(self, lines: list[_Line], callees: Collection[str]) -> list[str]:
        self._join_phis(lines)
        for line in self._with_whole_stores(lines):
            self._runs[-1].append(line)
            is_store = not line.type and not line.target.startswith(_NEVER_READ)
            if is_store or (line.term and line.term.head in callees):
                self._runs.append([])
        self._fold(only_floats=True)
        gathered = {
            term.operands[0].head: [each.head for each in term.operands]
            for line in self._lines()
            for term in (line.term.walk() if line.term else ())
            if CONSTRUCTOR.fullmatch(term.head)
            and len(set(term.operands)) == len(term.operands) > 1
        }
        for run in self._runs:
            self._join(run, gathered)
        for _ in range(2):  # Folding can bring the parts of an idiom together, and the reverse.
            for line in self._lines():
                self._rename(line)
                line.term = line.term and line.term.rewritten(self._packer.simplified)
            self._fold(only_floats=False)
        return self._renumbered([str(part) for line in self._lines() for part in self._split(line)])

    def _lines(self) -> Iterator[_Line]:
        return (line for run in self._runs for line in run)

    def _new_variable(self, width: int) -> tuple[str, str]:
        name = f"_{len(self._variables) + 1}"
        self._variables[name] = f"float{width}" if width > 1 else "float"
        return name, self._variables[name]

    def _new_vector(self, scalars: Sequence[str]) -> tuple[str, str]:
        name, type_ = self._new_variable(len(scalars))
        self._lanes |= {scalar: f"{name}.{LANES[n]}" for n, scalar in enumerate(scalars)}
        return name, type_

    def _rename(self, line: _Line) -> None:
        def renamed(text: str) -> str:
            return VARIABLE.sub(lambda match: self._lanes.get(match[0], match[0]), text)

        line.before, line.target = renamed(line.before), renamed(line.target)
        line.term = line.term and line.term.rewritten(lambda t: t._replace(head=renamed(t.head)))

    def _join_phis(self, lines: list[_Line]) -> None:
        """Those that are assigned one after another, from the same operation."""
        made_by = {line.target: line.term.head for line in lines if line.type and line.term}

        def likeness(line: _Line) -> str | None:
            if line.type or not line.term or self._variables.get(line.target) != "float":
                return None
            head = made_by.get(line.term.head, line.term.head)
            return None if is_number(line.term) else LANE.sub(r"\1", head)

        for like, group in groupby(lines, likeness):
            names = list(dict.fromkeys(line.target for line in group))
            if like and 2 <= len(names) <= len(LANES) and self._lanes.keys().isdisjoint(names):
                self._new_vector(names)
        for line in lines:
            self._rename(line)

    def _with_whole_stores(self, lines: list[_Line]) -> Iterator[_Line]:
        def vector_of(line: _Line) -> str | None:
            lane = LANE.fullmatch(line.target)
            is_float = lane and self._packer.type_of(lane[1]).startswith("float")
            return lane[1] if lane and is_float else None

        for vector, group in groupby(lines, vector_of):
            stores = list(group)
            terms = [line.term for line in stores if line.term]
            target = vector and self._packer.packed([Term(line.target) for line in stores])
            reads_earlier = any(
                earlier.target in str(term)
                for n, term in enumerate(terms)
                for earlier in stores[:n]
            )
            if (
                target
                and len({line.target for line in stores}) == len(stores) > 1
                and not reads_earlier
            ):
                yield _Line("", call(f"float{len(terms)}", *terms), ";", target.head)
            else:
                yield from stores

    def _fold(self, only_floats: bool) -> None:
        uses = Counter(VARIABLE.findall("\n".join(map(str, self._lines()))))
        for run in self._runs:
            waiting: dict[str, _Line] = {}
            folded: set[_Line] = set()
            for line in run:
                for leaf in list(line.term.walk()) if line.term else ():
                    if (source := waiting.get(leaf.head)) and source.term and line.term:
                        is_float = source.type.startswith("float")
                        whole = _substituted(line.term, leaf, source.term)
                        is_short = len(str(source.term if is_float else whole)) <= (
                            _MAX_FOLDED if is_float else _MAX_SHOWN
                        )
                        if is_short:
                            line.term = whole
                            folded.add(waiting.pop(leaf.head))
                is_wanted = line.type == "float" if only_floats else line.type
                if is_wanted and line.term and uses[line.target] == 2 and _is_movable(line.term):
                    waiting[line.target] = line
            run[:] = [line for line in run if line not in folded]

    def _join(self, run: list[_Line], gathered: dict[str, list[str]]) -> None:
        for position, first in enumerate(run):
            self._rename(first)
            if first.type != "float" or not first.term or not _is_movable(first.term):
                continue
            free = self._free_to_move(run[position : position + _LOOKAHEAD])
            names = gathered.get(first.target, [])
            if not (names and free.keys() >= set(names)):
                names = [first.target]
                for name, term in free.items():
                    terms = [free[each] for each in names]
                    if (
                        len(names) < len(LANES)
                        and term not in terms
                        and self._packer.packed([*terms, term])
                    ):
                        names.append(name)
            if len(names) > 1:
                first.term = self._packer.constructed([free[name] for name in names])
                first.target, first.type = self._new_vector(names)
                rest = run[position + 1 :]
                run[position + 1 :] = [
                    each for each in rest if not each.type or each.target not in names
                ]

    def _free_to_move(self, lines: list[_Line]) -> dict[str, Term]:
        """The floats that could be defined where the first of these lines is."""
        free: dict[str, Term] = {}
        passed: set[str] = set()
        for line in lines:
            self._rename(line)
            term = line.term
            if (
                line.type == "float"
                and term
                and _is_movable(term)
                and passed.isdisjoint(term.variables)
            ):
                free[line.target] = term
            passed.add(line.target)
        return free

    def _split(self, line: _Line) -> Iterator[_Line]:
        """Gives its longest parts lines of their own, until it is short enough."""
        while line.term and len(str(line.term)) > _MAX_SHOWN:
            parts = (term for term in line.term.walk() if term is not line.term)
            fitting = [
                term
                for term in parts
                if len(str(term)) <= _MAX_SHOWN and self._is_float_arithmetic(term)
            ]
            if not fitting:
                break
            part = max(fitting, key=lambda term: len(str(term)))
            name, type_ = self._new_variable(self._packer.width(part))
            yield _Line("", part, ";", name, type_)
            line.term = _substituted(line.term, part, Term(name))
        yield line

    def _is_float_arithmetic(self, term: Term) -> bool:
        def is_float(each: Term) -> bool:
            if each.head in BY_LANE:
                return any(map(is_float, each.operands))
            name = each.head if self._packer.type_of(each.head) else each.head.rpartition(".")[0]
            return each.is_call or self._packer.type_of(name).startswith("float")

        return (
            term.head in BY_LANE
            and _is_movable(term)
            and self._packer.width(term) > 0
            and is_float(term)
        )

    def _renumbered(self, lines: list[str]) -> list[str]:
        order = dict.fromkeys(VARIABLE.findall("\n".join(lines)))
        names = {old: f"_{number}" for number, old in enumerate(order, 1)}
        types = {new: self._variables[old] for old, new in names.items()}
        self._variables.clear()
        self._variables.update(types)
        return [VARIABLE.sub(lambda match: names[match[0]], line) for line in lines]


def _substituted(term: Term, old: Term, new: Term) -> Term:
    return term.rewritten(lambda each: new if each == old else each)


def _is_movable(term: Term) -> bool:
    """It has no effect, and does not read memory or other lanes."""
    return all(
        (each.head in _MOVABLE or CONSTRUCTOR.fullmatch(each.head))
        if each.is_call
        else "[" not in each.head
        for each in term.walk()
    )
