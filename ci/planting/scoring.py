"""Judges what `driftcheck locate` says about one kernel."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernels import Kernel
from suite import LOCATE, TrialError, count_differences, run, write_suite

Place = dict[str, Any]


@dataclass(frozen=True)
class Result:
    kernel: Kernel
    verdict: str
    detail: str = ""
    places: list[Place] = field(default_factory=list)


def is_on_line(place: Place, line: int) -> bool:
    return any(
        Path(spot.get("file") or "").name == "kernel.c" and spot.get("line") == line
        for spot in (place, place.get("called_from") or {})
    )


def describe(place: Place) -> str:
    spot = place if place.get("file") else place.get("called_from") or {}
    where = f"{Path(spot['file']).name}:{spot['line']}" if spot.get("file") else place.get("symbol")
    return f"{where} ({place.get('instruction')})"


def judge(kernel: Kernel, places: list[Place]) -> Result:
    # A place that the compiler has moved claims no line, so it is neither right nor wrong.
    confirmed = [place for place in places if place["confirmed"] and not place.get("near_line")]
    if not confirmed:
        return Result(kernel, "missed", f"unconfirmed places: {len(places)}", places)
    if strays := [describe(place) for place in confirmed if not is_on_line(place, kernel.line)]:
        return Result(kernel, "wrong", f"confirmed {', '.join(strays)}", places)
    return Result(kernel, "right", places=places)


def try_kernel(kernel: Kernel, binary: Path, folder: Path, servers: Path) -> Result:
    try:
        write_suite(kernel, folder)
        if not (differing := count_differences(kernel, "kernel", folder, servers)):
            return Result(kernel, "same")
        if count_differences(kernel, "control", folder, servers):
            raise TrialError("the generator's fault: the sides differ without the planted line")
        answer = json.loads(run([str(binary), *LOCATE.split()], folder, accept=1))
        if answer["differing"] != differing:
            raise TrialError(f"{differing} outputs differ, but locate says {answer['differing']}")
        return judge(kernel, answer["places"])
    except TrialError as error:
        return Result(kernel, "error", str(error))
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        return Result(kernel, "error", f"cannot read locate's answer: {error!r}")
