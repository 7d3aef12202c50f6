"""What a trace finds, on the real onnxruntime."""

import models
import numpy as np
import pytest
from conftest import ARM
from models import FLOAT, model, node, normal
from onnx import TensorProto, helper


def roles(trace):
    return {it["name"]: it["roles"] for it in trace["nodes"]}


def test_a_model_without_drift_has_no_roles_and_passes_a_limit_of_zero(suite):
    args = suite.write(models.exact(), x=normal(3, 512))
    trace = suite.json(0, *args, "--max-difference", 0, "--save")
    assert [it["name"] for it in trace["profiles"]] == ["x86_64", "aarch64"]
    assert roles(trace) == {"add": [], "relu": []}
    assert trace["outputs"][0]["difference"]["elements"] == 3 * 512
    assert trace["origins"] == trace["unfaithful"] == trace["saved"] == []


def test_the_origin_the_amplifier_and_the_values_that_cross_a_boundary_are_found(suite):
    args = suite.write(models.norm_then_quantize(), x=normal(128, 256))
    trace = suite.json(0, *args, *ARM)
    assert roles(trace) == {
        "before": [],
        "norm": ["origin"],
        "negate": ["carrier"],
        "quantize": ["carrier", "amplifier"],
        "dequantize": ["carrier"],
    }
    assert trace["outputs"][0]["difference"]["largest"] == 2**-11
    assert trace["origins"][0]["parts"][0]["op"] == "layer_norm"

    crossings = trace["amplifiers"][0]["crossings"]
    assert crossings["count"] == trace["outputs"][0]["difference"]["differing"]
    for crossing in crossings["shown"]:
        unrounded = [float(np.float32(it)) for it in crossing["unrounded"]]
        assert [str(round(it)) for it in unrounded] == crossing["rounded"]
        assert 0 < abs(unrounded[0] - unrounded[1]) < 0.1


def test_the_answer_fits_one_screen_and_a_limit_makes_it_a_gate(suite):
    args = suite.write(models.norm_then_quantize(), x=normal(128, 256))
    screen = suite.run(1, *args, "--max-difference", 4e-4)
    assert len(screen.splitlines()) <= 40
    for part in ["FAILED", "1 LayerNormalization", "nearer the exact", "rounding boundary"]:
        assert part in screen
    assert "passed" in suite.run(0, *args, "--max-difference", 2**-11)


def test_a_fused_multiply_add_is_named(suite):
    trace = suite.json(0, *suite.write(models.scaled_product(), x=normal(8, 64)), *ARM)
    (dense,) = [it for it in trace["origins"] if it["nodes"] == ["dense"]]
    (part,) = dense["parts"]
    x86, arm = part["profiles"]
    assert (part["op"], x86["certainty"], arm["certainty"]) == ("multiply_add", "fits", "fits")
    assert x86["follows_definition"]
    assert arm["cause"]["behaves_as"] == '["fused"]'


@pytest.mark.parametrize("order", [1, -1])
def test_graphs_that_differ_are_compared_by_the_users_names(suite, order):
    args = suite.write(models.convolutions(), x=normal(1, 3, 12, 12))
    first, second = ["x86_64", "aarch64"][::order]
    trace = suite.json(0, *args, "--profile", first, "--profile", second)
    nodes = {it["name"]: it for it in trace["nodes"]}
    assert nodes["first"]["covers"] == ["first", "batch_norm", "relu"]
    assert nodes["second"]["covers"] == ["second", "residual", "last_relu"]
    origins = {name for name, it in roles(trace).items() if "origin" in it}
    assert "second" in origins
    assert origins <= {"first", "second"}
    assert nodes["pool"]["roles"] == ["carrier"]
    assert trace["graph_differences"][0] == {
        "ops": [["Conv (NCHWc)"], ["FusedConv"]][::order],
        "at": ["first", "second"],
    }
    # Both are near the exact sums only if the patches and filters were put together rightly.
    (part,) = trace["origins"][0]["parts"]
    assert all(it["is_within_any_order"] for it in part["profiles"])


def test_the_order_of_a_float_sum_is_named_on_each_profile(suite):
    """Eigen's SSE and NEON code add alike, until they fold the lanes."""
    total = model([node("ReduceSum", "x axes", "sum")], {"x": (FLOAT, [200, 1000])}, {"axes": [-1]})
    args = suite.write(total, x=normal(200, 1000))
    screen = suite.run(0, *args, *suite.add_haswell(), "--profile", "aarch64", "--save")
    lanes = "has 2 accumulators of 4 lanes, and folds the lanes"
    assert f"haswell {lanes} upper half onto lower." in screen
    assert f"aarch64 {lanes} neighbours first." in screen
    # It took many rows to see that, and the case that is saved needs only a few.
    (saved,) = (suite.root / "cases/traced").rglob("*.npy")
    assert np.load(saved).shape == (3, 1000)


def test_the_walk_of_a_convolution_is_named_on_each_profile(suite):
    args = suite.write(models.convolutions(size=8), x=normal(1, 3, 8, 8))
    trace = suite.json(0, *args, *suite.add_haswell(), "--profile", "aarch64")
    (part,) = trace["origins"][0]["parts"]
    x86, arm = (it["cause"]["in_words"] for it in part["profiles"])
    assert "tap by tap for 8 channels at a time, in blocks of 72, onto the added tensor" in x86
    assert "channel by channel" in arm


def test_other_origins_are_named_or_said_to_be_unknown(suite):
    nodes = [
        node("Cast", "large", "cast", to=TensorProto.INT32),
        node("Softplus", "x", "softplus"),
        node("Softmax", "weights", "folded"),
        node("Add", "x folded_out", "add"),
        node("Mine", "x", "call", domain="mine"),
    ]
    inputs = {"large": (FLOAT, [64]), "x": (FLOAT, [64, 64])}
    outputs = ["cast_out", "softplus_out", "add_out", "call_out"]
    traced = model(nodes, inputs, {"weights": normal(64, 64, seed=1)}, outputs)
    body = [node("Softmax", "a", "inner"), node("Neg", "inner_out", "last")]
    function = helper.make_function("mine", "Mine", ["a"], ["last_out"], body, traced.opset_import)
    traced.functions.append(function)
    traced.opset_import.append(helper.make_opsetid("mine", 1))

    trace = suite.json(0, *suite.write(traced, large=normal(64) * 3e9, x=normal(64, 64)), *ARM)
    origins = {it["ops"][0][0]: it for it in trace["origins"]}
    (cast,) = origins["Cast"]["parts"]
    assert (cast["op"], cast["nearer"]) == ("safe_cast", "aarch64")
    assert origins["Add"]["differing_constants"] == ["folded_out"]
    assert origins["Add"]["agrees_on_same_constants"]
    assert origins["Add"]["verdict"] is None
    assert origins["Softmax"]["nodes"][0].startswith("call (")
    assert (origins["Softplus"]["is_made_of_our_ops"], origins["Softplus"]["parts"]) == (False, [])


def test_a_saturating_quantized_convolution_is_named(suite):
    """qemu's Haswell has `pmaddubsw` and no VNNI, whatever the host has."""
    args = suite.write(models.quantized_convolution(), x=np.full((1, 8, 6, 6), 250, np.uint8))
    trace = suite.json(0, *args, *suite.add_haswell(), "--profile", "aarch64")
    (part,) = trace["origins"][0]["parts"]
    assert (part["op"], part["nearer"]) == ("fully_connected", "aarch64")
    assert "saturating_pairs" in part["profiles"][0]["cause"]["behaves_as"]
    assert part["profiles"][1]["follows_definition"]


def test_control_flow_is_one_node_and_sequences_pass_through(suite):
    args = suite.write(models.branches(), x=normal(4, 512), skip=np.array(False))
    trace = suite.json(0, *args, *ARM, "--save")
    found = roles(trace)
    assert "inner" not in found
    assert (found["relu"], found["choose"], found["join"]) == ([], ["origin"], ["carrier"])
    assert "failed 1" in suite.run(1, "run", trace["saved"][0]["case"])


def test_a_trace_that_changes_the_outputs_says_so(suite):
    args = suite.write(models.convolutions(), x=normal(1, 3, 12, 12))
    screen = suite.run(0, *args, *suite.add_variant("unfaithful"))
    assert "on unfaithful, tracing changed flatten_out" in screen
    assert "did not change" in suite.run(0, *args, *suite.add_variant("twin"))


def test_random_nodes_draw_the_same_numbers_on_both_profiles(suite):
    nodes = [
        node("RandomUniformLike", "x", "noise"),
        node("Dropout", "noise_out half training", "drop"),
        node("Add", "x drop_out", "add"),
    ]
    constants = {"half": np.float32(0.5), "training": np.bool_(True)}
    args = suite.write(model(nodes, {"x": (FLOAT, [99])}, constants), x=normal(99))
    trace = suite.json(0, *args, *suite.add_variant("twin"), "--max-difference", 0)
    assert (trace["seeded_nodes"], trace["unfaithful"]) == (2, [])


@pytest.mark.parametrize("variant", ["twin", "remote", "earlier"])
def test_tensors_that_do_not_fit_in_one_piece_are_all_compared(suite, variant):
    nodes = [node("Sin", "x", "n0")] + [node("Sin", f"n{n}_out", f"n{n + 1}") for n in range(11)]
    args = suite.write(model(nodes, {"x": (FLOAT, [1 << 21])}), x=normal(1 << 21))
    trace = suite.json(0, *args, *suite.add_variant(variant))
    assert [it["difference"]["elements"] for it in trace["nodes"]] == [1 << 21] * 12
    assert trace["origins"] == trace["unfaithful"] == []


def test_a_limit_is_not_passed_by_an_output_that_was_not_compared(suite):
    text = model([node("Cast", "x", "text", to=8)], {"x": (FLOAT, [2])})
    args = [*suite.write(text, x=normal(2)), *suite.add_variant("twin")]
    screen = suite.run(0, *args)
    assert "text_out was not compared" in screen
    assert "did not change" not in screen
    assert "cannot be checked" in suite.run(2, *args, "--max-difference", 1)


@pytest.mark.parametrize(
    ("variant", "message"),
    [("crashing", "on crashing, the driver failed"), ("modelless", "init --lang onnx")],
)
def test_a_driver_that_cannot_trace_is_an_error(suite, variant, message):
    args = suite.write(models.exact(), x=normal(1, 512))
    assert message in suite.run(2, *args, *suite.add_variant(variant))


def test_two_different_profiles_are_needed(suite):
    args = suite.write(models.exact(), x=normal(1, 512))
    suite.add_variant("twin")
    for profiles in ([], ["--profile", "twin"], ["--profile", "twin"] * 2):
        assert "give --profile twice" in suite.run(2, *args, *profiles)
