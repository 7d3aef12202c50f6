// The controls above the matrix. They write to the address, and are set from it.

import { change, setting, settings } from "page/address.js";
import { div, fill, make, span } from "page/dom.js";
import { drifts } from "page/drifts.js";
import { occurringStatuses, report } from "page/report.js";
import { FILTERS, STATUS_GROUPS } from "page/selection.js";
import { capitalised, count, statusInWords, withCommas } from "page/widgets.js";

/**
 * @param {import("page/address.js").Settings} changes
 * @param {{ step: boolean }} [options]
 */
const filterBy = (changes, options) => change({ ...changes, page: null }, options);

/**
 * @param {string} key
 * @param {string[][]} choices Each a value and its label.
 */
function menu(key, choices) {
  const options = [["", `Any ${key}`], ...choices].map(([value, label]) => make("option", { value }, label));
  const select = make("select", { id: key, ariaLabel: capitalised(key) }, options);
  select.onchange = () => filterBy({ [key]: select.value });
  return select;
}

/** @param {string[]} names */
const choicesOf = (names) => [...new Set(names)].sort().map((name) => [name, name]);

const menus = [
  menu("status", [
    ...[...STATUS_GROUPS].map(([value, { label }]) => [value, label]),
    ...occurringStatuses.map(({ name }) => [name, capitalised(statusInWords(name))]),
  ]),
  menu("op", choicesOf(report.cases.map((it) => it.op))),
  menu("kernel", choicesOf(report.tests.map((it) => it.kernel))),
];

/** The address as the last letter left it. Any other change in between starts a new search. */
let lastTyped = "";

export const search = make("input", {
  id: "search",
  type: "search",
  ariaLabel: "Search",
  placeholder: "Search cases, kernels, profiles and causes",
  // Back undoes a whole search, and not each of its letters.
  oninput: () => {
    filterBy({ q: search.value }, { step: location.hash !== lastTyped });
    lastTyped = location.hash;
  },
  onblur: () => (lastTyped = ""),
});

const disagree = make("input", {
  id: "disagree",
  type: "checkbox",
  onchange: () => filterBy({ disagree: disagree.checked ? "yes" : null }),
});

const profileBoxes = report.profiles.map(({ name }) => make("input", { type: "checkbox", value: name }));
const profileSummary = make("summary", {});
const profilePicker = make(
  "details",
  {
    id: "profiles",
    onchange: () => filterBy({ profile: profileBoxes.filter((box) => box.checked).map((box) => box.value) }),
  },
  profileSummary,
  div(
    "choices",
    profileBoxes.map((box) => make("label", {}, box, box.value)),
  ),
);
addEventListener("click", (event) => {
  if (!event.composedPath().includes(profilePicker)) profilePicker.open = false;
});
profilePicker.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || !profilePicker.open) return;
  event.stopPropagation();
  profilePicker.open = false;
  profileSummary.focus();
});

const matchCount = make("output", { id: "count", className: "dim" });
const chips = span("row");

export const filters = make(
  "form",
  // Without this, a browser would put back the controls' old values after Back, whatever the address says.
  { id: "filters", autocomplete: "off", role: "search", onsubmit: () => false },
  div("controls", search, menus, profilePicker),
  div("row", make("label", {}, disagree, "Profiles disagree"), chips, matchCount),
);

/**
 * @param {string} text
 * @param {string[]} keys
 */
function remover(text, keys) {
  const onclick = () => {
    filterBy(Object.fromEntries(keys.map((key) => [key, null])));
    disagree.focus();
  };
  return make(
    "button",
    { type: "button", className: "chip", title: text, onclick },
    span("", text),
    span("dim", "✕"),
  );
}

/** @param {number} matching How many tests the filters take. */
export function showFilters(matching) {
  const now = settings();
  if (search.value !== setting("q")) search.value = setting("q");
  for (const select of menus) select.value = setting(select.id);
  disagree.checked = now.has("disagree");
  const chosen = now.getAll("profile");
  for (const box of profileBoxes) box.checked = chosen.includes(box.value);
  profileSummary.textContent =
    chosen.length > 1 ? count(chosen.length, "profile") : (chosen[0] ?? "Any profile");

  const failure = report.failures[Number(setting("cause")) - 1];
  const rule = report.rules[Number(setting("rule")) - 1];
  const drift = drifts[Number(setting("drift")) - 1];
  fill(
    chips,
    failure && remover(`Cause: ${failure.cause[0]}`, ["cause"]),
    rule && remover(`Rule: ${rule.place}`, ["rule"]),
    drift && remover(`Drift: ${drift.words}`, ["drift"]),
    FILTERS.some((key) => now.has(key)) && remover("Clear filters", FILTERS),
  );
  const all = count(report.tests.length, "test");
  matchCount.value = matching === report.tests.length ? all : `${withCommas(matching)} of ${all}`;
}
