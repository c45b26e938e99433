"""Whether a draw's input layout, shaders and targets agree."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from engine.capture.pipelines import GraphicsPipeline, InputElement, Shader
from engine.capture.rules.problems import Problem, error, warning
from engine.formats.dxgi import Format
from engine.formats.table import info
from engine.pipeline.raster.blend import blends_of
from engine.pipeline.signatures import POSITION, feeding_components, feeding_element
from hlsl.abi import payload_bytes
from hlsl.bytecode import signature
from hlsl.bytecode.container import Container
from hlsl.bytecode.errors import BytecodeError
from hlsl.options import Stage
from hlsl.reflection import Parameter, Reflection


def _is_system_value(row: Parameter) -> bool:
    return row.semantic.startswith("SV_")


def _is_integer(row: Parameter) -> bool:
    return "float" not in row.scalar


def fetched(
    pipeline: GraphicsPipeline, vertex: Reflection
) -> Iterator[tuple[Parameter, InputElement | None]]:
    """Each of the vertex shader's inputs that comes from a buffer, with its element."""
    for row in vertex.inputs:
        element = feeding_element(row, pipeline.inputs, pipeline.vulkan_rules)
        if element or not _is_system_value(row) or row.label == POSITION:
            yield row, element


def linkage_problems(
    pipeline: GraphicsPipeline,
    shaders: Sequence[Reflection],
    formats: tuple[Format | None, ...],
) -> Iterator[Problem]:
    """`shaders` are in the order that they run. `formats` are those of the bound colour targets."""
    yield from _input_problems(pipeline, shaders[0])
    if shaders[0].stage is Stage.MESH:
        yield from _payload_problems(None, shaders[0])
    for earlier, later in pairwise(shaders):
        if later.stage is Stage.MESH:
            yield from _payload_problems(earlier, later)
        elif later.stage is not Stage.PIXEL:
            yield from _stage_problems(pipeline, earlier, later)
        elif not pipeline.rasterizer.discard:
            if not any(row.label == POSITION for row in earlier.outputs):
                lack = f"the {earlier.stage} shader does not output SV_Position: add it"
                yield error("signature", lack)
            yield from _stage_problems(pipeline, earlier, later)
            yield from _output_problems(pipeline, later, formats)


def patch_problems(
    pipeline: GraphicsPipeline, shaders: Sequence[Reflection], control_points: int
) -> Iterator[Problem]:
    """A Vulkan shader may declare more control points than it is given."""
    given = control_points
    for shader in () if pipeline.vulkan_rules else shaders:
        if shader.tessellation:
            taken = max((row.vertex + 1 for row in shader.inputs if row.per_vertex), default=0)
            if taken > given:
                yield error(
                    "signature",
                    f"the {shader.stage} shader takes patches of {taken} control points but is "
                    f"given {given}, so the rest read as 0: make them the same",
                )
            given = shader.tessellation.control_points


def register_problems(vertex: Shader, pixel: Shader) -> Iterator[Problem]:
    """Direct3D 11 joins stages by register, whatever the semantics say. Replay goes by those."""
    if not (vertex.bytecode and pixel.bytecode):
        return
    try:
        outputs = signature.outputs(Container.parse(bytes(vertex.bytecode.read())))
        inputs = signature.inputs(Container.parse(bytes(pixel.bytecode.read())))
    except BytecodeError:
        return
    places = {_label(each): _place(each) for each in outputs}
    for label, place in ((_label(each), _place(each)) for each in inputs):
        if not label.startswith("SV_") and places.get(label, place) != place:
            yield error(
                "signature",
                f"the vertex shader outputs {label} at {places[label]} but the pixel shader takes "
                f"it from {place}, so a GPU gives it another value than this replay does: "
                "declare the same members in the same order in both",
            )


def _label(element: signature.Element) -> str:
    return f"{element.semantic.upper()}{element.semantic_index}"


def _place(element: signature.Element) -> str:
    first = next((name for bit, name in enumerate("xyzw") if element.mask >> bit & 1), "x")
    return f"register {element.register}.{first}"


def _input_problems(pipeline: GraphicsPipeline, vertex: Reflection) -> Iterator[Problem]:
    for row, element in fetched(pipeline, vertex):
        if element is None:
            yield error(
                "signature",
                f"the vertex shader takes {row.label}, which the input layout lacks: "
                "add an element for it",
            )
        elif _is_integer(row) != info(element.format).is_integer:
            yield warning(
                "signature",
                f"the vertex shader takes {row.label} as {row.scalar}, but its element is "
                f"{element.format.name}: use integers or floats in both",
            )


def _payload_problems(amplification: Reflection | None, mesh: Reflection) -> Iterator[Problem]:
    sent, taken = (
        payload_bytes(each.meshing) if each and each.meshing else 0
        for each in (amplification, mesh)
    )
    if taken > sent:
        sender = f"the amplification shader sends {sent}" if amplification else "none is sent"
        yield error(
            "signature",
            f"the mesh shader takes a payload of {taken} bytes, but {sender}; the rest read as 0: "
            "give an amplification shader the same type",
        )


def _stage_problems(
    pipeline: GraphicsPipeline, earlier: Reflection, later: Reflection
) -> Iterator[Problem]:
    for row in later.inputs:
        if _is_system_value(row) or (row.per_vertex and row.vertex):
            continue
        is_patch = earlier.stage is Stage.HULL  # Its control points are apart from its constants.
        outputs = [r for r in earlier.outputs if not is_patch or r.per_vertex == row.per_vertex]
        sources = feeding_components(row, outputs, pipeline.vulkan_rules)
        given = [source.row for source in sources if source]
        takes = f"the {later.stage} shader takes {row.label}"
        giver = f"the {earlier.stage} shader"
        if not given:
            yield error("signature", f"{takes}, which {giver} does not output: add it")
        elif not all(sources) or any(_is_integer(each) != _is_integer(row) for each in given):
            types = " and ".join(f"{r.components} × {r.scalar}" for r in dict.fromkeys(given))
            yield error(
                "signature",
                f"{takes} as {row.components} × {row.scalar}, but {giver} outputs "
                f"{types}: give both the same type",
            )


def _output_problems(
    pipeline: GraphicsPipeline, pixel: Reflection, formats: tuple[Format | None, ...]
) -> Iterator[Problem]:
    outputs = {row.index: row for row in pixel.outputs if row.semantic == "SV_TARGET"}
    for slot, blend in enumerate(blends_of(pipeline, len(formats))):
        format = formats[slot]
        if format is None or not blend.write_mask:
            continue
        if slot in outputs and _is_integer(outputs[slot]) != info(format).is_integer:
            yield warning(
                "signature",
                f"the pixel shader outputs SV_Target{slot} as {outputs[slot].scalar}, but the "
                f"target is {format.name}: use integers or floats in both",
            )
