"""The RNN's classifier and regressor, fitted one after the other to the bar that follows each window."""

import dataclasses
from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

from barcast.errors import BarcastError
from barcast.market.bars import History
from barcast.market.features import Source, compute_features
from barcast.market.inputs import InputSpec
from barcast.networks import rnn
from barcast.repository.manifest import FixedTrade
from barcast.training.checkpoints import Progress
from barcast.training.fit import Schedule, fit
from barcast.training.supervised import Supervised
from barcast.training.task import Task, Trained

STOP_POINTS = 500
TAKE_POINTS = 700

_SCHEDULE = Schedule(epochs=100, batch_size=64)


def train(task: Task) -> Trained:
    if len(task.sources) > 1:
        raise BarcastError(
            "rnn reads price levels, so a model serves one symbol. "
            "Train one for each file, and tell them apart with --name."
        )
    (past,) = task.split.pasts()
    history, config = past.history, rnn.PRESETS[task.preset]
    bars, unscaled = history.bars, _unscaled(history, config.window)
    parts = past.ends(unscaled.bars_needed, horizon=1)
    reads = _with_scaler(unscaled, history[: past.validation_start])
    known = bars.close[: past.validation_start]
    move = float(np.std(known[1:] / known[:-1]))
    if not move:
        raise BarcastError(f"The close of {history.symbol} never changes in the training period.")
    rises = bars.close > bars.open
    if rises[parts[0] + 1].all() or not rises[parts[0] + 1].any():
        raise BarcastError(
            f"The training period of {history.symbol} has one class only: every bar closes above its open, "
            "or none does. Check the open and close columns with `barcast bars`."
        )
    network = rnn.Model(config)
    network.start_from(reads.shift, reads.scale, move)
    features = [reads.prepare(bars.windows(ends, reads.bars_needed)).features for ends in parts]

    def objective(loss: Callable[[Tensor, Tensor], Tensor], targets: np.ndarray) -> Supervised:
        training, validation = ((x, targets[ends + 1]) for x, ends in zip(features, parts, strict=True))
        return Supervised(loss, training, validation, task.run.device)

    def direction_loss(inputs: Tensor, one_hot: Tensor) -> Tensor:
        return nn.functional.binary_cross_entropy_with_logits(network.logits(inputs), one_hot)

    def close_loss(inputs: Tensor, close: Tensor) -> Tensor:
        """In the training period's typical moves, so that it means the same at any price."""
        return ((network.close(inputs) - close) / (move * known.mean())).square().mean()

    run = dataclasses.replace(task.run, max_minutes=task.run.max_minutes and task.run.max_minutes / 2)
    # The classifier stops within a few epochs, so a resumed run repeats it and the checkpoint is the other's.
    classifier = fit(
        network,
        objective(direction_loss, np.stack((~rises, rises), axis=1)),
        _SCHEDULE,
        dataclasses.replace(run, checkpoint=None),
    )
    regressor = fit(network, objective(close_loss, bars.close[:, None]), _SCHEDULE, run)
    close_curves = {f"close_{name}": curve for name, curve in regressor.curves.items()}
    return Trained(
        network,
        Progress(classifier.curves | close_curves, classifier.best_epoch),
        description=(
            f"Two simple recurrent networks: the next {history.timeframe} close, and the chance that the bar "
            f"closes above its open. Trades that side with a {STOP_POINTS}-point stop and a "
            f"{TAKE_POINTS}-point take."
        ),
        symbols={history.symbol: past.trained_symbol()},
        reads=reads,
        price=float(np.median(known)),
        trade=FixedTrade(
            stop_distance=STOP_POINTS * history.point, take_distance=TAKE_POINTS * history.point
        ),
        notes={"close_epochs": regressor.epochs, "close_best_epoch": regressor.best_epoch},
    )


def _unscaled(history: History, window: int) -> InputSpec:
    count = len(rnn.FEATURES)
    return InputSpec(
        timeframe=history.timeframe,
        window=window,
        features=rnn.FEATURES,
        normalisation="fitted",
        shift=(0,) * count,
        scale=(1,) * count,
    )


def _with_scaler(reads: InputSpec, training: History) -> InputSpec:
    rows = len(training) - (reads.bars_needed - reads.window)
    values = compute_features(Source(training.bars), reads.features, rows)
    # A short history may lie within one month.
    scale = np.where(np.ptp(values, axis=1) > 0, values.std(axis=1), 1)
    scaler = {"shift": tuple(values.mean(axis=1).tolist()), "scale": tuple(scale.tolist())}
    return reads.model_copy(update=scaler)
