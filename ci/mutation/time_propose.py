"""Prints the CPU seconds that `propose` takes for a mutant, with each binary. ci/bench uses it.

time_propose.py OP BINARY...
"""

import resource
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from catalogue import Kernel, build_driver, sound_kernels
from main import VERDICTS
from measures import Bench
from sample import Verdicts, candidates, draw

MUTANTS = 30


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds_for(bench: Bench, mutant: Kernel) -> float:
    suite = bench.suite_for(mutant)
    suite.set_profile(mutant.command)
    before = children_seconds()
    suite.command("propose")
    spent = children_seconds() - before
    bench.put_away(suite, went_wrong=False)
    return spent


def main(op: str, binaries: list[str]) -> None:
    kernels = [kernel for kernel in sound_kernels() if kernel.op == op]
    for binary in binaries:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
            driver = build_driver(Path(folder))
            queues = candidates(kernels, seed=0, shard=(1, 1))
            bugs = draw(queues, MUTANTS, Verdicts(VERDICTS, driver), pool).bugs
            bench = Bench(Path(binary).resolve(), driver, [op], keep=None)
            print(sum(seconds_for(bench, bug) for bug in bugs) / len(bugs))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
