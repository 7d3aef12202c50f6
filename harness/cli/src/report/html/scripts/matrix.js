// The matrix: a row for each test and a column for each profile. It is one stop for the Tab key.

import { change } from "page/address.js";
import { div, fill, make, span } from "page/dom.js";
import { occurringStatuses, report } from "page/report.js";
import { aside, breakable, keepingFocus, pager, sign, statusInWords } from "page/widgets.js";

export const ROWS_ON_A_PAGE = 100;
const ROWS_IN_A_LEAP = 10;

/** The least widths, in pixels. */
const NAME_WIDTH = 190;
const WORD_WIDTH = 116;
const SIGN_WIDTH = 26;

/** @type {import("page/selection.js").Selection} */
let selection = { columns: [], tests: [], takes: () => false };
let firstRow = 0;
/** @type {HTMLButtonElement[][]} */
let buttons = [];
/** The cell that has the keyboard, by its position in the selection. */
let cursor = { row: 0, column: 0 };

const grid = make("div", { id: "matrix", role: "grid", ariaLabel: "Trials", onkeydown: moveByKey });
const footer = div("footer");
export const matrix = div("stack", grid, footer);

/** Chooses the roomiest layout in which every profile's column fits. */
function fitColumns() {
  const room = (grid.clientWidth - NAME_WIDTH) / selection.columns.length;
  grid.style.setProperty("--columns", String(selection.columns.length));
  if (room >= WORD_WIDTH) grid.className = "words";
  else grid.className = room >= SIGN_WIDTH ? "signs" : "stacked";
}
new ResizeObserver(() => requestAnimationFrame(fitColumns)).observe(grid);

/** @param {typeof cursor} position */
const buttonAt = ({ row, column }) => buttons[row - firstRow]?.[column];

/** @param {typeof cursor} position */
function placeCursor(position) {
  buttonAt(cursor)?.setAttribute("tabindex", "-1");
  cursor = position;
  buttonAt(cursor)?.setAttribute("tabindex", "0");
}

export function focusMatrix() {
  buttonAt(cursor)?.focus();
}

/** @param {number} row */
function turnToRow(row) {
  const page = Math.floor(row / ROWS_ON_A_PAGE) + 1;
  change({ page: page > 1 ? page : null });
}

/** @param {KeyboardEvent} event */
function moveByKey(event) {
  const { row, column } = cursor;
  /** @type {Record<string, [number, number] | undefined>} */
  const moves = {
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    PageUp: [row - ROWS_IN_A_LEAP, column],
    PageDown: [row + ROWS_IN_A_LEAP, column],
    Home: [event.ctrlKey ? 0 : row, 0],
    End: [event.ctrlKey ? Infinity : row, Infinity],
  };
  const move = moves[event.key];
  // With these keys held, the arrows are the browser's Back and Forward.
  if (!move || event.altKey || event.metaKey) return;
  event.preventDefault();
  const within = (/** @type {number} */ value, /** @type {unknown[]} */ items) =>
    Math.max(0, Math.min(value, items.length - 1));
  const target = { row: within(move[0], selection.tests), column: within(move[1], selection.columns) };
  if (!buttonAt(target)) turnToRow(target.row);
  placeCursor(target);
  focusMatrix();
}

/**
 * @param {typeof cursor} position
 * @param {(cell: Cell) => void} open
 */
function cellButton(position, open) {
  const cell = { test: selection.tests[position.row], column: selection.columns[position.column] };
  const trial = cell.test.trials[cell.column];
  const profile = report.profiles[cell.column].name;
  const status = trial ? statusInWords(trial.status) : "not run";
  const button = make(
    "button",
    {
      type: "button",
      role: "gridcell",
      tabIndex: -1,
      className: trial?.status ?? "absent",
      title: `${profile}: ${trial?.headline ?? status}`,
      ariaLabel: `${cell.test.name} on ${profile}: ${status}`,
      ariaDisabled: trial ? null : "true",
      onfocus: () => placeCursor(position),
      onclick: () => trial && open(cell),
    },
    trial && sign(trial.status),
    span("word", status),
  );
  button.classList.toggle("unchosen", trial !== null && !selection.takes(cell));
  return button;
}

function legend() {
  return div(
    "row dim legend",
    occurringStatuses.map(({ name }) => span("", sign(name), ` ${statusInWords(name)}`)),
  );
}

/**
 * @param {typeof selection} chosen
 * @param {number} start The first row to draw.
 * @param {(cell: Cell) => void} open
 */
export function drawMatrix(chosen, start, open) {
  [selection, firstRow] = [chosen, start];
  const { columns, tests } = selection;
  const shown = tests.slice(start, start + ROWS_ON_A_PAGE);
  buttons = shown.map((_, offset) =>
    columns.map((_, column) => cellButton({ row: start + offset, column }, open)),
  );

  const heading = (/** @type {string} */ text) =>
    make("div", { role: "columnheader", title: text }, span("", text));
  const row = (/** @type {Test} */ test, /** @type {number} */ offset) => {
    const name = make(
      "div",
      { role: "rowheader" },
      span("case", breakable(report.cases[test.case].id)),
      " ",
      span("dim", test.kernel),
    );
    return make("div", { role: "row" }, name, buttons[offset]);
  };
  const headings = ["Case and kernel", ...columns.map((column) => report.profiles[column].name)].map(heading);
  fill(grid, make("div", { role: "row", className: "headings" }, headings), shown.map(row));
  grid.hidden = tests.length === 0;
  fitColumns();
  placeCursor({
    row: start,
    column: Math.max(
      0,
      columns.findIndex((column) => shown[0] && chosen.takes({ test: shown[0], column })),
    ),
  });

  const go = (/** @type {number} */ to) => {
    turnToRow(to);
    scrollTo(0, 0);
  };
  keepingFocus(footer, () =>
    fill(
      footer,
      tests.length === 0
        ? aside("No trial matches these filters.")
        : [legend(), pager({ start, size: ROWS_ON_A_PAGE, total: tests.length, go })],
    ),
  );
}

/**
 * Marks the trial that is open, and brings it into view.
 * @param {Cell | null} cell
 */
export function markOpen(cell) {
  grid.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  fitColumns();
  if (!cell) return;
  const position = {
    row: selection.tests.indexOf(cell.test),
    column: selection.columns.indexOf(cell.column),
  };
  const button = buttonAt(position);
  if (!button) return;
  placeCursor(position);
  button.ariaSelected = "true";
  button.scrollIntoView({ block: "nearest" });
}
