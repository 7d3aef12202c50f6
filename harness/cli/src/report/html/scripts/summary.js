// The first tab: what failed, why, and what to do next.

import { addressOf } from "page/address.js";
import { div, make, span } from "page/dom.js";
import { failureCard } from "page/failure.js";
import { totals } from "page/profiles.js";
import { allTrials, isFailure, report } from "page/report.js";
import { ruleInBrief, rulesWithLimits } from "page/rules.js";
import { aside, capitalised, count, inBatches, linkToTrials, sentence } from "page/widgets.js";

const FAILURES_AT_ONCE = 10;
const DRIFTS_AT_ONCE = 12;
const GAPS_AT_ONCE = 5;
const RULES_SHOWN = 5;

/** @typedef {{ kernel: string, op: string, profiles: Set<string>, trials: number, words: string }} Drift */

/** The differences that rules allow, by kernel, op and cause. The commonest come first. */
function allowedDrifts() {
  /** @type {Map<string, Drift>} */
  const drifts = new Map();
  for (const { test, column, trial } of allTrials()) {
    if (!trial.differs || isFailure(trial.status)) continue;
    const { kernel } = test;
    const { op } = report.cases[test.case];
    const cause = trial.explanation === null ? null : report.explanations[trial.explanation].cause;
    const reason = report.rules[trial.rules[0]]?.reason;
    const words = cause ?? (reason ? `No cause was found. Your rule says: “${reason}”` : trial.headline);
    const key = JSON.stringify([kernel, op, words]);
    const drift = drifts.get(key) ?? { kernel, op, profiles: new Set(), trials: 0, words };
    drift.profiles.add(report.profiles[column].name);
    drift.trials++;
    drifts.set(key, drift);
  }
  return [...drifts.values()].sort((a, b) => b.trials - a.trials);
}

/** @param {Drift} drift */
function driftRow({ kernel, op, profiles, trials, words }) {
  const profile = [...profiles].sort();
  const where =
    profile.length > 1 && profile.length === report.profiles.length ? "every profile" : profile.join(", ");
  return div(
    "drift",
    div(
      "spread",
      span("", make("b", {}, `${kernel} ${op}`), span("dim", ` on ${where}`)),
      linkToTrials({ kernel, op, profile, status: "allowed" }, count(trials, "trial")),
    ),
    sentence(words),
  );
}

/** @param {Brief} brief */
function briefRow({ kind, name, standing, message }) {
  const link = make(
    "a",
    { href: addressOf(`${kind}s`), className: standing === "differs" ? "" : "bad" },
    standing,
  );
  return div("drift", div("spread", make("b", {}, `The ${kind} of ${name}`), link), sentence(message));
}

function findings() {
  const { failures } = report;
  const drifts = allowedDrifts();
  const briefs = report.beyond_trials.filter(({ standing }) => standing !== "exact");
  return [
    failures.length > 0 && [
      make("h2", {}, "What failed", span("dim", ` ${count(failures.length, "cause")}`)),
      inBatches(failures, FAILURES_AT_ONCE, failureCard),
    ],
    briefs.length > 0 && [
      make("h2", {}, "What sweeps and traces found"),
      div("card list", inBatches(briefs, DRIFTS_AT_ONCE, briefRow)),
    ],
    drifts.length > 0 && [
      make("h2", {}, "Drift that the rules allow"),
      div("card list", inBatches(drifts, DRIFTS_AT_ONCE, driftRow)),
    ],
    failures.length + briefs.length + drifts.length === 0 && [
      make("h2", {}, "No drift"),
      div("card", aside("Every result that the kernels gave is equal to its golden.")),
    ],
  ];
}

/** @param {[string, Tab][]} furtherTabs */
function sidebar(furtherTabs) {
  const profile = (/** @type {Profile} */ it) => div("profile", make("b", {}, it.label), totals(it));
  const furtherTab = (/** @type {[string, Tab]} */ [address, { title, headline, hasFailure }]) => [
    make("h2", {}, title),
    div("card", make("a", { href: addressOf(address), className: hasFailure ? "bad" : "" }, headline)),
  ];
  return [
    make("h2", {}, "Profiles"),
    div("card", report.profiles.map(profile)),
    furtherTabs.map(furtherTab),
    rulesWithLimits.length > 0 && [
      make("h2", {}, "Closest to their limits"),
      div(
        "card",
        rulesWithLimits.slice(0, RULES_SHOWN).map(ruleInBrief),
        make("a", { href: addressOf("rules") }, "See every rule"),
      ),
    ],
  ];
}

/**
 * @param {[string, Tab][]} furtherTabs Each after its address.
 * @returns {Tab}
 */
export function summaryTab(furtherTabs) {
  const kernels = new Set(report.tests.map((test) => test.kernel));
  const extent = [
    count(report.cases.length, "case"),
    count(kernels.size, "kernel"),
    count(report.profiles.length, "profile"),
  ];
  const gap = (/** @type {string} */ text) => div("notice bad", sentence(capitalised(text)));
  const element = make(
    "section",
    { className: "page" },
    make(
      "header",
      { id: "verdict" },
      make(
        "span",
        { className: `seal ${report.is_clean ? "good" : "bad"}`, ariaHidden: "true" },
        report.is_clean ? "✓" : "✕",
      ),
      div("", make("h1", {}, capitalised(report.verdict)), aside(extent.join(" · "))),
    ),
    inBatches(report.gaps, GAPS_AT_ONCE, gap),
    div("columns", div("stack", findings()), div("stack", sidebar(furtherTabs))),
  );
  return { title: "Summary", element };
}
