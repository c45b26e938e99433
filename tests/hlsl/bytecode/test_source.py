import random
import shutil
from pathlib import Path

import pytest

from hlsl.bytecode import msf
from hlsl.bytecode.container import Container
from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.pdb_search import PdbFolders
from hlsl.bytecode.source import embedded_source, missing_source_advice, pdb_source
from hlsl.flags import parse_flags
from tests.engine.importers.wpix.writing import container, u32

DATA = Path(__file__).parent / "data"
STRIPPED = Container.parse((DATA / "debug.dxil").read_bytes())
SHIFT_JIS = "// 能\nfloat4 PS() : SV_Target { return 1; }".encode("cp932")


def assert_is_debug_shader(source):
    options = parse_flags(source.arguments)
    assert source.files == {source.main: (DATA / "debug.hlsl").read_bytes()}
    assert (options.entry, options.profile, options.row_major) == ("Shade", "ps_6_0", True)
    assert set(options.defines) == {"GAIN=2"}


def fxc_pdb():
    """Each stream takes one block of 512 bytes."""
    names = [b"/names", b"/src/files/c:\\game\\lit.hlsl", b"/src/files/common.hlsli"]
    table = b"\0".join(names) + b"\0"
    pairs = [n for stream, name in enumerate(names, 2) for n in (table.index(name), stream)]
    info = bytes(28) + u32(len(table)) + table + u32(3, 4, 1, 7, 0, *pairs)
    strings = u32(0xEFFEEFFE, 1, 0) + b"\0C:\\Game\\Lit.hlsl\0c:\\game\\lit.hlsl\0"
    options = b"hlslFlags\0" + b"0xd\0hlslTarget\0ps_5_0\0hlslEntry\0PS\0"
    options += b'hlslDefines\0 /DA=1 /DB="x y"\0\0'
    streams = [b"-", info, strings, SHIFT_JIS, b"#pragma once", options]
    directory = u32(len(streams), *map(len, streams), *range(3, 3 + len(streams)))
    blocks = [msf.MAGIC + u32(512, 0, 9, len(directory), 0, 1), u32(2), directory, *streams]
    return b"".join(block.ljust(512, b"\0") for block in blocks)


def fxc_shader(**parts):
    return Container.parse(container(SHEX=u32(0x50, 2), **parts))


def test_source_in_dxil():
    embedded = Container.parse((DATA / "debug-embedded.dxil").read_bytes())
    assert_is_debug_shader(embedded_source(embedded))
    assert embedded_source(Container.parse(embedded.without_debug_data().to_bytes())) is None


def test_source_in_fxc_debug_data_keeps_its_bytes_and_its_spelling():
    source = embedded_source(fxc_shader(SPDB=fxc_pdb()))
    assert source.main == "C:\\Game\\Lit.hlsl"
    assert source.files == {source.main: SHIFT_JIS, "common.hlsli": b"#pragma once"}
    assert source.arguments == ("-E", "PS", "-T", "ps_5_0", "-Zpr", "-DA=1", "-DB=x y")


@pytest.mark.parametrize("name", [STRIPPED.pdb_name.upper(), "renamed.pdb"])
def test_a_pdb_is_found_by_name_or_by_the_hash_inside_it(tmp_path, name):
    (tmp_path / "deep").mkdir()
    (tmp_path / "other.pdb").write_bytes(b"junk")
    shutil.copy(DATA / "debug.pdb", tmp_path / "deep" / name)
    assert_is_debug_shader(PdbFolders([tmp_path]).source_for(STRIPPED))


def test_a_pdb_from_another_build_is_refused(tmp_path):
    shutil.copy(DATA / "debug.pdb", tmp_path / STRIPPED.pdb_name)
    rebuilt = Container(STRIPPED.checksum, STRIPPED.parts | {"HASH": bytes(4) + b"\1" * 16})
    with pytest.raises(BytecodeError, match="another build"):
        PdbFolders([tmp_path]).source_for(rebuilt)


def test_the_name_in_a_shader_cannot_lead_outside_the_folders(tmp_path):
    (tmp_path / "pdbs").mkdir()
    (tmp_path / "lit.pdb").write_bytes(fxc_pdb())
    shader = fxc_shader(ILDN=bytes(4) + b"..\\lit.pdb\0")
    assert PdbFolders([tmp_path / "pdbs"]).source_for(shader) is None
    assert PdbFolders([tmp_path]).source_for(shader).files["common.hlsli"] == b"#pragma once"


def test_advice_names_the_flags_of_the_compiler_that_was_used():
    assert "FXC's /Zi" in missing_source_advice(fxc_shader())
    advice = missing_source_advice(STRIPPED)
    assert "-Zi -Qembed_debug" in advice
    assert STRIPPED.pdb_name in advice


def test_a_damaged_fxc_pdb_gives_source_or_one_kind_of_error():
    rng, whole, refused = random.Random(3), fxc_pdb(), 0
    used = [at for at, byte in enumerate(whole) if byte]
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[rng.choice(used) + rng.randrange(4)] = rng.choice((0, 1, 0x22, 0x80, 0xFF))
        try:
            pdb_source(bytes(damaged))
        except BytecodeError:
            refused += 1
    assert 0 < refused < 500
