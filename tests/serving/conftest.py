import shutil

import pytest

from barcast.market.features import BAR_FEATURES
from barcast.market.inputs import InputSpec
from barcast.market.synthetic import generate_bars
from barcast.serving.live.drift import describe_inputs
from tests.support.models import Toy, publish_network


@pytest.fixture(scope="session")
def toys(tmp_path_factory):
    """Three versions of `toy`, whose bands lie at different heights. Not to be changed."""
    repo = tmp_path_factory.mktemp("toys")
    reads = InputSpec(timeframe="H1", window=120, features=BAR_FEATURES, normalisation="atr")
    usual = {"EURUSD": describe_inputs(reads, generate_bars(12_000, seed=99))}
    for bias in (-2, -1, 1):
        publish_network(repo, "toy", Toy(bias=bias), usual_inputs=usual)
    return repo


@pytest.fixture
def repo(toys, tmp_path):
    return shutil.copytree(toys, tmp_path / "models")
