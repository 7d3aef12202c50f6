"""Sums up the results, as a table or as JSON."""

import json
import math
from collections import Counter

from scoring import Result
from spellings import KINDS

VERDICTS = ("right", "wrong", "missed", "error", "same")
LEAST_PERCENT_RIGHT = 90
# A smaller sample falls short of that too often by chance. It fails only if a `locate` that just
# reaches it would do as badly less often than this.
FEWEST_FOR_A_PERCENTAGE = 70
LEAST_CHANCE = 0.1


def tally(results: list[Result]) -> dict[str, int]:
    counts = Counter(result.verdict for result in results)
    return {"counted": len(results) - counts["same"]} | {name: counts[name] for name in VERDICTS}


def tally_by_kind(results: list[Result]) -> dict[str, dict[str, int]]:
    groups = {kind: [each for each in results if each.kernel.kind == kind] for kind in KINDS}
    return {kind: tally(group) for kind, group in groups.items() if group}


def chance_of_no_more(right: int, counted: int) -> float:
    share = LEAST_PERCENT_RIGHT / 100
    return sum(
        math.comb(counted, hits) * share**hits * (1 - share) ** (counted - hits)
        for hits in range(right + 1)
    )


def has_passed(results: list[Result]) -> bool:
    total = tally(results)
    is_enough = 100 * total["right"] >= LEAST_PERCENT_RIGHT * total["counted"]
    if total["counted"] < FEWEST_FOR_A_PERCENTAGE:
        is_enough = chance_of_no_more(total["right"], total["counted"]) >= LEAST_CHANCE
    return is_enough and not total["wrong"] and not total["error"]


def print_table(results: list[Result]) -> None:
    total = tally(results)
    print(f"{'kind':12}" + "".join(f"{name:>9}" for name in total))
    for kind, counts in (tally_by_kind(results) | {"total": total}).items():
        print(f"{kind:12}" + "".join(f"{count:9}" for count in counts.values()))
    print(f"\n{total['right'] / total['counted']:.1%} right")
    for result in results:
        if result.verdict not in ("right", "same"):
            kernel = result.kernel
            print(
                f"\n{kernel.number}: {result.verdict}, {kernel.kind}/{kernel.spelling} on line "
                f"{kernel.line}, {kernel.sides[0]} against {kernel.sides[1]}\n    {result.detail}"
            )


def print_json(seed: int, results: list[Result]) -> None:
    kernels = [
        {
            "number": result.kernel.number,
            "verdict": result.verdict,
            "kind": result.kernel.kind,
            "spelling": result.kernel.spelling,
            "sides": [str(side) for side in result.kernel.sides],
            "line": result.kernel.line,
            "detail": result.detail,
            "places": result.places,
        }
        for result in results
    ]
    summary = {"seed": seed, "total": tally(results), "kinds": tally_by_kind(results)}
    print(json.dumps(summary | {"kernels": kernels}, indent=2))
