from dataclasses import replace

import numpy as np
import pytest
from catalogue import build_driver, sound_kernels
from oracle import Standard
from protocol import Call
from sample import Verdict, examination, examine
from tensors import Layout, Tensor

KERNELS = {kernel.name: kernel for kernel in sound_kernels()}


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return build_driver(tmp_path_factory.mktemp("driver"))


@pytest.mark.parametrize(
    ("name", "old", "new", "verdict"),
    [
        ("sum.plain.f32", "i < n", "i + 1 < n", Verdict.BUG),
        ("sum.plain.bf16", "i < n", "i + 1 < n", Verdict.BUG),
        ("sum.plain.f32", "real total", "double total", Verdict.HARMLESS),
        (
            "sum.plain.f16",
            "total += load(x[row * n + i])",
            "total = store(total + x[row * n + i])",
            Verdict.HARMLESS,
        ),
        ("dot.plain.f64", "real total", "float total", Verdict.BUG),
        ("tanh.libm.f32", "tanhf(value)", "tanhf(value) * 1.01f", Verdict.BUG),
        ("tanh.libm.f32", "tanhf(value)", "tanhf(value) * 1.0001f", Verdict.HARMLESS),
        ("tanh.libm.f32", "tanhf(value)", "value > 2 ? NAN : tanhf(value)", Verdict.BUG),
        ("quantize.plain.i8", "rintf", "truncf", Verdict.HARMLESS),
        ("quantize.plain.i8", "code = HIGHEST", "code = LOWEST", Verdict.BUG),
        ("sum.plain.f32", "real total = 0", "real total", Verdict.BROKEN),
        ("sum.plain.f32", "y[row] =", "__builtin_trap(); y[row] =", Verdict.BROKEN),
    ],
)
def test_verdict(driver, name, old, new, verdict):
    kernel = KERNELS[name]
    assert old in kernel.original
    assert examine(replace(kernel, original=kernel.original.replace(old, new)), driver) is verdict


def test_a_kernel_that_hangs_is_broken(driver):
    endless = replace(KERNELS["sum.plain.f32"], original="void kernel(void) { for (;;) {} }")
    assert examine(endless, driver, seconds=0.2) is Verdict.BROKEN


@pytest.mark.parametrize("name", KERNELS)
def test_a_sound_kernel_is_far_from_wrong(driver, tmp_path, name):
    kernel = KERNELS[name]
    assert kernel.build(driver, tmp_path)
    calls, standards = examination(kernel.op, kernel.dtype)
    for standard, output in zip(standards, kernel.answers(tmp_path, calls), strict=True):
        assert standard.excess(output).max() < 1 / 3


def test_an_output_that_a_sound_kernel_gets_wrong_is_not_judged():
    x = Tensor.of("f32", np.array([[3e38, 3e38, -3e38], [1, 2, 3]]))
    standard = Standard.of(Call("sum", {}, {"x": x}, Layout("f32", (2,))))
    overflowed = Tensor.of("f32", np.array([np.inf, 6]))
    assert standard.is_wrong(overflowed)
    assert not standard.where_met_by(overflowed).is_wrong(overflowed)
    assert standard.where_met_by(overflowed).is_wrong(Tensor.of("f32", np.array([np.inf, 5])))
