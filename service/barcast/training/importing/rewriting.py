"""Wrap the original graph so that it takes and gives our tensors, a batch at a time."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper, version_converter

from barcast.repository.manifest import Tensor
from barcast.training.importing.feed import Feed
from barcast.training.importing.meanings import Context, Meaning
from barcast.training.importing.nodes import ML_DOMAIN, Nodes
from barcast.training.importing.original import Original

_THEIRS = "original/"
_LEAST_OPSET = 11
"""From which Gather takes a negative index."""
_LEAST_IR_VERSION = 6
"""That opset's. Before version 4, weights must be inputs too."""


class Core:
    """The original's nodes under names that cannot clash with ours, less those that no used output needs."""

    def __init__(self, original: Original, feed: Feed, outputs: Mapping[str, NDArray[Any]]) -> None:
        self.model = _upgraded(original.model)
        self.graph = copy.deepcopy(self.model.graph)
        _rename(self.graph)
        self.input, self.element, self.shape = (
            _THEIRS + original.input.name,
            original.input.element,
            feed.shape,
        )
        sources = {name: node.input[0] if (node := original.zip_map(name)) else name for name in outputs}
        self.outputs = {_THEIRS + sources[name]: values for name, values in outputs.items()}
        """What each made of some windows, which shows its size and type."""
        self.sources = {name: _THEIRS + source for name, source in sources.items()}
        self.nodes = _needed(self.graph.node, set(self.outputs))

    def add_nodes(self, nodes: Nodes, flat: str, shape: Sequence[int]) -> list[str]:
        """Each output as `[batch, values]`."""
        nodes.add("Cast", nodes.reshape(flat, *shape), to=self.element, output=self.input)
        nodes.nodes += self.nodes
        return [nodes.reshape(name, -1, values.shape[1]) for name, values in self.outputs.items()]


Batching = Callable[[Core, Nodes, str], list[str]]


def _as_it_is(core: Core, nodes: Nodes, flat: str) -> list[str]:
    return core.add_nodes(nodes, flat, (-1, *core.shape[1:]))


def _with_free_reshapes(core: Core, nodes: Nodes, flat: str) -> list[str]:
    """Tracing writes the sample's batch of 1 into each Reshape's shape."""
    constants = {tensor.name: tensor for tensor in core.graph.initializer}
    constants |= {
        node.output[0]: node.attribute[0].t
        for node in core.nodes
        if node.op_type == "Constant" and node.attribute[0].HasField("t")
    }
    freed = copy.copy(core)
    freed.nodes = copy.deepcopy(core.nodes)
    for node in freed.nodes:
        if node.op_type == "Reshape" and node.input[1] in constants:
            shape = numpy_helper.to_array(constants[node.input[1]]).tolist()
            if shape[:1] == [1]:
                node.input[1] = nodes.constant(np.array([0 if -1 in shape else -1, *shape[1:]], np.int64))
                node.ClearField("attribute")  # allowzero, which would give the 0 another meaning
    return _as_it_is(freed, nodes, flat)


def _window_by_window(core: Core, nodes: Nodes, flat: str) -> list[str]:
    """A Scan over the batch, which suits any graph."""
    body = Nodes("window/", nodes.opset)
    rows = [body.reshape(name, -1) for name in core.add_nodes(body, "window", core.shape)]
    graph = helper.make_graph(
        body.nodes,
        "one window",
        [helper.make_tensor_value_info("window", TensorProto.DOUBLE, [int(np.prod(core.shape))])],
        [helper.make_empty_tensor_value_info(name) for name in rows],
    )
    names = [f"scanned/{at}" for at in range(len(rows))]
    nodes.nodes.append(helper.make_node("Scan", [flat], names, body=graph, num_scan_inputs=1))
    return names


BATCHINGS: dict[str, Batching] = {
    "its own batch axis": _as_it_is,
    "a batch axis freed in its Reshapes": _with_free_reshapes,
    "a loop over the batch": _window_by_window,
}
"""Quickest first."""


def batchings(core: Core, outputs_vary: bool) -> dict[str, Batching]:
    """Those that a comparison can prove. A branch that it never takes, or an output that it never moves,
    could hide one window's effect on another, and only the loop rules that out."""
    branches = any(attribute.HasField("g") for node in core.nodes for attribute in node.attribute)
    provable = outputs_vary and not branches and not core.model.functions
    return {name: way for name, way in BATCHINGS.items() if provable or way is _window_by_window}


def rewrite(
    core: Core,
    batching: Batching,
    feed: Feed,
    meanings: Mapping[str, Meaning],
    features: Tensor,
    outputs: Sequence[Tensor],
) -> bytes:
    nodes = Nodes("barcast/", _opsets(core.model)[""])
    flat, *context = feed.add_nodes(nodes, features.name)
    results = dict(zip(core.outputs, batching(core, nodes, flat), strict=True))
    for tensor in outputs:
        meaning = meanings[tensor.role]
        value = meaning.add_nodes(nodes, results[core.sources[meaning.tensor]], Context(*context))  # type: ignore[arg-type]
        nodes.add("Cast", value, to=_element(tensor), output=tensor.name)
    kept = _needed(nodes.nodes, {tensor.name for tensor in outputs})
    read = _read_by(kept)
    graph = helper.make_graph(
        kept,
        "imported",
        [_declare(features)],
        [_declare(tensor) for tensor in outputs],
        [weights for weights in core.graph.initializer if weights.name in read],
        sparse_initializer=core.graph.sparse_initializer,
    )
    opsets = {ML_DOMAIN: 1} | _opsets(core.model)
    return helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        functions=core.model.functions,
        ir_version=max(core.model.ir_version, _LEAST_IR_VERSION),
    ).SerializeToString()


def _element(tensor: Tensor) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype))


def _declare(tensor: Tensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(tensor.name, _element(tensor), ["batch", *tensor.shape])


def _opsets(model: onnx.ModelProto) -> dict[str, int]:
    """A model of trees alone may name no version of the default domain."""
    named = {"" if opset.domain == "ai.onnx" else opset.domain: opset.version for opset in model.opset_import}
    return {"": _LEAST_OPSET} | named


def _upgraded(model: onnx.ModelProto) -> onnx.ModelProto:
    if _opsets(model)[""] >= _LEAST_OPSET:
        return model
    model = copy.deepcopy(model)
    model.ir_version = max(model.ir_version, _LEAST_IR_VERSION)
    return version_converter.convert_version(model, _LEAST_OPSET)


def _rename(graph: onnx.GraphProto) -> None:
    """onnx.compose does not follow an outer value into a branch or a loop's body."""
    weights = (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer))
    for value in (*graph.input, *graph.output, *graph.value_info):
        value.name = _THEIRS + value.name
    for tensor in weights:
        tensor.name = _THEIRS + tensor.name
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name and _THEIRS + name for name in names]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g)


def _read_by(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    """A branch or a loop's body may read any value outside it."""
    names: set[str] = set()
    for node in nodes:
        names.update(node.input)
        for attribute in node.attribute:
            names |= _read_by(attribute.g.node) | {output.name for output in attribute.g.output}
    return names


def _needed(nodes: Sequence[onnx.NodeProto], wanted: set[str]) -> list[onnx.NodeProto]:
    kept = []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            kept.append(node)
            wanted |= _read_by([node]) - {""}
    return kept[::-1]
