"""REST, on the standard library's HTTP: a call costs a third of the CPU that it does with httpx."""

import ssl
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from http.client import BadStatusLine, HTTPConnection, HTTPException, HTTPSConnection
from typing import Any

import pydantic_core

from barcast.client.request import Request
from barcast.client.transport import NO_TLS, REFUSED, Endpoint, outcome, refusal
from barcast.errors import Code, Refusal
from barcast.wire.replies import Answer, ModelInfo
from barcast.wire.requests import ERROR_HEADER


class Rest:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._headers = {"content-type": "application/json", **endpoint.headers}
        self._idle: deque[HTTPConnection] = deque()
        self._connect: Callable[[], HTTPConnection]
        self._connect = partial(HTTPConnection, endpoint.address, timeout=endpoint.timeout)
        if endpoint.secure:
            context = ssl.create_default_context(cafile=endpoint.ca_file)
            self._connect = partial(
                HTTPSConnection, endpoint.address, timeout=endpoint.timeout, context=context
            )

    def forecast(self, request: Request) -> Answer:
        return self._call("/forecast", _json(request))

    def batch(self, requests: Sequence[Request]) -> list[Answer | Refusal]:
        body = b'{"requests":[%b]}' % b",".join(map(_json, requests))
        return [outcome(reply) for reply in self._call("/forecast/batch", body)["results"]]

    def models(self) -> list[ModelInfo]:
        return self._call("/models", None)["models"]

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _call(self, route: str, body: bytes | None) -> Any:
        try:
            # A kept connection may have been closed while idle. Asking twice is harmless.
            with suppress(IndexError, ConnectionError, ssl.SSLError):
                return self._exchange(self._idle.pop(), route, body)
            return self._exchange(self._connect(), route, body)
        except TimeoutError:
            raise self._endpoint.late() from None
        except (OSError, HTTPException, ValueError) as error:
            raise self._unanswered(error) from None

    def _unanswered(self, error: Exception) -> Refusal:
        if isinstance(error, ConnectionRefusedError):
            return self._endpoint.silent(REFUSED)
        if isinstance(error, BadStatusLine) and not isinstance(error, ConnectionError):
            return self._endpoint.mismatched("does not speak HTTP/1, and may be the gRPC port")
        if isinstance(error, ssl.SSLError) and "WRONG_VERSION_NUMBER" in str(error):
            return self._endpoint.mismatched(NO_TLS)
        return self._endpoint.silent(ascii(error))

    def _exchange(self, connection: HTTPConnection, route: str, body: bytes | None) -> Any:
        try:
            connection.request("POST" if body else "GET", self._endpoint.path + route, body, self._headers)
            response = connection.getresponse()
            content = response.read()
        except BaseException:
            connection.close()  # or its late answer would be taken for the next request's
            raise
        self._idle.append(connection)
        if response.status == 200:
            return pydantic_core.from_json(content)
        if code := response.getheader(ERROR_HEADER):
            if code == Code.UNKNOWN_ROUTE and (path := self._endpoint.path):
                raise refusal(code, f"The gateway has no {path}{route}. Leave {path} off the URL.")
            raise refusal(code, pydantic_core.from_json(content)["error"]["message"])
        raise self._endpoint.silent(f"HTTP {response.status} {response.reason}")


def _json(request: Request) -> bytes:
    return pydantic_core.to_json({**request.fields, "bars": request.bars.data.T.tolist()})
