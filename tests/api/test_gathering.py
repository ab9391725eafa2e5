import asyncio
import time
from functools import partial

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from barcast.api import gathering
from barcast.api.gathering import Gatherer
from barcast.wire.protobuf import to_fields
from tests.support.answers import assert_same_answer
from tests.support.gateway import Gateway, as_protobuf, request


@pytest.fixture
def clock(monkeypatch):
    """The gatherer's own, which moves only when told to. Its timers still run on the loop's."""
    now = [0.0]
    monkeypatch.setattr(gathering, "perf_counter", lambda: now[0])
    return now


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110 (the gatherer has no event to wait for)
            await asyncio.sleep(0.001)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(1, 150), st.sampled_from([0, 0.001, 0.012])), max_size=6))
def test_each_action_runs_once_and_in_order(bursts):
    async def run():
        gatherer, done, added = Gatherer(), [], 0
        for count, pause in bursts:
            for number in range(added, added := added + count):
                gatherer.add(partial(done.append, number))
            await asyncio.sleep(pause)
        await until(lambda: len(done) >= added)
        await asyncio.sleep(0.003)
        assert done == list(range(added))

    asyncio.run(run())


@pytest.mark.usefixtures("clock")
def test_a_crowd_is_held_until_it_fills_a_batch():
    async def run():
        gatherer, done, seen = Gatherer(), [], []
        for number in range(66):
            gatherer.add(partial(done.append, number))
            seen.append(len(done))
        assert seen == [1] * 64 + [65, 65]

    asyncio.run(run())


@pytest.mark.parametrize(("gap", "most_held"), [(0.02, 0), (0.001, 5)], ids=["now and then", "back to back"])
def test_a_lone_caller_is_seldom_or_never_held(clock, gap, most_held):
    async def run():
        gatherer, done, held = Gatherer(), [], 0
        for number in range(500):
            clock[0] += gap
            gatherer.add(partial(done.append, number))
            held += number not in done
            await until(lambda number=number: number in done)
        assert held <= most_held

    asyncio.run(run())


def test_unary_calls_sent_together_share_batches_and_get_their_own_answers():
    requests = [request(seed) for seed in range(64)]
    messages = [as_protobuf(fields) for fields in requests]
    with Gateway() as gateway:
        alone = [gateway.by_grpc(fields) for fields in requests]
        process = psutil.Process(gateway.process.pid)

        def batches_for_a_crowd():
            before = gateway.metric("barcast_batch_size_count")
            # Stopped, so that the calls arrive together however slowly they are sent.
            process.suspend()
            calls = [gateway.stub.Forecast.future(message, timeout=120) for message in messages]
            time.sleep(0.3)
            process.resume()
            for call, expected, fields in zip(calls, alone, requests, strict=True):
                assert_same_answer(to_fields(call.result()), expected, fields)
            return gateway.metric("barcast_batch_size_count") - before

        # On a busy machine grpcio's own thread may pause for longer than a gathering waits.
        assert any(batches_for_a_crowd() <= len(messages) / 4 for _ in range(10))
