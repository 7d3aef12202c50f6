// The tab with the filters, the matrix and the open trial.

import { change, setting, settings, wholeSetting } from "page/address.js";
import { div, make } from "page/dom.js";
import { filters, search, showFilters } from "page/filters.js";
import { drawMatrix, focusMatrix, markOpen, matrix, ROWS_ON_A_PAGE } from "page/matrix.js";
import { focusPanel, NO_TRIAL, panel, showTrial } from "page/panel.js";
import { report } from "page/report.js";
import { FILTERS, select } from "page/selection.js";

const gone = make("div", { id: "gone", className: "notice bad", role: "status", hidden: true });
const list = div("stack", filters, gone, matrix);
const element = make("section", { id: "trials" }, list, panel);
/** On a screen this narrow, the open trial covers the matrix. trials.css has the same width. */
const narrowScreen = matchMedia("(max-width: 899px)");

/** What the matrix was last drawn from, so that opening a trial leaves it as it is. */
let drawn = "";
/** The filters as they last were. */
let filtered = "";
/** @type {Cell | null} */
let openCell = null;

/** @param {Cell} cell */
function open({ test, column }) {
  change({ ...NO_TRIAL, test: test.name, on: report.profiles[column].name, page: null });
  focusPanel();
}

/**
 * The trial that the address names, if its row and its column are among those chosen.
 * @param {import("page/selection.js").Selection} selection
 * @returns {Cell | null}
 */
function namedCell({ tests, columns }) {
  const [name, profile] = [setting("test"), setting("on")];
  const test = tests.find((it) => it.name === name);
  const column = columns.find((it) => report.profiles[it].name === profile);
  return test && column !== undefined && test.trials[column] ? { test, column } : null;
}

/**
 * What the address names and the report lacks, as a link from an earlier report may.
 * @param {URLSearchParams} address
 */
function missingNames(address) {
  const tests = address.getAll("test").filter((name) => !report.tests.some((test) => test.name === name));
  const profiles = [...new Set([...address.getAll("on"), ...address.getAll("profile")])].filter(
    (name) => !report.profiles.some((profile) => profile.name === name),
  );
  return [...tests.map((name) => `test ${name}`), ...profiles.map((name) => `profile ${name}`)];
}

/** @param {Test[]} tests */
function firstRowOfPage(tests) {
  const page = wholeSetting("page");
  const wanted = page === 0 && openCell ? tests.indexOf(openCell.test) : (page - 1) * ROWS_ON_A_PAGE;
  const row = Math.max(0, Math.min(wanted, tests.length - 1));
  return row - (row % ROWS_ON_A_PAGE);
}

function update() {
  const now = settings();
  const selection = select();
  const cell = namedCell(selection);
  const filtering = JSON.stringify(FILTERS.map((key) => now.getAll(key)));
  const isSameCell = cell?.test === openCell?.test && cell?.column === openCell?.column;
  const isNewFilter = filtering !== filtered;
  filtered = filtering;
  const isFilteredOut = cell === null || (isNewFilter && isSameCell && !selection.takes(cell));
  const missing = missingNames(now);
  gone.hidden = missing.length === 0;
  gone.textContent = `This report has no ${missing.join(" and no ")}.`;
  if (now.has("test") && isFilteredOut && gone.hidden) return change(NO_TRIAL, { step: false });

  const panelHadFocus = panel.contains(document.activeElement);
  openCell = cell;
  showFilters(selection.tests.length);
  element.classList.toggle("has-trial", cell !== null);
  coverList();
  const start = firstRowOfPage(selection.tests);
  if (drawn !== filtering + start) drawMatrix(selection, start, open);
  drawn = filtering + start;
  markOpen(cell);
  showTrial(cell, selection.columns, close);
  if (panelHadFocus && !cell) focusMatrix();
}

/** Closing keeps the page of the matrix that the trial was on. */
function close() {
  const page = firstRowOfPage(select().tests) / ROWS_ON_A_PAGE + 1;
  change({ ...NO_TRIAL, page: page > 1 ? page : null });
}

/** What is covered must not take the keyboard. */
function coverList() {
  list.inert = openCell !== null && narrowScreen.matches;
}

/** @param {KeyboardEvent} event */
function useShortcut(event) {
  if (element.hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "checkbox";
  if (event.key === "Escape" && openCell && event.target !== search) close();
  else if (event.key === "/" && !isTyping) search.focus();
  else if (["ArrowDown", "Enter"].includes(event.key) && event.target === search) focusMatrix();
  else return;
  event.preventDefault();
}

/** @returns {Tab} */
export function trialsTab() {
  addEventListener("keydown", useShortcut);
  narrowScreen.addEventListener("change", coverList);
  const updateAndFocus = () => {
    update();
    // A link or a reload has opened the trial, and nothing in view has the focus.
    if (openCell && !element.contains(document.activeElement)) focusPanel();
  };
  return { title: "Trials", element, update: updateAndFocus };
}
