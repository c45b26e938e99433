"""Textures and typed buffers: calling their access routines, and their texels as places."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from hlsl.abi import Access, Method
from hlsl.check.builtins import COORDINATES
from hlsl.check.types import UINT, Resource
from hlsl.classes import dataclass
from hlsl.ir.debug_info import TextureAccess, Use
from hlsl.ir.nodes import Value
from hlsl.ir.types import F32, I32, U32, Signature
from hlsl.lower.context import Context
from hlsl.lower.places import Atomic, Place
from hlsl.lower.scalars import (
    IR_TYPE,
    Kinds,
    Leaves,
    join_words,
    kinds_of,
    split_words,
    truncated_half,
)
from hlsl.reflection import RegisterClass, Scalar, Shape

_CUBES = (Shape.TEXTURE_CUBE, Shape.TEXTURE_CUBE_ARRAY)
_USES = {Method.STORE: Use.WRITE, Method.ADDRESS: Use.ATOMIC}


@cache
def _signature(access: Access) -> Signature:
    return access.signature


@dataclass(slots=True)
class Texture:
    name: str
    type: Resource
    handle: Value

    def access(self, method: Method) -> Access:
        coordinates, axes = COORDINATES[self.type.shape]
        return Access(method, axes, coordinates > axes, self.type.shape in _CUBES)

    def call(
        self,
        context: Context,
        spelled: str,
        access: Access,
        operands: Sequence[Value],
        sampler: Value | None = None,
    ) -> Leaves:
        b, signature = context.b, _signature(access)

        def run(view: Value, sampler: Value) -> Sequence[Value]:
            key = context.routine_key(access, view, sampler)
            return b.call(key, signature, context.descriptors, view, sampler, *operands)

        handles = [self.handle, b.constant(U32, 0) if sampler is None else sampler]
        results = context.for_distinct(handles, [port.type for port in signature.results], run)
        use = _USES.get(access.method, Use.READ)
        writable = self.type.register_class is RegisterClass.UAV
        mark = TextureAccess(self.name, spelled, access, use, writable)
        context.mark(mark, *handles, *operands, *results)
        if access.method is not Method.SIZE:
            at = operands[: access.dimensions + access.arrayed]
            context.note_access(self.handle, self.type, at, 1, use is not Use.READ)
        return results


def from_words(words: Sequence[Value], kinds: Kinds) -> Leaves:
    """A texel as the shader's type. A 64-bit component takes two channels."""
    remaining = iter([*words, *[words[0].builder.constant(U32, 0)] * 2 * len(kinds)])
    return [_component(remaining, kind) for kind in kinds]


def _component(words: Iterator[Value], kind: Scalar) -> Value:
    type_, word = IR_TYPE[kind], next(words)
    if type_.size == 8:
        return join_words(word, next(words)).bitcast(type_)
    if kind is Scalar.HALF:
        return word.builder.half_to_float(truncated_half(word.bitcast(F32)))
    return word.bitcast(F32) if type_.is_float else word.to(type_)


def _to_words(values: Leaves) -> Leaves:
    """The channels that the type lacks repeat its first, as DXC has them do."""
    words: Leaves = []
    for x in values:
        if x.type.size == 8:
            words += split_words(x)
        else:
            words.append(x.bitcast(U32) if x.type.is_float else x.to(U32))
    return (words + words[:1] * 3)[:4]


@dataclass(slots=True)
class Texel(Place):
    texture: Texture
    coordinates: Leaves
    level: Value  # Or the sample.
    spelled: str = "[]"
    leaves: Sequence[int] | None = None

    @property
    def _kinds(self) -> Kinds:
        return kinds_of(self.texture.type.element or UINT)

    def _call(self, context: Context, method: Method, *rest: Value) -> Leaves:
        operands = [*(x.to(I32) for x in self.coordinates), *rest]
        return self.texture.call(context, self.spelled, self.texture.access(method), operands)

    def _load(self, context: Context) -> Leaves:
        return from_words(self._call(context, Method.LOAD, self.level.to(U32)), self._kinds)

    def read(self, context: Context, kinds: Kinds) -> Leaves:
        texel = self._load(context)
        return texel if self.leaves is None else [texel[leaf] for leaf in self.leaves]

    def write(self, context: Context, kinds: Kinds, values: Leaves) -> None:
        if self.leaves is not None:
            changed = dict(zip(self.leaves, values, strict=True))
            whole = len(changed) == len(self._kinds)
            old = values if whole else self._load(context)
            values = [changed.get(leaf, value) for leaf, value in enumerate(old)]
        with context.without_helpers():
            self._call(context, Method.STORE, self.level.to(U32), *_to_words(values))

    def update(self, context: Context, kind: Scalar, operation: Atomic) -> Value:
        [offset] = self._call(context, Method.ADDRESS)

        def operate(handle: Value) -> Leaves:
            return [operation(context.b.buffer(context.descriptor(handle)["buffer"]), offset)]

        return context.for_distinct([self.texture.handle], [IR_TYPE[kind]], operate)[0]

    def pick(self, leaves: Sequence[int]) -> Place:
        picked = leaves if self.leaves is None else [self.leaves[leaf] for leaf in leaves]
        return replace(self, leaves=picked)

    @property
    def writable(self) -> bool:
        return self.texture.type.register_class is RegisterClass.UAV
