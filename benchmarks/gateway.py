"""Time the gateway on one core, with its default settings, beside the same job written the usual way.

    python -m benchmarks.gateway

Each server is pinned to one core and the load comes from another (Linux only). Windows are distinct, runs
alternate, and the two servers' answers are compared. With MARKET_DATA set, the windows are real EURUSD bars.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import click
import numpy as np
import psutil

from barcast.client import Client
from barcast.market.bars import FIELDS, Bars
from barcast.market.clocks import MT5, convert
from barcast.market.synthetic import generate_bars
from barcast.wire import forecast_pb2
from barcast.wire.protobuf import pack_bars
from benchmarks.load import as_body, run_load, windows
from benchmarks.tables import show_table
from tests.support.gateway import Gateway, as_protobuf, terms
from tests.support.real_bars import real_history

WINDOWS = 1500
LEAST_RATIO, MOST_START_SECONDS, MOST_MEGABYTES = 2, 3, 300


def requests_for(model, data, length=None):
    length, daily = length or model["bars_needed"], model["timeframe"] == "D1"
    fields = {"symbol": "EURUSD", "timeframe": model["timeframe"], "model": model["name"]}
    total = min(WINDOWS, 500_000 // length)
    if data:
        history = real_history(data, "EURUSD_D1_2000_2025.csv" if daily else "EURUSD_H1_2020_2026_utc.csv")
        bars = history.bars.last(length + total)
        bars = bars.with_times(convert(bars.time, history.clock, MT5))
    else:
        bars = generate_bars(length + total, seed=7, timeframe=model["timeframe"])
    return [fields | {"bars": rows} | terms(rows[-1][4]) for rows in windows(bars, length)]


def race(ours, usual, requests, seconds, rounds):
    """Returns the smaller of the two ratios."""
    bodies, results = [as_body(fields) for fields in requests], {}
    for _ in range(rounds):
        for name, server in (("barcast", ours), ("the usual way", usual)):
            for clients in (1, 64):
                load = run_load(server.http_port, bodies, clients=clients, seconds=seconds)
                results.setdefault((name, clients), []).append(load)
    for index, reply in results["the usual way", 1][0].replies.items():
        found, expected = json.loads(reply)["forecast"], ours.by_rest(requests[index])["forecast"]
        for band, prices in expected.items():
            np.testing.assert_allclose(found[band], prices, rtol=0, atol=1e-6)
    latency, tail, rate = (
        {
            name: statistics.median(getattr(load, figure) for load in results[name, clients])
            for name, _ in results
        }
        for figure, clients in (("median_us", 1), ("p99_us", 1), ("per_second", 64))
    )
    ratios = latency["the usual way"] / latency["barcast"], rate["barcast"] / rate["the usual way"]
    show_table(
        ("POST /forecast, samformer", "1 client, median µs", "99th percentile", "64 clients, per second"),
        [
            *((name, f"{latency[name]:,.0f}", f"{tail[name]:,.0f}", f"{rate[name]:,.0f}") for name in rate),
            ("ratio", f"{ratios[0]:.1f}", "", f"{ratios[1]:.1f}"),
        ],
    )
    return min(ratios)


def by_rest(gateway, requests, seconds, path="/forecast", each=1):
    bodies = [as_body(fields) for fields in requests]
    alone = run_load(gateway.http_port, bodies, clients=1, seconds=seconds, path=path)
    together = run_load(gateway.http_port, bodies, clients=64 // each + 1, seconds=seconds, path=path)
    return alone.median_us, each * together.per_second


def timed(send, receive, messages, seconds, ahead):
    """Median µs a message, and messages a second, with `ahead` of them under way."""
    start, marks, pending = time.perf_counter(), [], []
    for message in messages:
        pending.append(send(message))
        if len(pending) >= ahead:
            assert receive(pending.pop(0))
            marks.append(time.perf_counter())
            if marks[-1] - start > seconds:
                break
    assert all(receive(call) for call in pending)
    return 1e6 * np.median(np.diff(marks)), (len(marks) + len(pending)) / (time.perf_counter() - start)


def by_unary(gateway, messages, seconds):
    call, repeated = gateway.stub.Forecast, messages * 20
    alone = timed(call, lambda reply: reply.id, repeated, seconds, 1)
    return alone[0], timed(call.future, lambda future: future.result().id, repeated, seconds, 64)[1]


def by_stream(gateway, requests, seconds):
    """Each symbol's history once, then one bar a message."""
    messages = []
    for index, fields in enumerate(requests):
        news = {"bars": fields["bars"][-1:], "after_time": fields["bars"][-2][0]} if index else {}
        messages += [as_protobuf(fields | news | {"symbol": f"EURUSD.{broker}"}) for broker in range(8)]
    results = []
    for ahead in (1, 64):
        with gateway.stream() as stream:
            results.append(timed(stream.outbox.put, lambda _: next(stream.call).id, messages, seconds, ahead))
    return results[0][0], results[1][1]


def by_client(url, requests, seconds, *, streaming=False):
    """barcast.client with one call after another, from NumPy arrays."""
    calls = [fields | {"bars": np.array(fields["bars"])} for fields in requests]
    with Client(url) as client, client.stream() if streaming else nullcontext(client) as caller:
        latency, _ = timed(
            lambda fields: caller.forecast(**fields), lambda answer: answer["id"], calls, seconds, 1
        )
    return latency, None


def interfaces(gateway, models, data, seconds):
    requests = requests_for(models["samformer"], data)
    objects = [
        r | {"bars": [dict(zip(FIELDS, row, strict=True)) for row in r["bars"]]} for r in requests[:500]
    ]
    batches = [{"requests": requests[start : start + 28]} for start in range(0, 28 * 50, 28)]
    packed = [
        forecast_pb2.ForecastRequest(**r | {"bars": [], "packed_bars": pack_bars(Bars.from_rows(r["bars"]))})
        for r in requests
    ]
    yield "REST, bars as objects", by_rest(gateway, objects, seconds)
    yield "REST, 3,200 bars", by_rest(gateway, requests_for(models["samformer"], data, 3200), seconds)
    yield "REST batch of 28", by_rest(gateway, batches, seconds, "/forecast/batch", 28)
    yield "gRPC unary", by_unary(gateway, [as_protobuf(r) for r in requests[:500]], seconds)
    yield "gRPC unary, packed_bars", by_unary(gateway, packed, seconds)
    yield "gRPC stream", by_stream(gateway, requests, seconds)
    rpc = f"grpc://127.0.0.1:{gateway.grpc_port}"
    yield "Python client, REST", by_client(gateway.url, requests, seconds)
    yield "Python client, gRPC", by_client(rpc, requests, seconds)
    yield "Python client, stream", by_client(rpc, requests, seconds, streaming=True)
    for name in sorted(models.keys() - {"samformer"}):
        yield f"REST, {name}", by_rest(gateway, requests_for(models[name], data), seconds)


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), envvar="MARKET_DATA")
@click.option("--seconds", type=click.FloatRange(0.1, 60), default=2.0, help="For each run.")
@click.option("--rounds", type=click.IntRange(1, 20), default=3)
def main(data, seconds, rounds):
    server_core, load_core = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, {load_core})
    pinned = ("taskset", "--cpu-list", server_core, sys.executable, "-m")
    with tempfile.TemporaryDirectory() as folder:
        ours = Gateway("--data-dir", folder, program=(*pinned, "barcast"))
        start = time.perf_counter()
        with ours:
            ours.http.get("/health/ready").raise_for_status()
            start_seconds = time.perf_counter() - start
            models = {model["name"]: model for model in ours.http.get("/models").json()["models"]}
            with Gateway(program=(*pinned, "benchmarks.usual_way")) as usual:
                ratio = race(ours, usual, requests_for(models["samformer"], data), seconds, rounds)
            show_table(
                ("Interface", "1 client, median µs a call", "Under load, forecasts a second"),
                [
                    (name, f"{us:,.0f}", f"{rate:,.0f}" if rate else "")
                    for name, (us, rate) in interfaces(ours, models, data, seconds)
                ],
            )
            status = Path(f"/proc/{ours.process.pid}/status").read_text()
            megabytes = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
            assert not psutil.Process(ours.process.pid).children(), "their memory would go uncounted"
    click.echo(f"Ready in {start_seconds:.2f} s with {len(models)} models; {megabytes:.0f} MB at the peak.")
    if ratio < LEAST_RATIO or start_seconds > MOST_START_SECONDS or megabytes > MOST_MEGABYTES:
        raise click.ClickException("A target was missed.")


if __name__ == "__main__":
    main()
