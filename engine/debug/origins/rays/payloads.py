"""From a payload to the shader that wrote it last: one that the ray led to, or else its caller."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from engine.debug.origins.edges import Edges, Held, Target, Use
from engine.debug.origins.fetches import PAYLOAD
from engine.debug.origins.origin import Input
from engine.debug.origins.rays.calls import Call, payload_call_of, payload_holders
from engine.debug.origins.reads import Leaf, leaves_of
from engine.debug.origins.runs import Run
from engine.debug.origins.tape import Entry
from hlsl.ir.debug_info import Cell
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.rays import LANES

_OF_A_CALL = 2  # The payload, among the operands of a TraceRay or a CallShader.


def carried_inputs(run: Run, after: Entry | None, rows: Sequence[int]) -> list[Input]:
    """Of the words that a call of this shader's brought back, or without one, that it was given."""
    call = Call(run, after) if after else payload_call_of(run)
    earlier = takewhile(lambda each: each.subject is not run.subject, payload_holders(call.step))
    for holder in reversed(list(earlier)):
        writer = run.runs.run_of(holder)
        if store := next(
            row_stores(writer, writer.subject.start.function.parameters[PAYLOAD]), None
        ):
            variable = writer.names.outputs[writer.subject.compiled.debug_info.frames[0]][0]
            leaves = _by_row(list(leaves_of(variable)))
            held = [Held(leaves[row], store.time, writer.lane) for row in rows if leaves[row:]]
            return writer.inputs(writer.operands(), Edges([(each, 1.0) for each in held]))
    return _as_sent(call, rows)


def _as_sent(call: Call, rows: Sequence[int]) -> list[Input]:
    run, entry = call
    leaves = _by_row(run.names.payload_of(entry.site.statement)) if entry.site.statement else []
    buffer = entry.site.instruction.operands[_OF_A_CALL]
    targets: list[Target] = [
        Held(leaves[row], entry.time, run.lane) for row in rows if leaves[row:]
    ]
    targets = targets or list(stored_words(run, buffer, entry.time, rows))
    return run.inputs(run.operands(entry.began), Edges([(each, 1.0) for each in targets]))


def _by_row(leaves: Sequence[Leaf]) -> list[Leaf]:
    """One of 64 bits takes two."""

    def size(leaf: Leaf) -> int:
        slot = leaf.variable.slots[leaf.number]
        return (slot.array if isinstance(slot, Cell) else slot).type.size

    return [leaf for leaf in leaves for _ in range(2 if size(leaf) == 8 else 1)]


def row_stores(run: Run, buffer: Value, before: int | None = None) -> Iterator[Entry]:
    """The latest first."""
    for entry in reversed(run.tape.entries):
        node = entry.site.node
        is_own = isinstance(node, Value) and node.op is Op.STORE_ROW and node.operands[0] is buffer
        if is_own and entry.active[run.lane] and (before is None or entry.time < before):
            yield entry


def stored_words(run: Run, buffer: Value, before: int, rows: Sequence[int]) -> Iterator[Use]:
    """What was last stored in each of these rows."""
    waiting = set(rows)
    for entry in row_stores(run, buffer, before):
        _, offset, value = (store := entry.site.instruction).operands
        row = (run.tape.integer(offset, entry.time, run.lane) + store.immediate) // (4 * LANES)
        if row in waiting:
            waiting.remove(row)
            yield Use(value, entry.time, run.lane)
