"""Lay out line plots in SVG coordinates. templates/parts.html draws them.

Importing matplotlib would take longer than the rest of a report.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from barcast.market.bars import Floats

WIDE = (1000, 300)
SMALL = (330, 210)
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 16, 10, 24
_TICKS = 4

Points = tuple[ArrayLike, ArrayLike]


class Plot(NamedTuple):
    title: str
    size: tuple[int, int]
    frame: tuple[int, int, int]
    """Its left, right and bottom edges."""
    lines: dict[str, str]
    areas: list[str]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def round_ticks(low: float, high: float, least_step: float = 0.0) -> dict[float, str]:
    """Round values between `low` and `high`, and their labels."""
    rough = max((high - low) / _TICKS, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = power * next(factor for factor in (1, 2, 5, 10) if factor * power >= 0.75 * rough)
    decimals = max(0, -math.floor(math.log10(step)))
    values = [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return {value: f"{value:,.{decimals}f}" if abs(value) < 1e6 else f"{value:.3g}" for value in values}


def line_plot(
    title: str,
    lines: Mapping[str, Points],
    x_labels: Mapping[float, str],
    *,
    areas: Sequence[tuple[ArrayLike, ArrayLike, ArrayLike]] = (),
    size: tuple[int, int] = SMALL,
) -> Plot:
    """An area is x, then its lower and upper edges."""
    outlines = [(np.r_[x, np.flip(x)], np.r_[low, np.flip(high)]) for x, low, high in areas]
    curves = [_thinned(np.array(points, dtype=np.float64), size[0]) for points in lines.values()]
    every = np.concatenate([*curves, *map(np.array, outlines)], axis=1)
    (x_low, y_low), (x_high, y_high) = every.min(axis=1), every.max(axis=1)
    margin = 0.05 * (y_high - y_low) + 1e-6 * abs(y_high) or 1.0
    y_low, y_high = y_low - margin, y_high + margin
    right, bottom = size[0] - _RIGHT, size[1] - _BOTTOM

    def across(x: ArrayLike) -> Floats:
        return np.interp(np.asarray(x, dtype=np.float64), (x_low, x_high), (_LEFT, right)).round(1)

    def down(y: ArrayLike) -> Floats:
        return np.interp(np.asarray(y, dtype=np.float64), (y_low, y_high), (bottom, _TOP)).round(1)

    def path(x: ArrayLike, y: ArrayLike) -> str:
        points = [f"{a},{b}" for a, b in zip(across(x).tolist(), down(y).tolist(), strict=True)]
        # The last point is repeated so that a line of one point shows as a dot.
        return " ".join(points + points[-1:])

    return Plot(
        title,
        size,
        (_LEFT, right, bottom),
        {name: path(*curve) for name, curve in zip(lines, curves, strict=True)},
        [path(*outline) for outline in outlines],
        [(float(across(x)), label) for x, label in x_labels.items()],
        [(float(down(y)), label) for y, label in round_ticks(y_low, y_high).items()],
    )


def _thinned(points: Floats, pixels: int) -> Floats:
    """About one point a pixel, keeping each peak and trough."""
    count = points.shape[1]
    if count <= pixels:
        return points
    group = math.ceil(2 * count / pixels)
    groups = np.pad(points[1], (0, -count % group), mode="edge").reshape(-1, group)
    firsts = group * np.arange(len(groups))
    return points[
        :, np.unique(np.r_[0, firsts + groups.argmin(axis=1), firsts + groups.argmax(axis=1), count - 1])
    ]
