"""Compare answers, which may differ by float rounding alone."""

import numpy as np
import torch

from barcast.market.bars import Bars
from barcast.networks.stored import load_network
from barcast.serving.pipeline import Pipeline
from barcast.wire.requests import parse_query

_PRICES = {"stop_distance", "take_distance", "stop_loss", "take_profit"}


def window_atr(rows):
    bars = np.array(rows[-121:])
    previous = bars[:-1, 4]
    return np.mean(np.maximum(bars[1:, 2], previous) - np.minimum(bars[1:, 3], previous))


def assert_same_answer(found, expected, fields):
    """Forecasts within 0.001 ATR. With an instrument, rounding may move a level by a tick and lots by 1%."""
    assert found.keys() == expected.keys(), found
    tolerance = 0.001 * window_atr(fields["bars"])
    tick = fields.get("instrument", {}).get("tick_size", 0)
    for key, value in expected.items():
        if key == "forecast":
            assert found[key].keys() == value.keys()
            for band in value:
                np.testing.assert_allclose(found[key][band], value[band], rtol=0, atol=tolerance)
        elif key == "trade":
            assert found[key].keys() == value.keys()
            for name, wanted in value.items():
                if name in _PRICES:
                    assert abs(found[key][name] - wanted) <= tolerance + tick
                elif name in ("actor", "risk", "lots"):
                    np.testing.assert_allclose(
                        found[key][name], wanted, rtol=0.01 * (name == "lots"), atol=1e-4
                    )
                elif name != "reason":
                    assert found[key][name] == wanted
        elif isinstance(value, float):
            assert abs(found[key] - value) < 1e-4
        else:
            assert found[key] == value


class Reference:
    """A version's stored weights in eager PyTorch, as they were trained and not as they were exported."""

    def __init__(self, version):
        self._pipeline = Pipeline(version)
        network = load_network(version).eval()
        self._network = network.to(network.serving_dtype)

    def answer(self, fields):
        query = parse_query({key: value for key, value in fields.items() if key != "bars"})
        batch = self._pipeline.prepare([self._pipeline.admit(query, Bars.from_rows(fields["bars"]))])
        with torch.no_grad():
            outputs = self._network(*map(torch.from_numpy, batch.tensors))
        return self._pipeline.finish(batch, [output.numpy() for output in outputs])[0]
