"""What the paused statement reads from textures."""

from functools import partial

from engine.capture.resources import TextureView
from engine.debug.draws.pixel_history import texel_writer
from engine.debug.inspect.texels import TexelPlace
from engine.debug.inspect.viewing import Look
from engine.debug.stepping.samples import Texel, TextureUse
from engine.formats.dxgi import Format
from engine.formats.table import info
from engine.replay import Job
from tui.cells import aligned, colour, numbers
from tui.interface.tool import Query, Report, Row, Tool
from tui.interface.ui import Ui
from tui.model import Topic
from tui.text import bar


def _load(query: Query) -> Report:
    pause = query.paused()
    rows = [
        row
        for use in pause.debugger().texture_uses()
        for row in _rows(use, pause.trace.event, query)
    ]
    nothing = query.paragraph(
        "This statement reads no texture. Run until the next one that does.", "dim"
    )
    first_texel = next((n for n, row in enumerate(rows) if row.open), 0)
    return Report(f"Texture reads at line {pause.step.line}", rows or nothing, cursor=first_texel)


def _rows(use: TextureUse, reader: int, query: Query) -> list[Row]:
    look = Look(srgb=info(Format[use.format]).srgb)
    compared = len(use.result) == 1
    facts = [
        f"at {numbers(use.coordinates, None)}",
        "" if use.lod is None else f"LOD {numbers(use.lod)}",
        f"{use.probes} probes" * (use.probes > 1),
        use.sampler,
    ]
    lines = aligned(
        [
            (f"  {texel.x},{texel.y}", ""),
            (
                f"mip {texel.mip}"
                + f" slice {texel.slice}" * bool(texel.slice)
                + " outside" * texel.outside,
                "dim",
            ),
            [(f"× {texel.weight:.4f} ", ""), (bar(texel.weight, 6), "accent")],
            colour(texel.value[:1], look, None) if compared else colour(texel.value, look),
        ]
        for texel in use.texels
    )
    return [
        Row(
            [
                (f" {use.name}.{use.method} ", "function"),
                (use.resource_name + " → ", "dim"),
                *colour(use.result, look, None),
            ]
        ),
        *query.paragraph(" · ".join(filter(None, facts)), "dim"),
        *(
            Row(line, None if texel.outside else partial(_to_writer, use, texel, reader))
            for line, texel in zip(lines, use.texels, strict=True)
        ),
    ]


def _to_writer(use: TextureUse, texel: Texel, reader: int, ui: Ui) -> None:
    place = TexelPlace(use.resource, texel.x, texel.y, texel.mip, texel.slice)

    def work(job: Job) -> int | None:
        writer = texel_writer(ui.model.replay(job), place, reader)
        return writer.event if writer else None

    def done(writer: int | None) -> None:
        format = Format[use.format]
        ui.model.show_view(
            TextureView(use.resource, format, first_mip=texel.mip, first_slice=texel.slice)
        )
        ui.model.point_at((texel.x, texel.y))
        if writer is None:
            ui.say("No event wrote this texel: it has had its value all the frame", "note")
        else:
            ui.model.select(writer)
            ui.tool.close()
            ui.say(f"Event {writer} wrote this texel", "note")
        ui.turn_to("image")

    ui.jobs.start("texel", work, done, activity="Finding its writer")


SAMPLE: Tool = Tool(
    "Texture reads",
    "The coordinates, level of detail, texels and weights of each read that the paused statement "
    "is about to make. {run_until} finds the next one. {open} on a texel shows it, at the event "
    "that wrote it.",
    _load,
    (Topic.PAUSE,),
    ("run_until", "step_over"),
)
