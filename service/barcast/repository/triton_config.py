"""Write the config.pbtxt that Triton needs beside a model's versions."""

from collections.abc import Iterable
from typing import Literal

from barcast.repository.manifest import Manifest, Tensor

CONFIG_FILE = "config.pbtxt"
MAX_BATCH_SIZE = 64
"""The most windows that go through a network at once, on every runtime."""

TENSORRT_PROFILES = ((1, 1, 8), (1, 32, MAX_BATCH_SIZE))
"""The least, the tuned and the largest batch of each. Triton picks the one whose tuned size is nearest."""

Backend = Literal["onnxruntime", "pytorch", "python", "tensorrt"]

_TYPES = {"float32": "TYPE_FP32", "float64": "TYPE_FP64", "int64": "TYPE_INT64"}
_QUEUED_REQUESTS = 256
_WARM_UP_ROWS, _WARM_UP_CALLS = (1, 2, 3), 3
"""TorchScript compiles during the first calls at two batch sizes, and at the third for all sizes."""


def triton_config(name: str, manifest: Manifest, backend: Backend) -> str:
    """It names no device, so Triton runs the model on each GPU, or on the CPU if it has none."""
    types = _TYPES | ({"float64": "TYPE_FP32"} if backend == "tensorrt" else {})

    def describe(tensor: Tensor) -> str:
        return f"data_type: {types[tensor.dtype]} dims: {list(tensor.shape)}"

    def listed(tensors: Iterable[Tensor]) -> str:
        return ",\n".join(f'  {{ name: "{tensor.name}" {describe(tensor)} }}' for tensor in tensors)

    def warm_up(rows: int) -> str:
        inputs = "".join(
            f'  inputs {{ key: "{tensor.name}" value {{ {describe(tensor)} zero_data: true }} }}\n'
            for tensor in manifest.inputs
        )
        return (
            f'model_warmup {{\n  name: "zeros_{rows}" batch_size: {rows} count: {_WARM_UP_CALLS}\n{inputs}}}'
        )

    profiles = ", ".join(f'"{index}"' for index in range(len(TENSORRT_PROFILES)))
    instances = f"instance_group {{ profile: [{profiles}] }}\n" if backend == "tensorrt" else ""
    warm_ups = "\n".join(map(warm_up, _WARM_UP_ROWS))
    return f"""name: "{name}"
backend: "{backend}"
max_batch_size: {MAX_BATCH_SIZE}
input [
{listed(manifest.inputs)}
]
output [
{listed(manifest.outputs)}
]
version_policy {{ all {{}} }}
dynamic_batching {{ default_queue_policy {{ max_queue_size: {_QUEUED_REQUESTS} }} }}
{instances}{warm_ups}
"""
