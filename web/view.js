"use strict";
// What is being looked at. It lives in the URL, so links and the Back button work.

/**
 * @typedef {object} View
 * @property {number} from The first slice of time.
 * @property {number} to The one after the last.
 * @property {number[]} threads Empty for all.
 * @property {number} state Of wall-clock time, the only one that counts; or -1.
 * @property {number[]} zoom The functions from the root to the frame that is zoomed into.
 * @property {boolean} invert
 * @property {boolean} swap Widths are those of the base.
 * @property {string} search
 * @property {string} sort A column, with a minus before it for rising order.
 * @property {number} fn The chosen function, or -1.
 * @property {string} theme
 * @property {boolean} raw Names and stacks are not simplified.
 */

/** @param {string} id @returns {HTMLElement} */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Names from the profile enter the page only as text, through this.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {HTMLElement} parent @param {Tag} tag @param {string} [className] @param {string} [text]
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function append(parent, tag, className, text) {
  const element = parent.appendChild(document.createElement(tag));
  if (className) element.className = className;
  if (text) element.textContent = text;
  return element;
}

/** @param {string} hash @returns {boolean} */
function wantsRaw(hash) {
  return new URLSearchParams(hash.replace(/^#/, "")).has("raw") && Boolean(byId("raw-data"));
}

/** @param {string} hash @returns {View} */
function parseView(hash) {
  const given = new URLSearchParams(hash.replace(/^#/, ""));
  /** @type {(name: string, limit: number) => number[]} */
  const numbers = (name, limit) =>
    (given.get(name) || "")
      .split(".")
      .filter((word) => /^\d+$/.test(word) && Number(word) < limit)
      .map(Number);
  const [from = 0, to = data.slices] = numbers("time", data.slices + 1);
  const [fn = -1] = numbers("fn", data.functions.length);
  return {
    from: from < to ? from : 0,
    to: from < to ? to : data.slices,
    threads: numbers("threads", data.threads.length),
    state: data.hasStates ? [...numbers("state", STATES.length), -1][0] : -1,
    zoom: numbers("zoom", data.functions.length),
    invert: given.has("invert"),
    swap: compares && given.has("swap"),
    search: given.get("search") || "",
    sort: given.get("sort") || "",
    fn,
    theme: given.get("theme") || "",
    raw: wantsRaw(hash),
  };
}

/** @param {View} view @returns {string} */
function viewHash(view) {
  const parts = {
    time: view.to - view.from < data.slices ? `${view.from}.${view.to}` : "",
    threads: view.threads.join("."),
    state: view.state < 0 ? "" : String(view.state),
    zoom: view.zoom.join("."),
    invert: view.invert ? "1" : "",
    swap: view.swap ? "1" : "",
    search: view.search,
    sort: view.sort,
    fn: view.fn < 0 ? "" : String(view.fn),
    theme: view.theme,
    raw: view.raw ? "1" : "",
  };
  return `#${new URLSearchParams(Object.entries(parts).filter((part) => part[1]))}`;
}
