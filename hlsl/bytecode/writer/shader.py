"""A lifted shader's text, put together from its declarations and its statements."""

import re
from collections.abc import Iterable, Iterator, Sequence

from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.writer import helpers
from hlsl.bytecode.writer.constants import Member
from hlsl.bytecode.writer.expressions import LANES, Component, type_name
from hlsl.bytecode.writer.primitives import MESH_ARRAYS, STRUCTURES, PrimitiveStage
from hlsl.bytecode.writer.resources import DEFAULT_NAMES, Resource
from hlsl.classes import dataclass
from hlsl.options import PRIMITIVE_STAGES, Stage
from hlsl.reflection import Shape

MAX_LINES = 200_000
MAX_NESTING = 100
MAX_CALL_DEPTH = 32
INTERPOLATIONS = {
    1: "nointerpolation",
    3: "centroid",
    4: "noperspective",
    5: "noperspective centroid",
    6: "sample",
    7: "noperspective sample",
}

_LINE_WIDTH = 100
_INDENT = "    "
# What lifted code calls its own variables, and the intrinsics whose names a variable could take.
_GENERATED = re.compile(
    r"[riuxg]\d+|(leave|(phase\d+_)?label|Rows)\d+|Words\d+_u?int(16_t)?|\w+_(rows|Element)|main|[iI]nput|[oO]utput"
    r"|vertices|points|[pP]atch|patch_constants|InputVertex|(stream|phase|[oO]utput)\d+|instance"
    r"|out_(vertices|primitives|indices)|Output(Vertex|Primitive)|query\d+|queries|RayDesc"
    r"|icb|next|result|as(float|int|uint|double)(16)?|dd[xy](_coarse|_fine)?|a?(sin|cos|tan)h?|(exp|log)2"
    r"|r?sqrt|abs|min|max|mad|fma|fmod|dot|rcp|frac|round|floor|ceil|trunc|saturate|select|and|or"
)


@dataclass
class Varying:
    """A member of the shader's input or output structure."""

    structure: str  # Its variable, such as "input" or "output".
    name: str
    scalar: str
    width: int
    modifiers: str = ""

    def component(self, position: int) -> Component:
        variable = f"{self.structure}.{self.name}"
        return Component(variable, LANES[position] if self.width > 1 else "", self.scalar)

    @property
    def declaration(self) -> str:
        words = (self.modifiers, type_name(self.scalar, self.width), f"{self.name} : {self.name};")
        return " ".join(filter(None, words))


class ShaderText:
    def __init__(self, description: str, stage: Stage | None = None) -> None:
        self.primitives = PrimitiveStage(stage) if stage in PRIMITIVE_STAGES and stage else None
        self.entry = "main"
        self.extra_parameters: list[str] = []  # Besides the input structure.
        self.records: list[str] = []  # The definitions of structures that variables need.
        self.attributes: list[str] = []
        self.globals: list[str] = []
        self.resources: list[Resource] = []
        self._description = description
        self._varyings: dict[tuple[str, str], Varying] = {}
        self._taken: set[str] = set(helpers.NAMES)
        self._structures: dict[str, None] = {}
        self._functions: dict[str, None] = {}

    def claim(self, wanted: str) -> str:
        """A free identifier that is as near to this name as can be."""
        return free_name(wanted, self._taken)

    def add_resource(self, resource: Resource, members: Iterable[Member] = ()) -> Resource:
        if resource.shape == Shape.STRUCTURED:
            resource.members = tuple(_as_fields(members))
        else:
            resource.members = tuple(item._replace(name=self.claim(item.name)) for item in members)
        space = f"_space{resource.space}" if resource.space else ""
        default = f"{DEFAULT_NAMES[resource.register_class]}{resource.register}{space}"
        resource.name = self.claim(resource.name or default)
        self.resources.append(resource)
        return resource

    def varying(
        self, structure: str, semantic: str, index: int, scalar: str, width: int
    ) -> Varying:
        """Declares it, unless it is declared already."""
        if not (semantic.isascii() and semantic.isidentifier() and 1 <= width <= 4):
            raise BytecodeError("the shader's signature is damaged")
        name = f"{semantic}{index or ''}"
        if name.upper() in ("SV_ISFRONTFACE", "SV_CULLPRIMITIVE"):
            scalar = "bool"
        fresh = Varying(structure, name, scalar, width)
        return self._varyings.setdefault((structure, name.upper()), fresh)

    def add_mesh_outputs(self, vertices: int, primitives: int, index_type: str) -> None:
        """Once their members are declared."""
        for array, count in zip(MESH_ARRAYS, (vertices, primitives, primitives), strict=True):
            if array not in STRUCTURES or self._members(array):
                kind, element = array.removeprefix("out_"), STRUCTURES.get(array, index_type)
                self.extra_parameters.append(f"out {kind} {element} {array}[{count}]")

    def define_helpers(self, text: str, width: int = 1) -> str:
        """Defines those that the text calls, and returns it."""
        self._functions.update(dict.fromkeys(helpers.definitions(text, width)))
        return text

    def define_structure(self, resource: Resource) -> None:
        self._structures[resource.structure] = None

    def define_function(self, text: str) -> None:
        self._functions[text] = None

    def dimensions(self, resource: Resource, handle: str, mip: str) -> str:
        self.define_function(helpers.dimensions(resource))
        return f"dimensions({handle}, {mip})"

    def forget_definitions(self) -> None:
        """Called between the passes, since the first may change the types of resources."""
        self._structures.clear()
        self._functions.clear()

    @property
    def subroutine_parameters(self) -> list[str]:
        """What a function needs to do all that the entry point can."""
        if self.primitives:
            return self.primitives.subroutine_parameters
        wanted = {"input": "Input input", "output": "inout Output output"}
        return [text for structure, text in wanted.items() if self._members(structure)]

    @property
    def return_statement(self) -> str:
        if self.primitives:
            return self.primitives.return_statement
        return "return output;" if self._members("output") else "return;"

    def text(self, body: Iterable[str]) -> str:
        """`body` is the entry point's lines, which their braces will indent."""
        for resource in self.resources:
            self.define_structure(resource)
        inputs, outputs = self._members("input"), self._members("output")
        parameters = [*(["Input input"] if inputs else []), *self.extra_parameters]
        heading = [function_heading("Output" if outputs else "void", self.entry, parameters)]
        start = ["Output output = (Output)0;"] if outputs else []
        declared = [name for name in STRUCTURES if self._members(name)]
        if stage := self.primitives:
            heading, start, declared = stage.heading, stage.start, stage.structures
        sections = (
            [f"// Lifted from {self._description}: this is not the shader's original source."],
            *([record] for record in self.records),
            list(filter(None, self._structures)),
            [line for resource in self.resources for line in resource.declaration],
            *(
                [f"struct {STRUCTURES[name]}", *indented(["{", *self._members(name), "};"])]
                for name in declared
            ),
            self.globals,
            *([function] for function in self._functions),
            [*self.attributes, *heading, *indented(["{", *start, *body, "}"])],
        )
        return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"

    def _members(self, structure: str) -> list[str]:
        return [item.declaration for item in self._varyings.values() if item.structure == structure]


def function_heading(result: str, name: str, parameters: Sequence[str]) -> str:
    line = f"{result} {name}({', '.join(parameters)})"
    if len(line) <= _LINE_WIDTH:
        return line
    return f"{result} {name}(\n" + ",\n".join(_INDENT + each for each in parameters) + ")"


def _as_fields(members: Iterable[Member]) -> Iterator[Member]:
    """Compilers describe a structured buffer as having one member, which is its element."""
    taken: set[str] = set()
    for member in members:
        yield member._replace(name=free_name(member.name.partition("_")[2] or "value", taken))


def free_name(wanted: str, taken: set[str], reserved: re.Pattern[str] = _GENERATED) -> str:
    name = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_")[:100]
    name = name if name[:1].isalpha() else f"n{name}"
    while name in taken or reserved.fullmatch(name):
        name += "_"
    taken.add(name)
    return name


def indented(lines: Iterable[str]) -> Iterator[str]:
    depth = 0
    for number, line in enumerate(lines):
        depth -= line.startswith("}")
        if depth > MAX_NESTING or number > MAX_LINES:
            raise BytecodeError("the shader is too long, or too deeply nested, to be lifted")
        is_label = line.startswith(("case ", "default:"))
        yield _INDENT * (depth - is_label) + line if line else ""
        depth += line == "{"
