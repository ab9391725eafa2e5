"""How often sound real bars look like drift, and how far broken feeds stand out.

    python -m benchmarks.drift

The first three quarters of each history before July 2025 give the scale, and the last quarter is measured.
"""

from pathlib import Path

import click
import numpy as np

from barcast.market.bars import Bars
from barcast.market.features import BAR_FEATURES
from barcast.market.inputs import InputSpec
from barcast.serving.live.drift import describe_inputs, drift
from barcast.training.splits import index_at, on_model_clock
from benchmarks.tables import show_table
from tests.support.real_bars import JULY_2025, real_history

READS = InputSpec(timeframe="H1", window=120, features=BAR_FEATURES, normalisation="atr")
FILES = (
    "EURUSD_H1_2020_2026_utc.csv",
    "GBPUSD_H1_2020_2026.csv",
    "USDJPY_H1_2016_2026.csv",
    "XAUUSD_H1_2016_2026.csv",
)


def constant_volume(bars):
    bars.volume[:] = 100


def no_wicks(bars):
    bars.high[:], bars.low[:] = np.maximum(bars.open, bars.close), np.minimum(bars.open, bars.close)


def heikin_ashi(bars):
    bars.close[:] = bars.data[1:5].mean(axis=0)
    for index in range(1, len(bars)):
        bars.open[index] = (bars.open[index - 1] + bars.close[index - 1]) / 2
    bars.high[:], bars.low[:] = bars.data[1:5].max(axis=0), bars.data[1:5].min(axis=0)


FAULTS = {
    "Median drift if volume is made constant": constant_volume,
    "If the wicks are cut off": no_wicks,
    "If the bars are made Heikin-Ashi": heikin_ashi,
}


def column(history):
    bars = history.bars[: index_at(history, JULY_2025)]
    cut = len(bars) * 3 // 4
    usual = describe_inputs(READS, bars[:cut])

    def worst_feature(fault=lambda _: None):
        fed = Bars(bars.data.copy())
        fault(fed)
        windows = fed.windows(np.arange(cut, len(fed), 7), READS.bars_needed)
        return drift(usual, READS.prepare(windows).features).max(axis=1)

    sound = worst_feature()
    shares = [f"{(sound > limit).mean():.1%}" for limit in (1, 2)]
    return [*shares, *(f"{np.median(worst_feature(fault)):.1f}" for fault in FAULTS.values())]


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), envvar="MARKET_DATA", required=True)
def main(data):
    histories = [on_model_clock(real_history(data, file)) for file in FILES]
    titles = ["Windows with any feature above 1", "Above 2", *FAULTS]
    show_table(
        ["", *(history.symbol for history in histories)], zip(titles, *map(column, histories), strict=True)
    )


if __name__ == "__main__":
    main()
