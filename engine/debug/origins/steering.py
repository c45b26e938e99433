"""The branches that led to a write, or kept one from happening."""

from engine.debug.origins.edges import Stretch, Target, Use
from engine.debug.origins.pieces import (
    Decided,
)
from engine.debug.origins.tape import OUTSIDE_STATEMENTS, Entry
from hlsl.abi import EMITTED
from hlsl.ir.nodes import Exit, If, Value, Variable
from hlsl.ir.ops import Op


def governing(run: Stretch, time: int, lane: int) -> list[Target]:
    """Those within the statement, as of `?:`, are parts of it, and give their conditions."""
    targets: list[Target] = []
    while entry := run.tape.governing(time, lane):
        if entry.began == OUTSIDE_STATEMENTS != run.began:
            break  # The loop over a hull shader's control points is not in the source.
        if entry.began != run.began and not _checks_room(entry):
            return [*targets, run.piece(lane, Decided(entry))]
        targets.append(Use(condition_of(entry), entry.time, lane))
        time = entry.time
    return targets


def skipping(run: Stretch, variable: Variable, start: int, stop: int, lane: int) -> list[Target]:
    targets: list[Target] = []
    for entry in run.tape.skipping(variable, start, stop, lane):
        is_constant = condition_of(entry).op is Op.CONSTANT
        if entry.began == run.began or is_constant or _checks_room(entry):
            targets.append(Use(condition_of(entry), entry.time, lane))
            targets += governing(run, entry.time, lane)
        else:
            targets.append(run.piece(lane, Decided(entry)))
    return targets


def condition_of(branch: Entry) -> Value:
    assert isinstance(branch.site.node, If | Exit)
    return branch.site.node.condition


def _checks_room(branch: Entry) -> bool:
    """The test in `Append` against [maxvertexcount] is no branch of the source's."""
    inside = branch.site.node.then.nodes if isinstance(branch.site.node, If) else ()
    stores = (each for each in inside if isinstance(each, Value) and each.op is Op.STORE)
    return any(_handle_of(store.operands[0]) == EMITTED for store in stores)


def _handle_of(buffer: Value) -> object:
    return buffer.operands[0].constant if buffer.op is Op.BUFFER else None
