"""The work that both sides of a benchmark do."""

import json
from pathlib import Path

import gmpy2
import numpy as np
import onnx
from numpy.typing import NDArray

SCALE = np.float32(0.1)
ZERO_POINT = 3
LONGEST_WRITTEN_OUT = 1000
# MPFR is timed on one f32 in this many.
MPFR_STRIDE = 4099


def quantize(x: NDArray[np.float32], scale: np.float32, zero_point: int) -> NDArray[np.int8]:
    codes: NDArray[np.float32] = np.clip(np.rint(x / scale) + np.float32(zero_point), -128, 127)
    return codes.astype(np.int8)


def tensors(random: np.random.Generator, length: int) -> str:
    if length > LONGEST_WRITTEN_OUT:
        return f'inputs.x = {{ dtype = "f32", shape = [{length}], generate = "uniform" }}'
    x = random.uniform(-13, 13, length).astype(np.float32)
    return (
        f'inputs.x = {{ dtype = "f32", data = [{", ".join(map(str, x))}] }}\n'
        f'outputs.y = {{ dtype = "i8", data = {quantize(x, SCALE, ZERO_POINT).tolist()} }}'
    )


def case(name: str, body: str) -> str:
    return (
        f'[[case]]\nname = "{name}"\nop = "quantize"\nkernels = ["simd"]\n'
        f'params.output = {{ dtype = "i8", scale = 0.1, zero_point = {ZERO_POINT} }}\n{body}\n'
    )


def varied_tensors(variants: int, length: int) -> str:
    return (
        f"vary.seed = {list(range(variants))}\n"
        f'inputs.x = {{ dtype = "f32", shape = [{length}], generate = "uniform", seed = "$seed" }}'
    )


def write_cases(suite: Path, files: int, cases: int, length: int, *, vary: bool) -> None:
    """Quantize cases. Unless they come from `vary`, they pin the outputs that pytest expects."""
    (suite / "cases").mkdir(parents=True)
    random = np.random.default_rng(0)
    for file in range(files):
        if vary:
            text = case("c", varied_tensors(cases, length))
        else:
            text = "\n".join(case(f"c{at}", tensors(random, length)) for at in range(cases))
        (suite / f"cases/f{file}.toml").write_text(text)


def write_profiles(suite: Path, rust: Path, c: Path) -> None:
    (suite / "arch-configs").mkdir()
    for name, driver in [("rust", rust), ("c", c)]:
        (suite / f"arch-configs/{name}.toml").write_text(
            f'target = "x86_64-unknown-linux-gnu"\ndefault = {json.dumps(name == "rust")}\n'
            f'[[driver]]\ncommand = [{json.dumps(str(driver))}]\nenv.DRIFTCHECK_SERVE = "1"\n'
        )


def numpy_sweep() -> None:
    """The reference on every f32, and a comparison. It calls no kernel, which favours it."""
    # Once glibc has freed a large array it reuses memory for the temporaries, at four times the speed.
    np.empty(1 << 24, dtype=np.uint8)
    block = 1 << 20
    offsets = np.arange(block, dtype=np.uint32)
    actual = np.zeros(block, dtype=np.int8)
    with np.errstate(all="ignore"):
        for start in range(0, 1 << 32, block):
            x = (offsets + np.uint32(start)).view(np.float32)
            np.count_nonzero(quantize(x, SCALE, ZERO_POINT) != actual)


def numpy_exp_sweep() -> None:
    """`exp` in f64 on every f32, rounded and compared. It calls no kernel, which favours it."""
    np.empty(1 << 24, dtype=np.uint8)
    block = 1 << 16
    offsets = np.arange(block, dtype=np.uint32)
    actual = np.zeros(block, dtype=np.float32)
    with np.errstate(all="ignore"):
        for start in range(0, 1 << 32, block):
            x = (offsets + np.uint32(start)).view(np.float32)
            np.count_nonzero(np.exp(x.astype(np.float64)).astype(np.float32) != actual)


def mpfr_exp_sample() -> None:
    """Correctly rounded f32 results, for inputs that are spread evenly over all bit patterns."""
    inputs = np.arange(0, 1 << 32, MPFR_STRIDE, dtype=np.int64).astype(np.uint32).view(np.float32)
    with gmpy2.ieee(32):
        for x in inputs.tolist():
            gmpy2.exp(x)


def write_cheap_model(model: Path, inputs: Path) -> None:
    """Its first node drifts, and the others do next to nothing to large tensors."""
    helper, shape = onnx.helper, (8192, 1024)
    nodes = [helper.make_node("LayerNormalization", ["x", "gain"], ["t0"])]
    for step in range(30):
        nodes.append(helper.make_node("Abs" if step % 2 else "Neg", [f"t{step}"], [f"t{step + 1}"]))
    x, y = (helper.make_tensor_value_info(it, onnx.TensorProto.FLOAT, shape) for it in ("x", "t30"))
    gain = onnx.numpy_helper.from_array(np.ones(shape[1], np.float32), "gain")
    graph = helper.make_graph(nodes, "cheap", [x], [y], [gain])
    opsets = [helper.make_opsetid("", 21)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), model)
    np.savez(inputs, x=np.random.default_rng(0).standard_normal(shape, np.float32))


def write_bare_crate(folder: Path) -> None:
    """An empty crate with the dependencies that any harness of this kind would have."""
    (folder / "src").mkdir(parents=True)
    (folder / "src/lib.rs").write_text("")
    (folder / "Cargo.toml").write_text(
        """[package]
name = "bare"
edition = "2024"

[dev-dependencies]
float-cmp = "0.10"
libtest-mimic = "0.8"
serde = { version = "1", features = ["derive"] }
toml = "1"

[workspace]
"""
    )


def write_long_kernel(suite: Path, lines: int) -> None:
    """For a C suite from `init`. Only its middle line can be fused."""
    random = np.random.default_rng(0)
    numbers = zip(random.uniform(0.98, 1.02, lines), random.uniform(-0.1, 0.1, lines), strict=True)
    steps = [f"    v = v / {divisor:.4f}f + {addend:.4f}f;\n" for divisor, addend in numbers]
    steps[lines // 2] = "    v = v * x + 0.3f;\n"
    (suite / "driver.c").write_text(
        '#include "driftcheck.h"\n'
        f"static float chain(float x) {{\n    float v = x;\n{''.join(steps)}    return v;\n}}\n"
        "static void each(dc_call *call) {\n"
        '    const float *x = dc_input_f32(call, "x");\n'
        '    float *y = dc_output_f32(call, "y");\n'
        '    for (size_t i = 0, n = dc_input(call, "x")->count; i < n; i++) y[i] = chain(x[i]);\n'
        "}\n"
        "int main(void) {\n"
        "    dc_driver *driver = dc_open();\n"
        '    dc_offer(driver, "mine", "custom.chain", each);\n'
        "    return dc_serve(driver);\n"
        "}\n"
    )
    (suite / "cases/example.toml").write_text(
        '[[case]]\nname = "long"\nop = "custom.chain"\n'
        'golden_from = { kernel = "mine", profile = "x86_64" }\n'
        'inputs.x = { dtype = "f32", shape = [1000], generate = "uniform" }\n'
        'outputs.y = { dtype = "f32", shape = [1000] }\n'
    )
    (suite / "golden/example.toml").unlink()
    (suite / "arch-configs/common.toml").write_text(
        '[[tolerance]]\nabs = 1\nreason = "A run that passes looks for no cause."\n'
    )
