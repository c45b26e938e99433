"""How much of a draw survives each stage."""

from engine.questions.why_nothing import why_nothing
from tui.interface.tool import Query, Report, Row, Tool, debugging
from tui.model import Topic
from tui.text import wrap

_INDENT = 5


def _load(query: Query) -> Report:
    found = why_nothing(query.replay, query.event)
    debug = debugging(found.invocation, found.event)
    sign, role = ("✓", "good") if found.visible else ("✗", "warning")
    rows = query.paragraph(f"{sign} {found.verdict}", role, debug=debug)
    width = max((len(each.stage) for each in found.stages), default=0)
    for each in found.stages:
        line = [
            (f"   {each.stage:<{width}} ", "dim"),
            (f"{each.count:>10,} ", "strong" if each.count else "warning"),
            (f"{each.unit:<11}", "dim"),
            (f"−{each.lost:,}" if each.lost else "", "warning"),
        ]
        reason = wrap([(" " * _INDENT + each.reason, "warning")], query.size[0], _INDENT)
        rows += [Row(part, debug=debug) for part in (line, *(reason if each.reason else ()))]
        if not each.count:
            break
    title = f"What became of {query.event} {query.name_of(query.event)}"
    return Report(title, rows, caveats=found.caveats)


WHY_NOTHING: Tool = Tool(
    "Why nothing?",
    "How much of the selected draw is left after each stage, and the state that stopped the rest. "
    "It follows the selection. {override} overrides that state, and {debug} debugs a fragment or "
    "vertex that shows it.",
    _load,
    (Topic.FRAME, Topic.EVENT),
    ("override",),
)
