"""The client for asyncio. It waits for the blocking one's work without holding the event loop."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import PathLike
from typing import Self, Unpack

from barcast.client.client import DEFAULT_PATIENCE, DEFAULT_TIMEOUT, DEFAULT_URL, Client
from barcast.client.request import BatchItem, Options
from barcast.client.stream import Stream
from barcast.client.tables import BarsLike
from barcast.errors import Refusal
from barcast.wire.replies import Answer, ModelInfo

_CALLS_AT_ONCE = 32


class AsyncStream:
    """Made by `AsyncClient.stream`. See `Stream`."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def forecast(
        self, symbol: str, timeframe: str, bars: BarsLike, **options: Unpack[Options]
    ) -> asyncio.Future[Answer]:
        """Asks at once, so that bars are taken in the order of the calls, whenever each is awaited."""
        return asyncio.wrap_future(self._stream.submit(symbol, timeframe, bars, **options))

    async def close(self) -> None:
        self._stream.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncClient:
    """Takes the arguments of `Client`, and gives its results."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        ca_file: str | PathLike[str] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        self._client = Client(url, api_key=api_key, ca_file=ca_file, timeout=timeout)
        self._threads = ThreadPoolExecutor(_CALLS_AT_ONCE, "barcast-client")

    async def forecast(
        self, symbol: str, timeframe: str, bars: BarsLike, **options: Unpack[Options]
    ) -> Answer:
        return await self._run(partial(self._client.forecast, symbol, timeframe, bars, **options))

    async def batch(self, items: Iterable[BatchItem]) -> list[Answer | Refusal]:
        return await self._run(partial(self._client.batch, list(items)))

    async def models(self) -> list[ModelInfo]:
        return await self._run(self._client.models)

    def stream(self, patience: float = DEFAULT_PATIENCE) -> AsyncStream:
        return AsyncStream(self._client.stream(patience))

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        self._client.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _run[T](self, call: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, call)
