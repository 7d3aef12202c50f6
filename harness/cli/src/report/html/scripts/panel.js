// The open trial: what happened, why, what to do next, and its outputs.

import { change, setting } from "page/address.js";
import { charts, toleranceUsed } from "page/comparison.js";
import { copyable } from "page/copying.js";
import { div, fill, make, span } from "page/dom.js";
import { causeInWords, nextSteps } from "page/failure.js";
import { report } from "page/report.js";
import { ruleInWords } from "page/rules.js";
import { showValues, values } from "page/values.js";
import {
  aside,
  badge,
  breakable,
  count,
  facts,
  keepingFocus,
  linkToTrials,
  paragraph,
  sentence,
  sign,
  table,
} from "page/widgets.js";

/** The settings of the address that belong to the open trial. */
export const NO_TRIAL = { test: null, on: null, output: null, values: null, from: null };

export const panel = make("aside", { id: "trial", hidden: true, ariaLabel: "The open trial" });

/**
 * What the panel was last drawn from.
 * @type {{ trial: Trial, output: number, columns: string } | null}
 */
let drawn = null;

export function focusPanel() {
  panel.querySelector("h2")?.focus({ preventScroll: true });
}

/**
 * Buttons that go to the same test on the other profiles.
 * @param {Cell} cell
 * @param {number[]} columns
 */
function profileButtons({ test, column: open }, columns) {
  const button = (/** @type {number} */ column) => {
    const { name } = report.profiles[column];
    const trial = test.trials[column];
    const properties = {
      name: `on ${name}`,
      ariaPressed: String(column === open),
      onclick: () => change({ on: name }),
    };
    return trial && make("button", { type: "button", ...properties }, sign(trial.status), ` ${name}`);
  };
  return columns.length > 1 && div("row switch", columns.map(button));
}

/**
 * The cause that the trial shares with others, or else its own note, or else what explains its drift.
 * @param {Trial} trial
 */
function causeLines({ failure, explanation, note }) {
  if (failure !== null && !report.failures[failure].is_note) return report.failures[failure].cause;
  if (note !== null) return note.split("\n");
  if (explanation === null) return [];
  const { cause, summary } = report.explanations[explanation];
  return [cause ?? summary];
}

/** @param {Trial} trial */
function cause(trial) {
  const lines = causeLines(trial);
  const found = trial.explanation === null ? null : report.explanations[trial.explanation];
  const evidence = found && make("pre", { className: "note" }, [found.summary, ...found.details].join("\n"));
  return [
    lines.length > 0 && causeInWords(lines),
    evidence && make("details", {}, make("summary", {}, "Evidence"), evidence),
  ];
}

/** @param {Trial} trial */
function rules(trial) {
  if (trial.broken_rules.length > 0) return trial.broken_rules.map((line) => sentence(line));
  // No rule has a say in these.
  if (["crashed", "timed_out"].includes(trial.status)) return [];
  return trial.rules.map((position) => ruleInWords(report.rules[position]));
}

/**
 * @param {Test} test
 * @param {Trial} trial
 */
function account(test, trial) {
  const { op, place, about } = report.cases[test.case];
  const failure = trial.failure === null ? null : report.failures[trial.failure];
  const others =
    failure &&
    failure.trials > 1 &&
    linkToTrials(
      { cause: Number(trial.failure) + 1 },
      `${count(failure.trials, "trial")} fail for this cause`,
    );
  return facts([
    ["Cause", [cause(trial), others]],
    ["Rule", rules(trial)],
    ["Next", failure && nextSteps(failure)],
    ["Rerun", copyable(trial.rerun)],
    ["Kernel", trial.precision !== null && paragraph(`${trial.precision}-bit, as measured`)],
    ["Case", [about && sentence(about), aside(`${op}, at ${place}`)]],
  ]);
}

/**
 * The output that the address names, or else the one that most needs a look.
 * @param {Output[]} outputs
 * @param {Comparison[]} comparisons
 */
function chosenOutput(outputs, comparisons) {
  const choices = [
    outputs.findIndex((output) => output.name === setting("output")),
    comparisons.findIndex((comparison) => comparison.is_broken),
    comparisons.findIndex((comparison) => comparison.differs),
  ];
  return choices.find((position) => position >= 0) ?? 0;
}

/**
 * @param {Output[]} outputs
 * @param {Comparison[]} comparisons
 * @param {number} chosen
 */
function outputButtons(outputs, comparisons, chosen) {
  const button = (/** @type {Output} */ { name }, /** @type {number} */ position) => {
    const comparison = comparisons[position];
    const onclick = () => change({ output: name, values: null, from: null });
    const properties = { name: `output ${name}`, ariaPressed: String(position === chosen), onclick };
    return make(
      "button",
      { type: "button", ...properties },
      comparison && sign(statusOf(comparison)),
      ` ${name}`,
    );
  };
  return outputs.length > 1 && make("div", { id: "outputs", className: "row switch" }, outputs.map(button));
}

/** @param {Comparison} comparison */
function statusOf({ is_broken, differs }) {
  if (is_broken) return "failed";
  return differs ? "tolerated" : "exact";
}

/** @param {Comparison} comparison */
function comparisonDetails(comparison) {
  const [headings, ...rows] = comparison.worst;
  return [
    toleranceUsed(comparison),
    headings && div("part worst", make("h4", {}, "Worst elements"), table(headings, rows, "numbers")),
    charts(comparison, statusOf(comparison)),
  ];
}

/**
 * @param {Output[]} outputs
 * @param {Comparison[]} comparisons
 * @param {number} chosen
 */
function outputSection(outputs, comparisons, chosen) {
  const [output, comparison] = [outputs[chosen], comparisons[chosen]];
  return make(
    "section",
    { className: "stack" },
    div("row", make("h3", {}, `Output ${output.name}`), make("code", { className: "dim" }, output.kind)),
    outputButtons(outputs, comparisons, chosen),
    outputs.length > 1 && comparison && aside(comparison.summary),
    comparison && comparisonDetails(comparison),
    values,
  );
}

/**
 * @param {Cell} cell
 * @param {() => void} close
 */
const header = ({ test, column }, close) =>
  make(
    "header",
    {},
    make("h2", { tabIndex: -1 }, breakable(test.name), span("dim", ` on ${report.profiles[column].label}`)),
    make("button", { type: "button", ariaLabel: "Close", title: "Close (Esc)", onclick: close }, "✕"),
  );

/**
 * @param {Cell | null} cell
 * @param {number[]} columns The profiles to compare it with.
 * @param {() => void} close
 */
export function showTrial(cell, columns, close) {
  const trial = cell?.test.trials[cell.column];
  const before = drawn;
  panel.hidden = !trial;
  if (!cell || !trial) {
    drawn = null;
    return fill(panel);
  }
  const { outputs } = report.cases[cell.test.case];
  const comparisons = trial.comparisons.map((position) => report.comparisons[position]);
  const output = chosenOutput(outputs, comparisons);
  drawn = { trial, output, columns: columns.join() };

  if (before?.trial !== trial || before.output !== output || before.columns !== drawn.columns) {
    const scrolled = before?.trial === trial ? panel.scrollTop : 0;
    const status = div(
      "title",
      badge(trial.status),
      trial.headline !== causeLines(trial)[0] && sentence(trial.headline),
    );
    const overview = make(
      "section",
      { className: "stack" },
      profileButtons(cell, columns),
      status,
      account(cell.test, trial),
    );
    keepingFocus(panel, () =>
      fill(
        panel,
        header(cell, close),
        overview,
        outputs.length > 0 && outputSection(outputs, comparisons, output),
      ),
    );
    panel.scrollTop = scrolled;
  }
  if (outputs.length > 0) showValues(cell, columns, output);
}
