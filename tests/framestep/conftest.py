import json
from typing import NamedTuple

import pytest

from engine.capture.fstep import write_fstep
from framestep.cli import main
from tests.framestep.scenes import two_quads


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(word):
            raise AssertionError(f"{word} is not JSON")

        return json.loads(self.out, parse_constant=refuse)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([str(word) for word in words])
        result = Run(status, *capsys.readouterr())
        assert "internal error" not in result.err, result.err
        return result

    return run


@pytest.fixture(scope="session")
def scene():
    return two_quads()


@pytest.fixture
def saved(scene, tmp_path):
    write_fstep(tmp_path / "quads.fstep", scene.capture)
    return tmp_path / "quads.fstep"
