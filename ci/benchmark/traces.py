"""The cost of `trace`. Each baseline is one plain run on aarch64, which is the slower profile."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import workloads
from huggingface_hub import hf_hub_download
from measuring import HERE, ROOT, WORK, measure_together, output, row

QEMU = ["env", "QEMU_CPU=cortex-a53", "qemu-aarch64", "-L"]


def built_suite(language: str) -> Path:
    suite = WORK / language
    suite.mkdir()
    output("driftcheck", "init", "--lang", language, "--root", suite)
    # This fetches and builds the runtimes, so that the clock does not include that.
    output("driftcheck", "run", "--root", suite)
    return suite


def plain_in_python(suite: Path, model: object) -> list[object]:
    python = suite / "target/aarch64/python"
    return [*QEMU, python / "system", python / "bin/python", HERE / "plain_run.py", model, "in.npz"]


def compare(
    work: str, suite: Path, plain: Sequence[object], traced: Sequence[object], target: int = 5
) -> None:
    baseline, ours = (measure_together(*command, cwd=suite) for command in (plain, traced))
    row(work, baseline, ours, str(target))


def trace() -> None:
    suite = built_suite("onnx")

    def run(work: str, model: object, samples: int = 1) -> None:
        plain = plain_in_python(suite, model)
        folder = suite / f"{samples} samples"
        folder.mkdir(exist_ok=True)
        for sample in range(samples):
            shutil.copy(suite / "in.npz", folder / f"{sample}.npz")
        traced = ["driftcheck", "trace", model, "--input", folder]
        compare(work, suite, plain, traced, target=4 + samples)

    minilm = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    for tokens in (12, 128):
        ids = np.random.default_rng(0).integers(1000, 20_000, (1, tokens))
        ones = np.ones_like(ids)
        np.savez(suite / "in.npz", input_ids=ids, attention_mask=ones, token_type_ids=0 * ones)
        run(f"Trace of MiniLM, {tokens} tokens", minilm)
        if tokens == 12:
            run("The same, with 20 samples", minilm, samples=20)
    workloads.write_cheap_model(suite / "cheap.onnx", suite / "in.npz")
    run("Trace of 31 cheap nodes, 32 MB each", "cheap.onnx")


def tflite() -> None:
    suite = built_suite("litert")
    output("pip", "download", "--no-deps", f"--dest={suite}", "mediapipe==0.10.14")
    with ZipFile(next(suite.glob("*.whl"))) as wheel:
        model = wheel.extract("mediapipe/modules/face_landmark/face_landmark.tflite", suite)
    np.savez(
        suite / "in.npz", input_1=np.random.default_rng(0).random((1, 192, 192, 3), np.float32)
    )
    traced = ["driftcheck", "trace", model, "--input", "in.npz"]
    compare("Trace of face landmarks on LiteRT", suite, plain_in_python(suite, model), traced)


def gguf() -> None:
    suite = built_suite("llama")
    shared = suite / "target/llama.cpp"
    source, build = (next(shared.glob(name)) for name in ("source-*", "build-aarch64-*"))
    output(
        *("aarch64-linux-gnu-g++", "-O2", HERE / "plain_run.cpp", "-o", suite / "plain"),
        *(f"-I{source}/include", f"-I{source}/ggml/include", "-Wl,--start-group"),
        *(*build.rglob("*.a"), "-Wl,--end-group"),
    )
    writer = ROOT / "harness/cli/tests/trace/gguf_models.py"
    output(sys.executable, writer, suite / "large.gguf")
    prompt = "Once upon a time"
    plain = [*QEMU, "/usr/aarch64-linux-gnu", "./plain", "large.gguf", prompt]
    traced = ["driftcheck", "trace", "large.gguf", "--prompt", prompt]
    compare("Trace of a llama of 30 layers, 16 tokens", suite, plain, traced)
