"""Compiles Wicked Engine's largest shader to IR, cold and after edits, and rechecks a small one.

python -m benchmarks.compile [FILE PROFILE]

The default file is in the public corpus. Times are CPU seconds, and the best of several edits.
The cold figure includes importing the compiler and building the grammar's tables.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from hlsl.options import Options
from hlsl.sources import DiskSources, MemorySources, Sources

CORPUS = Path(os.environ.get("FRAMESTEP_CORPUS", Path.home() / ".cache/framestep/corpus"))
LARGEST = CORPUS / "shaders/WickedEngine/WickedEngine/shaders/visibility_shadeCS.hlsl", "cs_6_6"
MAX_COLD_SECONDS, MAX_EDIT_SECONDS = 3, 0.3
EDITS = 5

Compiler = Callable[[str, Sources, Options], object]
Files = dict[str, str]


def best_time(compiler: Compiler, path: str, versions: Iterator[Files], options: Options) -> float:
    times = []
    for files in versions:
        started = time.process_time()
        compiler(path, MemorySources(files), options)
        times.append(time.process_time() - started)
    return min(times)


def with_new_line(files: Files, path: str, line: str, *, at_top: bool = False) -> Iterator[Files]:
    """Versions with one more line, after the includes or in the body of its `main`."""
    text = files[path]
    after_includes = text.index("\n", text.rindex("#include")) if "#include" in text else 0
    place = after_includes if at_top else text.index("{", text.rindex(" main(")) + 1
    for number in range(EDITS):
        yield files | {path: f"{text[:place]}\n{line} = {number};\n{text[place:]}"}


def small_shader() -> Files:
    """150 lines."""
    functions = "".join(
        f"float3 shade{n}(float3 n, float3 l)\n{{\n    float d = saturate(dot(n, l) * {n}.5);\n"
        "    return lerp(n, normalize(l), d * d) + 0.25;\n}\n"
        for n in range(24)
    )
    calls = "".join(f"    c = shade{n}(c, l);\n" for n in range(24))
    main = "float4 main(float3 l : L) : SV_Target\n{\n    float3 c = 0;\n"
    return {"small.hlsl": f"{functions}{main}{calls}    return c.xyzz;\n}}\n"}


def main() -> int:
    file, profile = sys.argv[1:] or LARGEST
    path, options, disk = Path(file).as_posix(), Options(profile=profile), DiskSources()
    with tempfile.TemporaryDirectory() as home:
        os.environ["FRAMESTEP_HOME"] = home
        started = time.process_time()
        from hlsl.check.check import check
        from hlsl.compiler import compile_shader

        compile_shader(path, disk, options)
        cold = time.process_time() - started
    print(f"{'large, to IR, cold':<44}{cold * 1000:6.0f} ms")
    results = {}
    for name, compiler, files, source, settings in [
        ("large, to IR", compile_shader, disk.files, path, options),
        ("large, checked", check, disk.files, path, options),
        ("150 lines, checked", check, small_shader(), "small.hlsl", Options()),
    ]:
        for edit, at_top in [("a new statement", False), ("a new global", True)]:
            versions = with_new_line(
                files, source, "static int added" if at_top else "int added", at_top=at_top
            )
            seconds = results[name, at_top] = best_time(compiler, source, versions, settings)
            label = f"{name}, after {edit}"
            print(f"{label:<44}{seconds * 1000:6.1f} ms {seconds / cold:6.1%} of cold")
    return int(cold > MAX_COLD_SECONDS or results["large, to IR", False] > MAX_EDIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
