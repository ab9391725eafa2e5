"""Untrained model versions, for tests that need a real network but no skill."""

import torch

from barcast.market.features import BAR_FEATURES
from barcast.market.inputs import InputSpec
from barcast.networks import samformer
from barcast.repository.manifest import ActorTrade, Scores, TrainedSymbol
from barcast.repository.publishing import publish
from barcast.training.export import stage_network


def publish_network(repo, name, network, symbols=("EURUSD", "XAUUSD"), **facts):
    """Publish any network that reads the nine bar features; `facts` override the manifest's fields."""
    trained = TrainedSymbol(first_time=0, validation_time=1, last_time=2, sunday_bars=False)
    defaults = {
        "family": "samformer",
        "description": "Untrained.",
        "symbols": dict.fromkeys(symbols, trained),
        "reads": InputSpec(
            timeframe="H1", window=network.config.window, features=BAR_FEATURES, normalisation="atr"
        ),
        "trade": ActorTrade(max_stop_atr=6, max_take_atr=10, least_share=0),
    }
    with stage_network(repo, name, network, 1.1, **(defaults | facts)) as version:
        return publish(repo, version, Scores())


def untrained_samformer(seed=0):
    torch.manual_seed(seed)
    return samformer.Model(samformer.PRESETS["compact"])
