"""Calls that are cut short, by their callers or by a stop. grpc.aio has been known to leak on each."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from barcast.api.rpc import SERVICE
from barcast.market.inputs import InputSpec
from barcast.repository.triton_config import MAX_BATCH_SIZE
from barcast.wire.protobuf import to_fields
from benchmarks.http_client import post
from benchmarks.peers.grpc_load import _END_STREAM, _RESET, _Connection
from tests.support.answers import assert_same_answer
from tests.support.gateway import Gateway, as_protobuf, request
from tests.support.models import Toy, publish_network
from tests.support.processes import wait_until

AT_ONCE = MAX_BATCH_SIZE - 1
"""With the call that follows them, one full gathering."""
AHEAD = 24
_CANCEL = (8).to_bytes(4)
SHORT = InputSpec(timeframe="H1", window=2, features=("body", "rise", "fall", "volume"), normalisation="atr")


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = tmp_path_factory.mktemp("repo")
    for name, burden in (("quick", 0), ("slow", 1), ("slower", 12)):
        publish_network(repo, name, Toy(window=2, features=4, burden=burden), reads=SHORT)
    return repo


@pytest.fixture
def served(repo):
    with Gateway("--repo", repo, "--max-queue", 100_000, "--no-journal") as gateway:
        yield gateway


def short(model, seed=0):
    return request(seed, count=SHORT.bars_needed + 1, model=model)


def occupy(gateway, pool):
    batch = pool.submit(gateway.http.post, "/forecast/batch", json={"requests": [short("slower")] * AHEAD})
    wait_until(lambda: gateway.metric("barcast_batch_size_sum", model="slower") == AHEAD)
    return batch


class Impatient(_Connection):
    """grpcio's own client would take several times as long as the gateway."""

    def __init__(self, port, method):
        super().__init__(port, f"/{SERVICE}/{method}")
        self._end = _END_STREAM if method == "Forecast" else 0
        self._slow, self._quick = (as_protobuf(short(m)).SerializeToString() for m in ("slow", "quick"))

    def cancel_some(self):
        """They are cancelled once a later call is answered, which shows that the gateway has taken them."""
        *calls, last = (self.open() for _ in range(AT_ONCE + 1))
        for call in calls:
            self.send(call, self._slow, self._end)
        self.send(last, self._quick, self._end)
        while last not in [call for call, _ in self.exchange()]:
            pass
        for call in (*calls, last):
            self._frame(_RESET, 0, call, _CANCEL)
            self._bodies[call] = self._bodies[call] or b""
        self._flush()


def test_cancelled_calls_and_streams_leave_memory_flat(served, pytestconfig):
    count, port = pytestconfig.getoption("--cancelled-calls"), served.grpc_port
    unary, streams = Impatient(port, "Forecast"), Impatient(port, "StreamForecasts")

    def memory_after(total):
        while (left := total - served.metric("barcast_requests_total", code="cancelled")) > 0:
            for turn in range(min(int(left) // AT_ONCE + 1, 100)):
                (unary if turn % 10 else streams).cancel_some()
        wait_until(lambda: served.metric("barcast_in_flight") == served.metric("barcast_streams") == 0)
        return served.resident_bytes()

    # ONNX Runtime keeps the memory of its largest batch, so that comes first.
    for _ in range(2):
        served.http.post("/forecast/batch", json={"requests": [short("slow")] * MAX_BATCH_SIZE})
    with unary.socket, streams.socket:
        marks = [memory_after(count * tenths // 10) for tenths in range(1, 11)]
    # A leak lifts every late mark above the early ones. The allocator's ups and downs do not.
    assert min(marks[-2:]) - max(marks[:3]) < 3e6 + 50 * count, marks
    assert "Traceback" not in served.log()


def test_callers_who_hang_up_while_their_batch_runs_leave_the_others_answered(served):
    body = json.dumps(short("slower")).encode()
    with ThreadPoolExecutor() as pool, socket.create_connection(("127.0.0.1", served.http_port)) as leaver:
        occupy(served, pool)
        calls = [served.stub.Forecast.future(as_protobuf(short("slower", seed))) for seed in range(16)]
        leaver.sendall(post(b"/forecast", body))
        wait_until(lambda: served.metric("barcast_batch_size_sum", model="slower") == AHEAD + len(calls) + 1)
    for call in calls[::2]:
        call.cancel()
    for seed in range(1, len(calls), 2):
        fields = short("slower", seed)
        assert_same_answer(to_fields(calls[seed].result()), served.by_grpc(fields), fields)
    assert served.metric("barcast_requests_total", code="cancelled", transport="grpc") == len(calls) / 2
    assert served.metric("barcast_in_flight") == 0


def test_sigterm_lowers_readiness_before_the_accepted_work_is_done(served):
    watch = health_pb2_grpc.HealthStub(served.channel).Watch(health_pb2.HealthCheckRequest(), timeout=120)
    assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
    with ThreadPoolExecutor() as pool:
        batch = occupy(served, pool)
        served.process.terminate()
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        watch.cancel()
        with suppress(httpx.TransportError):
            assert served.http.get("/health/ready").status_code == 503
        assert not batch.done()
        assert all("trade" in result for result in batch.result().json()["results"])
    assert served.process.wait(60) == 0
