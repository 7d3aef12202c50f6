"""Whether the drift matters: folders of samples, decisions, texts, and limits on them."""

import numpy as np
import onnx
import pytest
from models import FLOAT, decoder, model, node, normal
from onnx import TensorProto

# It moves the first score of a row by a hundredth of the last.
TILTED = "a + (a[..., -1:] / 100) * (np.arange(a.shape[-1]) == 0)"
SCORES = {"x": (FLOAT, ["batch", 3])}


def folder(suite, traced, rows):
    onnx.save(traced, suite.root / "model.onnx")
    (suite.root / "samples").mkdir()
    for number, row in enumerate(rows):
        np.savez(suite.root / f"samples/{number}.npz", x=np.float32([row]))
    return ["trace", "model.onnx", "--input", "samples"]


def classifier(suite, rows):
    traced = model([node("Abs", "x", "logits")], SCORES)
    return [*folder(suite, traced, rows), *suite.add_altered(TILTED)]


def test_every_sample_is_compared_and_the_one_whose_class_changes_is_traced(suite):
    args = classifier(suite, [[1, 2, 0], [2, 2.001, 1], [900, 1, 100], [5, 1, 2]])
    (suite.root / "samples/._0.npz").write_text("from a Mac")
    trace = suite.json(0, *args)
    survey = trace["survey"]
    assert (trace["samples"], survey["differing"], survey["traced"]) == (4, 3, "samples/1.npz")
    assert survey["decisions"] == {"output": "logits_out", "made": 4, "changed": 1, "samples": 1}
    (spread,) = survey["spreads"]
    assert [spread[key] for key in ("smallest", "median", "largest")] == pytest.approx(
        [0, 0.015, 1], abs=1e-5
    )
    # The traced sample is within this limit, and another is not.
    assert "more than 0.5, in samples/2.npz" in suite.run(1, *args, "--max-difference", 0.5)
    assert "more than 20% of the decisions" in suite.run(1, *args, "--max-changed", 0.2)
    suite.run(0, *args, "--max-changed", 0.25, "--max-difference", "logits_out=1")

    suite.run(0, "report", "--html", "report.html")
    np.savez(suite.root / "samples/new.npz", x=normal(1, 3))
    suite.start("report", "--html", "report.html").communicate()
    assert "samples has changed" in (suite.root / "report.html").read_text()


def test_each_output_has_its_own_limit_and_a_wrong_name_is_an_error(suite):
    nodes = [node("Abs", "x", "small"), node("Exp", "x", "large")]
    args = folder(suite, model(nodes, SCORES, None, ["small_out", "large_out"]), [[1, 2, 5]])
    args += suite.add_altered(TILTED)
    both = ["--max-difference", 0.1, "--max-difference"]
    assert "the other outputs" in suite.run(0, *args, *both, "large_out=2")
    assert "FAILED: large_out" in suite.run(1, *args, *both, "small_out=2")
    assert "no limit was set for 1" in suite.run(0, *args, "--max-difference", "small_out=0.1")
    assert "`large_out`" in suite.run(2, *args, *both, "larg_out=2")
    assert "two limits" in suite.run(2, *args, *both, 2)


def test_a_sample_without_numbers_or_with_another_label_fails_though_it_is_not_traced(suite):
    args = folder(suite, model([node("Sqrt", "x", "y")], SCORES), [[9, 1, 4], [-1, -1, -1]])
    args += suite.add_altered(TILTED)
    assert "no finite number" in suite.run(1, *args, "--max-difference", 1)

    nodes = [
        node("Abs", "x", "size"),
        node("ArgMax", "size_out", "best", axis=1),
        node("Cast", "best_out", "float", to=FLOAT),
        node("Concat", "size_out float_out", "embedding", axis=1),
    ]
    onnx.save(model(nodes, SCORES), suite.root / "model.onnx")
    np.savez(suite.root / "samples/0.npz", x=np.float32([[0.25, 0, 0]]))
    np.savez(suite.root / "samples/1.npz", x=np.float32([[0, 0.5, 0.125]]))
    np.savez(suite.root / "samples/2.npz", x=np.float32([[50.5, 0, 0]]))
    suite.add_altered("np.where(a == 1, 2, np.where(a > 9, a + 3, a))")
    screen = suite.run(1, *args, "--max-difference", 5)
    assert "the worst is samples/2.npz" in screen
    assert "other indices or labels" in screen
    assert "name it with --decision" in suite.run(2, *args, "--max-changed", 1)


def test_a_limit_on_decisions_fails_if_none_was_made(suite):
    args = folder(suite, model([node("Sqrt", "x", "logits")], SCORES), [[-1, -1, -1]])
    screen = suite.run(1, *args, *suite.add_variant("twin"), "--max-changed", 1)
    assert "no decision was made" in screen


def test_a_limit_is_suggested_only_if_it_holds_on_the_samples_that_did_not_choose_it(suite):
    args = classifier(suite, [[9, 1, 1 + n / 10] for n in range(8)])
    screen = suite.run(0, *args)
    assert "--max-difference logits_out=0.05 --max-changed 0" in screen
    np.savez(suite.root / "samples/7.npz", x=np.float32([[9, 1, 8]]))
    screen = suite.run(0, *args)
    assert "0.05 would do for those, but fails 1 of the others" in screen
    assert "--max-difference" not in screen


def test_bad_samples_are_named_and_an_empty_folder_is_an_error(suite):
    args = folder(suite, model([node("Abs", "x", "y")], SCORES), [])
    assert "has no samples" in suite.run(2, *args)
    np.savez(suite.root / "samples/good.npz", x=normal(1, 3))
    np.savez(suite.root / "samples/wide.npz", x=normal(1, 4))
    np.savez(suite.root / "samples/empty.npz")
    (suite.root / "samples/cut.npz").write_bytes(b"PK\x03\x04")
    errors = suite.run(2, *args)
    for part in ["wide.npz: this is float32 [1, 4]", "cut.npz: this is trunc", "empty.npz: no val"]:
        assert part in errors
    assert "good" not in errors


def test_a_decoder_gets_its_empty_cache_and_the_step_at_which_the_texts_part_is_found(suite):
    args = suite.write(decoder(), input_ids=np.array([[0, 1]]))
    # Token 4 is read at the fourth step, when the cache grows to five.
    late = "np.roll(a, 1, -1) if a.shape == (1, 1, 8) and a.argmax() == 5 else a"
    trace = suite.json(0, *args, *suite.add_altered(late))
    assert trace["survey"]["texts"] == [
        {"sample": None, "steps": 4, "parting_tokens": [5, 6], "words": None}
    ]
    assert trace["survey"]["traced_step"] == 4
    shapes = {it["name"]: it["shape"] for it in trace["inputs"]}
    assert shapes["past_key_values.0.key"] == [1, 4, 8]
    assert shapes["attention_mask"] == [1, 5]
    screen = suite.run(0, *args, "--profile", "x86_64", "--profile", "altered", "--steps", 3)
    assert "the same for 3 steps" in screen


def test_a_sample_is_compared_with_itself_in_a_batch(suite):
    nodes = [
        node("Shape", "x", "shape"),
        node("Reshape", "x shape_out", "same"),
        node("DynamicQuantizeMatMul", "same_out w scale", "dense", domain="com.microsoft"),
    ]
    weights = {"w": (normal(3, 4) * 20).astype(np.int8), "scale": np.float32(0.1)}
    args = folder(suite, model(nodes, SCORES, weights), [[0.1, 0.23, 0.37], [9, -5, 1]])
    trace = suite.json(0, *args, "--batch", 2)
    (kind,) = trace["origins"]
    assert (kind["nodes"], kind["agrees_without_batch"]) == (["dense"], True)
    assert kind["verdict"] is kind["unjudged"] is None
    assert trace["survey"]["differing"] == 1

    fixed = model([node("Abs", "x", "y")], {"x": (TensorProto.FLOAT, [1, 3])})
    onnx.save(fixed, suite.root / "model.onnx")
    assert "first axis is dynamic" in suite.run(2, *args, "--batch", 2)
