"""Bodies, messages, calls and streams past their limits, under a cap on memory and CPU time."""

import json
import queue
import socket
import threading
from contextlib import ExitStack, suppress

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from barcast.api.rest import MAX_ARRIVING_BYTES
from barcast.api.rpc import SERVICE
from barcast.api.rpc_server import MAX_PENDING_CALLS
from barcast.client import Client
from barcast.errors import Code, Refusal
from barcast.market.synthetic import generate_bars
from barcast.serving.streams import MAX_SYMBOLS
from barcast.wire.forecast_pb2_grpc import ForecastServiceStub
from barcast.wire.protobuf import pack_bars
from barcast.wire.requests import MAX_BARS, MAX_BATCH, MAX_BODY_BYTES, MAX_MESSAGE_BYTES
from tests.support.gateway import Gateway, OpenStream, as_protobuf, request
from tests.support.limits import capped, with_constant
from tests.support.processes import wait_until
from tests.support.raw_http import Wire, head

MOST, SYMBOLS_IN_ALL = 24, MAX_SYMBOLS + 10
GOOD, SHORT = request(), request(count=42, model="pattern")
BODY = json.dumps(GOOD).encode()
FORECAST = f"/{SERVICE}/Forecast"
OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1)]


@pytest.fixture(scope="module")
def roomy():
    program = with_constant("barcast.serving.streams", "MAX_SYMBOLS_IN_ALL", SYMBOLS_IN_ALL)
    with Gateway("--no-journal", "--max-connections", MOST, program=program) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def impatient():
    with Gateway("--no-journal", "--send-timeout-ms", 2000) as gateway:
        yield gateway


def filled(before, unit, after):
    """The largest body that is allowed."""
    return before + unit * ((MAX_BODY_BYTES - len(before + after)) // len(unit)) + after


def field(name):
    return BODY[:-1] + b',"%b":' % name


def refusal_of(call):
    with pytest.raises(grpc.RpcError) as raised:
        call()
    return raised.value.code().name, dict(raised.value.trailing_metadata()).get("x-error-code")


@pytest.mark.parametrize(
    ("parts", "code", "word"),
    [
        ((b'{"bars":[', b"[],", b"[]]}"), "too_large", str(MAX_BARS)),
        ((b'{"bars":[[', b"[],", b"[]]]}"), "bad_bar", "bars[0]"),
        ((b'{"bars":[[1,1,1,1,[', b"{},", b"{}]]]}"), "bad_bar", "bars[0].close"),
        ((b'{"bars":[{"time":[', b"[],", b"[]]}]}"), "bad_bar", "bars[0].open"),
        ((field(b"quote") + b"[", b"[],", b"[]]}"), "bad_field", "quote"),
        ((field(b"quote") + b'{"bid":[', b"{},", b"NaN]}}"), "bad_field", "quote.bid"),
        ((field(b"quote") + b"{", b'"a":1,', b'"a":1}}'), "bad_field", "quote has"),
        ((field(b"request_id") + b'"', b"x", b'"}'), "bad_field", "request_id"),
        ((b"{", b'"a":1,', b'"a":1}'), "bad_field", "fields"),
        ((b"", b"[", b""), "bad_json", "nested"),
        ((b"[", b"nan,", b"1]"), "too_large", "NaN"),
        ((b"[", b'"",', b""), "bad_json", "truncated"),
        ((b'["', b"\\n", b'\\ud800"]'), "bad_encoding", "UTF-8"),
    ],
    ids=lambda value: value[0][-16:].decode() + value[1].decode() if isinstance(value, tuple) else "",
)
def test_a_body_full_of_junk_is_refused_cheaply(roomy, parts, code, word):
    with capped(roomy, megabytes=300, cpu_seconds=3):
        error = roomy.http.post("/forecast", content=filled(*parts)).json()["error"]
    assert error["code"] == code
    assert word in error["message"]
    assert len(error["message"]) < 300


def test_one_nan_in_the_largest_batch_refuses_its_request_alone(roomy):
    long = json.dumps(request(count=1100)).encode()
    faulty = long[: long.rindex(b",")] + b",-nan(ind)]]}"
    body = b'{"requests":[%b]}' % b",".join([long] * 100 + [faulty] + [long] * (MAX_BATCH - 101))
    assert len(body) > 0.85 * MAX_BODY_BYTES
    with capped(roomy, megabytes=200, cpu_seconds=3):
        results = roomy.http.post("/forecast/batch", content=body).json()["results"]
    assert "bars[1099].tick_volume" in results.pop(100)["error"]["message"]
    assert {result["id"] for result in results} == {roomy.by_rest(json.loads(long))["id"]}


def test_large_bodies_arriving_together_are_bounded_and_shut_no_ordinary_request_out(roomy):
    count, fitting = MOST - 4, MAX_ARRIVING_BYTES // MAX_BODY_BYTES
    body = filled(BODY, b" ", b"")
    with ExitStack() as stack:
        with capped(roomy, megabytes=200, cpu_seconds=10):
            wires = [stack.enter_context(Wire(roomy)) for _ in range(count)]
            for wire in wires:
                wire.send(head(content_length=len(body)) + body[:-1])
            wait_until(lambda: roomy.metric("barcast_requests_total", code="overloaded") >= count - fitting)
            assert "trade" in roomy.http.post("/forecast", content=iter([BODY[:99], BODY[99:]])).json()
        outcomes = [wire.ask(b" ").outcome for wire in wires]
    assert set(outcomes) == {(200, None), (429, "overloaded")}
    assert roomy.http.post("/forecast", content=body).is_success


def test_the_most_bars_pass_on_every_transport_and_one_more_does_not(roomy):
    over = request(count=MAX_BARS + 1)
    most = over | {"bars": over["bars"][1:]}
    for ask in (roomy.by_rest, roomy.by_batch, roomy.by_grpc, roomy.by_stream):
        with capped(roomy, megabytes=60, cpu_seconds=3):
            assert "trade" in ask(most)
            assert ask(over)["error"]["code"] == "too_large"


@pytest.mark.parametrize(
    ("message", "refusal"),
    [
        (b"\x1a\x00" * (MAX_MESSAGE_BYTES // 2), ("INVALID_ARGUMENT", "too_large")),
        (b"\x82\x01\xb0\xcc\x3a" + bytes(48 * (MAX_BARS + 1)), ("INVALID_ARGUMENT", "too_large")),
        (b"\xff" * 99, ("INVALID_ARGUMENT", "bad_field")),
        (b"\xfb\x07" * 2**19, ("INVALID_ARGUMENT", "bad_field")),
        (bytes(MAX_MESSAGE_BYTES + 1), ("RESOURCE_EXHAUSTED", None)),
        (bytes(200 * 2**20), ("RESOURCE_EXHAUSTED", None)),
    ],
    ids=["empty bars", "packed bars", "not protobuf", "nested groups", "just too long", "far too long"],
)
def test_a_message_full_of_junk_is_refused_cheaply(roomy, message, refusal):
    with capped(roomy, megabytes=150, cpu_seconds=3):
        assert refusal_of(lambda: roomy.channel.unary_unary(FORECAST)(message, timeout=120)) == refusal


def test_a_stream_lives_on_after_junk_and_echoes_no_long_symbol(roomy):
    sent = [
        b"\xff",
        *(as_protobuf(GOOD | more).SerializeToString() for more in ({"symbol": "x" * 10**6}, {})),
    ]
    call = roomy.channel.stream_stream(f"/{SERVICE}/StreamForecasts")
    junk, long, good = call(iter(sent), timeout=120)
    assert b"bad_field" in junk
    assert b"bad_field" in long
    assert len(long) < 1000
    assert roomy.by_grpc(GOOD)["id"].encode() in good


def test_symbols_are_limited_on_one_stream_and_on_all_and_given_back(roomy):
    def outcomes(stream, count):
        for number in range(count):
            stream.send(SHORT | {"symbol": f"EURUSD.{number}"})
        return [stream.receive().get("error", {}).get("code") for _ in range(count)]

    with capped(roomy, megabytes=60, cpu_seconds=20), roomy.stream() as second:
        with roomy.stream() as first:
            assert sorted(outcomes(first, MAX_SYMBOLS + 1), key=bool) == [None] * MAX_SYMBOLS + ["too_large"]
            assert sorted(outcomes(second, 12), key=bool) == [None] * 10 + ["overloaded"] * 2
        wait_until(lambda: outcomes(second, 12) == [None] * 12)


def test_streams_past_the_limit_are_refused_and_calls_and_health_checks_are_not(roomy):
    wait_until(lambda: roomy.metric("barcast_streams") == 0)
    with capped(roomy, megabytes=30, cpu_seconds=5), ExitStack() as stack:
        assert all("id" in stack.enter_context(roomy.stream()).ask(SHORT) for _ in range(MOST))
        assert refusal_of(lambda: roomy.by_stream(SHORT)) == ("RESOURCE_EXHAUSTED", "overloaded")
        with Client(f"grpc://127.0.0.1:{roomy.grpc_port}") as client, client.stream(patience=0) as stream:
            with pytest.raises(Refusal) as raised:
                stream.forecast(**SHORT)
            assert raised.value.code == Code.OVERLOADED
        assert "id" in roomy.by_grpc(SHORT)
    wait_until(lambda: roomy.metric("barcast_streams") == 0)
    assert "id" in roomy.by_stream(SHORT)


def test_calls_past_the_limit_are_refused(roomy):
    never = queue.Queue()
    with capped(roomy, megabytes=30, cpu_seconds=5):
        begin = roomy.channel.stream_unary(FORECAST).future
        calls = [begin(iter(never.get, None), timeout=120) for _ in range(MOST + 1)]
        refused = wait_until(lambda: [call for call in calls if call.done()])
        assert [refusal_of(call.result) for call in refused] == [("RESOURCE_EXHAUSTED", "overloaded")]
        health = health_pb2_grpc.HealthStub(roomy.channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.SERVING
        for call in calls:
            call.cancel()
        for _ in calls:
            never.put(None)
        wait_until(lambda: "id" in roomy.by_grpc(SHORT))


@pytest.mark.parametrize(("calls", "bars"), [(1000, MAX_BARS), (MAX_PENDING_CALLS, 0)])
def test_a_burst_of_calls_is_neither_held_whole_nor_cancelled(impatient, calls, bars):
    message = as_protobuf(
        SHORT | {"bars": [], "packed_bars": pack_bars(generate_bars(MAX_BARS, seed=0)[:bars])}
    )
    with capped(impatient, megabytes=330, cpu_seconds=20):
        burst = [impatient.stub.Forecast.future(message, timeout=120) for _ in range(calls)]
        refused = {refusal_of(call.result)[1] for call in burst if call.exception()}
    assert refused <= {"not_enough_bars", "too_slow"}


def test_calls_that_the_worker_cannot_look_at_in_time_are_cancelled():
    """Each takes the loop 30 ms, so the last would wait three deadlines."""
    slowly = "lambda *a, quickly=m.decode_request: __import__('time').sleep(0.03) or quickly(*a)"
    program = with_constant("barcast.wire.protobuf", "decode_request", slowly)
    with Gateway("--deadline-ms", 1500, program=program) as gateway:
        burst = [gateway.stub.Forecast.future(as_protobuf(SHORT), timeout=120) for _ in range(150)]
        assert burst[-1].code() == grpc.StatusCode.CANCELLED
        wait_until(lambda: "id" in gateway.by_grpc(SHORT))


def test_grpc_connections_past_the_limit_are_closed(roomy):
    def answered(channel):
        with suppress(grpc.RpcError):
            return ForecastServiceStub(channel).Forecast(as_protobuf(SHORT), timeout=120)

    def connect():
        return grpc.insecure_channel(f"127.0.0.1:{roomy.grpc_port}", OWN_CONNECTION)

    assert answered(roomy.channel)
    with capped(roomy, megabytes=30, cpu_seconds=5), ExitStack() as stack:
        admitted = [bool(answered(stack.enter_context(connect()))) for _ in range(MOST + 4)]
        assert admitted == [True] * (MOST - 1) + [False] * 5
    wait_until(lambda: answered(connect()))


def relay(source, target, alive):
    with suppress(OSError):
        while (data := source.recv(65536)) and alive.is_set():
            target.sendall(data)


def test_a_stalled_call_a_silent_connection_and_a_dead_peer_are_dropped_and_an_idle_stream_is_not(impatient):
    address, never, alive = ("127.0.0.1", impatient.grpc_port), queue.Queue(), threading.Event()
    alive.set()
    with capped(impatient, megabytes=30, cpu_seconds=5), ExitStack() as stack:
        keep = stack.enter_context
        idle = keep(impatient.stream())
        idle.ask(SHORT)
        cable = keep(socket.create_server(("127.0.0.1", 0)))
        channel = keep(grpc.insecure_channel(f"127.0.0.1:{cable.getsockname()[1]}"))
        grpc.channel_ready_future(channel)
        ends = keep(cable.accept()[0]), keep(socket.create_connection(address))
        for pair in (ends, ends[::-1]):
            threading.Thread(target=relay, args=(*pair, alive), daemon=True).start()
        keep(OpenStream(ForecastServiceStub(channel))).ask(SHORT)
        assert impatient.metric("barcast_streams") == 2
        alive.clear()

        silent = keep(socket.create_connection(address, timeout=60))
        stalled = impatient.channel.stream_unary(FORECAST).future(iter(never.get, None), timeout=120)
        stack.callback(never.put, None)
        assert refusal_of(stalled.result) == ("DEADLINE_EXCEEDED", "too_slow")
        with suppress(ConnectionError):
            wait_until(lambda: not silent.recv(4096))
        wait_until(lambda: impatient.metric("barcast_streams") == 1, seconds=30)
        assert "id" in idle.ask(SHORT)


def test_a_call_that_ends_with_no_request_is_refused(roomy):
    call = roomy.channel.stream_unary(FORECAST)
    assert refusal_of(lambda: call(iter(()), timeout=120)) == ("INVALID_ARGUMENT", "bad_field")
