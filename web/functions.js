"use strict";
// The table of functions, and the callers and callees of the chosen one.

const ROWS_AT_A_TIME = 100;
const LONGEST_NAME = 200;
let shownRows = ROWS_AT_A_TIME;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className
 * @property {(fn: number) => string} text
 * @property {(fn: number) => number} [value] What it sorts by, if not by its text.
 */

/** @param {number} fn @returns {string} */
function listedName(fn) {
  return nameOf(fn).length > LONGEST_NAME
    ? fitName(data.functions[fn][0], LONGEST_NAME)
    : nameOf(fn);
}

/** @returns {Column[]} */
function tableColumns() {
  const [now, base] = current.sums;
  /** @type {(title: string, periods: Float64Array) => Column} */
  const measure = (title, periods) => ({
    title,
    className: compares ? "number side" : "number",
    text: (fn) => (compares ? formatCost(periods[fn]) : formatShare(periods[fn], now.total)),
    value: (fn) => periods[fn],
  });
  /** @type {Column[]} */
  const names = [
    { title: "Function", className: "name", text: listedName },
    { title: "Object", className: "object", text: (fn) => data.functions[fn][1] },
  ];
  if (!compares) return [measure("Self", now.self), measure("Total", now.inclusive), ...names];
  /** @type {(fn: number) => number} */
  const growth = (fn) => (isOneSided() ? 0 : now.self[fn] - base.self[fn]);
  /** @type {Column[]} */
  const changes = [
    {
      title: "Change",
      className: "number",
      text: (fn) => (growth(fn) ? `${growth(fn) > 0 ? "+" : ""}${formatCost(growth(fn))}` : ""),
      value: (fn) => Math.abs(growth(fn)),
    },
    {
      title: "In %",
      className: "number",
      text: (fn) => formatChange(base.self[fn], now.self[fn]),
      value: (fn) => Math.min(Math.abs(growth(fn)) / base.self[fn], Number.MAX_VALUE) || 0,
    },
  ];
  return [...changes, measure("Base", base.self), measure("New", now.self), ...names];
}

/** @param {HTMLElement} table @param {number} fn @returns {HTMLElement} */
function addFunctionRow(table, fn) {
  const row = append(table, "tr");
  row.tabIndex = table.querySelector("[tabindex]") ? -1 : 0;
  row.title = nameOf(fn);
  row.dataset.fn = String(fn);
  row.onclick = () => change({ fn });
  row.onkeydown = (event) => {
    const next =
      event.key === "ArrowDown"
        ? row.nextElementSibling
        : event.key === "ArrowUp"
          ? row.previousElementSibling
          : null;
    if (event.key === "Enter") change({ fn });
    if (!(next instanceof HTMLElement)) return;
    next.focus();
    event.preventDefault();
  };
  return row;
}

/** @param {View} view @returns {number} The first function. */
function drawTable(view) {
  const table = byId("functions");
  const columns = tableColumns();
  const sorted =
    columns.find((column) => column.title === view.sort.replace("-", "")) || columns[0];
  const direction = view.sort.startsWith("-") ? -1 : 1;
  const { value, text } = sorted;
  const listed = data.functions
    .map((_, fn) => fn)
    .filter(
      (fn) =>
        current.sums.some((sums) => sums.inclusive[fn]) && (!current.sought || current.matches[fn])
    )
    .sort(
      (a, b) =>
        direction *
          (value ? value(b) - value(a) : Number(text(a) > text(b)) - Number(text(a) < text(b))) ||
        current.sums[NEW].inclusive[b] - current.sums[NEW].inclusive[a]
    );
  table.textContent = "";
  const heading = append(table, "tr");
  for (const column of columns) {
    const cell = append(heading, "th", column.className);
    const button = append(cell, "button", "", column.title);
    if (column === sorted)
      cell.setAttribute("aria-sort", direction > 0 === Boolean(value) ? "descending" : "ascending");
    button.onclick = () => {
      change({ sort: column === sorted && direction > 0 ? `-${column.title}` : column.title });
      table.querySelectorAll("button")[columns.indexOf(column)].focus();
    };
  }
  for (const fn of listed.slice(0, shownRows)) {
    const row = addFunctionRow(table, fn);
    for (const column of columns) append(row, "td", column.className, column.text(fn));
  }
  byId("count").textContent =
    `${listed.length.toLocaleString("en")}. ${compares ? "Costs are of a function's own code; the largest change comes first" : "Self is a function's own code; Total includes what it calls"}.`;
  byId("more").hidden = listed.length <= shownRows;
  return listed.length ? listed[0] : -1;
}

/** @param {HTMLElement} panel @param {string} title @param {Map<number, number>} periods @param {Sums} sums */
function drawNeighbours(panel, title, periods, sums) {
  const whole = compares
    ? current.view.swap
      ? "the whole base"
      : "the whole new side"
    : "the whole profile";
  append(panel, "h3", "", periods.size ? title : `No ${title.toLowerCase()}`);
  if (periods.size) append(panel, "p", "hint", `Percent of ${whole}`);
  const table = append(append(panel, "div", "scrolls short"), "table", title.toLowerCase());
  for (const [fn, period] of [...periods].sort((a, b) => b[1] - a[1]).slice(0, ROWS_AT_A_TIME)) {
    const row = addFunctionRow(table, fn);
    append(row, "td", "number", formatShare(period, sums.total));
    append(row, "td", "name", listedName(fn));
  }
}

/** @param {number} fn */
function drawDetails(fn) {
  const panel = byId("details");
  const focused = panel.contains(document.activeElement);
  const sums = current.sums[Number(current.view.swap)];
  panel.textContent = "";
  for (const row of byId("functions").querySelectorAll("tr"))
    row.setAttribute("aria-selected", String(row.dataset.fn === String(fn)));
  if (fn < 0) return;
  append(panel, "h2", "", nameOf(fn));
  /** @type {(periodOf: (sums: Sums) => number) => string} */
  const cost = (periodOf) =>
    compares
      ? formatCosts(periodOf(current.sums[BASE]), periodOf(current.sums[NEW]))
      : formatCost(periodOf(sums));
  append(
    panel,
    "p",
    "hint",
    `${data.functions[fn][1]}: ${cost((each) => each.self[fn])} itself, ${cost((each) => each.inclusive[fn])} with what it calls`
  );
  const [callers, callees] = neighboursOf(fn, sums);
  drawNeighbours(panel, "Callers", callers, sums);
  drawNeighbours(panel, "Callees", callees, sums);
  drawListings(panel, fn, sums);
  const first = panel.querySelector("tr");
  if (focused && first) first.focus();
}
