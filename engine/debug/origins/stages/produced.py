"""From what a geometry, mesh or amplification shader hands on to the statements that wrote it.

These shaders return nothing. They store their outputs in memory, so the tape's last store to each
word is its origin.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from engine.capture.findings import PrimitiveInvocation, Thread
from engine.debug.errors import DebugError
from engine.debug.origins.fetches import stored
from engine.debug.origins.origin import Input, Origin
from engine.debug.origins.parts import Part, swizzle
from engine.debug.origins.pieces import Component, Piece, Unset
from engine.debug.origins.runs import Run, Runs
from engine.debug.origins.tape import Store
from engine.debug.probes.calls import draws_of
from engine.debug.probes.makers import Maker
from engine.debug.readings import vector_layout
from engine.debug.stepping.emitted import element_slots, emitted_offset
from engine.debug.stepping.subject import name_of
from hlsl import abi
from hlsl.ir.debug_info import SharedCell
from hlsl.options import Stage
from hlsl.reflection import Parameter, by_row

_Wanted = Sequence[tuple[Parameter, int]]


def vertex_output(runs: Runs, event: int, maker: Maker, element: int, wanted: _Wanted) -> Origin:
    """Some components of one output. `element` is which of its vertices a geometry shader appended,
    or the place of a vertex or a primitive in a mesh shader's array."""
    if not isinstance(maker, PrimitiveInvocation) or maker.stage is Stage.DOMAIN:
        return runs.run(event, maker).output(wanted)
    if maker.stage is Stage.GEOMETRY:
        run = runs.run(event, maker)
        stores = _appended(run, element, wanted)
        note = f"vertex {element} from {name_of(maker)}"
    else:
        group = event, maker.call, maker.primitive, "group"
        run = runs.once(group, partial(runs.run, event, maker))
        stores = _in_array(run, element, wanted)
        what = "primitive" if wanted[0][0].per_primitive else "vertex"
        note = f"{what} {element} of group {maker.primitive}"
    return runs.once((run, element, *wanted), partial(_output, run, element, wanted, stores, note))


def _output(
    run: Run, element: int, wanted: _Wanted, stores: Iterable[Store | None], note: str
) -> Origin:
    row, numbers = wanted[0][0], [number for _, number in wanted]
    part = Part(f"{row.label}[{element}]", vector_layout(row.scalar, row.components), True)
    pieces = [
        stored(run.subject, store, part, number)
        if store
        else Piece(run.thread, Unset(part), Component(number))
        for store, number in zip(stores, numbers, strict=True)
    ]
    inputs = run.gathered(dict.fromkeys(pieces, 1.0))
    if len(inputs) == 1:
        origin = inputs[0].origin
    else:
        values = tuple(_value(run, piece) for piece in pieces)
        name = part.path + ("" if len(numbers) == row.components else f".{swizzle(numbers)}")
        origin = run.in_statement(run.tape.steps(run.lane)[-1].began, name, values, lambda: inputs)
    origin.note = origin.note or note
    return origin


def _value(run: Run, piece: Piece) -> np.generic:
    numbers = run.runs.run_in(run.traced, piece.thread).numbers([piece.component])
    return numbers[0] if numbers else np.uint32(0)


def _appended(run: Run, vertex: int, wanted: _Wanted) -> Iterator[Store | None]:
    outputs, tape = run.subject.compiled.reflection.outputs, run.tape
    start = emitted_offset(run.subject, run.lane) + 4 * vertex * abi.emitted_words(outputs)
    rows = [row for row in outputs if row.stream == wanted[0][0].stream]
    words = by_row(rows, range(1, 1 + sum(row.components for row in rows)))
    for row, number in wanted:
        yield tape.last_store(tape.address(abi.EMITTED, start + 4 * words[row][number]), tape.end)


def _in_array(run: Run, element: int, wanted: _Wanted) -> Iterator[Store | None]:
    ports, tape = {port.parameter: port for port in run.subject.compiled.program.outputs}, run.tape
    for row, number in wanted:
        cell = element_slots(run.subject, ports[row].variable, ports[row].slots)[element][number]
        assert isinstance(cell, SharedCell)
        yield tape.last_store(tape.address_in(cell.buffer, cell.offset, tape.end), tape.end)


def payload_inputs(run: Run, part: Part, components: Sequence[Component]) -> list[Input]:
    """Of what a mesh shader read from its payload, at the components' offsets."""
    own = run.invocation
    assert isinstance(own, Thread)
    if own.parent is None:
        raise DebugError("no amplification shader gave it a payload")
    sandbox, number, _ = list(draws_of(run.runs.replay, run.event))[own.call]
    call = sandbox.calls[number]
    size = sandbox.programs[call.program].shaders[Stage.AMPLIFICATION].reflection.group_size
    assert call.arguments.groups
    group = np.unravel_index(own.parent, call.arguments.groups, order="F")
    x, y, z = (int(at) * threads for at, threads in zip(group, size, strict=True))
    sender = run.runs.run(run.event, Thread((x, y, z), own.call, Stage.AMPLIFICATION))
    start = int(abi.Launch(*sender.subject.start.arguments[2:]).results) + abi.GROUP_HEADER
    tape, pieces = sender.tape, []
    for each in components:
        store = tape.last_store(tape.address(abi.GROUP_RESULTS, start + each.offset), tape.end)
        unset = Piece(sender.thread, Unset(part), Component(each.number))
        pieces.append(stored(sender.subject, store, part, each.number) if store else unset)
    return sender.gathered(dict.fromkeys(pieces, 1.0))
