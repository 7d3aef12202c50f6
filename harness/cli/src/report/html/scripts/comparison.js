// Pictures of how one output differs from its golden.

import { change } from "page/address.js";
import { div, make, span } from "page/dom.js";
import { gauge } from "page/rules.js";
import { aside, bar, sentence, withCommas } from "page/widgets.js";

/** @param {Comparison} comparison */
export function toleranceUsed({ used, from_expected, is_broken }) {
  const limit = (/** @type {LimitUse} */ { setting, used, share }) => [
    make("code", {}, setting),
    gauge(share, is_broken),
    span("dim", is_broken ? "" : `${used} used`),
  ];
  return (
    (used.length > 0 || from_expected !== null) &&
    div(
      "part",
      make("h4", {}, "Tolerance used"),
      from_expected && sentence(from_expected),
      used.length > 0 && div("bars used", used.map(limit)),
    )
  );
}

/**
 * @param {Comparison} comparison
 * @param {string} status
 */
function histogramChart({ histogram, unit }, status) {
  const tallest = Math.max(...histogram.map(([, elements]) => elements));
  const bars = histogram.map(([error, elements]) => [
    make("code", {}, error),
    bar([status, elements / tallest]),
    span("dim", withCommas(elements)),
  ]);
  return div("part", make("h4", {}, `Errors, in ${unit}`), div("bars histogram", bars));
}

/**
 * @param {NonNullable<Comparison["map"]>} map
 * @param {string} status
 */
function mapChart({ row_length, cell: [height, width], lines }, status) {
  const cell = (/** @type {string} */ digit, /** @type {number} */ line, /** @type {number} */ column) => {
    const from = line * height * row_length + column * width;
    const onclick = () => {
      change({ values: digit === "0" ? "all" : "differing", from });
      document.getElementById("values")?.scrollIntoView({ block: "nearest" });
    };
    const strength = digit === "0" ? 0 : 28 + 8 * Number(digit);
    return make("i", {
      style: `--strength: ${strength}%`,
      title: `Show the values from element ${from}`,
      onclick,
    });
  };
  const cells = lines.map((digits, line) =>
    div(
      "",
      [...digits].map((digit, column) => cell(digit, line, column)),
    ),
  );
  const caption = height * width === 1 ? "one element" : `${height} × ${width} elements`;
  return div(
    "part",
    make("h4", {}, "Where it differs"),
    div(`map ${status}`, cells),
    aside(`A square is ${caption}, in rows of ${withCommas(row_length)}.`),
  );
}

/**
 * @param {Comparison} comparison
 * @param {string} status It gives them their colour.
 */
export const charts = (comparison, status) =>
  comparison.histogram.length > 0 &&
  div("charts", histogramChart(comparison, status), comparison.map && mapChart(comparison.map, status));
