"""What gave some bytes of a buffer their value. Offsets count in the owner of its memory."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import methodcaller

import numpy as np

from engine.capture import commands
from engine.capture.findings import Invocation
from engine.capture.resources import BufferView
from engine.debug.origins.fetches import stored
from engine.debug.origins.origin import Input, Kind, Origin
from engine.debug.origins.parts import Part
from engine.debug.origins.pieces import Piece
from engine.debug.origins.runs import Run, Runs
from engine.debug.origins.tape import Store
from engine.debug.probes import result_buffers
from engine.debug.probes.instrumenting import Probe
from engine.debug.probes.probe_hits import ProbeHits, Reporter, collect_hits, shaders_of
from engine.replay import Replay
from engine.replay.running.sandbox import Sandbox
from hlsl.abi import Method
from hlsl.classes import dataclass
from hlsl.ir.debug_info import MemoryAccess, Space, TextureAccess, Use
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.records import record_type
from hlsl.ir.types import U32

_REQUEST = record_type(buffer=U32, offset=U32)


def buffer_inputs(
    runs: Runs,
    owner: int,
    words: Sequence[range],
    horizon: int,
    part: Part,
    values: tuple[np.generic, ...],
    components: Sequence[int] = (0,),
) -> Iterator[Input]:
    """Once so many events have run. Each word is a component of the part, or else one holds all."""
    replay, rank = runs.replay, runs.replay.session.timeline.rank
    waiting = dict(zip(words, components, strict=False))
    own: dict[range, tuple[np.generic, ...]] = (
        {word: (value,) for word, value in zip(words, values, strict=False)}
        if len(words) > 1
        else {words[0]: values}
    )
    for event in reversed([each for each in replay.writers(owner) if rank(each) < horizon]):
        while waiting and (found := _writer(runs, event, owner, waiting, part, own)):
            origin, written = found
            yield Input(origin, len(written))
            waiting = {word: number for word, number in waiting.items() if word not in written}
    if waiting:
        name = f"{replay.capture.resource_name(owner)} at the start of the frame"
        left = tuple(value for word in waiting for value in own[word])
        yield Input(
            Origin(Kind.INITIAL, name, left, None, note=f"byte {min(w.start for w in waiting)}"),
            len(waiting),
        )


def _writer(
    runs: Runs,
    event: int,
    owner: int,
    words: dict[range, int],
    part: Part,
    values: dict[range, tuple[np.generic, ...]],
) -> tuple[Origin, list[range]] | None:
    """One write of the event's, with those of the words that it gave their last values."""
    replay, name = runs.replay, runs.replay.capture.events[event].name

    def new(kind: Kind, written: Sequence[range]) -> Origin:
        return Origin(kind, name, tuple(v for word in written for v in values[word]), event)

    for command in reversed(replay.capture.events[event].commands):
        covered = _written_by(replay, command, owner)
        if written := [word for word in words if word.start in covered]:
            origin = new(
                Kind.CLEAR if isinstance(command, commands.ClearColor) else Kind.COPY, written
            )
            if source := _source_of(replay, command):
                shift, rank = source[1] - covered.start, replay.session.timeline.rank(event)
                moved = [range(word.start + shift, word.stop + shift) for word in written]
                origin.find_inputs = partial(
                    buffer_inputs,
                    runs,
                    source[0],
                    moved,
                    rank,
                    part,
                    origin.values,
                    [words[w] for w in written],
                )
                origin.note = (
                    f"from byte {moved[0].start} of {replay.capture.resource_name(source[0])}"
                )
            elif isinstance(command, commands.WriteBuffer):
                origin.note = "from the CPU"
            return origin, written
    after = replay.contents(owner, event)
    for word in words:
        search = partial(_last_to_store, replay, event, owner, word.start)
        find = methodcaller("last_store_to", owner, word.start)
        invocation = runs.once((event, owner, word.start), search)
        if invocation and (
            found := _stored(runs.storing(event, invocation, find), owner, word, words, part, after)
        ):
            return found
    before = replay.contents(owner, event, before=True)
    if changed := [
        w for w in words if bytes(before[w.start : w.stop]) != bytes(after[w.start : w.stop])
    ]:
        origin = new(Kind.BUFFER, changed)
        origin.unfollowed = "it changed these bytes, by no store or copy that can be followed"
        return origin, changed
    return None


def _stored(
    run: Run, owner: int, first: range, words: dict[range, int], part: Part, after: np.ndarray
) -> tuple[Origin, list[range]] | None:
    """The same statement is taken to have written the other words that it gave their final bits."""
    stores: dict[range, Store] = {}
    for word in words:
        if store := run.last_store_to(owner, word.start):
            stores[word] = store
    if first not in stores:
        return None
    pieces: dict[range, Piece] = {}
    for word, store in {first: stores[first], **stores}.items():
        piece = stored(run.subject, store, part, words[word])
        if store.entry.site.instruction.op is Op.CALL:
            channels = (
                stored(run.subject, store, Part(part.path), channel) for channel in range(4)
            )
            return run.gathered(dict.fromkeys(channels, 1.0))[0].origin, [first]
        [number] = run.runs.run_in(run.traced, piece.thread).numbers([piece.component])
        is_final = number.tobytes() == bytes(after[word.start : word.stop])
        if word == first or (is_final and piece[:2] == pieces[first][:2]):
            pieces[word] = piece
    return run.gathered(dict.fromkeys(pieces.values(), 1.0))[0].origin, list(pieces)


def _written_by(replay: Replay, command: commands.Command, owner: int) -> range:
    match command:
        case commands.CopyBuffer(destination=to, size=size):
            view = BufferView(to.resource, to.offset, size)
        case commands.WriteBuffer(destination=to, data=data):
            view = BufferView(to.resource, to.offset, data.size)
        case commands.CopyResource(destination=resource):
            view = BufferView(resource)
        case commands.ClearColor(view=BufferView() as view):
            pass
        case _:
            return range(0)
    extent = replay.session.resources.extent(view)
    return extent.part if extent and extent.owner == owner else range(0)


def _source_of(replay: Replay, command: commands.Command) -> tuple[int, int] | None:
    """The owner and offset of the first byte that it copies."""
    match command:
        case commands.CopyBuffer(source=source):
            resource, offset = source.resource, source.offset
        case commands.CopyResource(source=resource):
            offset = 0
        case _:
            return None
    block = replay.session.resources.require(resource)
    return block.owner, block.offset + offset


class _StoreTo(Reporter):
    def after(self, old: Value, new: Value) -> None:
        mark, b = old.detail, self.b
        if not isinstance(mark, MemoryAccess | TextureAccess) or mark.use is Use.READ:
            return
        request = result_buffers.request_in(b, _REQUEST)
        if isinstance(mark, TextureAccess):
            view, sampler, *operands = new.operands
            coordinates = operands[: mark.access.dimensions + mark.access.arrayed]
            [at] = self.probe.access(
                mark.access._replace(method=Method.ADDRESS), view, sampler, *coordinates
            )
            with b.each_distinct(view) as [handle]:
                self.report(
                    self.probe.descriptor(handle)["buffer"].eq(request["buffer"])
                    & at.eq(request["offset"])
                )
        elif mark.space is Space.BUFFER:
            inside, offset, view = new.operands
            with b.each_distinct(view) as [handle]:
                record = self.probe.descriptor(handle)
                wanted = request["offset"] - record["offset"] - offset
                for start, size in mark.parts:
                    self.report(
                        inside & record["buffer"].eq(request["buffer"]) & (wanted - start < size)
                    )


@dataclass(frozen=True)
class _FindStoreTo:
    reports = 2

    def instruments(self, probe: Probe) -> list[Reporter]:
        return [_StoreTo(probe)]


def _last_to_store(replay: Replay, event: int, owner: int, offset: int) -> Invocation | None:
    buffer = replay.session.resources.handle(owner, writing=True)

    def fresh(sandbox: Sandbox) -> Sandbox:
        sandbox = sandbox.again()
        result_buffers.bind_request(sandbox.machine, _REQUEST, buffer=buffer, offset=offset)
        return sandbox

    for sandbox in reversed(list(replay.sandboxes([event]))):
        writers = [n for n, code in shaders_of(sandbox).items() if code.reflection.writes_memory]
        recipes = dict.fromkeys(writers, _FindStoreTo())
        if writers and (
            hits := collect_hits(replay, partial(fresh, sandbox), recipes, ProbeHits(last=True))
        ):
            return max(hits, key=lambda hit: hit.order).invocation
    return None
