"""Registers written as HLSL writes them, and the root parameters that name them."""

import re

from engine.capture.pipelines import (
    DescriptorRange,
    RootConstants,
    RootDescriptor,
    RootTable,
    Slot,
    Visibility,
)
from engine.capture.recorder.errors import RecordingError
from hlsl.reflection import RegisterClass

_REGISTER = re.compile(r"([btus])(\d+)(?:\s*,\s*space(\d+))?", re.IGNORECASE)


def parse_slot(register: str, space: int = 0) -> Slot:
    match = _REGISTER.fullmatch(register.strip())
    if match is None:
        raise RecordingError(
            f"{register!r} is not a register: write b0, t3, u1, s0 or 't0, space1'"
        )
    return Slot(RegisterClass(match[1].lower()), int(match[2]), int(match[3] or space))


def root_constants(
    register: str, words: int, visibility: Visibility = Visibility.ALL
) -> RootConstants:
    slot = parse_slot(register)
    if slot.register_class != RegisterClass.CBV:
        raise RecordingError(f"root constants need a b register, not {register}")
    return RootConstants(slot, words, visibility)


def root_descriptor(register: str, visibility: Visibility = Visibility.ALL) -> RootDescriptor:
    slot = parse_slot(register)
    if slot.register_class == RegisterClass.SAMPLER:
        raise RecordingError(f"{register} cannot be a root descriptor: use a table or `samplers`")
    return RootDescriptor(slot, visibility)


def root_table(
    *ranges: str | tuple[str, int | None], visibility: Visibility = Visibility.ALL
) -> RootTable:
    """Each range is a register, or (first register, count). A count of None is unbounded."""
    placed = []
    offset: int | None = 0
    for item in ranges:
        register, count = (item, 1) if isinstance(item, str) else item
        if offset is None:
            raise RecordingError(f"{register} follows an unbounded range: put that range last")
        placed.append(DescriptorRange(parse_slot(register), count, offset))
        offset = None if count is None else offset + count
    if len({item.first.register_class == RegisterClass.SAMPLER for item in placed}) > 1:
        raise RecordingError("a table cannot mix samplers with other descriptors: make two tables")
    return RootTable(tuple(placed), visibility)
