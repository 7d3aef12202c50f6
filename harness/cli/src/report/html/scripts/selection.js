// Which trials the filters in the address choose.

import { settings } from "page/address.js";
import { driftOf, drifts } from "page/drifts.js";
import { isFailure, report } from "page/report.js";
import { statusInWords } from "page/widgets.js";

/** The settings of the address that are filters. */
export const FILTERS = ["q", "status", "op", "kernel", "profile", "disagree", "cause", "rule", "drift"];

/**
 * The choices of the status filter that cover several statuses.
 * @type {Map<string, { label: string, takes: (trial: Trial) => boolean }>}
 */
export const STATUS_GROUPS = new Map([
  ["failing", { label: "Any failure", takes: (/** @type {Trial} */ trial) => isFailure(trial.status) }],
  ["allowed", { label: "Allowed drift", takes: (trial) => trial.differs && !isFailure(trial.status) }],
  ["differing", { label: "Any difference", takes: (trial) => trial.differs }],
]);

/**
 * @typedef {object} Selection
 * @property {number[]} columns The positions of the chosen profiles.
 * @property {Test[]} tests Those with a chosen trial.
 * @property {(cell: Cell) => boolean} takes
 */

/** @param {(string | null)[]} parts */
const searchable = (...parts) => parts.join("\n").toLowerCase();

const failureTexts = report.failures.map((it) =>
  it.is_note ? "" : searchable(...it.cause, ...it.behaviours),
);
const explanationTexts = report.explanations.map((it) => searchable(it.cause, it.summary));
const ruleTexts = report.rules.map((it) => searchable(it.allows, it.reason, it.place));

/**
 * Whether a trial has `word` in its names, its status, its cause or the rule that it needs.
 * @param {string} word
 * @returns {(test: Test, column: number, trial: Trial) => boolean}
 */
function searchFor(word) {
  const has = (/** @type {string} */ text) => text.includes(word);
  const inProfile = report.profiles.map((profile) => has(searchable(profile.label)));
  const [inFailure, inExplanation, inRule] = [failureTexts, explanationTexts, ruleTexts].map((texts) =>
    texts.map(has),
  );
  return (test, column, trial) =>
    inProfile[column] ||
    (trial.failure !== null && inFailure[trial.failure]) ||
    (trial.explanation !== null && inExplanation[trial.explanation]) ||
    (trial.status !== "exact" && trial.rules.some((rule) => inRule[rule])) ||
    has(
      searchable(
        test.name,
        report.cases[test.case].op,
        trial.status,
        statusInWords(trial.status),
        trial.note,
      ),
    );
}

/**
 * @param {URLSearchParams} filters
 * @param {string[]} searched The profiles that the search names. Several are shown side by side.
 */
function chosenColumns(filters, searched) {
  const isChosen = (/** @type {string} */ name) =>
    (!filters.has("profile") || filters.getAll("profile").includes(name)) &&
    (searched.length < 2 || searched.includes(searchable(name)));
  return [...report.profiles.keys()].filter((column) => isChosen(report.profiles[column].name));
}

/** @param {string} word */
const isProfileName = (word) => report.profiles.some((profile) => searchable(profile.name) === word);

/** @returns {Selection} */
export function select() {
  const filters = settings();
  const [q, status, op, kernel, cause, rule] = ["q", "status", "op", "kernel", "cause", "rule"].map((key) =>
    filters.get(key),
  );
  const words = (q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  // A profile's name also turns up in the rules and notes of other profiles, which are not what is meant.
  const profiles = words.filter(isProfileName);
  const inProfiles = report.profiles.map(
    ({ label }) => profiles.length === 0 || profiles.some((word) => searchable(label).includes(word)),
  );
  const columns = chosenColumns(filters, profiles);
  const searches = words.filter((word) => !isProfileName(word)).map(searchFor);
  const drift = filters.get("drift");
  const hasStatus = STATUS_GROUPS.get(status ?? "")?.takes ?? ((trial) => !status || trial.status === status);

  const disagrees = (/** @type {Test} */ test) =>
    new Set(columns.flatMap((column) => test.trials[column]?.reply ?? [])).size > 1;
  const takesTest = (/** @type {Test} */ test) =>
    (!op || report.cases[test.case].op === op) &&
    (!kernel || test.kernel === kernel) &&
    (!filters.has("disagree") || disagrees(test));
  const takes = (/** @type {Cell} */ { test, column }) => {
    const trial = test.trials[column];
    return (
      trial !== null &&
      inProfiles[column] &&
      hasStatus(trial) &&
      (!drift || (driftOf.has(trial) && driftOf.get(trial) === drifts[Number(drift) - 1])) &&
      (!cause || trial.failure === Number(cause) - 1) &&
      (!rule || trial.rules.includes(Number(rule) - 1)) &&
      searches.every((search) => search(test, column, trial))
    );
  };
  const tests = report.tests.filter(
    (test) => takesTest(test) && columns.some((column) => takes({ test, column })),
  );
  return { columns, tests, takes };
}
