"""Writes .wpix files, byte by byte from the format's rules and apart from the reader's tables."""

import struct
from collections import defaultdict

BLOCK_BYTES = 1 << 20
NULL = b"\0"
GUID = bytes(16)
QUEUE, LIST = 1, 2
RGBA8 = 28


def u32(*values):
    return b"".join(struct.pack("<I", value % (1 << 32)) for value in values)


def u64(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def f32(*values):
    return struct.pack(f"<{len(values)}f", *values)


def pointer(*parts):
    return b"\1" + b"".join(parts)


def array(*items):
    return u64(len(items)) + b"".join(items)


def blob(data):
    return u64(len(data)) + data


def counted(*items):
    """A count argument, and then the pointer to the array that it counts."""
    return u32(len(items)) + pointer(array(*items))


def floats(*values):
    return array(*map(f32, values))


def address(resource, offset=0):
    return u64(offset) + u32(resource)


def created(number):
    return GUID + pointer(u32(number))


def default_view(resource):
    return NULL + u32(resource) + NULL


def shader(bytecode=b""):
    return (pointer(blob(bytecode)) if bytecode else NULL) + u64(len(bytecode))


def container(**parts):
    chunks = [name.encode() + u32(len(data)) + data for name, data in parts.items()]
    offsets = [32 + 4 * len(chunks) + sum(map(len, chunks[:n])) for n in range(len(chunks) + 1)]
    return b"DXBC" + GUID + u32(1, offsets[-1], len(chunks), *offsets[:-1]) + b"".join(chunks)


def resource_desc(dimension, width, height=1, slices=1, mips=1, format=0, samples=1):
    sizes = u64(0, width) + u32(height) + struct.pack("<2H", slices, mips)
    return u32(dimension) + sizes + u32(format, samples, 0, 0, 0)


OPAQUE = u32(0, 0) + array(*[u32(0, 0, 2, 1, 1, 2, 1, 1, 4) + b"\x0f"] * 8)
NO_CULLING = u32(3, 1, 0, 0) + f32(0, 0) + u32(1, 0, 0, 0, 0)
NO_DEPTH = u32(0, 0, 0, 0) + b"\0\0" + u32(*[0] * 8)


def graphics_desc(root_signature, vertex, pixel, geometry=b"", format=RGBA8):
    shaders = shader(vertex) + shader(pixel) + shader() * 2 + shader(geometry)
    no_stream_output = NULL + u32(0) + NULL + u32(0, 0)
    fixed = OPAQUE + u32(-1) + NO_CULLING + NO_DEPTH + NULL + u32(0, 0, 3)
    targets = u32(1) + array(u32(format), *[u32(0)] * 7) + u32(0, 1, 0, 0)
    return u32(root_signature) + shaders + no_stream_output + fixed + targets + shader() + u32(0)


def pack(pieces):
    """XPRESS for a list of literal bytes and (distance, length) matches."""
    out, flags, nibble_at = bytearray(), [], None
    groups = []
    for piece in pieces:
        for item in piece if isinstance(piece, bytes) else [piece]:
            if len(flags) % 32 == 0:
                groups.append(len(out))
                out += bytes(4)
            flags.append(isinstance(item, tuple))
            if not flags[-1]:
                out.append(item)
                continue
            distance, extra = item[0], item[1] - 3
            out += struct.pack("<H", distance - 1 << 3 | min(extra, 7))
            if extra >= 7 and nibble_at is None:
                nibble_at = len(out)
                out.append(min(extra - 7, 15))
            elif extra >= 7:
                out[nibble_at] |= min(extra - 7, 15) << 4
                nibble_at = None
            if extra >= 22:
                out.append(min(extra - 22, 255))
            if extra >= 277:
                out += struct.pack("<H", extra) if extra <= 0xFFFF else bytes(2) + u32(extra)
    for group, position in enumerate(groups):
        bits = "".join("01"[flag] for flag in flags[32 * group : 32 * group + 32]).ljust(32, "1")
        out[position : position + 4] = u32(int(bits, 2))
    return bytes(out)


class Filled:
    """Stands for `size` bytes of one value, which are only ever written compressed."""

    def __init__(self, value, size):
        self.value, self.size = value, size

    def __len__(self):
        return self.size


class Writer:
    def __init__(self):
        self.streams = defaultdict(list)
        self.sequence = 1
        self._unsubmitted = []
        self.record(3, 1075, u32(0, 0), pointer(u32(0, 0, 0, 0)), created(QUEUE))

    def record(self, stream, kind, *parts):
        size = 24 + sum(map(len, parts))
        header = b"<EVT" + u32(kind) + u64(self.sequence, size) + bytes(40) + b"META" + bytes(20)
        self.streams[stream] += [header, *parts]
        self.sequence += 1
        return self.sequence - 1

    def name(self, number, text):
        self.record(300, 973, u32(number, 0), pointer(u64(len(text)), text.encode("utf-16-le")))

    def resource(self, number, desc, data=None, footprints=(bytes(28),), state=0):
        contents = 0
        if data is not None:
            start = u32(number, 1) + u64(0) + array(*footprints) + u64(len(data))
            contents = self.record(101, 2029, start, data)
        ending = u32(0, 0, 0, state) + NULL + GUID + u64(contents) + array(u32(state))
        self.record(100, 1700, u32(0, number, 1, 0, 0, 1, 1, 0), desc, ending)

    def buffer(self, number, data):
        self.resource(number, resource_desc(1, len(data)), data)

    def target(self, number, width, height, **options):
        self.resource(number, resource_desc(3, width, height, format=RGBA8, **options), state=4)

    def root_signature(self, number, serialized):
        data = container(RTS0=serialized)
        self.record(11, 1083, u32(0, 0, 0), pointer(blob(data)), u64(len(data)), created(number))

    def pipeline(self, number, desc):
        self.record(4, 1077, u32(0, 0), pointer(desc), created(number))

    def command(self, kind, *parts):
        if not self._unsubmitted:
            self._unsubmitted.append(self.record(1001, 993, u32(LIST, 0, 0, 0)))
        self._unsubmitted.append(self.record(1001, kind, u32(LIST), *parts))

    def aim_at(self, target, width, height):
        self.command(1029, counted(default_view(target)), u32(0), NULL)
        self.command(1004, counted(f32(0, 0, width, height, 0, 1)))
        self.command(1005, counted(u32(0, 0, width, height)))
        self.command(1003, u32(4))

    def submit(self):
        self.command(992, u32(0))
        commands, self._unsubmitted = self._unsubmitted, []
        self.record(1000, 1065, u32(QUEUE, 1), array(u32(LIST) + u64(commands[0], len(commands))))

    def present(self, target):
        self.record(1000, 1885, u32(QUEUE, target, 0), u64(0))

    def save(self, path):
        if self._unsubmitted:
            self.submit()
        with path.open("wb") as file:
            file.write((b"GFXA" + u32(-1) + b"GFXB" + u32(1)).ljust(1024, NULL))
            file.write((b"<CAP" + u32(2)).ljust(64, NULL))
            entries = []
            for number, parts in self.streams.items():
                for block in _blocks(parts):
                    entries.append(b"DIR3" + u32(number) + u64(file.tell(), len(block), 0))
                    file.write(block)
            file.write(_directory(entries, b"DIR2") + b"CAP>".rjust(64, NULL))
            section = b"DIR1" + u32(0) + u64(1024, file.tell() - 1024, 0)
            file.write(_directory([section], b"DIR0") + b"GFXBGFXA".rjust(1024, NULL))
        return path


def _directory(entries, tag):
    return b"".join(entries) + bytes(16) + u64(32 * len(entries)) + u32(len(entries)) + tag


def _blocks(parts):
    plain = []
    for part in [*parts, Filled(0, 0)]:
        if not isinstance(part, Filled):
            plain.append(part)
            continue
        data, plain = b"".join(plain), []
        for start in range(0, len(data), BLOCK_BYTES):
            yield b"BLOKDATA" + blob(data[start : start + BLOCK_BYTES])
        for start in range(0, part.size, BLOCK_BYTES):
            size = min(part.size - start, BLOCK_BYTES)
            packed = pack([bytes([part.value]), (1, size - 1)])
            yield b"BLOKCOMP" + blob(b"CBLKDATA" + u64(size) + packed)
