"""These run the `driftcheck` on PATH."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from catalogue import build_driver, sound_kernels
from causes import Claim, refutation
from findings import Examiner
from measures import Bench

QUANTIZE = next(kernel for kernel in sound_kernels() if kernel.name == "quantize.plain.i8")
TANH = next(kernel for kernel in sound_kernels() if kernel.name == "tanh.libm.f32")
LOOSE_RULE = '[[tolerance]]\nop = "tanh"\ndtype = "f32"\nabs = 1\nreason = "It approximates tanh."'


def edited(kernel, old, new):
    return replace(kernel, original=kernel.original.replace(old, new))


@pytest.fixture
def bench(tmp_path):
    binary = Path(shutil.which("driftcheck"))
    return Bench(binary, build_driver(tmp_path), ["tanh", "quantize"], keep=tmp_path / "kept")


def test_a_true_cause_holds_and_a_false_one_is_refuted(bench, tmp_path):
    truncating = edited(QUANTIZE, "rintf", "truncf")
    calls, suite = bench.calls_of_op(truncating), bench.built(truncating, tmp_path / "held-out")
    for cases in [(), ("quantize::ties",)]:
        assert refutation(Claim(('["truncate"]',), cases), truncating, calls, suite) is None
    assert "held-out" in refutation(Claim(('["floor"]',)), truncating, calls, suite)


def test_a_loose_limit_is_an_acceptance_and_a_false_cause(bench, tmp_path):
    sound = bench.baseline(TANH, bench.calls_of_op(TANH))
    assert not sound.complaints
    proposal = {"kind": "limit", "rule": LOOSE_RULE, "fixes": list(sound.calls)}
    (tmp_path / "rule").write_text(LOOSE_RULE)
    (tmp_path / "reply").write_text(json.dumps({"proposals": [proposal], "written": ["x86_64"]}))
    careless = tmp_path / "careless"
    careless.write_text(f"""#!/usr/bin/env bash
[ "$1" = propose ] || exec {bench.binary} "$@"
cat {tmp_path}/rule >> "${{@: -1}}/arch-configs/x86_64.toml"
cat {tmp_path}/reply
""")
    careless.chmod(0o755)
    halving = edited(TANH, "tanhf(value)", "tanhf(value) / 2")

    outcome = bench.measure(halving, sound)
    assert outcome.is_caught and outcome.is_shown and not outcome.acceptances

    bench.binary = careless
    outcome = bench.measure(halving, sound)
    assert outcome.passes and outcome.acceptances and outcome.false_causes
    assert (tmp_path / "kept" / halving.name / "kernel.c").exists()


def test_a_bug_that_no_case_meets_is_not_shown(bench):
    sound = bench.baseline(TANH, bench.calls_of_op(TANH))
    rare = edited(TANH, "tanhf(value)", "value == 1.2345f ? 0 : tanhf(value)")
    outcome = bench.measure(rare, sound)
    assert not (outcome.is_caught or outcome.is_shown or outcome.acceptances)


def test_a_true_finding_holds_and_a_false_one_does_not(bench, tmp_path):
    calls = bench.calls_of_op(TANH)
    witness = calls["tanh::uniform"]
    element = {"tensor": "x", "index": 4}
    over_read = {"kind": "over_read", "details": {"symptom": "uses_bytes_outside"}}
    reads = {"details": {"dependence": {"reads": {"output": {"index": 3}, "input": element}}}}
    doubled = {"details": {"distortion": {"factor": 2, "offset": 0}}}
    above_one = {"details": {"law": {"law": {"at_most": 1}, "index": int(peak(witness))}}}
    in_the_last = {"details": {"place": [{"along": {"axis": "element", "span": "last"}}]}}
    findings = [over_read, reads, doubled, above_one, in_the_last]
    for number, (old, new, true_ones) in enumerate(
        [
            ("x[i]", "x[i + 1]", [over_read, reads]),
            ("tanhf(value)", "2 * tanhf(value)", [doubled, above_one]),
            ("tanhf(value)", "i + 1 < n ? tanhf(value) : 0", [in_the_last]),
        ]
    ):
        mutant, folder = edited(TANH, old, new), tmp_path / str(number)
        examiner = Examiner(mutant, bench.built(mutant, folder).folder, bench.sanitized_driver)
        assert [each for each in findings if examiner.is_true(each, witness)] == true_ones


def peak(call):
    return call.inputs["x"].values().argmax()
