// Commands and pieces of files, each with a button that copies it.

import { div, make, span } from "page/dom.js";

const CONFIRMATION_MS = 1500;

/**
 * @param {HTMLElement} button
 * @param {Element} text
 */
async function copy(button, text) {
  try {
    await navigator.clipboard.writeText(text.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Browsers withhold the clipboard from a page that is served over plain HTTP.
    getSelection()?.selectAllChildren(text);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), CONFIRMATION_MS);
}

/**
 * A browser would otherwise break a line after a hyphen, in the middle of an option.
 * @param {string} text
 */
const withWholeOptions = (text) =>
  text.split(/(--[a-z-]+)/).map((part, index) => (index % 2 === 1 ? span("option", part) : part));

/** @param {string} text */
export function copyable(text) {
  const shown = make("pre", {}, withWholeOptions(text));
  const button = make("button", { type: "button" }, "Copy");
  button.onclick = () => copy(button, shown);
  return div("copyable", shown, button);
}

/** Gives a button to each text that `copyable` in page.rs has marked. */
export function addCopyButtons() {
  for (const marked of document.querySelectorAll("[data-copyable]")) {
    marked.replaceWith(copyable(marked.textContent ?? ""));
  }
}
