"""The manual says what the app does."""

import re
from collections import Counter

import numpy as np
import pytest

from tests.tui import keys_page
from tests.tui.driving import drive
from tui.actions import ACTIONS

TUTORIAL = (keys_page.PAGE.parent / "tutorial.md").read_text("utf-8")
LESSONS = {
    found[1]: re.findall(r"^\|(.*?)\|(.*)\|$", section, re.MULTILINE)[2:]
    for section in TUTORIAL.split("\n## ")
    if (found := re.search(r"^framestep (\S+)$", section, re.MULTILINE))
}
KEY_NAMES = {"Esc": "escape", "←": "left", "→": "right", "↑": "up", "↓": "down"}


def brightness(image):
    return image[..., :3].mean(axis=-1)


def roughness(image):
    return np.abs(np.diff(brightness(image), axis=1)).sum()


# Whether the symptom is gone, given the frame before and after.
CURES = {
    "nan": lambda before, after: (brightness(before) == 0).any() and brightness(after).min() > 0,
    "missing-mesh": lambda before, after: np.count_nonzero((before != after).any(axis=-1)) > 10_000,
    "shadow-acne": lambda before, after: roughness(after) < roughness(before) / 2,
    "race": lambda before, after: roughness(after) < roughness(before) / 2,
}


@pytest.mark.parametrize("name", LESSONS)
async def test_the_tutorial_works_key_for_key(name):
    async with drive(name) as user:
        for keys, outcome in LESSONS[name]:
            for key, text in re.findall(r"<kbd>(.+?)</kbd>|`(.+?)`", keys):
                named = KEY_NAMES.get(key, key if len(key) == 1 else key.lower())
                await (user.press(named) if key else user.type(text))
                assert user.app.message[1] != "error", user.message
            seen = " ".join([user.screen, *map(user.pane, user.app.panes)])
            for text in re.findall(r"`(.+?)`", outcome):
                assert text in seen, user.screen
        workspace = user.app.workspace
        if name in CURES:
            assert CURES[name](workspace.original.image(), workspace.replay.image())


def test_each_bug_takes_about_a_dozen_keys():
    for name in CURES:
        assert sum(keys.count("<kbd>") for keys, _ in LESSONS[name]) <= 14


def test_the_page_of_keys_is_that_of_the_registry():
    assert keys_page.PAGE.read_text("utf-8") == keys_page.page()


def test_no_key_means_two_things():
    uses = Counter(key for action in ACTIONS.values() for key in action.keys)
    assert [key for key, count in uses.items() if count > 1] == []
