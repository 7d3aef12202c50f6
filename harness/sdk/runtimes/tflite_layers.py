"""The operators that LiteRT and TFLite Micro both have, as our ops."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from driftcheck import Array, Call, Driver, Unsupported

# It runs an operator on its inputs, its constants and its options.
Run = Callable[[Call, str, Mapping[str, Array], Mapping[str, Array], Any], Array]
# What is left of that, once a call has been read.
Job = tuple[str, Mapping[str, Array], Mapping[str, Array], Any]


def activated(call: Call, options: Any) -> Any:
    name = call.params.text("activation").upper()
    options.fusedActivationFunction = getattr(schema.ActivationFunctionType, name)
    return options


def windowed(call: Call, options: Any) -> Any:
    if len(call.inputs["x"].shape) != 4:
        raise Unsupported("TFLite's windows have two axes")
    options.padding = getattr(schema.Padding, call.params.text("padding").upper())
    options.strideH, options.strideW = call.params.integers("stride")
    options.dilationHFactor, options.dilationWFactor = call.params.integers("dilation")
    return activated(call, options)


def weighted(call: Call, op: str, x: Array, weights: Array, bias: Array, options: Any) -> Job:
    # Not every other mix is rejected: beside a u8 input, the weights are read as u8.
    call.only("x", "i8", "i16", "f32")
    call.only("y", call.inputs["x"].dtype)
    return op, {"x": x}, {"weights": weights, "bias": bias}, options


def fully_connected(call: Call, x: Array, weights: Array, bias: Array) -> Job:
    options = activated(call, schema.FullyConnectedOptionsT())
    return weighted(call, "FULLY_CONNECTED", x, weights, bias, options)


def conv2d(call: Call, x: Array, weights: Array, bias: Array) -> Job:
    # The operator works this out from the shapes.
    call.params.integer("groups")
    return weighted(call, "CONV_2D", x, weights, bias, windowed(call, schema.Conv2DOptionsT()))


def depthwise_conv2d(call: Call, x: Array, weights: Array, bias: Array) -> Job:
    options = schema.DepthwiseConv2DOptionsT(
        depthMultiplier=call.params.integer("depth_multiplier")
    )
    return weighted(call, "DEPTHWISE_CONV_2D", x, weights, bias, windowed(call, options))


def pool(call: Call, x: Array) -> Job:
    options = windowed(call, schema.Pool2DOptionsT())
    if call.params.integers("dilation") != [1, 1]:
        raise Unsupported("TFLite's pools have no dilation")
    options.filterHeight, options.filterWidth = call.params.integers("filter")
    return f"{call.op.upper()}_2D", {"x": x}, {}, options


def add(call: Call, a: Array, b: Array) -> Job:
    return "ADD", {"a": a, "b": b}, {}, activated(call, schema.AddOptionsT(potScaleInt16=False))


def multiply(call: Call, a: Array, b: Array) -> Job:
    return "MUL", {"a": a, "b": b}, {}, activated(call, schema.MulOptionsT())


def prelu(call: Call, x: Array, alpha: Array) -> Job:
    call.only("x", "f32")
    if x.shape != call.outputs["y"].shape:
        raise Unsupported("only its slope broadcasts")
    return "PRELU", {"x": x}, {"alpha": alpha}, None


def requantize(call: Call, x: Array) -> Job:
    activation = call.params.text("activation").upper()
    return "QUANTIZE" if activation == "NONE" else activation, {"x": x}, {}, None


def softmax(call: Call, x: Array) -> Job:
    beta = call.params.number("beta") if "beta" in call.params else 1.0
    return "SOFTMAX", {"x": x}, {}, schema.SoftmaxOptionsT(beta=beta)


def argmax(call: Call, x: Array) -> Job:
    call.params.only("keep_dims", "false")
    is_wide = call.outputs["y"].dtype == "i64"
    options = schema.ArgMaxOptionsT(
        outputType=schema.TensorType.INT64 if is_wide else schema.TensorType.INT32
    )
    axis = np.array([call.params.integer("axis")], np.int32)
    return "ARG_MAX", {"x": x}, {"axis": axis}, options


def resize(call: Call, x: Array) -> Job:
    mode, coordinates = call.params.text("mode"), call.params.text("coordinates")
    if mode == "cubic":
        raise Unsupported("TFLite has no cubic resize")
    is_linear = mode == "linear"
    options = (
        schema.ResizeBilinearOptionsT if is_linear else schema.ResizeNearestNeighborOptionsT
    )(alignCorners=coordinates == "align_corners", halfPixelCenters=coordinates == "half_pixel")
    size = np.array(call.params.integers("size"), np.int32)
    return (
        "RESIZE_BILINEAR" if is_linear else "RESIZE_NEAREST_NEIGHBOR",
        {"x": x},
        {"size": size},
        options,
    )


LAYERS: dict[str, Callable[..., Job]] = {
    "add": add,
    "argmax": argmax,
    "average_pool": pool,
    "conv2d": conv2d,
    "depthwise_conv2d": depthwise_conv2d,
    "fully_connected": fully_connected,
    "max_pool": pool,
    "multiply": multiply,
    "prelu": prelu,
    "requantize": requantize,
    "resize": resize,
    "softmax": softmax,
}


def offer(driver: Driver, kernel: str, run: Run, *, only_codes: bool) -> None:
    """Reference kernels are here to check the definitions on codes, so they need take no floats."""

    def compute(call: Call, **inputs: Array) -> Array:
        if only_codes:
            call.only(next(iter(inputs)), "i4", "u4", "i8", "u8", "i16", "u16", "i32")
        return run(call, *LAYERS[call.op](call, **inputs))

    for op in LAYERS:
        if not (only_codes and op == "prelu"):
            driver.kernel(kernel, op)(compute)
