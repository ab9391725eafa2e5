"""Whether a window of inputs looks like the windows that a model was trained on.

Neighbouring bars are far from independent, so a test that counts them as samples would always ring. A whole
window is summed up instead, and held against the same sums of the training windows.
"""

import numpy as np

from barcast.market.bars import Bars, Floats
from barcast.market.inputs import InputSpec
from barcast.repository.manifest import UsualInputs

_LEAST_STRETCHES = 20
"""A history of fewer windows, laid end to end, cannot show how far a normal one strays."""
_MOST_WINDOWS = 4000
_CHUNK = 250
_ROUNDING = 1e-4
"""A statistic whose range is below this share of its feature's size is fixed by the normalisation."""


def _statistics(features: Floats) -> Floats:
    """From `[..., window, features]` to `[..., features, 3]`: the mean, the deviation and the mean step."""
    steps = np.abs(np.diff(features, axis=-2))
    return np.stack((features.mean(axis=-2), features.std(axis=-2), steps.mean(axis=-2)), axis=-1)


def describe_inputs(reads: InputSpec, bars: Bars) -> UsualInputs | None:
    """For a symbol's training bars, on the model's clock. None if they are too few."""
    ends = np.arange(reads.bars_needed - 1, len(bars))
    if len(ends) < _LEAST_STRETCHES * reads.window:
        return None
    # Drawn at random, as an even stride could keep only some hours of the day.
    ends = np.random.default_rng(0).permutation(ends)[:_MOST_WINDOWS]
    parts = []
    for start in range(0, len(ends), _CHUNK):
        with np.errstate(invalid="ignore"):  # a window with no volume, which is then left out
            inputs = reads.prepare(bars.windows(ends[start : start + _CHUNK], reads.bars_needed))
        parts.append(_statistics(inputs.features)[inputs.atr > 0])
    found = np.concatenate(parts)
    found = found[np.isfinite(found).all(axis=(1, 2))]
    if not len(found):
        return None
    low, median, high = np.quantile(found, (0, 0.5, 1), axis=0).round(9).tolist()
    return UsualInputs(low=low, median=median, high=high)


def drift(usual: UsualInputs, features: Floats) -> Floats:
    """`[..., features]`, each by its furthest statistic: 0 at the training median, 1 at the extreme."""
    low, median, high = np.array((usual.low, usual.median, usual.high))
    away, span = _statistics(features) - median, high - low
    reach = np.maximum(np.where(away > 0, high - median, median - low), span / 10)
    varies = span > _ROUNDING * np.abs(high).max(axis=-1, keepdims=True)
    found: Floats = np.divide(np.abs(away), reach, out=np.zeros_like(away), where=varies).max(axis=-1)
    return found
