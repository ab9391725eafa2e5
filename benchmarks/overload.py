"""Offer one worker several times the forecasts that it can answer, and show what becomes of the surplus.

    python -m benchmarks.overload

The load is open-loop, and times count from when a call was due. Refusing takes CPU time too, so a model that
costs little more than a refusal is overwhelmed before its queue fills.
"""

import asyncio
import gc
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from time import perf_counter
from typing import NamedTuple

import click
import grpc
import numpy as np
import uvloop

from benchmarks.http_client import get, post
from benchmarks.inputs import requests_for
from benchmarks.load import as_body
from benchmarks.open_load import (
    MOST_CONNECTIONS,
    MOST_GRPC_CALLS,
    grpc_calls,
    grpc_health_checks,
    http_calls,
    offer,
)
from benchmarks.tables import show_table
from tests.support.gateway import Gateway, as_protobuf

HEALTH_CHECKS_PER_SECOND = 20
CROWD = 64


class Route(NamedTuple):
    """How one process reaches the gateway, and the statuses that it expects."""

    forecasts: Callable
    health_checks: Callable
    answered: object
    refused: object


def by_rest(gateway, requests, generators):
    port, posts = gateway.http_port, [post(b"/forecast", as_body(fields)) for fields in requests]
    forecasts = partial(http_calls, port, posts, MOST_CONNECTIONS // generators)
    return Route(forecasts, partial(http_calls, port, [get(b"/health/ready")], 100), 200, 429)


def by_grpc(gateway, requests, generators):
    port, messages = gateway.grpc_port, [as_protobuf(fields).SerializeToString() for fields in requests]
    forecasts = partial(grpc_calls, port, messages, MOST_GRPC_CALLS // generators)
    statuses = grpc.StatusCode.OK, grpc.StatusCode.RESOURCE_EXHAUSTED
    return Route(forecasts, partial(grpc_health_checks, port), *statuses)


def drive(calls, load, *terms):
    async def run():
        async with calls() as call:
            return await load(call, *terms)

    gc.disable()  # a collection would pause the schedule
    return uvloop.run(run())


async def keep_busy(call, answered, seconds):
    """Answers a second for a crowd of callers, each of whom waits for one before asking again."""
    start, count = perf_counter(), 0

    async def caller(number):
        nonlocal count
        while perf_counter() - start < seconds:
            assert await call(number) == answered
            number, count = number + CROWD, count + 1

    await asyncio.gather(*map(caller, range(CROWD)))
    return count / (perf_counter() - start)


def flood(route, per_second, seconds, generators):
    """The forecasts' outcomes, and those of the health checks, which have a process to themselves."""
    share = (route.forecasts, offer, per_second / generators, seconds)
    with ProcessPoolExecutor(generators + 1) as pool:
        checks = pool.submit(drive, route.health_checks, offer, HEALTH_CHECKS_PER_SECOND, seconds)
        shares = [pool.submit(drive, *share) for _ in range(generators)]
        return [outcome for share in shares for outcome in share.result()], checks.result()


def milliseconds(outcomes):
    times = [1000 * outcome.seconds for outcome in outcomes]
    return " / ".join(f"{time:,.1f}" for time in np.percentile(times, (50, 99))) if times else "none"


def rows_for(route, name, multiples, seconds, generators):
    capacity = drive(route.forecasts, keep_busy, route.answered, min(seconds, 3))
    expected = route.answered, route.refused
    for multiple in multiples:
        forecasts, checks = flood(route, multiple * capacity, seconds, generators)
        answered, refused = ([o for o in forecasts if o.status == status] for status in expected)
        others = Counter(outcome.status for outcome in forecasts if outcome.status not in expected)
        yield (
            f"`{name}`",
            f"{capacity:,.0f}",
            f"{multiple * capacity:,.0f}",
            f"{len(answered) / max(outcome.ended for outcome in forecasts):,.0f}",
            f"{len(refused) / len(forecasts):.0%}",
            ", ".join(f"{count:,} of {status}" for status, count in others.items()) or "none",
            *map(milliseconds, (refused, answered, checks)),
            sum(check.status != route.answered for check in checks),
        )


@click.command(help=__doc__)
@click.option("--model", "names", multiple=True, default=("ste_flownet", "st_expert", "samformer"))
@click.option("--times", "multiples", type=click.FloatRange(0.1, 20), multiple=True, default=(2, 10))
@click.option("--seconds", type=click.FloatRange(1, 60), default=10.0)
@click.option("--generators", type=click.IntRange(1, 16), default=1, help="Processes that send the load.")
@click.option("--grpc", "over_grpc", is_flag=True, help="Unary gRPC calls, in place of POST /forecast.")
def main(names, multiples, seconds, generators, over_grpc):
    with (
        tempfile.TemporaryDirectory() as folder,
        Gateway("--data-dir", folder, env={"BARCAST_DEADLINE_MS": ""}) as gateway,
    ):
        models, rows = gateway.models(), []
        for name in names:
            route = (by_grpc if over_grpc else by_rest)(gateway, requests_for(models[name], None), generators)
            rows += rows_for(route, name, multiples, seconds, generators)
    rates = ("Capacity, a second", "Offered", "Answered", "Refused as overloaded", "Other statuses")
    times = ("Refusal, median / 99th percentile ms", "Answer", "Health check", "Failed health checks")
    show_table(("Model", *rates, *times), rows)


if __name__ == "__main__":
    main()
