"""The `cuda-graphs` target: this runs inside Triton's Python backend, which calls TritonPythonModel.

Tensors cross by DLPack, because under NumPy 2 some builds of the backend give wrong data from `as_numpy`
and `Tensor(name, array)` without an error.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import triton_python_backend_utils as triton
from torch.utils import dlpack

from barcast.repository.versions import ModelVersion
from barcast.runtimes.cuda_graphs import CudaGraphs
from barcast.runtimes.interface import Tensors


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        torch.set_num_threads(1)
        self.config = json.loads(arguments["model_config"])
        self.inputs = [tensor["name"] for tensor in self.config["input"]]
        self.outputs = [tensor["name"] for tensor in self.config["output"]]
        on_gpu = arguments["model_instance_kind"] == "GPU"
        device = f"cuda:{arguments['model_instance_device_id']}" if on_gpu else "cpu"
        self._run = self.load(Path(triton.get_model_dir()), device)

    def load(self, folder: Path, device: str) -> Callable[[Tensors], Tensors]:
        return CudaGraphs(ModelVersion.open(folder.parent.name, int(folder.name), folder), device).run

    def execute(self, requests: list[Any]) -> list[Any]:
        columns = [[_array(request, name) for request in requests] for name in self.inputs]
        outputs = self._run([np.concatenate(parts) if len(parts) > 1 else parts[0] for parts in columns])
        responses, start = [], 0
        for part in columns[0]:
            rows = slice(start, start := start + len(part))
            tensors = [
                triton.Tensor.from_dlpack(name, dlpack.to_dlpack(torch.from_numpy(values[rows])))  # type: ignore[attr-defined]
                for name, values in zip(self.outputs, outputs, strict=True)
            ]
            responses.append(triton.InferenceResponse(tensors))
        return responses


def _array(request: Any, name: str) -> np.ndarray[Any, Any]:
    return dlpack.from_dlpack(triton.get_input_tensor_by_name(request, name).to_dlpack()).numpy()
