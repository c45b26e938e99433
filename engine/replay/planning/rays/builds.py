"""Builds and copies of acceleration structures, in the frame and before it."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.capture.commands import BuildStructure, CopyStructure
from engine.capture.resources import Address, Buffer
from engine.capture.structures import (
    BottomLevel,
    Boxes,
    StructureInputs,
    TopLevel,
    Triangles,
    input_addresses,
)
from engine.formats.dxgi import Format
from engine.formats.table import info
from engine.pipeline.rays.hierarchy import MAX_BOXES
from engine.pipeline.rays.structures import DESCRIPTION, build_bottom, build_top, elements
from engine.replay.events.timeline import Action, Timeline
from engine.replay.memory.store import Key
from engine.replay.planning.work import CannotRun, Owners, Work
from engine.replay.session import Session
from hlsl.classes import dataclass
from hlsl.ir.machine import NO_BYTES, Bytes, Machine

MAX_PRIMITIVES = MAX_BOXES
MAX_INSTANCES = 1 << 22
OPAQUE = (
    "no build of this acceleration structure has run, and the capture holds it at most as a "
    "driver's opaque bytes, so it is empty and rays miss it: capture a frame that builds it"
)

ReadBuffer = Callable[[int], Bytes]  # A resource's bytes. Raises CannotRun.


class Instances(NamedTuple):
    descriptions: NDArray[Any]
    named: NDArray[np.int64]  # Each one's bottom level, or 0.


class Recipe(NamedTuple):
    """All that a build needs but the contents of what it reads."""

    inputs: BottomLevel | Instances
    reads: Owners
    flaws: list[str]  # Why some of it is left out.

    def build(self, session: Session, contents: Mapping[int, Bytes], machine: Machine) -> Bytes:
        if isinstance(self.inputs, Instances):
            return build_top(*self.inputs, contents)

        def read(place: Address) -> Bytes:
            block = session.resources.require(place.resource)
            return from_offset(block.within(contents[block.owner]).data, place.offset)

        return build_bottom(self.inputs, read, machine)


@dataclass(eq=False, kw_only=True)
class Building(Work):
    """What it writes takes the size that it needs."""

    destination: int
    source: Recipe | int  # A copy has the structure that it copies.

    @property
    def is_copy(self) -> bool:
        return isinstance(self.source, int)

    def run(self, session: Session, contents: dict[int, Bytes], machine: Machine) -> None:
        source = self.source
        contents[self.destination] = (
            contents[source].copy()
            if isinstance(source, int)
            else source.build(session, contents, machine)
        )


def from_offset(data: Bytes, offset: int) -> Bytes:
    return data[offset:] if offset >= 0 else NO_BYTES


def prepare_structure(session: Session, action: Action, read: ReadBuffer) -> Work:
    """Raises CannotRun."""
    command = action.command
    assert isinstance(command, BuildStructure | CopyStructure)
    named = [command.destination, *([command.source] if type(command) is CopyStructure else [])]
    for number in named:
        block = session.resources.find(number)
        if not (number in session.capture.structures and block and block.owner == number):
            raise CannotRun(f"resource {number} is not an acceleration structure")
    source: Recipe | int
    if isinstance(command, CopyStructure):
        source, reads, flaws = command.source, frozenset([command.source]), []
    else:
        source = recipe(session, command.inputs, action.rank, read)
        reads, flaws = source.reads, source.flaws
    writes = frozenset([command.destination])
    return Building(
        rank=action.rank,
        actions=[action],
        omissions=[CannotRun(flaw).at(action) for flaw in flaws],
        reads=reads,
        writes=writes,
        overwrites=writes - reads,
        destination=command.destination,
        source=source,
    )


def recipe(session: Session, inputs: StructureInputs, rank: int, read: ReadBuffer) -> Recipe:
    """Raises CannotRun."""
    for place in input_addresses(inputs):
        block = session.resources.find(place.resource)
        if not (block and isinstance(block.resource, Buffer)):
            raise CannotRun(f"its input is in resource {place.resource}, which is not a buffer")
    if isinstance(inputs, TopLevel):
        return _top_recipe(session, inputs, rank, read)
    geometries = inputs.geometries
    if len(set(map(type, geometries))) > 1:
        raise CannotRun("it mixes triangles and boxes: build a structure for each")
    counts = [each.count for each in geometries]
    if min(counts, default=0) < 0 or sum(counts) > MAX_PRIMITIVES:
        raise CannotRun(f"it has {sum(counts):,} primitives: use at most {MAX_PRIMITIVES:,}")
    flaws = [
        f"the {what} of geometry {number} run past the end of their buffer, so some are left out"
        for number, each in enumerate(geometries)
        for what in _overruns(session, each)
    ]
    reads = session.resources.owners(*(place.resource for place in input_addresses(inputs)))
    return Recipe(inputs, reads, flaws[:1])


def _overruns(session: Session, geometry: Triangles | Boxes) -> Iterator[str]:
    """Raises CannotRun for a format that a build cannot read."""

    def fits(place: Address, size: int, stride: int, count: int) -> bool:
        end = place.offset + (count - 1) * stride + size
        return (
            min(place.offset, stride) >= 0 and end <= session.resources.require(place.resource).size
        )

    if not geometry.count:
        return
    if isinstance(geometry, Boxes):
        yield from () if fits(geometry.boxes, 24, geometry.stride, geometry.count) else ["boxes"]
        return
    about, corners = info(geometry.format), 3 * geometry.count
    if not about.supported or about.compressed or about.typeless:
        raise CannotRun(f"its vertices are {geometry.format.name}, which is not a vertex format")
    if geometry.indices:
        if geometry.index_format not in (Format.R8_UINT, Format.R16_UINT, Format.R32_UINT):
            raise CannotRun(f"its indices are {geometry.index_format.name}: use 16 or 32 bits")
        size = info(geometry.index_format).block_bytes
        yield from () if fits(geometry.indices, size, size, corners) else ["indices"]
    elif not fits(geometry.vertices, about.block_bytes, geometry.stride, corners):
        yield "vertices"
    if geometry.transform and not fits(geometry.transform, 48, 0, 1):
        yield "transform's rows"


def _top_recipe(session: Session, inputs: TopLevel, rank: int, read: ReadBuffer) -> Recipe:
    if not 0 <= inputs.count <= MAX_INSTANCES:
        raise CannotRun(f"it has {inputs.count:,} instances: use at most {MAX_INSTANCES:,}")
    rows = _description_rows(session, inputs, read)
    descriptions = np.ascontiguousarray(rows).view(DESCRIPTION).reshape(-1)
    addresses, which = np.unique(descriptions["address"], return_inverse=True)
    find = session.timeline.structures.named
    named = np.array([find(address, rank) for address in addresses.tolist()], np.int64)[which]
    flaws = []
    if len(descriptions) < inputs.count:
        flaws.append(f"instance {len(descriptions)} lies in no buffer, so the rest are left out")
    for lost in np.flatnonzero((descriptions["address"] != 0) & (named == 0))[:1]:
        address = int(descriptions["address"][lost])
        flaws.append(
            f"instance {lost} names the address {address:#x}, where the capture has no "
            "acceleration structure, so rays miss it"
        )
    for nested in np.flatnonzero(np.isin(named, list(session.timeline.structures.only_tops)))[:1]:
        flaws.append(f"instance {nested} names a top-level structure, so rays miss it")
    reads = session.resources.owners(*np.unique(named).tolist())
    return Recipe(Instances(descriptions, named), reads, flaws)


def _listed(inputs: TopLevel, size: int, read: ReadBuffer) -> Bytes:
    places = input_addresses(inputs)
    data = from_offset(read(places[0].resource), places[0].offset) if places else NO_BYTES
    return elements(data, size, size, min(inputs.count, MAX_INSTANCES))


def pointed_instances(
    inputs: TopLevel, timeline: Timeline, read: ReadBuffer
) -> list[Address | None]:
    pointers = _listed(inputs, 8, read).copy().view("<u8").reshape(-1).tolist()
    return list(map(timeline.addresses.locate, pointers))


def _description_rows(session: Session, inputs: TopLevel, read: ReadBuffer) -> Bytes:
    """Up to the first that is not in a buffer."""
    size = DESCRIPTION.itemsize
    if not inputs.pointers:
        return _listed(inputs, size, read)
    found = []
    for place in pointed_instances(inputs, session.timeline, read):
        if not place or len(row := read(place.resource)[place.offset :][:size]) < size:
            break
        found.append(row)
    return np.array(found, np.uint8).reshape(-1, size)


def initial_contents(session: Session, owner: int, machine: Callable[[], Machine]) -> Bytes:
    """Of any owner, in a new array."""
    made = initial_recipe(session, owner)
    if made is None:
        return session.resources.unpack(owner)
    return made.build(
        session, {each: _kept(session, each, machine) for each in made.reads}, machine()
    )


def _kept(session: Session, owner: int, machine: Callable[[], Machine]) -> Bytes:
    """Many structures are built from the same buffers."""
    if (found := session.store.get(Key.initial(owner))) is None:
        session.store.put(Key.initial(owner), found := initial_contents(session, owner, machine))
    return found


def initial_recipe(session: Session, owner: int) -> Recipe | None:
    """None unless it is a structure that is built before the frame."""
    structure, known = session.capture.structures.get(owner), session.kept(_initial_recipes)
    if structure and structure.built and owner not in known:
        known[owner] = _initial_recipe(session, structure.built)
    return known.get(owner)


def _initial_recipes(_: Session) -> dict[int, Recipe]:
    return {}


def _initial_recipe(session: Session, built: StructureInputs) -> Recipe:
    """A top level is made only of bottom levels, so that none can be made of itself."""
    structures, unpack = session.capture.structures, cache(session.resources.unpack)

    def read(resource: int) -> Bytes:
        block = session.resources.require(resource)
        return block.within(unpack(block.owner)).data

    try:
        if any(place.resource in structures for place in input_addresses(built)):
            raise CannotRun("its input is an acceleration structure")
        found = recipe(session, built, 0, read)
    except CannotRun as reason:
        return Recipe(BottomLevel(()), frozenset(), [str(reason)])
    tops = {n for n in found.reads if n in structures and type(structures[n].built) is TopLevel}
    return found._replace(reads=found.reads - tops)


def initial_flaws(session: Session, owner: int) -> Iterator[tuple[int, str]]:
    """Why a structure may start out wrong, each with the resource that is the cause."""
    missing, structures = session.capture.missing_contents, session.capture.structures
    made = initial_recipe(session, owner)
    if made is None:
        yield owner, missing.get(owner, OPAQUE)
        return
    yield from ((owner, flaw) for flaw in made.flaws)
    built = structures[owner].built
    for place in input_addresses(built) if built else ():
        yield from ((place.resource, each) for each in filter(None, [missing.get(place.resource)]))
    for bottom in sorted(made.reads & structures.keys()):
        yield from initial_flaws(session, bottom)
