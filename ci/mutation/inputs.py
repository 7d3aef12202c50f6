"""Ordinary inputs, which owe nothing to driftcheck's cases or generators."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from protocol import Call
from tensors import FLOATS, STORAGE, Array, Layout, Tensor

ORACLE_LENGTHS = (1, 2, 3, 6, 8, 13, 32, 45, 103, 300)
HELD_OUT_LENGTHS = (1, 2, 4, 5, 7, 10, 12, 14, 19, 24, 38, 48, 70, 97, 128, 201, 530)
DEVIATIONS = (1, 0.1, 3)


def as_f32(*values: float) -> str:
    return " ".join(repr(float(np.float32(value))) for value in values)


def float_call(op: str, dtype: str, n: int, deviation: float, random: Generator) -> Call:
    def normal(*shape: int) -> Array:
        return random.normal(deviation * float(random.choice([0, 0, 1, -0.5])), deviation, shape)

    rows = int(random.integers(1, 7))
    params = {}
    inputs = {"x": normal(rows, n)}
    shape: tuple[int, ...] = (rows, n)
    if op == "dot":
        inputs, shape = {"a": normal(n), "b": normal(n)}, ()
    elif op == "matmul":
        shape = (rows, int(random.integers(1, 12)))
        inputs = {"a": normal(rows, n), "b": normal(n, shape[1])}
    elif op == "sum":
        shape = (rows,)
    elif op == "reduce_mean":
        params, shape = {"axes": "1", "keep_dims": "false"}, (rows,)
    elif op in ("layer_norm", "rms_norm"):
        params = {"epsilon": as_f32(random.choice([1e-6, 1e-5, 1e-3]))}
    elif op == "log":
        inputs = {"x": np.exp(np.clip(inputs["x"], -9, 9))}
    elif op == "exp":
        inputs = {"x": np.clip(inputs["x"], -11, 11)}  # f16 overflows beyond that
    tensors = {name: Tensor.of(dtype, values) for name, values in inputs.items()}
    return Call(op, params, tensors, Layout(dtype, shape))


def quantized_call(op: str, dtype: str, n: int, deviation: float, random: Generator) -> Call:
    """The results span the output's codes, and a few saturate."""
    ends = np.iinfo(STORAGE[dtype])
    spread = min(50 * deviation, 80)

    def quantization(name: str, scale: float, middle: int = ends.min + 128) -> dict[str, str]:
        zero_point = middle + random.integers(-30, 31)
        return {f"{name}.scale": as_f32(scale), f"{name}.zero_point": str(zero_point)}

    def any_codes(*shape: int) -> Tensor:
        return Tensor.of(dtype, random.integers(ends.min, ends.max + 1, shape))

    scale = 10 ** random.uniform(-2.5, 0.3)
    if op == "dequantize":
        return Call(op, quantization("x", scale), {"x": any_codes(n)}, Layout("f32", (n,)))
    params = {"output.dtype": dtype, **quantization("output", scale)}
    if op == "quantize":
        x = Tensor.of("f32", random.normal(0, spread * scale, n))
        return Call(op, {**params, "rounding": "half_even"}, {"x": x}, Layout(dtype, (n,)))
    if op == "requantize":
        ratio = 10 ** random.uniform(-3, 0.3)
        params |= quantization("x", scale * ratio, middle=0)
        x = Tensor.of("i32", random.normal(0, spread / ratio, n))
        return Call(op, params, {"x": x}, Layout(dtype, (n,)))
    batch, channels = int(random.integers(1, 5)), int(random.integers(2, 12))
    typical_total = 74 * 74 * np.sqrt(n)
    weight_scales = random.uniform(0.5, 1.5, channels) * spread * scale / (0.05 * typical_total)
    params |= quantization("x", 0.05)
    params |= {"weights.scale": as_f32(*weight_scales), "weights.axis": "0"}
    inputs = {
        "x": any_codes(batch, n),
        "weights": Tensor.of("i8", random.integers(-127, 128, (channels, n))),
        "bias": Tensor.of("i32", random.normal(0, typical_total / 3, channels)),
    }
    return Call(op, params, inputs, Layout(dtype, (batch, channels)))


def draw(op: str, dtype: str, lengths: tuple[int, ...], seed: int) -> Iterator[Call]:
    random = np.random.default_rng(seed)
    make = float_call if dtype in FLOATS else quantized_call
    for n in lengths:
        for deviation in DEVIATIONS:
            yield make(op, dtype, n, deviation, random)


def oracle_calls(op: str, dtype: str) -> list[Call]:
    return list(draw(op, dtype, ORACLE_LENGTHS, seed=1))


def held_out_calls(op: str, dtype: str) -> list[Call]:
    return list(draw(op, dtype, HELD_OUT_LENGTHS, seed=2))


def twins(call: Call) -> Iterator[Call]:
    """Calls with the same shapes, parameters and kind of values, in other places and a little smaller."""
    random = np.random.default_rng(3)

    def twin(tensor: Tensor) -> Tensor:
        values = random.permutation(tensor.values().ravel()).reshape(tensor.layout.shape)
        if tensor.layout.dtype in FLOATS:
            values = values * random.uniform(0.75, 1, values.shape)
        return Tensor.of(tensor.layout.dtype, values)

    for _ in range(3):
        yield replace(call, inputs={name: twin(tensor) for name, tensor in call.inputs.items()})
