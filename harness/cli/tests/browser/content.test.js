// What the report says: causes, commands, rules, and trials that are out of the ordinary.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { CASES, cell, launch, shows, texts, TITLE, VALUE_ROWS, visit } from "./browser.js";
import { mixedSuite, quantizeCase, Suite } from "./suite.js";

const browser = await launch();
after(() => browser.close());

const report = mixedSuite().report();

const TRUNCATING = [0.75, 1.75, -2.75, 3.5, 8.9]
  .map((x) => quantizeCase(`${x}`, `data = [${x}, ${-x}, 1]`))
  .join("");

/**
 * Presses the button beside a command, and returns what the clipboard then has.
 * @param {import("./browser.js").Page} page
 * @param {string} within
 * @param {string} part Of the command.
 */
async function copy(page, within, part) {
  const command = page.locator(`${within} .copyable`, { hasText: part }).first();
  await command.getByRole("button").click();
  await command.getByText("Copied").waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}

test("the summary tells each cause once, in the terminal's words, and leads to its trials", () => {
  const truncating = new Suite({ cases: TRUNCATING });
  const terminal = truncating.driftcheck(1, "run").replace(/\s+/g, " ");
  return visit(browser, truncating.report(), async (page) => {
    await shows(page, "h1", ["5 of 10 trials failed"]);
    await shows(page, ".failure h3", ["mine quantize on armv7: 5 of 5 trials"]);
    await shows(page, ".failure .cause", /rounds toward zero/);
    for (const words of await texts(page, ".failure :is(h3, .cause, .element span, pre)")) {
      assert.ok(terminal.includes(words), `${words}\nis not in\n${terminal}`);
    }
    await page.getByText("Open the worst trial").click();
    await shows(page, TITLE, /on armv7/);
    await shows(page, ".chip", /Cause: It rounds toward zero/);
  });
});

test("a failed trial gives its cause in words, and commands that work when pasted", () => {
  const own = mixedSuite();
  return visit(browser, `${own.report()}#trials`, async (page) => {
    await cell(page, "q::ties::mine on armv7").click();
    await shows(page, "#trial .cause", /rounds toward zero/);
    await shows(page, "#trial .facts", /must be exact/);
    await shows(page, "#trial .worst th", [
      "index",
      "x",
      "golden",
      "actual",
      "before rounding",
      "scale",
      "zero point",
    ]);
    assert.equal(await copy(page, "#trial", "run"), "driftcheck run --exact q::ties::mine --profile armv7");

    await page.getByRole("gridcell").first().click();
    assert.match(own.shell(1, await copy(page, "#trial", "run --exact")), /<img src=x>/);
  });
});

test("the summary's next step works when pasted", () => {
  const truncating = new Suite({ cases: TRUNCATING });
  truncating.driftcheck(1, "run");
  return visit(browser, truncating.report(), async (page) => {
    const command = await copy(page, ".failure", "propose");
    assert.match(truncating.shell(0, command), /behaves_as = \["truncate", "nan_to_lowest"\]/);
  });
});

test("a crashed trial shows the driver's last words, beside what other profiles gave", () =>
  visit(browser, `${report}#trials?test=q::crash::mine&on=armv7`, async (page) => {
    await shows(page, "#trial .badge", ["crashed"]);
    await shows(page, "#trial .cause", /SIGABRT/);
    await shows(page, "#trial .note", /the buffer <i>overflowed<\/i>/);
    await shows(page, VALUE_ROWS, ["[0] 18.0 41900000 2 crashed 2"]);
  }));

test("a trial that hangs has timed out", () => {
  const hanging = new Suite({
    cases: quantizeCase("hang", "data = [1]", "dtype = 'i8', scale = 11"),
    profiles: ["host"],
    timeout: 1,
  });
  hanging.driftcheck(1, "run");
  return visit(browser, hanging.report(), async (page) => {
    await shows(page, ".failure pre", /q::hang x: f32 \[1\]/);
    await page.getByText("Open the trial").click();
    await shows(page, "#trial .badge", ["timed out"]);
  });
});

test("a trial with several outputs opens on the one that fails, and has the others", () =>
  visit(browser, `${report}#trials?test=q::three_outputs::mine&on=armv7`, async (page) => {
    await shows(page, "#outputs button", ["✓ y", "✕ scale", "✓ zero_point"]);
    await shows(page, VALUE_ROWS, ["[] 1.0 3f800000 1.0000002 3f800002 (+2 ULPs) 1.0 3f800000"]);
    await shows(page, "#trial .used", ["ulps = 1 exceeded"]);
    await page.locator("#outputs").getByRole("button", { name: "y", exact: true }).click();
    await page.reload();
    await shows(page, VALUE_ROWS, ["[0] 0 0", "[1] 7 7", "[2] 255 255"]);
  }));

test("a tolerated trial shows its cause, its errors and what it uses of its rule", () =>
  visit(browser, `${report}#trials?test=q::allowed::mine&on=armv7`, async (page) => {
    await shows(page, "#trial .cause", /rounds toward zero/);
    await shows(page, "#trial .used", ["steps = 4 25% 1 used"]);
    await shows(page, "#trial .histogram", ["-1 2 +1 1"]);
    const strengths = await page
      .locator(".map i")
      .evaluateAll((cells) => cells.map((it) => it.style.getPropertyValue("--strength")));
    assert.deepEqual(strengths, ["100%", "0%", "100%", "0%", "0%", "100%"]);
    await page.locator(".map i").last().click();
    await shows(page, VALUE_ROWS, ["[1, 2] 4.75 40980000 5 4 (-1) 5"]);
  }));

test("rules are ranked by the share that is used, and lead to their trials", () =>
  visit(browser, report, async (page) => {
    await shows(page, ".brief .gauge", ["exceeded", "100%", "25%"]);
    await page.getByRole("link", { name: "Rules" }).click();
    await shows(page, "#limited .allows", ["ulps = 1", "ulps = 3", "steps = 4"]);
    await shows(page, "#limited .gauge", ["exceeded", "100%", "25%"]);
    await shows(page, "#unlimited .allows", ["unsupported = true"]);
    await page.getByRole("link", { name: "q::allowed::mine on armv7" }).click();
    await shows(page, TITLE, ["q::allowed::mine on armv7"]);
    await shows(page, CASES, ["q::allowed"]);
  }));

test("a rule that names a cause is measured from that cause's result", () => {
  const rules = "[[tolerance]]\nprofile = 'armv7'\nbehaves_as = ['truncate']\nreason = 'It truncates.'";
  const accepted = new Suite({ cases: TRUNCATING, rules });
  accepted.driftcheck(0, "run");
  return visit(browser, accepted.report(), async (page) => {
    await shows(page, "h1", ["No failures in 10 trials"]);
    await shows(page, ".drift", /^mine quantize on armv7 5 trials It rounds toward zero/);
    await page.getByRole("link", { name: "5 trials" }).click();
    await page.getByRole("gridcell").first().click();
    await shows(page, "#trial .part", /Against what behaves_as gives, 0 of 3 elements differ/);
  });
});

test("partial records are announced, and their gaps show in the matrix", () => {
  const partial = new Suite({ cases: quantizeCase("one", "data = [1]") + quantizeCase("two", "data = [2]") });
  partial.driftcheck(0, "run --profile x86_64");
  partial.driftcheck(0, "run one --profile armv7");
  return visit(browser, partial.report(), async (page) => {
    await shows(page, "h1", ["No failures in 3 trials; the records are partial"]);
    await shows(page, ".seal", ["✕"]);
    await shows(page, ".notice", ["The records of armv7 are partial: 1 trial not run"]);
    await shows(page, ".totals", ["1 exact 1 not run", "2 exact"]);
    await page.getByRole("link", { name: "Trials" }).click();
    await shows(page, "#matrix button", ["✓exact", "✓exact", "not run", "✓exact"]);
    await cell(page, "q::two::mine on x86_64").click();
    await shows(page, VALUE_ROWS, ["[0] 2.0 40000000 2 2 not run"]);
  });
});

test("each profile's environment is listed", () =>
  visit(browser, `${report}#profiles`, (page) => shows(page, "dt", /target,\w+\.compiler/)));

test("a sweep has a tab with an address of its own, with or without a run", async () => {
  const swept = new Suite({
    cases: "[[case]]\nname = 'root'\nop = 'sqrt'\ninputs.x = { dtype = 'f32', data = [2] }",
    profiles: ["host"],
  });
  swept.driftcheck(1, "sweep q::root --kernel other --range 3.999..4.001");
  await visit(browser, swept.report(), async (page) => {
    await shows(page, "#tabs a", ["Sweeps"]);
    const heights = await page
      .locator(".plot rect")
      .evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().height));
    assert.equal(Math.round(heights[1] / heights[0]), 6, "3 ULPs against half of one");
    assert.match(await copy(page, "main", "tolerance"), /^ulps = 3$/m);
  });
  swept.driftcheck(0, "run");
  await visit(browser, swept.report(), async (page) => {
    await page.getByRole("link", { name: "1 of 1 sweep failed" }).click();
    await page.reload();
    await shows(page, "h2", ["q::root::other on host"]);
    assert.match(page.url(), /#sweeps$/);
  });
});
