// The differences that rules allow, by kernel, op and cause.

import { allTrials, isFailure, report } from "page/report.js";

/** @typedef {{ kernel: string, op: string, profiles: Set<string>, trials: number, words: string }} Drift */

/** @type {Map<Trial, Drift>} */
export const driftOf = new Map();

function gather() {
  /** @type {Map<string, Drift>} */
  const byKey = new Map();
  for (const { test, column, trial } of allTrials()) {
    if (!trial.differs || isFailure(trial.status)) continue;
    const { kernel } = test;
    const { op } = report.cases[test.case];
    const cause = trial.explanation === null ? null : report.explanations[trial.explanation].cause;
    const reason = report.rules[trial.rules[0]]?.reason;
    const words = cause ?? (reason ? `No cause was found. Your rule says: “${reason}”` : trial.headline);
    const key = JSON.stringify([kernel, op, words]);
    const drift = byKey.get(key) ?? { kernel, op, profiles: new Set(), trials: 0, words };
    drift.profiles.add(report.profiles[column].name);
    drift.trials++;
    byKey.set(key, drift);
    driftOf.set(trial, drift);
  }
  return [...byKey.values()].sort((a, b) => b.trials - a.trials);
}

/** The commonest come first. */
export const drifts = gather();
