"""Descriptor sets. Their contents are resolved when a command buffer is submitted."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from typing import NamedTuple

from msgspec.structs import replace

from engine.capture.blob import Blob
from engine.capture.commands import SlotBinding
from engine.capture.pipelines import Slot
from engine.capture.resources import Buffer, BufferView, Descriptor, Sampler, TextureView, Usage
from engine.importers.apis.builder import Builder, Objects, Unsupported
from engine.importers.apis.call_stream import Fields
from engine.importers.apis.vulkan import values
from engine.importers.apis.vulkan.images import Images
from engine.importers.apis.vulkan.memory import Memory
from engine.importers.apis.vulkan.rays.structures import Structures
from hlsl.reflection import RegisterClass

MAX_DESCRIPTORS = 1 << 22  # In one set.
MAX_BOUND_DESCRIPTORS = 1 << 26  # In all the different contents of sets that a frame binds.

INLINE = "INLINE_UNIFORM_BLOCK"
_WITH_SAMPLER = ("SAMPLER", "COMBINED_IMAGE_SAMPLER")
_UNWATCHED = ("SAMPLER", "UNIFORM_BUFFER", "ACCELERATION_STRUCTURE")
_VARIABLE_COUNT = 8


class Binding(NamedTuple):
    kind: str
    size: int  # In descriptors, or in bytes for an inline block.
    immutable_samplers: list[int]
    variable: bool
    mutable_kinds: tuple[str, ...]
    offset: int | None = None  # In a descriptor buffer, where the file holds the driver's answer.


class Entry(NamedTuple):
    view: BufferView | TextureView | None = None
    sampler: Sampler | None = None
    absent: str = ""  # An object that it names, and that the capture lacks.


_EMPTY = Entry()
Layout = dict[int, Binding]  # In the order of their numbers.


class DescriptorSet:
    def __init__(self, layout: Layout) -> None:
        if sum(item.size for item in layout.values()) > MAX_DESCRIPTORS:
            raise Unsupported(f"uses a set of over {MAX_DESCRIPTORS:,} descriptors")
        self.layout = layout
        self.dynamic_count = sum(item.size for item in layout.values() if _is_dynamic(item))
        self.entries: dict[int, dict[int, Entry]] = {number: {} for number in layout}
        self.inline: dict[int, bytearray] = {}
        self.resolved: dict[int, tuple[SlotBinding, ...]] = {}  # By the index it is bound at.
        self.doubts: dict[int, str] = {}  # What is needed to be sure of each binding's entries.
        self._absent: dict[int, str] = {}

    def places(self, binding: int, element: int) -> Iterator[tuple[int, int]]:
        """From this element on. What runs past the end of a binding goes on in the next."""
        for number, item in self.layout.items():
            if number >= binding:
                yield from zip(repeat(number), range(element, item.size))
                element = max(element - item.size, 0)

    def lacking(self, number: int) -> str:
        """What work that uses a binding has to run without. Which elements of an array are read
        can be watched only for textures and storage buffers."""
        if number in self.doubts or not (absent := self.absent(number)):
            return self.doubts.get(number, "")
        binding = self.layout[number]
        is_watched = not (binding.kind.startswith(_UNWATCHED) or absent.startswith("sampler"))
        return "" if binding.size > 1 and is_watched else absent

    def absent(self, number: int) -> str:
        """An object that a binding names, and that the capture lacks: a sampler, if any is."""
        if number in self.layout and number not in self._absent:
            ignored = ("sampler",) if self.layout[number].immutable_samplers else ()
            named = (entry.absent for entry in self.entries[number].values())
            found = (each for each in named if each and not each.startswith(ignored))
            first = max(found, key=lambda each: each.startswith("sampler"), default="")
            self._absent[number] = first and f"{first}, which the capture lacks"
        return self._absent.get(number, "")

    def touch(self) -> None:
        """Before it is written."""
        self.resolved.clear()
        self._absent.clear()

    def write_inline(self, binding: int, offset: int, data: bytes) -> None:
        size = self.layout[binding].size
        block = self.inline.setdefault(binding, bytearray(size))
        block[offset : offset + len(data)] = data[: max(size - offset, 0)]


class Descriptors:
    def __init__(
        self, builder: Builder, memory: Memory, images: Images, structures: Structures
    ) -> None:
        self.sets: Objects[DescriptorSet] = Objects("descriptor set")
        self.template_bind_points: Objects[str] = Objects("descriptor update template")
        self.names_absent = False  # Whether any entry does.
        self._builder = builder
        self._memory = memory
        self._images = images
        self._structures = structures
        self._bound = 0
        self._samplers: dict[int, Sampler] = {}
        self._layouts: Objects[Layout] = Objects("descriptor set layout")
        self._pipeline_layouts: Objects[list[int]] = Objects("pipeline layout")

    def create_sampler(self, call: Fields) -> None:
        self._samplers[call["id"]] = values.sampler(call["info"])

    def create_template(self, call: Fields) -> None:
        self.template_bind_points[call["id"]] = call["info"]["pipelineBindPoint"]

    def create_pipeline_layout(self, call: Fields) -> None:
        self._pipeline_layouts[call["id"]] = call["info"]["pSetLayouts"]

    def create_layout(self, call: Fields) -> None:
        info = call["info"]
        extension = info.get("VkDescriptorSetLayoutBindingFlagsCreateInfo", {})
        flags = dict(enumerate(extension.get("pBindingFlags", ())))
        lists = info.get("VkMutableDescriptorTypeCreateInfoEXT", {}).get("lists", ())
        kinds = dict(enumerate(tuple(map(str, each["pDescriptorTypes"])) for each in lists))
        layout = {
            item["binding"]: Binding(
                str(item["descriptorType"]),
                item["descriptorCount"],
                item["pImmutableSamplers"],
                variable=bool(flags.get(index, 0) & _VARIABLE_COUNT),
                mutable_kinds=kinds.get(index, ()),
            )
            for index, item in enumerate(info["pBindings"])
        }
        self._layouts[call["id"]] = dict(sorted(layout.items()))

    def set_binding_offset(self, call: Fields) -> None:
        layout = self._layouts.get(call["layout"], {})
        if binding := layout.get(call["binding"]):
            layout[call["binding"]] = binding._replace(offset=call["pOffset"])

    def allocate(self, call: Fields) -> None:
        info = call["info"]
        extension = info.get("VkDescriptorSetVariableDescriptorCountAllocateInfo", {})
        count = (extension.get("pDescriptorCounts") or [0])[0]
        layout = {
            number: item._replace(size=count) if item.variable else item
            for number, item in self._layouts[info["pSetLayouts"][0]].items()
        }
        self.sets[call["id"]] = DescriptorSet(layout)

    def set_layout(self, pipeline_layout: int, index: int) -> Layout:
        return self._layouts[self._pipeline_layouts[pipeline_layout][index]]

    def set_contents(self, call: Fields) -> None:
        """The slots of all bindings come as one list, in which an inline block has one."""
        target, slots = self.sets[call["id"]], iter(call["slots"])
        for number, binding in target.layout.items():
            count = min(binding.size, 1) if binding.kind == INLINE else binding.size
            for index, slot in zip(range(count), slots, strict=False):
                if binding.kind == INLINE:
                    data = call["inline"].part(slot["offset"], binding.size)
                    target.write_inline(number, 0, data.read())
                elif slot.get("type") != "UNWRITTEN":
                    target.entries[number][index] = self._saved_entry(binding.kind, slot)

    def _saved_entry(self, kind: str, slot: Fields) -> Entry:
        if "type" in slot:
            resource = slot.get("resource", 0)
            return self.entry(slot["type"], {**slot, "buffer": resource, "imageView": resource})
        fields = {**slot["bufferInfo"], **slot["imageInfo"], "resource": slot["texelBufferView"]}
        return self.entry(kind, fields)

    def entry(self, kind: str, info: Fields) -> Entry:
        """A set may name objects that were destroyed, or that the frame never used."""
        view: BufferView | TextureView | None = None
        named, field = "image view", "imageView"
        with suppress(Unsupported):
            if "TEXEL" in str(kind):
                named, field = "buffer view", "resource"
                view = self._memory.views[info[field]]
            elif kind == "ACCELERATION_STRUCTURE":
                named, field = "acceleration structure", "resource"
                view = self._structures.view(info[field])
            elif "BUFFER" in str(kind):
                named, field = "buffer", "buffer"
                view = self._memory.view(info)
            else:
                view = self._images.views[info[field]]
        sampler, absent = self._samplers.get(info.get("sampler", 0)), ""
        if kind != "SAMPLER" and view is None and info[field]:
            absent = f"{named} {info[field]}"
        elif kind in _WITH_SAMPLER and sampler is None and info.get("sampler"):
            absent = f"sampler {info['sampler']}"
        self.names_absent |= bool(absent)
        return Entry(view and typed_for(str(kind), view), sampler, absent)

    def update(self, call: Fields) -> None:
        for write in call["pDescriptorWrites"]:
            if target := self.sets.get(call.get("descriptorSet") or write["dstSet"]):
                self.write(target, write)
        for copy in call.get("pDescriptorCopies", ()):
            if copy["dstSet"] in self.sets:
                _copy(self.sets[copy["srcSet"]], self.sets[copy["dstSet"]], copy)

    def write(self, target: DescriptorSet, write: Fields) -> None:
        target.touch()
        binding, element = write["dstBinding"], write["dstArrayElement"]
        if inline := write.get("VkWriteDescriptorSetInlineUniformBlock"):
            target.write_inline(binding, element, inline["pData"].read())
        structures = write.get("VkWriteDescriptorSetAccelerationStructureKHR", {})
        handles = structures.get("pAccelerationStructures") or write["pTexelBufferView"]
        infos = write["pImageInfo"] or write["pBufferInfo"] or [{"resource": n} for n in handles]
        for (number, index), info in zip(target.places(binding, element), infos, strict=False):
            target.entries[number][index] = self.entry(write["descriptorType"], info)

    def resolve(
        self, source: DescriptorSet, index: int, dynamic_offsets: list[int]
    ) -> tuple[SlotBinding, ...]:
        """What binding the set as set `index` puts in each slot."""
        if index not in source.resolved:
            self._bound += sum(item.size for item in source.layout.values())
            if self._bound > MAX_BOUND_DESCRIPTORS:
                raise Unsupported(f"brings the frame to over {MAX_BOUND_DESCRIPTORS:,} descriptors")
            source.resolved[index] = tuple(self._slots(source, index))
        if not dynamic_offsets:
            return source.resolved[index]
        offsets = iter(dynamic_offsets)
        return tuple(
            SlotBinding(item.slot, tuple(_moved(d, next(offsets, 0)) for d in item.descriptors))
            if _is_dynamic(source.layout[item.slot.register])
            else item
            for item in source.resolved[index]
        )

    def _slots(self, source: DescriptorSet, index: int) -> Iterator[SlotBinding]:
        for number, binding in source.layout.items():
            slot = Slot(RegisterClass.SRV, number, index)
            if binding.kind == INLINE:
                yield SlotBinding(slot, (self._inline_buffer(source.inline.get(number, b"")),))
                continue
            written = source.entries[number]
            entries = [written.get(element, _EMPTY) for element in range(binding.size)]
            if binding.kind != "SAMPLER":
                yield SlotBinding(slot, tuple([entry.view for entry in entries]))
            if binding.kind in (*_WITH_SAMPLER, "MUTABLE"):
                fixed = tuple(map(self._samplers.get, binding.immutable_samplers))
                samplers = fixed or tuple(entry.sampler for entry in entries)
                yield SlotBinding(Slot(RegisterClass.SAMPLER, number, index), samplers)

    def _inline_buffer(self, data: bytes | bytearray) -> BufferView:
        number = self._builder.new_id()
        contents = Blob.of(bytes(data))
        self._builder.buffers[number] = Buffer(len(data), "Inline uniform block", contents)
        return BufferView(number, 0, len(data), Usage.CBV)


def typed_for(kind: str, view: BufferView | TextureView) -> BufferView | TextureView:
    """The view as a type of descriptor holds it. A storage one may be read or written."""
    if kind.startswith(("STORAGE", "ACCELERATION")):
        return view
    return replace(view, usage=Usage.CBV if "UNIFORM_BUFFER" in kind else Usage.SRV)


def _is_dynamic(binding: Binding) -> bool:
    return binding.kind.endswith("_DYNAMIC")


def _moved(view: Descriptor | None, offset: int) -> Descriptor | None:
    return replace(view, offset=view.offset + offset) if isinstance(view, BufferView) else view


def _copy(source: DescriptorSet, target: DescriptorSet, copy: Fields) -> None:
    target.touch()
    count, first = copy["descriptorCount"], copy["srcArrayElement"]
    if block := source.inline.get(copy["srcBinding"]):
        data = bytes(block[first : first + count])
        target.write_inline(copy["dstBinding"], copy["dstArrayElement"], data)
        return
    sources = source.places(copy["srcBinding"], first)
    targets = target.places(copy["dstBinding"], copy["dstArrayElement"])
    for _, (number, index), (to, at) in zip(range(count), sources, targets, strict=False):
        target.entries[to][at] = source.entries[number].get(index, _EMPTY)
