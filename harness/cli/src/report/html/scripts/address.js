// The address holds the whole state of the page, as in `#trials?status=failed&test=a::b::simd&on=armv7`.
// Controls change only the address, and everything is drawn from it, so reloading and Back need no code.

/** @typedef {Record<string, string | number | string[] | null>} Settings An empty value removes its key. */

/** @type {() => void} */
let redraw = () => {};

/**
 * Calls `listener` after each `change`, for which the browser sends no event.
 * @param {() => void} listener
 */
export function onChange(listener) {
  redraw = listener;
}

export const currentTab = () => location.hash.slice(1).split("?")[0];

export function settings() {
  const start = location.hash.indexOf("?");
  return new URLSearchParams(start < 0 ? "" : location.hash.slice(start));
}

/** @param {string} key */
export const setting = (key) => settings().get(key) ?? "";

/**
 * A setting that counts something. Anything else in its place is taken for 0.
 * @param {string} key
 */
export const wholeSetting = (key) => (/^\d+$/.test(setting(key)) ? Number(setting(key)) : 0);

/**
 * @param {string} tab
 * @param {Settings} changes
 */
export function addressOf(tab, changes = {}, kept = new URLSearchParams()) {
  for (const [key, value] of Object.entries(changes)) {
    kept.delete(key);
    for (const item of [value].flat()) {
      if (item !== null && item !== "") kept.append(key, String(item));
    }
  }
  // Colons and slashes need no escaping here, and names are full of them.
  const query = kept.toString().replace(/%3A|%2F/g, decodeURIComponent);
  return query === "" ? `#${tab}` : `#${tab}?${query}`;
}

/**
 * Changes some settings of the current tab. A change that is not a `step` is not one for Back to undo by itself.
 * @param {Settings} changes
 */
export function change(changes, { step = true } = {}) {
  const address = addressOf(currentTab(), changes, settings());
  if (step && address !== location.hash) history.pushState(null, "", address);
  else history.replaceState(null, "", address);
  redraw();
}
