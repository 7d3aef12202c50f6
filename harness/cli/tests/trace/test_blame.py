"""Which node is to blame, which side is wrong, and what to change."""

import models
import numpy as np
import onnx
import pytest
from conftest import Suite
from models import declared, model, node, normal, side_by_side
from onnx import TensorProto

MICROSOFT = "com.microsoft"


def influences(trace):
    return {it["name"]: it["influence"] for it in trace["nodes"] if it["influence"] is not None}


def against(suite, first, second, **inputs):
    onnx.save(second, suite.root / "other.onnx")
    return [*suite.write(first, **inputs), "--against", "other.onnx"]


def shifted_branches(shifts, gains):
    """Branch N adds `shifts[N]`, and is then multiplied by `gains[N]`."""
    nodes, constants = [], {}
    for n, (shift, gain) in enumerate(zip(shifts, gains, strict=True)):
        constants |= {f"s{n}": np.float32(n + 1 + shift), f"g{n}": np.float32(gain)}
        nodes += [node("Add", f"x s{n}", f"n{n}"), node("Mul", f"n{n}_out g{n}", f"m{n}")]
    nodes.append(node("Sum", " ".join(f"m{n}_out" for n in range(len(gains))), "y"))
    return model(nodes, {"x": (TensorProto.FLOAT, [8])}, constants)


def test_origins_are_ranked_by_their_influence_and_not_by_their_size(suite):
    gains = [2**-10, 24, 8]
    first, second = shifted_branches([0] * 3, gains), shifted_branches([64, 0.25, 0.25], gains)
    args = against(suite, first, second, x=np.arange(8, dtype=np.float32))
    trace = suite.json(0, *args)
    total = 2**-4 + 8
    assert influences(trace) == pytest.approx(
        {"n0": 2**-4 / total, "n1": 6 / total, "n2": 2 / total}
    )
    assert [sorted(kind["nodes"]) for kind in trace["origins"]] == [["n1", "n2"], ["n0"]]
    assert trace["origins"][0]["verdict"]["nearer"] == "other.onnx"
    screen = suite.run(0, *args)
    assert "blame   n1 (Add), influence 0.744" in screen
    assert "Confirmed: the two models have other values" in screen


def test_the_one_node_that_matters_is_found_among_many_without_measuring_each(suite):
    gains = [64 if n == 27 else 2**-8 for n in range(40)]
    first, second = shifted_branches([0] * 40, gains), shifted_branches([0.25] * 40, gains)
    measured = influences(suite.json(0, *against(suite, first, second, x=normal(8))))
    assert max(measured, key=measured.get) == "n27"
    assert measured["n27"] == pytest.approx(1, abs=0.01)
    assert len(measured) < 10


def test_a_model_to_compare_with_must_take_and_give_the_same(suite):
    x = {"x": normal(2)}
    first = model([node("Abs", "x", "y")], declared(x))
    other = model([node("Abs", "x", "z")], declared(x))
    assert "lacks the output `y_out`" in suite.run(2, *against(suite, first, other, **x))
    other = model([node("Abs", "w", "y")], declared({"w": normal(2)}))
    assert "this takes `w`" in suite.run(2, *against(suite, first, other, **x))


def test_any_operator_is_judged_by_an_evaluation_in_f64(suite):
    shapes = {"x": (1, 6, 48), "key": (1, 6, 16), "image": (1, 4, 5, 6), "flat": (9, 24)}
    inputs = {name: normal(*shape, seed=len(name)) for name, shape in shapes.items()}
    inputs["wide"] = normal(40).astype(float)
    angles = normal(8, 8)
    constants = {
        "row": normal(48),
        "qkv": normal(48, 144) / 7,
        "qkv_bias": normal(144),
        "filters": normal(4, 3, 3, 2),
        "last": np.int32([5]),
        "length": np.int32(6),
        "cos": np.cos(angles),
        "sin": np.sin(angles),
        "mask": np.int32([[1, 1, 1, 1, 0, 0]]),
    }
    heads = {"num_heads": 3, "domain": MICROSOFT}
    grouped = onnx.helper.make_node(
        "GroupQueryAttention",
        ["x", "key", "key", "", "", "last", "length", "cos", "sin"],
        ["grouped_out", "keys", "values"],
        "grouped",
        kv_num_heads=1,
        do_rotary=1,
        **heads,
    )
    spread = {"strides": [2, 1], "pads": [1, 0, 0, 1], "dilations": [1, 2], "group": 2}
    judged = [
        node("Softplus", "x", "softplus"),
        node("BiasGelu", "x row", "gelu", domain=MICROSOFT),
        node("FusedMatMul", "flat flat", "scaled", alpha=0.3, transB=1, domain=MICROSOFT),
        node("ConvTranspose", "image filters", "transposed", **spread),
        node("Attention", "x qkv qkv_bias mask", "attention", **heads),
        node("MultiHeadAttention", "x x x qkv_bias", "heads", unidirectional=1, **heads),
        grouped,
    ]
    others = [node("Neg", "wide", "in_f64")]
    args = suite.write(side_by_side(judged + others, inputs, constants), **inputs)
    trace = suite.json(0, *args, *suite.add_altered("a * 1.01 if a.shape != (1, 1, 6, 16) else a"))
    kinds = {kind["nodes"][0]: kind for kind in trace["origins"]}
    for each in judged:
        verdict = kinds[each.name]["verdict"]
        assert verdict, kinds[each.name]["unjudged"]
        assert verdict["nearer"] == "x86_64"
        assert verdict["mean_errors"][0] < 1e-6 < verdict["mean_errors"][1], each.name
    assert kinds["in_f64"]["unjudged"] == "already_in_f64"


def test_an_operator_without_a_reference_says_so_and_a_doubtful_reference_is_not_trusted(suite):
    inputs = {"codes": np.arange(90, dtype=np.uint8)}
    sigmoid = node("QLinearSigmoid", "codes step zero step zero", "y", domain=MICROSOFT)
    constants = {"step": np.float32(0.01), "zero": np.uint8(0)}
    args = suite.write(side_by_side([sigmoid], inputs, constants), **inputs)
    screen = suite.run(0, *args, *suite.add_altered("a + 1"))
    assert "Not judged: there is no reference for com.microsoft's QLinearSigmoid" in screen

    with open(suite.root / "onnxruntime_exact.py", "a") as file:
        file.write("OPERATORS['Softplus'] = np.cos\n")
    args = suite.write(side_by_side([node("Softplus", "x", "y")], {"x": normal(9)}), x=normal(9))
    assert "far from both sides" in suite.run(0, *args, *suite.add_altered("nudged(a)"))


def test_fused_norms_and_attention_are_restated_as_our_ops(suite):
    inputs = {"x": normal(2, 7, 24), "skip": normal(2, 7, 24, seed=1), "k": normal(2, 9, 8)}
    nodes = [
        node("SkipLayerNormalization", "x skip row shift bias", "norm", domain=MICROSOFT),
        node("SkipSimplifiedLayerNormalization", "x skip row", "rms", domain=MICROSOFT),
        node("Attention", "x k k", "attention", q_num_heads=3, kv_num_heads=1, is_causal=1),
    ]
    rows = {name: normal(24, seed=len(name)) for name in ("row", "shift", "bias")}
    traced = side_by_side(nodes, inputs, rows)
    traced.opset_import[0].version = 23
    trace = suite.json(0, *suite.write(traced, **inputs), *suite.add_altered("a * 1.01"))
    parts = {kind["nodes"][0]: kind["parts"][0] for kind in trace["origins"]}
    ops = {name: part["op"] for name, part in parts.items()}
    assert ops == {"norm": "layer_norm", "rms": "rms_norm", "attention": "attention"}
    for part in parts.values():
        x86, altered = part["profiles"]
        assert x86["mean_error"] < 1e-6 < altered["mean_error"]
        assert x86["is_within_any_order"]
        assert not altered["is_within_any_order"]


def test_low_bit_products_get_their_causes_and_their_remedies(suite):
    args = suite.write(models.low_bit_product(), x=normal(4, 256))
    trace = suite.json(0, *args, *suite.add_a76(), "--remedies")
    x86, arm = (it["cause"]["behaves_as"] for it in trace["origins"][0]["parts"][0]["profiles"])
    assert x86 == '["int8_blocks(block=32)"]'
    assert arm == '["int8_rows", "scales_through(type=bf16, toward=zero)"]'
    as_it_is, *remedies = trace["remedies"]
    left = {it["setting"].get("key") or it["setting"].get("name"): it for it in remedies}
    for name in ("mlas.disable_kleidiai", "accuracy_level"):
        assert left[name]["remaining"]["largest"] < as_it_is["remaining"]["largest"] / 1000
        assert left[name]["seconds"][0] > 0
        assert left[name]["seconds"][1] is None

    with open(suite.root / "arch-configs/common.toml", "a") as file:
        file.write("runtime.mlas.disable_kleidiai = true\n")
    screen = suite.run(0, *args, *suite.add_a76(), "--max-difference", 1e-5)
    # Both now round alike, so that cannot be the cause of what is left.
    assert "Fits" not in screen


def test_an_f16_graph_is_seen_through_its_casts_and_its_guilty_nodes_are_widened(suite):
    x = normal(1, 8, 64).astype(np.float16)
    args = suite.write(models.dense_in_f16(), x=x)
    trace = suite.json(0, *args, *suite.add_a76(), "--remedies")
    product = trace["origins"][0]
    assert (product["ops"], product["types"]) == ([["Gemm"], ["Gemm"]], ["f32", "f16"])
    assert "running sum in f16" in product["parts"][0]["profiles"][1]["cause"]["in_words"]
    assert product["verdict"]["nearer"] == "x86_64"
    assert not any("Reshape" in kind["ops"][0] for kind in trace["origins"])
    as_it_is, *remedies = trace["remedies"]
    guilty = {"kind": "widen", "nodes": ["product", "bias"], "to": "f32"}
    (widened,) = [it for it in remedies if it["setting"] == guilty]
    assert widened["remaining"]["largest"] < as_it_is["remaining"]["largest"] / 3


def test_a_dynamic_quantizer_is_compared_with_its_float_original_and_taken_out(suite):
    x, codes = normal(4, 64), (normal(64, 8, seed=1) * 30).astype(np.int8)
    inputs = declared({"x": x})
    nodes = [
        onnx.helper.make_node("DynamicQuantizeLinear", ["x"], ["codes", "step", "zero"], "codes"),
        node("MatMulInteger", "codes w zero w_zero", "product"),
        node("Cast", "product_out", "sums", to=TensorProto.FLOAT),
        node("Mul", "step w_step", "steps"),
        node("Mul", "sums_out steps_out", "y"),
    ]
    quantized = model(nodes, inputs, {"w": codes, "w_zero": np.int8(3), "w_step": np.float32(0.5)})
    original = model([node("MatMul", "x w", "y")], inputs, {"w": (np.float32(codes) - 3) / 2})
    screen = suite.run(0, *against(suite, quantized, original, x=x), "--remedies")
    assert "Fits: they run other kernels" in screen
    assert "other.onnx is nearer an evaluation in f64" in screen
    assert "\nfloat activations in 1 product: " in screen


def test_an_option_that_cannot_be_set_is_an_error(suite):
    args = [*suite.write(models.exact(), x=normal(1, 512)), *suite.add_variant("earlier")]
    suite.run(0, *args)
    assert "the driver lacks model.configure" in suite.run(2, *args, "--remedies")
    with open(suite.root / "arch-configs/common.toml", "a") as file:
        file.write('runtime = { graph_optimisation_level = "basic" }\n')
    assert "no option `graph_optimisation_level`" in suite.run(2, *args)


def test_outside_a_suite_everything_is_kept_in_the_cache(built, tmp_path):
    version = Suite(built).run(0, "--version").split()[1]
    installed = tmp_path / f"cache/driftcheck/onnx-{version}/target"
    installed.mkdir(parents=True)
    (installed / "x86_64").symlink_to(built / "target/x86_64")
    (installed / "aarch64-a76").symlink_to(built / "target/aarch64")
    (tmp_path / "work/cases").mkdir(parents=True)
    anywhere, cache = Suite(tmp_path / "work"), {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    onnx.save(models.scaled_product(), anywhere.root / "model.onnx")

    screen = anywhere.run(0, "trace", "model.onnx", **cache)
    for part in ["x86_64 against aarch64-a76", f"kept in {installed.parent}", "not its speed"]:
        assert part in screen
    assert sorted(it.name for it in anywhere.root.iterdir()) == ["cases", "model.onnx"]
    report = screen.split("`")[1].split()[1:]
    anywhere.run(0, *report)
    assert "model.onnx" in (anywhere.root / "report.html").read_text()
    assert "needs a suite" in anywhere.run(2, "trace", "model.onnx", "--save", **cache)
