"""Evaluates some nodes in f64, as the standard that `driftcheck trace` holds both sides to.

ONNX's reference does the standard operators. Those that onnxruntime adds are written out here,
and so are the few that the reference does in f32 or one element at a time.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from driftcheck import Array

NARROW_FLOATS = (onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT)
Operator = Callable[..., Any]
OPERATORS: dict[str, Operator] = {}


def operator(*names: str) -> Callable[[Operator], Operator]:
    """Inputs are passed by position, and attributes by name."""

    def register(function: Operator) -> Operator:
        OPERATORS.update(dict.fromkeys(names, function))
        return function

    return register


def total(*terms: Any) -> Any:
    return sum(term for term in terms if term is not None)


@operator("Erf")
def erf(x: Array) -> Any:
    return np.vectorize(math.erf, otypes=[np.float64])(x)


@operator("Gelu", "BiasGelu")
def gelu(x: Array, bias: Any = None, approximate: bytes = b"none") -> Any:
    x = total(x, bias)
    if approximate == b"tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + erf(x / math.sqrt(2)))


@operator("FastGelu")
def fast_gelu(x: Array, bias: Any = None) -> Any:
    return gelu(x, bias, b"tanh")


@operator("QuickGelu")
def quick_gelu(x: Array, alpha: float = 1.702) -> Any:
    return x / (1 + np.exp(-alpha * x))


@operator("FusedMatMul")
def fused_product(a: Array, b: Array, alpha: float = 1, **flags: int) -> Any:
    def arranged(x: Array, name: str) -> Array:
        if flags.get(f"transBatch{name}"):
            x = np.moveaxis(x, 0, -2)
        return x.swapaxes(-1, -2) if flags.get(f"trans{name}") and x.ndim > 1 else x

    return alpha * (arranged(a, "A") @ arranged(b, "B"))


@operator("SimplifiedLayerNormalization", "RMSNormalization")
def rms_norm(x: Array, scale: Array, axis: int = -1, epsilon: float = 1e-5, **_: Any) -> Any:
    axes = tuple(range(axis % x.ndim, x.ndim))
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + epsilon) * scale


@operator("SkipSimplifiedLayerNormalization")
def skip_rms_norm(x: Array, skip: Array, scale: Array, bias: Any = None, **more: Any) -> Any:
    x = total(x, skip, bias)
    return rms_norm(x, scale, **more), None, None, x


@operator("SkipLayerNormalization")
def skip_norm(
    x: Array, skip: Array, scale: Array, shift: Any = None, bias: Any = None, **more: Any
) -> Any:
    x = total(x, skip, bias)
    return total(rms_norm(x - x.mean(-1, keepdims=True), scale, **more), shift), None, None, x


@operator("ConvTranspose")
def transposed_convolution(x: Array, weights: Array, bias: Any = None, **given: Any) -> Any:
    if given.get("auto_pad", b"NOTSET") != b"NOTSET" or "output_shape" in given:
        raise NotImplementedError("a ConvTranspose whose padding is left to the runtime")
    rank, groups, taps = x.ndim - 2, given.get("group", 1), weights.shape[2:]
    strides, dilations = (np.array(given.get(key, [1] * rank)) for key in ("strides", "dilations"))
    before, after = np.reshape(given.get("pads", [0] * 2 * rank), (2, rank))
    spans = strides * (np.array(x.shape[2:]) - 1) + 1
    size = spans + dilations * (np.array(taps) - 1) + given.get("output_padding", 0)
    y = np.zeros((len(x), groups * weights.shape[1], *size))
    grouped = x.reshape(len(x), groups, len(weights) // groups, -1)
    for tap in np.ndindex(*taps):
        filters = weights[(..., *tap)].reshape(groups, -1, weights.shape[1]).swapaxes(1, 2)
        reached: Any = (..., *map(slice, dilations * tap, dilations * tap + spans, strides))
        y[reached] += (filters @ grouped).reshape(len(x), -1, *x.shape[2:])
    inside: Any = (..., *map(slice, before, size - after))
    y = y[inside]
    return y if bias is None else y + bias.reshape(-1, *[1] * rank)


def padded(inputs: tuple[Any, ...], count: int) -> list[Any]:
    """A node may leave out its last inputs."""
    return [*inputs, *[None] * (count - len(inputs))]


def in_heads(x: Array, heads: int) -> Array:
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def attend(q: Array, k: Array, v: Array, added: Any, scale: float, softcap: float = 0) -> Any:
    """Takes `[batch, heads, tokens, size]`, and gives `[batch, tokens, heads * size]`."""
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) * (scale or 1 / math.sqrt(q.shape[3]))
    scores = (softcap * np.tanh(scores / softcap) if softcap else scores) + added
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    y = powers / powers.sum(-1, keepdims=True) @ v
    return y.swapaxes(1, 2).reshape(len(y), y.shape[2], -1)


def rotated(x: Array, cos: Array, sin: Array, is_interleaved: int) -> Array:
    pairs, y = cos.shape[-1], x.copy()
    first = (..., np.arange(pairs) * (2 if is_interleaved else 1))
    second = (..., first[1] + (1 if is_interleaved else pairs))
    y[first], y[second] = x[first] * cos - x[second] * sin, x[second] * cos + x[first] * sin
    return y


@operator("GroupQueryAttention")
def grouped_attention(*inputs: Any, num_heads: int, kv_num_heads: int, **given: Any) -> Any:
    q, k, v, past_k, past_v, last_keys, _, cos, sin, *rest = padded(inputs, 9)
    if any(tensor is not None for tensor in rest) or given.get("smooth_softmax", 0) > 0:
        raise NotImplementedError("a GroupQueryAttention with positions, a bias or a sink")
    if k is None:
        packed = in_heads(q, num_heads + 2 * kv_num_heads)
        q, k, v = np.split(packed, [num_heads, num_heads + kv_num_heads], 1)
    q, k, v = in_heads(q, num_heads), in_heads(k, kv_num_heads), in_heads(v, kv_num_heads)
    if not given.get("causal", 1):
        raise NotImplementedError("a GroupQueryAttention that is not causal")
    if np.ptp(last_keys) > 0:
        raise NotImplementedError("a GroupQueryAttention over texts of several lengths")
    past = max(int(last_keys.max()) + 1 - q.shape[2], 0)
    positions = np.arange(past, past + q.shape[2])
    if given.get("do_rotary"):
        is_interleaved = given.get("rotary_interleaved", 0)
        q, k = (rotated(x, cos[positions], sin[positions], is_interleaved) for x in (q, k))
    if past:
        k, v = (np.concatenate([old[:, :, :past], x], 2) for old, x in [(past_k, k), (past_v, v)])
    age, window = positions[:, None] - np.arange(k.shape[2]), given.get("local_window_size", -1)
    added = np.where((age >= 0) & ((age < window) | (window < 0)), 0, -np.inf)
    return attend(q, k, v, added, given.get("scale", 0), given.get("softcap", 0)), k, v


@operator("MultiHeadAttention")
def multi_head_attention(*inputs: Any, num_heads: int, **given: Any) -> Any:
    q, k, v, bias, mask, added, past_k, past_v = padded(inputs, 8)[:8]
    if bias is not None:
        parts = np.split(bias, [q.shape[2], 2 * q.shape[2]])
        q, k, v = (x + part if x.ndim == 3 else x for x, part in zip((q, k, v), parts, strict=True))
    q, k, v = (in_heads(x, num_heads) for x in (q, k, v))
    if past_k is not None:
        k, v = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)
    queries, keys = q.shape[2], np.arange(k.shape[2])
    added = total(added, 0)
    if mask is not None:
        counts = keys < mask[:, None] if mask.ndim == 1 else mask > 0
        counts = counts.reshape(len(q), 1, -1, len(keys))
        added = added + np.where(counts, 0, given.get("mask_filter_value", -1e4))
    if given.get("unidirectional"):
        added = added + np.where(keys <= keys[-queries:, None], 0, -np.inf)
    return attend(q, k, v, added, given.get("scale", 0)), k, v


def projected_attention(*inputs: Any, **given: Any) -> Any:
    x, weights, bias, mask, past, added = padded(inputs, 6)[:6]
    if past is not None or given.get("do_rotary"):
        raise NotImplementedError("an Attention with a cache or with rotary embeddings")
    sizes = given.get("qkv_hidden_sizes")
    q, k, v = np.split(total(x @ weights, bias), np.cumsum(sizes[:2]) if sizes else 3, 2)
    return multi_head_attention(q, k, v, None, mask, added, **given)[0]


def widened(value: Any) -> Any:
    is_float = isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f"
    return np.asarray(value, np.float64) if is_float else value


def unfused(node: onnx.NodeProto, attributes: dict[str, Any]) -> list[onnx.NodeProto]:
    """A FusedConv or a FusedGemm, as the standard operators that it stands for."""
    make, activation = onnx.helper.make_node, attributes.pop("activation", b"Identity").decode()
    params = [attributes.pop(f"activation_{name}", None) for name in ("alpha", "beta")]
    params = attributes.pop("activation_params", params)
    if activation not in ("Identity", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid"):
        raise NotImplementedError(f"a {node.op_type} with {activation}")
    given = {k: v for k, v in zip(("alpha", "beta"), params, strict=False) if v is not None}
    op, y = node.op_type.removeprefix("Fused"), node.output[0]
    addends = [name for name in node.input[3:] if name]
    return [
        make(op, node.input[:3], [y], **attributes),
        make("Sum", [y, *addends], [f"{y}/sum"]),
        make(activation, [f"{y}/sum"], [y], **given),
    ]


def run_node(node: onnx.NodeProto, values: dict[str, Any], opsets: dict[str, int]) -> None:
    attributes = {it.name: onnx.helper.get_attribute_value(it) for it in node.attribute}
    is_standard = node.domain in ("", "ai.onnx")
    function = (
        OPERATORS.get(node.op_type) if is_standard or node.domain == "com.microsoft" else None
    )
    if node.op_type == "Attention" and not is_standard:
        function = projected_attention
    if node.op_type in ("FusedConv", "FusedGemm"):
        for part in unfused(node, attributes):
            run_node(part, values, opsets)
        return
    results: Any
    if node.op_type == "Cast" and attributes["to"] in NARROW_FLOATS:
        results = [np.asarray(values[node.input[0]], np.float64)]
    elif function:
        results = function(*(values.get(name) for name in node.input), **attributes)
        results = results if isinstance(results, tuple) else [results]
    elif is_standard:
        results = ReferenceEvaluator(node, opsets=opsets).run(None, values)
    else:
        raise NotImplementedError(f"{node.domain}'s {node.op_type}")
    named = zip(node.output, results, strict=False)
    values.update({name: widened(value) for name, value in named if name and value is not None})


def evaluate(file: str, inputs: dict[str, Array], outputs: list[str]) -> list[Array]:
    model = onnx.load(file)
    values = {it.name: onnx.numpy_helper.to_array(it) for it in model.graph.initializer}
    for declared in model.graph.input:
        if declared.name in inputs:
            is_boolean = declared.type.tensor_type.elem_type == onnx.TensorProto.BOOL
            array = inputs[declared.name]
            values[declared.name] = array.view(np.bool_) if is_boolean else array
    values = {name: widened(value) for name, value in values.items()}
    opsets = {it.domain: it.version for it in model.opset_import}
    with np.errstate(all="ignore"):
        for node in model.graph.node:
            run_node(node, values, opsets)
    return [np.array(values[name], order="C") for name in outputs]
