"""A user's ONNX file as it came: loaded safely, and run one window at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError, Message
from numpy.typing import NDArray
from onnx import TensorProto, external_data_helper, helper

from barcast.errors import BarcastError

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)

Label = int | str


class Input(NamedTuple):
    name: str
    element: int
    sizes: list[int | None] | None
    """None for a size, or a whole shape, that the file leaves open."""


class Original:
    def __init__(self, path: Path) -> None:
        self.model = _load(path)
        self.input = _only_input(self.model.graph)
        self.output_names = [output.name for output in self.model.graph.output]
        try:
            self._session = open_session(self.model.SerializeToString())
        except Exception as error:  # its exceptions share no base class
            raise BarcastError(f"ONNX Runtime cannot load {path}: {error}") from None

    def run(self, windows: NDArray[Any], names: Sequence[str]) -> dict[str, NDArray[Any]]:
        """Each named output as `[windows, values]`. A ZipMap's values are in the order of its labels."""
        windows = windows.astype(helper.tensor_dtype_to_np_dtype(self.input.element))
        try:
            results = [self._session.run(names, {self.input.name: window}) for window in windows]
        except Exception as error:
            raise BarcastError(
                f"The model fails when {self.input.name} has the shape {list(windows.shape[1:])}. "
                f"Check window and features. ONNX Runtime says: {error}"
            ) from None
        return {name: self._table(name, [row[at] for row in results]) for at, name in enumerate(names)}

    def _table(self, name: str, rows: list[Any]) -> NDArray[Any]:
        if self.zip_map(name):
            return np.array([[row[0][label] for label in self.labels()] for row in rows])
        if not all(isinstance(row, np.ndarray) and row.size == rows[0].size > 0 for row in rows):
            raise BarcastError(f"{name} is neither a tensor of one size nor a ZipMap. Name another output.")
        return np.array([row.ravel() for row in rows])

    def producer(self, name: str) -> onnx.NodeProto | None:
        """The node that works out a value, behind any that only pass it on."""
        node = next((node for node in self.model.graph.node if name in node.output), None)
        return self.producer(node.input[0]) if node and node.op_type == "Identity" else node

    def zip_map(self, name: str) -> onnx.NodeProto | None:
        node = self.producer(name)
        return node if node and node.op_type == "ZipMap" else None

    def labels(self) -> list[Label]:
        """The classes in the order of their columns, if the model names them. Its last word counts."""
        for node in reversed(self.model.graph.node):
            for attribute in node.attribute:
                if attribute.name.startswith("classlabels_") and (attribute.ints or attribute.strings):
                    return [*attribute.ints, *(text.decode(errors="replace") for text in attribute.strings)]
            if node.op_type == "ArrayFeatureExtractor":  # scikit-learn's networks look their label up
                for classes in self.model.graph.initializer:
                    if classes.name == node.input[0]:
                        return onnx.numpy_helper.to_array(classes).ravel().tolist()
        return []


def open_session(content: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # a failure is reported once, by its exception
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise BarcastError(f"{path} is not an ONNX model. Convert the model to ONNX first.")
    for tensor in _tensors(model):
        if external_data_helper.uses_external_data(tensor):
            _take_in(tensor, path.resolve().parent)
    return model


def _tensors(message: Message) -> Iterator[TensorProto]:
    """Wherever they are. onnx's own walk misses sparse ones, whose files a runtime would then open."""
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in value if field.is_repeated else [value]:
                yield from _tensors(child)


def _take_in(tensor: TensorProto, folder: Path) -> None:
    try:
        # It refuses links, and paths that lead out of the folder.
        external_data_helper.load_external_data_for_tensor(tensor, str(folder))
    except (onnx.checker.ValidationError, ValueError, OSError) as error:
        raise BarcastError(
            f"The weights of {tensor.name} must be in a plain file inside {folder}: {error}"
        ) from None
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def _only_input(graph: onnx.GraphProto) -> Input:
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    if len(inputs) != 1:
        raise BarcastError(
            f"The model has the inputs [{', '.join(value.name for value in inputs)}]. "
            "Export it with one input that holds all the features, and with any state starting inside it."
        )
    name, tensor = inputs[0].name, inputs[0].type.tensor_type
    if tensor.elem_type not in _FLOATS:
        found = TensorProto.DataType.Name(tensor.elem_type).lower()
        raise BarcastError(f"The input {name} is of type {found}, and must be float16, float32 or float64.")
    sizes = [axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim]
    return Input(name, tensor.elem_type, sizes if tensor.HasField("shape") else None)
