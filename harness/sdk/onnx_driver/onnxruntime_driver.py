"""onnxruntime's CPU operators as the kernel `onnxruntime`. Each call runs a model of one node.

The same driver runs whole models for `driftcheck trace`, through `onnxruntime_models`.
"""

import ctypes
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import nibbles
import numpy as np
import onnxruntime
import onnxruntime_models
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from driftcheck import Array, Call, Driver, TensorSpec, Unsupported, watched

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
OPSETS = {"": 21, MICROSOFT: 1}
REJECTIONS = (
    RuntimeError,
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
)

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
# The node itself must run, not whatever the optimiser would put in its place.
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL

# What a session was made from, and that session. A trial's calls share it, as an application's would.
last_session: list[Any] = []

driver = Driver()
driver.fact("onnxruntime", onnxruntime.__version__)
onnxruntime_models.offer(driver)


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
    call: Call, op: str, inputs: Sequence[Constant], attributes: dict[str, Any]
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
    ]
    node = helper.make_node(op, [it.name for it in tensors], list(call.outputs), **attributes)
    outputs = [
        helper.make_tensor_value_info(name, type_number(spec.dtype), None)
        for name, spec in call.outputs.items()
    ]
    graph = helper.make_graph([node], op, [], outputs, tensors)
    opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


def to_array(value: Any, spec: TensorSpec) -> Array:
    """Reads the bytes, since onnxruntime gives no NumPy array of the narrow types."""
    raw = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    data = np.frombuffer(raw, spec.storage)
    if spec.dtype in nibbles.DTYPES:
        data = nibbles.unpack(data, math.prod(value.shape()))
    return data.reshape(value.shape())


def run_all(call: Call, op: str, inputs: Sequence[Constant], **attributes: Any) -> list[Array]:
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


def run(call: Call, op: str, inputs: Sequence[Constant], **attributes: Any) -> Array:
    (y,) = run_all(call, op, inputs, **attributes)
    return y


def quantization(call: Call, name: str) -> list[Constant]:
    """The scale and zero point of an input or of `output`, in the shape that ONNX wants."""
    spec = call.outputs["y"] if name == "output" else call.inputs[name]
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


def granularity(call: Call, name: str) -> dict[str, int]:
    keys = [key for key in ("axis", "block_size") if f"{name}.{key}" in call.params]
    return {key: call.params.integer(f"{name}.{key}") for key in keys}


@driver.kernel("onnxruntime", "quantize")
def quantize(call: Call, x: Array) -> Array:
    call.params.only("rounding", "half_even")
    inputs = plain(call, x=x) + quantization(call, "output")
    return run(call, "QuantizeLinear", inputs, **granularity(call, "output"))


@driver.kernel("onnxruntime", "dequantize")
def dequantize(call: Call, x: Array) -> Array:
    return run(call, "DequantizeLinear", quantized(call, x=x), **granularity(call, "x"))


@driver.kernel("onnxruntime", "dynamic_quantize")
def dynamic_quantize(call: Call, x: Array) -> dict[str, Array]:
    names = ["y", "scale", "zero_point"]
    in_order = dataclasses.replace(call, outputs={name: call.outputs[name] for name in names})
    return dict(
        zip(names, run_all(in_order, "DynamicQuantizeLinear", plain(call, x=x)), strict=True)
    )


@driver.kernel("onnxruntime", "cast")
def cast(call: Call, x: Array) -> Array:
    to = call.params.text("to")
    saturate = "saturate" in call.params and call.params.flag("saturate")
    if to.startswith("f8"):
        return run(call, "Cast", plain(call, x=x), to=to, saturate=saturate)
    if saturate:
        raise Unsupported("ONNX's Cast saturates to fp8 only")
    return run(call, "Cast", plain(call, x=x), to=to)


@driver.kernel("onnxruntime", "abs")
def absolute(call: Call, x: Array) -> Array:
    return run(call, "Abs", plain(call, x=x))


@driver.kernel("onnxruntime", "reciprocal")
def reciprocal(call: Call, x: Array) -> Array:
    return run(call, "Reciprocal", plain(call, x=x))


@driver.kernel("onnxruntime", "divide")
def divide(call: Call, a: Array, b: Array) -> Array:
    return run(call, "Div", plain(call, a=a, b=b))


@driver.kernel("onnxruntime", "dot")
def dot(call: Call, a: Array, b: Array) -> Array:
    op = "MatMulInteger" if call.outputs["y"].dtype == "i32" else "MatMul"
    return run(call, op, plain(call, a=a.ravel(), b=b.ravel()))


@driver.kernel("onnxruntime", "reduce_mean")
def reduce_mean(call: Call, x: Array) -> Array:
    axes = [axis % x.ndim for axis in call.params.integers("axes")]
    if "x.scale" not in call.params:
        inputs = [*plain(call, x=x), constant("i64", axes)]
        keep_dims = call.params.flag("keep_dims")
        return run(call, "ReduceMean", inputs, keepdims=keep_dims, noop_with_empty_axes=1)
    # The only quantized mean is a pool, over the last axes of [batch, channels, ...].
    shape = call.outputs["y"].shape
    rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(1, math.prod(shape), -1)
    inputs = quantized(call, x=rows) + quantization(call, "output")
    return run(call, "QLinearGlobalAveragePool", inputs, domain=MICROSOFT).reshape(shape)


@driver.kernel("onnxruntime", "add")
def add(call: Call, a: Array, b: Array) -> Array:
    inputs = quantized(call, a=a, b=b) + quantization(call, "output")
    return run(call, "QLinearAdd", inputs, domain=MICROSOFT)


@driver.kernel("onnxruntime", "qlinear_matmul")
def qlinear_matmul(call: Call, a: Array, b: Array) -> Array:
    return run(call, "QLinearMatMul", quantized(call, a=a, b=b) + quantization(call, "output"))


@driver.kernel("onnxruntime", "fully_connected")
def fully_connected(call: Call, x: Array, weights: Array, bias: Array) -> Array:
    inputs = quantized(call, x=x, weights=weights) + plain(call, bias=bias)
    return run(call, "QGemm", inputs + quantization(call, "output"), domain=MICROSOFT, transB=1)


@driver.kernel("onnxruntime", "conv2d")
def conv2d(call: Call, x: Array, weights: Array, bias: Array) -> Array:
    strides, dilations = call.params.integers("stride"), call.params.integers("dilation")
    # Spelled out, since `auto_pad` rejects dilation. A valid convolution comes to no padding.
    spans = (np.array(weights.shape[1:3]) - 1) * dilations + 1
    reach = (np.array(call.outputs["y"].shape[1:3]) - 1) * strides + spans
    padding = np.maximum(reach - x.shape[1:3], 0)
    pads = np.concatenate([padding // 2, padding - padding // 2]).tolist()
    inputs = quantized(call, x=np.moveaxis(x, 3, 1), weights=np.moveaxis(weights, 3, 1))
    inputs += quantization(call, "output") + plain(call, bias=bias)
    y = run(call, "QLinearConv", inputs, strides=strides, dilations=dilations, pads=pads)
    return np.moveaxis(y, 1, 3)


def offer_unary(op: str, operator: str) -> None:
    @driver.kernel("onnxruntime", op)
    def unary(call: Call, x: Array) -> Array:
        return run(call, operator, plain(call, x=x))


for function in ("cos", "erf", "exp", "gelu", "log", "sigmoid", "sin", "softmax", "sqrt", "tanh"):
    offer_unary(function, function.capitalize())


@driver.kernel("onnxruntime", "sum")
def row_sums(call: Call, x: Array) -> Array:
    return run(call, "ReduceSum", [*plain(call, x=x), constant("i64", [-1])], keepdims=0)


@driver.kernel("onnxruntime", "matmul")
def matmul(call: Call, a: Array, b: Array) -> Array:
    return run(call, "MatMul", plain(call, a=a, b=b))


def normalize(call: Call, operator: str, x: Array) -> Array:
    inputs = [*plain(call, x=x), constant("f32", np.ones(x.shape[-1]))]
    return run(call, operator, inputs, epsilon=call.params.number("epsilon"))


@driver.kernel("onnxruntime", "layer_norm")
def layer_norm(call: Call, x: Array) -> Array:
    return normalize(call, "LayerNormalization", x)


@driver.kernel("onnxruntime", "rms_norm")
def rms_norm(call: Call, x: Array) -> Array:
    return normalize(call, "SimplifiedLayerNormalization", x)


if __name__ == "__main__":
    driver.serve()
