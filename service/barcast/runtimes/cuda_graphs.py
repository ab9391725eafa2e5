"""Replay a network in CUDA graphs.

At these sizes a GPU spends its time waiting for the CPU to launch kernels. A graph launches them all at once,
copies to and from pinned memory included, but only for one batch size, so a batch is padded to the next of a
few. On the CPU the same buffers and padding run without a graph.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch

from barcast.errors import BarcastError
from barcast.networks.stored import frozen_copy, load_network
from barcast.repository.manifest import Tensor
from barcast.repository.triton_config import MAX_BATCH_SIZE
from barcast.repository.versions import ModelVersion
from barcast.runtimes.interface import Tensors

BATCH_SIZES = (MAX_BATCH_SIZE, 32, 16, 8, 2)
"""Largest first, so that the others fit in its memory. A batch of one would need a compilation of its own."""

COMPILED_FROM_PARAMETERS = 2_000_000
"""Below this a graph of the plain kernels is a small part of a request, and starts a minute sooner."""

_ALIGNMENT = 256
_ONE_AT_A_TIME = threading.Lock()

_Forward = Callable[..., Sequence[torch.Tensor]]


class _Buffer:
    """Tensors of one batch size, side by side in one block, so that one copy moves them all."""

    def __init__(self, tensors: Sequence[Tensor], rows: int, device: torch.device) -> None:
        dtypes = [getattr(torch, tensor.dtype) for tensor in tensors]
        sizes = [rows * math.prod(t.shape) * dtype.itemsize for t, dtype in zip(tensors, dtypes, strict=True)]
        rooms = [math.ceil(size / _ALIGNMENT) * _ALIGNMENT for size in sizes]
        self.host = torch.zeros(sum(rooms), dtype=torch.uint8, pin_memory=device.type == "cuda")
        self.device = self.host.to(device, copy=True)

        def views(block: torch.Tensor) -> list[torch.Tensor]:
            parts = zip(torch.split(block, rooms), sizes, dtypes, tensors, strict=True)
            return [part[:size].view(dtype).view(rows, *tensor.shape) for part, size, dtype, tensor in parts]

        self.arrays = [view.numpy() for view in views(self.host)]
        self.tensors = views(self.device)


class _Replay:
    def __init__(self, forward: _Forward, version: ModelVersion, rows: int, device: torch.device) -> None:
        self._forward = forward
        self.inputs = _Buffer(version.manifest.inputs, rows, device)
        self.outputs = _Buffer(version.manifest.outputs, rows, device)
        self.launch: Callable[[], None] = self.step

    def step(self) -> None:
        self.inputs.device.copy_(self.inputs.host, non_blocking=True)
        inputs = [
            tensor.clone() for tensor in self.inputs.tensors
        ]  # the compiler mistrusts views of one block
        for tensor in inputs:
            torch._dynamo.maybe_mark_dynamic(tensor, 0)
        for target, result in zip(self.outputs.tensors, self._forward(*inputs), strict=True):
            target.copy_(result)
        self.outputs.host.copy_(self.outputs.device, non_blocking=True)


class CudaGraphs:
    def __init__(self, version: ModelVersion, device: str) -> None:
        target = torch.device(device)
        if target.type == "cuda" and not torch.cuda.is_available():
            raise BarcastError("PyTorch finds no CUDA GPU. Install its CUDA build, or leave out --device.")
        self._stream = torch.cuda.Stream(target) if target.type == "cuda" else None  # type: ignore[no-untyped-call]
        self._buffers_in_use = threading.Lock()
        network = load_network(version)
        large = sum(weight.numel() for weight in network.parameters()) >= COMPILED_FROM_PARAMETERS
        tuned = self._stream is not None and large and network.serving_dtype == torch.float32
        with _ONE_AT_A_TIME, _tf32(tuned):
            module = frozen_copy(network).to(target)
            forward: _Forward = torch.compile(module, fullgraph=True) if tuned else module
            self._replays = {rows: _Replay(forward, version, rows, target) for rows in BATCH_SIZES}
            if self._stream is not None:
                self._capture(self._stream)

    def _capture(self, stream: torch.cuda.Stream) -> None:
        torch.cuda.synchronize(stream.device)
        pool = torch.cuda.graph_pool_handle()
        for replay in self._replays.values():
            with torch.cuda.stream(stream):
                for _ in range(2):  # compiles, and makes the allocations that a capture forbids
                    replay.step()
            graph = torch.cuda.CUDAGraph()
            # Other models may be answering meanwhile, on threads and streams of their own.
            with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                replay.step()
            replay.launch = graph.replay

    def run(self, inputs: Tensors) -> Tensors:
        """Rows past the batch keep an earlier one's values, which reach no other row."""
        count = len(inputs[0])
        replay = self._replays[min(rows for rows in BATCH_SIZES if rows >= count)]
        with self._buffers_in_use:
            for array, values in zip(replay.inputs.arrays, inputs, strict=True):
                array[:count] = values
            if self._stream is None:
                replay.launch()
            else:
                with torch.cuda.stream(self._stream):
                    replay.launch()
                self._stream.synchronize()
            return [array[:count].copy() for array in replay.outputs.arrays]


@contextmanager
def _tf32(wanted: bool) -> Iterator[None]:
    """Ten-bit products on the tensor cores. A captured graph keeps the kernels that were chosen under it."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high" if wanted else "highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)
