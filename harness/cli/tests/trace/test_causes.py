"""What a trace may say of a cause, of the exact answer and of gain."""

import re
import subprocess

import models
import numpy as np
import pytest
from conftest import ARM
from models import declared, model, node, normal, side_by_side
from onnx import TensorProto

MICROSOFT = "com.microsoft"
PLAIN_RUN = """
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
values = session.run(None, dict(np.load("inputs.npz")))
np.savez("outputs.npz", **{output.name: value for output, value in zip(session.get_outputs(), values)})
"""


def codes(low, high, shape, dtype):
    return np.random.default_rng(1).integers(low, high, shape).astype(dtype)


def mean_error(actual, real):
    if actual.dtype.kind == "f":
        return np.abs(actual.astype(float) - real.astype(actual.dtype)).mean()
    limits = np.iinfo(actual.dtype)
    return np.abs(np.ceil(np.abs(actual - real.clip(limits.min, limits.max)) - 0.5)).mean()


def test_errors_are_measured_from_each_operators_real_value(suite):
    inputs = {
        "x": normal(24, 40) * 9,
        "half": normal(24, 40, seed=1).astype(np.float16),
        "a": codes(0, 100, (24, 40), np.uint8),
        "pair": np.uint8([[1, 0], [3, 0], [5, 0], [7, 0]] * 8),
        # In f32 their quotients by 0.1 are ties, which they really are not.
        "near_ties": (np.arange(99, dtype=np.float32) + 0.5) * np.float32(0.1),
    }
    constants = {
        "w": normal(40, 30, seed=2),
        "bias": normal(30, seed=3),
        "gain": normal(40, seed=4).astype(np.float16),
        "b": codes(-60, 60, (40, 30), np.int8),
        "ones": np.ones((2, 3), np.int8),
        "tenth": np.float32(0.1),
        "step": np.float32(0.0371),
        "five": np.float32(5),
        "one": np.float32(1),
        "zero": np.uint8(0),
        "b_zero": np.int8(0),
    }
    nodes = [
        node("Cast", "x", "cast", to=TensorProto.INT32),
        node("Gemm", "x w bias", "gemm"),
        node("LayerNormalization", "half gain gain", "norm"),
        node("QuantizeLinear", "near_ties tenth zero", "quantize"),
        node("QLinearMatMul", "pair tenth zero ones five b_zero one zero", "product"),
        node("MatMulIntegerToFloat", "a b tenth step zero b_zero bias", "scaled", domain=MICROSOFT),
    ]
    args = suite.write(side_by_side(nodes, inputs, constants), **inputs)
    trace = suite.json(0, *args, *suite.add_altered("nudged(a)"))
    subprocess.run(["target/x86_64/python/bin/python", "-c", PLAIN_RUN], cwd=suite.root, check=True)
    outputs = np.load(suite.root / "outputs.npz")

    v = {name: np.float64(value) for name, value in (inputs | constants).items()}
    centred = v["half"] - v["half"].mean(1, keepdims=True)
    normalized = centred / np.sqrt(v["half"].var(1, keepdims=True) + np.float32(1e-5))
    real = {
        "cast": np.trunc(v["x"]),
        "gemm": v["x"] @ v["w"] + v["bias"],
        "norm": normalized * v["gain"] + v["gain"],
        "quantize": v["near_ties"] / v["tenth"],
        "product": v["pair"] @ v["ones"] * v["tenth"] * 5,
        "scaled": v["a"] @ v["b"] * v["tenth"] * v["step"] + v["bias"],
    }
    expected = {name: mean_error(outputs[f"{name}_out"], value) for name, value in real.items()}
    assert expected["cast"] == 0 < min(expected[name] for name in ("quantize", "product", "scaled"))
    told = {kind["nodes"][0]: kind["parts"][0]["profiles"][0] for kind in trace["origins"]}
    assert {name: x86["mean_error"] for name, x86 in told.items()} == pytest.approx(expected, abs=0)


def quantizers(suite, *roundings):
    """Traces one quantizer for each way to round. Returns the second profile's cause by nodes."""
    inputs = {f"x{n}": normal(3000 + n, seed=n) * 20 for n in range(len(roundings))}
    nodes = [node("QuantizeLinear", f"{name} one zero", f"of_{name}") for name in inputs]
    answers = {str(x.size): way(x) for x, way in zip(inputs.values(), roundings, strict=True)}
    np.savez(suite.root / "answers.npz", **answers)
    constants = {"one": np.float32(1), "zero": np.int8(0)}
    args = suite.write(side_by_side(nodes, inputs, constants), **inputs)
    trace = suite.json(0, *args, *suite.add_altered("np.load('answers.npz')[str(a.size)]"))
    told = {}
    for kind in trace["origins"]:
        second = kind["parts"][0]["profiles"][1]
        cause = second["cause"] and second["cause"]["behaves_as"]
        told[" ".join(sorted(kind["nodes"]))] = (second["certainty"], cause)
    return told


def test_a_cause_is_told_only_of_the_nodes_that_it_fits(suite):
    assert quantizers(suite, np.trunc, np.floor, np.trunc) == {
        "of_x0 of_x2": ("fits", '["truncate"]'),
        "of_x1": ("fits", '["floor"]'),
    }


def test_a_cause_must_fit_the_outputs_that_agree_too(suite):
    def all_but_one_truncated(x):
        y = np.trunc(x)
        last = np.flatnonzero(y != np.rint(x))[-1]
        y[last] = np.rint(x[last])
        return y

    assert quantizers(suite, all_but_one_truncated) == {"of_x0": ("unknown", None)}


def test_one_value_many_times_is_too_little_for_a_cause(suite):
    x = np.full(500, 2.75, np.float32)
    constants = {"one": np.float32(1), "zero": np.int8(0)}
    quantizer = side_by_side([node("QuantizeLinear", "x one zero", "q")], {"x": x}, constants)
    screen = suite.run(0, *suite.write(quantizer, x=x), *suite.add_altered("a - 1"))
    assert "Unknown: altered does something that was not identified" in screen


def test_without_a_cause_a_node_that_differs_far_more_is_listed_by_itself(suite):
    inputs = {"x": normal(50), "y": normal(51), "z": normal(52)}
    nodes = [node("Softsign", name, f"of_{name}") for name in inputs]
    args = suite.write(side_by_side(nodes, inputs), **inputs)
    trace = suite.json(0, *args, *suite.add_altered("a * 1.01 if a.size == 51 else nudged(a)"))
    assert [sorted(kind["nodes"]) for kind in trace["origins"]] == [["of_y"], ["of_x", "of_z"]]


def test_a_search_that_fails_at_one_length_is_made_again_at_another(suite):
    inputs = {"x": normal(64, 2000), "y": normal(64, 500)}
    nodes = [node("ReduceSum", f"{name} axes", f"of_{name}") for name in inputs]
    sums = {"x": inputs["x"][:, ::-1].cumsum(1)[:, -1:], "y": inputs["y"].cumsum(1)[:, -1:]}
    np.save(suite.root / "sums.npy", list(sums.values()))
    args = suite.write(side_by_side(nodes, inputs, {"axes": [-1]}), **inputs)
    nearest = "min(np.load('sums.npy'), key=lambda sums: abs(sums - a).max())"
    backwards, forwards = suite.json(0, *args, *suite.add_altered(nearest))["origins"]
    assert backwards["parts"][0]["profiles"][1]["certainty"] == "unknown"
    assert forwards["parts"][0]["profiles"][1]["cause"]["in_words"] == "adds one term after another"


def test_no_fixed_point_or_integer_cause_is_given_to_a_profile_that_computes_in_floats(suite):
    inputs = {
        "x": normal(64, 256),
        "left": codes(0, 256, 4000, np.uint8),
        "right": codes(0, 256, 4001, np.uint8)[1:],
    }
    constants = {
        "w": codes(-127, 128, (256, 256), np.int8),
        "zero": np.int8(0),
        "middle": np.uint8(128),
        **{name: np.float32(scale) for name, scale in [("s", 0.02), ("t", 0.01), ("u", 0.04)]},
    }
    nodes = [
        node("QuantizeLinear", "x s zero", "codes"),
        node("DequantizeLinear", "codes_out s zero", "floats"),
        # With a second reader, x86_64 leaves the product in floats.
        node("Neg", "floats_out", "residual"),
        node("DequantizeLinear", "w t zero", "weights"),
        node("MatMul", "floats_out weights_out", "product"),
        node("QuantizeLinear", "product_out u zero", "result"),
        node("QLinearAdd", "left s middle right t middle u middle", "add", domain=MICROSOFT),
    ]
    traced = model(nodes, declared(inputs), constants, ["residual_out", "result_out", "add_out"])
    trace = suite.json(0, *suite.write(traced, **inputs), *ARM)
    parts = {kind["nodes"][0]: kind["parts"][0] for kind in trace["origins"]}
    x86, arm = parts["product"]["profiles"]
    assert (x86["route"], x86["certainty"], x86["cause"]) == ("dequantized", "unknown", None)
    assert (arm["route"], arm["certainty"]) == ("same_op", "fits")
    # The two differ only at ties.
    x86, arm = parts["add"]["profiles"]
    assert (x86["cause"], x86["inexact"], arm["inexact"]) == (None, 0, 0)
    assert parts["add"]["nearer"] is None


def test_gain_leaves_out_a_nodes_own_difference(suite):
    x = normal(4, 64)
    nodes = [node("Softsign", "x", "first"), node("Concat", "first_out x", "second", axis=0)]
    args = suite.write(model(nodes, declared({"x": x})), x=x)
    trace = suite.json(0, *args, *suite.add_altered("nudged(a) if len(a) == 4 else a * 2"))
    assert [each["roles"] for each in trace["nodes"]] == [["origin"], ["origin"]]
    assert trace["nodes"][1]["difference"]["relative"] == pytest.approx(0.5)


def test_the_counts_add_up_where_several_nodes_are_judged_as_one(suite):
    args = suite.write(models.convolutions(), x=normal(1, 3, 12, 12))
    suite.add_variant("unoptimised")
    args += ["--profile", "unoptimised", "--profile", "x86_64"]
    screen, trace = suite.run(0, *args), suite.json(0, *args)
    counts = re.search(r"(\d+) of (\d+) differ: (\d+) origins?, (\d+) carrier", screen)
    differing, compared, origins, carriers = map(int, counts.groups())
    joined = int(re.search(r"take in (\d+) more", screen)[1])
    assert (differing, compared + joined) == (origins + carriers, len(trace["nodes"]))
    with_role = [each["name"] for each in trace["nodes"] if "origin" in each["roles"]]
    listed = sorted(name for kind in trace["origins"] for name in kind["nodes"])
    assert with_role == listed == ["first", "second"]
    assert origins == 2
