"""Finds the causes that driftcheck states, and tries them on cases that it has not seen."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

import tomllib
from catalogue import Kernel
from inputs import held_out_calls, twins
from protocol import Call
from suite import Json, Suite, toml

BLAMES_ROUNDING = re.compile(r"round|approximat|order|precision|accumul", re.IGNORECASE)


@dataclass(frozen=True)
class Claim:
    """That one of these values of `behaves_as` is the cause, in these cases or else everywhere."""

    choices: tuple[str, ...]
    cases: tuple[str, ...] = ()


def rules_in(text: str) -> list[Json]:
    return list(tomllib.loads(text)["tolerance"])


def claim_of(rule: Json) -> Claim:
    cases = rule.get("cases", [])
    return Claim((toml(rule["behaves_as"]),), (cases,) if isinstance(cases, str) else tuple(cases))


def explained(explanation: Json) -> Iterator[Claim]:
    certainty = explanation.get("certainty", "unknown" if explanation.get("doubtful") else "fits")
    if certainty == "unknown":
        return
    causes = tuple(map(toml, explanation.get("causes", [])))
    rules = rules_in(explanation["rule"]) if explanation.get("rule") else []
    ruled = [claim_of(rule) for rule in rules if "behaves_as" in rule]
    if causes:
        # Causes that only fit are offered as a choice, of which one must be true.
        yield Claim(causes if certainty == "fits" else causes[:1], ruled[0].cases if ruled else ())
    elif explanation.get("partial"):
        for cause, cases in zip(explanation["partial"], explanation["partial_cases"], strict=True):
            yield Claim((toml(cause),), tuple(cases))
    else:
        yield from ruled


def proposed(proposal: Json) -> Iterator[Claim]:
    if proposal["kind"] == "cause":
        yield from map(claim_of, rules_in(proposal["rule"]))


def blames_rounding(proposal: Json) -> bool:
    reasons = " ".join(rule["reason"] for rule in rules_in(proposal["rule"]))
    return proposal["kind"] == "limit" and bool(BLAMES_ROUNDING.search(reasons))


def refutation(claim: Claim, kernel: Kernel, built_in: dict[str, Call], suite: Suite) -> str | None:
    """Says how the claim fails, if it does. The suite's folder holds the built kernel."""
    calls = [
        twin
        for case, call in built_in.items()
        if any(case == pattern or fnmatchcase(case, pattern) for pattern in claim.cases)
        for twin in twins(call)
    ]
    calls = calls or held_out_calls(kernel.op, kernel.dtype)
    suite.set_profile(kernel.command)
    suite.write_cases(calls)
    misses = {}
    for choice in claim.choices:
        rule = f'[[tolerance]]\nkernel = "mine"\nbehaves_as = {choice}\nreason = "It was stated."'
        suite.set_profile(kernel.command, [rule])
        misses[choice] = len(suite.run().failed)
        if misses[choice] == 0:
            return None
    best = min(misses, key=lambda choice: misses[choice])
    scope = f", like the {len(claim.cases)} that it was stated for" if claim.cases else ""
    return f"{best} fails {misses[best]} of {len(calls)} held-out cases{scope}"
