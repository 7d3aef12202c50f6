"""onnxruntime's CPU operators as the kernel `onnxruntime`. Each call runs a model of one node.

The same driver runs whole models for `driftcheck trace`, through `onnxruntime_models`.
"""

import dataclasses
import math

import numpy as np
import onnxruntime
import onnxruntime_layers
import onnxruntime_models
from onnxruntime_nodes import MICROSOFT, constant, plain, quantization, quantized, run, run_all

from driftcheck import Array, Call, Driver, Unsupported

driver = Driver()
driver.fact("onnxruntime", onnxruntime.__version__)
onnxruntime_models.offer(driver)
onnxruntime_layers.offer(driver)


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


@driver.kernel("onnxruntime", "qlinear_matmul")
def qlinear_matmul(call: Call, a: Array, b: Array) -> Array:
    return run(call, "QLinearMatMul", quantized(call, a=a, b=b) + quantization(call, "output"))


def offer_unary(op: str, operator: str) -> None:
    @driver.kernel("onnxruntime", op)
    def unary(call: Call, x: Array) -> Array:
        return run(call, operator, plain(call, x=x))


for function in ("cos", "erf", "exp", "log", "sigmoid", "sin", "sqrt", "tanh"):
    offer_unary(function, function.capitalize())


@driver.kernel("onnxruntime", "sum")
def row_sums(call: Call, x: Array) -> Array:
    return run(call, "ReduceSum", [*plain(call, x=x), constant("i64", [-1])], keepdims=0)


if __name__ == "__main__":
    driver.serve()
