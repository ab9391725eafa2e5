"""One Triton server, over gRPC. The gateway always names the version, and never loads or unloads one."""

import asyncio
import logging
from typing import Any

import grpc
import numpy as np
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import triton_to_np_dtype

from barcast.errors import Code, Refusal
from barcast.repository.manifest import Tensor
from barcast.repository.versions import BrokenModel, ModelVersion
from barcast.runtimes.interface import Check, Tensors

log = logging.getLogger(__name__)

_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # By default a channel waits up to two minutes between attempts to reconnect.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Never. By default it hangs up after 30 quiet minutes, and every model would have to be checked again.
    ("grpc.client_idle_timeout_ms", 2**31 - 1),
    ("grpc.enable_http_proxy", 0),
]
_DATATYPES = {"int64": {"INT64"}, "float32": {"FP32"}, "float64": {"FP64", "FP32"}}
"""What Triton may hold for each of a manifest's types. TensorRT has no float64."""
_INFER_METHOD = "/inference.GRPCInferenceService/ModelStreamInfer"
"""Called as a stream of one message, which costs no more than a unary call. Cancelling the unary ModelInfer,
as a deadline or a killed gateway does, now and then crashes Triton 2.51."""


class Replica:
    def __init__(self, address: str, timeout_seconds: float) -> None:
        self.timeout_seconds = timeout_seconds
        self.disconnections = 0
        self._channel = grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
        self.stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)
        self.infer = self._channel.unary_unary(
            _INFER_METHOD,
            service_pb2.ModelInferRequest.SerializeToString,
            service_pb2.ModelStreamInferResponse.FromString,
        )
        self._watch = asyncio.create_task(self._count_disconnections())

    async def open(self, version: ModelVersion, check: Check) -> "HostedModel":
        connection = self.disconnections
        request = service_pb2.ModelMetadataRequest(name=version.name, version=str(version.number))
        try:
            metadata = await self.stub.ModelMetadata(request, timeout=self.timeout_seconds)
        except grpc.aio.AioRpcError as error:
            raise _refusal(error, version) from None
        hosted = HostedModel(self, connection, version, metadata)
        await check(hosted.run)
        return hosted

    async def close(self) -> None:
        self.disconnections += 1
        self._watch.cancel()
        await self._channel.close(self.timeout_seconds)

    async def _count_disconnections(self) -> None:
        while True:
            state = self._channel.get_state(try_to_connect=True)
            await self._channel.wait_for_state_change(state)
            if state == grpc.ChannelConnectivity.READY:
                self.disconnections += 1


class HostedModel:
    """One version on one replica."""

    def __init__(self, replica: Replica, connection: int, version: ModelVersion, metadata: Any) -> None:
        self._replica, self._version = replica, version
        self._connection: int | None = connection
        self.calls = 0
        """Under way."""
        inputs = _matching(version, version.manifest.inputs, metadata.inputs)
        outputs = _matching(version, version.manifest.outputs, metadata.outputs)
        self._input_types = [triton_to_np_dtype(tensor.datatype) for tensor in inputs]
        self._outputs = [(t.name, triton_to_np_dtype(t.datatype), tuple(t.shape)) for t in outputs]
        self._template = service_pb2.ModelInferRequest(
            model_name=version.name,
            model_version=str(version.number),
            inputs=[{"name": t.name, "datatype": t.datatype, "shape": t.shape} for t in inputs],
        )

    @property
    def trusted(self) -> bool:
        """A server that went away or failed a call may come back with other weights under the same name."""
        return self._connection == self._replica.disconnections

    async def run(self, inputs: Tensors) -> Tensors:
        request = service_pb2.ModelInferRequest()
        request.CopyFrom(self._template)
        for described, dtype, values in zip(request.inputs, self._input_types, inputs, strict=True):
            described.shape[0] = len(values)
            request.raw_input_contents.append(values.astype(dtype, copy=False).tobytes())
        response = await self._infer(request)
        raw = dict(
            zip((output.name for output in response.outputs), response.raw_output_contents, strict=True)
        )
        return [np.frombuffer(raw[name], dtype).reshape(shape) for name, dtype, shape in self._outputs]

    async def _infer(self, request: Any) -> Any:
        call = self._replica.infer(request, timeout=self._replica.timeout_seconds)
        self.calls += 1
        try:
            reply = await call
        except grpc.aio.AioRpcError as error:
            self._connection = None
            raise _refusal(error, self._version) from None
        finally:
            self.calls -= 1
            call.cancel()
        # A stream gives a failure as text alone. It can hold Triton's paths, so no caller is shown it.
        if "maximum queue size" in reply.error_message:
            raise Refusal(Code.OVERLOADED, "Triton's queue is full. Retry shortly.")
        if reply.error_message:
            self._connection = None
            log.warning("Triton failed to run %s: %s", self._version, reply.error_message)
            raise Refusal(
                Code.UNAVAILABLE, f"Triton failed to run {self._version}. The gateway's log says why."
            )
        return reply.infer_response


def _matching(version: ModelVersion, wanted: tuple[Tensor, ...], hosted: Any) -> list[Any]:
    """Triton's description of each of the manifest's tensors, in the manifest's order."""
    by_name = {tensor.name: tensor for tensor in hosted}
    for tensor in wanted:
        found = by_name.get(tensor.name)
        if (
            found is None
            or found.datatype not in _DATATYPES[tensor.dtype]
            or found.shape != [-1, *tensor.shape]
        ):
            has = f"has it as {found.datatype} {found.shape}" if found else "lacks it"
            raise BrokenModel(f"{version} needs {tensor.name}, {tensor.dtype} {tensor.shape}. Triton {has}.")
    return [by_name[tensor.name] for tensor in wanted]


def _refusal(error: grpc.aio.AioRpcError, version: ModelVersion) -> Refusal:
    if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
        return Refusal(Code.DEADLINE, "Triton did not answer in time. Retrying is harmless.")
    if error.code() == grpc.StatusCode.NOT_FOUND:
        return Refusal(Code.UNAVAILABLE, f"Triton does not host {version}. Run `barcast export` for it.")
    return Refusal(Code.UNAVAILABLE, f"Triton cannot run {version} now ({error.code().name}). Retry shortly.")
