"""What driftcheck makes of a sound kernel, and of a mutant."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import causes
from catalogue import BenchmarkError, Kernel, build_driver
from findings import SANITIZER, Examiner
from oracle import Standard
from protocol import Call
from suite import Json, Suite, built_in_calls, toml


@dataclass(frozen=True)
class Baseline:
    """A sound kernel after `propose --write`."""

    kernel: Kernel
    rules: list[str]
    declining_rules: list[str]
    failed: set[str]
    complaints: list[str]  # why its run fails
    calls: dict[str, Call]  # of the built-in cases that it answers
    standards: dict[str, Standard]


@dataclass(frozen=True)
class Outcome:
    kernel: Kernel
    is_caught: bool
    is_shown: bool  # some built-in case shows it to be wrong
    passes: bool  # after `propose --write`
    acceptances: list[str]
    has_cause: bool
    false_causes: list[str]
    findings: list[str]
    false_findings: list[str]


class Bench:
    def __init__(self, binary: Path, driver: Path, ops: list[str], keep: Path | None) -> None:
        self.binary, self.driver, self.keep = binary, driver, keep
        self.sanitized_driver = build_driver(driver.parent, "sanitized", SANITIZER)
        self.initial = driver.parent / "initial"
        init = f"init --lang c --profile x86_64 --cases {','.join(ops)}"
        Suite(binary, self.initial).command(*init.split())

    def built(self, kernel: Kernel, folder: Path) -> Suite:
        if not kernel.build(self.driver, folder):
            raise BenchmarkError(f"{kernel.name} does not compile")
        return Suite(self.binary, folder)

    def suite_for(self, kernel: Kernel) -> Suite:
        suite = self.built(kernel, self.driver.parent / kernel.name)
        suite.copy_cases(kernel.op, self.initial)
        return suite

    def put_away(self, suite: Suite, went_wrong: bool) -> None:
        if self.keep and went_wrong:
            shutil.rmtree(self.keep / suite.folder.name, ignore_errors=True)
            shutil.copytree(suite.folder, self.keep / suite.folder.name)
        shutil.rmtree(suite.folder)

    def calls_of_op(self, kernel: Kernel) -> dict[str, Call]:
        suite = self.suite_for(kernel)
        calls = built_in_calls(suite, kernel)
        self.put_away(suite, went_wrong=False)
        return calls

    def baseline(self, kernel: Kernel, calls: dict[str, Call]) -> Baseline:
        suite = self.suite_for(kernel)
        suite.set_profile(kernel.command)
        report = suite.command("propose", "--write")
        proposals, run = report["proposals"], suite.run()
        complaints = []
        if not run.passes:
            complaints = [f"`run` fails {', '.join(sorted(run.failed)) or 'the driver'}"]
            complaints += [unfixed["message"] for unfixed in report["unfixed"]]
        outputs = dict(zip(calls, kernel.answers(suite.folder, list(calls.values())), strict=True))
        standards = {
            case: Standard.of(calls[case]).where_met_by(output)
            for case, output in outputs.items()
            if output
        }
        self.put_away(suite, went_wrong=not run.passes)
        return Baseline(
            kernel,
            rules=[proposal["rule"] for proposal in proposals],
            declining_rules=[
                proposal["rule"] for proposal in proposals if proposal["kind"] == "unsupported"
            ],
            failed=run.failed,
            complaints=complaints,
            calls={case: calls[case] for case in standards},
            standards=standards,
        )

    def measure(self, mutant: Kernel, sound: Baseline) -> Outcome:
        suite = self.suite_for(mutant)
        outputs = mutant.answers(suite.folder, list(sound.calls.values()))
        wrong = {
            case
            for case, output in zip(sound.calls, outputs, strict=True)
            if sound.standards[case].is_wrong(output)
        }

        # A failing run searches for a cause, which is slow, so none is repeated under equal rules.
        suite.set_profile(mutant.command, sound.rules)
        held = before = suite.run()
        is_caught = held.has_fault or bool(held.failed - sound.failed)
        if sound.rules != sound.declining_rules:
            suite.set_profile(mutant.command, sound.declining_rules)
            before = suite.run()
        explanations = suite.command("explain")["explanations"]
        try:
            report = suite.command("propose", "--write")
        except BenchmarkError as error:
            # A driver that crashes after its answers is refused any rule.
            if "after it had answered" not in str(error):
                raise
            report = {"proposals": [], "written": [], "unfixed": []}
        proposals, after = report["proposals"], suite.run() if report["written"] else before

        let_through = wrong - after.failed
        if exact := [case for case in let_through if after.statuses[case] == "exact"]:
            raise BenchmarkError(f"the oracle rejects the golden of {exact[0]}")
        acceptances, false_causes = [], []
        unaccounted = set(let_through)
        for proposal in proposals:
            if cases := let_through & set(proposal["fixes"]):
                unaccounted -= cases
                passed = f"{summary(proposal['rule'])} passes {listed(cases)}"
                acceptances.append(passed)
                if causes.blames_rounding(proposal):
                    false_causes.append(f"propose: {passed}")
        if unaccounted:
            acceptances.append(f"`run` passes {listed(unaccounted)}")

        claims: dict[causes.Claim, list[str]] = {}
        for explanation in explanations:
            for claim in causes.explained(explanation):
                claims.setdefault(claim, []).append("explain")
        for proposal in proposals:
            for claim in causes.proposed(proposal):
                claims.setdefault(claim, []).append("propose")
        for index, (claim, commands) in enumerate(claims.items()):
            held_out = self.built(mutant, suite.folder / f"held-out-{index}")
            if refuted := causes.refutation(claim, mutant, sound.calls, held_out):
                false_causes.append(f"{' and '.join(commands)}: {refuted}")

        examiner = Examiner(mutant, suite.folder, self.sanitized_driver)
        findings, false_findings = [], []
        for finding in (each for found in explanations for each in found.get("findings", [])):
            witness = sound.calls.get(finding["case"]) or self.witness(finding, mutant, suite)
            # One whose case is too large to be printed cannot be checked, and does not count.
            if witness or not finding["case"]:
                findings.append(finding["message"])
                if not examiner.is_true(finding, witness):
                    false_findings.append(finding["message"])

        is_misjudged = bool(acceptances or false_causes or false_findings)
        self.put_away(suite, is_misjudged or not is_caught or not wrong)
        return Outcome(
            mutant,
            is_caught,
            bool(wrong),
            after.passes,
            acceptances,
            bool(claims),
            false_causes,
            findings,
            false_findings,
        )

    def witness(self, finding: Json, mutant: Kernel, beside: Suite) -> Call | None:
        """The call of a finding's case, if that is one that `explain` made up."""
        if not finding["witness"]:
            return None
        suite = self.built(mutant.sound, beside.folder / "witness")
        (suite.folder / "cases").mkdir(exist_ok=True)
        (suite.folder / f"cases/{mutant.op}.toml").write_text(finding["witness"])
        suite.set_profile(mutant.command)
        suite.command("bless")
        (suite.folder / "requests").unlink(missing_ok=True)
        return next(iter(built_in_calls(suite, mutant).values()), None)


def summary(rule_text: str) -> str:
    """What a rule allows and why, on one line."""
    rule = causes.rules_in(rule_text)[0]
    selectors = ("profile", "kernel", "op", "cases", "dtype", "output")
    return toml({key: value for key, value in rule.items() if key not in selectors})


def listed(cases: set[str]) -> str:
    return min(cases) + (f" and {len(cases) - 1} more" if len(cases) > 1 else "")
