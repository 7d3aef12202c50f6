// The page on a laptop and on a phone, in light and dark.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { cell, launch, PROFILES, shows, TITLE, VALUE_ROWS, visit } from "./browser.js";
import { mixedSuite } from "./suite.js";

const browser = await launch();
after(() => browser.close());

const NAMES = [
  "x86_64",
  "x86_64-fma",
  "aarch64",
  "aarch64-a76",
  "aarch64-sve128",
  "aarch64-sve512",
  "armv7",
  "armv7-vfpv4",
  "i686",
  "riscv64",
  "riscv64-vector",
  "wasm32",
];
const suite = mixedSuite(NAMES);
suite.driftcheck(0, "sweep q::root --kernel other --range 3.999..4.001 --profile armv7");
const report = suite.report();
const PHONE = { viewport: { width: 400, height: 720 } };

/**
 * Checks that nothing makes the page or the open trial scroll sideways.
 * @param {import("./browser.js").Page} page
 */
async function fitsItsWidth(page) {
  const excess = await page
    .locator("html, #trial")
    .evaluateAll((all) => all.map((it) => it.scrollWidth - it.clientWidth));
  assert.deepEqual(excess, [0, 0], page.url());
}

/**
 * Checks that the first row has a cell for each profile, which is in view and which nothing covers.
 * @param {import("./browser.js").Page} page
 */
async function showsEveryProfile(page) {
  await shows(page, PROFILES, [...NAMES].sort());
  const firstRow = page.locator("#matrix [role=row]:nth-child(2) button");
  const areInView = await firstRow.evaluateAll((cells) =>
    cells.map((cell) => {
      const { left, right, top, width } = cell.getBoundingClientRect();
      return (
        width >= 20 &&
        [left + 3, right - 3].every((x) => cell.contains(document.elementFromPoint(x, top + 10)))
      );
    }),
  );
  assert.deepEqual(
    areInView,
    NAMES.map(() => true),
  );
  await fitsItsWidth(page);
}

test("at 1280 px every profile is in view, with or without an open trial", () =>
  visit(browser, `${report}#trials`, async (page) => {
    await showsEveryProfile(page);
    await cell(page, "q::ties::mine on armv7").click();
    await shows(page, VALUE_ROWS, /./);
    await showsEveryProfile(page);
  }));

test("at 400 px the matrix starts on the first screen, and a trial takes the whole of it", () =>
  visit(
    browser,
    `${report}#trials`,
    async (page) => {
      await showsEveryProfile(page);
      const matrix = await page.locator("#matrix").boundingBox();
      assert.ok(matrix && matrix.y < PHONE.viewport.height / 3, `it starts at ${matrix?.y}`);
      await cell(page, "q::ties::mine on armv7").click();
      await shows(page, VALUE_ROWS, /./);
      assert.equal((await page.locator("#trial").boundingBox())?.width, 400);
      await fitsItsWidth(page);
      await page.goBack();
      await shows(page, TITLE, []);
      await showsEveryProfile(page);
    },
    PHONE,
  ));

test("at 400 px no tab is wider than the screen", () =>
  visit(
    browser,
    report,
    async (page) => {
      for (const name of ["Rules", "Sweeps", "Profiles", "Summary"]) {
        await page.locator("#tabs").getByText(name).click();
        await shows(page, "#tabs [aria-current]", [name]);
        await fitsItsWidth(page);
      }
    },
    PHONE,
  ));

test("at 400 px a command wraps, but never inside an option", () =>
  visit(
    browser,
    report,
    async (page) => {
      const boxesOf = (/** @type {string} */ selector) =>
        page
          .locator(selector)
          .filter({ visible: true })
          .evaluateAll((all) => all.map((it) => [...it.getClientRects()].map((box) => box.y)));
      const options = await boxesOf(".copyable .option");
      assert.ok(new Set(options.flat()).size > (await boxesOf(".copyable")).length, "nothing wraps");
      assert.ok(options.every((boxes) => boxes.length === 1));
    },
    PHONE,
  ));

/** @param {string} colour As in "rgb(1, 2, 3)". */
function luminance(colour) {
  const channels = (colour.match(/\d+/g) ?? []).map((text) => Number(text) / 255);
  const [red, green, blue] = channels.map((it) =>
    it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4,
  );
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
  test(`in ${colorScheme}, text of every colour has the contrast that WCAG asks for`, () =>
    visit(
      browser,
      report,
      async (page) => {
        const paper = luminance(
          await page
            .locator(".card")
            .first()
            .evaluate((card) => getComputedStyle(card).backgroundColor),
        );
        assert.equal(paper > 0.5, colorScheme === "light");
        const colours = await page
          .locator(".card *")
          .evaluateAll((all) => all.map((it) => getComputedStyle(it).color));
        assert.ok(new Set(colours).size >= 6);
        for (const colour of new Set(colours)) {
          const [darker, lighter] = [luminance(colour), paper].sort((a, b) => a - b);
          assert.ok((lighter + 0.05) / (darker + 0.05) >= 4.5, colour);
        }
      },
      { colorScheme },
    ));
}
