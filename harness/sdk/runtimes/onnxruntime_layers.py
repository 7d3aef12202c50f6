"""onnxruntime's operators for the layers of networks, as our ops. Its images have their channels first."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from onnxruntime_nodes import MICROSOFT, Constant, constant, plain, quantization, quantized, run

from driftcheck import Array, Call, Driver, TensorSpec, Unsupported

ROUNDINGS = {
    "floor": "floor",
    "ceiling": "ceil",
    "ties_down": "round_prefer_floor",
    "ties_up": "round_prefer_ceil",
}


def is_float(call: Call) -> bool:
    return call.outputs["y"].dtype in ("f16", "bf16", "f32")


def optional(call: Call, **arrays: Array | None) -> list[Constant | None]:
    return [
        None if array is None else plain(call, **{name: array})[0] for name, array in arrays.items()
    ]


def channels_first(x: Array) -> Array:
    return np.moveaxis(x, -1, 1)


def on_image(call: Call, op: str, inputs: list[Any], **attributes: Any) -> Array:
    return np.moveaxis(run(call, op, inputs, **attributes), 1, -1)


def window(call: Call) -> dict[str, list[int]]:
    keys = {"strides": "stride", "dilations": "dilation", "pads": "pads"}
    return {name: call.params.integers(key) for name, key in keys.items()}


def pairwise(call: Call, a: Array, b: Array) -> Array:
    op = {"add": "Add", "multiply": "Mul"}[call.op]
    if is_float(call):
        return run(call, op, plain(call, a=a, b=b))
    inputs = quantized(call, a=a, b=b) + quantization(call, "output")
    return run(call, f"QLinear{op}", inputs, domain=MICROSOFT)


def prelu(call: Call, x: Array, alpha: Array) -> Array:
    return run(call, "PRelu", plain(call, x=x, alpha=alpha))


def gelu(call: Call, x: Array) -> Array:
    return run(call, "Gelu", plain(call, x=x), approximate=call.params.text("approximate"))


def softmax(call: Call, x: Array) -> Array:
    return run(call, "Softmax", plain(call, x=x))


def fully_connected(call: Call, x: Array, weights: Array, bias: Array) -> Array:
    if is_float(call):
        return run(call, "Gemm", plain(call, x=x, weights=weights, bias=bias), transB=1)
    inputs = quantized(call, x=x, weights=weights) + plain(call, bias=bias)
    return run(call, "QGemm", inputs + quantization(call, "output"), domain=MICROSOFT, transB=1)


def convolution(call: Call, x: Array, weights: Array, bias: Array) -> Array:
    is_depthwise = call.op == "depthwise_conv2d"
    groups = x.shape[3] if is_depthwise else call.params.integer("groups")
    x, weights = channels_first(x), np.moveaxis(weights, 3, 0 if is_depthwise else 1)
    if is_float(call):
        inputs = plain(call, x=x, weights=weights, bias=bias)
        return on_image(call, "Conv", inputs, group=groups, **window(call))
    inputs = quantized(call, x=x, weights=weights) + quantization(call, "output")
    return on_image(
        call, "QLinearConv", inputs + plain(call, bias=bias), group=groups, **window(call)
    )


def pool(call: Call, x: Array) -> Array:
    attributes: dict[str, Any] = window(call)
    attributes |= {
        "kernel_shape": call.params.integers("filter"),
        "ceil_mode": call.params.flag("ceil_mode"),
    }
    inputs = plain(call, x=channels_first(x))
    if call.op == "max_pool":
        return on_image(call, "MaxPool", inputs, **attributes)
    return on_image(
        call,
        "AveragePool",
        inputs,
        count_include_pad=call.params.flag("count_padding"),
        **attributes,
    )


def argmax(call: Call, x: Array) -> Array:
    wide = replace(call, outputs={"y": TensorSpec("i64", call.outputs["y"].shape)})
    axis, keeps, last = (
        call.params.integer("axis"),
        call.params.flag("keep_dims"),
        call.params.flag("last"),
    )
    y = run(wide, "ArgMax", plain(call, x=x), axis=axis, keepdims=keeps, select_last_index=last)
    return y.astype(call.outputs["y"].storage)


def resize(call: Call, x: Array) -> Array:
    call.only("x", "f16", "f32")
    coordinates = call.params.text("coordinates")
    usual = "floor" if coordinates == "asymmetric" else "round_prefer_ceil"
    inputs: list[Constant | None] = [*plain(call, x=channels_first(x)), None, None]
    if "factors" in call.params:
        inputs[2] = constant("f32", [1, 1, *call.params.numbers("factors")])
    else:
        inputs.append(constant("i64", [x.shape[0], x.shape[3], *call.params.integers("size")]))
    nearest = ROUNDINGS.get(call.params.text("nearest"), usual)
    mode = call.params.text("mode")
    return on_image(
        call,
        "Resize",
        inputs,
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=nearest,
    )


def matmul(call: Call, a: Array, b: Array, bias: Array | None = None) -> Array:
    if call.params.integer("batches") == 1 and bias is not None:
        return run(call, "Gemm", plain(call, a=a, b=b, bias=bias))
    if bias is not None:
        raise Unsupported("only Gemm has a bias, and it has no batches")
    return run(call, "MatMul", plain(call, a=a, b=b))


def norm(call: Call, x: Array, weights: Array | None = None, bias: Array | None = None) -> Array:
    if bias is not None and call.op == "rms_norm":
        raise Unsupported("this norm has no bias")
    scale = (
        constant("f32", np.ones(x.shape[-1]))
        if weights is None
        else plain(call, weights=weights)[0]
    )
    inputs = [*plain(call, x=x), scale, *filter(None, optional(call, bias=bias))]
    op = "LayerNormalization" if call.op == "layer_norm" else "SimplifiedLayerNormalization"
    return run(call, op, inputs, epsilon=call.params.number("epsilon"))


def packed(codes: Array, bits: int, multiple: int) -> Array:
    """Each row, padded to a `multiple` of codes, in bytes with the low bits first."""
    padded = np.pad(codes, [(0, 0), (0, -codes.shape[1] % multiple)])
    groups = padded.reshape(len(codes), -1, 8 // bits) << np.arange(0, 8, bits, dtype=np.uint8)
    return np.asarray(groups.sum(axis=2, dtype=np.uint8))


def matmul_nbits(
    call: Call,
    a: Array,
    b: Array,
    block_scales: Array,
    zero_points: Array | None = None,
    bias: Array | None = None,
) -> Array:
    """The kernel `onnxruntime_int8` allows it to quantize the activations."""
    call.only("b", "u4", "u8")
    bits, block_size = call.params.integer("bits"), call.params.integer("block_size")
    inputs = [
        *plain(call, a=a),
        constant("u8", packed(b, bits, block_size).reshape(*block_scales.shape, -1)),
        *plain(call, block_scales=block_scales),
        None if zero_points is None else constant("u8", packed(zero_points, bits, 8 // bits)),
        None,
        *optional(call, bias=bias),
    ]
    level = 4 if call.kernel == "onnxruntime_int8" else 0
    sizes = {"N": b.shape[0], "K": b.shape[1], "bits": bits, "block_size": block_size}
    return run(call, "MatMulNBits", inputs, domain=MICROSOFT, accuracy_level=level, **sizes)


def rope(call: Call, x: Array, cos: Array, sin: Array) -> Array:
    shape = (x.shape[0], *cos.shape[-2:])
    inputs = plain(call, x=x, cos=np.broadcast_to(cos, shape), sin=np.broadcast_to(sin, shape))
    is_interleaved = call.params.flag("interleaved")
    return run(
        call,
        "RotaryEmbedding",
        inputs,
        interleaved=is_interleaved,
        rotary_embedding_dim=2 * shape[2],
    )


def attention(call: Call, q: Array, k: Array, v: Array, mask: Array | None = None) -> Array:
    is_causal = call.params.flag("causal")
    if is_causal and call.params.integer("past") != 0:
        raise Unsupported("without a cache, its first query sees only the first key")
    if mask is not None:
        mask = np.broadcast_to(mask, (*q.shape[:3], k.shape[2]))
    inputs = [*plain(call, q=q, k=k, v=v), *optional(call, mask=mask)]
    scale, softcap = call.params.number("scale"), call.params.number("softcap")
    return run(call, "Attention", inputs, is_causal=is_causal, scale=scale, softcap=softcap)


def offer(driver: Driver) -> None:
    layers: dict[str, Callable[..., Array]] = {
        "add": pairwise,
        "argmax": argmax,
        "attention": attention,
        "average_pool": pool,
        "conv2d": convolution,
        "depthwise_conv2d": convolution,
        "fully_connected": fully_connected,
        "gelu": gelu,
        "layer_norm": norm,
        "matmul": matmul,
        "matmul_nbits": matmul_nbits,
        "max_pool": pool,
        "multiply": pairwise,
        "prelu": prelu,
        "resize": resize,
        "rms_norm": norm,
        "rope": rope,
        "softmax": softmax,
    }
    for op, function in layers.items():
        driver.kernel("onnxruntime", op)(function)
    driver.kernel("onnxruntime_int8", "matmul_nbits")(matmul_nbits)
