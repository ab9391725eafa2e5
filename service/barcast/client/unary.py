"""One forecast from a gateway, by REST or gRPC."""

from typing import Any, cast
from urllib.parse import urlsplit

from barcast.errors import BarcastError, Code, Refusal
from barcast.market.bars import Bars
from barcast.wire.replies import Answer
from barcast.wire.requests import ERROR_HEADER, KEY_HEADER

_TIMEOUT_SECONDS = 10


def forecast(url: str, fields: dict[str, Any], bars: Bars, api_key: str | None = None) -> Answer:
    """`fields` is the request without its bars. Raises Refusal with the gateway's code and message."""
    scheme, address, *_ = urlsplit(url)
    headers = {KEY_HEADER: api_key} if api_key else {}
    if scheme in ("http", "https"):
        return _by_rest(url, fields, bars, headers)
    if scheme == "grpc":
        return _by_grpc(address, fields, bars, headers)
    raise BarcastError(f"{url!r} must start with http://, https:// or grpc://.")


def _by_rest(url: str, fields: dict[str, Any], bars: Bars, headers: dict[str, str]) -> Answer:
    import httpx  # each transport is slow to import, and a call needs only one

    try:
        response = httpx.post(
            f"{url.rstrip('/')}/forecast",
            json={**fields, "bars": bars.rows()},
            headers=headers,
            timeout=_TIMEOUT_SECONDS,
            trust_env=False,
        )
        if ERROR_HEADER in response.headers:
            raise Refusal(Code(response.headers[ERROR_HEADER]), response.json()["error"]["message"])
        return response.raise_for_status().json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise _no_gateway(url, str(error)) from None


def _by_grpc(address: str, fields: dict[str, Any], bars: Bars, headers: dict[str, str]) -> Answer:
    import grpc

    from barcast.wire import forecast_pb2, forecast_pb2_grpc, protobuf

    request = forecast_pb2.ForecastRequest(**fields, packed_bars=protobuf.pack_bars(bars))
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        call = forecast_pb2_grpc.ForecastServiceStub(channel).Forecast
        try:
            response = call(request, timeout=_TIMEOUT_SECONDS, metadata=list(headers.items()))
        except grpc.RpcError as error:
            if code := dict(cast(Any, error.trailing_metadata())).get(ERROR_HEADER):
                raise Refusal(Code(code), error.details() or "") from None
            raise _no_gateway(address, error.code().name) from None
    return cast(Answer, protobuf.to_fields(response))


def _no_gateway(where: str, cause: str) -> Refusal:
    return Refusal(Code.UNAVAILABLE, f"No gateway answered at {where}: {cause}. Is `barcast serve` running?")
