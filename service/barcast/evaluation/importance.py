"""Which inputs a network listens to: swap one feature's values between windows, and see the outputs move."""

from itertools import pairwise, product
from time import perf_counter
from typing import NamedTuple

import numpy as np

from barcast.market.bars import Bars, Floats
from barcast.repository.manifest import InputRole, OutputRole
from barcast.runtimes.interface import Tensors
from barcast.serving.local import LocalModel
from barcast.serving.pipeline import input_tensors
from barcast.trading.actions import FLAT_ACCOUNT

MOST_WINDOWS = 32
WINDOWS_A_ROUND = 8
BUDGET_SECONDS = 2.0
"""No round starts after this, so a slow network is measured on fewer windows."""

_LAG_STARTS = (0, 1, 4, 12, 36)


class Importance(NamedTuple):
    lags: list[range]
    """Groups of bars, counted back from the newest, which is 0."""
    shares: dict[InputRole | OutputRole, Floats]
    """By output role, `[features, lags]`. They sum to 1, or to 0 if nothing moves that output."""
    windows: int


def flat_inputs(model: LocalModel, windows: Bars) -> Tensors:
    """For a batch of windows on the model's clock, with no open position."""
    manifest = model.pipeline.version.manifest
    features = manifest.reads.prepare(windows).features
    return input_tensors(manifest.inputs, features, windows, [FLAT_ACCOUNT] * len(features))


def feature_importance(model: LocalModel, windows: Bars) -> Importance:
    """`windows` is a batch on the model's clock."""
    manifest = model.pipeline.version.manifest
    length, count = manifest.reads.window, len(manifest.reads.features)
    lags = [range(*pair) for pair in pairwise([*(lag for lag in _LAG_STARTS if lag < length), length])]
    place = [tensor.role for tensor in manifest.inputs].index("features")
    chosen = np.random.default_rng(0).permutation(windows.data.shape[1])[:MOST_WINDOWS]
    moved = np.zeros((len(manifest.outputs), count, len(lags)))
    deadline, used = perf_counter() + BUDGET_SECONDS, 0
    while used < len(chosen) and (not used or perf_counter() < deadline):
        tensors = flat_inputs(model, Bars(windows.data[:, chosen[used : used + WINDOWS_A_ROUND]]))
        features, usual = tensors[place], model.session.run(tensors)
        for feature, (column, group) in product(range(count), enumerate(lags)):
            cells = np.s_[:, length - group.stop : length - group.start, feature]
            tensors[place] = features.copy()
            tensors[place][cells] = np.roll(features[cells], 1, axis=0)
            outputs = zip(model.session.run(tensors), usual, strict=True)
            moved[:, feature, column] += [np.nansum(np.abs(new - old)) for new, old in outputs]
        used += len(features)
    shares = {t.role: table / (table.sum() or 1) for t, table in zip(manifest.outputs, moved, strict=True)}
    return Importance(lags, shares, used)
