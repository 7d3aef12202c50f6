"""What a trace leaves behind: cases, and a tab of the HTML report."""

import re

import models
import onnx
import pytest
from conftest import ARM
from models import normal


def traced_files(suite):
    return {it: it.read_bytes() for it in (suite.root / "cases/traced").rglob("*.*")}


def test_saved_origins_are_small_and_differ_under_run_as_they_did_in_the_model(suite):
    args = [*suite.write(models.scaled_product(), x=normal(8, 64)), *ARM]
    trace = suite.json(0, *args, "--save")
    cases = {it["node"]: it["case"] for it in trace["saved"]}
    assert cases == {"dense": "traced/model::dense", "softmax": "traced/model::softmax"}
    text = (suite.root / "cases/traced/model.toml").read_text()
    assert 'op = "softmax"' in text
    assert "shape = [64, 1]" in text

    suite.run(0, "run", "--profile", "x86_64")
    suite.run(0, "bless", "--check")
    for origin in trace["origins"]:
        failure = suite.run(1, "run", cases[origin["nodes"][0]], "--profile", "aarch64")
        largest = re.search(r"by up to (\S+)", failure)[1]
        assert float(largest) == pytest.approx(origin["own_difference"]["largest"], rel=0.01)

    before = traced_files(suite)
    assert "traced/model::dense" in suite.run(0, *args, "--save", "dense")
    assert traced_files(suite) == before


def test_a_node_is_saved_by_any_name_that_it_covers_and_gets_no_golden_under_ci(suite):
    args = suite.write(models.convolutions(), x=normal(1, 3, 12, 12))
    args += suite.add_variant("unoptimised")
    assert "driftcheck bless traced/" in suite.run(0, *args, "--save", "batch_norm", CI="true")
    assert 'name = "first"' in (suite.root / "cases/traced/model.toml").read_text()
    assert not (suite.root / "golden/traced").exists()


def test_only_an_origin_can_be_saved(suite):
    args = [*suite.write(models.exact(), x=normal(1, 512)), *suite.add_variant("twin")]
    assert "`relu` is no origin" in suite.run(2, *args, "--save", "relu")
    assert "did you mean `relu`" in suite.run(2, *args, "--save", "relv")
    assert not (suite.root / "cases/traced").exists()


def test_the_report_plots_a_trace_until_its_model_changes(suite):
    traced = models.norm_then_quantize()
    traced.graph.node[1].name = "<script>alert(1)</script>"
    suite.run(0, *suite.write(traced, x=normal(128, 256)), *ARM)

    def page():
        suite.run(0, "report", "--html", "report.html")
        return (suite.root / "report.html").read_text()

    html = page()
    assert html.count('<circle class="origin"') == 1
    assert html.count('<path class="amplifier"') == 1
    assert "&lt;script&gt;alert(1)" in html
    assert "<script>alert" not in html

    onnx.save(models.exact(), suite.root / "model.onnx")
    html = page()
    assert "model.onnx has changed" in html
    assert "<circle" not in html
