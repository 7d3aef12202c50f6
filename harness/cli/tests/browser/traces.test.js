// The Traces tab. `ci/trace` tests what a trace finds, so here the findings are made up.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch, shows, visit } from "./browser.js";
import { MARKUP, mixedSuite } from "./suite.js";

const browser = await launch();
after(() => browser.close());

const NODES = 200;
const ORIGIN = 20;
const AMPLIFIER = 150;

/** @param {number} size */
function distance(size) {
  const differing = size > 0 ? 1 : 0;
  return { elements: 8, differing, largest: size, relative: size, worst: 0, shapes_differ: false };
}

/**
 * The difference is nothing up to the origin, small up to the amplifier, and large from there.
 * @param {number} position
 */
function node(position) {
  const name =
    position === ORIGIN ? MARKUP : `/encoder/layer.${position}/attention/output/dense/MatMul_quant`;
  const roles = { [ORIGIN]: ["origin"], [AMPLIFIER]: ["carrier", "amplifier"] }[position] ?? [];
  const small = position < ORIGIN ? 0 : 1e-7;
  return {
    name,
    op: "MatMul",
    roles,
    runtime_name: name,
    covers: [name],
    judged_with: [],
    difference: distance(position < AMPLIFIER ? small : 1e-2),
    own_difference: distance(position === ORIGIN ? small : 0),
    influence: position === ORIGIN ? 0.75 : null,
  };
}

/** @param {number} position */
function kind(position) {
  const { name, difference, own_difference } = node(position);
  return {
    ops: [["MatMul"], ["MatMul"]],
    nodes: [name],
    input_difference: node(position - 1).difference,
    difference,
    own_difference,
    differing_constants: [],
    is_made_of_our_ops: false,
    is_examined: true,
    parts: [],
  };
}

function reportWithATrace() {
  const names = ["x86_64", "armv7"];
  const suite = mixedSuite(names);
  const records = readdirSync(join(suite.root, "target/driftcheck"));
  const digestOf = (/** @type {string} */ name) => {
    const record = records.find((file) => file.startsWith(`${name}.`));
    return JSON.parse(suite.read(`target/driftcheck/${record}`)).profile_digest;
  };
  const findings = {
    model: "model.onnx",
    profiles: names.map((name) => ({ name, label: name, runtime: "mine 1", kernel: "mine", nodes: NODES })),
    inputs: [],
    outputs: ["y", ...Array.from({ length: 60 }, (_, number) => `extra${number}`)].map((name) => ({
      name,
      difference: distance(name === "y" ? 1e-2 : 1e-3),
      shapes: [[8], [8]],
      root_mean_square: 1,
    })),
    unfaithful: [],
    seeded_nodes: 0,
    graph_differences: [],
    origins: [kind(ORIGIN)],
    amplifiers: [kind(AMPLIFIER)],
    nodes: Array.from({ length: NODES }, (_, position) => node(position)),
  };
  const trace = {
    format: 1,
    findings,
    command: "driftcheck trace model.onnx --seed 0",
    profile_digests: names.map(digestOf),
    files: {},
  };
  suite.write("target/driftcheck/traces/model.trace.json", JSON.stringify(trace));
  return `${suite.report()}#traces`;
}

const report = reportWithATrace();

test("the summary tells of a trace whose outputs differ", () =>
  visit(browser, report.replace("#traces", ""), async (page) => {
    await shows(page, "#verdict h1", /the outputs differ in 1 of 1 trace/);
    await shows(page, ".drift", /The trace of model.onnx.* y differs by up to 0.01/);
  }));

test("the start and the most influential node are labelled, and a node opens by click or by keyboard", () =>
  visit(browser, report, async (page) => {
    const opened = ".opened > div:not([hidden])";
    assert.deepEqual(await page.locator(".plot .tag").allTextContents(), ["start", "#1"]);
    assert.equal(await page.locator(opened).count(), 0);

    await page.locator("path.amplifier").click();
    await shows(page, opened, /layer\.150\/.*carrier, amplifier/);
    await page.locator(".plot").press("ArrowRight");
    await shows(page, opened, /layer\.151\//);
    assert.equal(await page.locator("rect.chosen").getAttribute("data-node"), "151");

    await page.getByRole("button", { name: "#1" }).press("Enter");
    await shows(page, opened, /origin.*influence 0\.75.*Unknown/);
    assert.equal(await page.locator(`${opened} b`).textContent(), MARKUP);
  }));

test("a click above a thin bar opens its node, whose tooltip is in the axis's unit too", () =>
  visit(browser, report, async (page) => {
    const bar = page.locator(".plot rect").nth(60);
    assert.match((await bar.textContent()) ?? "", /1e-7 of its largest magnitude/);
    await bar.scrollIntoViewIfNeeded();
    const box = await bar.boundingBox();
    assert.ok(box);
    await page.mouse.click(box.x + box.width / 2, box.y - 40);
    await shows(page, ".opened > div:not([hidden])", /layer\.60\//);
  }));

test("the outputs that are only counted can be shown", () =>
  visit(browser, report, async (page) => {
    const last = page.locator("dd").getByText("extra59 differs");
    assert.equal(await last.isVisible(), false);
    await page.getByText("and 58 more outputs").click();
    await last.waitFor();
  }));

for (const width of [1280, 400]) {
  test(`at ${width} px the origin and the amplifier are marked at their nodes, and the tab fits`, () =>
    visit(
      browser,
      report,
      async (page) => {
        await shows(page, "#tabs [aria-current]", ["Traces"]);
        const bars = page.locator(".plot rect");
        assert.equal(await bars.count(), NODES);
        const marks = { "circle.origin": ORIGIN, "path.amplifier": AMPLIFIER };
        for (const [mark, position] of Object.entries(marks)) {
          const box = await page.locator(mark).boundingBox();
          const bar = await bars.nth(position).boundingBox();
          const before = await bars.nth(position - 1).boundingBox();
          assert.ok(box && bar && before, mark);
          assert.ok(Math.abs(box.x + box.width / 2 - (bar.x + bar.width / 2)) < 1, mark);
          assert.ok(bar.height > before.height + 10, mark);
        }

        await page.getByText("Every node as a table").click();
        await page.getByRole("cell", { name: MARKUP }).waitFor();
        const excess = await page.locator("html").evaluate((it) => it.scrollWidth - it.clientWidth);
        assert.equal(excess, 0);
      },
      { viewport: { width, height: 800 } },
    ));
}
