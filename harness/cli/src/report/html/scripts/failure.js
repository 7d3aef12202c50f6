// One cause of failure, in the same sentences as the terminal's.

import { copyable } from "page/copying.js";
import { div, make, span } from "page/dom.js";
import { badge, capitalised, count, facts, linkToTrials, sentence } from "page/widgets.js";

/**
 * A note may end with a driver's stderr, whose lines start with a bar.
 * @param {string[]} lines
 */
export function causeInWords([first, ...rest]) {
  const hasStderr = rest.some((line) => line.startsWith("|"));
  return [
    div("cause", sentence(capitalised(first))),
    hasStderr ? make("pre", { className: "note" }, rest.join("\n")) : div("dim", rest.map(sentence)),
  ];
}

/** @param {Failure} failure */
export const nextSteps = (failure) =>
  failure.steps.map(({ purpose, command }) => [
    sentence(capitalised(purpose) + (command ? ":" : ".")),
    command && copyable(command),
  ]);

/** @param {Failure["worst"][number]} element */
const wrongElement = ({ place, inputs, values }) =>
  div(
    "element",
    div("", span("place", place), span("dim", inputs)),
    div(
      "",
      values.map((value) => span(value.startsWith("actual ") ? "bad" : "", value)),
    ),
  );

/**
 * One row of the list above the cards, so that every cause is on the first screen.
 * @param {Failure} failure
 * @param {number} position
 */
export function failureIndex({ status, heading, cause, worst_trial }, position) {
  const opened = { cause: position + 1, test: worst_trial.test, on: worst_trial.profile };
  return div(
    "",
    div("title", badge(status), linkToTrials(opened, heading)),
    div("dim", sentence(capitalised(cause[0]))),
  );
}

/**
 * @param {Failure} failure
 * @param {number} position
 */
export function failureCard(failure, position) {
  const cause = position + 1;
  const { test, profile } = failure.worst_trial;
  return make(
    "article",
    { className: "card failure" },
    div("title", badge(failure.status), make("h3", {}, failure.heading)),
    facts([
      ["Cause", causeInWords(failure.cause)],
      ["Worst", failure.worst.map(wrongElement)],
      ["Inputs", failure.inputs.map((line) => make("pre", {}, line))],
      ["Rule", failure.rules.map((line) => sentence(line))],
      ["Next", nextSteps(failure)],
      ["Rerun", copyable(failure.rerun)],
    ]),
    div(
      "row links",
      linkToTrials(
        { cause, test, on: profile },
        failure.trials > 1 ? "Open the worst trial" : "Open the trial",
      ),
      failure.trials > 1 && linkToTrials({ cause }, `List the ${count(failure.trials, "trial")}`),
    ),
  );
}
