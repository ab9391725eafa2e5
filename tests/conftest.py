import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.triton import BACKEND_PYTHON

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
# --hypothesis-profile=long: fresh random cases, and more of them. See tests/support/fuzzing.py.
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=3000)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def market_data():
    """The folder of real bars, export formats and indicator values, which the project may not ship."""
    folder = os.environ.get("MARKET_DATA")
    if not folder:
        pytest.skip("MARKET_DATA does not name a folder of real market data")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def _private_data_dir(tmp_path_factory):
    """No test reads or changes the models of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("BARCAST_")]:
            patch.delenv(name)
        patch.setenv("BARCAST_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="Fail a skipped test, unless it lacks MARKET_DATA."
    )
    parser.addoption("--cancelled-calls", type=int, default=12_000, help="How many gRPC calls to cancel.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    lacks_data = "market_data" in item.fixturenames and not os.environ.get("MARKET_DATA")
    if report.skipped and item.config.getoption("--no-skips") and not lacks_data:
        report.outcome = "failed"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.skipped and collector.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def tritonserver():
    if not BACKEND_PYTHON.exists():
        pytest.skip("`make test` installs tritonserver on Linux x86-64, if it finds Python 3.12")
