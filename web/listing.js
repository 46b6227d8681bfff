"use strict";
// A function's source and assembly, with the share of each line of source and each instruction.

const LISTED_PLACES = 5;

/**
 * The function that holds most of an inlined one.
 * @param {number} fn @param {Sums} sums @returns {number}
 */
function hostOf(fn, sums) {
  const periods = new Map();
  for (let node = 1; data.functions[fn][3] && node < tree.count; node++) {
    let host = tree.fn[node] === fn ? node : 0;
    while (host && data.functions[tree.fn[host]][3]) host = tree.parent[host];
    if (host) periods.set(tree.fn[host], (periods.get(tree.fn[host]) || 0) + sums.passing[node]);
  }
  return [...periods, [fn, -1]].sort((a, b) => b[1] - a[1])[0][0];
}

/**
 * The compiler may split a line of source, which then has several rows. This is the one above its
 * hottest instruction.
 * @param {Listing} listing @param {number[]} periods @param {number} place @returns {number}
 */
function rowOfPlace(listing, periods, place) {
  const own = periods.map((period, index) => (listing.placeOf[index] === place ? period : -1));
  const hottest = own.reduce((best, period, index) => (period > own[best] ? index : best), 0);
  let row = hottest;
  while (row >= 0 && !(listing.lines[row][0] === "s" && listing.placeOf[row] === place)) row--;
  return row < 0 ? hottest : row;
}

/** @param {HTMLElement} panel @param {Listing} listing @param {string} title */
function drawListing(panel, listing, title) {
  const { lines } = current.sums[Number(data.inputs[listing.input].base)];
  const periods = listing.lines.map((_, index) => lines.get(listing.first + index) || 0);
  const total = periods.reduce((sum, period) => sum + period, 0);
  const byPlace = listing.places.map(() => 0);
  listing.placeOf.forEach((place, index) => place >= 0 && (byPlace[place] += periods[index]));
  const places = [...byPlace.keys()]
    .filter((place) => byPlace[place])
    .sort((a, b) => byPlace[b] - byPlace[a]);
  append(panel, "h3", "", title);
  for (const note of listing.notes) append(panel, "p", "hint lines", note);
  if (!listing.lines.length) return;
  append(
    panel,
    "p",
    "hint",
    "Percent of this code's own samples. A line of source has the sum of all its instructions."
  );
  const costliest = append(panel, "table", "places");
  const frame = append(panel, "div", "scrolls");
  const table = append(frame, "table", "code");
  listing.lines.forEach((line, index) => {
    const kind = line[0] === "s" ? "source" : line[0] === "f" ? "function" : "";
    const period = kind === "source" ? byPlace[listing.placeOf[index]] : periods[index];
    const row = append(table, "tr", total && period >= total / 20 ? "hot" : "");
    append(row, "td", `number ${kind && "of-line"}`, period ? formatShare(period, total) : "");
    append(row, "td", kind, line.slice(1));
  });
  /** @type {(index: number) => void} */
  const show = (index) => {
    const row = table.children[index];
    if (row instanceof HTMLElement) frame.scrollTop = row.offsetTop - frame.clientHeight / 4;
  };
  for (const place of places.slice(0, LISTED_PLACES)) {
    const index = rowOfPlace(listing, periods, place);
    const row = append(costliest, "tr");
    const text =
      listing.lines[index][0] === "s"
        ? listing.lines[index].slice(1).replace(/^\s*\d+\s*/, "")
        : "";
    append(row, "td", "number", formatShare(byPlace[place], total));
    append(
      row,
      "td",
      "name",
      text === listing.places[place] ? text : `${listing.places[place]}  ${text}`
    );
    row.tabIndex = 0;
    row.onclick = () => show(index);
    row.onkeydown = (event) => event.key === "Enter" && show(index);
  }
  frame.tabIndex = 0;
  show(
    places.length ? rowOfPlace(listing, periods, places[0]) : periods.indexOf(Math.max(...periods))
  );
}

/** @param {HTMLElement} panel @param {number} fn @param {Sums} sums */
function drawListings(panel, fn, sums) {
  const host = hostOf(fn, sums);
  const listings = data.listings.filter((listing) => listing.fn === host);
  const whose = host === fn ? "" : ` of ${listedName(host)}, into which it is inlined`;
  for (const listing of listings) {
    const side = compares ? (data.inputs[listing.input].base ? " (base)" : " (new)") : "";
    drawListing(panel, listing, `Source and assembly${whose}${side}`);
  }
  if (!listings.length)
    append(
      panel,
      "p",
      "hint",
      data.hasCode
        ? "Only the hottest functions come with their code."
        : "This page was written without source and assembly."
    );
}
