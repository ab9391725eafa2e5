"""Slow and faulty models, full queues, hang-ups and version swaps, on real gateways."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from barcast.repository.manifest import ONNX_FILE
from barcast.repository.publishing import write_pointer
from barcast.repository.store import Pointer
from barcast.serving.promotion import promote, roll_back
from tests.support.answers import assert_same_answer
from tests.support.gateway import Gateway, as_protobuf, request
from tests.support.models import Toy, publish_network
from tests.support.processes import wait_until

TOY, SLOW = request(model="toy"), request(model="slow")


def poisoned(fields):
    return fields | {"bars": [*fields["bars"][:-1], [*fields["bars"][-1][:5], 1e9]]}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = tmp_path_factory.mktemp("repo")
    publish_network(repo, "toy", Toy())
    publish_network(repo, "slow", Toy(burden=12))
    return repo


@pytest.fixture(scope="module")
def served(repo):
    with Gateway("--repo", repo, "--max-queue", 40) as gateway:
        yield gateway


def occupy(gateway, pool):
    """Returns once a batch of the slow model is under way."""
    batch = pool.submit(gateway.http.post, "/forecast/batch", json={"requests": [SLOW] * 24})
    wait_until(lambda: gateway.metric("barcast_in_flight") >= 24)
    return batch


def test_nan_from_the_network_fails_that_request_alone(served):
    bad, good = served.http.post("/forecast/batch", json={"requests": [poisoned(TOY), TOY]}).json()["results"]
    assert bad["error"]["code"] == "bad_model_output"
    assert good == served.by_rest(TOY)
    assert served.http.post("/forecast", json=poisoned(TOY)).status_code == 503


def test_a_message_refused_after_it_ran_leaves_the_streams_history_as_it_was(served):
    whole = request(count=321, model="toy")
    update = whole | {"bars": whole["bars"][320:], "after_time": whole["bars"][319][0]}
    with served.stream() as stream:
        stream.ask(whole | {"bars": whole["bars"][:320]})
        assert stream.ask(poisoned(update))["error"]["code"] == "bad_model_output"
        assert stream.ask(update) == served.by_grpc(whole)


def test_a_slow_model_stalls_neither_health_checks_nor_other_models(served):
    with ThreadPoolExecutor() as pool, served.stream() as stream:
        batch = occupy(served, pool)
        stream.send(SLOW)
        assert stream.ask(TOY | {"symbol": "XAUUSD"})["model"] == "toy"
        assert served.http.get("/health/ready").is_success
        assert "trade" in served.by_rest(TOY)
        assert not batch.done()
        assert stream.receive()["model"] == "slow"


def test_callers_who_hang_up_leave_the_others_answered_and_nothing_in_flight(served):
    with ThreadPoolExecutor() as pool:
        batch = occupy(served, pool)
        calls = [served.stub.Forecast.future(as_protobuf(SLOW)) for _ in range(6)]
        wait_until(lambda: served.metric("barcast_in_flight") == 30)
        for call in calls[::2]:
            call.cancel()
        assert [call.result().model for call in calls[1::2]] == ["slow"] * 3
        assert all("trade" in result for result in batch.result().json()["results"])
    assert served.metric("barcast_requests_total", code="cancelled", transport="grpc") == 3
    wait_until(lambda: served.metric("barcast_in_flight") == 0)


def test_a_full_queue_refuses_the_surplus_only(served):
    results = served.http.post("/forecast/batch", json={"requests": [TOY] * 50}).json()["results"]
    assert [result.get("error", {}).get("code") for result in results] == [None] * 40 + ["overloaded"] * 10


def test_over_grpc_a_full_queue_refuses_its_own_models_calls_with_their_bars_unread(repo):
    def code(ask, fields):
        return ask(fields | {"packed_bars": b"junk"})["error"]["code"]

    with Gateway("--repo", repo, "--max-queue", 1) as gateway, gateway.stream() as waiting:

        def refused_unread(ask):
            waiting.send(SLOW)
            assert code(ask, TOY) == "bad_field"
            return code(ask, SLOW) == "overloaded"

        wait_until(lambda: refused_unread(gateway.by_grpc))
        wait_until(lambda: refused_unread(gateway.by_stream))
        wait_until(lambda: code(gateway.by_grpc, SLOW) == "bad_field")


def test_a_model_that_is_slow_beside_the_deadline_takes_small_batches(repo):
    with Gateway("--repo", repo, "--deadline-ms", 20) as gateway:

        def sizes():
            return [gateway.metric(f"barcast_batch_size_{part}", model="slow") for part in ("count", "sum")]

        gateway.by_rest(SLOW)
        wait_until(lambda: gateway.metric("barcast_stage_seconds_count", model="slow", stage="infer"))
        gateway.http.post("/forecast/batch", json={"requests": [SLOW] * 8})
        batches, windows = sizes()
        assert batches == windows


def test_a_late_answer_becomes_504(repo):
    with Gateway("--repo", repo, "--deadline-ms", 5, "--max-queue", 1) as gateway:
        response = gateway.http.post("/forecast", json=SLOW | {"request_id": "late"})
        assert (response.status_code, response.json()["request_id"]) == (504, "late")
        assert gateway.metric("barcast_in_flight") == 0


def test_sigterm_finishes_accepted_work_and_exits_0(repo):
    with Gateway("--repo", repo) as gateway, ThreadPoolExecutor() as pool, gateway.stream() as stream:
        batch = occupy(gateway, pool)
        unary = gateway.stub.Forecast.future(as_protobuf(SLOW))
        stream.send(SLOW)
        wait_until(lambda: gateway.metric("barcast_in_flight") == 26)
        gateway.process.send_signal(signal.SIGTERM)
        assert all("trade" in result for result in batch.result().json()["results"])
        assert unary.result().model == stream.receive()["model"] == "slow"
        with pytest.raises(grpc.RpcError) as ended:
            stream.receive()
        assert ended.value.code() == grpc.StatusCode.UNAVAILABLE
        assert gateway.process.wait(60) == 0


def test_versions_follow_the_pointer_and_a_broken_one_leaves_the_old_serving(tmp_path):
    versions = [publish_network(tmp_path, "toy", Toy(bias=bias)) for bias in (0, 1, 2, 3)]
    shutil.copy(versions[0].folder / ONNX_FILE, versions[2].folder / ONNX_FILE)
    (versions[3].folder / ONNX_FILE).unlink()
    with Gateway("--repo", tmp_path) as gateway:
        first, second = gateway.by_rest(TOY), gateway.by_rest(TOY | {"version": 2})
        assert (first["version"], second["version"]) == (1, 2)
        assert first["forecast"] != second["forecast"]

        def serves(number):
            answer = gateway.by_rest(TOY)
            assert_same_answer(answer, (first, second)[answer["version"] - 1], TOY)
            return answer["version"] == number

        promote(tmp_path, "toy", 2)
        wait_until(lambda: serves(2))
        roll_back(tmp_path, "toy")
        wait_until(lambda: serves(1))
        for number, cause in ((3, "checksum"), (4, "cannot be read")):
            write_pointer(tmp_path / "toy", Pointer(version=number))
            wait_until(lambda cause=cause: serves(1) and cause in gateway.log())
            refusal = gateway.by_rest(TOY | {"version": number})["error"]
            assert refusal["code"] == "runtime_unavailable"
            assert str(tmp_path) not in refusal["message"]


def test_a_users_broken_model_is_refused_and_the_starter_does_not_stand_in(tmp_path):
    publish_network(tmp_path, "toy", Toy())
    (publish_network(tmp_path, "samformer", Toy()).folder / ONNX_FILE).write_bytes(b"")
    with Gateway("--repo", tmp_path) as gateway:
        assert gateway.by_rest(request())["error"]["code"] == "runtime_unavailable"
        assert "trade" in gateway.by_rest(TOY)
