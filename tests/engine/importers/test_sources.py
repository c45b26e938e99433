import pytest

from engine.importers.sources import CapturedSource, gather_sources
from hlsl.options import Options


def gathered(*shaders, includes=()):
    """Each shader is its files, the main one first."""
    captured = {
        number: CapturedSource(next(iter(files)), files, Options(includes=includes))
        for number, files in enumerate(shaders)
    }
    return gather_sources(captured)


@pytest.mark.parametrize(
    ("captured", "expected"),
    [
        ([r"C:\game\fx\a.hlsl", r"c:\GAME\common\b.h"], ["fx/a.hlsl", "common/b.h"]),
        ([r"C:\Users\kim\a.hlsl", r"D:\sdk\b.h"], ["a.hlsl", "sdk/b.h"]),
        (["/home/kim/p/a.hlsl", "/opt/b.h"], ["p/a.hlsl", "opt/b.h"]),
        ([r"\\server\share\a.hlsl", r"lib\b.h"], ["a.hlsl", "lib/b.h"]),
        (["fx/a.hlsl", r".\fx\b.h"], ["fx/a.hlsl", "fx/b.h"]),
        (["a.hlsl", "../../b.h"], ["_/_/a.hlsl", "b.h"]),
        (["..", "a:\x1b.h"], ["shader.hlsl", "_.h"]),
    ],
)
def test_paths_become_relative_and_name_no_user(captured, expected):
    files, sources = gathered(dict.fromkeys(captured, b""))
    assert list(sources[0].files) == expected
    assert [files[path].captured_path for path in expected] == captured


def test_shaders_share_a_file_however_they_spell_it():
    files, sources = gathered(
        {"vs.hlsl": b"v", "Common.h": b"c"}, {"ps.hlsl": b"p", r".\common.H": b"c"}
    )
    assert list(files) == ["vs.hlsl", "Common.h", "ps.hlsl"]
    assert sources[1].files == ("ps.hlsl", "Common.h")


def test_two_versions_of_a_file_are_kept_apart_with_what_includes_them():
    files, sources = gathered({"a.hlsl": b"a", "b.h": b"old"}, {"c.hlsl": b"c", "b.h": b"new"})
    assert sources[1].files == ("variant-2/c.hlsl", "variant-2/b.h")
    assert (files["b.h"].data, files["variant-2/b.h"].data) == (b"old", b"new")


def test_include_folders_move_with_the_files():
    shader = {"C:/p/fx/a.hlsl": b"", "C:/p/lib/b.h": b""}
    _, sources = gathered(shader, includes=("C:\\p\\lib", "E:\\elsewhere"))
    assert sources[0].options.includes == ("lib",)
