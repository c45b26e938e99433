"""What a launch may import. Importing is most of the time that a small frame takes to open."""

import subprocess
import sys

from tests.conftest import ROOT

NOT_AT_LAUNCH = (
    *("chardet", "lark", "PIL", "pygit2", "watchfiles", "zstandard"),
    *("hlsl.compiler", "hlsl.check", "hlsl.lower", "hlsl.syntax.parser", "hlsl.ir.x86.function"),
    *("hlsl.bytecode.dxbc", "hlsl.bytecode.dxil.lifter", "hlsl.bytecode.spirv.declarations"),
    *("engine.debug.draws", "engine.debug.stepping.trace", "engine.debug.origins.explorer"),
    *("engine.capture.recorder.recorder", "engine.importers.containers", "engine.profile"),
)


def modules_after(code, *arguments):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)", *arguments]
    return set(subprocess.check_output(command, cwd=ROOT, text=True).split())


def test_a_warm_launch_needs_no_compiler_debugger_or_tool(saved):
    show = "import framestep; framestep.open(sys.argv[1]).image()"
    modules_after(show, saved)
    ui = "import framestep.cli.commands.open, tui.app, engine.importers.apis.vulkan.translate"
    assert modules_after(f"{show}; {ui}", saved).intersection(NOT_AT_LAUNCH) == set()


def test_a_process_that_only_compiles_does_not_import_the_rasteriser():
    loaded = modules_after("import engine.replay.shaders.catalog")
    assert not {"engine.pipeline.draw", "engine.replay.replay"} & loaded
