"""Colour-blind-safe colours for light and dark backgrounds."""

import numpy as np

from core.analysis.evaluator import Evaluator
from core.views.chart import NEUTRAL_COLOUR

_CATEGORICAL_COLOURS = (
    "#2878bd",
    "#e08a12",
    "#129e78",
    "#c4629f",
    "#54aee0",
    "#cf4a2c",
    "#9b8c14",
    "#7a68cc",
    "#8c6a52",
    "#5f8a8b",
    "#7fb82e",
    "#ee8fb8",
)
_SERIES_COLOUR_INDICES = (7, 5, 6, 4, 8, 9, 3, 2, 1, 0)
MAX_SERIES = len(_SERIES_COLOUR_INDICES)
NEUTRAL = NEUTRAL_COLOUR
ACTUAL = "#6b7480"  # Of observed values, which lead their chart and so get the solid line.
# For series that do not represent a model.
ACCENT_COLOURS = ("#8a5cc2", "#1c9aa8", "#b5803c")
# From the highest level to the lowest, with a hue and a lightness that change in every step.
_ORDERED_COLOURS = ("#c0392b", "#e08a12", "#7fa62e", "#1c9aa8", "#3b5fc0")


def get_ordered_colours(count: int) -> list[str]:
    """Return `count` colours from red to blue, for bands or cohorts whose order matters."""
    anchors = np.array([list(bytes.fromhex(colour[1:])) for colour in _ORDERED_COLOURS])
    positions = np.linspace(0, len(anchors) - 1, count)
    channels = [np.interp(positions, np.arange(len(anchors)), channel) for channel in anchors.T]
    return [f"#{bytes(map(round, colour)).hex()}" for colour in zip(*channels, strict=True)]


def get_model_colour(evaluator: Evaluator, model: str) -> str:
    return _CATEGORICAL_COLOURS[evaluator.models.index(model) % len(_CATEGORICAL_COLOURS)]


def get_series_colours(count: int) -> list[str]:
    """Return `count` colours for samples, segments or classes. The first models' colours come last."""
    return [_CATEGORICAL_COLOURS[_SERIES_COLOUR_INDICES[index % MAX_SERIES]] for index in range(count)]
