"""Score each band model beside the baselines over walk-forward folds of EURUSD H1.

    MARKET_DATA=FOLDER python -m benchmarks.walk_forward

Each fold trains with default settings on all bars before a half-year, and is scored on that half-year.
No bar from 2025-07-01 on is used: that is the starter models' test period.
"""

from datetime import datetime
from itertools import pairwise
from pathlib import Path

import click
import numpy as np

from barcast.evaluation.band_baselines import ATR_BAND, GARCH, HORIZONS, HOUR_EWMA
from barcast.evaluation.results import MODEL
from barcast.market.bars import seconds
from barcast.market.files import read_bars
from barcast.training.splits import Dates
from benchmarks.tables import show_table
from benchmarks.training_runs import finish, run_all, run_options, train_and_test

FILE = "bars/EURUSD_H1_2020_2026_utc.csv"
FOLDS = list(pairwise(datetime(year, month, 1) for year in (2023, 2024, 2025) for month in (1, 7)))
COVERAGE = (0.87, 0.93)
LONGEST_SLACK = 1.02
"""At the longest horizon, a model may lose this much beside the better of the ATR band and GARCH."""


def run_fold(family, fold, path, run):
    start, end = FOLDS[fold - 1]
    history = read_bars(path).history("EURUSD", "UTC")
    evaluation, facts = train_and_test(family, history, Dates(None, seconds(end), seconds(start)), **run)
    bands = {
        family if name == MODEL else name: {
            measure: [round(getattr(scores[ahead], measure), 5) for ahead in HORIZONS]
            for measure in ("pinball", "coverage")
        }
        for name, scores in evaluation.bands.items()
    }
    figures = evaluation.figures()[MODEL]
    trading = {"edge": evaluation.verdict.edge, "trades": figures["trades"], "return": figures["return"]}
    return {"family": family, "from": f"{start:%Y-%m-%d}", **facts, **trading, "bands": bands}


def mean_over_folds(results):
    folds = {}
    for result in results:
        for name, scores in result["bands"].items():
            folds.setdefault(name, []).append(scores)
    return {
        name: {measure: np.mean([fold[measure] for fold in found], axis=0).tolist() for measure in found[0]}
        for name, found in folds.items()
    }


def missed_targets(means, families):
    misses = []
    limits = np.minimum(means[ATR_BAND]["pinball"], means[GARCH]["pinball"])
    limits[-1] *= LONGEST_SLACK
    for family in families:
        for ahead, pinball, coverage, limit in zip(HORIZONS, *means[family].values(), limits, strict=True):
            if not COVERAGE[0] <= coverage <= COVERAGE[1]:
                misses.append(f"{family} covers {coverage:.1%} at {ahead} bars")
            if pinball >= limit:
                misses.append(f"{family}'s pinball loss at {ahead} bars is {pinball:.4f}, over {limit:.4f}")
    if min(beside_hour_ewma(means, family) for family in families) >= 0:
        misses.append(f"no model beats {HOUR_EWMA}")
    return misses


def beside_hour_ewma(means, name):
    """The share by which its pinball loss is larger, averaged over the horizons."""
    return float(np.mean(np.divide(means[name]["pinball"], means[HOUR_EWMA]["pinball"]))) - 1


@click.command(help=__doc__)
@run_options
@click.option("--data", type=click.Path(exists=True, path_type=Path), envvar="MARKET_DATA", required=True)
@click.option(
    "--fold", "folds", type=click.IntRange(1, len(FOLDS)), multiple=True, default=range(1, len(FOLDS) + 1)
)
def main(families, jobs, out, data, folds, **run):
    cases = [(family, fold, data / FILE, run) for family in families for fold in folds]
    results = run_all(run_fold, cases, jobs)
    means = mean_over_folds(results)
    aheads = " / ".join(map(str, HORIZONS))
    show_table(
        ("Forecaster", f"Pinball loss at {aheads} bars", f"Beside {HOUR_EWMA}", "90% band covers"),
        [
            (
                name,
                " / ".join(f"{loss:.4f}" for loss in means[name]["pinball"]),
                f"{beside_hour_ewma(means, name):+.2%}",
                " / ".join(f"{share:.1%}" for share in means[name]["coverage"]),
            )
            for name in sorted(means, key=lambda name: name not in families)
        ],
    )
    finish({"means": means, "folds": results}, missed_targets(means, families), out, run["device"])


if __name__ == "__main__":
    main()
