"""The pattern MLP, fitted to a user's labelled windows or else to rule-labelled double bottoms."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from torch import Tensor, nn

from barcast.errors import BarcastError
from barcast.evaluation.labelled import evaluate_labelled
from barcast.evaluation.report import write_report
from barcast.market.clocks import has_sunday
from barcast.market.double_bottom import LEAST_CORRELATION
from barcast.market.inputs import InputSpec
from barcast.market.labelled import Labelled
from barcast.networks import pattern
from barcast.repository.manifest import Scores, TrainedSymbol
from barcast.repository.versions import ModelVersion
from barcast.training.fit import Schedule, fit
from barcast.training.pattern_data import Periods, gather, split_windows
from barcast.training.supervised import Samples, Supervised
from barcast.training.task import Assessment, Task, Trained

OPTIONS = ("labels", "labels_day_first", "normalisation", "window")

_EPOCHS = {"article": 40, "compact": 150}
_BATCH_SIZE = 10
_MOST_STEPS = 500
"""In an epoch. Beyond that the batches grow, since most batches of ten would hold no rare pattern."""

_RULE = (
    "a double bottom. Trained on rule-labelled windows: the median prices correlate above "
    f"{LEAST_CORRELATION} with a letter W, and less with a U"
)
_USERS = "the pattern marked in its user's labelled windows"


def train(task: Task) -> Trained:
    config = pattern.PRESETS[task.preset]
    sets, labelling = gather(task, config.window)
    periods = split_windows(sets, task.dates)
    reads = InputSpec(
        timeframe=sets[0].history.timeframe,
        window=sets[0].window,
        features=("median",),
        normalisation=task.options.get("normalisation", "zscore"),
    )
    network = pattern.Model(replace(config, window=reads.window))
    training, validation, _ = zip(*periods, strict=True)
    share = float(np.concatenate([part.labels for part in training]).mean())
    entropy = -share * math.log(share) - (1 - share) * math.log(1 - share)

    def loss(inputs: Tensor, labels: Tensor) -> Tensor:
        """1 for knowing only how common the pattern is.

        Weighting the rare class would find more of it, and make every probability too high.
        """
        return nn.functional.binary_cross_entropy_with_logits(network.logit(inputs), labels) / entropy

    objective = Supervised(loss, _samples(reads, training), _samples(reads, validation), task.run.device)
    network.start_from(*objective.training)
    if not network.spread:
        raise BarcastError("Prices stand still in every training window. Label bars that move.")
    batch_size = max(_BATCH_SIZE, len(objective) // _MOST_STEPS)
    schedule = Schedule(_EPOCHS[task.preset], batch_size, patience=10, least_improvement=0.001)
    return Trained(
        network,
        fit(network, objective, schedule, task.run),
        description=(
            f"The chance that the last {reads.window} bars show {_RULE if labelling == 'rule' else _USERS}. "
            "It recognises a shape, does not trade, and makes no claim about profit."
        ),
        symbols={part.test.history.symbol: _trained_symbol(part, labelling) for part in periods},
        reads=reads,
        price=float(np.median(sets[0].history.bars.close[training[0].ends])),
        notes={"labels": labelling, "training_windows": len(objective), "pattern_share": share},
        assess=partial(_assess, periods),
    )


def _samples(reads: InputSpec, parts: Sequence[Labelled]) -> Samples:
    features = np.concatenate([reads.prepare(part.windows()).features for part in parts])
    return features, np.concatenate([part.labels for part in parts])[:, None]


def _trained_symbol(periods: Periods, labelling: str) -> TrainedSymbol:
    training, validation, _ = periods
    return TrainedSymbol(
        first_time=int(training.first_times[0]),
        validation_time=int(validation.first_times[0]),
        last_time=int(validation.last_times[-1]),
        # Scattered windows cannot show that a market is shut on Sundays, and serving would insist on it.
        sunday_bars=labelling == "dtbox" or has_sunday(training.history.bars.time),
    )


def _assess(periods: Sequence[Periods], version: ModelVersion) -> Assessment:
    evaluations = [
        evaluate_labelled(
            version, test.history.symbol, test.windows(), test.labels, training.windows(), training.labels
        )
        for training, _, test in periods
    ]
    scores = Scores(symbols={found.symbol: found.score() for found in evaluations})
    return Assessment(scores, partial(write_report, version=version, evaluations=evaluations))
