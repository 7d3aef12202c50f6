// The first tab: what failed, why, and what to do next.

import { addressOf } from "page/address.js";
import { div, make, span } from "page/dom.js";
import { drifts } from "page/drifts.js";
import { failureCard, failureIndex } from "page/failure.js";
import { totals } from "page/profiles.js";
import { report } from "page/report.js";
import { ruleInBrief, rulesWithLimits } from "page/rules.js";
import { aside, capitalised, count, inBatches, linkToTrials, sentence } from "page/widgets.js";

const FAILURES_AT_ONCE = 10;
const DRIFTS_AT_ONCE = 12;
const GAPS_AT_ONCE = 5;
const RULES_SHOWN = 5;

/**
 * @param {import("page/drifts.js").Drift} drift
 * @param {number} position
 */
function driftRow({ kernel, op, profiles, trials, words }, position) {
  const profile = [...profiles].sort();
  const where =
    profile.length > 1 && profile.length === report.profiles.length ? "every profile" : profile.join(", ");
  return div(
    "drift",
    div(
      "spread",
      span("", make("b", {}, `${kernel} ${op}`), span("dim", ` on ${where}`)),
      linkToTrials({ drift: position + 1 }, count(trials, "trial")),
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
  const briefs = report.beyond_trials.filter(({ standing }) => standing !== "exact");
  return [
    failures.length > 0 && [
      make("h2", {}, "What failed", span("dim", ` ${count(failures.length, "cause")}`)),
      failures.length > 1 && div("card list index", inBatches(failures, FAILURES_AT_ONCE, failureIndex)),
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
