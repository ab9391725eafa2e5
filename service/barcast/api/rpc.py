"""The forecast service's gRPC handlers."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from time import perf_counter
from typing import Any, NoReturn

import grpc

from barcast.api.access import Access
from barcast.api.gathering import Gatherer
from barcast.api.statuses import GRPC_STATUS
from barcast.errors import Code, Refusal
from barcast.serving.forecaster import Forecaster
from barcast.serving.metrics import Transport
from barcast.serving.streams import Holdings, Stream
from barcast.wire import protobuf
from barcast.wire.forecast_pb2 import DESCRIPTOR, ForecastResponse, ListModelsResponse
from barcast.wire.replies import Error, Reply, error_of, failure
from barcast.wire.requests import ERROR_HEADER, KEY_HEADER, Message, too_slow

SERVICE = DESCRIPTOR.services_by_name["ForecastService"].full_name

Context = grpc.aio.ServicerContext[Any, Any]


class ForecastService:
    def __init__(self, forecaster: Forecaster, access: Access, most: int, send_seconds: float) -> None:
        self._forecaster, self._access = forecaster, access
        self._most, self._send_seconds = most, send_seconds
        self._gatherer, self._holdings = Gatherer(), Holdings()
        self._calls = self._streams = 0

    def handlers(self) -> dict[str, Any]:
        """Each takes a stream of bytes, which on the wire is the same as one message.

        grpcio would otherwise wait for ever for a unary request, and hold and parse it before any check.
        """
        unary, stream = grpc.stream_unary_rpc_method_handler, grpc.stream_stream_rpc_method_handler
        return {
            "Forecast": unary(self._forecast, None, ForecastResponse.SerializeToString),
            "ListModels": unary(self._list_models, None, ListModelsResponse.SerializeToString),
            "StreamForecasts": stream(self._stream_forecasts, None, ForecastResponse.SerializeToString),
        }

    async def _forecast(self, _requests: object, context: Context) -> ForecastResponse:
        await self._admit("grpc", context, self._calls)
        self._calls += 1
        try:
            reply = await (await self._submit(context))
        finally:
            self._calls -= 1
        if error := error_of(reply):
            await _abort(context, error)
        return self._encode("grpc", reply)

    async def _submit(self, context: Context) -> asyncio.Future[Reply]:
        """Apart, so that the message's bytes are freed while it waits for its answer."""
        request = await self._receive(context)
        turn = asyncio.Event()
        self._gatherer.add(turn.set)
        await turn.wait()
        return self._forecaster.submit("grpc", self._decode("grpc", request))

    async def _receive(self, context: Context) -> bytes:
        try:
            async with asyncio.timeout(self._send_seconds):
                request = await context.read()
        except TimeoutError:
            await self._refuse("grpc", context, too_slow(self._send_seconds))
        if not isinstance(request, bytes):
            # Not counted, since it is mostly a caller who has hung up.
            await _abort(context, {"code": Code.BAD_FIELD, "message": "The call ended with no request."})
        return request

    async def _list_models(self, _requests: object, context: Context) -> ListModelsResponse:
        await self._admit("grpc", context, 0)
        return ListModelsResponse(**self._forecaster.models())

    async def _stream_forecasts(self, requests: AsyncIterator[bytes], context: Context) -> None:
        key = await self._admit("stream", context, self._streams)
        stream = Stream(self._forecaster, self._holdings)
        reading = asyncio.create_task(self._read(requests, stream, key))
        closing = asyncio.create_task(self._forecaster.closing.wait())
        reading.add_done_callback(lambda _: self._gatherer.add(stream.end))
        closing.add_done_callback(lambda _: reading.cancel())
        self._streams += 1
        self._forecaster.metrics.streams.inc()
        try:
            async for symbol, reply in stream.replies():
                await context.write(self._encode("stream", {"symbol": symbol, **reply}))
        except grpc.aio.InternalError:
            # A write fails when the caller hangs up under it, which grpcio would log as our fault.
            raise asyncio.CancelledError from None
        finally:
            self._streams -= 1
            self._forecaster.metrics.streams.dec()
            closing.cancel()
            stream.hang_up()
        if reading.cancelled():
            refusal = Refusal(
                Code.UNAVAILABLE, "The gateway is stopping. Reconnect and send the history again."
            )
            await _abort(context, failure(refusal)["error"])
        try:
            await reading
        except Refusal as withdrawn:
            await self._refuse("stream", context, withdrawn)

    async def _read(self, requests: AsyncIterator[bytes], stream: Stream, key: bytes) -> None:
        async for request in requests:
            self._access.check_key(key)  # a stream can outlive its key
            await stream.make_room()
            self._gatherer.add(partial(self._send, stream, request))

    def _send(self, stream: Stream, request: bytes) -> None:
        stream.send(self._decode("stream", request))

    async def _admit(self, transport: Transport, context: Context, under_way: int) -> bytes:
        """Returns the caller's key."""
        if under_way >= self._most:
            kind = "streams" if transport == "stream" else "calls"
            full = Refusal(Code.OVERLOADED, f"The gateway has {self._most} {kind} open. Retry shortly.")
            await self._refuse(transport, context, full)
        if not self._access.needs_key:
            return b""
        key = str(next((v for k, v in context.invocation_metadata() or () if k == KEY_HEADER), "")).encode()
        try:
            self._access.check_key(key)
        except Refusal as refusal:
            await self._refuse(transport, context, refusal)
        return key

    async def _refuse(self, transport: Transport, context: Context, refusal: Refusal) -> NoReturn:
        await _abort(context, self._forecaster.refuse(transport, refusal)["error"])

    def _decode(self, transport: Transport, request: bytes) -> Message:
        start = perf_counter()
        message = protobuf.decode_request(request, self._forecaster.check_room)
        self._forecaster.metrics.coding_seconds(transport, "decode")(perf_counter() - start)
        return message

    def _encode(self, transport: Transport, reply: Any) -> ForecastResponse:
        start = perf_counter()
        response = ForecastResponse(**reply)
        self._forecaster.metrics.coding_seconds(transport, "encode")(perf_counter() - start)
        return response


async def _abort(context: Context, error: Error) -> NoReturn:
    code = error["code"]
    await context.abort(GRPC_STATUS[code], error["message"], ((ERROR_HEADER, code.value),))
