"""The time and memory of a command, and a row of the table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK = ROOT / "target/bench"


@dataclass(order=True)
class Cost:
    seconds: float
    megabytes: float = 0.0

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s" + (f", {self.megabytes:.0f} MB" if self.megabytes else "")


def output(*command: object, **env: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, check=False, env=os.environ | env, cwd=ROOT, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def measure(*command: object, tries: int = 3, **env: str) -> Cost:
    """The fastest of some runs, and the peak memory of its largest process."""

    def once() -> Cost:
        start = time.perf_counter()
        output("time", "--format=%M", f"--output={WORK / 'peak'}", *command, **env)
        return Cost(time.perf_counter() - start, int((WORK / "peak").read_text()) / 1024)

    return min(once() for _ in range(tries))


def measure_together(*command: object, cwd: Path, tries: int = 3) -> Cost:
    """The fastest of some runs, and the peak memory of all its processes together."""

    def once() -> Cost:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([str(word) for word in command], cwd=cwd, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.02)
        if process.returncode:
            sys.exit(f"{command} failed")
        return Cost(time.perf_counter() - start, peak / (1 << 20))

    return min(once() for _ in range(tries))


def timed(work: Callable[[], object], tries: int) -> Cost:
    def once() -> Cost:
        start = time.perf_counter()
        work()
        return Cost(time.perf_counter() - start)

    return min(once() for _ in range(tries))


def row(work: str, baseline: Cost, ours: Cost, target: str) -> None:
    print(
        f"| {work} | {baseline} | {ours} | {ours.seconds / baseline.seconds:.3g} | {target} |",
        flush=True,
    )
