"""HTTP and JSON as MetaTrader and browsers really send them."""

import json
import time

import pytest

from barcast.market.bars import FIELDS
from barcast.wire.requests import MAX_BARS, MAX_BATCH, MAX_BODY_BYTES
from tests.support.gateway import request, terms
from tests.support.raw_http import Wire, head

GOOD = request()
BODY = json.dumps(GOOD).encode()


def post(gateway, body, path="/forecast", **headers):
    return gateway.http.post(path, content=body, headers=headers)


def with_close(text):
    marked = json.dumps(GOOD | {"bars": [*GOOD["bars"][:-1], [*GOOD["bars"][-1][:4], "here", 1]]})
    return marked.replace('"here"', text).encode()


def assert_refused(response, status, code, *words):
    error = response.json()["error"]
    assert (response.status_code, error["code"], response.headers["x-error-code"]) == (status, code, code)
    assert all(word in error["message"] for word in words), error
    assert response.headers["x-error-message"].isascii()


def objects(**more):
    return [dict(zip(FIELDS, row, strict=True)) | more for row in GOOD["bars"]]


@pytest.mark.parametrize(
    "body",
    [
        BODY + b"\0",
        BODY + b'\0 1.1,5]],"max_risk":0.5}\xff\0',
        b"\xef\xbb\xbf" + BODY,
        json.dumps(GOOD, indent=2).encode(),
        json.dumps(GOOD | {"timeframe": "PERIOD_H1", "quote": None}).encode(),
        json.dumps(GOOD | {"bars": objects()}).encode(),
        json.dumps(GOOD | {"bars": objects(spread=3, real_volume=0)}).encode(),
        json.dumps(GOOD | {"bars": [[*row, 3, 0] for row in GOOD["bars"]]}).encode(),
    ],
    ids=["NUL", "old tail", "BOM", "indented", "enum name", "objects", "MqlRates", "MqlRates rows"],
)
def test_other_spellings_get_the_same_answer(embedded, body):
    assert post(embedded, body).content == post(embedded, BODY).raise_for_status().content


def test_content_type_and_a_trailing_slash_do_not_matter(embedded):
    answer = embedded.http.post("/forecast", json=GOOD).content
    assert post(embedded, BODY, **{"content-type": "application/x-www-form-urlencoded"}).content == answer
    assert post(embedded, BODY, "/forecast/").content == answer
    assert post(embedded, iter([BODY[:99], BODY[99:]])).content == answer
    assert embedded.http.get("/models/").status_code == 200


@pytest.mark.parametrize(
    "text",
    ["NaN", "-nan(ind)", "nan", "-1.#IND", "1.#INF", "inf", "1e999", "9" * 400, "null", '"1.1"', "true"],
)
def test_a_price_that_is_no_number_is_named(embedded, text):
    assert_refused(post(embedded, with_close(text)), 422, "bad_bar", "bars[319].close")


@pytest.mark.parametrize(
    ("body", "status", "code", "word"),
    [
        (BODY.replace(b"EURUSD", b"EURUSD.\xa3"), 400, "bad_encoding", "CP_UTF8"),
        (BODY.decode().encode("utf-16"), 400, "bad_encoding", "CP_UTF8"),
        (BODY.replace(b"EURUSD", rb"\ud800"), 400, "bad_encoding", "UTF-8"),
        (b"", 400, "bad_json", "JSON"),
        (BODY[:-9], 400, "bad_json", "JSON"),
        (b"[]", 400, "bad_json", "object"),
        (b"[" * 1100 + b"]" * 1100, 400, "bad_json", "nested"),
        (b"[" * 5_000_000, 400, "bad_json", "nested"),
        (b'{"max_risk":0.5,"max_risk":0.01,' + BODY[1:], 400, "bad_json", "twice"),
        (b'{"max_rsik":0.001,' + BODY[1:], 422, "bad_field", "max_rsik"),
        (b'{"max_risk":-nan(ind),' + BODY[1:], 422, "bad_field", "max_risk"),
        (b'{"quote":{"bid":1.1,"aks":1.1},' + BODY[1:], 422, "bad_field", "quote.aks"),
        (b'{"after_time":1,' + BODY[1:], 422, "bad_field", "after_time"),
        (json.dumps(GOOD | {"bars": objects(tick_volum=1)}).encode(), 422, "bad_field", "tick_volum"),
        (json.dumps(GOOD | {"bars": [*objects()[:-1], {"time": 1}]}).encode(), 422, "bad_bar", "bars[319]"),
        (json.dumps(GOOD | {"bars": [*GOOD["bars"], [1]]}).encode(), 422, "bad_bar", "bars[320]"),
        (json.dumps(GOOD | {"bars": [[1] * 6] * (MAX_BARS + 1)}).encode(), 413, "too_large", str(MAX_BARS)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_body_is_refused_with_its_cause(embedded, body, status, code, word):
    assert_refused(post(embedded, body), status, code, word)


def test_a_short_row_beside_a_long_one_is_not_read_as_two_whole_rows(embedded):
    rows = [list(row) for row in GOOD["bars"]]
    rows[11].append(rows[10].pop())
    assert embedded.http.post("/forecast", json=GOOD | {"bars": rows}).status_code == 422


def test_an_error_echoes_the_request_id_even_where_the_body_is_not_quite_json(embedded):
    body = b'{"request_id":"nan 7",' + with_close("-nan(ind)")[1:]
    assert post(embedded, body).json()["request_id"] == "nan 7"


def test_a_nan_in_one_request_leaves_the_rest_of_its_batch_alone(embedded):
    body = b'{"requests":[%s,%s,7]}\0' % (with_close("-nan(ind)"), BODY)
    bad, good, odd = post(embedded, body, "/forecast/batch").raise_for_status().json()["results"]
    assert (bad["error"]["code"], odd["error"]["code"]) == ("bad_bar", "bad_json")
    assert good == embedded.by_rest(GOOD)


def test_a_faulty_batch_is_refused_whole(embedded):
    assert_refused(post(embedded, BODY, "/forecast/batch"), 422, "bad_field", "requests")
    too_many = json.dumps({"requests": [{}] * (MAX_BATCH + 1)})
    assert_refused(post(embedded, too_many, "/forecast/batch"), 413, "too_large", str(MAX_BATCH))
    assert post(embedded, b'{"requests":[]}', "/forecast/batch").json() == {"results": []}


def test_an_oversize_body_is_refused_before_it_is_sent(embedded):
    with Wire(embedded) as wire:
        assert wire.ask(head(content_length=MAX_BODY_BYTES + 1)).status == 413
    assert_refused(post(embedded, iter([b" " * 2**20] * 17)), 413, "too_large")


def test_a_reply_is_ascii_with_unique_keys_and_no_null(embedded):
    fields = GOOD | terms(GOOD["bars"][-1][4]) | {"symbol": "EURUSD.£", "request_id": "né"}
    response = embedded.http.post("/forecast", json=fields)
    keys = []
    json.loads(response.content, object_pairs_hook=lambda pairs: keys.extend(key for key, _ in pairs))
    assert response.content.isascii()
    assert b"null" not in response.content
    assert len(keys) == len(set(keys)) > 15
    assert int(response.headers["content-length"]) == len(response.content)


def test_a_callers_text_cannot_add_a_header(embedded):
    response = embedded.http.post("/forecast", json=GOOD | {"x\r\nSet-Cookie: é": 1})
    assert_refused(response, 422, "bad_field")
    assert "set-cookie" not in response.headers


def test_another_sites_page_is_refused(embedded):
    assert_refused(post(embedded, BODY, origin="https://other.example"), 403, "foreign_origin")
    assert_refused(post(embedded, BODY, origin="null"), 403, "foreign_origin")
    assert_refused(post(embedded, BODY, host="other.example:8000"), 403, "foreign_origin")
    assert post(embedded, BODY, origin=embedded.url).is_success
    assert post(embedded, BODY, host="localhost:8000").is_success


def test_other_routes_and_methods_are_refused_in_the_same_form(embedded):
    assert_refused(embedded.http.get("/forecast"), 405, "wrong_method", "POST")
    assert_refused(embedded.http.post("/models"), 405, "wrong_method", "GET")
    assert_refused(embedded.http.get("/forcast"), 404, "unknown_route")


def test_the_example_in_the_docs_is_answered_as_the_docs_describe(embedded):
    assert "openapi.json" in embedded.http.get("/docs").text
    document = embedded.http.get("/openapi.json").json()
    example = document["paths"]["/forecast"]["post"]["requestBody"]["content"]["application/json"]["example"]
    answer, schemas = embedded.by_rest(example), document["components"]["schemas"]
    assert set(schemas["Answer"]["required"]) <= answer.keys() <= schemas["Answer"]["properties"].keys()
    assert set(schemas["ForecastRequest"]["required"]) == {"symbol", "timeframe", "bars"}


def test_made_up_names_add_no_metric_series(embedded):
    def try_names(names):
        for name in names:
            embedded.http.get(f"/{name}")
            made_up = [
                {"symbol": name, "timeframe": "H1", "bars": []} | more for more in ({}, {"model": name})
            ]
            embedded.http.post("/forecast/batch", json={"requests": made_up})
        return len(embedded.samples())

    assert try_names(["first"]) == try_names(f"name{number}" for number in range(1000))


def test_every_stage_is_timed(gateway):
    gateway.by_rest(GOOD)
    for stage in ("validate", "queue", "features", "infer", "order"):
        assert gateway.metric("barcast_stage_seconds_sum", model="samformer", stage=stage) > 0
    for stage in ("decode", "encode"):
        assert gateway.metric("barcast_coding_seconds_sum", transport="rest", stage=stage) > 0


def test_a_connection_idle_for_longer_than_uvicorns_default_still_works(embedded):
    with Wire(embedded) as wire:
        assert wire.ask(head("GET /health/live")).status == 200
        time.sleep(5.5)
        assert wire.ask(head("GET /health/live")).status == 200
