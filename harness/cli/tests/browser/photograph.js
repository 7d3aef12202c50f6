// Takes the path of a report and of a PNG file, and photographs the report's summary.

import { pathToFileURL } from "node:url";
import { launch, visit } from "./browser.js";

const WIDTH = 1160;
const MARGIN = 20;

const [report, path] = process.argv.slice(2);
const browser = await launch();
await visit(browser, pathToFileURL(report).href, async (page) => {
  await page.setViewportSize({ width: WIDTH, height: 1000 });
  // The page takes the system's font, and the picture should be the same on every machine.
  await page.addStyleTag({ content: "body { font-family: Roboto; }" });
  const bottom = await page.locator(".failure").evaluate((card) => card.getBoundingClientRect().bottom);
  await page.screenshot({ path, clip: { x: 0, y: 0, width: WIDTH, height: bottom + MARGIN } });
});
await browser.close();
