// Each profile's totals, and where its numbers came from.

import { div, make, span } from "page/dom.js";
import { report } from "page/report.js";
import { aside, bar, facts, linkToTrials, statusInWords, withCommas } from "page/widgets.js";

/**
 * A bar and a line of counts, each of which leads to its trials.
 * @param {Profile} profile
 */
export function totals({ name, totals, not_run }) {
  const all = totals.reduce((sum, total) => sum + total, not_run);
  const counted = report.statuses.map((status, position) => ({
    status: status.name,
    total: totals[position],
  }));
  const worstFirst = counted.filter(({ total }) => total > 0).reverse();
  worstFirst.sort((a, b) => Number(a.status === "unsupported") - Number(b.status === "unsupported"));
  return [
    bar(...worstFirst.map(({ status, total }) => /** @type {[string, number]} */ ([status, total / all]))),
    div(
      "row totals",
      worstFirst.map(({ status, total }) =>
        linkToTrials(
          { profile: name, status },
          span(status, `${withCommas(total)} ${statusInWords(status)}`),
        ),
      ),
      not_run > 0 && span("bad", `${withCommas(not_run)} not run`),
    ),
  ];
}

/** @param {Profile} profile */
function profileCard(profile) {
  const environment = Object.entries(profile.environment).filter(([, text]) => text !== "");
  return make(
    "article",
    { className: "card" },
    make("h2", {}, profile.label),
    div("profile", totals(profile)),
    facts(environment.map(([key, text]) => [key, make("code", {}, text)])),
  );
}

/** @returns {Tab} */
export function profilesTab() {
  const element = make(
    "section",
    { className: "page" },
    make("h1", {}, "Profiles"),
    aside("A profile is one way to build and run the kernels. This is what each one recorded about itself."),
    div("tiles", report.profiles.map(profileCard)),
  );
  return { title: "Profiles", element };
}
