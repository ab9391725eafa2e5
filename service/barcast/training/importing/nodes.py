"""Write ONNX nodes as expressions."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

ML_DOMAIN = "ai.onnx.ml"

_AXES_AS_INPUT = {"Sum": 13, "Mean": 18, "Min": 18, "Max": 18}
"""The opset from which each reduction takes its axes as an input."""


class Nodes:
    """A value is its name. Axis 0 is the batch, and `pick` and `reduce` work on axis 1."""

    def __init__(self, prefix: str, opset: int) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.opset = opset
        self._prefix = prefix

    def add(self, operator: str, *inputs: ArrayLike, output: str = "", **attributes: Any) -> str:
        """An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = output or f"{self._prefix}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, value: ArrayLike) -> str:
        return self.add("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def cast(self, value: str, element: int) -> str:
        return self.add("Cast", value, to=element)

    def reshape(self, value: str, *shape: int) -> str:
        """A size of 0 keeps the axis as it is."""
        return self.add("Reshape", value, np.array(shape, np.int64))

    def pick(self, value: str, places: ArrayLike) -> str:
        return self.add("Gather", value, np.asarray(places, np.int64), axis=1)

    def reduce(self, kind: str, value: str) -> str:
        if self.opset >= _AXES_AS_INPUT[kind]:
            return self.add(f"Reduce{kind}", value, np.array([1], np.int64))
        return self.add(f"Reduce{kind}", value, axes=[1])
