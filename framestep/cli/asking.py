"""Commands that ask a question of a whole draw, or of the whole frame."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from engine.capture.errors import CaptureError
from engine.workspace.wording import counted
from framestep.cli.inputs import (
    Channels,
    Input,
    Picture,
    Range,
    RequiredEvent,
    Resource,
    look_of,
    option,
    source_line,
    takes_input,
)
from framestep.cli.output import Json, answer_no, numbers, say, say_json, say_table
from hlsl.options import Stage

if TYPE_CHECKING:
    from engine.capture.findings import Finding, Invocation

Line = Annotated[str, option("--at", "FILE:LINE", "A statement of the event's shader.")]
InStage = Annotated[Stage | None, typer.Option(help="Where both stages run that line.")]
Layer = Annotated[int, option("--layer", "N", "A target's slice, or a dispatch's z.", min=0)]

_FAILING = {"error": ("error",), "warning": ("error", "warning"), "never": ()}


@takes_input
def check(
    source: Input,
    fail_on: Annotated[
        Literal["error", "warning", "never"], typer.Option(help="What makes the exit status 1.")
    ] = "error",
    json: Json = False,
) -> None:
    """List findings: NaNs, races, wrong bindings..."""
    from msgspec.structs import asdict

    from engine.workspace.findings import all_findings, compile_findings
    from hlsl.diagnostics import CompileError

    try:
        findings = all_findings(source.replay)
    except CompileError as error:
        if json:
            say_json({"findings": list(map(asdict, compile_findings(error)))})
        raise
    if json:
        say_json({"findings": list(map(asdict, findings))})
    else:
        _say_findings(findings)
    if any(finding.severity in _FAILING[fail_on] for finding in findings):
        answer_no()


@takes_input
def why_nothing(source: Input, event: RequiredEvent, json: Json = False) -> None:
    """Show how much of a draw survives each stage."""
    from engine.debug.why_nothing import why_nothing as explain

    found = explain(source.replay, event)
    if json:
        say_json(found)
    else:
        rows = (
            (s.stage, s.count, s.unit, f"{s.lost:,} {s.reason}" * bool(s.lost))
            for s in found.stages
        )
        say_table(["STAGE", "LEFT", "", "LOST"], rows)
        say(found.verdict)
        if found.invocation:
            _say_how_to_debug(event, found.invocation)
    if not found.visible:
        answer_no()


@takes_input
def visualize(
    source: Input,
    event: RequiredEvent,
    name: Annotated[
        str,
        option(
            "--show",
            "NAME",
            "highlight, wireframe, depth-test, stencil-test, back-face, viewport-scissor, "
            "nan-inf-negative, clipping, overdraw, quad-use, triangle-size or mip-level.",
        ),
    ],
    output: Picture = None,
    resource: Resource = None,
    channels: Channels = "rgb",
    span: Range = None,
    layer: Layer = 0,
    alone: Annotated[
        bool, typer.Option("--alone", help="Leave out the pass's other draws.")
    ] = False,
    json: Json = False,
) -> None:
    """Show what a draw did at each pixel."""
    from engine.debug import visualizers
    from engine.workspace.image_files import write_png
    from engine.workspace.pictures import Contents, is_srgb

    known = [each.value for each in visualizers.Visualizer]
    if name not in known:
        raise CaptureError(f"--show takes one of {', '.join(known)}; not {name!r}")
    contents = Contents(source.replay, resource, event)
    srgb = is_srgb(source.replay.capture, contents.texture_view)
    overlay = visualizers.visualize(
        source.replay,
        event,
        visualizers.Visualizer(name),
        target=None if resource is None else contents.texture_view,
        look=look_of(contents.image(), channels, span, srgb),
        layer=layer,
        whole_pass=not alone,
    )
    if output:
        write_png(output, overlay.picture)
    if json:
        say_json({"event": event, "show": name, "legend": [k._asdict() for k in overlay.legend]})
    else:
        rows = ((key.pixels, "#" + bytes(key.color).hex(), key.label) for key in overlay.legend)
        say_table(["PIXELS", "COLOUR", "MEANING"], rows)


@takes_input
def paint(
    source: Input,
    event: RequiredEvent,
    at: Line,
    expression: Annotated[str, option("--expr", "EXPR", "An HLSL expression.")],
    output: Annotated[Path | None, option("-o --output", "OUT", "A .png, .npy or .exr.")] = None,
    span: Range = None,
    hit: Annotated[int, option("--hit", "N", "The Nth time there, not the last.", min=0)] = 0,
    layer: Layer = 0,
    stage: InStage = None,
    json: Json = False,
) -> None:
    """Show an expression over a whole draw or dispatch."""
    import numpy as np

    from engine.debug import queries, viewing
    from engine.workspace.image_files import suffix_of, write_array, write_png

    file, line = source_line("--at", at, source.replay)
    image, reached, type = queries.paint(
        source.replay, event, file, line, expression, hit=hit, layer=layer, stage=stage
    )
    values = image[reached]
    if output and suffix_of(output, ".png", ".npy", ".exr") != ".png":
        write_array(output, image)
    elif output:
        write_png(output, viewing.picture(image, look_of(values[np.newaxis], "rgb", span)))
    nans = int(np.isnan(values).any(axis=1).sum())
    least = np.fmin.reduce(values).tolist() if len(values) else []
    most = np.fmax.reduce(values).tolist() if len(values) else []
    if json:
        say_json({"type": type, "reached": len(values), "nans": nans, "min": least, "max": most})
    else:
        say(f"{type} in {counted(len(values), 'invocation')}, {nans:,} of them NaN")
        say(f"from {numbers(least)} to {numbers(most)}")


@takes_input
def find(
    source: Input,
    event: RequiredEvent,
    at: Line,
    condition: Annotated[str, option("--if", "EXPR", "An HLSL expression.")],
    stage: InStage = None,
    json: Json = False,
) -> None:
    """Find the first invocation where a condition holds."""
    from engine.debug.queries import find_first
    from engine.debug.subject import name_of

    file, line = source_line("--at", at, source.replay)
    match = find_first(source.replay, event, file, line, condition, stage=stage)
    if json:
        say_json(
            {"event": event} | (match._asdict() if match else {"invocation": None, "matches": 0})
        )
    elif match:
        who = name_of(match.invocation)
        say(f"{match.file}:{match.line}: {who} is the first of {match.matches:,}")
        _say_how_to_debug(event, match.invocation)
    else:
        say("It holds nowhere.")
    if match is None:
        answer_no()


def _say_findings(findings: "list[Finding]") -> None:
    for finding in findings:
        place = f"{finding.file}:{finding.line}: " if finding.file and finding.line else ""
        event = "" if finding.event is None else f"event {finding.event}: "
        say(f"{place}{finding.severity}: {event}{finding.message} [{finding.kind}]")
        if finding.invocation:
            _say_how_to_debug(finding.event, finding.invocation)
    severities = [finding.severity.value for finding in findings]
    say(", ".join(counted(severities.count(name), name) for name in ("error", "warning")))


def _say_how_to_debug(event: int | None, invocation: "Invocation") -> None:
    from engine.workspace.options import invocation_words

    at = [] if event is None else ["--event", str(event)]
    flag, place, *rest = invocation_words(invocation)
    say(" ".join(["    debug", flag, place, *at, *rest]))
