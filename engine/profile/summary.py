"""A profile as JSON values, for the command line and the Python API."""

from collections.abc import Sequence
from typing import Any

from engine.profile import report
from engine.profile.experiments import Outcome
from engine.profile.profile import Profile, Scope
from engine.profile.tracing import Traced, traces


def summary(
    profile: Profile, scope: Scope, outcomes: Sequence[Outcome] | None, *, instructions: bool
) -> dict[str, Any]:
    found = profile.as_json(scope) | {"report": report.as_json(profile, scope)}
    if outcomes is not None:
        found["experiments"] = [each.as_json() for each in outcomes]
    if instructions:
        found["shaders"] = [
            {
                "event": event,
                "name": load.work.listing.name,
                "stage": load.work.stage.value,
                "instructions": list(map(_instruction, traced)),
            }
            for event, load, traced in traces(profile, scope)
        ]
    return found


def _instruction(traced: Traced) -> dict[str, Any]:
    each = traced.instruction
    return {
        "offset": traced.offset,
        "text": each.text,
        "class": each.kind.value,
        "file": each.file,
        "line": each.line,
        "counted": {"hit_rate": traced.hit_rate},
        "modelled": {"issue_cycles": traced.issue, "stall_cycles": traced.stall},
    }
