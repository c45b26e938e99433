"""Which of an entry point's outputs transform feedback captures, and where it puts them."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hlsl.bytecode.errors import reading
from hlsl.bytecode.spirv.declarations import Declarations
from hlsl.bytecode.spirv.expressions.definitions import Definitions
from hlsl.bytecode.spirv.expressions.types import Array, Numeric, Pointer, Struct, Type, expect
from hlsl.bytecode.spirv.grammar import BUILT_INS
from hlsl.bytecode.spirv.module import Decorations, Module
from hlsl.bytecode.spirv.reflection import uses_feedback
from hlsl.bytecode.spirv.stages.interface import MAX_LOCATIONS, SEMANTICS

_BUFFERS = 4
_INHERITED = ("XfbBuffer", "XfbStride", "Stream")


class Captured(NamedTuple):
    """One row of the signature, as the lifter makes it."""

    semantic: str  # Empty where `number` is a location.
    number: int
    components: int
    buffer: int
    offset: int
    component: int
    stream: int


class Feedback(NamedTuple):
    outputs: list[Captured]
    strides: tuple[int, ...]


def transform_feedback(whole: Module, specialized: bytes) -> Feedback | None:
    """`specialized` is the module with one entry point."""
    with reading("the SPIR-V module"):
        if not uses_feedback(whole):
            return None
        module = Module(specialized)
        declarations = Declarations(module, Definitions(()))
        linked = module.all("EntryPoint")[0].after_text(2)
        outputs, strides = list[Captured](), [0] * _BUFFERS
        for item in (item for item in module.all("Variable") if item.operands[1] in linked):
            pointer = expect(declarations.type(item.operands[0]), Pointer)
            marks = module.decorations(item.operands[1])
            for type_, own in (
                _members(pointer.pointee, marks) if pointer.storage == "Output" else ()
            ):
                if "Offset" in own and own.get("XfbBuffer", _BUFFERS) < _BUFFERS:
                    strides[own["XfbBuffer"]] = own.get("XfbStride", 0)
                    outputs += _captured(type_, own)
        return Feedback(outputs, tuple(strides)) if outputs else None


def _members(type_: Type, marks: Decorations) -> Iterator[tuple[Type, Decorations]]:
    """Those of a block, or else the variable itself."""
    if not (isinstance(type_, Struct) and "Block" in type_.decorations):
        yield type_, marks
        return
    location, shared = marks.get("Location", 0), {n: marks[n] for n in _INHERITED if n in marks}
    for member in type_.members:
        own = shared | {"Location": location} | member.decorations
        location = own["Location"] + len(_rows(member.type))
        yield member.type, own


def _captured(type_: Type, marks: Decorations) -> Iterator[Captured]:
    name = BUILT_INS.get(marks.get("BuiltIn", -1), "")
    semantic = SEMANTICS.get(name, name and f"SV_{name}").upper()  # As for PointSize.
    offset, first = marks["Offset"], 0 if name else marks.get("Location", 0)
    for number, words in enumerate(_rows(type_), first):
        where = marks["XfbBuffer"], offset, marks.get("Component", 0), marks.get("Stream", 0)
        yield Captured(semantic, number, words, *where)
        offset += 4 * words


def _rows(type_: Type) -> list[int]:
    """The words in each location that it takes."""
    if isinstance(type_, Struct):
        rows = (words for member in type_.members for words in _rows(member.type))
        return list(islice(rows, MAX_LOCATIONS))
    if isinstance(type_, Array):
        return (_rows(type_.element) * min(type_.count, MAX_LOCATIONS))[:MAX_LOCATIONS]
    numeric = expect(type_, Numeric)
    words = numeric.width * (2 if numeric.bits == 64 else 1)
    return ([4, words - 4] if words > 4 else [words]) * (numeric.columns or 1)
