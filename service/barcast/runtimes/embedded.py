"""ONNX Runtime inside the gateway's process."""

import asyncio
import math
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import onnxruntime

from barcast.repository.manifest import ONNX_FILE
from barcast.repository.versions import BrokenModel, ModelVersion
from barcast.runtimes.interface import Tensors

INLINE_SECONDS = 0.005
"""The longest that a batch may hold the event loop. Handing it to a thread costs more than a small model."""


class OnnxSession:
    """A version's ONNX file, run in the calling thread."""

    def __init__(self, version: ModelVersion, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        content = version.read(ONNX_FILE)
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its exceptions share no base class
            raise BrokenModel(f"ONNX Runtime cannot load {version}: {error}") from None
        self._inputs = [tensor.name for tensor in version.manifest.inputs]
        self._outputs = [tensor.name for tensor in version.manifest.outputs]

    def run(self, inputs: Tensors) -> Tensors:
        return self._session.run(self._outputs, dict(zip(self._inputs, inputs, strict=True)))


class EmbeddedNetwork:
    """Runs a batch on the event loop if the last one was quick enough, else on the model's own thread."""

    concurrency = 1
    trusted = True

    def __init__(self, session: OnnxSession) -> None:
        self._session = session
        self._thread = ThreadPoolExecutor(1)
        self._seconds_per_window = math.inf

    def run(self, inputs: Tensors) -> Tensors | Awaitable[Tensors]:
        if self._seconds_per_window * len(inputs[0]) <= INLINE_SECONDS:
            return self._timed(inputs)
        return asyncio.get_running_loop().run_in_executor(self._thread, self._timed, inputs)

    def _timed(self, inputs: Tensors) -> Tensors:
        start = perf_counter()
        outputs = self._session.run(inputs)
        self._seconds_per_window = (perf_counter() - start) / len(inputs[0])
        return outputs


class EmbeddedRuntime:
    async def load(self, version: ModelVersion) -> EmbeddedNetwork:
        return EmbeddedNetwork(await asyncio.to_thread(OnnxSession, version))

    async def close(self) -> None:
        """Sessions and their threads end with the last reference to them."""
