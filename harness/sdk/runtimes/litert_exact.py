"""TFLite's operators on real numbers in f64, to judge which profile is nearer. No kernel takes part."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from litert_pieces import LEFT_OUT, Source, listed

from driftcheck import Array

TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
# By the number of a fused activation.
CLAMPS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}


def grid(tensor: Any) -> tuple[Array, Array] | None:
    """The scales and zero points of a tensor of codes, shaped to broadcast over it."""
    coding = tensor.quantization
    if TYPES[tensor.type].startswith("float") or coding is None or not listed(coding.scale):
        return None
    later_axes = len(listed(tensor.shape)[coding.quantizedDimension + 1 :])
    shape = [-1] + [1] * later_axes if len(coding.scale) > 1 else []
    scales = np.asarray(coding.scale, np.float64)
    return scales.reshape(shape), np.resize(listed(coding.zeroPoint) or 0, scales.shape).reshape(
        shape
    )


def as_reals(tensor: Any, array: Array) -> Array:
    if array.dtype.kind == "f":
        return array.astype(np.float64)
    coding = grid(tensor)
    return np.asarray((array - coding[1]) * coding[0]) if coding else array


def in_steps(tensor: Any, reals: Array) -> Array:
    """Where the values lie among the tensor's codes, if it has any."""
    coding = grid(tensor)
    return np.asarray(reals / coding[0] + coding[1]) if coding else reals


def stored(source: Source, index: int) -> Array:
    if index in source.unpackers:
        return stored(source, source.unpackers[index].inputs[0])
    tensor = source.tensors[index]
    data, shape = source.data_of(tensor), listed(tensor.shape)
    if data is None or tensor.sparsity is not None:
        raise NotImplementedError("state or sparse weights")
    if TYPES[tensor.type] == "int4":
        codes = np.stack([data << 4, data], axis=1).view(np.int8).ravel() >> 4
    else:
        codes = data.view(TYPES[tensor.type])
    return as_reals(tensor, codes[: math.prod(shape)].reshape(shape))


def taps(
    options: Any, x: Array, size: Sequence[int], fill: float
) -> Iterator[tuple[int, int, Array]]:
    """For each tap of a filter: its row, its column, and what it reads for each place of the output."""
    strides = options.strideH, options.strideW
    dilations = getattr(options, "dilationHFactor", 1), getattr(options, "dilationWFactor", 1)
    pads, reads = [], []
    for length, count, stride, dilation in zip(x.shape[1:3], size, strides, dilations, strict=True):
        reach = (count - 1) * dilation + 1
        is_same = options.padding == schema.Padding.SAME
        last = (length - (1 if is_same else reach)) // stride * stride
        overhang = max(last + reach - length, 0)
        pads.append((overhang // 2, overhang - overhang // 2))
        reads.append(
            [slice(tap * dilation, tap * dilation + last + 1, stride) for tap in range(count)]
        )
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    for row, column in np.ndindex(*size):
        yield row, column, padded[:, reads[0][row], reads[1][column]]


def convolve(options: Any, x: Array, weights: Array, bias: Any = 0) -> Any:
    groups = x.shape[3] // weights.shape[3]
    filters = weights.reshape(groups, -1, *weights.shape[1:])
    for row, column, read in taps(options, x, weights.shape[1:3], 0):
        grouped = read.reshape(*read.shape[:3], groups, -1)
        sums = np.einsum("nhwgc,gfc->nhwgf", grouped, filters[:, :, row, column])
        bias = bias + sums.reshape(*read.shape[:3], -1)
    return bias


def convolve_transposed(options: Any, shape: Array, weights: Array, x: Array, bias: Any = 0) -> Any:
    strides = np.array([options.strideH, options.strideW])
    spans = (np.array(x.shape[1:3]) - 1) * strides + 1
    reach = np.maximum(spans + weights.shape[1:3] - 1, shape[1:3])
    sums = np.zeros([len(x), *reach, len(weights)])
    for row, column in np.ndindex(*weights.shape[1:3]):
        rows, columns = (
            slice(row, row + spans[0], strides[0]),
            slice(column, column + spans[1], strides[1]),
        )
        sums[:, rows, columns] += x @ weights[:, row, column].T
    top, left = (reach - shape[1:3]) // 2
    return sums[:, top : top + shape[1], left : left + shape[2]] + bias


def pool(reduce: Callable[..., Array]) -> Callable[..., Array]:
    def pooled(options: Any, x: Array) -> Array:
        size = options.filterHeight, options.filterWidth
        return reduce([read for _, _, read in taps(options, x, size, np.nan)], axis=0)

    return pooled


def resize(options: Any, x: Array, size: Array) -> Array:
    for axis, count in zip((1, 2), size, strict=True):
        length, places = x.shape[axis], np.arange(count)
        step = (length - 1) / (count - 1) if options.alignCorners and count > 1 else length / count
        sources = (places + 0.5) * step - 0.5 if options.halfPixelCenters else places * step
        shares = np.maximum(
            1 - abs(np.clip(sources, 0, length - 1)[:, None] - np.arange(length)), 0
        )
        x = np.moveaxis(np.tensordot(shares, x, (1, axis)), 0, axis)
    return x


def log_softmax(x: Array) -> Any:
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def gelu(options: Any, x: Array) -> Any:
    if options and options.approximate:
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * np.vectorize(math.erfc)(-x / math.sqrt(2))


def fully_connected(options: Any, x: Array, weights: Array, bias: Any = 0) -> Any:
    rows = x if options and options.keepNumDims else x.reshape(-1, weights.shape[1])
    return rows @ weights.T + bias


def batch_matmul(options: Any, a: Array, b: Array) -> Any:
    return (a.swapaxes(-1, -2) if options.adjX else a) @ (b.swapaxes(-1, -2) if options.adjY else b)


# These take no options, but for an activation.
PLAIN: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": np.divide,
    "POW": np.power,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "SQUARED_DIFFERENCE": lambda a, b: (a - b) ** 2,
    "PRELU": lambda x, alpha: np.where(x < 0, x * alpha, x),
    "QUANTIZE": lambda x: x,
    "DEQUANTIZE": lambda x: x,
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "ELU": lambda x: np.where(x < 0, np.expm1(x), x),
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "LOG_SOFTMAX": log_softmax,
    "L2_NORMALIZATION": lambda x: x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-6),
    "PAD": np.pad,
    "TRANSPOSE": np.transpose,
    **{
        name.upper(): getattr(np, name)
        for name in ("abs", "cos", "exp", "log", "sin", "sqrt", "square", "tanh")
    },
}
WITH_OPTIONS: dict[str, Callable[..., Any]] = {
    "CONV_2D": convolve,
    "DEPTHWISE_CONV_2D": lambda options, x, weights, *bias: convolve(
        options, x, weights.swapaxes(0, 3), *bias
    ),
    "TRANSPOSE_CONV": convolve_transposed,
    "FULLY_CONNECTED": fully_connected,
    "BATCH_MATMUL": batch_matmul,
    "AVERAGE_POOL_2D": pool(np.nanmean),
    "MAX_POOL_2D": pool(np.nanmax),
    "RESIZE_BILINEAR": resize,
    "GELU": gelu,
    "SOFTMAX": lambda options, x: np.exp(log_softmax(x * options.beta)),
    "LEAKY_RELU": lambda options, x: np.where(x < 0, x * options.alpha, x),
    "MEAN": lambda options, x, axes: x.mean(tuple(axes.flat), keepdims=options.keepDims),
    "SUM": lambda options, x, axes: x.sum(tuple(axes.flat), keepdims=options.keepDims),
    "CONCATENATION": lambda options, *parts: np.concatenate(parts, options.axis),
    "RESHAPE": lambda options, x, *shape: x.reshape(shape[0] if shape else options.newShape),
}


def evaluate(
    source: Source, positions: Sequence[int], given: Mapping[int, Array]
) -> dict[int, Array]:
    """The real values of the tensors that the operators at `positions` compute."""
    reals = {index: as_reals(source.tensors[index], array) for index, array in given.items()}
    for operator in (source.operators[position] for position in positions):
        name, options = source.name_of(operator), operator.builtinOptions
        clamp = CLAMPS.get(getattr(options, "fusedActivationFunction", 0))
        if name not in PLAIN | WITH_OPTIONS or clamp is None:
            raise NotImplementedError(name)
        indices = [index for index in listed(operator.inputs) if index != LEFT_OUT]
        operands = [reals[index] if index in reals else stored(source, index) for index in indices]
        with np.errstate(all="ignore"):
            result = (
                PLAIN[name](*operands) if name in PLAIN else WITH_OPTIONS[name](options, *operands)
            )
        reals[operator.outputs[0]] = np.asarray(np.clip(result, *clamp), np.float64)
    return reals
