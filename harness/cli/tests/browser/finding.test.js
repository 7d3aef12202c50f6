// From the summary or a search to the trials that were meant, and what such a trial shows.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { CASES, cell, launch, shows, texts, TITLE, visit } from "./browser.js";
import { mixedSuite, quantizeCase, Suite } from "./suite.js";

const browser = await launch();
after(() => browser.close());
const report = mixedSuite(["x86_64", "armv7", "aarch64"]).report();
const trials = `${report}#trials`;

test("every cause is on the first screen, with the crash first", () =>
  visit(browser, report, async (page) => {
    const rows = page.locator(".index > div");
    assert.equal(await rows.count(), await page.locator(".failure").count());
    assert.ok((await rows.count()) >= 4);
    const last = await rows.last().boundingBox();
    assert.ok(last && last.y + last.height <= 800);
    assert.equal((await texts(page, ".index .badge"))[0], "crashed");
    await rows.first().getByRole("link").click();
    await shows(page, "#trial .cause", /SIGABRT/);
  }));

test("a link from the summary lists just the trials that it counted", () => {
  const rules = ["a", "b"].map((name) => `[[tolerance]]\ncases = "q::${name}*"\nulps = 3\nreason = "${name}."\n`);
  const roots = ["a1", "a2", "b"].map(
    (name) => `[[case]]\nname = "${name}"\nop = "sqrt"\ninputs.x = { dtype = "f32", data = [2, 4] }\n`,
  );
  const suite = new Suite({ cases: roots.join(""), rules: rules.join(""), profiles: ["host"] });
  suite.driftcheck(0, "run");
  return visit(browser, suite.report(), async (page) => {
    await page.locator(".drift").getByRole("link", { name: "2 trials" }).click();
    await shows(page, CASES, ["q::a1", "q::a2"]);
    await page.getByRole("button", { name: /^Drift:/ }).click();
    await shows(page, CASES, ["q::a1", "q::a2", "q::b"]);
  });
});

test("Back from a second search gives the first, with its trial", () =>
  visit(browser, trials, async (page) => {
    await page.getByRole("searchbox").pressSequentially("::ties");
    await cell(page, "q::ties::mine on armv7").click();
    await page.getByRole("searchbox").clear();
    await page.getByRole("searchbox").pressSequentially("reduce_mean");
    await shows(page, CASES, ["q::mean"]);
    await page.goBack();
    await shows(page, CASES, ["q::ties"]);
    await shows(page, TITLE, ["q::ties::mine on armv7"]);
  }));

test("a search for two profiles shows them side by side", () =>
  visit(browser, trials, async (page) => {
    await page.getByRole("searchbox").fill("reduce_mean armv7 x86_64");
    await shows(page, CASES, ["q::mean"]);
    await shows(page, "#matrix [role=columnheader]", ["Case and kernel", "armv7", "x86_64"]);
  }));

test("an address that names what is gone says so", async () => {
  for (const [settings, said] of [
    ["test=q::old::mine&on=armv7", "test q::old::mine"],
    ["test=q::ties::mine&on=mips", "profile mips"],
    ["profile=mips", "profile mips"],
  ]) {
    await visit(browser, `${trials}?${settings}`, async (page) => {
      await shows(page, "#gone", [`This report has no ${said}.`]);
    });
  }
  await visit(browser, trials, (page) => shows(page, "#gone", []));
});

test("a crashed trial shows no rule", () => {
  const rules = '[[tolerance]]\nunsupported = true\nreason = "It takes only i8."';
  const suite = new Suite({ cases: quantizeCase("crash", "data = [1]", "dtype = 'i8', scale = 9"), rules });
  suite.driftcheck(1, "run");
  return visit(browser, `${suite.report()}#trials?test=q::crash::mine&on=armv7`, async (page) => {
    await shows(page, "#trial .cause", /SIGABRT/);
    assert.doesNotMatch(await page.locator("#trial").innerText(), /unsupported/);
  });
});

test("a differing float lines up with its golden", () =>
  visit(browser, `${trials}?test=q::root::other&on=armv7`, async (page) => {
    await page.locator("#values mark").waitFor();
    for (const part of ["value", "bits"]) {
      const tops = await page
        .locator(`#values tbody .${part}`)
        .evaluateAll((all) => all.map((it) => it.getBoundingClientRect().top));
      assert.equal(tops.length, 3);
      assert.ok(Math.max(...tops) - Math.min(...tops) < 1, `${part}: ${tops}`);
    }
  }));
