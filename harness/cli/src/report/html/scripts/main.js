// Sets up the tabs, and shows the one that the address names.

import { addressOf, currentTab, onChange } from "page/address.js";
import { addCopyButtons } from "page/copying.js";
import { byId, make } from "page/dom.js";
import { profilesTab } from "page/profiles.js";
import { report } from "page/report.js";
import { rulesTab } from "page/rules.js";
import { summaryTab } from "page/summary.js";
import { openTracedNodes } from "page/traces.js";
import { trialsTab } from "page/trials.js";

/** @param {Tab} tab */
const addressFor = ({ title }) => encodeURIComponent(title.toLowerCase().replaceAll(" ", "-"));

/**
 * The tabs that came as static HTML.
 * @returns {Tab[]}
 */
function furtherTabs() {
  const sections = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("section[data-title]"));
  return [...sections].map((element) => {
    const { title = "", headline, hasFailure } = element.dataset;
    return { title, headline, hasFailure: hasFailure === "true", element };
  });
}

function allTabs() {
  const further = furtherTabs();
  if (report.profiles.length === 0) return further;
  const summary = summaryTab(further.map((tab) => [addressFor(tab), tab]));
  return [summary, trialsTab(), rulesTab(), ...further, profilesTab()];
}

const tabs = allTabs().map((tab) => {
  const mark = tab.hasFailure && make("i", { className: "dot bad", role: "img", ariaLabel: "has a failure" });
  return { ...tab, link: make("a", { href: addressOf(addressFor(tab)) }, tab.title, mark) };
});

function showTab() {
  const shown = tabs.find((tab) => addressFor(tab) === currentTab()) ?? tabs[0];
  if (shown.element.hidden) scrollTo(0, 0);
  for (const tab of tabs) {
    tab.element.hidden = tab !== shown;
    tab.link.ariaCurrent = tab === shown ? "page" : null;
  }
  shown.update?.();
  // Coming back by the tab's link brings back its filters.
  if (shown.update) shown.link.href = location.hash;
  return shown;
}

/** A browser drops the focus when it follows a link within the page, so the Tab key would start afresh. */
function showTabAfterLink() {
  const { link } = showTab();
  if (!document.activeElement?.checkVisibility() || document.activeElement === document.body) {
    link.focus({ preventScroll: true });
  }
}

byId("loading").replaceWith(...tabs.map((tab) => tab.element));
byId("tabs").append(...tabs.map((tab) => tab.link));
addCopyButtons();
openTracedNodes();
onChange(showTab);
addEventListener("hashchange", showTabAfterLink);
showTab();
