// Small pieces that several tabs use.

import { addressOf } from "page/address.js";
import { div, make, span } from "page/dom.js";

/**
 * Colour alone would not tell the statuses apart for every reader.
 * @type {Record<string, string>}
 */
const SIGNS = {
  exact: "✓",
  tolerated: "≈",
  known_failure: "!",
  unsupported: "–",
  failed: "✕",
  crashed: "↯",
  timed_out: "◷",
};

/** @param {string} status */
export const sign = (status) =>
  make("span", { className: `sign ${status}`, ariaHidden: "true" }, SIGNS[status]);

/** @param {string} status */
export const statusInWords = (status) => status.replace("_", " ");

/** @param {string} status */
export const badge = (status) => span(`badge ${status}`, statusInWords(status));

/** @param {number} number */
export const withCommas = (number) => number.toLocaleString("en-US");

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${withCommas(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * A name that wraps between its parts, if it has to wrap.
 * @param {string} name
 */
export const breakable = (name) => name.split(/(?<=::|\/)/).map((part) => [part, make("wbr", {})]);

/** @param {Child[]} children */
export const paragraph = (...children) => make("p", {}, children);

/** @param {Child[]} children */
export const aside = (...children) => make("p", { className: "dim" }, children);

/**
 * The command's sentences put code between backticks.
 * @param {string} text
 */
export const sentence = (text) =>
  paragraph(text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? make("code", {}, part) : part)));

/**
 * Labels, each beside what it says. One with nothing to say is left out.
 * @param {[string, Child][]} entries
 */
export function facts(entries) {
  const pairs = entries.map(([label, content]) => [make("dt", {}, label), make("dd", {}, content)]);
  return make(
    "dl",
    { className: "facts" },
    pairs.filter(([, content]) => content.hasChildNodes()),
  );
}

/**
 * @param {Child[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows, className = "") {
  const heading = make(
    "tr",
    {},
    headings.map((text) => make("th", { scope: "col" }, text)),
  );
  const body = rows.map((cells) =>
    make(
      "tr",
      {},
      cells.map((cell) => make("td", {}, cell)),
    ),
  );
  return div("scrolls", make("table", { className }, make("thead", {}, heading), make("tbody", {}, body)));
}

/**
 * A bar with coloured parts, each a class and its share of the whole.
 * @param {[string, number][]} parts
 */
export const bar = (...parts) =>
  div(
    "bar",
    parts.map(([className, share]) => share > 0 && make("i", { className, style: `width: ${100 * share}%` })),
  );

/**
 * @param {import("page/address.js").Settings} settings
 * @param {Child[]} children
 */
export const linkToTrials = (settings, ...children) =>
  make("a", { href: addressOf("trials", settings) }, children);

/**
 * Draws `items` a batch at a time, with a button for the next batch.
 * @template Item
 * @param {Item[]} items
 * @param {number} batch
 * @param {(item: Item, position: number) => HTMLElement} draw
 * @returns {HTMLElement[]}
 */
export function inBatches(items, batch, draw, start = 0) {
  const end = start + batch;
  const drawn = items.slice(start, end).map((item, offset) => draw(item, start + offset));
  if (end >= items.length) return drawn;
  const onclick = () => {
    const next = inBatches(items, batch, draw, end);
    more.replaceWith(...next);
    next[0].querySelector("a")?.focus({ preventScroll: true });
  };
  const more = make(
    "button",
    { type: "button", className: "more", onclick },
    `Show more (${withCommas(items.length - end)} left)`,
  );
  return [...drawn, more];
}

/**
 * Buttons for the previous and next page of `total` things, of which those from `start` are shown.
 * @param {{ start: number, size: number, total: number, go: (start: number) => void }} paging
 */
export function pager({ start, size, total, go }) {
  const button = (/** @type {string} */ text, /** @type {string} */ name, /** @type {number} */ to) =>
    make(
      "button",
      { type: "button", name, ariaLabel: name, disabled: to === start, onclick: () => go(to) },
      text,
    );
  const last = Math.floor((total - 1) / size) * size;
  if (total <= size && start === 0) return null;
  return div(
    "pager",
    button("«", "First page", 0),
    button("‹", "Previous page", Math.max(0, start - size)),
    span(
      "dim",
      `${withCommas(start + 1)}–${withCommas(Math.min(total, start + size))} of ${withCommas(total)}`,
    ),
    button("›", "Next page", start + size < total ? start + size : start),
    button("»", "Last page", Math.max(start, last)),
  );
}

/**
 * Runs `redraw`, and then gives the focus to the control of the same name as the one that had it.
 * @param {HTMLElement} container
 * @param {() => void} redraw
 */
export function keepingFocus(container, redraw) {
  const name = container.contains(document.activeElement) && document.activeElement?.getAttribute("name");
  redraw();
  if (!name || container.contains(document.activeElement)) return;
  const controls = [...container.querySelectorAll("button, input")].filter((it) => it.matches(":enabled"));
  const same = controls.find((control) => control.getAttribute("name") === name);
  const heir = same ?? container.querySelector(".pager :enabled");
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}
