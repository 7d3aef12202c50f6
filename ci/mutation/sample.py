"""Draws mutants by a seed, and keeps those that the oracle shows to be bugs."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path

from catalogue import HERE, BenchmarkError, Kernel, digest
from inputs import oracle_calls
from oracle import Standard
from protocol import SECONDS_FOR_ALL_CALLS, Call

# A change to any of these may change a verdict.
VERDICT_SOURCES = (
    "catalogue.py driver.c inputs.py kernel.h oracle.py protocol.py sample.py tensors.py"
)


class Verdict(Enum):
    BUG = "bug"
    HARMLESS = "harmless"
    BROKEN = "broken"  # it does not compile, or it crashes or hangs


@cache
def examination(op: str, dtype: str) -> tuple[list[Call], list[Standard]]:
    calls = oracle_calls(op, dtype)
    return calls, [Standard.of(call) for call in calls]


def examine(kernel: Kernel, driver: Path, seconds: float = SECONDS_FOR_ALL_CALLS) -> Verdict:
    calls, standards = examination(kernel.op, kernel.dtype)
    with tempfile.TemporaryDirectory(dir=driver.parent) as folder:
        if not kernel.build(driver, Path(folder)):
            return Verdict.BROKEN
        outputs = kernel.answers(Path(folder), calls, seconds)
    if None in outputs:
        return Verdict.BROKEN
    return Verdict.BUG if any(map(Standard.is_wrong, standards, outputs)) else Verdict.HARMLESS


class Verdicts:
    """The oracle's verdicts, each kept in a file for later runs."""

    def __init__(self, folder: Path, driver: Path) -> None:
        sources = [(HERE / name).read_text() for name in VERDICT_SOURCES.split()]
        self.folder = folder / digest(*sources)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.driver = driver

    def of(self, kernel: Kernel) -> Verdict:
        file = self.folder / digest(kernel.name, kernel.source)
        if file.exists() and (stored := file.read_text()):
            return Verdict(stored)
        verdict = examine(kernel, self.driver)
        # A busy machine can make a mutant seem to hang, so that verdict is not kept.
        if verdict is not Verdict.BROKEN:
            file.write_text(verdict.value)
        return verdict


@dataclass(frozen=True)
class Sample:
    bugs: list[Kernel]
    verdicts: Counter[Verdict]


def candidates(kernels: list[Kernel], seed: int, shard: tuple[int, int]) -> list[list[Kernel]]:
    """Each op's mutants, in the seed's order. A mutant's shard does not depend on the seed."""
    by_op: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        for mutant in kernel.mutants():
            if int(digest(mutant.name), 16) % shard[1] == shard[0] - 1:
                by_op.setdefault(kernel.op, []).append(mutant)
    return [
        sorted(by_op[op], key=lambda mutant: digest(str(seed), mutant.name))
        for op in sorted(by_op, key=lambda op: digest(str(seed), op))
    ]


def draw(queues: list[list[Kernel]], count: int, verdicts: Verdicts, pool: Executor) -> Sample:
    """Takes one bug from each op in turn, so that ops with many constants do not crowd the rest."""

    def up_to_next_bug(queue: Iterator[Kernel]) -> list[tuple[Kernel, Verdict]]:
        examined = []
        for mutant in queue:
            if verdicts.of(mutant.sound) is not Verdict.HARMLESS:
                raise BenchmarkError(f"the oracle rejects the sound kernel {mutant.sound.name}")
            examined.append((mutant, verdicts.of(mutant)))
            if examined[-1][1] is Verdict.BUG:
                break
        return examined

    sample = Sample([], Counter())
    turns = [iter(queue) for queue in queues]
    while turns and (missing := count - len(sample.bugs)) > 0:
        now, turns = turns[:missing], turns[missing:]
        for queue, examined in zip(now, pool.map(up_to_next_bug, now), strict=True):
            sample.verdicts.update(verdict for _, verdict in examined)
            if examined and examined[-1][1] is Verdict.BUG:
                sample.bugs.append(examined[-1][0])
                turns.append(queue)
    return sample
