"""The one list of actions, which is behind the keys, the footer, the palette and the help."""

import re
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from textual.keys import Keys

from engine.capture.errors import CaptureError
from hlsl.classes import dataclass
from tui.interface.ui import Ui
from tui.text import Line, plain

Run: TypeAlias = Callable[[Ui], object]

_NAMED_KEYS = {key.value for key in Keys} | {"comma", "space"}
_SIGNS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "Esc", "comma": ","}
_SIGNS |= {"pageup": "PgUp", "pagedown": "PgDn"}

CURSOR_MOVES = ("up", "down", "left", "right", "page_up", "page_down", "top", "bottom")


class Section(StrEnum):
    MOVING = "Moving about"
    IMAGE = "The image"
    SOURCE = "The source"
    DEBUGGING = "Debugging"
    TOOLS = "Tools"
    EDITING = "Editing"
    FILES = "Files and the app"


class Need(NamedTuple):
    holds: Callable[[Ui], object]
    otherwise: str  # What to do about it.


@dataclass(frozen=True)
class Action:
    id: str
    section: Section
    title: str
    keys: tuple[str, ...]
    label: str  # For the footer.
    needs: tuple[Need, ...]
    run: Run

    def obstacle(self, ui: Ui) -> str:
        """Why it does not apply now. Empty if it does."""
        return next((need.otherwise for need in self.needs if not need.holds(ui)), "")


ACTIONS: dict[str, Action] = {}


def action(
    id: str, section: Section, title: str, keys: str = "", label: str = "", *needs: Need
) -> Callable[[Run], Run]:
    """`keys` has spaces between them: characters as they are typed, and other keys by name."""

    def register(run: Run) -> Run:
        ACTIONS[id] = Action(id, section, title, tuple(keys.split()), label, needs, run)
        return run

    return register


class Keymap:
    """The default keys under the user's. A key that the user gives away leaves its old action."""

    def __init__(self, chosen: Mapping[str, str] | None = None) -> None:
        own = {id: _parse(id, keys) for id, keys in (chosen or {}).items()}
        taken: dict[str, str] = {}
        for id, key in ((id, key) for id, keys in own.items() for key in keys):
            if taken.setdefault(key, id) != id:
                raise CaptureError(f"config.toml gives the key {key} to {taken[key]} and to {id}")
        self.keys = {
            id: own.get(id, [key for key in each.keys if key not in taken])
            for id, each in ACTIONS.items()
        }
        self._actions = {key: ACTIONS[id] for id, keys in self.keys.items() for key in keys}

    def find(self, key: str, character: str | None) -> Action | None:
        return self._actions.get(character or key) or self._actions.get(key)

    def name(self, id: str) -> str:
        """How to tell the user to run an action."""
        if keys := self.keys[id]:
            return key_name(keys[0])
        return f"“{self.names('palette').partition(' ')[0]} {id.replace('_', ' ')}”"

    def names(self, id: str) -> str:
        return " ".join(map(key_name, self.keys[id]))

    def fill(self, text: str) -> str:
        """Puts keys in place of `{action id}`."""
        return plain(self.line(text)) if "{" in text else text

    def line(self, text: str, role: str = "") -> Line:
        """As `fill`, with keys in their own style: a lone letter is easily lost in a sentence."""
        parts = enumerate(re.split(r"\{(\w+)\}", text))
        return [(self.name(part), "key") if n % 2 else (part, role) for n, part in parts]


def key_name(key: str) -> str:
    return key if len(key) == 1 else "+".join(_SIGNS.get(p, p.title()) for p in key.split("+"))


def _parse(id: str, text: str) -> list[str]:
    if id not in ACTIONS:
        raise CaptureError(f"config.toml: there is no action called {id!r}; see docs/keys.md")
    keys = [key if len(key) == 1 else key.lower() for key in text.replace(",", " ").split()]
    for key in keys:
        last = key.rpartition("+")[2]
        if len(key) > 1 and len(last) != 1 and last not in _NAMED_KEYS:
            raise CaptureError(f"config.toml: {key!r}, for {id}, is not the name of a key")
    return keys
