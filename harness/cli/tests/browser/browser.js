// Chromium, and ways to read the report in it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const PATIENCE_MS = 30_000;
const RETRY_MS = 25;

export function launch() {
  const name = process.env.CHROMIUM ?? "chromium";
  const executablePath = execFileSync("sh", ["-c", 'command -v "$0"', name], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-quic"] });
}

/**
 * Opens `address` in a new window, and fails if the page reports an error or asks for anything else.
 * @param {import("playwright-core").Browser} browser
 * @param {string} address
 * @param {(page: Page) => Promise<void>} use
 * @param {import("playwright-core").BrowserContextOptions} options
 */
export async function visit(browser, address, use, options = {}) {
  const permissions = ["clipboard-read", "clipboard-write"];
  const context = await browser.newContext({
    viewport: { width: 1280, height: 800 },
    permissions,
    ...options,
  });
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on(
    "request",
    (request) => /^(file|data):/.test(request.url()) || faults.push(`it asked for ${request.url()}`),
  );
  try {
    await page.goto(address);
    await page.locator("#tabs a").first().waitFor();
    await use(page);
  } finally {
    await context.close();
    assert.deepEqual(faults, []);
  }
}

/**
 * Waits until `read` gives what is expected, or text that matches it.
 * @param {() => unknown} read
 * @param {unknown} expected
 */
export async function eventually(read, expected) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const seen = await read();
    if (expected instanceof RegExp ? expected.test(String(seen)) : isDeepStrictEqual(seen, expected)) return;
    if (Date.now() > deadline) {
      return expected instanceof RegExp
        ? assert.match(String(seen), expected)
        : assert.deepEqual(seen, expected);
    }
    await sleep(RETRY_MS);
  }
}

/**
 * The text of each visible element that `selector` finds, with plain spaces.
 * @param {Page} page
 * @param {string} selector
 */
export async function texts(page, selector) {
  const all = await page.locator(selector).filter({ visible: true }).allInnerTexts();
  return all.map((text) => text.replace(/\s+/g, " ").trim());
}

/**
 * Waits for those texts.
 * @param {Page} page
 * @param {string} selector
 * @param {string[] | RegExp} expected
 */
export const shows = (page, selector, expected) => eventually(() => texts(page, selector), expected);

export const CASES = "#matrix .case";
export const PROFILES = "#matrix [role=columnheader] + *";
export const TITLE = "#trial h2";
export const VALUE_ROWS = "#values tbody tr";

/**
 * @param {Page} page
 * @param {string} trial Such as "q::ties::mine on armv7".
 */
export const cell = (page, trial) => page.getByRole("gridcell", { name: `${trial}:` });

/**
 * The label or the text of whatever has the keyboard.
 * @param {Page} page
 */
export const focused = (page) =>
  page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.textContent);
