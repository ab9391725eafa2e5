"""Evaluate a pattern classifier on labelled windows."""

import numpy as np
from numpy.typing import ArrayLike

from barcast.errors import BarcastError
from barcast.evaluation.classes import TREES, Confusion, trees_say
from barcast.evaluation.importance import feature_importance, flat_inputs
from barcast.evaluation.results import MODEL, Evaluation
from barcast.evaluation.verdict import NO_TRADE
from barcast.market.bars import Bars
from barcast.repository.triton_config import MAX_BATCH_SIZE
from barcast.repository.versions import ModelVersion
from barcast.serving.local import LocalModel

COMMONER_CLASS = "Always the commoner class"


def evaluate_labelled(
    version: ModelVersion,
    symbol: str,
    windows: Bars,
    labels: ArrayLike,
    fit_windows: Bars,
    fit_labels: ArrayLike,
) -> Evaluation:
    """Score `pattern_probability` against labels of 0 and 1. The baselines learn from the `fit_` pair.

    Windows are batches of `bars_needed` bars on the model's clock. Their times need not be real.
    """
    truth, fit_truth = np.asarray(labels, dtype=bool), np.asarray(fit_labels, dtype=bool)
    if not len(truth) or not len(fit_truth):
        raise BarcastError(f"{symbol} has too few labelled windows to score a model on. Label more.")
    model, reads = LocalModel(version), version.manifest.reads
    place = [tensor.role for tensor in version.manifest.outputs].index("pattern_probability")
    batches = (Bars(windows.data[:, i : i + MAX_BATCH_SIZE]) for i in range(0, len(truth), MAX_BATCH_SIZE))
    found = np.concatenate([model.session.run(flat_inputs(model, batch))[place][:, 0] for batch in batches])
    fit_inputs, inputs = (
        reads.prepare(batch).features.reshape(len(batch.close), -1) for batch in (fit_windows, windows)
    )
    guesses = {
        MODEL: found > 0.5,
        COMMONER_CLASS: np.full(len(truth), fit_truth.mean() > 0.5),
        TREES: trees_say(fit_inputs, fit_truth, inputs),
    }
    return Evaluation(
        symbol=symbol,
        clock=reads.clock,
        first_time=int(windows.time[:, -1].min()),
        last_time=int(windows.time[:, -1].max()),
        count=len(truth),
        verdict=NO_TRADE,
        patterns={name: Confusion.of(said, truth) for name, said in guesses.items()},
        pattern_probabilities=found,
        importance=feature_importance(model, windows) if len(truth) > 1 else None,
    )
