// The rules, ranked by how much of their tolerance the trials and sweeps use.

import { addressOf } from "page/address.js";
import { div, make, span } from "page/dom.js";
import { allTrials, report } from "page/report.js";
import { aside, bar, count, inBatches, linkToTrials, paragraph } from "page/widgets.js";

const RULES_AT_ONCE = 50;
/** From this share on, a small change to a kernel or a case may break the rule. */
const NEARLY_USED_UP = 0.8;

/**
 * @typedef {object} Usage
 * @property {number} position
 * @property {number} trials
 * @property {number} broken How many outputs of trials go beyond the rule.
 * @property {Closest | null} closest
 */

/**
 * The limit with the least room, and the trial or sweep that leaves it so little.
 * @typedef {object} Closest
 * @property {LimitUse} limit
 * @property {boolean} isBroken
 * @property {string} subject Its kernel and op.
 * @property {() => HTMLElement} link
 */

/** @param {Usage} usage */
const rank = ({ closest }) => (closest?.isBroken ? Infinity : (closest?.limit.share ?? -1));

/**
 * @param {Usage} usage
 * @param {LimitUse[]} used
 * @param {Omit<Closest, "limit">} user
 */
function noteUse(usage, used, user) {
  for (const limit of used) {
    const { closest } = usage;
    const isCloser = !closest || limit.share > closest.limit.share;
    if (closest?.isBroken === user.isBroken ? isCloser : !closest?.isBroken) usage.closest = { ...user, limit };
  }
}

function rankRules() {
  /** @type {Usage[]} */
  const usages = report.rules.map((_, position) => ({ position, trials: 0, broken: 0, closest: null }));
  for (const { test, column, trial } of allTrials()) {
    for (const rule of trial.rules) usages[rule].trials++;
    for (const { rule, used, is_broken } of trial.comparisons.map((at) => report.comparisons[at])) {
      if (rule === null || used.length === 0) continue;
      if (is_broken) usages[rule].broken++;
      const on = report.profiles[column].name;
      noteUse(usages[rule], used, {
        isBroken: is_broken,
        subject: `${test.kernel} ${report.cases[test.case].op}`,
        link: () => linkToTrials({ rule: rule + 1, test: test.name, on }, `${test.name} on ${on}`),
      });
    }
  }
  for (const { name, kernel, op, rule, used, is_broken } of report.sweep_uses) {
    noteUse(usages[rule], used, {
      isBroken: is_broken,
      subject: `${kernel} ${op}`,
      link: () => make("a", { href: addressOf("sweeps") }, `the sweep of ${name}`),
    });
  }
  return usages.sort((a, b) => rank(b) - rank(a) || b.trials - a.trials);
}

const ranked = rankRules();
export const rulesWithLimits = ranked.filter((usage) => usage.closest !== null);

/**
 * @param {number} share
 * @param {boolean} isBroken
 */
export function gauge(share, isBroken) {
  if (isBroken) return div("gauge", bar(["bad", 1]), span("bad", "exceeded"));
  // Rounding down keeps 100% for a limit that has no room at all.
  const percent = share > 0 && share < 0.01 ? "<1%" : `${Math.floor(100 * share + 1e-9)}%`;
  return div("gauge", bar([share >= NEARLY_USED_UP ? "allowed" : "good", share]), span("", percent));
}

/** @param {Rule} rule */
export const ruleInWords = ({ allows, place, reason, headroom }) =>
  div(
    "",
    div("row", make("code", { className: "allows" }, allows), span("dim", place)),
    paragraph(reason),
    headroom && aside(`Room on purpose: ${headroom}`),
  );

/**
 * One line, for the summary.
 * @param {Usage} usage
 */
export const ruleInBrief = ({ position, closest }) =>
  closest &&
  div(
    "brief",
    div(
      "spread",
      linkToTrials({ rule: position + 1 }, make("code", {}, closest.limit.setting)),
      span("dim", closest.subject),
    ),
    gauge(closest.limit.share, closest.isBroken),
  );

/** @param {Usage} usage */
function closestTrial({ position, closest, broken }) {
  const rule = position + 1;
  if (broken > 0) return linkToTrials({ rule, status: "failing" }, `${count(broken, "output")} beyond it`);
  if (closest?.isBroken) return aside("Exceeded in ", closest.link());
  if (!closest || closest.limit.share === 0) return null;
  const { limit, link } = closest;
  return aside(`${limit.used} of `, make("code", {}, limit.setting), " in ", link());
}

/** @param {Usage} usage */
function ruleRow(usage) {
  const { position, trials, closest } = usage;
  return div(
    "rule",
    ruleInWords(report.rules[position]),
    div("", closest && gauge(closest.limit.share, closest.isBroken), closestTrial(usage)),
    linkToTrials({ rule: position + 1 }, count(trials, "trial")),
  );
}

/** @returns {Tab} */
export function rulesTab() {
  const others = ranked.filter((usage) => usage.closest === null);
  const list = (/** @type {string} */ id, /** @type {Usage[]} */ usages) =>
    make("div", { id, className: "card list" }, inBatches(usages, RULES_AT_ONCE, ruleRow));
  const element = make(
    "section",
    { className: "page" },
    make("h1", {}, "Rules"),
    ranked.length === 0 && aside("No rule applies to any trial, so every result has to be exact."),
    rulesWithLimits.length > 0 && [
      aside(
        "Rules with a limit, ranked by the largest share of it that a trial or a sweep uses. The first have the least room left.",
      ),
      list("limited", rulesWithLimits),
    ],
    others.length > 0 && [
      make("h2", {}, "Rules with no limit to use up"),
      aside("These name a cause, accept a known failure, let a kernel decline, or ask for exact results."),
      list("unlimited", others),
    ],
  );
  return { title: "Rules", element };
}
