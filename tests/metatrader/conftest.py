"""The kit is compiled once, and one gateway serves the scripted models."""

import shutil

import pytest

from tests.metatrader.broker import Market
from tests.metatrader.desk import BARS, KEY, NOW, Desk
from tests.metatrader.program import build
from tests.support.backtests import publish_follower, publish_high_end, publish_rnn
from tests.support.gateway import Gateway


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    if shutil.which("g++") is None:
        pytest.skip("the MetaTrader kit is compiled with g++")
    return build(tmp_path_factory.mktemp("kit"))


@pytest.fixture(scope="session")
def kit_repo(tmp_path_factory):
    repo = tmp_path_factory.mktemp("models")
    for publish in (publish_follower, publish_high_end, publish_rnn):
        publish(repo)
    return repo


@pytest.fixture(scope="session")
def kit_gateway(kit_repo):
    with Gateway("--repo", kit_repo, env={"BARCAST_API_KEY": KEY}) as gateway:
        yield gateway


@pytest.fixture
def new_desk(programs, kit_repo, kit_gateway, tmp_path_factory):
    """Makes terminals. At the end, none may have shown the key."""
    desks = []

    def make(markets=None, *, tester=False, now=NOW):
        markets = markets or {"EURUSD": Market(BARS)}
        desks.append(Desk(programs, tmp_path_factory.mktemp("desk"), markets, kit_gateway.url, tester))
        desks[-1].set_up(kit_repo, now)
        return desks[-1]

    yield make
    for desk in desks:
        desk.crash()
        assert KEY not in repr([desk.log, desk.comment, desk.posted])


@pytest.fixture
def desk(new_desk):
    return new_desk()
