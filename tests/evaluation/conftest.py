import pytest

from tests.support import backtests


@pytest.fixture(scope="session")
def follower(tmp_path_factory):
    return backtests.publish_follower(tmp_path_factory.mktemp("repo"))


@pytest.fixture(scope="session")
def daily_rnn(tmp_path_factory):
    return backtests.publish_rnn(tmp_path_factory.mktemp("repo"))


@pytest.fixture(scope="session")
def high_end(tmp_path_factory):
    return backtests.publish_high_end(tmp_path_factory.mktemp("repo"))
