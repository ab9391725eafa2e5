"""The blocking client."""

import ssl
from collections.abc import Iterable
from functools import partial
from itertools import batched
from os import PathLike
from pathlib import Path
from typing import Self, Unpack
from urllib.parse import urlsplit

from barcast.client.request import BatchItem, Options, Request, make_request
from barcast.client.rest import Rest
from barcast.client.stream import Stream
from barcast.client.tables import BarsLike
from barcast.client.transport import Endpoint, Transport
from barcast.errors import BarcastError, Refusal
from barcast.wire.replies import Answer, ModelInfo
from barcast.wire.requests import KEY_HEADER, MAX_BATCH, MAX_BODY_BYTES

DEFAULT_URL = "grpc://127.0.0.1:50051"
DEFAULT_TIMEOUT = 10.0
DEFAULT_PATIENCE = 60.0

_BARS_A_CALL = MAX_BODY_BYTES // 160
"""A bar in JSON is under 160 bytes, with room left for the other fields."""


class Client:
    """Threads may share one. It connects at the first call, and again whenever it must."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        ca_file: str | PathLike[str] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        """`ca_file` holds PEM certificates to trust in place of the usual ones. `timeout` is in seconds."""
        self._endpoint = _endpoint(url, api_key, ca_file, timeout)
        self._transport: Transport
        if urlsplit(url).scheme.startswith("grpc"):
            from barcast.client.rpc import Rpc  # slow to import, and REST does without it

            self._transport = Rpc(self._endpoint)
        else:
            self._transport = Rest(self._endpoint)

    def forecast(self, symbol: str, timeframe: str, bars: BarsLike, **options: Unpack[Options]) -> Answer:
        """From closed bars, oldest first. Raises Refusal."""
        request = make_request({"symbol": symbol, "timeframe": timeframe, "bars": bars, **options})
        return self._transport.forecast(request)

    def batch(self, items: Iterable[BatchItem]) -> list[Answer | Refusal]:
        """Each item's answer or Refusal, in order. Raises only if the gateway cannot be asked at all."""
        made = [_made(item) for item in items]
        requests = [request for request in made if isinstance(request, Request)]
        longest = max((len(request.bars) for request in requests), default=0)
        size = min(MAX_BATCH, _BARS_A_CALL // (longest + 1))
        calls = map(self._transport.batch, batched(requests, size))
        results = (result for call in calls for result in call)
        return [request if isinstance(request, Refusal) else next(results) for request in made]

    def models(self) -> list[ModelInfo]:
        return self._transport.models()

    def stream(self, patience: float = DEFAULT_PATIENCE) -> Stream:
        """`patience` is how many seconds a request may wait for the gateway to come back."""
        if isinstance(self._transport, Rest):
            raise BarcastError("A stream needs the gateway's gRPC port. Use a grpc:// or grpcs:// URL.")
        from barcast.client.rpc import Connection

        return Stream(partial(Connection, self._endpoint), self._endpoint.timeout, patience)

    def close(self) -> None:
        """Streams have connections of their own, and are closed on their own."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _made(item: BatchItem) -> Request | Refusal:
    try:
        return make_request(item)
    except Refusal as refusal:
        return refusal


def _endpoint(url: str, api_key: str | None, ca_file: str | PathLike[str] | None, timeout: float) -> Endpoint:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https", "grpc", "grpcs") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound:
        raise BarcastError(f"{url!r} must be http://, https://, grpc:// or grpcs://, then a host and port.")
    if api_key and not (api_key.isascii() and api_key.isprintable()):
        raise BarcastError("The API key must be printable ASCII. Look for a line end copied with it.")
    if not timeout > 0:
        raise BarcastError("timeout must be above 0 seconds.")
    secure = parts.scheme.endswith("s")
    if ca_file is not None:
        if not secure:
            raise BarcastError(f"A CA file is given, but {url} has no TLS. Use {parts.scheme}s://.")
        try:
            ssl.create_default_context(cafile=Path(ca_file))
        except OSError as error:
            raise BarcastError(f"{ca_file} cannot be read as PEM certificates: {error}.") from None
    headers = {KEY_HEADER: api_key} if api_key else {}
    trusted = None if ca_file is None else Path(ca_file)
    return Endpoint(parts.netloc, parts.path.rstrip("/"), secure, trusted, headers, timeout)
