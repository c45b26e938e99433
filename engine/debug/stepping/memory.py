"""Buffers as one wave finds them at a time in its trace, and what its pointers lead to."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from engine.capture.values import sized
from engine.debug.float_words import FloatWords
from engine.debug.readings import Leaf, Reading, bytes_source, text_reading
from engine.debug.stepping.recording import Recording
from engine.debug.stepping.subject import Subject
from hlsl.reflection import Layout, NumericLayout, Shape


class Memory:
    """Nothing is read until a value is asked for, since that may run the shader again."""

    def __init__(self, subject: Subject, recording: Recording, time: int) -> None:
        self._subject = subject
        self._recording = recording
        self._time = time

    def bindings(self) -> Iterator[tuple[str, Reading]]:
        """Each under its heading. Constant and storage buffers have their contents, and other
        resources their names."""
        subject = self._subject
        for index, binding in enumerate(subject.compiled.reflection.bindings):
            handle = next(iter(subject.bound_handles(index, 1)), 0)
            title = _TITLES.get(binding.shape)
            if title and binding.element and binding.count == 1:
                floats = subject.compiled.function.kept(FloatWords).offsets(index)
                reading = self._reading(binding.name, binding.element, handle)
                yield title, replace(reading, floats=floats)
            elif binding.shape is not Shape.ADDRESSES:
                text = subject.describe(handle) + ("" if binding.count == 1 else ", …")
                yield "Resources", text_reading(binding.name, binding.shape.value, text)

    def follow(self, address: int, pointee: str) -> tuple[str, Reading | None]:
        if not (found := self._subject.resolve(address)):
            return "outside every buffer" if self._subject.follows_pointers else "", None
        handle, offset = found
        layout = self._pointees.get(pointee)
        place = self._subject.describe(handle) + (f" + {offset}" if offset else "")
        return place, self._reading("", layout, handle, offset) if layout else None

    @cached_property
    def _pointees(self) -> dict[str, Layout]:
        return {layout.name: layout for layout in self._subject.compiled.reflection.pointees}

    def _reading(self, name: str, layout: Layout, handle: int, offset: int = 0) -> Reading:
        def source(at: int, part: NumericLayout) -> Leaf:
            buffers = self._recording.buffers_at(self._time)
            return bytes_source(self._subject.bytes_behind(handle, buffers))(at, part)

        size = len(self._subject.bytes_behind(handle)) - offset
        return Reading(name, sized(layout, size), source, offset, follow=self.follow)


_TITLES = {Shape.CONSTANTS: "Constants", Shape.RAW: "Buffers"}
