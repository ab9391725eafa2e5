"""A Triton server, over gRPC. The gateway always names the version, and never loads or unloads one."""

import asyncio

import grpc
import numpy as np
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import np_to_triton_dtype

from barcast.errors import Code, Refusal
from barcast.repository.manifest import Tensor
from barcast.repository.versions import BrokenModel, ModelVersion
from barcast.runtimes.interface import Tensors

_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # By default a channel waits up to two minutes between attempts to reconnect.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.enable_http_proxy", 0),
]


class TritonRuntime:
    def __init__(self, address: str, timeout_seconds: float) -> None:
        self._channel = grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
        self.stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)
        self.timeout_seconds = timeout_seconds
        self.disconnections = 0
        self._watch = asyncio.create_task(self._count_disconnections())

    async def load(self, version: ModelVersion) -> "TritonNetwork":
        network = TritonNetwork(self, version)
        request = service_pb2.ModelMetadataRequest(name=version.name, version=str(version.number))
        try:
            metadata = await self.stub.ModelMetadata(request, timeout=self.timeout_seconds)
        except grpc.aio.AioRpcError as error:
            raise _refusal(error, version) from None
        manifest = version.manifest
        for hosted, wanted in ((metadata.inputs, manifest.inputs), (metadata.outputs, manifest.outputs)):
            found = sorted((tensor.name, tensor.datatype, list(tensor.shape)) for tensor in hosted)
            expected = sorted((tensor.name, _datatype(tensor), [-1, *tensor.shape]) for tensor in wanted)
            if found != expected:
                raise BrokenModel(f"Triton's {version} has the tensors {found}, and its manifest {expected}.")
        return network

    async def close(self) -> None:
        self._watch.cancel()
        await self._channel.close()

    async def _count_disconnections(self) -> None:
        while True:
            state = self._channel.get_state(try_to_connect=True)
            await self._channel.wait_for_state_change(state)
            if state == grpc.ChannelConnectivity.READY:
                self.disconnections += 1


class TritonNetwork:
    concurrency = 2
    """One batch travels while another runs."""

    def __init__(self, runtime: TritonRuntime, version: ModelVersion) -> None:
        self._runtime, self._version = runtime, version
        self._connection: int | None = runtime.disconnections
        self._template = service_pb2.ModelInferRequest(
            model_name=version.name,
            model_version=str(version.number),
            inputs=[
                {"name": tensor.name, "datatype": _datatype(tensor), "shape": [0, *tensor.shape]}
                for tensor in version.manifest.inputs
            ],
        )

    @property
    def trusted(self) -> bool:
        """A server that went away or failed a call may come back with other weights under the same name."""
        return self._connection == self._runtime.disconnections

    async def run(self, inputs: Tensors) -> Tensors:
        request = service_pb2.ModelInferRequest()
        request.CopyFrom(self._template)
        for described, values in zip(request.inputs, inputs, strict=True):
            described.shape[0] = len(values)
            request.raw_input_contents.append(values.tobytes())
        call = self._runtime.stub.ModelInfer(request, timeout=self._runtime.timeout_seconds)
        try:
            response = await call
        except grpc.aio.AioRpcError as error:
            refusal = _refusal(error, self._version)
            if refusal.code != Code.OVERLOADED:
                self._connection = None
            raise refusal from None
        finally:
            call.cancel()
        raw = {
            out.name: data for out, data in zip(response.outputs, response.raw_output_contents, strict=True)
        }
        return [
            np.frombuffer(raw[tensor.name], tensor.dtype).reshape(len(inputs[0]), *tensor.shape)
            for tensor in self._version.manifest.outputs
        ]


def _datatype(tensor: Tensor) -> str:
    return np_to_triton_dtype(np.dtype(tensor.dtype))


def _refusal(error: grpc.aio.AioRpcError, version: ModelVersion) -> Refusal:
    if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
        return Refusal(Code.DEADLINE, "Triton did not answer in time. Retrying is harmless.")
    if error.code() == grpc.StatusCode.NOT_FOUND:
        return Refusal(Code.UNAVAILABLE, f"Triton does not host {version}. Run `barcast export` for it.")
    # A full queue and a dead server share the status UNAVAILABLE, and differ only in their text.
    if "maximum queue size" in (error.details() or ""):
        return Refusal(Code.OVERLOADED, "Triton's queue is full. Retry shortly.")
    return Refusal(Code.UNAVAILABLE, f"Triton cannot run {version} now ({error.code().name}). Retry shortly.")
