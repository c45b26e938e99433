"""The cost of each pixel, over the image."""

import numpy as np

from engine.profile.tracing import heat_map
from engine.replay import Replay
from tui.model import Layer, Overlay, Shown
from tui.profile.choices import Choices
from tui.text import swatch

# Each is lighter than the last, so the order shows without colour too.
_RAMP = np.array([(0, 0, 0), (70, 20, 120), (190, 50, 90), (250, 140, 20), (255, 250, 170)])


def heat_overlay(choices: Choices) -> Overlay:
    def draw(replay: Replay, event: int, shown: Shown) -> Layer:
        cycles = heat_map(replay, choices.gpu, event, shown.size)
        most = float(cycles.max())
        stops = np.linspace(0, most or 1, len(_RAMP))
        picture = np.dstack([np.interp(cycles, stops, channel) for channel in _RAMP.T])
        legend = [
            *(swatch(color) for color in _RAMP.tolist()),
            (f" 0 to {most:,.0f} cycles, modelled", "dim"),
        ]
        return Layer(
            picture.astype(np.uint8),
            legend if most else [("no pixel shader has run at this size", "dim")],
            lambda x, y: f"{cycles[y, x]:,.0f} cycles, modelled",
        )

    return Overlay("cost heat map", draw)
