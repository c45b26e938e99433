"""Finds a file's entry point and its stage from tokens alone, so that a broken file has one too."""

import re
from collections.abc import Iterator

from engine.capture.errors import CaptureError
from hlsl.diagnostics import CompileError
from hlsl.options import Options, Stage
from hlsl.sources import Sources
from hlsl.syntax.outline import outline
from hlsl.syntax.preprocessor import run_preprocessor

_ATTRIBUTES = re.compile(r"^(\[ (\[ )?[^\]]* \]( \])? )+")
_FUNCTION = re.compile(
    r"(?P<result>\w+)( < [^(]* >)? (?P<name>\w+) \((?P<parameters>.*)\)(?P<rest>.*)"
)
_OUTPUT = re.compile(r"\b(?:out|inout) [^,]*")
# What a stage's outputs hold, in the order to try them.
_MARKS = (
    (re.compile(r": sv_(target|depth)"), Stage.PIXEL),
    (re.compile(r": (sv_)?position"), Stage.VERTEX),
    (re.compile(r": color"), Stage.PIXEL),
)


def choose_entry(
    path: str, sources: Sources, options: Options, entry: str | None, stage: Stage | None
) -> tuple[str, Stage]:
    """`entry`, else `main`, else the only pixel shader, else the only one of another stage."""
    found = dict(_entry_points(path, sources, options))
    if entry is None and found and "main" not in found:
        entry = _only_entry(path, found, stage)
    entry = entry or "main"
    return entry, found.get(entry) or stage or Stage.PIXEL


def _only_entry(path: str, found: dict[str, Stage | None], wanted: Stage | None) -> str | None:
    for stage in [wanted] if wanted else [Stage.PIXEL, Stage.COMPUTE, Stage.VERTEX]:
        names = [name for name, each in found.items() if each == stage]
        if len(names) > 1:
            raise CaptureError(
                f"{path.rpartition('/')[2]} has several {stage} shaders: choose one with -E "
                f"({', '.join(names)})"
            )
        if names:
            return names[0]
    return None


def _entry_points(
    path: str, sources: Sources, options: Options
) -> Iterator[tuple[str, Stage | None]]:
    structs: dict[str, str] = {}
    try:
        for excerpt in outline(run_preprocessor(path, sources, options).tokens):
            words = [token[0] for token in excerpt.tokens]
            text = " ".join(words)
            if words[:1] == ["struct"] and len(words) > 1:
                structs[words[1]] = _expanded(" ".join(words[2:]), structs)
            elif excerpt.bodies and (match := _FUNCTION.search(_ATTRIBUTES.sub("", text))):
                outputs = [match["result"], match["rest"], *_OUTPUT.findall(match["parameters"])]
                marked = _expanded(" ".join(outputs), structs).lower()
                stage = next((stage for mark, stage in _MARKS if mark.search(marked)), None)
                yield match["name"], Stage.COMPUTE if "[ numthreads" in text.lower() else stage
    except CompileError:  # The compiler will say the same, with all that else is wrong.
        return


def _expanded(text: str, structs: dict[str, str]) -> str:
    """The semantics in some text, and in the structs that it names."""
    nested = " ".join(structs[word] for word in text.split() if word in structs)
    return " ".join(dict.fromkeys(re.findall(r": \w+", f"{text} {nested}")))
