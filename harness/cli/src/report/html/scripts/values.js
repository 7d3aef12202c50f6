// The table of an output's values, with the profiles side by side.

import { change, setting, wholeSetting } from "page/address.js";
import { copyable } from "page/copying.js";
import { div, fill, make, span } from "page/dom.js";
import { distance, show, showBits } from "page/numbers.js";
import { isFailure, report } from "page/report.js";
import { loadSheet } from "page/sheet.js";
import { aside, keepingFocus, pager, table, withCommas } from "page/widgets.js";

/** @typedef {import("page/sheet.js").Sheet} Sheet */
/** @typedef {import("page/tensors.js").Tensor} Tensor */

const ROWS_AT_ONCE = 16;

export const values = make("div", { id: "values", className: "part" });
const heading = make("h4", {}, "Values on each profile");

/** @type {{ key: string, sheet: Promise<Sheet> } | null} */
let loaded = null;

/**
 * @param {Output} output
 * @param {number} index
 */
function placeOf({ shape, slots }, index) {
  if (slots) return `block ${Math.floor(index / slots.length)}, ${slots[index % slots.length]}`;
  const coordinates = [];
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    coordinates.unshift(index % shape[axis]);
    index = Math.floor(index / shape[axis]);
  }
  return `[${coordinates.join(", ")}]`;
}

/**
 * The index that `text` names, by a coordinate for each axis or by counting all the elements. For blocks, it names a block.
 * @param {Output} output
 * @param {string} text
 */
function indexOf({ shape, slots, length }, text) {
  if (!/^[\s[]*\d+([\s,]+\d+)*[\s\]]*$/.test(text)) return null;
  const numbers = (text.match(/\d+/g) ?? []).map(Number);
  if (numbers.length === 1) {
    const index = numbers[0] * (slots?.length ?? 1);
    return index < length ? index : null;
  }
  const fits =
    !slots && numbers.length === shape.length && numbers.every((number, axis) => number < shape[axis]);
  return fits ? numbers.reduce((index, number, axis) => index * shape[axis] + number, 0) : null;
}

/**
 * @param {Tensor} tensor
 * @param {number} index
 * @param {Output} output
 */
function valueCell(tensor, index, { slots }) {
  const bits = tensor.bits(index);
  const text = show(bits, tensor.dtype);
  // The numbers in blocks are all stored as floats, though most of them are codes.
  if (slots) return span("value", text.replace(/\.0$/, ""));
  return [span("value", text), tensor.dtype.float && span("bits", showBits(bits, tensor.dtype))];
}

/**
 * @param {Sheet} sheet
 * @param {Tensor} tensor
 * @param {number} index
 */
function gap({ golden, output }, tensor, index) {
  const places = golden && !output.slots && distance(golden.bits(index), tensor.bits(index), tensor.dtype);
  if (!places) return null;
  const unit = places === 1n || places === -1n ? " ULP" : " ULPs";
  return span("gap", ` (${places > 0 ? "+" : ""}${places}${tensor.dtype.float ? unit : ""})`);
}

/**
 * @param {Sheet} sheet
 * @param {Cell} cell
 * @param {number[]} indices
 */
function valueTable(sheet, { test, column: open }, indices) {
  const { output, inputs, golden } = sheet;
  // The open trial's column comes first, so that it is in view on any screen.
  const results = [...sheet.results].sort(
    (a, b) => Number(b.columns.includes(open)) - Number(a.columns.includes(open)),
  );
  const names = (/** @type {number[]} */ columns) =>
    columns.map((column) => div(column === open ? "open" : "", report.profiles[column].name));
  const resultCell = (
    /** @type {import("page/sheet.js").Result} */ { tensor, columns },
    /** @type {number} */ index,
  ) => {
    if (typeof tensor === "string") return span("dim", tensor);
    if (!sheet.differs(tensor, index)) return valueCell(tensor, index, output);
    const fails = columns.some((column) => isFailure(test.trials[column]?.status ?? ""));
    return make(
      "mark",
      { className: fails ? "bad" : "allowed" },
      valueCell(tensor, index, output),
      gap(sheet, tensor, index),
    );
  };
  const given = [...inputs, ...(golden ? [{ name: "golden", tensor: golden }] : [])];
  return table(
    ["index", ...given.map(({ name }) => name), ...results.map(({ columns }) => names(columns))],
    indices.map((index) => [
      placeOf(output, index),
      ...given.map(({ tensor }) => valueCell(tensor, index, output)),
      ...results.map((result) => resultCell(result, index)),
    ]),
    "numbers",
  );
}

/** @param {Output} output */
function jumpForm(output) {
  const placeholder = output.slots ? "Go to block" : "Go to index";
  const input = make("input", {
    name: "jump",
    placeholder,
    ariaLabel: placeholder,
    oninput: () => input.setCustomValidity(""),
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const from = indexOf(output, input.value);
    if (from !== null) return change({ values: "all", from });
    input.setCustomValidity(`There is no such place. The last is ${placeOf(output, output.length - 1)}.`);
    input.reportValidity();
  };
  return make("form", { autocomplete: "off", onsubmit }, input);
}

/**
 * @param {Sheet} sheet
 * @param {Cell} cell
 */
function drawSheet(sheet, cell) {
  const { output, differing } = sheet;
  const showsAll = setting("values") === "all" || differing.length === 0;
  const total = showsAll ? output.length : differing.length;
  const indexAt = (/** @type {number} */ row) => (showsAll ? row : differing[row]);
  const from = Math.min(wholeSetting("from"), indexAt(total - 1));
  const start = showsAll ? from : differing.findIndex((index) => index >= from);
  const indices = Array.from({ length: Math.min(ROWS_AT_ONCE, total - start) }, (_, offset) =>
    indexAt(start + offset),
  );

  const choice = (/** @type {string} */ name, /** @type {string} */ text, /** @type {number} */ elements) => {
    const ariaPressed = String(showsAll === (name === "all"));
    const onclick = () => change({ values: name, from: null });
    return make(
      "button",
      { type: "button", name, ariaPressed, disabled: elements === 0, onclick },
      `${text} `,
      span("dim", withCommas(elements)),
    );
  };
  const go = (/** @type {number} */ row) => change({ from: indexAt(row) || null }, { step: false });
  return [
    div(
      "row",
      div(
        "row switch",
        choice("differing", "Differing", differing.length),
        choice("all", "All", output.length),
      ),
      output.length > ROWS_AT_ONCE && jumpForm(output),
      pager({ start, size: ROWS_AT_ONCE, total, go }),
    ),
    valueTable(sheet, cell, indices),
  ];
}

/**
 * @param {Cell} cell
 * @param {number[]} columns
 * @param {number} position Which of the case's outputs.
 */
export async function showValues(cell, columns, position) {
  const { outputs, values_command } = report.cases[cell.test.case];
  const hasValues =
    outputs[position].golden !== null || columns.some((column) => cell.test.trials[column]?.values.length);
  if (values_command !== null || outputs[position].length === 0 || !hasValues) {
    loaded = null;
    const why =
      values_command === null
        ? aside("There are none.")
        : [aside(report.values_limit), copyable(values_command)];
    return fill(values, heading, why);
  }
  const key = JSON.stringify([cell.test.name, columns, position]);
  if (loaded?.key !== key) {
    loaded = { key, sheet: loadSheet(cell.test, columns, position) };
    // Keeping its height stops the panel from jumping while the new values load.
    values.style.minHeight = `${values.offsetHeight}px`;
    fill(values, heading, aside("Loading…"));
  }
  const loading = loaded;
  const sheet = await loading.sheet;
  if (loading !== loaded) return;
  keepingFocus(values, () => fill(values, heading, drawSheet(sheet, cell)));
  values.style.minHeight = "";
}
