"""The no-GPU profile as local processes: an export, two Triton servers, two gateways and Prometheus."""

import math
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
from tests.deploy.files import DEPLOY, compose_services, dashboards, queries
from tests.deploy.stack import LocalGateway, LocalPrometheus, LocalTriton, Service
from tests.support.answers import Reference, assert_same_answer
from tests.support.gateway import request
from tests.support.models import publish_network, untrained_samformer
from tests.support.processes import wait_until

MODEL = "samformer"


@pytest.fixture(scope="module")
def stack(program, tritonserver, tmp_path_factory):
    compose, prometheus, _, _ = map(program, ("docker-compose", "prometheus", "curl", "wget"))
    root = tmp_path_factory.mktemp("stack")
    services = {
        name: Service(s, root)
        for name, s in compose_services(compose, "--profile=cpu").items()
        if name != "grafana"
    }
    version = publish_network(root / "models", MODEL, untrained_samformer())
    services["export"].run("--model", MODEL)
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


def test_the_rules_clock_is_the_mt5_clock_in_every_trading_hour_of_four_years(stack):
    groups = yaml.safe_load((DEPLOY / "prometheus" / "records.yml").read_text())["groups"]
    (expr,) = [r["expr"] for group in groups for r in group["rules"] if r["record"] == "barcast:week_seconds"]
    start = 1_767_225_600  # 2026-01-01
    (series,) = stack.prometheus.ask(expr, "query_range", start=start, end=start + 1461 * DAY, step=5 * HOUR)
    times, found = np.array(series["values"], float).T
    wall = clocks.convert(times, "UTC", clocks.MT5)
    expected = (clocks.weekday(wall) - 1) % 7 * DAY + wall % DAY
    np.testing.assert_array_equal(np.minimum(found, 5 * DAY), np.minimum(expected, 5 * DAY))
