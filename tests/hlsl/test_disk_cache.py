import os
import subprocess
import sys

import pytest

from hlsl import disk_cache
from hlsl.disk_cache import DiskCache
from tests.conftest import ROOT

REPLAY = """
import framestep
print(framestep.open("a.hlsl", size=(2, 2)).image()[1, 1].tolist())
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FRAMESTEP_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def test_every_damaged_entry_is_built_again(home, tmp_path):
    def replay():
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}, "text": True}
        return subprocess.check_output([sys.executable, "-c", REPLAY], **options).strip()

    (tmp_path / "a.hlsl").write_text(
        "float4 main(float4 p : SV_Position) : SV_Target {return p.x;}"
    )
    assert replay() == "[1.5, 1.5, 1.5, 1.5]"
    entries = {path: path.read_bytes() for path in home.glob("cache/*/*")}
    assert {path.parent.name for path in entries} >= {"code", "shaders"}
    damaged = {
        path: data[:-9] + b"\xcc" * (n % 10) for n, (path, data) in enumerate(entries.items())
    }
    for path, data in damaged.items():
        path.write_bytes(data)
    assert replay() == "[1.5, 1.5, 1.5, 1.5]"
    rebuilt = {path.parent for path, data in damaged.items() if path.read_bytes() != data}
    assert rebuilt == {path.parent for path in entries}


def test_a_cache_that_cannot_be_written_is_empty(home):
    home.write_text("a file, where the folder should be")
    DiskCache("code").put("key", b"data")
    assert DiskCache("code").get("key") is None


@pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs POSIX permissions")
def test_a_folder_that_others_can_write_to_is_not_used(home):
    cache = DiskCache("code")
    cache.put("key", b"data")
    assert cache.get("key") == b"data"
    cache.folder.chmod(0o777)
    assert cache.get("key") is None


def test_the_code_s_version_follows_its_text_and_not_its_place_or_age(tmp_path, monkeypatch):
    def version(folder, text, modified):
        for package in ("hlsl", "engine"):
            (tmp_path / folder / package / "__pycache__").mkdir(parents=True)
            (tmp_path / folder / package / "__pycache__/a.pyc").write_text(folder)
            (tmp_path / folder / package / "a.py").write_text(text)
            os.utime(tmp_path / folder / package / "a.py", (modified, modified))
        monkeypatch.setattr(disk_cache, "__file__", str(tmp_path / folder / "hlsl/disk_cache.py"))
        return disk_cache.code_version.__wrapped__()

    assert version("one", "a = 1", 1000) == version("reinstalled", "a = 1", 2000)
    assert version("two", "a = 1", 1000) != version("edited", "a = 2", 1000)
