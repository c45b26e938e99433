"""What the translators of a call stream collect, and how a call that fails becomes a skipped
event."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from msgspec.structs import replace

from engine.capture.commands import Command, IndirectKind, Skipped
from engine.capture.errors import CaptureError
from engine.capture.model import CPU_QUEUE, Capture, Event, Queue
from engine.capture.pipelines import Pipeline, Shader, SourceFile
from engine.capture.resources import Buffer, Resource, Texture
from engine.importers.apis.call_stream import CallStream, Chunk, Data, Fields
from engine.importers.file import MAX_EVENTS

MAX_SUBRESOURCES = 1 << 16  # Of one texture, counting each sample.
INDIRECT_BYTES = {
    IndirectKind.DRAW: 16,
    IndirectKind.DRAW_INDEXED: 20,
    IndirectKind.DISPATCH: 12,
    IndirectKind.DISPATCH_MESH: 12,
}

Commands = Iterable[Command]
Handler = Callable[[Fields], Commands | None]
_Value = TypeVar("_Value")
_Named = TypeVar("_Named", Resource, Pipeline, Queue)
_OUTPUTS = ("dstImage", "dstBuffer", "pDstResource")
_HOLDERS = frozenset({dict, list, Data})


class Unsupported(Exception):
    """A call cannot be translated. The text completes a sentence that starts with its name."""


class _Missing(Unsupported):
    def __init__(self, kind: str, number: int) -> None:
        super().__init__(f"uses {kind} {number}, which could not be read from the capture")
        self.number = number


class Objects(dict[int, _Value]):
    """One kind of object, by the file's id."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self._kind = kind

    def __missing__(self, key: int) -> _Value:
        raise _Missing(self._kind, key)


class Builder:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.queues: dict[int, Queue] = {}
        self.buffers: Objects[Buffer] = Objects("buffer")
        self.textures: Objects[Texture] = Objects("texture")
        self.pipelines: dict[int, Pipeline] = {}
        self.names: dict[int, str] = {}
        self.origin: dict[str, str] = {}
        self.missing_contents: dict[int, str] = {}
        self.unreadable: dict[int, str] = {}  # Why each of these objects could not be made.
        self._last_id = 0

    def reserve(self, number: int) -> None:
        self._last_id = max(self._last_id, number)

    def new_id(self) -> int:
        """For an object that the file does not have. All of its own are known before the frame."""
        self._last_id += 1
        return self._last_id

    def set_name(self, call: Fields) -> None:
        self.names[call["object"]] = call["name"]

    def add_texture(self, number: int, texture: Texture) -> None:
        counts = (texture.slices, texture.mips, texture.samples)
        if min(texture.width, texture.height, texture.depth, *counts) < 1:
            raise Unsupported("creates an empty texture")
        if counts[0] * counts[1] * counts[2] > MAX_SUBRESOURCES:
            raise Unsupported(f"creates a texture of over {MAX_SUBRESOURCES:,} subresources")
        self.textures[number] = texture

    def set_up(self, chunk: Chunk, handler: Handler) -> None:
        """Runs a call from before the frame, which is listed only if it fails."""
        if commands := self._translate(chunk, handler):
            self.add(Chunk(chunk.name, {}), commands, CPU_QUEUE)

    def create(self, chunk: Chunk, handler: Handler) -> None:
        """Makes an object that the frame may not need. Only what uses it says if that failed."""
        for command in self._translate(chunk, handler):
            assert isinstance(command, Skipped)
            self.unreadable[chunk.fields["id"]] = command.reason

    def call(self, chunk: Chunk, handler: Handler, queue: int) -> None:
        self.add(chunk, self._translate(chunk, handler), queue)

    def add(self, chunk: Chunk, commands: tuple[Command, ...], queue: int) -> None:
        if len(self.events) >= MAX_EVENTS:
            raise CaptureError(f"the capture has over {MAX_EVENTS:,} events")
        fields = {} if "state" in chunk.fields else chunk.fields
        arguments = _described(fields) if chunk.may_hold_data else fields
        times = (chunk.thread, chunk.time_us, chunk.duration_us)
        self.events.append(Event(chunk.name, commands, arguments, queue, *times))

    def _translate(self, chunk: Chunk, handler: Handler) -> tuple[Command, ...]:
        try:
            if not chunk.problem:
                return tuple(handler(chunk.fields) or ())
            problem = chunk.problem
        except _Missing as error:
            problem = ": ".join(filter(None, (str(error), self.unreadable.get(error.number))))
        except Unsupported as error:
            problem = str(error)
        except KeyError as error:
            problem = f"uses {error.args[0]}, which is not supported"
        except (IndexError, ValueError, ArithmeticError):
            problem = "has an invalid argument"
        return (_skipped(chunk, problem),)

    def finish(
        self,
        api: str,
        call_stream: CallStream,
        shaders: dict[int, Shader],
        files: dict[str, SourceFile],
    ) -> Capture:
        resources: dict[int, Resource] = {**self.buffers, **self.textures}
        return Capture(
            api,
            tuple(self.events),
            self._named(self.queues),
            self._named(resources),
            self._named(self.pipelines),
            shaders,
            files,
            screenshot=call_stream.screenshot,
            origin={"tool": call_stream.tool, **self.origin},
            missing_contents=self.missing_contents,
        )

    def _named(self, objects: dict[int, _Named]) -> dict[int, _Named]:
        return {
            number: replace(item, name=self.names.get(number) or item.name)
            for number, item in objects.items()
        }


def by_name(handlers: dict[str, Handler], prefix: str = "") -> dict[str, Handler]:
    """Each key names the calls that share a handler, without their prefix."""
    return {prefix + name: handler for key, handler in handlers.items() for name in key.split()}


def ignore(fields: Fields) -> None:
    """For calls that cannot change what a frame computes."""


def refuse(fields: Fields) -> None:
    raise Unsupported("is not supported")


def _skipped(chunk: Chunk, problem: str) -> Skipped:
    """With as narrow a reach as the call's name and fields give."""
    fields = chunk.fields.get("info") or chunk.fields
    name = chunk.name.removeprefix("vkCmd")
    return Skipped(
        f"{chunk.name} {problem}",
        writes=tuple(fields[output] for output in _OUTPUTS if fields.get(output)),
        draws=name.startswith(("Draw", "ClearAttachments")),
        dispatches=name.startswith(("Dispatch", "TraceRays")),
    )


def _described(value: Any) -> Any:
    """As JSON values, with only the size of any bulk data."""
    if isinstance(value, dict):
        if _HOLDERS.isdisjoint(map(type, value.values())):
            return value
        return {k: _described(v) if type(v) in _HOLDERS else v for k, v in value.items()}
    if isinstance(value, list):
        return [_described(v) if type(v) in _HOLDERS else v for v in value]
    return f"{value.size} bytes"
