// One output of one test on several profiles, loaded for the table of values.

import { report } from "page/report.js";
import { Tensor } from "page/tensors.js";
import { statusInWords } from "page/widgets.js";

/**
 * Profiles that gave the same thing.
 * @typedef {object} Result
 * @property {number[]} columns
 * @property {Tensor | string} tensor Or what they did in place of giving one.
 *
 * @typedef {object} Sheet
 * @property {Output} output
 * @property {{ name: string, tensor: Tensor }[]} inputs
 * @property {Tensor | null} golden
 * @property {Result[]} results
 * @property {(tensor: Tensor, index: number) => boolean} differs
 * @property {Uint32Array} differing The indices at which any profile differs, in order.
 */

/**
 * @param {Trial | null} trial
 * @param {number} position
 * @returns {number | string} The offset of the output, or why there is none.
 */
function sourceOf(trial, position) {
  if (!trial) return "not run";
  return trial.values[position] ?? (trial.status === "exact" ? "refused" : statusInWords(trial.status));
}

/**
 * @param {Test} test
 * @param {number[]} columns
 * @param {number} position Which of the case's outputs.
 * @returns {Promise<Sheet>}
 */
export async function loadSheet(test, columns, position) {
  const output = report.cases[test.case].outputs[position];
  const { length, dtype } = output;
  const golden = output.golden === null ? null : await Tensor.read(output.golden, length, dtype);
  const inputs = await Promise.all(
    output.inputs.map(async (it) => ({ name: it.name, tensor: await Tensor.read(it.at, length, it.dtype) })),
  );

  /** @type {Map<number | string, Result>} */
  const bySource = new Map();
  for (const column of columns) {
    const source = sourceOf(test.trials[column], position);
    if (!bySource.has(source)) {
      const load = async () => {
        if (typeof source === "string") return source;
        return golden && source === output.golden ? golden : Tensor.read(source, length, dtype, golden);
      };
      bySource.set(source, { columns: [], tensor: await load() });
    }
    bySource.get(source)?.columns.push(column);
  }
  const results = [...bySource.values()];

  const tensors = results.map((result) => result.tensor).filter((tensor) => tensor instanceof Tensor);
  // With no golden, the profiles can still be compared with each other.
  const baseline = golden ?? tensors[0];
  const nanBitsMatter = columns.some(
    (column) => report.comparisons[test.trials[column]?.comparisons[position] ?? -1]?.nan_bits,
  );
  const differs = (/** @type {Tensor} */ tensor, /** @type {number} */ index) =>
    tensor.differsAt(baseline, index, nanBitsMatter);
  const others = tensors.filter((tensor) => tensor !== baseline);
  const differing = new Uint32Array(length);
  let found = 0;
  for (let index = 0; index < length; index++) {
    if (others.some((tensor) => differs(tensor, index))) differing[found++] = index;
  }
  return { output, inputs, golden, results, differs, differing: differing.subarray(0, found) };
}
