"""What must be so for an action to apply. `{name}` in a message stands for that action's key."""

from engine.capture.model import EventKind
from tui.actions.registry import Need

FRAME = Need(lambda ui: ui.workspace.capture.events, "This capture has no events")
DRAW = Need(lambda ui: ui.model.kind is EventKind.DRAW, "Select a draw first")
IMAGE = Need(lambda ui: ui.model.shown, "No image is shown: {resources} chooses one")
SOURCE = Need(lambda ui: ui.model.file, "No source is open: {files} chooses a file")
DEBUGGING = Need(lambda ui: ui.debugging.active, "Nothing is being debugged: {debug} starts")
PAUSED = Need(lambda ui: ui.debugging.pause, DEBUGGING.otherwise)
EDITS = Need(lambda ui: ui.workspace.edits, "Nothing has been edited: {edit} edits the source")
