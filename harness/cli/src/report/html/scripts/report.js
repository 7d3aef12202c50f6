// The report's data.

import { byId } from "page/dom.js";
import { inflate } from "page/inflate.js";

/** @type {Report} */
export const report = JSON.parse(new TextDecoder().decode(await inflate(byId("data"))));

/** The statuses that at least one trial has. */
export const occurringStatuses = report.statuses.filter((_, position) =>
  report.profiles.some((profile) => profile.totals[position] > 0),
);

const failing = new Set(report.statuses.filter((status) => !status.passes).map((status) => status.name));

/** @param {string} status */
export const isFailure = (status) => failing.has(status);

/** @returns {Generator<Cell & { trial: Trial }>} */
export function* allTrials() {
  for (const test of report.tests) {
    for (const [column, trial] of test.trials.entries()) {
      if (trial) yield { test, column, trial };
    }
  }
}
