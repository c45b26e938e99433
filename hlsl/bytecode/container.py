"""The DXBC container, in which both FXC and DXC wrap their output."""

import struct
from collections.abc import Iterator
from typing import Any

from hlsl.bytecode.errors import BytecodeError, reading
from hlsl.classes import dataclass
from hlsl.options import STAGES_BY_PREFIX, Stage

MAGIC = b"DXBC"
DEBUG_PARTS = ("ILDB", "SPDB", "SRCI", "SDBG", "PDBI")
_CODE_PARTS = ("DXIL", "SHEX", "SHDR", "ILDB")
_PROFILE_PREFIXES = {
    0: "ps",
    1: "vs",
    2: "gs",
    3: "hs",
    4: "ds",
    5: "cs",
    6: "lib",
    13: "ms",
    14: "as",
}


@dataclass(frozen=True)
class Container:
    checksum: bytes
    parts: dict[str, bytes]

    @classmethod
    def parse(cls, data: bytes) -> "Container":
        if data[:4] != MAGIC:
            raise BytecodeError("the shader is not in a DXBC container")
        parts: dict[str, bytes] = {}
        with reading("the shader container"):
            checksum, count = struct.unpack_from("<16s8xI", data, 4)
            for offset in struct.unpack_from(f"<{count}I", data, 32):
                tag, size = struct.unpack_from("<4sI", data, offset)
                name = tag.decode("latin-1")
                if offset + 8 + size > len(data) or name in parts or len(parts) == 64:
                    raise BytecodeError("the shader container is cut short or damaged")
                parts[name] = data[offset + 8 : offset + 8 + size]
        return cls(checksum, parts)

    def to_bytes(self) -> bytes:
        """The checksum is carried over, as the name under which a PDB may be filed."""
        chunks = [
            struct.pack("<4sI", name.encode("latin-1"), len(data)) + data
            for name, data in self.parts.items()
        ]
        offsets = [32 + 4 * len(chunks)]
        for chunk in chunks:
            offsets.append(offsets[-1] + len(chunk))
        size = offsets.pop()
        layout = f"<4s16s3I{len(chunks)}I"
        header = struct.pack(layout, MAGIC, self.checksum, 1, size, len(chunks), *offsets)
        return header + b"".join(chunks)

    def without_debug_data(self) -> "Container":
        """Leaves out the source, and with it the paths of the machine that compiled it."""
        kept = {name: data for name, data in self.parts.items() if name not in DEBUG_PARTS}
        if "ILDN" in kept:
            name = (self.pdb_name or "").replace("\\", "/").rpartition("/")[2].encode()
            kept["ILDN"] = struct.pack("<2H", 0, len(name)) + name + b"\0"
        return Container(self.checksum, kept)

    def first(self, *names: str) -> bytes | None:
        return next((self.parts[name] for name in names if name in self.parts), None)

    @property
    def is_dxil(self) -> bool:
        return "DXIL" in self.parts or "ILDB" in self.parts

    @property
    def profile(self) -> str:
        """Such as `ps_6_0`."""
        code = self.first(*_CODE_PARTS)
        if code is None or len(code) < 4:
            raise BytecodeError("the shader container holds no code")
        model, kind = struct.unpack_from("<HH", code)
        return f"{_PROFILE_PREFIXES.get(kind, 'unknown')}_{model >> 4 & 15}_{model & 15}"

    @property
    def stage(self) -> Stage | None:
        """None for a library."""
        return STAGES_BY_PREFIX.get(self.profile.partition("_")[0])

    @property
    def hash(self) -> str:
        """In hex. This is the name that DXC gives a PDB by default."""
        return (self.parts.get("HASH", b"")[4:20] or self.checksum).hex()

    @property
    def pdb_name(self) -> str | None:
        """The separate debug file that the compiler wrote or suggested."""
        return self.parts.get("ILDN", b"")[4:].partition(b"\0")[0].decode(errors="replace") or None


def string_at(data: bytes, offset: int) -> str:
    return data[offset : data.index(0, offset)].decode(errors="replace")


def table_at(data: bytes, offset: int, count: int, layout: str) -> Iterator[tuple[Any, ...]]:
    size = struct.calcsize(layout)
    return (struct.unpack_from(layout, data, offset + size * row) for row in range(count))


def bitcode(part: bytes) -> bytes:
    """The LLVM bitcode in a DXIL, ILDB or STAT part."""
    with reading("the DXIL header"):
        offset, size = struct.unpack_from("<2I", part, 16)
    return part[8 + offset : 8 + offset + size]
