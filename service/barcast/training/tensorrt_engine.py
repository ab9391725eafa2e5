"""Build a TensorRT engine from a version's ONNX graph, for this GPU model and TensorRT version only."""

import importlib
import importlib.util
from types import ModuleType

import numpy as np
import onnx
from onnx import numpy_helper

from barcast.errors import BarcastError
from barcast.repository.manifest import ONNX_FILE
from barcast.repository.triton_config import TENSORRT_PROFILES
from barcast.repository.versions import ModelVersion

_BUILDERS = ("tensorrt", "tensorrt_rtx_bindings")
"""TensorRT-RTX has the same calls and needs no GPU to build, but Triton cannot load its engines."""


def builder_module() -> ModuleType:
    name = next((name for name in _BUILDERS if importlib.util.find_spec(name)), None)
    if name is None:
        raise BarcastError("This target needs the `tensorrt` package, in the version that your Triton has.")
    return importlib.import_module(name)


def in_float32(content: bytes) -> bytes:
    """TensorRT has no float64, and takes every type from the graph."""
    model = onnx.load_from_string(content)
    graph, double, single = model.graph, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT
    attributes = [(node, attribute) for node in graph.node for attribute in node.attribute]
    for tensor in (*graph.initializer, *(attribute.t for _, attribute in attributes)):
        if tensor.data_type == double:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name)
            )
    for node, attribute in attributes:
        if (node.op_type, attribute.name, attribute.i) == ("Cast", "to", double):
            attribute.i = single
    for value in (*graph.input, *graph.output, *graph.value_info):
        if value.type.tensor_type.elem_type == double:
            value.type.tensor_type.elem_type = single
    return model.SerializeToString()


def build_engine(version: ModelVersion) -> bytes:
    trt = builder_module()
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(in_float32(version.read(ONNX_FILE))):
        raise BarcastError(f"TensorRT cannot read {version}: {parser.get_error(0)}")
    config = builder.create_builder_config()
    for batch_sizes in TENSORRT_PROFILES:
        profile = builder.create_optimization_profile()
        for tensor in version.manifest.inputs:
            profile.set_shape(tensor.name, *((rows, *tensor.shape) for rows in batch_sizes))
        config.add_optimization_profile(profile)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise BarcastError(f"TensorRT could not build {version}. Its message is above.")
    return bytes(engine)
