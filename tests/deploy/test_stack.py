"""The no-GPU profile as local processes: an export, two Triton servers, two gateways and Prometheus."""

import math
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import yaml

from barcast.market import clocks
from barcast.market.bars import DAY, HOUR
from barcast.market.features import BAR_FEATURES
from barcast.market.inputs import InputSpec
from barcast.market.synthetic import generate_bars
from barcast.repository.triton_config import triton_config
from barcast.serving.live.drift import describe_inputs
from barcast.serving.promotion import start_shadow
from tests.deploy.files import DEPLOY, compose_services, dashboards, queries
from tests.deploy.stack import LocalGateway, LocalPrometheus, LocalTriton, Service
from tests.support.answers import Reference, assert_same_answer
from tests.support.gateway import request, terms
from tests.support.models import publish_network, untrained_samformer
from tests.support.processes import wait_until

MODEL = "samformer"


def publish(repo, seed):
    network = untrained_samformer(seed)
    reads = InputSpec(
        timeframe="H1", window=network.config.window, features=BAR_FEATURES, normalisation="atr"
    )
    usual = {"EURUSD": describe_inputs(reads, generate_bars(3000))}
    return publish_network(repo, MODEL, network, reads=reads, usual_inputs=usual)


def latest_windows(count):
    """Consecutive windows that end within hours of the market's last bar, so that they count as live."""
    now = int(time.time())
    bars = generate_bars(1000, start=(now // DAY - 40) * DAY).rows()
    closed = [bar for bar in bars if bar[0] + HOUR <= now]
    return [closed[end - 320 : end] for end in range(len(closed) - count + 1, len(closed) + 1)]


@pytest.fixture(scope="module")
def stack(program, tritonserver, tmp_path_factory):
    compose, prometheus, _, _ = map(program, ("docker-compose", "prometheus", "curl", "wget"))
    root = tmp_path_factory.mktemp("stack")
    services = {
        name: Service(s, root)
        for name, s in compose_services(compose, "--profile=cpu").items()
        if name != "grafana"
    }
    version = publish(root / "models", seed=1)
    services["export"].run("--model", MODEL)
    # A model that cannot load, for want of its backend, must not stop Triton, nor make it unready.
    (root / "exported" / "broken" / "1").mkdir(parents=True)
    (root / "exported" / "broken" / "config.pbtxt").write_text(
        triton_config("broken", version.manifest, "tensorrt")
    )
    publish(root / "models", seed=2)
    start_shadow(root / "models", MODEL, 2)
    with ExitStack() as running:
        tritons = [
            running.enter_context(
                LocalTriton(services["triton-cpu"], root / "exported", root / f"triton-{n}")
            )
            for n in range(2)
        ]
        gateways = [
            running.enter_context(LocalGateway(services["gateway"], tritons, root / f"data-{n}"))
            for n in range(2)
        ]
        ports = {
            "gateway:8000": [gateway.http_port for gateway in gateways],
            "triton:8002": [triton.metrics_port for triton in tritons],
        }
        yield SimpleNamespace(
            root=root,
            services=services,
            version=version,
            tritons=tritons,
            gateways=gateways,
            prometheus=running.enter_context(
                LocalPrometheus(prometheus, services["prometheus"], root, ports)
            ),
        )


def test_health_checks_pass_and_the_gateway_wants_its_key(stack):
    gateway = stack.gateways[0]
    ports = {
        "triton-cpu": stack.tritons[0].http_port,
        "gateway": gateway.http_port,
        "prometheus": stack.prometheus.port,
    }
    for name, port in ports.items():
        subprocess.run(stack.services[name].health_check(port), check=True, env={"PATH": gateway.env["PATH"]})
    assert gateway.by_rest(request())["version"] == 1
    assert httpx.post(f"{gateway.url}/forecast", json=request(), trust_env=False).status_code == 401


def test_the_kubernetes_probes_are_answered(stack):
    for app, server in (("gateway", stack.gateways[0]), ("triton", stack.tritons[0])):
        paths = re.findall(r"httpGet: \{ path: (\S+),", (DEPLOY / "kubernetes" / f"{app}.yaml").read_text())
        assert len(paths) == 3
        for path in paths:
            httpx.get(f"http://127.0.0.1:{server.http_port}{path}", trust_env=False).raise_for_status()


def test_every_panel_has_data_under_replayed_traffic(stack):
    gateway, prometheus = stack.gateways[0], stack.prometheus
    panels = [panel for dashboard in dashboards() for panel in queries(dashboard)]

    def has_a_number(query):
        return any(math.isfinite(float(series["value"][1])) for series in prometheus.ask(query))

    wait_until(lambda: len(prometheus.ask("up")) == 4)
    empty = [(title, query) for title, query in panels if not has_a_number(query) and "nv_gpu" not in query]
    assert empty
    for bars in latest_windows(40):
        too_poor = terms(bars[-1][4]) | {"account": {"balance": 1, "equity": 1, "free_margin": 1}}
        assert "trade" in gateway.by_rest(request(bars=bars))
        assert gateway.by_rest(request(bars=bars, **too_poor))["trade"]["action"] == "hold"
        assert "error" in gateway.by_rest(request(bars=bars[-10:]))
        time.sleep(0.5)
        if not (empty := [(title, query) for title, query in empty if not has_a_number(query)]):
            break
    assert not empty

    assert prometheus.ask('ALERTS{alertname="RequestsRefused"}')
    rules = "".join(path.read_text() for path in DEPLOY.glob("prometheus/*.yml"))
    assert not [name for name in set(re.findall(r"barcast_\w+", rules)) if not prometheus.ask(name)]
    for variable in (v for dashboard in dashboards() for v in dashboard["templating"]["list"]):
        if listed := re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]):
            assert prometheus.ask(f'{listed[1]}{{{listed[2]}!=""}}')


def test_no_request_is_lost_while_one_triton_is_killed(stack):
    reference, (kept, killed) = Reference(stack.version), stack.tritons
    requests = [request(seed) for seed in range(6)]
    expected = [reference.answer(fields) for fields in requests]
    answered, enough = [0] * len(requests), threading.Event()

    def call(caller):
        while not enough.is_set():
            answer = stack.gateways[caller % 2].by_rest(requests[caller])
            assert_same_answer(answer, expected[caller], requests[caller])
            answered[caller] += 1

    def wait_for_ten_more_each():
        least = max(answered) + 10
        wait_until(lambda: min(answered) >= least or any(caller.done() for caller in callers))

    before = [triton.windows() for triton in stack.tritons]
    with ThreadPoolExecutor(len(requests)) as pool:
        callers = [pool.submit(call, caller) for caller in range(len(requests))]
        try:
            wait_for_ten_more_each()
            shares = np.subtract([triton.windows() for triton in stack.tritons], before)
            killed.kill()
            wait_for_ten_more_each()
        finally:
            enough.set()
    for caller in callers:
        caller.result()
    # The gateways' checks against the manifest account for only a few windows.
    assert shares.min() > shares.sum() / 5
    assert kept.windows() - before[0] - shares[0] >= 10 * len(requests)


def test_a_second_export_brings_a_new_version_to_a_running_triton(stack):
    def answers_with_the_new_version():
        assert stack.gateways[0].by_rest(request())["version"] == 1
        return "error" not in stack.gateways[0].by_rest(request(version=2))

    assert not answers_with_the_new_version()
    stack.services["export"].run("--model", MODEL)
    wait_until(lambda: time.sleep(0.3) or answers_with_the_new_version())


def test_the_rules_clock_is_the_mt5_clock_in_every_trading_hour_of_four_years(stack):
    groups = yaml.safe_load((DEPLOY / "prometheus" / "records.yml").read_text())["groups"]
    (expr,) = [r["expr"] for group in groups for r in group["rules"] if r["record"] == "barcast:week_seconds"]
    start = 1_767_225_600  # 2026-01-01
    (series,) = stack.prometheus.ask(expr, "query_range", start=start, end=start + 1461 * DAY, step=5 * HOUR)
    times, found = np.array(series["values"], float).T
    wall = clocks.convert(times, "UTC", clocks.MT5)
    expected = (clocks.weekday(wall) - 1) % 7 * DAY + wall % DAY
    np.testing.assert_array_equal(np.minimum(found, 5 * DAY), np.minimum(expected, 5 * DAY))
