"""Runs a model of one node on a call's tensors."""

import ctypes
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import nibbles
import numpy as np
import onnxruntime
import onnxruntime_options
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from driftcheck import Array, Call, TensorSpec, Unsupported, watched

# ONNX's name for each of our types.
TYPE_NAMES = {
    "f16": "FLOAT16",
    "bf16": "BFLOAT16",
    "f32": "FLOAT",
    "f64": "DOUBLE",
    "f8e4m3fn": "FLOAT8E4M3FN",
    "f8e5m2": "FLOAT8E5M2",
    "i4": "INT4",
    "u4": "UINT4",
    "i8": "INT8",
    "u8": "UINT8",
    "i16": "INT16",
    "u16": "UINT16",
    "i32": "INT32",
    "u32": "UINT32",
    "i64": "INT64",
    "u64": "UINT64",
}
MICROSOFT = "com.microsoft"
OPSETS = {"": 23, MICROSOFT: 1}
REJECTIONS = (
    RuntimeError,
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
)

options = onnxruntime.SessionOptions()
onnxruntime_options.apply(options, onnxruntime_options.given)
options.intra_op_num_threads = options.inter_op_num_threads = 1
# The node itself must run, not whatever the optimiser would put in its place.
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL

# What a session was made from, and that session. A trial's calls share it, as an application's would.
last_session: list[Any] = []


@dataclasses.dataclass
class Constant:
    """An input of the node, as ONNX stores it."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes


def constant(dtype: str, values: Any) -> Constant:
    array = np.asarray(values, TensorSpec(dtype, ()).storage)
    data = nibbles.pack(array) if dtype in nibbles.DTYPES else array
    return Constant(dtype, array.shape, data.tobytes())


def one_node_model(
    call: Call, op: str, inputs: Sequence[Constant | None], attributes: dict[str, Any]
) -> bytes:
    # Under qemu this import takes longer than most traces, which do not need it.
    from onnx import TensorProto, helper

    def type_number(dtype: str) -> int:
        return int(TensorProto.DataType.Value(TYPE_NAMES[dtype]))

    if "to" in attributes:
        attributes = attributes | {"to": type_number(attributes["to"])}
    tensors = [
        TensorProto(
            name=f"input{index}", data_type=type_number(it.dtype), dims=it.shape, raw_data=it.data
        )
        for index, it in enumerate(inputs)
        if it
    ]
    names = [f"input{index}" if it else "" for index, it in enumerate(inputs)]
    node = helper.make_node(op, names, list(call.outputs), **attributes)
    outputs = [
        helper.make_tensor_value_info(name, type_number(spec.dtype), None)
        for name, spec in call.outputs.items()
    ]
    graph = helper.make_graph([node], op, [], outputs, tensors)
    opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=11).SerializeToString())


def to_array(value: Any, spec: TensorSpec) -> Array:
    """Reads the bytes, since onnxruntime gives no NumPy array of the narrow types."""
    raw = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    data = np.frombuffer(raw, spec.storage)
    if spec.dtype in nibbles.DTYPES:
        data = nibbles.unpack(data, math.prod(value.shape()))
    return data.reshape(value.shape())


def run_all(
    call: Call, op: str, inputs: Sequence[Constant | None], **attributes: Any
) -> list[Array]:
    key = op, list(inputs), attributes, call.outputs
    try:
        if not last_session or last_session[0] != key:
            model = one_node_model(call, op, inputs, attributes)
            session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            last_session[:] = key, session
        session = last_session[1]
        binding = session.io_binding()
        for name in call.outputs:
            binding.bind_output(name)
        with watched():
            session.run_with_iobinding(binding)
    except REJECTIONS as rejection:
        raise Unsupported(str(rejection)) from None
    return list(map(to_array, binding.get_outputs(), call.outputs.values()))


def run(call: Call, op: str, inputs: Sequence[Constant | None], **attributes: Any) -> Array:
    (y,) = run_all(call, op, inputs, **attributes)
    return y


def quantization(call: Call, name: str) -> list[Constant]:
    """The scale and zero point of an input or of `output`, in the shape that ONNX wants."""
    spec = call.outputs["y"] if name == "output" else call.inputs[name]
    if f"{name}.scale" not in call.params:
        raise Unsupported("this operator takes codes with scales")
    scales = call.params.numbers(f"{name}.scale")
    shape = [] if len(scales) == 1 else [len(scales)]
    if f"{name}.block_size" in call.params:
        shape = list(spec.shape)
        axis = call.params.integer(f"{name}.axis")
        shape[axis] = math.ceil(shape[axis] / call.params.integer(f"{name}.block_size"))
    zero_points = call.params.integers(f"{name}.zero_point")
    return [
        constant("f32", np.reshape(scales, shape)),
        constant(spec.dtype, np.reshape(zero_points, shape)),
    ]


def plain(call: Call, **arrays: Array) -> list[Constant]:
    return [constant(call.inputs[name].dtype, array) for name, array in arrays.items()]


def quantized(call: Call, **arrays: Array) -> list[Constant]:
    """Each input, followed by its scale and zero point."""
    return [
        tensor
        for name, array in arrays.items()
        for tensor in [*plain(call, **{name: array}), *quantization(call, name)]
    ]
