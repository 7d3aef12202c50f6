"""Measures `driftcheck locate` on kernels with one numeric difference planted on a known line."""

import argparse
import itertools
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernels import draw_kernel, kind_of
from report import has_passed, print_json, print_table
from scoring import Result, try_kernel
from spellings import KINDS
from suite import TrialError, build_servers


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def program(text: str) -> Path:
    if not (found := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"`{text}` is not a program")
    return Path(found).resolve()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/planted", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--binary", type=program, default="driftcheck", help="the driftcheck to measure")
    add("--seed", type=int, default=0, help="chooses the kernels (default: 0)")
    add("--count", type=positive, default=70, help="how many must differ (default: 70)")
    add("--first", type=int, default=0, metavar="I", help="the number to start at (default: 0)")
    add("--kind", choices=list(KINDS), help="skip the kernels of other kinds")
    add("--jobs", type=positive, default=os.cpu_count(), help="how many to try at once")
    add("--keep", type=Path, metavar="DIR", help="leave the suite of kernel I in DIR/I")
    add("--json", action="store_true", help="print every result as JSON")
    return parser.parse_args()


def measure(options: argparse.Namespace, scratch: Path) -> list[Result]:
    def try_number(number: int) -> Result:
        folder = (options.keep or scratch).resolve() / str(number)
        result = try_kernel(draw_kernel(options.seed, number), options.binary, folder, scratch)
        if not options.keep:
            shutil.rmtree(folder)
        return result

    build_servers(scratch)
    numbers = (n for n in itertools.count(options.first) if options.kind in (None, kind_of(n)))
    results: list[Result] = []
    with ThreadPoolExecutor(options.jobs) as pool:
        # In rounds, so that the number of jobs has no say in which kernels are tried.
        while lacking := options.count - sum(each.verdict != "same" for each in results):
            results += pool.map(try_number, itertools.islice(numbers, lacking))
    return results


def main() -> int:
    options = parse_options()
    try:
        with tempfile.TemporaryDirectory(prefix="planted-") as scratch:
            results = measure(options, Path(scratch))
    except (TrialError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    if options.json:
        print_json(options.seed, results)
    else:
        print_table(results)
    return 0 if has_passed(results) else 1


if __name__ == "__main__":
    sys.exit(main())
