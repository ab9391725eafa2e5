"""A rule that refuses a real window is a fault too."""

import pytest

from barcast.market.features import BAR_FEATURES
from barcast.market.inputs import InputSpec
from barcast.serving.pipeline import Pipeline
from barcast.wire.requests import Query, Quote
from tests.support.models import Toy, publish_network
from tests.support.real_bars import FILES, real_history


@pytest.mark.parametrize("file", FILES)
def test_every_window_of_a_real_file_is_admitted_at_the_next_bars_open(market_data, tmp_path, file):
    history = real_history(market_data, file)
    bars = history.bars
    features = BAR_FEATURES if bars.volume.any() else tuple(name for name in BAR_FEATURES if name != "volume")
    # The shortest window of any starter model, where gaps weigh most, and the longest.
    for window, names, stride in ((2, ("body", "rise", "fall", "atr:35"), 1), (240, features, 20)):
        reads = InputSpec(timeframe=history.timeframe, window=window, features=names, normalisation="atr")
        network = Toy(window=window, features=len(names))
        pipeline = Pipeline(publish_network(tmp_path, f"w{window}", network, [history.symbol], reads=reads))
        for end in range(reads.bars_needed, len(bars), stride):
            quote = Quote(bid=bars.open[end], ask=bars.open[end])
            query = Query(
                symbol=history.symbol,
                timeframe=history.timeframe,
                clock=history.clock,
                now=bars.time[end],
                quote=quote,
            )
            assert pipeline.admit(query, bars[end - reads.bars_needed : end]).symbol == history.symbol
