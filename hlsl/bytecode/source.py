"""The source text and compiler arguments that debug builds keep, in a container or a PDB."""

import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace

from hlsl.bytecode import msf
from hlsl.bytecode.bitstream import read_block
from hlsl.bytecode.container import MAGIC, Container, bitcode, string_at
from hlsl.bytecode.errors import BytecodeError, reading
from hlsl.bytecode.metadata import (
    METADATA_BLOCK,
    MODULE_BLOCK,
    as_bytes,
    as_node,
    as_text,
    named_metadata,
)
from hlsl.classes import dataclass
from hlsl.sources import normalize

MAX_SOURCE_BYTES = 256 << 20

_DXC_CONTAINER_STREAM = 5
_FIRST_WITH_2021 = (1, 7, 2308)  # The DXC that made HLSL 2021 the default.
_FXC_FILE_PREFIX = "/src/files/"
_FXC_ROW_MAJOR = 0x8
_FXC_DEFINE = re.compile(r"(?:^|\s)/D\s*(\w.*?)(?=\s+/D\s*\w|\s*$)", re.DOTALL)
_CONTENTS_SECTION, _NAMES_SECTION, _ARGUMENTS_SECTION = range(3)


@dataclass(frozen=True)
class EmbeddedSource:
    """Paths are spelled as the compiler saw them, and text is in the author's encoding."""

    main: str  # A key of `files`.
    files: dict[str, bytes]
    arguments: tuple[str, ...]  # As DXC would take them, for FXC's shaders too.
    container: Container | None = None  # Where it was found, which for DXC may be inside a PDB.


def embedded_source(container: Container) -> EmbeddedSource | None:
    with reading("the shader's debug data"):
        found = _from_parts(container.parts)
    return found and replace(found, container=container)


def _from_parts(parts: Mapping[str, bytes]) -> EmbeddedSource | None:
    if "SRCI" in parts:
        return _from_source_info(parts["SRCI"], parts.get("VERS"))
    if "ILDB" in parts:
        return _from_bitcode(bitcode(parts["ILDB"]))
    if "SPDB" in parts:
        return _from_fxc_pdb(msf.read_streams(parts["SPDB"]))
    return None


def pdb_source(data: bytes) -> EmbeddedSource | None:
    """The source in a separate debug file, in any of the forms that FXC and DXC write."""
    if data.startswith(MAGIC):
        return embedded_source(Container.parse(data))
    with reading("the PDB"):
        if data[8:12] == b"DXIL":  # Early DXC wrote a bare ILDB part.
            return _from_bitcode(bitcode(data))
        streams = msf.read_streams(data)
        if container := dxc_pdb_container(streams):
            return embedded_source(container)
        return _from_fxc_pdb(streams)


def dxc_pdb_container(streams: list[bytes]) -> Container | None:
    data = b"".join(streams[_DXC_CONTAINER_STREAM : _DXC_CONTAINER_STREAM + 1])
    return Container.parse(data) if data.startswith(MAGIC) else None


def missing_source_advice(container: Container) -> str:
    """Says how the shader would have kept its source."""
    flags = "DXC's -Zi -Qembed_debug" if container.is_dxil else "FXC's /Zi (D3DCOMPILE_DEBUG)"
    if container.pdb_name:
        return (
            f"The shader's source is in {container.pdb_name}: name its folder with --pdb-dir, "
            f"or compile with {flags}."
        )
    return (
        f"The shader has no source. To keep it, compile with {flags}; or write a PDB with "
        "-Zi -Fd FOLDER\\ and name that folder with --pdb-dir."
    )


def _source(main: str, files: dict[str, bytes], arguments: list[str]) -> EmbeddedSource | None:
    """Compilers spell the main file's path one way as its name, and another beside its text."""
    if not any(files.values()):
        return None
    wanted = normalize(main).casefold()
    key = next((path for path in files if normalize(path).casefold() == wanted), next(iter(files)))
    return EmbeddedSource(key, files, tuple(arguments))


def _from_bitcode(code: bytes) -> EmbeddedSource | None:
    named = named_metadata(read_block(code, (MODULE_BLOCK, METADATA_BLOCK)))

    def nodes(name: str) -> list[list[bytes]]:
        found = named.get(f"dx.source.{name}") or named.get(f"llvm.dbg.{name}", [])
        return [[as_bytes(item) for item in as_node(node)] for node in found]

    def strings(name: str) -> list[str]:
        return [as_text(item) for node in nodes(name) for item in node]

    files = {as_text(path): text for path, text in nodes("contents")}
    arguments = strings("args") + [f"-D{define}" for define in strings("defines")]
    compiler = " ".join(as_text(as_node(node)[0]) for node in named.get("llvm.ident", []))
    return _source("".join(strings("mainFileName")), files, _default_language(compiler) + arguments)


def _default_language(compiler: str) -> list[str]:
    """Some early builds of DXC are numbered by their year, and others pass for clang."""
    version = tuple(int(number) for number in re.findall(r"\d+", compiler)[:3])
    is_early = version < _FIRST_WITH_2021 or version > (2000,) or compiler.startswith("clang")
    return ["-HV", "2018"] if version and is_early else []


def _from_source_info(part: bytes, compiler: bytes | None) -> EmbeddedSource | None:
    (count,) = struct.unpack_from("<H", part, 6)
    sections = {
        struct.unpack_from("<H", section, 6)[0]: section[8:] for section in _sized(part, 8, count)
    }
    (count,) = struct.unpack_from("<I", sections[_NAMES_SECTION], 4)
    paths = [string_at(entry, 16) for entry in _sized(sections[_NAMES_SECTION], 10, count)]
    texts = _source_texts(sections[_CONTENTS_SECTION])
    arguments = _paired_arguments(sections[_ARGUMENTS_SECTION])
    if compiler and struct.unpack_from("<2H", compiler) < _FIRST_WITH_2021[:2]:
        arguments = ["-HV", "2018", *arguments]
    return _source("".join(paths[:1]), dict(zip(paths, texts, strict=True)), arguments)


def _sized(data: bytes, offset: int, count: int) -> Iterator[bytes]:
    """A run of entries that each begin with their own size."""
    for _ in range(count):
        (size,) = struct.unpack_from("<I", data, offset)
        if size < 8:
            raise BytecodeError("the shader's source information is damaged")
        yield data[offset : offset + size]
        offset += size


def _source_texts(section: bytes) -> list[bytes]:
    compressed, size, _, count = struct.unpack_from("<H3I", section, 6)
    entries = section[20 : 20 + size]
    if compressed:
        entries = zlib.decompressobj().decompress(entries, MAX_SOURCE_BYTES)
    return [
        entry[12 : 12 + struct.unpack_from("<I", entry, 8)[0] - 1]
        for entry in _sized(entries, 0, count)
    ]


def _paired_arguments(section: bytes) -> list[str]:
    size, count = struct.unpack_from("<2I", section, 4)
    words = section[12 : 12 + size].decode(errors="replace").split("\0")[: 2 * count]
    pairs = zip(words[::2], words[1::2], strict=True)
    return [word for name, value in pairs if name for word in (f"-{name}", value) if word]


def _from_fxc_pdb(streams: list[bytes]) -> EmbeddedSource | None:
    named = msf.named_streams(streams)
    # The names of streams are in lower case; the table of strings has the original spelling.
    strings = named.get("/names", b"")[13:].decode(errors="replace").split("\0")
    spelling = {string.lower(): string for string in reversed(strings)}
    files = {
        spelling.get(path, path): text
        for name, text in named.items()
        if (path := name.removeprefix(_FXC_FILE_PREFIX)) != name
    }
    symbols = [stream for stream in streams if not any(stream is text for text in named.values())]
    return _source(strings[0], files, _fxc_arguments(symbols))


def _fxc_arguments(streams: list[bytes]) -> list[str]:
    symbols = next((stream for stream in streams if b"hlslFlags\0" in stream), None)
    if symbols is None:
        return []

    def value(key: bytes) -> str:
        start = symbols.find(key + b"\0")
        return string_at(symbols, start + len(key) + 1) if start >= 0 else ""

    arguments = ["-E", value(b"hlslEntry"), "-T", value(b"hlslTarget")]
    if int(value(b"hlslFlags"), 16) & _FXC_ROW_MAJOR:
        arguments.append("-Zpr")
    for define in _FXC_DEFINE.findall(value(b"hlslDefines")):
        name, equals, text = define.partition("=")
        quoted = len(text) > 1 and text[0] == text[-1] == '"'
        arguments.append(f"-D{name}{equals}{text[1:-1] if quoted else text}")
    return arguments
