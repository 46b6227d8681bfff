"use strict";
// Says how to read the flame graph, and what a search has found.

const STATE_WORDS = [
  "Running",
  "Blocked (asleep, or waiting for input or a lock)",
  "Ready, but waiting for a CPU",
];

/** @param {HTMLElement} parent @param {string} colour @param {string} text */
function addSwatch(parent, colour, text) {
  append(parent, "span", "swatch").style.background = colour;
  parent.append(text);
}

/** @param {View} view */
function drawStates(view) {
  const focused = [...byId("states").children].indexOf(
    /** @type {Element} */ (document.activeElement)
  );
  const [now, base] = current.sums;
  const total = now.states.reduce((sum, period) => sum + period);
  byId("states").textContent = "";
  STATE_WORDS.forEach((words, state) => {
    if (!current.sums.some((sums) => sums.states[state]) && view.state !== state) return;
    const button = append(byId("states"), "button");
    const cost = compares
      ? formatCosts(base.states[state], now.states[state])
      : `${formatCost(now.states[state])}, ${formatShare(now.states[state], total)}`;
    if (compares) button.append(`${words}: ${cost}`);
    else addSwatch(button, `var(--${STATES[state]})`, `${words}: ${cost}`);
    button.title = "Show only this state";
    button.setAttribute("aria-pressed", String(view.state === state));
    button.onclick = () => change({ state: view.state === state ? -1 : state });
  });
  const again = byId("states").children[focused];
  if (again instanceof HTMLElement) again.focus();
}

function drawColours() {
  const colours = byId("colours");
  colours.textContent = "";
  if (compares) {
    addSwatch(append(colours, "span"), "hsl(4 var(--strength) var(--light))", "Costs more");
    addSwatch(append(colours, "span"), "hsl(212 var(--strength) var(--light))", "Costs less");
    colours.append(
      "Each frame is compared with the same call path in the base. A function that has only moved to " +
        "a new path has the colour of its change on all paths. sear diff --stats says which changes are real."
    );
  } else if (!data.hasStates) {
    for (const [kind, words] of [
      ["own", "Your code"],
      ["library", "Libraries"],
      ["kernel", "Kernel"],
    ])
      addSwatch(append(colours, "span"), `var(--${kind})`, words);
  }
}

/** @param {View} view @returns {string} */
function describeSearch(view) {
  const sums = current.sums[Number(view.swap)];
  const covered = new Uint8Array(tree.count);
  let matched = 0;
  for (let node = 1; node < tree.count; node++) {
    covered[node] = covered[tree.parent[node]] || Number(current.matches[tree.fn[node]]);
    matched += covered[node] * sums.ending[node];
  }
  return `${formatShare(matched, sums.total)} of the total matches`;
}

/** @param {View} view */
function drawLegend(view) {
  const width = `A frame's width is its share of ${data.countsTime ? "the time" : data.event}`;
  const side = compares ? (view.swap ? " in the base" : " on the new side") : "";
  const below = view.invert ? "its callers hang" : "what it calls hangs";
  byId("legend").textContent = current.sought
    ? describeSearch(view)
    : `${width}${side}, and ${below} below it. Click to zoom.`;
  byId("next").hidden = !current.sought;
  byId("invert").setAttribute("aria-pressed", String(view.invert));
  byId("swap").setAttribute("aria-pressed", String(view.swap));
  byId("unzoom").toggleAttribute("disabled", !view.zoom.length);
  if (data.hasStates) drawStates(view);
  drawColours();
}
