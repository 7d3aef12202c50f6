// What the summary and the Rules tab make of sweeps, and of a rule's own words.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { launch, shows, visit } from "./browser.js";
import { Suite } from "./suite.js";

const HEADERS = fileURLToPath(new URL("../../../sdk/c", import.meta.url));

const browser = await launch();
after(() => browser.close());

/**
 * The driver's square root is a little off everywhere, and by more in the sweep than in the case.
 * @param {number} ulps
 */
function sweptSuite(ulps) {
  const suite = new Suite({
    cases: "[[case]]\nname = 'root'\nop = 'sqrt'\ninputs.x = { dtype = 'f32', data = [2, 4] }\n",
    profiles: ["x86_64"],
  });
  suite.write(
    "root.c",
    `#include "driftcheck.h"
    #include <math.h>
    static void root(dc_call *call) {
        const float *x = dc_input_f32(call, "x");
        float *y = dc_output_f32(call, "y");
        for (size_t i = 0; i < dc_input(call, "x")->count; i++)
            y[i] = sqrtf(x[i]) + (x[i] == 1 ? 62 : 53) * 0x1p-23f * (x[i] < 4);
    }
    int main(void) {
        dc_driver *driver = dc_open();
        dc_offer(driver, "mine", "sqrt", root);
        return dc_serve(driver);
    }`,
  );
  suite.shell(0, `cc root.c -o root -lm -I '${HEADERS}'`);
  const [target] = suite.read("arch-configs/x86_64.toml").split("\n");
  const rule = `[[tolerance]]\nulps = ${ulps}\nreason = "It fuses."`;
  suite.write("arch-configs/x86_64.toml", `${target}\n[[driver]]\ncommand = ["./root"]\n${rule}`);
  suite.driftcheck(0, "run");
  suite.driftcheck(ulps < 62 ? 1 : 0, "sweep q::root --kernel mine --range 1..1.001");
  return suite;
}

test("a rule that only a sweep breaks shows as exceeded, under a red verdict", () =>
  visit(browser, sweptSuite(55).report(), async (page) => {
    await shows(page, "#verdict .seal.bad", ["✕"]);
    await shows(page, "#verdict h1", /^1 of 1 sweep failed/);
    await shows(page, ".brief .gauge", ["exceeded"]);
    await page.getByRole("link", { name: "See every rule" }).click();
    await shows(page, "#limited .rule", /Exceeded in the sweep of q::root::mine on x86_64/);
  }));

test("a sweep uses up a rule, whose reason is marked as the user's own", () =>
  visit(browser, sweptSuite(124).report(), async (page) => {
    await shows(page, "#verdict .seal.good", ["✓"]);
    await shows(page, ".brief .gauge", ["50%"]);
    await shows(page, ".drift", /No cause was found. Your rule says: “It fuses.”/);
  }));

test("the plot draws the rule's limit, marks the binades past it, and ends where the range does", async () => {
  for (const [ulps, past] of [
    [55, 1],
    [124, 0],
  ]) {
    await visit(browser, `${sweptSuite(ulps).report()}#sweeps`, async (page) => {
      await shows(page, "figcaption", new RegExp(`the rule's limit, ${ulps} ULPs`));
      assert.equal(await page.locator(".plot rect.bad").count(), past);
      const top = async (/** @type {string} */ shape, /** @type {string} */ key) =>
        Number(await page.locator(shape).getAttribute(key));
      assert.equal((await top(".plot rect", "y")) < (await top(".rule-limit", "y1")), past > 0);
      await page.getByText("Every binade as a table").click();
      await shows(page, "details tr + tr", past ? /^1.0 1.001 .*past the limit$/ : /^1.0 1.001 /);
    });
  }
});
