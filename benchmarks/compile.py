"""Compiles Wicked Engine's two largest shaders, cold and after edits, and a small one.

python -m benchmarks.compile [FILE PROFILE]

The default files are in the public corpus. Times are CPU time, and the best of several edits.
Each shader has a process of its own, so a cold figure includes importing the compiler.
A debugger is paused in each as a bare shader file, and timed from an edit to its new values.
Exits with 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from hlsl.options import Options
from hlsl.sources import DiskSources, MemorySources, Sources

CORPUS = Path(os.environ.get("FRAMESTEP_CORPUS", Path.home() / ".cache/framestep/corpus"))
WICKED = CORPUS / "shaders/WickedEngine/WickedEngine/shaders"
LARGEST = ("visibility_shadeCS.hlsl", "raytraceCS.hlsl")
MAX_COLD_SECONDS, MAX_EDIT_SECONDS = 3, 0.3
MAX_DEBUGGER_SECONDS, MAX_NATIVE_SECONDS = 0.5, 2
EDITS = 5
# With every constant zero, its threads would return at once. These have them trace a ray.
CONSTANTS = {
    "raytraceCS.hlsl": {
        "xTraceResolution": "64,64",
        "xTraceUserData": "4,255,0,0",
        "g_xFrame.scene.instanceCount": "1",
    }
}

Compiler = Callable[[str, Sources, Options], object]
Files = dict[str, str]


def best_time(compiler: Compiler, path: str, versions: Iterator[Files], options: Options) -> float:
    times = []
    for files in versions:
        started = time.process_time()
        compiler(path, MemorySources(files), options)
        times.append(time.process_time() - started)
    return min(times)


def with_new_line(files: Files, path: str, *, at_top: bool) -> Iterator[Files]:
    """Versions with one more line, after the includes or in the body of its `main`."""
    text, line = files[path], "static int added" if at_top else "int added"
    after_includes = text.index("\n", text.rindex("#include")) if "#include" in text else 0
    place = after_includes if at_top else text.index("{", text.rindex(" main(")) + 1
    for number in range(EDITS):
        yield files | {path: f"{text[:place]}\n{line} = {number};\n{text[place:]}"}


def small_shader() -> str:
    """150 lines."""
    functions = "".join(
        f"float3 shade{n}(float3 n, float3 l)\n{{\n    float d = saturate(dot(n, l) * {n}.5);\n"
        "    return lerp(n, normalize(l), d * d) + 0.25;\n}\n"
        for n in range(24)
    )
    calls = "".join(f"    c = shade{n}(c, l);\n" for n in range(24))
    main = "float4 main(float3 l : L) : SV_Target\n{\n    float3 c = 0;\n"
    return f"{functions}{main}{calls}    return c.xyzz;\n}}\n"


def measure(file: Path, profile: str) -> bool:
    """Prints one shader's times, and returns whether they meet the targets."""
    path, options, disk = file.as_posix(), Options(profile=profile), DiskSources()
    started = time.process_time()
    from hlsl.check.check import check
    from hlsl.compiler import compile_shader

    compile_shader(path, disk, options)
    cold = time.process_time() - started
    print(f"{file.name}\n  {'to IR, cold':<34}{cold * 1000:6.0f} ms")
    times = {}
    goals: dict[str, Callable[[str, Sources, Options], object]]
    goals = {"to IR": compile_shader, "checked": check}
    for goal, compiler in goals.items():
        for edit, at_top in [("a new statement", False), ("a new global", True)]:
            versions = with_new_line(disk.files, path, at_top=at_top)
            seconds = times[compiler, at_top] = best_time(compiler, path, versions, options)
            label = f"{goal}, after {edit}"
            print(f"  {label:<34}{seconds * 1000:6.0f} ms {seconds / cold:6.1%} of cold")
    native, debuggable = to_native_code(path, disk, options), to_new_values(file, profile)
    for label, seconds, target in [
        ("to a debugger's new values", debuggable, MAX_DEBUGGER_SECONDS),
        ("from IR to native code", native, MAX_NATIVE_SECONDS),
    ]:
        print(f"  {label:<34}{seconds * 1000:6.0f} ms {seconds / target:6.2f} of its target")
    return (
        cold <= MAX_COLD_SECONDS
        and times[compile_shader, False] <= MAX_EDIT_SECONDS
        and debuggable <= MAX_DEBUGGER_SECONDS
        and native <= MAX_NATIVE_SECONDS
    )


def to_new_values(file: Path, profile: str) -> float:
    """The seconds from an edit to the variables of a debugger paused at the last statement."""
    from engine.capture.findings import Pixel, Thread
    from engine.questions.debug_session import DebugSession, at_step
    from engine.questions.trace import trace
    from engine.workspace.document import open_document
    from engine.workspace.options import OpenOptions
    from engine.workspace.workspace import Workspace

    values = CONSTANTS.get(file.name, {})
    options = OpenOptions(values=values, flags=("-T", profile), size=(64, 64), threads=1)
    workspace = Workspace(open_document(file, options))
    # A later group might have to wait for the earlier ones to run as native code.
    invocation = Thread((1, 0, 0)) if profile.startswith("cs") else Pixel(1, 1)
    session = DebugSession(trace(workspace.checked(), invocation))
    *_, last, _ = (step for step in session.trace.steps if step.depth == 0)
    path = session.begin(at_step(last.index)).step.file
    times = []
    for files in with_new_line({path: workspace.text(path)}, path, at_top=False):
        started = time.process_time()
        workspace.edit_source(path, files[path])
        replay = workspace.checked()
        pause = session.follow(session.retrace(replay, ahead=session.can_go_ahead(replay)))
        times.append(time.process_time() - started)
        assert any(each.name == "added" for group in pause.groups for each in group.readings)
    return min(times)


def to_native_code(path: str, sources: Sources, options: Options) -> float:
    from hlsl.compiler import compile_shader
    from hlsl.ir.llvm.module import write_module
    from hlsl.ir.llvm.target import target
    from hlsl.ir.native.direct import processor_features
    from hlsl.ir.x86.function import machine_code

    compiled = compile_shader(path, sources, options)
    started = time.process_time()
    if not (processor_features() and machine_code(compiled.plain)):
        host = target(False)
        host.compile(write_module(compiled.plain, host.has_mask_registers).text)
    return time.process_time() - started


def main() -> int:
    if sys.argv[1:]:
        file, profile = sys.argv[1:]
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            os.environ["FRAMESTEP_HOME"] = home
            return int(not measure(Path(file), profile))
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, "150-lines.hlsl")
        small.write_text(small_shader(), encoding="utf-8")
        shaders = [*((WICKED / name, "cs_6_6") for name in LARGEST), (small, "ps_6_6")]
        commands = [[sys.executable, "-m", "benchmarks.compile", str(f), p] for f, p in shaders]
        return max([subprocess.call(command) for command in commands], key=abs)


if __name__ == "__main__":
    sys.exit(main())
