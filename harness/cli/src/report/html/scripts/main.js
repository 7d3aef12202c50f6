"use strict";

const ROWS_AT_ONCE = 250;
const byId = (id) => document.getElementById(id);
const { is_clean, gaps, statuses, profiles, tests, shared } = JSON.parse(byId("data").textContent);
const failing = new Set(statuses.filter((status) => !status.passes).map((status) => status.name));

/** Strings become text nodes, so nothing from a record is ever parsed as HTML. */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat(Infinity).filter((child) => child !== null && child !== false));
  return element;
}

const row = (tag, cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
const table = (rows) => make("table", {}, rows.map((cells) => row("td", cells)));
const dim = (text) => make("p", { className: "dim" }, text);
const bar = (share, className) => make("div", { className: `bar ${className}` }, make("div", { style: `width: ${100 * share}%` }));

// One trial

function histogram(output, status) {
  const tallest = Math.max(...output.histogram.map(([, count]) => count));
  const bars = table(output.histogram.map(([error, count]) => [error, bar(count / tallest, status), count]));
  bars.className = "histogram";
  return [make("h4", {}, `Errors from the golden, in ${output.unit}`), bars];
}

function map({ row_length, cell: [height, width], lines }, status) {
  const cell = (digit, line, column) =>
    make("i", {
      style: `--share: ${digit === "0" ? 0 : 28 + 8 * digit}%`,
      title: `from element ${line * height * row_length + column * width}`,
    });
  const cells = lines.map((digits, line) => make("div", {}, [...digits].map((digit, column) => cell(digit, line, column))));
  return [
    make("h4", {}, `Where it differs: rows of ${row_length}, and ${height} × ${width} elements in a cell`),
    make("div", { className: `map ${status}` }, cells),
  ];
}

function toleranceUsed({ used, from_model, beyond }, status) {
  const limits = table(used.map((limit) => [limit.key, bar(limit.share, status), `${limit.used} of ${limit.bound}`]));
  limits.className = "used";
  return [
    (used.length > 0 || from_model !== null) && make("h4", {}, "Tolerance used"),
    from_model && make("p", {}, `Against what behaves_as gives, ${from_model}.`),
    limits,
    beyond > 0 && make("p", { className: "failed" }, `Elements beyond what is allowed: ${beyond}`),
  ];
}

function describeOutput(output, status) {
  const [headings, ...values] = output.values;
  return [
    make("h3", {}, output.title),
    toleranceUsed(output, status),
    output.map && [histogram(output, status), map(output.map, status)],
    make("h4", {}, output.is_equal ? "The first values" : "The worst values"),
    make("table", { className: "values" }, row("th", headings), values.map((cells) => row("td", cells))),
  ];
}

function showTrial(test, profile, trial) {
  const source = shared[test.source];
  const rule = ({ allows, reason, place }) => [make("code", {}, allows), make("p", {}, reason), dim(place)];
  const parts = [
    make("h2", {}, `${test.id}::${test.kernel} on ${profile.label}`),
    make("p", { className: trial.status }, `${trial.status}: ${trial.account}`),
    source.about && make("p", {}, source.about),
    dim(`${test.op}, ${source.place}${trial.precision ? `; the kernel is ${trial.precision}-bit, as measured` : ""}`),
    make("h3", {}, "Rule"),
    trial.rules.length > 0 ? trial.rules.map((at) => rule(shared[at])) : dim("None matches, so it must be exact."),
    trial.explanation !== null && [
      make("h3", {}, `Explanation, over all its ${test.op} cases`),
      make("pre", { className: "explanation" }, shared[trial.explanation].join("\n")),
    ],
    trial.outputs.map((at) => describeOutput(shared[at], trial.status)),
  ];
  byId("trial").replaceChildren(make("div", {}, parts));
}

// The matrix

const body = byId("matrix").tBodies[0];
let columns = [];
let matching = [];

function matrixCell(test, column) {
  const trial = shared[test.trials[column]];
  if (!trial) return make("span", { className: "dim", title: "not run" }, "–");
  const onclick = ({ currentTarget }) => {
    body.querySelector("[aria-current]")?.removeAttribute("aria-current");
    currentTarget.setAttribute("aria-current", "true");
    showTrial(test, profiles[column], trial);
  };
  return make("button", { className: trial.status, title: trial.account, onclick }, trial.status);
}

function showMore() {
  const next = matching.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE);
  body.append(...next.map((test) => row("td", [test.id, test.kernel, ...columns.map((column) => matrixCell(test, column))])));
  byId("more").hidden = body.rows.length === matching.length;
}

function hasStatus(trial, wanted) {
  if (wanted === "failing") return failing.has(trial.status);
  if (wanted === "differing") return trial.mismatches > 0;
  return wanted === "" || wanted === trial.status;
}

function applyFilters() {
  const [search, status, op, kernel, profile] = ["search", "status", "op", "kernel", "profile"].map((id) => byId(id).value);
  const words = search.toLowerCase().split(/\s+/);
  const onlyDisagreements = byId("disagree").checked;
  columns = [...profiles.keys()].filter((column) => profile === "" || profiles[column].name === profile);
  matching = tests.filter((test) => {
    const name = `${test.id}::${test.kernel}`.toLowerCase();
    return (
      (op === "" || test.op === op) &&
      (kernel === "" || test.kernel === kernel) &&
      (test.disagree || !onlyDisagreements) &&
      words.every((word) => name.includes(word)) &&
      columns.some((column) => test.trials[column] !== null && hasStatus(shared[test.trials[column]], status))
    );
  });
  byId("count").value = `${matching.length} of ${tests.length} tests`;
  byId("matrix").tHead.replaceChildren(row("th", ["case", "kernel", ...columns.map((column) => profiles[column].name)]));
  body.replaceChildren();
  byId("list").scrollTop = 0;
  showMore();
}

// The header

function describeProfile({ label, totals, environment }) {
  const total = ({ name }, at) => totals[at] > 0 && make("span", { className: name }, `${totals[at]} ${name}`);
  return make("details", {}, make("summary", {}, make("b", {}, label), statuses.map(total)), table(Object.entries(environment)));
}

function offer(id, values) {
  for (const value of new Set(values)) byId(id).append(new Option(value, value));
}

byId("verdict").className = is_clean ? "exact" : "failed";
byId("gaps").append(...gaps.map((gap) => make("li", { className: "failed" }, gap)));
byId("profiles").append(...profiles.map(describeProfile));
offer("status", statuses.map((status) => status.name));
offer("op", tests.map((test) => test.op).sort());
offer("kernel", tests.map((test) => test.kernel).sort());
offer("profile", profiles.map((profile) => profile.name));
byId("filters").oninput = applyFilters;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("more").onclick = showMore;
applyFilters();
// Open on the trial that most needs a look.
(body.querySelector([...failing].map((name) => `.${name}`).join()) ?? body.querySelector(".known_failure, .tolerated"))?.click();

// The further tabs

const pages = [...document.querySelectorAll(".page")];
const addressOf = (page) => `#${encodeURIComponent(page.dataset.title.toLowerCase())}`;

function showTab() {
  const shown = pages.find((page) => addressOf(page) === location.hash) ?? (tests.length > 0 ? null : pages[0]);
  for (const page of pages) page.hidden = page !== shown;
  document.querySelector("main").hidden = byId("filters").hidden = Boolean(shown);
}

byId("tabs").append(...pages.map((page) => make("a", { href: addressOf(page) }, page.dataset.title)));
addEventListener("hashchange", showTab);
showTab();
