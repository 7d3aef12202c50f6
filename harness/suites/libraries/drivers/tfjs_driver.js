// TensorFlow.js's backends as the kernels `tfjs_*`. WebGL runs in headless Chromium, on SwiftShader.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

import { chromium } from "playwright-core";

import { Driver } from "../../../sdk/js/src/index.js";
import { choose, compute, report } from "./tfjs_jobs.js";

/** @import { Browser } from "playwright-core" */
/** @typedef {<Job, Result>(work: (job: Job) => Result, job: Job) => Promise<Result>} Backend */

/** @type {[string, import("./tfjs_jobs.js").Operation, string[]][]} */
const OPS = [
  ["abs", "abs", ["x"]],
  ["reciprocal", "reciprocal", ["x"]],
  ["divide", "div", ["a", "b"]],
];

const require = createRequire(import.meta.url);
const tf = require("@tensorflow/tfjs-core");
require("@tensorflow/tfjs-backend-cpu");
require("@tensorflow/tfjs-backend-wasm");
Object.assign(globalThis, { tf });

function findBrowser() {
  const name = process.env.CHROMIUM ?? "chromium";
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const found = folders.map((folder) => path.resolve(folder, name)).find(existsSync);
  if (!found) throw new Error(`cannot find ${name}; install Chromium, or set CHROMIUM`);
  return found;
}

/**
 * @param {string} backend
 * @returns {Backend}
 */
function inNode(backend) {
  return async (work, job) => {
    await choose({ backend, flags: {} });
    return await work(job);
  };
}

/**
 * @param {Browser} browser
 * @param {Record<string, boolean>} flags
 * @returns {Promise<Backend>}
 */
async function inPage(browser, flags) {
  const page = await browser.newPage();
  for (const name of ["core", "backend-webgl"]) {
    await page.addScriptTag({ path: require.resolve(`@tensorflow/tfjs-${name}/dist/tf-${name}.js`) });
  }
  // Otherwise small tensors never reach WebGL.
  await page.evaluate(choose, { backend: "webgl", flags: { WEBGL_CPU_FORWARD: false, ...flags } });
  return /** @type {Backend} */ (page.evaluate.bind(page));
}

/**
 * @param {Driver} driver
 * @param {string} kernel
 * @param {Backend} backend
 */
async function offer(driver, kernel, backend) {
  for (const [op, operation, names] of OPS) {
    driver.kernel(kernel, op, async (call) => {
      const operands = names.map((name) => [...new Uint32Array(call.input(name, "f32").slice().buffer)]);
      const bits = await backend(compute, { operation, operands });
      return new Float32Array(Uint32Array.from(bits).buffer);
    });
  }
  const { bits, tolerance } = await backend(report, undefined);
  driver.fact(`${kernel}_reports`, `${bits} bits, and a tolerance of ${tolerance}`);
  driver.kernel(kernel, "custom.reported_precision", () => ({
    bits: Int32Array.of(bits),
    tolerance: Float64Array.of(tolerance),
  }));
}

const browser = await chromium.launch({
  executablePath: findBrowser(),
  args: ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic"],
});
try {
  const driver = new Driver();
  driver.fact("tfjs", tf.version_core);
  driver.fact("chromium", browser.version());
  await offer(driver, "tfjs_cpu", inNode("cpu"));
  await offer(driver, "tfjs_wasm", inNode("wasm"));
  await offer(driver, "tfjs_webgl", await inPage(browser, {}));
  await offer(driver, "tfjs_webgl_f16", await inPage(browser, { WEBGL_FORCE_F16_TEXTURES: true }));
  await driver.serve();
} finally {
  await browser.close();
}
