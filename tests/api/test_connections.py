"""HTTP connections that are too many, too slow or out of the ordinary, with and without TLS."""

import json
import signal
import socket
import struct
from contextlib import ExitStack, suppress
from functools import partial

import psutil
import pytest
import trustme

from barcast.api.connections import MAX_HEAD_BYTES, MAX_PIPELINED, SPARE_CONNECTIONS
from barcast.client import Client
from barcast.errors import Code, Refusal
from barcast.wire.requests import MAX_BODY_BYTES
from tests.support.gateway import Gateway, SecureGateway, request
from tests.support.limits import capped
from tests.support.processes import wait_until
from tests.support.raw_http import Wire, head

KEY, MOST = "5ecret", 8
BODY = json.dumps(request()).encode()
keyed = partial(head, x_api_key=KEY)
POST, LIVE, OK = keyed(content_length=len(BODY)) + BODY, head("GET /health/live"), (200, None)


def start(*options, kind=Gateway):
    return kind("--no-journal", *options, env={"BARCAST_API_KEY": KEY})


@pytest.fixture(scope="module")
def plain():
    with start("--send-timeout-ms", 2000) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    authority, pem = trustme.CA(), tmp_path_factory.mktemp("tls") / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    options = ("--send-timeout-ms", 2000, "--tls-cert", pem, "--tls-key", pem)
    with start(*options, kind=partial(SecureGateway, authority)) as gateway:
        yield gateway


@pytest.fixture(params=["plain", "secure"])
def connect(request):
    gateway = request.getfixturevalue(request.param)
    with capped(gateway, megabytes=60, cpu_seconds=5), ExitStack() as stack:
        yield lambda: stack.enter_context(Wire(gateway))


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def test_head_chunked_and_pipelined_requests_are_answered_in_order(connect):
    wire = connect()
    chunked = keyed(transfer_encoding="chunked") + chunk(BODY[:99]) + chunk(BODY[99:]) + chunk(b"")
    wire.send(POST + head("HEAD /docs") + chunked + keyed("HEAD /forecast") + LIVE)
    answer = wire.receive()
    assert answer.outcome == OK
    assert wire.receive(body=False).status == 200
    assert wire.receive().body == answer.body
    assert wire.receive(body=False).status == 405
    assert b"live" in wire.receive().body


def test_a_caller_that_expects_100_continue_gets_it_and_keeps_its_connection(connect):
    wire = connect()
    assert wire.ask(keyed(content_length=len(BODY), expect="100-continue")).status == 100
    assert wire.ask(BODY).outcome == wire.ask(POST).outcome == OK
    refused = wire.ask(head(content_length=len(BODY), expect="100-continue"))
    assert (refused.status, refused.headers["connection"]) == (401, "close")


@pytest.mark.parametrize("connection", ["keep-alive", "close"])
@pytest.mark.parametrize(("key", "status"), [("wrong", 401), (KEY, 413)])
def test_an_early_refusal_reaches_a_caller_that_first_sends_its_whole_body(connect, connection, key, status):
    wire, size = connect(), MAX_BODY_BYTES + 1
    assert (
        wire.ask(head(x_api_key=key, content_length=size, connection=connection) + bytes(size)).status
        == status
    )
    assert wire.ends() if connection == "close" else wire.ask(POST).outcome == OK


@pytest.mark.parametrize(
    ("sent", "outcome"),
    [
        (b"\x16\x03\x01\x02\x00\x01", (400, "bad_http")),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", (400, "bad_http")),
        (b"GET /health/live HTTP/1.1\r\n\r\n", (400, "bad_http")),
        (keyed(transfer_encoding="chunked") + b"junk\r\n", (400, "bad_http")),
        (keyed(content_length=2, connection="Upgrade", upgrade="h2c") + b"{}", (400, "bad_http")),
        (head("GET /health/live", cookie="x" * MAX_HEAD_BYTES), (413, "too_large")),
        (b"GET /" + b"x" * 2**20, (413, "too_large")),
        (keyed(transfer_encoding="chunked") + b"0\r\n" + b"a: b\r\n" * 2**18, (413, "too_large")),
    ],
    ids=[
        "TLS",
        "HTTP/2",
        "no host",
        "bad chunk",
        "upgrade",
        "long header",
        "endless path",
        "endless trailers",
    ],
)
def test_what_cannot_be_read_is_refused_after_the_requests_before_it(connect, sent, outcome):
    assert connect().ask(sent).outcome == outcome
    wire = connect()
    assert wire.ask(POST + sent).outcome == OK
    assert wire.receive().outcome == outcome


def test_a_head_just_under_the_limit_is_read(connect):
    sent = keyed(content_length=len(BODY), cookie="x" * (MAX_HEAD_BYTES - 200)) + BODY
    assert connect().ask(sent).outcome == OK


def test_requests_sent_too_far_ahead_are_refused(connect):
    wire = connect()
    wire.send(LIVE * 10_000)
    answered = 0
    while (received := wire.receive()).status == 200:
        answered += 1
    assert received.outcome == (413, "too_large")
    assert MAX_PIPELINED <= answered < 2 * MAX_PIPELINED


def test_stalled_callers_are_cut_off_and_an_idle_one_is_not(connect):
    idle, silent, in_head, in_body, refused = (connect() for _ in range(5))
    assert idle.ask(POST).outcome == OK
    in_head.send(POST[:20])
    in_body.send(POST[:-20])
    assert refused.ask(head(content_length=99)).status == 401
    assert in_head.receive().outcome == in_body.receive().outcome == (408, "too_slow")
    assert all(wire.ends() for wire in (silent, in_head, in_body, refused))
    assert idle.ask(POST).outcome == OK


def test_a_caller_that_reads_no_replies_is_cut_off(plain):
    def is_open():
        peers = [held.raddr for held in psutil.Process(plain.process.pid).net_connections()]
        return wire.socket.getsockname() in peers

    with capped(plain, megabytes=60, cpu_seconds=10), Wire(plain) as wire:
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        long = json.dumps(
            {"requests": [{"bars": [], **{letter * 80: 1 for letter in "abcde"}}] * 256}
        ).encode()
        assert wire.ask(LIVE).outcome == OK
        assert is_open()
        with suppress(ConnectionError):
            wire.send((keyed("POST /forecast/batch", content_length=len(long)) + long) * 100)
        wait_until(lambda: not is_open())


def test_a_full_gateway_refuses_callers_answers_health_checks_and_stops_cleanly():
    with start("--max-connections", MOST) as gateway, ExitStack() as stack:

        def connect():
            return stack.enter_context(Wire(gateway))

        # The gateway's own test client holds one.
        admitted = [connect() for _ in range(MOST - 1)]
        assert all(wire.ask(POST).outcome == OK for wire in admitted)
        with capped(gateway, megabytes=30, cpu_seconds=5):
            refused = connect().ask(POST)
            assert (refused.outcome, refused.headers["retry-after"]) == ((429, "overloaded"), "1")
            with Client(gateway.url, api_key=KEY) as client, pytest.raises(Refusal) as raised:
                client.forecast(**request())
            assert raised.value.code == Code.OVERLOADED
            for path in ("/health/live", "/health/ready", "/metrics"):
                probe = connect()
                assert probe.ask(head(f"GET {path}")).status == 200
                assert probe.ends()
            crowd = [connect() for _ in range(SPARE_CONNECTIONS + 100)]
            assert all(wire.receive().status == 429 for wire in crowd)
        assert gateway.metric("barcast_requests_total", code="overloaded") == len(crowd) + 2
        admitted.pop().__exit__()
        wait_until(lambda: connect().ask(POST).outcome == OK)

        idle, stalled = admitted[:2]
        assert stalled.ask(keyed(content_length=99, expect="100-continue")).status == 100
        gateway.process.send_signal(signal.SIGTERM)
        assert idle.ends()
        assert stalled.receive().outcome == (503, "runtime_unavailable")
        assert gateway.process.wait(60) == 0
        assert "Traceback" not in gateway.log()


def test_a_connection_that_is_reset_is_freed(plain):
    sent = head("GET /health/live", x_padding="x" * 30_000)
    with capped(plain, megabytes=80, cpu_seconds=60):
        for _ in range(5000):
            with Wire(plain) as wire:
                assert wire.ask(sent).status == 200
                wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
