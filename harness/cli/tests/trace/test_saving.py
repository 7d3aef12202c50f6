"""What a trace leaves behind: cases, and a tab of the HTML report."""

import time

import models
import numpy as np
import onnx
import pytest
from conftest import ARM, assert_saved_origins_reproduce
from models import FLOAT, model, node, normal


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

    assert_saved_origins_reproduce(suite, trace, ARM)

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


def doubled_softsign(suite):
    softsign = model([node("Softsign", "x", "soft")], {"x": (FLOAT, [1])})
    suite.add_altered("a * 2")
    profiles = ["--profile", "altered", "--profile", "x86_64"]
    return [*suite.write(softsign, x=normal(1)), *profiles, "--save"]


def test_traces_that_save_at_once_make_one_case(suite):
    args = doubled_softsign(suite)
    for process in [suite.start(*args) for _ in range(3)]:
        assert "traced/model::soft\n" in "".join(process.communicate())
    assert (suite.root / "cases/traced/model.toml").read_text().count("[[case]]") == 1


def test_saving_again_keeps_a_golden_and_says_so_when_it_replaces_a_leftover_one(suite):
    args, golden = doubled_softsign(suite), suite.root / "golden/traced/model.toml"
    assert "  golden" not in suite.run(0, *args)
    before = golden.read_text()
    suite.add_altered("a * 3")
    assert "keeps its golden, though altered's answer has moved" in suite.run(0, *args)
    assert golden.read_text() == before

    (suite.root / "cases/traced/model.toml").unlink()
    np.savez(suite.root / "inputs.npz", x=normal(1, seed=1))
    assert "replaced the golden of an earlier case" in suite.run(0, *args)


@pytest.mark.parametrize("file", ["weights.bin", "library.py"])
def test_a_trace_goes_stale_with_its_weights_or_a_module_that_its_driver_loaded(suite, file):
    (suite.root / "library.py").write_text("")
    args = suite.write(models.exact(), x=normal(1, 512))
    model_file = suite.root / "model.onnx"
    onnx.save(models.exact(), model_file, save_as_external_data=True, location="weights.bin")
    suite.run(0, *args, *suite.add_variant("importing", "import library"))
    assert "stale" not in suite.run(0, "report", "--html", "report.html")

    (suite.root / file).write_bytes(b"#" * 2048)
    assert "1 trace is stale" in suite.run(0, "report", "--html", "report.html")
    assert f"{file} has changed" in (suite.root / "report.html").read_text()


def test_a_trace_that_is_ended_in_the_middle_of_a_run_leaves_no_copy_of_the_model(suite):
    def wait_until(holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    # Like the runtime at work, it does not heed SIGTERM.
    busy = """
import signal, time
def run(self, call, **inputs):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    open("running", "w").close()
    time.sleep(600)
models.Models.run = run
"""
    temporary = suite.root / "temporary"
    temporary.mkdir()
    args = [*suite.write(models.exact(), x=normal(1, 512)), *suite.add_variant("busy", busy)]
    process = suite.start(*args, TMPDIR=str(temporary))
    wait_until((suite.root / "running").exists)
    assert any(temporary.rglob("*.onnx"))
    process.terminate()
    process.communicate()
    wait_until(lambda: not any(temporary.glob("driftcheck-*")))
