"""Generated histories and their windows, for tests of the actor families' training."""

import numpy as np

from barcast.market.bars import History
from barcast.market.features import BAR_FEATURES
from barcast.market.inputs import InputSpec
from barcast.market.synthetic import generate_bars

READS = InputSpec(timeframe="H1", window=30, features=BAR_FEATURES, normalisation="atr")


def generated(count=1000, symbol="EURUSD", clock="mt5", **details):
    bars = generate_bars(count, **details)
    return History(symbol, details.get("timeframe", "H1"), clock, bars, 1e-5, np.zeros(count))
