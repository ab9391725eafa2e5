"""Ten times what a gateway can answer, at the default deadline."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager

import grpc
import pytest
import uvloop

from benchmarks.http_client import get, post
from benchmarks.load import as_body, run_load
from benchmarks.open_load import grpc_calls, grpc_health_checks, http_calls, offer
from tests.soak.rig import DEFAULT_DEADLINE
from tests.support.gateway import Gateway, as_protobuf, request
from tests.support.models import Toy, publish_network
from tests.support.processes import wait_until

SLOW = request(model="slow")
SECONDS = 5
"""Longer than the deadline, which a queue that only grew would therefore miss."""


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    repo = tmp_path_factory.mktemp("repo")
    publish_network(repo, "slow", Toy(burden=5))
    with Gateway("--repo", repo, env=DEFAULT_DEADLINE) as gateway:
        yield gateway


@asynccontextmanager
async def by_rest(gateway):
    async with (
        http_calls(gateway.http_port, [post(b"/forecast", as_body(SLOW))]) as forecast,
        http_calls(gateway.http_port, [get(b"/health/live"), get(b"/health/ready")]) as health,
    ):
        yield forecast, health


@asynccontextmanager
async def by_grpc(gateway):
    message = as_protobuf(SLOW).SerializeToString()
    async with (
        grpc_calls(gateway.grpc_port, [message]) as forecast,
        grpc_health_checks(gateway.grpc_port) as health,
    ):
        yield forecast, health


def overtakes(outcome, others):
    """Whether it ended before several that were due earlier."""
    due = outcome.ended - outcome.seconds
    return sum(other.ended - other.seconds < due and other.ended > outcome.ended for other in others) >= 5


@pytest.mark.parametrize(
    ("calls", "answered", "refused"),
    [(by_rest, 200, 429), (by_grpc, grpc.StatusCode.OK, grpc.StatusCode.RESOURCE_EXHAUSTED)],
    ids=["rest", "grpc"],
)
def test_the_surplus_is_refused_and_the_rest_meet_their_deadline(gateway, calls, answered, refused):
    capacity = run_load(gateway.http_port, [as_body(SLOW)], clients=4, seconds=1).per_second

    async def flood():
        async with calls(gateway) as (forecast, health):
            return await asyncio.gather(offer(forecast, 10 * capacity, SECONDS), offer(health, 10, SECONDS))

    forecasts, checks = uvloop.run(flood())
    statuses = Counter(outcome.status for outcome in forecasts)
    assert statuses.keys() == {answered, refused}, statuses
    assert statuses[refused] > statuses[answered]
    assert {check.status for check in checks} == {answered}

    # Neither a refusal nor a health check waits in the model's queue. Order shows that on a busy machine too.
    answers = [outcome for outcome in forecasts if outcome.status == answered]
    for quick in ([outcome for outcome in forecasts if outcome.status == refused], checks):
        assert sum(overtakes(outcome, answers) for outcome in quick) > len(quick) / 2

    wait_until(lambda: gateway.metric("barcast_in_flight") == 0)
    results = gateway.http.post("/forecast/batch", json={"requests": [SLOW] * 4}).json()["results"]
    assert [result.get("model") for result in results] == ["slow"] * 4
