"use strict";
// Ties the parts together: a change of view redraws those that depend on it.

/** @type {{view: View, sums: Sums[], sought: string, matches: boolean[], first: number, drawn: string[]}} */
const current = {
  view: parseView(location.hash),
  sums: [],
  sought: "",
  matches: [],
  first: -1,
  drawn: [],
};
const isRaw = current.view.raw;
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function isDark() {
  return current.view.theme ? current.view.theme === "dark" : prefersDark.matches;
}

function drawSummary() {
  const [now, base] = current.sums;
  const samples = current.sums.reduce((sum, sums) => sum + sums.samples, 0);
  const cost = compares ? `${formatCosts(base.total, now.total)} a run` : formatCost(now.total);
  const files = data.inputs.map((input) => input.path + (input.base ? " (base)" : "")).join(", ");
  byId("summary").textContent =
    `${samples.toLocaleString("en")} samples of ${data.event} · ${cost} · ${files}`;
  byId("one-sided").textContent = isOneSided()
    ? `${now.total ? "The base" : base.total ? "The new side" : "Each side"} has no samples in this selection, so there is nothing to compare.`
    : "";
}

function draw() {
  const { view } = current;
  const selection = [view.from, view.to, view.threads, view.state];
  /** @type {(part: number, ...causes: unknown[]) => boolean} */
  const isStale = (part, ...causes) =>
    current.drawn[part] !== (current.drawn[part] = JSON.stringify(causes));
  const sought = (current.sought = view.search.trim().toLowerCase());
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  searchBox.value = view.search;
  current.matches = data.functions.map(
    (_, fn) => sought !== "" && nameOf(fn).toLowerCase().includes(sought)
  );
  if (isStale(0, selection))
    current.sums = (compares ? [NEW, BASE] : [NEW]).map((side) => sumSide(side, view));
  drawSummary();
  drawTimeline(view);
  if (isStale(1, selection, view.zoom, view.invert, view.swap, sought, innerWidth)) drawFlame(view);
  if (isStale(2, selection, view.sort, sought, shownRows)) current.first = drawTable(view);
  drawDetails(view.fn < 0 ? current.first : view.fn);
}

/** @param {Partial<View>} changes @param {boolean} [passing] It needs no step of its own in the history. */
function change(changes, passing) {
  current.view = { ...current.view, ...changes };
  if (passing) history.replaceState(null, "", viewHash(current.view));
  else history.pushState(null, "", viewHash(current.view));
  // The raw stacks are other data, in which the numbers of functions and threads differ.
  if (current.view.raw !== isRaw) location.reload();
  else draw();
}

function undoOne() {
  if (current.view.search) change({ search: "" });
  else byId(current.view.zoom.length ? "unzoom" : "clear").click();
}

/** @param {KeyboardEvent} event */
function onPageKey(event) {
  /** @type {(selector: string) => void} */
  const focus = (selector) => {
    const element = document.querySelector(selector);
    if (element instanceof HTMLElement) element.focus();
  };
  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => searchBox.select(),
    "?": () => byId("help-button").click(),
    i: () => byId("invert").click(),
    d: () => byId("theme").click(),
    r: () => byId("raw").click(),
    R: () => byId("raw").click(),
    n: () => goToMatch(1),
    N: () => goToMatch(-1),
    f: () => focus("#flame"),
    l: () => focus("#functions tr[tabindex]"),
    t: () => focus("#timeline .choose"),
    Escape: undoOne,
  };
  if (event.ctrlKey || event.metaKey || event.altKey || byId("help").hasAttribute("open")) return;
  if (event.target === searchBox && (event.key === "Enter" || event.key === "Escape"))
    focus("#flame");
  if (event.target === searchBox && event.key === "Enter" && current.sought) goToMatch(1);
  if (!actions[event.key] || (event.target === searchBox && event.key !== "Escape")) return;
  event.preventDefault();
  actions[event.key]();
}

document.title = `${data.title} · sear`;
byId("title").textContent = data.title;
for (const note of data.notes) append(byId("notes"), "li", "", note);
byId("swap").hidden = !compares;
byId("swap").onclick = () => change({ swap: !current.view.swap });
byId("invert").onclick = () => change({ invert: !current.view.invert, zoom: [] });
byId("unzoom").onclick = () => change({ zoom: [] });
byId("clear").onclick = () => change({ from: 0, to: data.slices, threads: [], state: -1 });
byId("next").onclick = () => goToMatch(1);
byId("raw").hidden = !byId("raw-data");
byId("raw").setAttribute("aria-pressed", String(isRaw));
byId("raw").onclick = () =>
  byId("raw-data") && change({ raw: !isRaw, zoom: [], threads: [], fn: -1 });
byId("functions").classList.toggle("compares", compares);
byId("theme").onclick = () => change({ theme: isDark() ? "light" : "dark" }, true);
byId("help-button").onclick = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();
byId("more").onclick = () => {
  shownRows *= 4;
  draw();
};
byId("flame").onkeydown = onFlameKey;
// A search is one step in the history, however many letters it has.
searchBox.oninput = () =>
  change({ search: searchBox.value, fn: -1 }, current.view.search !== "" && searchBox.value !== "");
document.onkeydown = onPageKey;
window.onresize = prefersDark.onchange = draw;
window.onpopstate = () => {
  const view = parseView(location.hash);
  if (view.raw !== isRaw) {
    const given = new URLSearchParams(location.hash.slice(1));
    given.set("theme", current.view.theme || view.theme);
    history.replaceState(null, "", `#${given}`);
    location.reload();
  } else {
    change({ ...view, theme: current.view.theme || view.theme }, true);
  }
};
buildTimeline();
draw();
