"""Runs what the manual tells users to type."""

import re
import shlex
import zipfile
from pathlib import Path

import pytest

import framestep
from engine.workspace.config import load_config
from framestep.cli.app import build_app
from tests.conftest import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("name", ["commands.md", "ci.md"])
def test_each_command_line_gives_the_status_beside_it(run, name):
    Path("rings.hlsl").write_text(blocks("commands.md", "hlsl")[0])
    for line in "".join(blocks(name, "sh")).splitlines():
        result = run(*shlex.split(line, comments=True)[1:])
        assert result.status == line.endswith("# exit status 1"), (line, result.err)


def test_the_readmes_commands_run_and_its_links_lead_somewhere(run):
    for line in blocks("../README.md", "sh")[1].splitlines():
        assert run(*shlex.split(line, comments=True)[1:]).status == line.endswith("status 1")
    for file in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        links = re.findall(r"\]\(([\w./-]+)[)#]", file.read_text(encoding="utf-8"))
        assert [link for link in links if not (file.parent / link).exists()] == [], file


def test_the_python_examples_run(run):
    names = {}
    for block in blocks("python-api.md", "python"):
        exec(block, names)
    assert not framestep.open("mended.fstep").findings()


def test_the_example_manifest_replays(run):
    with zipfile.ZipFile("a.fstep", "w") as archive:
        archive.writestr("manifest.json", blocks("file-format.md", "json")[0])
    assert framestep.open("a.fstep").image()[0, 0].tolist() == [1, 0.5, float("inf"), 1]


def test_the_example_config_loads(run):
    Path("config.toml").write_text(blocks("commands.md", "toml")[0])
    assert load_config(Path("config.toml")).images == "blocks"


def test_every_command_and_method_is_in_the_manual():
    commands = [command.name for command in build_app().registered_commands]
    assert [name for name in commands if f"`{name}`" not in page("commands.md")] == []
    members = [name for name in dir(framestep.Frame) if not name.startswith("_")]
    assert [name for name in members if f"`{name}" not in page("python-api.md")] == []
