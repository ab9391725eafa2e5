"""Score forecast bands beside the baselines: pinball loss in ATRs, and how often each band held."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from barcast.evaluation.band_baselines import HORIZONS, baseline_bands, outcomes
from barcast.evaluation.bootstrap import Interval, mean_interval
from barcast.evaluation.series import origins, rolling_atr, usable_fit
from barcast.market.bars import Floats, History
from barcast.wire.replies import QUANTILES

GAIN_TAIL = 0.025


class BandScore(NamedTuple):
    """Of one forecaster at one horizon."""

    pinball: float
    """The mean over rows and quantiles, in units of the window's ATR."""
    coverage: float
    """The share of closes inside the 90% band."""
    below: list[float]
    """The share of closes under each of QUANTILES."""
    losses: Floats
    """`pinball`, row by row."""


def score_bands(
    history: History, fit: range, scored: range, models: Mapping[str, Floats]
) -> dict[str, dict[int, BandScore]]:
    """By name and horizon, for `models` and for each baseline. `fit` and `scored` are indices of bars.

    A model's bands are `[len(scored), QUANTILES, bars ahead]` in price, each row made before its bar opened:
    `decide(model, history, scored).parts["bands"]`. A row with a NaN is left out for all alike.
    The baselines are absent if `fit` is too short, and so is a horizon that nothing can be scored at.
    """
    ends = origins(scored)
    close, atr = (values[ends, None, None] for values in (history.bars.close, rolling_atr(history.bars)))
    bands = {
        name: (prices[..., [ahead - 1 for ahead in HORIZONS if ahead <= prices.shape[-1]]] - close) / atr
        for name, prices in models.items()
    }
    if usable := usable_fit(fit):
        bands |= baseline_bands(history, usable, scored)
    scores: dict[str, dict[int, BandScore]] = {name: {} for name in bands}
    for column, (ahead, moves) in enumerate(zip(HORIZONS, outcomes(history.bars, scored).T, strict=True)):
        if any(column >= band.shape[-1] for band in bands.values()):
            break
        known = np.isfinite(moves + sum(band[:, 0, column] for band in bands.values()))
        if known.any():
            for name, band in bands.items():
                scores[name][ahead] = _score(moves[known, None] - band[known, :, column])
    return scores


def _score(misses: Floats) -> BandScore:
    losses = (misses * (np.array(QUANTILES) - (misses < 0))).mean(axis=1)
    inside = (misses[:, 0] >= 0) & (misses[:, -1] <= 0)
    return BandScore(float(losses.mean()), float(inside.mean()), (misses < 0).mean(axis=0).tolist(), losses)


def gain_interval(score: BandScore, baseline: BandScore) -> Interval:
    """The share of the baseline's loss that is saved. Blocks outlast the overlap of neighbouring rows."""
    saved = (baseline.losses - score.losses) / (baseline.pinball or 1)
    return mean_interval(saved, GAIN_TAIL, least_block=2 * max(HORIZONS))
