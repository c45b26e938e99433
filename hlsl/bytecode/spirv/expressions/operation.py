"""An instruction that has a result, as the functions that translate it see it."""

from collections.abc import Callable

import msgspec

from hlsl.bytecode.spirv.expressions import helpers
from hlsl.bytecode.spirv.expressions.definitions import Definitions
from hlsl.bytecode.spirv.expressions.types import Numeric, Type, expect
from hlsl.bytecode.spirv.expressions.values import Value, call
from hlsl.bytecode.spirv.module import Decorations, Words


class Operation(msgspec.Struct, frozen=True):
    type: Type  # Of its result.
    words: Words  # Those after the result.
    decorations: Decorations
    definitions: Definitions
    lookup: Callable[[int], Value]

    @property
    def numeric(self) -> Numeric:
        return expect(self.type, Numeric)

    @property
    def values(self) -> list[Value]:
        return [self.lookup(word) for word in self.words]

    def __getitem__(self, position: int) -> Value:
        return self.lookup(self.words[position])

    def helper(self, type_: Type, name: str, *arguments: Value) -> Value:
        """Calls it, defined for the type of its first argument."""
        helpers.define(self.definitions, name, arguments[0].numeric)
        return call(type_, name, *arguments)


Translator = Callable[[Operation], Value]
