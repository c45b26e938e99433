"""Where a value comes from that a statement did not work out: memory, a ray, or a call."""

from collections.abc import Sequence

from engine.debug.origins.edges import Edges, Stretch, Use, evenly
from engine.debug.origins.memory import location_of
from engine.debug.origins.parts import Part
from engine.debug.origins.pieces import (
    Called,
    Carried,
    Component,
    Loaded,
    OfRay,
    Piece,
    Received,
    Stored,
    Unset,
    Whole,
)
from engine.debug.origins.tape import Store
from engine.debug.stepping.subject import Subject
from hlsl import rays
from hlsl.abi import Method
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op

RAY, PAYLOAD = 3, 4  # Among the parameters of a shader that a ray leads to.


def of_load(run: Stretch, load: Value, time: int, lane: int, address: Sequence[Use]) -> Edges:
    at = location_of(run.subject, run.names, run.tape, load, time, lane)
    if at is None:
        return evenly(address)
    store = None if at.address is None else run.tape.last_store(at.address, time)
    if store and at.kind and _was_overwritten(run, store, load, time, lane):
        store = None
    if store and at.is_payload:
        component = Component(at.component, load, time, at.offset)
        return evenly([run.piece(lane, Received(at.part), component)], address)
    if store or at.kind is None:
        return evenly([shared(run, at.part, at.component, store, lane)], address)
    owner = None if at.address is None else at.owner
    component = Component(at.component, load, time, at.offset)
    return evenly([run.piece(lane, Loaded(at.kind, at.part, owner), component)], address)


def _was_overwritten(run: Stretch, store: Store, load: Value, time: int, lane: int) -> bool:
    """By a shader that a ray led to."""
    tape, entry = run.tape, store.entry
    if not (run.subject.sandbox.launch and tape.calls_shaders_between(entry.time, time)):
        return False
    written = tape.number(entry.site.instruction.operands[2], entry.time, store.lane)
    return written.tobytes() != tape.number(load, time, lane).tobytes()


def of_row(run: Stretch, load: Value, time: int, lane: int) -> Edges:
    """Of a ray or a payload. DispatchRaysIndex() comes from nothing."""
    buffer, offset = load.operands
    row = (run.tape.integer(offset, time, lane) + load.immediate) // (4 * rays.LANES)
    whole: Whole
    if (call := run.tape.sites.calls_with.get(buffer)) is not None:
        whole = Carried(run.tape.latest(run.tape.sites.before[call], time))
    elif buffer.op is Op.PARAMETER and buffer.immediate in (RAY, PAYLOAD):
        whole = OfRay() if buffer.immediate == RAY else Carried(None)
    else:
        return Edges()
    return evenly([run.piece(lane, whole, Component(row, load, time))])


def shared(run: Stretch, part: Part, component: int, store: Store | None, lane: int) -> Piece:
    if store is None:
        return run.piece(lane, Unset(part), Component(component))
    return stored(run.subject, store, part, component)


def of_call(run: Stretch, result: Value, time: int, lane: int) -> Edges:
    [call] = result.operands
    entry = run.tape.latest(run.tape.sites.before[call], time)
    assert entry
    access = run.tape.sites.accesses.get(call)
    method = access and access.access.method
    arguments = [Use(each, entry.time, lane) for each in call.operands[1:]]
    if method is Method.LOD or method is Method.ADDRESS:
        return evenly(arguments)
    if call.operands[0].constant == rays.Service.PROCEED and _keeps_hit(run, result, time, lane):
        return evenly([arguments[len(rays.RAY) + result.immediate]])
    piece = run.piece(lane, Called(entry), Component(result.immediate, result, time))
    return evenly([piece], arguments if method is Method.LOAD else ())


def _keeps_hit(run: Stretch, result: Value, time: int, lane: int) -> bool:
    """Whether it is a word of a committed hit that this Proceed() left as it was."""
    call, tape, first = result.operands[0], run.tape, len(rays.RAY)
    rows = {each.row for each in rays.COMMITTED}
    entry = tape.latest(tape.sites.before[call], time)
    assert entry
    before = [tape.number(each, entry.time, lane) for each in call.operands[1:]]
    after = ((first + each.immediate, each) for each in tape.sites.results[call])
    return (
        first + result.immediate in rows
        and before[rays.COMMITTED.status.row] != rays.Status.NOTHING
        and all(tape.number(each, time, lane) == before[n] for n, each in after if n in rows)
    )


def stored(subject: Subject, store: Store, part: Part, component: int) -> Piece:
    """For a texel, the component is its channel."""
    entry, instruction = store.entry, store.entry.site.instruction
    value = instruction.operands[2 if instruction.op is Op.STORE else component - 4]
    value = value.operands[0] if value.op is Op.BITCAST else value
    first = entry.wave * subject.start.function.lanes
    # What a whole wave stores, it also stores in its idle lanes.
    thread = first + store.lane if subject.invocations[first + store.lane] else first
    return Piece(
        thread, Stored(entry.began, part), Component(component, value, entry.time, component)
    )
