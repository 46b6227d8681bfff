"use strict";
// What is being looked at. It lives in the URL, so links and the Back button work.

/**
 * @typedef {object} View
 * @property {number} from The first slice of time.
 * @property {number} to The one after the last.
 * @property {number[]} threads Empty for all.
 * @property {number[]} zoom The functions from the root to the frame that is zoomed into.
 * @property {boolean} invert
 * @property {boolean} swap Widths are those of the base.
 * @property {string} search
 * @property {string} sort A column, with a minus before it for rising order.
 * @property {number} fn The chosen function, or -1.
 * @property {string} theme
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
    zoom: numbers("zoom", data.functions.length),
    invert: given.has("invert"),
    swap: compares && given.has("swap"),
    search: given.get("search") || "",
    sort: given.get("sort") || "",
    fn,
    theme: given.get("theme") || "",
  };
}

/** @param {View} view @returns {string} */
function viewHash(view) {
  const parts = {
    time: view.to - view.from < data.slices ? `${view.from}.${view.to}` : "",
    threads: view.threads.join("."),
    zoom: view.zoom.join("."),
    invert: view.invert ? "1" : "",
    swap: view.swap ? "1" : "",
    search: view.search,
    sort: view.sort,
    fn: view.fn < 0 ? "" : String(view.fn),
    theme: view.theme,
  };
  return `#${new URLSearchParams(Object.entries(parts).filter((part) => part[1]))}`;
}
