"""Write the config.pbtxt that Triton needs beside a model's versions."""

from collections.abc import Iterable
from typing import Literal

from barcast.repository.manifest import Manifest, Tensor

CONFIG_FILE = "config.pbtxt"
MAX_BATCH_SIZE = 64
"""The most windows that go through a network at once, on every runtime."""

Backend = Literal["onnxruntime", "pytorch"]

_TYPES = {"float32": "TYPE_FP32", "float64": "TYPE_FP64", "int64": "TYPE_INT64"}
_QUEUED_REQUESTS = 256
_WARM_UP_CALLS = 3
"""TorchScript optimises a graph during its first two calls."""


def triton_config(name: str, manifest: Manifest, backend: Backend) -> str:
    """With no instance_group, Triton puts one instance on each GPU, or on the CPU if it finds none."""
    warm_up_inputs = "".join(
        f'    inputs {{ key: "{tensor.name}" value {{ {_describe(tensor)} zero_data: true }} }}\n'
        for tensor in manifest.inputs
    )
    return f"""name: "{name}"
backend: "{backend}"
max_batch_size: {MAX_BATCH_SIZE}
{_tensors("input", manifest.inputs)}
{_tensors("output", manifest.outputs)}
version_policy {{ all {{}} }}
dynamic_batching {{ default_queue_policy {{ max_queue_size: {_QUEUED_REQUESTS} }} }}
model_warmup [
  {{
    name: "zeros"
    batch_size: 1
    count: {_WARM_UP_CALLS}
{warm_up_inputs}  }}
]
"""


def _describe(tensor: Tensor) -> str:
    return f"data_type: {_TYPES[tensor.dtype]} dims: {list(tensor.shape)}"


def _tensors(kind: str, tensors: Iterable[Tensor]) -> str:
    entries = ",\n".join(f'  {{ name: "{tensor.name}" {_describe(tensor)} }}' for tensor in tensors)
    return f"{kind} [\n{entries}\n]"
