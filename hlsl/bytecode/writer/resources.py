"""The resources of a lifted shader: their declarations, and how their contents are named."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.writer.constants import MAX_ROWS, ROW_BYTES, Member
from hlsl.bytecode.writer.expressions import LANES, Component, type_name
from hlsl.classes import dataclass
from hlsl.reflection import RegisterClass, Shape


class Geometry(NamedTuple):
    type: str
    axes: int = 1  # Of offsets and gradients.
    coordinates: int = 1  # With the array slice.
    sizes: int = 1  # How many numbers GetDimensions gives, apart from mips or samples.


GEOMETRIES = {
    Shape.BUFFER: Geometry("Buffer"),
    Shape.TEXTURE_1D: Geometry("Texture1D"),
    Shape.TEXTURE_1D_ARRAY: Geometry("Texture1DArray", 1, 2, 2),
    Shape.TEXTURE_2D: Geometry("Texture2D", 2, 2, 2),
    Shape.TEXTURE_2D_ARRAY: Geometry("Texture2DArray", 2, 3, 3),
    Shape.TEXTURE_2D_MS: Geometry("Texture2DMS", 2, 2, 2),
    Shape.TEXTURE_2D_MS_ARRAY: Geometry("Texture2DMSArray", 2, 3, 3),
    Shape.TEXTURE_3D: Geometry("Texture3D", 3, 3, 3),
    Shape.TEXTURE_CUBE: Geometry("TextureCube", 3, 3, 2),
    Shape.TEXTURE_CUBE_ARRAY: Geometry("TextureCubeArray", 3, 4, 3),
    Shape.RAW: Geometry("ByteAddressBuffer"),
    Shape.STRUCTURED: Geometry("StructuredBuffer", sizes=2),
    Shape.SAMPLER: Geometry("SamplerState"),
    Shape.COMPARISON_SAMPLER: Geometry("SamplerComparisonState"),
    Shape.CONSTANTS: Geometry("ConstantBuffer"),
    Shape.ACCELERATION_STRUCTURE: Geometry("RaytracingAccelerationStructure"),
}
MULTISAMPLED = (Shape.TEXTURE_2D_MS, Shape.TEXTURE_2D_MS_ARRAY)
CUBES = (Shape.TEXTURE_CUBE, Shape.TEXTURE_CUBE_ARRAY)
CHANNELS = ("Red", "Green", "Blue", "Alpha")
DEFAULT_NAMES = {
    RegisterClass.CBV: "cb",
    RegisterClass.SRV: "srv",
    RegisterClass.UAV: "uav",
    RegisterClass.SAMPLER: "sampler",
}
_UNTYPED = (Shape.RAW, Shape.SAMPLER, Shape.COMPARISON_SAMPLER, Shape.ACCELERATION_STRUCTURE)


class Memory:
    """What may have atomic operations."""

    name: str
    scalar: str
    _ordering = ""

    def order_as(self, scalar: str) -> None:
        """HLSL takes the sign of an atomic minimum or maximum from the memory's own type."""
        if self._ordering not in ("", scalar):
            raise BytecodeError(f"{self.name} has both signed and unsigned atomic comparisons")
        self.scalar = self._ordering = scalar


@dataclass(eq=False)
class Resource(Memory):
    """How it is best declared depends on how it is used, so lifters go over the code twice."""

    name: str
    register_class: RegisterClass
    shape: Shape
    register: int = 0
    space: int = 0
    count: int | None = 1  # None is unbounded.
    scalar: str = "uint"  # Of a texel, or of the words of a structure.
    components: int = 4  # Of a texel.
    size: int = 0  # In bytes, of a constant buffer or a structure.
    ordered: bool = False  # A rasterizer-ordered view.
    members: tuple[Member, ...] = ()
    indexed: bool = False  # Offsets into it are computed, so it cannot be declared with members.

    @property
    def geometry(self) -> Geometry:
        return GEOMETRIES[self.shape]

    @property
    def writable(self) -> bool:
        return self.register_class == RegisterClass.UAV

    @property
    def word_bytes(self) -> int:
        return 8 if self.scalar.endswith("64_t") else 2 if self.scalar == "uint16_t" else 4

    @property
    def type(self) -> str:
        name = ("RasterizerOrdered" if self.ordered else "RW") * self.writable + self.geometry.type
        return name if self.shape in _UNTYPED else f"{name}<{self._element}>"

    @property
    def structure(self) -> str:
        """The definition that `type` needs, if any."""
        if self.shape == Shape.STRUCTURED and self._uses_members:
            members = "".join(f"    {member.declarator};\n" for member in self.members)
            return f"struct {self._element}\n{{\n{members}}};"
        if self.shape == Shape.STRUCTURED:
            words = self.size // self.word_bytes
            return f"struct {self._element} {{ {self.scalar} words[{words}]; }};"
        if self.shape == Shape.CONSTANTS and self.count != 1:
            return f"struct {self._element} {{ float4 rows[{self._rows}]; }};"
        return ""

    @property
    def declaration(self) -> list[str]:
        space = f", space{self.space}" if self.space else ""
        binding = f"register({self.register_class}{self.register}{space})"
        if self.shape != Shape.CONSTANTS or self.count != 1:
            array = "" if self.count == 1 else f"[{self.count or ''}]"
            return [f"{self.type} {self.name}{array} : {binding};"]
        lines = [member.declaration for member in self.members]
        if not self._uses_members:
            lines = [f"float4 {self.name}_rows[{self._rows}];", *(f"// {line}" for line in lines)]
        return [f"cbuffer {self.name} : {binding}", "{", *(f"    {line}" for line in lines), "};"]

    def constant(self, handle: str, row: int | str, lane: int) -> Component | int:
        """One word of a constant buffer. What lies between members reads as 0."""
        if isinstance(row, str):
            self.indexed = True
        elif self._uses_members:
            return self._words.get(4 * row + lane, 0)
        elif row >= self._rows:
            return 0
        rows = f"{self.name}_rows" if self.count == 1 else f"{handle}.rows"
        return Component(f"{rows}[{row}]", LANES[lane], "float")

    def field(self, element: str, word: str) -> Component:
        """One word of an element of a structured buffer."""
        self.indexed |= not word.isdecimal() or int(word) >= len(self._words)
        if not self._uses_members:
            return Component(f"{element}.words[{word}]", "", self.scalar)
        member = self._words[int(word)]
        return member._replace(variable=f"{element}.{member.variable}")

    @property
    def _uses_members(self) -> bool:
        if self.shape == Shape.STRUCTURED:
            return 4 * len(self._words) == self.size and not self.indexed and self.scalar == "uint"
        return self._members_are_apart and not self.indexed and self.count == 1

    @cached_property
    def _members_are_apart(self) -> bool:
        """`register(cN)` can lay members over each other, which `packoffset` cannot."""
        pairs = pairwise(sorted(self.members, key=lambda member: member.offset))
        return bool(self.members) and all(a.offset + a.size <= b.offset for a, b in pairs)

    @property
    def _rows(self) -> int:
        return min(-(-self.size // ROW_BYTES) or MAX_ROWS, MAX_ROWS)

    @property
    def _element(self) -> str:
        if self.shape == Shape.STRUCTURED and self._uses_members:
            return f"{self.name}_Element"
        if self.shape == Shape.STRUCTURED:
            return f"Words{self.size // self.word_bytes}_{self.scalar}"
        if self.shape == Shape.CONSTANTS:
            return f"Rows{self._rows}"
        return type_name(self.scalar, self.components)

    @cached_property
    def _words(self) -> dict[int, Component]:
        words = [word for member in self.members for word in member.words()]
        if self.shape == Shape.STRUCTURED:  # A structure has no gaps.
            return {number: part for number, (_, part) in enumerate(words)}
        return dict(words)
