// The table of values, and reports that are large.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  CASES,
  cell,
  eventually,
  focused,
  launch,
  shows,
  texts,
  TITLE,
  VALUE_ROWS,
  visit,
} from "./browser.js";
import { quantizeCase, Suite } from "./suite.js";

const browser = await launch();
after(() => browser.close());

/**
 * Every page of one column of the table.
 * @param {import("./browser.js").Page} page
 * @param {string} selector Within a row.
 */
async function wholeColumn(page, selector) {
  const next = page.locator("#values").getByLabel("Next page");
  const seen = [];
  for (;;) {
    await shows(page, VALUE_ROWS, new RegExp(`^\\[${seen.length}\\]`));
    seen.push(...(await texts(page, `${VALUE_ROWS} ${selector}`)));
    if ((await next.count()) === 0 || (await next.isDisabled())) return seen;
    await next.click();
  }
}

test("profiles stand side by side, those that agree share a column, and every value is reachable", () => {
  const x = Array.from({ length: 40 }, (_, index) => index + (index % 4 === 3 ? 0.75 : 0));
  const suite = new Suite({
    cases: quantizeCase("ramp", `data = [${x}]`),
    profiles: ["x86_64", "armv7", "armv7-vfpv4"],
  });
  suite.driftcheck(1, "run");
  return visit(browser, `${suite.report()}#trials`, async (page) => {
    await cell(page, "q::ramp::mine on armv7").click();
    await shows(page, "#values th", ["index", "x", "golden", "armv7 armv7-vfpv4", "x86_64"]);
    await shows(
      page,
      `${VALUE_ROWS} td:first-child`,
      [3, 7, 11, 15, 19, 23, 27, 31, 35, 39].map((index) => `[${index}]`),
    );
    for (const [column, round] of /** @type {const} */ ([
      [4, Math.trunc],
      [5, Math.round],
    ])) {
      await page.getByRole("button", { name: "All 40" }).click();
      assert.deepEqual(await wholeColumn(page, `td:nth-child(${column}) .value`), x.map(round).map(String));
    }
    await page.getByLabel("Go to index").fill("40");
    await page.keyboard.press("Enter");
    const complaint = await page
      .getByLabel("Go to index")
      .evaluate((/** @type {HTMLInputElement} */ input) => input.validationMessage);
    assert.match(complaint, /The last is \[39\]/);

    await page.getByText("Any profile").click();
    await page.getByLabel("armv7", { exact: true }).check();
    await page.getByLabel("x86_64", { exact: true }).check();
    await shows(page, "#values th", ["index", "x", "golden", "armv7", "x86_64"]);
  });
});

test("the page spells every type's values as the goldens do", async () => {
  const cases = `
[[case]]
name = "narrow"
op = "cast"
vary.to = ["f16", "bf16", "f8e4m3fn", "f8e5m2"]
params.to = "$to"
inputs.x = { dtype = "f32", shape = [79], generate = "edges" }

[[case]]
name = "whole"
op = "safe_cast"
vary.to = ["i8", "u16", "i32", "i64", "u64"]
params.to = "$to"
inputs.x = { dtype = "f64", data = [-1e30, -5, 0, 300, 1e30] }

[[case]]
name = "f32"
op = "sqrt"
inputs.x = { dtype = "f32", shape = [64], generate = "edges" }
`;
  const suite = new Suite({ cases, profiles: ["host"] });
  suite.driftcheck(1, "run");
  const goldens = suite.read("golden/q.toml").split("[[case]]").slice(1);
  assert.equal(goldens.length, 10);
  const report = suite.report();
  await visit(browser, report, async (page) => {
    for (const golden of goldens) {
      const name = /^name = "(.*)"/m.exec(golden)?.[1];
      const test = `q::${name}::${name === "f32" ? "other" : "zeros"}`;
      await page.goto(`${report}#trials?${new URLSearchParams({ test, on: "host", values: "all" })}`);
      await shows(page, TITLE, [`${test} on host`]);
      const expected = [...golden.matchAll(/"\d+: (.*?)"/g)].flatMap((row) => row[1].split(" "));
      assert.deepEqual(await wholeColumn(page, "td:nth-child(3) .value"), expected, name);
    }
    await page.goto(`${report}#trials?test=q::whole/to%3Di8::zeros&on=host&values=all`);
    await shows(page, `${VALUE_ROWS} td:nth-child(2) .value`, ["-1e30", "-5.0", "0.0", "300.0", "1e30"]);
  });
});

test("blocks are shown by their scales and codes", () => {
  const x = [...Array(32).fill(0), 127, -3, ...Array(30).fill(0)];
  const cases = `[[case]]\nname = "b"\nop = "block_quantize"\nparams.format = "q8_0"\ninputs.x = { dtype = "f32", data = [${x}] }`;
  const suite = new Suite({ cases, profiles: ["host"] });
  suite.driftcheck(1, "run");
  return visit(browser, `${suite.report()}#trials?test=q::b::zeros&on=host`, (page) =>
    shows(page, VALUE_ROWS, ["block 1, scale 1 0", "block 1, code 0 127 0", "block 1, code 1 -3 0"]),
  );
});

test("a large case that differs is kept, and the page says how to get one that is left out", async () => {
  const large = (/** @type {string} */ name, /** @type {string} */ range) =>
    quantizeCase(name, `shape = [1000, 1000], generate = "ramp", range = ${range}`);
  const suite = new Suite({ cases: large("differing", "[0, 99.75]") + large("exact", "[1, 1.25]") });
  suite.driftcheck(1, "run");
  const goToTheEnd = async (/** @type {import("./browser.js").Page} */ page) => {
    await page.getByLabel("Go to index").fill("999, 999");
    await page.keyboard.press("Enter");
  };
  const report = suite.report();
  assert.ok(suite.read("report.html").length < 5e6);
  await visit(browser, `${report}#trials?test=q::differing::mine&on=armv7`, async (page) => {
    await goToTheEnd(page);
    await shows(page, VALUE_ROWS, ["[999, 999] 99.75 42c78000 100 99 (-1) 100"]);
    await cell(page, "q::exact::mine on armv7").click();
    await shows(page, "#values", /values are left out.*4 MiB/);
    suite.shell(0, await page.locator("#values pre").innerText());
  });
  await visit(
    browser,
    `${suite.addressOf("values.html")}#trials?test=q::exact::mine&on=armv7`,
    async (page) => {
      await goToTheEnd(page);
      await shows(page, VALUE_ROWS, ["[999, 999] 1.25 3fa00000 1 1"]);
    },
  );
});

test("of 50,000 trials, only one page is drawn at a time, and each has an address", (t) => {
  const seeds = [...Array(10_000).keys()];
  const profiles = ["x86_64", "armv7", "armv7-a7", "armv7-a9", "armv7-vfpv4"];
  const cases = quantizeCase(
    "many",
    "shape = [64], generate = 'ties', seed = '$seed'",
    "dtype = 'i8', scale = 0.1",
  );
  const suite = new Suite({ cases: `${cases}vary.seed = [${seeds}]`, profiles });
  suite.driftcheck(1, "run");
  const report = suite.report();
  const megabytes = suite.read("report.html").length / 1e6;
  assert.ok(megabytes < 8, `${megabytes} MB`);
  return visit(browser, `${report}#trials`, async (page) => {
    const loaded = await page.evaluate(() => performance.now());
    assert.equal((await texts(page, CASES)).length, 100);
    await cell(page, "q::many/seed=0::mine on armv7").focus();
    for (let leap = 0; leap < 10; leap++) await page.keyboard.press("PageDown");
    await shows(page, "#trials .pager span", ["101–200 of 10,000"]);
    await page.keyboard.press("Control+End");
    await page.keyboard.press("Enter");
    await page.reload();
    await shows(page, TITLE, ["q::many/seed=9999::mine on x86_64"]);
    await page.keyboard.press("Escape");
    await eventually(() => focused(page), "q::many/seed=9999::mine on x86_64: exact");

    const filtered = await page.getByRole("searchbox").evaluate((/** @type {HTMLInputElement} */ search) => {
      const start = performance.now();
      search.value = "truncate seed=4";
      search.dispatchEvent(new Event("input"));
      document.body.getBoundingClientRect();
      return performance.now() - start;
    });
    await shows(page, "#count", ["1,111 of 10,000 tests"]);
    t.diagnostic(
      `${megabytes.toFixed(1)} MB, drawn after ${loaded.toFixed(0)} ms, searched in ${filtered.toFixed(0)} ms`,
    );
  });
});
