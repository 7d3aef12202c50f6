"""The benchmark's result, as JSON and as text."""

from collections.abc import Callable
from typing import Any

from measures import Baseline, Outcome
from sample import Sample, Verdict

Report = dict[str, Any]
# Each count's key in the JSON, its heading in the table, and which mutants it counts.
COUNTS: list[tuple[str, str, Callable[[Outcome], bool]]] = [
    ("bugs", "bugs", lambda outcome: True),
    ("caught", "caught", lambda outcome: outcome.is_caught),
    ("not_shown", "not shown", lambda outcome: not outcome.is_shown),
    ("accepted", "accepted", lambda outcome: bool(outcome.acceptances)),
    ("given_a_cause", "given a cause", lambda outcome: outcome.has_cause),
    ("false_cause", "false cause", lambda outcome: bool(outcome.false_causes)),
    ("told", "told", lambda outcome: outcome.has_cause or bool(outcome.findings)),
    ("false_finding", "false finding", lambda outcome: bool(outcome.false_findings)),
]


def counts(outcomes: list[Outcome]) -> dict[str, int]:
    return {key: sum(map(is_counted, outcomes)) for key, _, is_counted in COUNTS}


def make_report(sample: Sample, baselines: list[Baseline], outcomes: list[Outcome]) -> Report:
    outcomes = sorted(outcomes, key=lambda outcome: outcome.kernel.name)
    ops = sorted({outcome.kernel.op for outcome in outcomes})
    return {
        "passed": not any(baseline.complaints for baseline in baselines)
        and not any(
            each.acceptances or each.false_causes or each.false_findings for each in outcomes
        ),
        "edits": {verdict.value: sample.verdicts[verdict] for verdict in Verdict},
        "totals": counts(outcomes),
        "ops": {
            op: counts([outcome for outcome in outcomes if outcome.kernel.op == op]) for op in ops
        },
        "sound_kernels": [
            {"name": baseline.kernel.name, "rules": baseline.rules, "faults": baseline.complaints}
            for baseline in baselines
        ],
        "mutants": [
            {
                "name": outcome.kernel.name,
                "edit": outcome.kernel.change(),
                "caught": outcome.is_caught,
                "shown": outcome.is_shown,
                "passes_after_propose": outcome.passes,
                "accepted": outcome.acceptances,
                "given_a_cause": outcome.has_cause,
                "false_causes": outcome.false_causes,
                "findings": outcome.findings,
                "false_findings": outcome.false_findings,
            }
            for outcome in outcomes
        ],
    }


def print_report(report: Report) -> None:
    def entry(label: str, text: str) -> None:
        print(f"  {label:<12}{text}")

    for kernel in report["sound_kernels"]:
        if kernel["faults"]:
            print(f"{kernel['name']}: a sound kernel that gets no passing rules")
            for fault in kernel["faults"]:
                entry("no rule", fault)
    for mutant in report["mutants"]:
        faults = [("accepted", text) for text in mutant["accepted"]]
        faults += [("false cause", text) for text in mutant["false_causes"]]
        faults += [("not true", text) for text in mutant["false_findings"]]
        if not mutant["caught"]:
            faults.append(("not caught", "It passes under the sound kernel's rules."))
        if not mutant["shown"]:
            result = "passes" if mutant["passes_after_propose"] else "still fails"
            faults.append(("not shown", f"No case shows it wrong. After `propose` it {result}."))
        if faults:
            edit = mutant["edit"]
            print(f"{mutant['name']}: line {edit['line']}, {edit['operator']}")
            for label, text in [("before", edit["before"]), ("after", edit["after"]), *faults]:
                entry(label, text)

    print(f"\n{'op':<16}" + "".join(f"  {heading}" for _, heading, _ in COUNTS))
    for op, row in [*report["ops"].items(), ("all", report["totals"])]:
        print(f"{op:<16}" + "".join(f"  {row[key]:>{len(heading)}}" for key, heading, _ in COUNTS))
    edits, kernels = report["edits"], report["sound_kernels"]
    print(
        f"\nOf {sum(edits.values())} edits, {edits['bug']} are bugs, {edits['harmless']} are"
        f" harmless, and {edits['broken']} do not compile, crash or hang."
    )
    passing = sum(not kernel["faults"] for kernel in kernels)
    print(f"{passing} of {len(kernels)} sound kernels pass under the rules that they get.")
