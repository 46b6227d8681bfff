"use strict";
// The table of functions, and the callers, callees and code of the chosen one.

const ROWS_AT_A_TIME = 100;
let shownRows = ROWS_AT_A_TIME;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className
 * @property {(fn: number) => string} text
 * @property {(fn: number) => number} [value] What it sorts by, if not by its text.
 */

/** @returns {Column[]} */
function tableColumns() {
  const [now, base] = current.sums;
  /** @type {(title: string, periods: Float64Array) => Column} */
  const measure = (title, periods) => ({
    title,
    className: "number",
    text: (fn) => (compares ? formatCost(periods[fn]) : formatShare(periods[fn], now.total)),
    value: (fn) => periods[fn],
  });
  /** @type {Column[]} */
  const names = [
    { title: "Function", className: "", text: nameOf },
    { title: "Object", className: "object", text: (fn) => data.functions[fn][1] },
  ];
  if (!compares) return [measure("Self", now.self), measure("Total", now.inclusive), ...names];
  /** @type {Column} */
  const growth = {
    title: "Change",
    className: "number",
    text: (fn) => formatChange(base.self[fn], now.self[fn]),
    value: (fn) => Math.abs(now.self[fn] - base.self[fn]),
  };
  return [growth, measure("Base", base.self), measure("New", now.self), ...names];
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
        current.sums.some((sums) => sums.inclusive[fn]) && (!view.search || current.matches[fn])
    )
    .sort(
      (a, b) =>
        direction *
        (value ? value(b) - value(a) : Number(text(a) > text(b)) - Number(text(a) < text(b)))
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
    `${listed.length.toLocaleString("en")}. Self is a function's own code${compares ? "" : "; Total includes what it calls"}.`;
  byId("more").hidden = listed.length <= shownRows;
  return listed.length ? listed[0] : -1;
}

/** @param {HTMLElement} panel @param {string} title @param {Map<number, number>} periods @param {Sums} sums */
function drawNeighbours(panel, title, periods, sums) {
  append(panel, "h3", "", periods.size ? title : `No ${title.toLowerCase()}`);
  const table = append(append(panel, "div", "scrolls short"), "table", title.toLowerCase());
  for (const [fn, period] of [...periods].sort((a, b) => b[1] - a[1]).slice(0, ROWS_AT_A_TIME)) {
    const row = addFunctionRow(table, fn);
    append(row, "td", "number", formatShare(period, sums.total));
    append(row, "td", "", nameOf(fn));
  }
}

/** @param {HTMLElement} panel @param {Listing} listing */
function drawListing(panel, listing) {
  const input = data.inputs[listing.input];
  const { lines } = current.sums[Number(input.base)];
  const periods = listing.lines.map((_, index) => lines.get(listing.first + index) || 0);
  const total = periods.reduce((sum, period) => sum + period, 0);
  append(
    panel,
    "h3",
    "",
    `Source and assembly${compares ? (input.base ? " of the base" : " of the new build") : ""}`
  );
  for (const note of listing.notes) append(panel, "p", "hint", note);
  const frame = append(panel, "div", "scrolls");
  const table = append(frame, "table", "code");
  listing.lines.forEach((line, index) => {
    const row = append(table, "tr", total && periods[index] >= total / 20 ? "hot" : "");
    append(row, "td", "number", periods[index] ? formatShare(periods[index], total) : "");
    append(
      row,
      "td",
      line[0] === "s" ? "source" : line[0] === "f" ? "function" : "",
      line.slice(1)
    );
  });
  const hottest = table.children[periods.indexOf(Math.max(...periods))];
  frame.tabIndex = 0;
  if (hottest instanceof HTMLElement) frame.scrollTop = hottest.offsetTop - frame.clientHeight / 2;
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
  append(
    panel,
    "p",
    "hint",
    `${data.functions[fn][1]}: ${formatCost(sums.self[fn])} itself, ${formatCost(sums.inclusive[fn])} with what it calls`
  );
  const [callers, callees] = neighboursOf(fn, sums);
  drawNeighbours(panel, "Callers", callers, sums);
  drawNeighbours(panel, "Callees", callees, sums);
  const listings = data.listings.filter((listing) => listing.fn === fn);
  for (const listing of listings) drawListing(panel, listing);
  if (!listings.length)
    append(
      panel,
      "p",
      "hint",
      data.hasCode
        ? "Only the hottest functions come with their code."
        : "This page was written without source and assembly."
    );
  const first = panel.querySelector("tr");
  if (focused && first) first.focus();
}
