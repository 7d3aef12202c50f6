"""What each op should give, and how far from that is a bug. Nothing here uses driftcheck.

A definition gives the real-valued answer, and the error that a careless but sound kernel of the
output's type makes. An output is wrong when it is FAR times that error away.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from protocol import Call
from tensors import FLOATS, STORAGE, Array, Tensor

FAR = 8
# The relative error of a short polynomial, or of a processor's estimate of a reciprocal.
APPROXIMATION = 2.0**-12
# The largest error of gelu's tanh form.
GELU_APPROXIMATION = 4.8e-4
# Rounding in any direction stays within one step, so a code is wrong from twice that.
CODE_ERROR = 2 / FAR

# The real-valued answer, and the error of a sound kernel.
Answer = tuple[Array, Array]


def float_limits(call: Call) -> Any:
    return ml_dtypes.finfo(FLOATS[call.output.dtype])  # type: ignore[no-untyped-call]


def roundoff(call: Call) -> float:
    return float(float_limits(call).eps) / 2


def approximation(call: Call) -> float:
    return max(2 * roundoff(call), APPROXIMATION)


def summed(call: Call, terms: Array) -> Answer:
    """Sums the last axis. The error is that of adding one by one in the output's own type."""
    partial = np.cumsum(terms.astype(np.longdouble), axis=-1)
    total = partial[..., -1]
    roundings = np.sqrt(np.sum(partial**2 + terms**2, axis=-1))
    flushed = terms.shape[-1] * float(float_limits(call).tiny) / FAR
    return total, roundoff(call) * (roundings / 2 + 2 * abs(total)) + flushed


def wide(call: Call, name: str) -> Array:
    return call.inputs[name].values().astype(np.longdouble)


def dot(call: Call) -> Answer:
    return summed(call, (wide(call, "a") * wide(call, "b")).ravel())


def matmul(call: Call) -> Answer:
    return summed(call, wide(call, "a")[:, None, :] * wide(call, "b").T[None, :, :])


def reduce_mean(call: Call) -> Answer:
    x = wide(call, "x")
    axes = sorted(int(axis) % x.ndim for axis in call.numbers("axes"))
    count = math.prod(x.shape[axis] for axis in axes)
    rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*call.output.shape, count)
    total, error = summed(call, rows)
    return total / count, error / count


def row_error(call: Call) -> float:
    """The relative error of a row's total in the output's type, and of an approximation after it."""
    return approximation(call) + roundoff(call) * math.sqrt(call.output.shape[-1]) / 4


def softmax(call: Call) -> Answer:
    x = call.inputs["x"].values()
    below = x.max(axis=-1, keepdims=True) - x
    y = np.exp(-below) / np.exp(-below).sum(axis=-1, keepdims=True)
    return y, y * (row_error(call) + roundoff(call) * np.minimum(below, 100))


def norm(call: Call) -> Answer:
    x = call.inputs["x"].values()
    is_centred = call.op == "layer_norm"
    centred = x - x.mean(axis=-1, keepdims=True) if is_centred else x
    root = np.sqrt(np.mean(centred**2, axis=-1, keepdims=True) + call.number("epsilon"))
    error_of_mean = summed(call, x)[1][..., None] / x.shape[-1] if is_centred else 0
    return centred / root, (row_error(call) * abs(centred) + error_of_mean) / root


def exp(call: Call) -> Answer:
    x = call.inputs["x"].values()
    return np.exp(x), np.exp(x) * (approximation(call) + roundoff(call) * np.minimum(abs(x), 100))


def function(value: Callable[[Array], Array]) -> Callable[[Call], Answer]:
    """Textbook forms of these subtract numbers near 1, so a small result's error is absolute."""

    def answer(call: Call) -> Answer:
        y = value(call.inputs["x"].values())
        return y, approximation(call) * np.maximum(abs(y), 1)

    return answer


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def silu(call: Call) -> Answer:
    x = call.inputs["x"].values()
    return x * sigmoid(x), approximation(call) * abs(x)


def gelu(call: Call) -> Answer:
    x = call.inputs["x"].values()
    y = x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2
    return y, approximation(call) * abs(x) + GELU_APPROXIMATION * np.minimum(abs(x), 1)


def steps(call: Call) -> Array:
    return call.inputs["x"].values() - call.number("x.zero_point")


def codes(call: Call, real: Array) -> Answer:
    ends = np.iinfo(STORAGE[call.output.dtype])
    y = real / call.number("output.scale") + call.number("output.zero_point")
    return np.clip(y, ends.min, ends.max), np.full(y.shape, CODE_ERROR)


def dequantize(call: Call) -> Answer:
    scale = call.number("x.scale")
    size = abs(call.inputs["x"].values()) + abs(call.number("x.zero_point"))
    return steps(call) * scale, 2 * roundoff(call) * size * scale


def fully_connected(call: Call) -> Answer:
    # Each sum is a whole number far below 2^53, so f64 holds it exactly.
    totals = steps(call) @ call.inputs["weights"].values().T + call.inputs["bias"].values()
    return codes(call, totals * call.number("x.scale") * np.array(call.numbers("weights.scale")))


DEFINITIONS: dict[str, Callable[[Call], Answer]] = {
    "sum": lambda call: summed(call, wide(call, "x")),
    "dot": dot,
    "matmul": matmul,
    "reduce_mean": reduce_mean,
    "softmax": softmax,
    "layer_norm": norm,
    "rms_norm": norm,
    "exp": exp,
    "log": function(np.log),
    "tanh": function(np.tanh),
    "erf": function(np.vectorize(math.erf)),
    "sigmoid": function(sigmoid),
    "silu": silu,
    "gelu": gelu,
    "quantize": lambda call: codes(call, call.inputs["x"].values()),
    "dequantize": dequantize,
    "requantize": lambda call: codes(call, steps(call) * call.number("x.scale")),
    "fully_connected": fully_connected,
}


@dataclass(frozen=True)
class Standard:
    """What one call's outputs are held to. An output that is not judged may be infinitely far."""

    exact: Array
    allowed: Array

    @staticmethod
    def of(call: Call) -> "Standard":
        with np.errstate(all="ignore"):
            exact, error = DEFINITIONS[call.op](call)
            allowed, largest = FAR * error, math.inf
            if call.output.dtype in FLOATS:
                limits = float_limits(call)
                # Sound kernels may flush a subnormal result.
                allowed, largest = allowed + float(limits.tiny), float(limits.max)
            return Standard(exact, np.where(abs(exact) + allowed < largest, allowed, np.inf))

    def excess(self, output: Tensor) -> Array:
        """Each output's error, as a share of what is allowed."""
        with np.errstate(all="ignore"):
            share = abs(output.values() - self.exact) / self.allowed
        return np.where(np.isinf(self.allowed), 0, np.where(np.isnan(share), np.inf, share))

    def is_wrong(self, output: Tensor | None) -> bool:
        return output is None or bool(np.any(self.excess(output) > 1))

    def where_met_by(self, output: Tensor) -> "Standard":
        """Leaves out the outputs that are too hard for a sound kernel, such as a sum that overflows."""
        return Standard(self.exact, np.where(self.excess(output) > 1, np.inf, self.allowed))
