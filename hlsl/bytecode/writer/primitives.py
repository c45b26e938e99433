"""The functions of a lifted hull, domain or geometry shader. DXBC and DXIL number what these
stages declare in the same way.

Code names the primitive's `vertices`, what it shares as `input`, and a hull shader's control
`points` and `patch` constants.
"""

from hlsl.bytecode.errors import BytecodeError
from hlsl.classes import dataclass
from hlsl.options import Stage

PATCH_FUNCTION = "patch_constants"
# The type of each structure, by its variable. A geometry shader has an output for each stream.
STRUCTURES = {"vertices": "InputVertex", "input": "Input", "output": "Output", "patch": "Patch"}
STRUCTURES |= {f"output{stream}": f"Output{stream}" for stream in (1, 2, 3)}
MESH_ARRAYS = ("out_vertices", "out_primitives", "out_indices")
STRUCTURES |= {"out_vertices": "OutputVertex", "out_primitives": "OutputPrimitive"}

_PRIMITIVES = {1: ("point", 1), 2: ("line", 2), 3: ("triangle", 3), 6: ("lineadj", 4)}
_PRIMITIVES[7] = ("triangleadj", 6)
_BEFORE_PATCHES = 7  # The primitives after this one are patches of 1, 2, 3... control points.
_STREAMS = {1: "PointStream", 3: "LineStream", 5: "TriangleStream"}
_CHOICES = {
    "domain": ("isoline", "tri", "quad"),
    "partitioning": ("integer", "pow2", "fractional_odd", "fractional_even"),
    "outputtopology": ("point", "line", "triangle_cw", "triangle_ccw"),
}


def choice_attribute(name: str, number: int) -> str:
    return f'[{name}("{dict(enumerate(_CHOICES[name], 1))[number]}")]'


def output_of(stream: int) -> str:
    return f"output{stream or ''}"


def emitting(stream: int, appends: bool, cuts: bool) -> list[str]:
    append = [f"stream{stream}.Append({output_of(stream)});"] if appends else []
    return append + ([f"stream{stream}.RestartStrip();"] if cuts else [])


@dataclass
class PrimitiveStage:
    stage: Stage
    primitive: int = 0  # What a geometry shader takes.
    topology: int = 0  # What it makes.
    streams: int = 1
    control_points: int = 0  # That a hull or domain shader takes.
    made_points: int = 0

    def use_stream(self, stream: int) -> None:
        if output_of(stream) not in STRUCTURES:
            raise BytecodeError(f"there is no stream {stream}")
        self.streams = max(self.streams, stream + 1)

    @property
    def structures(self) -> list[str]:
        outputs = map(output_of, range(self.streams))
        return ["vertices", "input", *outputs, *(["patch"] if self.stage is Stage.HULL else [])]

    @property
    def return_statement(self) -> str:
        return "return;" if self.stage is Stage.GEOMETRY else "return output;"

    @property
    def heading(self) -> list[str]:
        """Of the entry point, after the attributes that the bytecode states."""
        if self.stage is Stage.GEOMETRY:
            return [f"void main({', '.join([*self._inputs, *self._streams])})"]
        hull = [
            f"[outputcontrolpoints({max(self.made_points, 1)})]",
            f'[patchconstantfunc("{PATCH_FUNCTION}")]',
        ]
        return [
            *(hull if self.stage is Stage.HULL else ()),
            f"Output main({', '.join(self._inputs)})",
        ]

    @property
    def start(self) -> list[str]:
        outputs = map(output_of, range(self.streams))
        return [f"{STRUCTURES[name]} {name} = ({STRUCTURES[name]})0;" for name in outputs]

    @property
    def patch_parameters(self) -> list[str]:
        return [*self._inputs, f"OutputPatch<Output, {max(self.made_points, 1)}> points"]

    @property
    def subroutine_parameters(self) -> list[str]:
        """What a function needs to do all that the entry point can."""
        vertices, shared = self._inputs
        plain = vertices.partition(" ")[2] if vertices.endswith("]") else vertices
        outputs = (f"inout {STRUCTURES[n]} {n}" for n in map(output_of, range(self.streams)))
        return [plain, shared, *outputs, *self._streams]

    def patch_function(self, body: list[str]) -> list[str]:
        """Its lines, which their braces will indent."""
        heading = f"Patch {PATCH_FUNCTION}({', '.join(self.patch_parameters)})"
        return [heading, "{", "Patch patch = (Patch)0;", *body, "}"]

    @property
    def _streams(self) -> list[str]:
        numbers = range(self.streams if self.stage is Stage.GEOMETRY else 0)
        return [
            f"inout {_STREAMS[self.topology]}<{STRUCTURES[output_of(n)]}> stream{n}"
            for n in numbers
        ]

    @property
    def _inputs(self) -> list[str]:
        count = self.control_points
        if self.stage is Stage.GEOMETRY:
            if self.primitive in _PRIMITIVES:
                kind, count = _PRIMITIVES[self.primitive]
                return [f"{kind} InputVertex vertices[{count}]", "Input input"]
            if (count := self.primitive - _BEFORE_PATCHES) < 1:
                raise BytecodeError("the geometry shader does not say what primitives it takes")
        patch = "OutputPatch" if self.stage is Stage.DOMAIN else "InputPatch"
        return [f"{patch}<InputVertex, {max(count, 1)}> vertices", "Input input"]
