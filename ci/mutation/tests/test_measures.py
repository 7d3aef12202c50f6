"""These run the `driftcheck` on PATH."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from catalogue import build_driver, sound_kernels
from causes import Claim, refutation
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
