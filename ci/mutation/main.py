"""Measures driftcheck on mutants of sound kernels. docs/mutants.md has the method."""

import argparse
import json
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from catalogue import HERE, BenchmarkError, Kernel, build_driver, sound_kernels
from measures import Bench
from report import Report, make_report, print_report
from sample import Verdicts, candidates, draw

VERDICTS = HERE.parents[1] / "target/mutants"


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("write it as I/N, with I from 1 to N")
    return int(match[1]), int(match[2])


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def program(text: str) -> Path:
    if not (found := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"`{text}` is not a program")
    return Path(found).resolve()


def parse_options(kernels: list[Kernel]) -> argparse.Namespace:
    ops, dtypes = sorted({each.op for each in kernels}), sorted({each.dtype for each in kernels})
    parser = argparse.ArgumentParser(prog="ci/mutants", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--seed", type=int, default=0, help="chooses the sample (default: 0)")
    add("--count", type=positive, default=150, help="how many bugs to draw (default: 150)")
    add("--shard", type=shard, default=(1, 1), metavar="I/N", help="draw from one of N parts")
    add("--op", action="append", choices=ops, metavar="OP", help="only this op; may be repeated")
    add("--type", action="append", choices=dtypes, help="only this type; may be repeated")
    add("--mutant", action="append", metavar="NAME", help="only this mutant; may be repeated")
    add(
        "--every-kernel", action="store_true", help="try the sound kernels with no mutant drawn too"
    )
    add("--binary", type=program, default="driftcheck", metavar="PATH", help="the one to measure")
    add("--keep", type=Path, metavar="DIR", help="keep the suite of each kernel that is listed")
    add("--jobs", type=positive, default=2, help="how many kernels to try at once (default: 2)")
    add("--json", action="store_true", help="print JSON in place of text")
    return parser.parse_args()


def chosen_mutants(kernels: list[Kernel], options: argparse.Namespace) -> list[list[Kernel]]:
    queues = candidates(kernels, options.seed, options.shard)
    if not options.mutant:
        return queues
    named = {mutant.name: mutant for queue in queues for mutant in queue}
    if unknown := [name for name in options.mutant if name not in named]:
        raise BenchmarkError(f"there is no mutant `{unknown[0]}`")
    return [[named[name]] for name in dict.fromkeys(options.mutant)]


def benchmark(kernels: list[Kernel], options: argparse.Namespace, folder: Path) -> Report:
    driver = build_driver(folder)
    with ThreadPoolExecutor(options.jobs) as pool:
        print(f"drawing up to {options.count} bugs", file=sys.stderr)
        verdicts = Verdicts(VERDICTS, driver)
        sample = draw(chosen_mutants(kernels, options), options.count, verdicts, pool)
        if not sample.bugs:
            raise BenchmarkError("those options leave no bug to measure")
        if not options.every_kernel:
            kernels = sorted({bug.sound for bug in sample.bugs}, key=kernels.index)

        print(f"proposing rules for {len(kernels)} sound kernels", file=sys.stderr)
        one_of_each_op = {kernel.op: kernel for kernel in kernels}
        bench = Bench(options.binary, driver, list(one_of_each_op), options.keep)
        found = pool.map(bench.calls_of_op, one_of_each_op.values())
        calls = dict(zip(one_of_each_op, found, strict=True))
        baselines = list(pool.map(lambda kernel: bench.baseline(kernel, calls[kernel.op]), kernels))

        print(f"measuring {len(sample.bugs)} mutants", file=sys.stderr)
        baseline_of = {baseline.kernel: baseline for baseline in baselines}
        outcomes = pool.map(lambda bug: bench.measure(bug, baseline_of[bug.sound]), sample.bugs)
        return make_report(sample, baselines, list(outcomes))


def main() -> int:
    kernels = sound_kernels()
    options = parse_options(kernels)
    kernels = [
        kernel
        for kernel in kernels
        if kernel.op in (options.op or [kernel.op])
        and kernel.dtype in (options.type or [kernel.dtype])
    ]
    try:
        with tempfile.TemporaryDirectory() as folder:
            report = benchmark(kernels, options, Path(folder))
    except BenchmarkError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    if options.json:
        print(json.dumps(report, indent=1))
    else:
        print_report(report)
    return 0 if report["passed"] else 1


if __name__ == "__main__":
    sys.exit(main())
