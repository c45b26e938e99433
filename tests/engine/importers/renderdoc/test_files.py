"""The two file forms, whole and damaged."""

import random
import re
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest

from engine.capture.errors import CaptureError
from engine.importers.containers.rdc import stream
from engine.importers.containers.rdc.load import import_renderdoc
from engine.importers.containers.rdc.sections import read_rdc
from tests.engine.importers.renderdoc.comparing import skipped, spelled_out
from tests.engine.importers.renderdoc.direct3d11 import RGBA8, Program, texture_desc
from tests.engine.importers.renderdoc.writing import (
    NULL,
    Value,
    array,
    frame_bytes,
    ids,
    rdc_bytes,
    record,
    u32,
    write_rdc,
    write_zip_xml,
)

FRAMES = Path(__file__).parent / "frames"
ROUNDS = 40
VULKAN = {"driver": 8, "name": "Vulkan", "version": 0x15}


@pytest.fixture(scope="module")
def chunks():
    program = Program()
    program.texture(20, texture_desc(RGBA8), bytes(64))
    program.view(21, 20, RGBA8)
    program.sample(21)
    program.draw((1, 1, 1, 1), z=0.5)
    return program.chunks()


def vulkan_frame(name, monkeypatch):
    """The unpacked frame section of one of the lavapipe captures."""
    sections = []
    monkeypatch.setattr(
        "engine.importers.containers.rdc.sections.read_chunks",
        lambda section, *_: sections.append(section),
    )
    read_rdc(FRAMES / f"{name}.rdc")
    monkeypatch.undo()
    return sections[0].read(0, sections[0].size)


@pytest.mark.parametrize(
    ("compression", "block_size"), [(None, 0), ("lz4", 65536), ("lz4", 1 << 20), ("zstd", 131072)]
)
def test_large_contents_are_read_in_any_order(tmp_path, compression, block_size):
    noise = random.Random(1).randbytes(40_000)
    repeats = {20: 80, 21: 280, 22: 80}  # Opening passes over whole segments of the second.
    contents = {number: (noise * count)[number:] for number, count in repeats.items()}
    program = Program()
    for number, data in contents.items():
        program.buffer(number, data)
    options = {"compression": compression, "block_size": block_size}
    capture = import_renderdoc(write_rdc(tmp_path / "a.rdc", program.chunks(), **options))
    for number in (22, 20, 21, 20):
        assert capture.resources[number].contents.read() == contents[number]


def test_contents_stay_in_the_file(tmp_path, monkeypatch):
    program = Program()
    program.buffer(20, bytes(12 << 20))
    path = write_rdc(tmp_path / "a.rdc", program.chunks(), compression=None)
    sizes, read = [], stream.File.read
    monkeypatch.setattr(stream.File, "read", lambda *call: sizes.append(call[2]) or read(*call))
    assert import_renderdoc(path).resources[20].contents.size == 12 << 20
    assert sum(sizes) < 1 << 20


def test_another_api_is_refused_by_name(tmp_path, chunks):
    for path in (
        write_rdc(tmp_path / "a.rdc", chunks, driver=2, name="OpenGL"),
        write_zip_xml(tmp_path / "a.zip.xml", chunks, driver=2, name="OpenGL"),
    ):
        with pytest.raises(CaptureError, match="capture of OpenGL; only those of Vulkan"):
            import_renderdoc(path)


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.rdc", b"", "not a RenderDoc capture"),
        ("a.rdc", b"RDOC" + bytes(60), "from before RenderDoc 1.0"),
        ("a.rdc", rdc_bytes(bytes(64), version=1), "too old"),
        ("a.rdc", rdc_bytes(frame_bytes([(5, u32(1))])), "ends before its frame begins"),
        ("a.zip.xml", b"<svg/>", "not a RenderDoc export"),
        ("a.zip.xml", b"<rdc><header>", "cut short or damaged"),
    ],
    ids=range(6),
)
def test_other_files_get_a_clear_error(tmp_path, name, contents, message):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(CaptureError, match=message):
        import_renderdoc(tmp_path / name)


def test_a_missing_file_is_named(tmp_path, chunks):
    path = write_zip_xml(tmp_path / "a.zip.xml", chunks)
    (tmp_path / "a.zip").unlink()
    with pytest.raises(CaptureError, match=r"a\.zip, which holds the export's data, is not beside"):
        import_renderdoc(path)
    with pytest.raises(CaptureError, match=r"b\.rdc cannot be read"):
        import_renderdoc(tmp_path / "b.rdc")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_saved_by_an_editor_reads_the_same(tmp_path, chunks, encoding):
    path = write_zip_xml(tmp_path / "a.zip.xml", chunks)
    expected = spelled_out(import_renderdoc(path))
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert spelled_out(import_renderdoc(path)) == expected


def test_every_cut_of_a_capture_is_an_error(tmp_path, chunks):
    whole = rdc_bytes(frame_bytes(chunks))
    for size in range(0, len(whole), 13):
        (tmp_path / "a.rdc").write_bytes(whole[:size])
        with pytest.raises(CaptureError):
            import_renderdoc(tmp_path / "a.rdc")


def test_unknown_vulkan_calls_are_listed_where_they_run(tmp_path):
    begin = ids(5) + record(u32(42) + NULL + u32(0) + NULL) + ids(6)
    extended = record([*u32(1000314003), Value("enum", b"\1\7\0\0\0", "7")])
    none = u32(0) + array([])
    batch = record(u32(4) + NULL + none + array([]) + u32(1) + array(ids(5)) + none)
    chunks = [
        (4, []),
        (1037, begin),
        (1999, ids(5)),
        (1162, ids(5) + extended),
        (1038, ids(5, 6)),
        (1039, ids(3)),
        (1041, ids(3) + u32(1) + array(batch) + ids(0)),
    ]
    for write, name in ((write_rdc, "a.rdc"), (write_zip_xml, "a.zip.xml")):
        capture = import_renderdoc(write(tmp_path / name, chunks, **VULKAN))
        assert [event.name for event in capture.events] == [
            "vkQueueWaitIdle",
            "vkQueueSubmit",
            "vkBeginCommandBuffer",
            "Unknown call 1999",
            "vkCmdPipelineBarrier2",
            "vkEndCommandBuffer",
        ]
        assert skipped(capture) == [
            "Unknown call 1999 is not known",
            "vkCmdPipelineBarrier2 holds the unknown extension structure 7",
        ]


def damaged(data, generator):
    """With a few bytes changed, each near one that is in use."""
    data = bytearray(data)
    for _ in range(generator.randint(1, 12)):
        at = next(at for at in iter(lambda: generator.randrange(len(data)), -1) if data[at])
        data[at - generator.randrange(4)] = generator.choice(
            [0, 1, 2, 255, generator.randrange(256)]
        )
    return bytes(data)


def check_import(path):
    """It fails with a CaptureError, or else gives a capture of the right types."""
    with suppress(CaptureError):
        capture = import_renderdoc(path)
        msgspec.json.encode([event.arguments for event in capture.events])
        spelled_out(capture)


def test_fuzzed_files(tmp_path, chunks):
    generator = random.Random(1)
    frame, export = frame_bytes(chunks), write_zip_xml(tmp_path / "a.zip.xml", chunks)
    xml, archive = export.read_bytes(), (tmp_path / "a.zip").read_bytes()
    numbers = [found.span() for found in re.finditer(rb"\d+", xml)]
    for turn in range(ROUNDS):
        for contents in (
            rdc_bytes(damaged(frame, generator)),
            damaged(rdc_bytes(frame), generator),
        ):
            (tmp_path / "a.rdc").write_bytes(contents)
            check_import(tmp_path / "a.rdc")
        number = generator.choice([b"-1", b"4294967295", b"x", b"", b"7", b"9" * 30])
        at = generator.choice(numbers)
        export.write_bytes(xml[: at[0]] + number + xml[at[1] :] if turn % 4 else xml)
        (tmp_path / "a.zip").write_bytes(archive if turn % 4 else damaged(archive, generator))
        check_import(export)


@pytest.mark.parametrize("name", ["raster", "binding"])
def test_fuzzed_vulkan_frames(tmp_path, monkeypatch, name):
    generator, frame = random.Random(2), vulkan_frame(name, monkeypatch)
    for _ in range(ROUNDS // 2):
        (tmp_path / "a.rdc").write_bytes(rdc_bytes(damaged(frame, generator), **VULKAN))
        check_import(tmp_path / "a.rdc")
