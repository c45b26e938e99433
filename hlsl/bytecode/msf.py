"""The multi-stream file, version 7, which is the outer form of a PDB."""

import struct
from collections.abc import Iterable

from hlsl.bytecode.container import string_at, table_at
from hlsl.bytecode.errors import BytecodeError, reading

MAGIC = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
INFO_STREAM = 1
_ABSENT = 0xFFFFFFFF


def read_streams(data: bytes) -> list[bytes]:
    if not data.startswith(MAGIC):
        raise BytecodeError("the debug data is not a PDB")
    with reading("the PDB"):
        block_size, _, _, directory_size, _, map_block = struct.unpack_from("<6I", data, len(MAGIC))

        def block_numbers(table: bytes, offset: int, size: int) -> tuple[int, ...]:
            return struct.unpack_from(f"<{-(-size // block_size)}I", table, offset)

        def gather(blocks: Iterable[int], size: int) -> bytes:
            joined = b"".join(data[n * block_size : (n + 1) * block_size] for n in blocks)
            if len(joined) < size:
                raise BytecodeError("the PDB is cut short")
            return joined[:size]

        _check_fits(directory_size, data)
        directory_blocks = block_numbers(data, map_block * block_size, directory_size)
        directory = gather(directory_blocks, directory_size)
        (count,) = struct.unpack_from("<I", directory)
        sizes = [0 if n == _ABSENT else n for n in struct.unpack_from(f"<{count}I", directory, 4)]
        _check_fits(sum(sizes), data)
        streams = []
        offset = 4 + 4 * count
        for size in sizes:
            blocks = block_numbers(directory, offset, size)
            streams.append(gather(blocks, size))
            offset += 4 * len(blocks)
        return streams


def named_streams(streams: list[bytes]) -> dict[str, bytes]:
    with reading("the PDB's table of names"):
        info = streams[INFO_STREAM]
        (names_size,) = struct.unpack_from("<I", info, 28)
        (count,) = struct.unpack_from("<I", info, 32 + names_size)
        offset = 32 + names_size + 8
        for _bit_set in ("present", "deleted"):
            offset += 4 + 4 * struct.unpack_from("<I", info, offset)[0]
        pairs = table_at(info, offset, count, "<2I")
        return {string_at(info, 32 + name): streams[stream] for name, stream in pairs}


def _check_fits(size: int, data: bytes) -> None:
    if size > len(data):
        raise BytecodeError("the PDB claims more data than it holds")
