"""The features that imported models use, against pandas."""

import numpy as np
import pandas as pd
import pytest

from barcast.market.bars import FIELDS, Bars
from barcast.market.features import Source, compute_features, feature_named
from barcast.market.synthetic import generate_bars

BARS = generate_bars(900, timeframe="M30")
_, _, HIGH, LOW, CLOSE, _ = (column for _, column in pd.DataFrame(BARS.data.T, columns=FIELDS).items())
TIMES = pd.to_datetime(BARS.time, unit="s")
LOWEST, HIGHEST = LOW.rolling(5).min(), HIGH.rolling(5).max()

EXPECTED = {
    "typical": (HIGH + LOW + CLOSE) / 3,
    "weighted": (HIGH + LOW + 2 * CLOSE) / 4,
    "range": HIGH - LOW,
    "change": CLOSE.diff(),
    "return": CLOSE.pct_change(),
    "log_return": np.log(CLOSE).diff(),
    "return_over:6": CLOSE.pct_change(6),
    "momentum:14": 100 * CLOSE / CLOSE.shift(14),
    "stochastic:5:3": 100 * (CLOSE - LOWEST).rolling(3).sum() / (HIGHEST - LOWEST).rolling(3).sum(),
    "sma:20": CLOSE.rolling(20).mean(),
    "ema:2": CLOSE.ewm(span=2, adjust=False).mean(),
    "ema:50": CLOSE.ewm(span=50, adjust=False).mean(),
    "std:20": CLOSE.rolling(20).std(ddof=0),
    "band_upper:20": CLOSE.rolling(20).mean() + 2 * CLOSE.rolling(20).std(ddof=0),
    "band_lower:20": CLOSE.rolling(20).mean() - 2 * CLOSE.rolling(20).std(ddof=0),
    "hour_sin": np.sin(2 * np.pi * TIMES.hour / 24),
    "hour_cos": np.cos(2 * np.pi * TIMES.hour / 24),
    "minute": TIMES.minute,
    "pandas_dayofweek": TIMES.day_of_week,
    "pandas_dayofyear": TIMES.day_of_year,
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_feature_needs_only_its_warm_up_and_allows_more(name):
    ends = np.array([799, 899])
    expected = [np.asarray(EXPECTED[name])[end - 59 : end + 1] for end in ends]
    for length in (60 + feature_named(name).warm_up, 800):
        found = compute_features(Source(BARS.windows(ends, length)), (name,), 60)[:, 0]
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-12)


def test_the_stochastic_of_still_prices_is_100():
    assert compute_features(Source(Bars(np.ones((6, 9)))), ("stochastic:5:3",), 1) == 100
