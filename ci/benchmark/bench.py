"""Times driftcheck and its baselines side by side. docs/performance.md has the method."""

import json
import os
import re
import resource
import shutil
import sys
from pathlib import Path

import numpy as np
import workloads
from measuring import HERE, ROOT, WORK, Cost, measure, measure_together, output, row, timed
from traces import gguf, tflite, trace

LAST_RELEASE = "e575d20"
UNTUNED_SEARCH = "4aa9581"
SWEEP = ["driftcheck", "sweep", "quantize::ties", "--kernel", "simd"]
ARM = {
    "aarch64": ("aarch64-linux-gnu", [], "qemu-aarch64", "cortex-a53"),
    "armv7": ("arm-linux-gnueabihf", ["-mfpu=neon"], "qemu-arm", "cortex-a15"),
}


def conformance_binary() -> Path:
    build = ["cargo", "test", "--release", "--test", "conformance", "--no-run"]
    lines = output(*build, "-p", "driftcheck-kernels", "--message-format=json").splitlines()
    return Path(next(filter(None, (json.loads(line).get("executable") for line in lines))))


def blessed_suite(name: str, files: int, cases: int, length: int, *, vary: bool = False) -> Path:
    suite = WORK / name
    shutil.rmtree(suite, ignore_errors=True)
    workloads.write_cases(suite, files, cases, length, vary=vary)
    workloads.write_profiles(suite, rust=conformance_binary(), c=WORK / "driver")
    output("driftcheck", "bless", "--root", suite)
    return suite


def cases() -> None:
    suite = blessed_suite("cases", files=100, cases=50, length=64)
    output("cc", "-O2", "-Iharness/sdk/c", HERE / "driver.c", "-lm", "-o", WORK / "driver")
    pytest = ["pytest", "-q", "-p", "no:cacheprovider", HERE / "pytest_baseline.py"]
    baseline = measure(*pytest, tries=1, SUITE=str(suite))
    test = measure(conformance_binary(), "-q", DRIFTCHECK_ROOT=str(suite))
    row("5,000 cases, Rust test binary", baseline, test, "0.05")
    for profile, kernel in [("rust", "Rust kernel"), ("c", "C driver")]:
        run = measure("driftcheck", "run", "--root", suite, "--profile", profile)
        row(f"5,000 cases, `run`, {kernel}", baseline, run, "0.04")


def compare() -> None:
    golden = np.arange(1, (1 << 24) + 1, dtype=np.float32)
    actual = golden.copy()
    actual.view(np.uint32)[::10_000] += 1
    baseline = timed(lambda: np.testing.assert_allclose(actual, golden, rtol=1e-6), tries=5)
    ours = float(output("cargo", "bench", "-q", "-p", "driftcheck", "--bench", "compare"))
    row("Compare 16M f32 values", baseline, Cost(ours), "0.1")


def full_sweep(profile: str, command: list[str] = SWEEP) -> Cost:
    # Builds the kernel, so that the clock does not include that.
    output(*command, "--profile", profile, "--range", "1..1")
    return measure(*command, "--profile", profile, "--restart", tries=1)


def sweep() -> None:
    baseline = timed(workloads.numpy_sweep, tries=1)
    row("Full sweep, x86_64", baseline, full_sweep("x86_64"), "0.25")


def exp() -> None:
    ours = full_sweep("x86_64", ["driftcheck", "sweep", "exp::uniform", "--kernel", "libm"])
    row("Full sweep of `exp`, against NumPy", timed(workloads.numpy_exp_sweep, tries=1), ours, "1")
    sample = timed(workloads.mpfr_exp_sample, tries=1)
    whole = Cost(sample.seconds * workloads.MPFR_STRIDE)
    row("Full sweep of `exp`, against MPFR", whole, ours, "0.033")


def qemu() -> None:
    kernels = ROOT / "harness/kernels/c"
    for profile, (triplet, flags, emulator, cpu) in ARM.items():
        sources = [HERE / "bare_loop.c", kernels / "simd_quantize.c"]
        output(
            f"{triplet}-gcc", "-O2", *flags, f"-I{kernels}", *sources, "-lm", "-o", WORK / "bare"
        )
        bare = measure(emulator, "-L", f"/usr/{triplet}", WORK / "bare", 8, tries=1, QEMU_CPU=cpu)
        row(f"Full sweep, {profile}", Cost(bare.seconds * 8), full_sweep(profile), "0.75")


def scale() -> None:
    """Here the baseline is driftcheck itself, on a tenth of the work."""

    def run(name: str, files: int, cases: int, length: int) -> Cost:
        suite = blessed_suite(name, files, cases, length)
        return measure("driftcheck", "run", "--root", suite, "--profile", "rust")

    row("Ten times the cases", run("few", 100, 50, 64), run("many", 1000, 50, 64), "about 10")
    row(
        "Ten times the tensor",
        run("small", 1, 1, 1 << 21),
        run("large", 1, 1, 10 << 21),
        "about 10",
    )


def nextest() -> None:
    """The baseline is nextest itself, on a tenth of the cases."""

    def run(files: int, cases: int, *, vary: bool = False) -> Cost:
        suite = blessed_suite("nextest", files, cases, 64, vary=vary)
        command = ["cargo", "nextest", "run", "--release", "--test", "conformance"]
        return measure(*command, "-p", "driftcheck-kernels", tries=2, DRIFTCHECK_ROOT=str(suite))

    row("nextest, ten times the files", run(10, 50), run(100, 50), "about 10")
    row("nextest, ten times the cases in one file", run(1, 500), run(1, 5000), "15")
    few, many = run(1, 500, vary=True), run(1, 5000, vary=True)
    row("nextest, ten times the variants of one case", few, many, "15")


def one() -> None:
    """One case of 50,000. The baseline is one of 5,000, and both have a whole run's records."""

    def run(files: int, cases: int, length: int) -> Cost:
        suite = blessed_suite("one", files, cases, length)
        command = ["driftcheck", "run", "--root", suite, "--profile", "rust"]
        output(*command)
        return measure(*command, f"f0::c{cases - 1}::simd", tries=10)

    row("One case, in ten times the files", run(100, 50, 64), run(1000, 50, 64), "2")
    row("One case, in a file ten times as large", run(1, 5000, 16), run(1, 50_000, 16), "2")


def locate() -> None:
    """The baseline is a run of that one case on the two profiles, with their builds."""
    suite, profiles = WORK / "locate", ["--profile", "x86_64", "--profile", "aarch64"]
    suite.mkdir()
    output("driftcheck", "init", "--lang", "c", "--root", suite)
    workloads.write_long_kernel(suite, lines=300)
    output("driftcheck", "bless", "--root", suite)
    baseline = measure_together("driftcheck", "run", "example::long", *profiles, cwd=suite)
    command = ["driftcheck", "locate", "example::long", "--kernel", "mine", *profiles]
    found = json.loads(output(*command, "--root", suite, "--json"))
    if not (found["remedies"] and any(place["confirmed"] for place in found["places"])):
        sys.exit("locate found no place or no remedy, so its time would say nothing")
    row(
        "`locate` in 300 lines, with its remedy",
        baseline,
        measure_together(*command, cwd=suite),
        "30",
    )


def cold(package: Path, *command: object) -> Cost:
    """The CPU time of a command that builds the package for the first time, less the downloads."""
    output("cargo", "fetch", f"--manifest-path={package / 'Cargo.toml'}")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output("env", "-C", package, *command, CARGO_TARGET_DIR=str(package / "target"))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def build() -> None:
    suite, bare = WORK / "build", WORK / "bare"
    suite.mkdir()
    output("driftcheck", "init", "--lang", "rust", "--root", suite)
    workloads.write_bare_crate(bare)
    baseline, ours = (cold(package, "cargo", "test") for package in (bare, suite))
    row("The first `cargo test` of a new suite", baseline, ours, "2.5")


def checkout(commit: str) -> Path:
    folder = WORK / commit
    if not folder.exists():
        folder.mkdir()
        output("git", "archive", f"--output={folder}.tar", commit)
        output("tar", "-xf", f"{folder}.tar", "-C", folder)
    return folder


def matrix() -> None:
    baseline, ours = (cold(checkout(commit), "ci/matrix") for commit in (LAST_RELEASE, "HEAD"))
    row("A cold `ci/matrix`", baseline, ours, "0.5")


def propose() -> None:
    earlier = checkout(UNTUNED_SEARCH)
    cold(earlier, "cargo", "build", "--release", "-p", "driftcheck-cli")
    binaries = [earlier / "target/release/driftcheck", shutil.which("driftcheck")]
    for op in ("dot", "softmax"):
        seconds = output("python", "ci/mutation/time_propose.py", op, *binaries).split()
        baseline, ours = (Cost(float(each)) for each in seconds)
        row(f"`propose` on a mutant of `{op}`", baseline, ours, "0.5")


def main() -> None:
    benches = [cases, compare, sweep, exp, qemu, scale, nextest, one, trace, tflite, gguf, locate]
    benches += [build, matrix, propose]
    rows = {bench.__name__: bench for bench in benches}
    if unknown := set(sys.argv[1:]) - set(rows):
        sys.exit(f"no row {', '.join(unknown)}; the rows are {', '.join(rows)}")
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{cpu[1] if cpu else 'unknown CPU'}, {os.cpu_count()} cores, NumPy {np.__version__}\n")
    print("| Work | Baseline | driftcheck | Ratio of times | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or rows:
        rows[name]()


if __name__ == "__main__":
    main()
