"""Calls to a real tritonserver that end without an answer: given up by the gateway, or refused by Triton."""

import asyncio
import signal
from contextlib import asynccontextmanager, suppress

import pytest

from barcast.errors import Code, Refusal
from barcast.runtimes.triton_replica import Replica
from tests.support.models import Toy, generated_inputs, publish_network
from tests.support.triton import Triton

pytestmark = pytest.mark.usefixtures("tritonserver")


async def unchecked(_run):
    pass


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("triton")
    quick = publish_network(scratch / "repo", "quick", Toy())
    slow = publish_network(scratch / "repo", "slow", Toy(burden=4))
    with Triton(scratch / "repo", scratch) as triton:
        yield triton, quick, slow


@asynccontextmanager
async def opened(triton, version):
    replica = Replica(triton.address, 120)
    try:
        yield replica, await replica.open(version, unchecked)
    finally:
        await replica.close()


def test_triton_runs_neither_a_cancelled_call_nor_one_past_its_deadline(served):
    triton, _, version = served
    full, few = (generated_inputs(version.manifest, count, seed=0) for count in (64, 3))

    def windows_run():
        return triton.call("ModelStatistics", name="slow").model_stats[0].inference_count

    async def run():
        async with opened(triton, version) as (replica, hosted):
            # Triton's batcher prepares a batch ahead, and what it has prepared can no longer be cancelled.
            ahead = asyncio.gather(*(hosted.run(full) for _ in range(2)))
            await asyncio.sleep(0.2)
            cancelled = asyncio.create_task(hosted.run(few))
            await asyncio.sleep(0.1)
            cancelled.cancel()
            replica.timeout_seconds = 0.1
            with pytest.raises(Refusal) as late:
                await hosted.run(few)
            assert late.value.code == Code.DEADLINE
            assert not ahead.done()
            replica.timeout_seconds = 120
            await ahead
            await hosted.run([values[:1] for values in few])
            assert hosted.calls == 0

    before = windows_run()
    asyncio.run(run())
    assert windows_run() - before == 2 * 64 + 1


def test_a_full_queue_is_an_overload_and_costs_no_trust(served):
    triton, _, version = served
    inputs = generated_inputs(version.manifest, 32, seed=0)

    async def run():
        async with opened(triton, version) as (_, hosted):
            calls = [asyncio.create_task(hosted.run(inputs)) for _ in range(300)]
            done, pending = await asyncio.wait(calls, return_when=asyncio.FIRST_EXCEPTION)
            for call in pending:
                call.cancel()
            assert {call.exception().code for call in done if call.exception()} == {Code.OVERLOADED}
            assert hosted.trusted

    asyncio.run(run())


def test_a_failed_call_costs_trust_and_only_the_log_has_tritons_words(served, caplog):
    triton, version, _ = served

    async def run():
        async with opened(triton, version) as (_, hosted):
            with pytest.raises(Refusal) as failed:
                await hosted.run(generated_inputs(version.manifest, 65, seed=0))
            assert (failed.value.code, hosted.trusted) == (Code.UNAVAILABLE, False)
            assert "batch-size" in caplog.text
            assert "batch-size" not in str(failed.value)

    asyncio.run(run())


def test_triton_outlives_calls_given_up_while_it_was_stalled(served):
    """It reads each call and its cancellation at once. Unary calls crash it in a few hundred rounds or so."""
    triton, version, _ = served
    inputs = generated_inputs(version.manifest, 1, seed=0)

    async def keep_calling(hosted):
        while True:
            await hosted.run(inputs)

    async def give_up_some_calls():
        async with opened(triton, version) as (_, hosted):
            triton.process.send_signal(signal.SIGSTOP)
            calls = asyncio.gather(*(hosted.run(inputs) for _ in range(6)))
            with suppress(TimeoutError):
                await asyncio.wait_for(calls, 0.002)
        triton.process.send_signal(signal.SIGCONT)

    async def run():
        async with opened(triton, version) as (_, steady), asyncio.TaskGroup() as group:
            callers = [group.create_task(keep_calling(steady)) for _ in range(4)]
            for _ in range(1500):
                await give_up_some_calls()
                await steady.run(inputs)
            for caller in callers:
                caller.cancel()

    asyncio.run(run())
    assert triton.is_up()
