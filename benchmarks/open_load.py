"""Open-loop load for loopback: calls start on a schedule, whether or not earlier ones were answered."""

import asyncio
from contextlib import asynccontextmanager
from time import perf_counter
from typing import NamedTuple

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from barcast.api.connections import allow_open_files
from barcast.api.rpc import SERVICE
from benchmarks.http_client import read_response

_PATIENCE_SECONDS = 60
MOST_CONNECTIONS = 2000
"""More than a model's queue holds, and fewer than a gateway allows. Calls past it wait, and that is timed."""
MOST_GRPC_CALLS = 4000
"""Likewise, counting those that grpcio holds for the gateway."""
_TIMER_SECONDS = 0.001
"""The loop's timers may fire this much too soon."""


class Outcome(NamedTuple):
    status: object
    seconds: float
    """From when the call was due, so that a generator that falls behind hides no delay."""
    ended: float
    """Seconds into the run."""


async def offer(call, per_second, seconds):
    """`call` takes a call's number and returns its status."""
    start, outcomes = perf_counter(), []

    async def timed(number, due):
        status = await call(number)
        now = perf_counter()
        outcomes.append(Outcome(status, now - due, now - start))

    async with asyncio.TaskGroup() as calls:
        for number in range(round(per_second * seconds)):
            due = start + number / per_second
            if (early := due - perf_counter()) > 0:
                await asyncio.sleep(early + _TIMER_SECONDS)
            calls.create_task(timed(number, due))
    return outcomes


@asynccontextmanager
async def http_calls(port, requests, connections=MOST_CONNECTIONS):
    """A call for `offer`, which sends `requests` in turn and opens a connection whenever none is free."""
    allow_open_files(connections)
    idle, room = [], asyncio.Semaphore(connections)

    async def call(number):
        async with room, asyncio.timeout(_PATIENCE_SECONDS):
            reader, writer = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", port)
            writer.write(requests[number % len(requests)])
            status, _ = await read_response(reader)
            idle.append((reader, writer))
            return status

    try:
        yield call
    finally:
        for _, writer in idle:
            writer.close()


@asynccontextmanager
async def grpc_calls(port, messages, most=MOST_GRPC_CALLS):
    """Like `http_calls`, for unary forecasts on one channel. `messages` are bytes."""
    room = asyncio.Semaphore(most)
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        forecast = channel.unary_unary(f"/{SERVICE}/Forecast")

        async def call(number):
            async with room:
                return await forecast(messages[number % len(messages)], timeout=_PATIENCE_SECONDS).code()

        yield call


@asynccontextmanager
async def grpc_health_checks(port):
    """A call for `offer`, whose status is OK only if the gateway is serving."""
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        check = health_pb2_grpc.HealthStub(channel).Check

        async def call(_):
            try:
                reply = await check(health_pb2.HealthCheckRequest(), timeout=_PATIENCE_SECONDS)
            except grpc.RpcError as error:
                return error.code()
            return grpc.StatusCode.OK if reply.status == reply.SERVING else grpc.StatusCode.UNAVAILABLE

        yield call
