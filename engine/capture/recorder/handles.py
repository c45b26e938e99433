"""What the recorder returns for the objects that it creates, and the views made from them."""

from typing import Any

from msgspec.structs import replace

from engine.capture.commands import IndirectArgument, QueryKind, TextureLocation
from engine.capture.record import Int3
from engine.capture.resources import (
    Address,
    BufferView,
    Plane,
    Subresource,
    Texture,
    TextureView,
    Usage,
)
from engine.formats.dxgi import Format
from hlsl.classes import dataclass
from hlsl.options import Stage
from hlsl.reflection import Shape


@dataclass(frozen=True)
class Handle:
    """`int(handle)` is the object's id in the capture."""

    id: int

    def __index__(self) -> int:
        return self.id


@dataclass(frozen=True)
class BufferHandle(Handle):
    """Views take the fields of BufferView: offset, size, format, stride and counter."""

    size: int
    stride: int  # The size of one row of the array that the buffer was made from.
    format: Format  # For typed views.
    index_format: Format

    def at(self, offset: int) -> Address:
        return Address(self.id, offset)

    def view(self, **fields: Any) -> BufferView:
        if isinstance(fields.get("counter"), BufferHandle):
            fields["counter"] = fields["counter"].at(0)
        size = max(0, self.size - fields.get("offset", 0))
        return replace(BufferView(self.id, size=size, format=self.format), **fields)

    def cbv(self, **fields: Any) -> BufferView:
        return self.view(usage=Usage.CBV, **fields)

    def srv(self, **fields: Any) -> BufferView:
        return self.view(usage=Usage.SRV, **fields)

    def uav(self, **fields: Any) -> BufferView:
        return self.view(usage=Usage.UAV, **fields)


@dataclass(frozen=True)
class TextureHandle(Handle):
    """Views take the fields of TextureView: format, shape, first_mip, mips, first_slice..."""

    description: Texture
    shape: Shape

    @property
    def width(self) -> int:
        return self.description.width

    @property
    def height(self) -> int:
        return self.description.height

    def at(
        self, mip: int = 0, slice: int = 0, origin: Int3 = (0, 0, 0), plane: Plane = Plane.MAIN
    ) -> TextureLocation:
        """A place in the texture, for copies."""
        return TextureLocation(self.id, Subresource(mip, slice, plane), origin)

    def view(self, **fields: Any) -> TextureView:
        return replace(TextureView(self.id, shape=self.shape), **fields)

    def srv(self, **fields: Any) -> TextureView:
        return self.view(usage=Usage.SRV, **fields)

    def uav(self, mip: int = 0, **fields: Any) -> TextureView:
        return self.target(mip, usage=Usage.UAV, **fields)

    def target(self, mip: int = 0, slice: int | None = None, **fields: Any) -> TextureView:
        """A render target or depth-stencil view of one slice, or of all of them."""
        if slice is not None:
            fields |= {"first_slice": slice, "slices": 1}
        if self.shape in (Shape.TEXTURE_CUBE, Shape.TEXTURE_CUBE_ARRAY):
            fields.setdefault("shape", Shape.TEXTURE_2D_ARRAY)
        return self.view(first_mip=mip, mips=1, **fields)


@dataclass(frozen=True)
class StructureHandle(Handle):
    """An acceleration structure."""

    address: int  # By which instances and shaders name it.

    def srv(self) -> BufferView:
        return BufferView(self.id, usage=Usage.STRUCTURE)


@dataclass(frozen=True)
class ShaderHandle(Handle):
    stage: Stage


@dataclass(frozen=True)
class RootSignatureHandle(Handle):
    pass


@dataclass(frozen=True)
class PipelineHandle(Handle):
    pass


@dataclass(frozen=True)
class HeapHandle(Handle):
    pass


@dataclass(frozen=True)
class QueryHeapHandle(Handle):
    count: int
    kind: QueryKind


@dataclass(frozen=True)
class FenceHandle(Handle):
    pass


@dataclass(frozen=True)
class CommandSignature:
    arguments: tuple[IndirectArgument, ...]
    stride: int


ResourceHandle = BufferHandle | TextureHandle
