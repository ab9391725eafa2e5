"""Keys, ports, settings and workers."""

import os
import signal
import subprocess
import sys

import grpc
import httpx
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from barcast.wire import forecast_pb2
from tests.support.gateway import Gateway, as_protobuf, request


def fail_to_start(*options, **env):
    command = [sys.executable, "-m", "barcast", "serve", "--http-port=0", "--grpc-port=0", *options]
    result = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=120)
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    return result.stderr


def test_an_open_address_needs_a_key():
    assert "BARCAST_API_KEY" in fail_to_start("--host=0.0.0.0", BARCAST_API_KEY="")


def test_a_misspelt_variable_stops_the_start():
    assert "BARCAST_API_KEY" in fail_to_start(BARCAST_APIKEY="secret")


@pytest.mark.parametrize("option", ["--deadline-ms", "--send-timeout-ms", "--max-connections"])
def test_a_limit_too_large_for_grpc_stops_the_start(option):
    assert f"Invalid value for '{option}'" in fail_to_start(f"{option}=9999999999999")


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_taken_port_stops_the_start(embedded, workers):
    assert "--http-port" in fail_to_start(f"--http-port={embedded.http_port}", f"--workers={workers}")
    assert "--grpc-port" in fail_to_start(f"--grpc-port={embedded.grpc_port}", f"--workers={workers}")


def test_a_key_guards_everything_but_health_metrics_and_docs():
    with Gateway(env={"BARCAST_API_KEY": "s3cret"}) as gateway:
        for wrong in ({}, {"x-api-key": "s3cre"}):
            for method, path in (("POST", "/forecast"), ("POST", "/forecast/batch"), ("GET", "/models")):
                assert gateway.http.request(method, path, headers=wrong).status_code == 401
        for path in ("/health/live", "/health/ready", "/metrics", "/docs"):
            assert gateway.http.get(path).is_success
        keyed = {"x-api-key": "s3cret", "host": "gateway.example"}
        assert gateway.http.post("/forecast", json=request(), headers=keyed).is_success

        assert gateway.by_grpc(request())["error"]["code"] == "unauthorized"
        for call in (
            lambda: gateway.by_stream(request()),
            lambda: gateway.stub.ListModels(forecast_pb2.ListModelsRequest()),
        ):
            with pytest.raises(grpc.RpcError) as refused:
                call()
            assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED
        assert gateway.stub.Forecast(as_protobuf(request()), metadata=[("x-api-key", "s3cret")]).id
        assert health_pb2_grpc.HealthStub(gateway.channel).Check(health_pb2.HealthCheckRequest()).status == 1
        assert "s3cret" not in gateway.log()


def test_workers_count_together_and_a_dead_one_is_replaced_and_leaves_no_gauge():
    with Gateway("--workers", 2) as gateway:
        gateway.http = httpx.Client(base_url=gateway.url, headers={"connection": "close"}, timeout=120)

        def workers():
            children = psutil.Process(gateway.process.pid).children()
            return [child for child in children if "--multiprocessing-fork" in child.cmdline()]

        gateway.wait_for_workers(2)
        assert len({gateway.by_rest(request())["id"] for _ in range(30)}) == 1
        assert gateway.metric("barcast_requests_total", code="ok") == 30

        with gateway.stream() as stream:
            stream.ask(request())
            assert gateway.metric("barcast_streams") == 1
            for worker in workers():
                worker.kill()
            gateway.wait_for_workers(4)
        assert gateway.metric("barcast_streams") == 0
        assert gateway.metric("barcast_requests_total", code="ok") == 31

        replacements = workers()
        gateway.process.send_signal(signal.SIGTERM)
        assert gateway.process.wait(60) == 0
        assert [worker.is_running() for worker in replacements] == [False, False]
