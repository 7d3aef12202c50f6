// Finding a trial: the filters, the address, and the keyboard.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  CASES,
  cell,
  eventually,
  focused,
  launch,
  PROFILES,
  shows,
  TITLE,
  VALUE_ROWS,
  visit,
} from "./browser.js";
import { MARKUP, mixedSuite } from "./suite.js";

const browser = await launch();
after(() => browser.close());
const report = mixedSuite().report();
const trials = `${report}#trials`;
const FAILING = [`q::${MARKUP}`, "q::crash", "q::error", "q::mean", "q::three_outputs", "q::ties"];

/** @param {import("./browser.js").Page} page */
const closed = (page) => page.locator("#trial").waitFor({ state: "hidden" });

test("failures come first, and each filter narrows the matrix", () =>
  visit(browser, trials, async (page) => {
    await shows(page, CASES, [...FAILING, "q::allowed", "q::root", "q::unsigned", "q::whole"]);
    for (const [menu, choice, cases] of /** @type {const} */ ([
      ["Status", "Any failure", FAILING],
      ["Status", "Allowed drift", ["q::allowed", "q::root"]],
      ["Status", "Crashed", ["q::crash"]],
      ["Op", "reduce_mean", ["q::mean"]],
      ["Kernel", "other", ["q::root"]],
    ])) {
      await page.getByLabel(menu, { exact: true }).selectOption({ label: choice });
      await shows(page, CASES, [...cases]);
      await page.getByText("Clear filters").click();
    }
    await page.getByLabel("Profiles disagree").check();
    await shows(page, CASES, [...FAILING.filter((id) => id !== "q::error"), "q::allowed"]);
    await shows(page, "#count", ["6 of 10 tests"]);
    await page.getByText("Any profile").click();
    await page.getByLabel("armv7", { exact: true }).check();
    await shows(page, "#trials .footer", ["No trial matches these filters."]);
  }));

test("the search covers ops, profiles, causes and notes", () =>
  visit(browser, trials, async (page) => {
    for (const [words, cases] of /** @type {const} */ ([
      ["reduce_mean armv7", ["q::mean"]],
      ["truncate ::ties", ["q::ties"]],
      ["truncate x86_64", []],
      ["TOWARD zero allowed", ["q::allowed"]],
      ["overflowed", ["q::crash"]],
      ["reduce_mean riscv64", []],
    ])) {
      await page.getByRole("searchbox").fill(words);
      await shows(page, CASES, [...cases]);
    }
    await page.getByRole("searchbox").fill("truncate");
    await shows(page, CASES, /q::ties.*q::allowed/);
  }));

test("a reload and a shared address give the same view", () =>
  visit(browser, trials, async (page) => {
    await page.getByRole("searchbox").pressSequentially("quantize ::ties");
    await page.getByLabel("Status", { exact: true }).selectOption("failing");
    await cell(page, "q::ties::mine on armv7").click();
    await page.getByRole("button", { name: "All 100" }).click();
    await page.locator("#values").getByLabel("Next page").click();
    const isTheSame = async (/** @type {import("./browser.js").Page} */ page) => {
      await shows(page, CASES, ["q::ties"]);
      await shows(page, TITLE, ["q::ties::mine on armv7"]);
      await shows(page, VALUE_ROWS, /^\[16\]/);
      assert.equal(await page.getByRole("searchbox").inputValue(), "quantize ::ties");
      assert.equal(await page.locator("#status").inputValue(), "failing");
    };
    await isTheSame(page);
    await page.reload();
    await isTheSame(page);
    await visit(browser, page.url(), isTheSame);
  }));

test("any name survives the address, and stays text", () =>
  visit(browser, trials, async (page) => {
    await cell(page, `q::${MARKUP}::mine on armv7`).click();
    await page.reload();
    await shows(page, TITLE, [`q::${MARKUP}::mine on armv7`]);
    await cell(page, "q::allowed::mine on armv7").click();
    await page.locator("#trial").getByText(`${MARKUP} \\u{1}`).waitFor();
    await cell(page, "q::error::mine on armv7").click();
    await shows(page, "#trial .cause", /an escape .*<b>markup<\/b>/);
    assert.equal(await page.locator("img, #trial b").count(), 0);
  }));

test("after leaving and going Back, the filters apply", () =>
  visit(browser, trials, async (page) => {
    await page.getByRole("searchbox").pressSequentially("quantize");
    await page.getByLabel("Status", { exact: true }).selectOption("crashed");
    await page.getByText("Any profile").click();
    await page.getByLabel("armv7", { exact: true }).check();
    await page.goto("data:text/plain,elsewhere");
    await page.goBack();
    await shows(page, CASES, ["q::crash"]);
    await shows(page, PROFILES, ["armv7"]);
    assert.equal(await page.locator("#status").inputValue(), "crashed");

    await page.getByRole("link", { name: "Rules" }).click();
    await page.goBack();
    await shows(page, CASES, ["q::crash"]);
    await page.goBack();
    await shows(page, PROFILES, ["armv7", "x86_64"]);
    await page.goBack();
    await shows(page, "#count", ["8 of 10 tests"]);
    assert.equal(await page.locator("#status").inputValue(), "");
    await page.goBack();
    await shows(page, "#count", ["10 tests"]);
    assert.equal(await page.getByRole("searchbox").inputValue(), "");
  }));

test("an address that names nothing known still gives a page", async () => {
  await visit(browser, `${report}#nonsense?%`, (page) => shows(page, "h1", /trials failed/));
  await visit(browser, `${trials}?test=gone&on=armv7&page=99&from=-1`, (page) =>
    shows(page, "#count", ["10 tests"]),
  );
  await visit(browser, `${trials}?test=q::ties::mine&on=armv7&from=999&values=all&output=z`, (page) =>
    shows(page, VALUE_ROWS, /^\[99\]/),
  );
});

test("a second trial starts at the top, and one that is filtered out closes", () =>
  visit(
    browser,
    trials,
    async (page) => {
      const scrolled = () => page.locator("#trial").evaluate((panel) => panel.scrollTop);
      await cell(page, "q::ties::mine on armv7").click();
      await shows(page, VALUE_ROWS, /./);
      await page.locator("#trial").hover();
      await page.mouse.wheel(0, 200);
      await eventually(scrolled, 200);
      await cell(page, "q::allowed::mine on armv7").click();
      await shows(page, TITLE, ["q::allowed::mine on armv7"]);
      assert.equal(await scrolled(), 0);

      await page.getByRole("searchbox").fill("allowed");
      await shows(page, TITLE, ["q::allowed::mine on armv7"]);
      await page.getByLabel("Status", { exact: true }).selectOption("exact");
      await shows(page, CASES, ["q::allowed"]);
      await closed(page);
      assert.doesNotMatch(page.url(), /test=/);

      await cell(page, "q::allowed::mine on x86_64").click();
      await page.getByRole("searchbox").fill("whole");
      await closed(page);
    },
    { viewport: { width: 1280, height: 500 } },
  ));

test("the keyboard alone opens a trial, and comes back from it", () =>
  visit(browser, report, async (page) => {
    const press = async (/** @type {string} */ keys, /** @type {string | RegExp} */ focus) => {
      for (const key of keys.split(" ")) await page.keyboard.press(key);
      await eventually(() => focused(page), focus);
    };
    await press("Tab Tab Enter", "Trials");
    await shows(page, "#count", ["10 tests"]);
    await press("/", "Search");
    await press("ArrowDown", /<img.* on armv7: failed/);
    await press("ArrowUp ArrowLeft ArrowDown", "q::crash::mine on armv7: crashed");
    await press("ArrowRight ArrowRight", "q::crash::mine on x86_64: exact");
    await press("Control+End", "q::whole::mine on x86_64: exact");
    await press("Home ArrowUp ArrowUp ArrowUp", "q::allowed::mine on armv7: tolerated");
    await press("Enter", "q::allowed::mine on armv7");
    await press("Tab", "Close");
    await press("Escape", "q::allowed::mine on armv7: tolerated");
    await closed(page);
    // The whole matrix is one stop.
    await press("Shift+Tab Tab", "q::allowed::mine on armv7: tolerated");
    assert.equal(await page.locator("#matrix [tabindex='0']").count(), 1);
  }));
