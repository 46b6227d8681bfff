"use strict";
// The flame graph. Only frames that are wide enough to see are worked out.

const ROW_HEIGHT = 18;
const NARROWEST = 2;
const CHARACTER_WIDTH = 7.3;

/**
 * @typedef {object} Branch
 * @property {number} fn
 * @property {number[]} periods By side.
 * @property {number[]} states By state, of the new side, if there are any.
 * @property {number[]} nodes The one node that it is; or if inverted, where each of its stacks has got to.
 * @property {number[]} ends If inverted, where each of those stacks ends.
 *
 * @typedef {object} Box
 * @property {Branch} branch
 * @property {Box | null} parent
 * @property {number} depth
 * @property {HTMLElement} element
 */

/** @type {{boxes: Box[], cursor: number}} Each box comes after its parent and after those to its left. */
const flame = { boxes: [], cursor: 0 };

/** @param {Branch} branch @returns {Branch[]} */
function branchesOf(branch) {
  /** @type {Map<number, Branch>} */
  const found = new Map();
  if (!current.view.invert) {
    for (let node = tree.child[branch.nodes[0]]; node; node = tree.sibling[node]) {
      const periods = current.sums.map((sums) => sums.passing[node]);
      const states = current.sums[NEW].passingIn.map((passing) => passing[node]);
      found.set(node, { fn: tree.fn[node], periods, states, nodes: [node], ends: [] });
    }
  }
  branch.ends.forEach((end, i) => {
    const node = branch.nodes[i];
    if (!node) return;
    const next = found.get(tree.fn[node]) || {
      fn: tree.fn[node],
      periods: [0, 0],
      states: current.sums[NEW].endingIn.map(() => 0),
      nodes: [],
      ends: [],
    };
    found.set(next.fn, next);
    next.nodes.push(tree.parent[node]);
    next.ends.push(end);
    current.sums.forEach((sums, side) => (next.periods[side] += sums.ending[end]));
    current.sums[NEW].endingIn.forEach((ending, state) => (next.states[state] += ending[end]));
  });
  const side = Number(current.view.swap);
  return [...found.values()].sort((a, b) => b.periods[side] - a.periods[side] || a.fn - b.fn);
}

/** @returns {Branch} */
function rootBranch() {
  const ends = [];
  for (let node = 1; current.view.invert && node < tree.count; node++)
    if (current.sums.some((sums) => sums.ending[node])) ends.push(node);
  return {
    fn: -1,
    periods: current.sums.map((sums) => sums.total),
    states: current.sums[NEW].passingIn.map((passing) => passing[0]),
    nodes: current.view.invert ? ends : [0],
    ends,
  };
}

/**
 * What a frame's colour compares: its own path, unless that is mostly new and the function's time
 * has only moved there.
 * @param {Branch} branch @returns {number[]}
 */
function comparedPeriods(branch) {
  const [now, base] = branch.periods;
  if (branch.fn < 0 || now < 4 * base) return branch.periods;
  const whole = current.sums.map((sums) => sums.inclusive[branch.fn]);
  return now - base > 2 * (whole[NEW] - whole[BASE]) ? whole : branch.periods;
}

/** @param {Branch} branch @returns {string} */
function colourOf(branch) {
  if (compares) {
    const [now, base] = comparedPeriods(branch);
    const depth = isOneSided()
      ? 0
      : Math.min(1.15, (2.5 * Math.abs(now - base)) / Math.max(now, base));
    return `background: hsl(${now > base ? 4 : 212} calc(var(--strength) * ${depth}) var(--light))`;
  }
  if (!data.hasStates)
    return `background: var(--${branch.fn < 0 ? "unknown" : KINDS[data.functions[branch.fn][2]]})`;
  let end = 0;
  const stops = STATES.map(
    (state, i) => `var(--${state}) 0 ${(end += (100 * branch.states[i]) / branch.periods[NEW])}%`
  );
  const only = branch.states.indexOf(branch.periods[NEW]);
  return `background: ${only < 0 ? `linear-gradient(to right, ${stops})` : `var(--${STATES[only]})`}`;
}

/** @param {Branch} branch @returns {string} */
function describeBranch(branch) {
  const [now, base] = branch.periods;
  const name = branch.fn < 0 ? "all" : `${nameOf(branch.fn)}  [${data.functions[branch.fn][1]}]`;
  if (compares) {
    const whole = current.sums.map((sums) =>
      branch.fn < 0 ? sums.total : sums.inclusive[branch.fn]
    );
    const differs = formatCosts(whole[BASE], whole[NEW]) !== formatCosts(base, now);
    return `${name}  ${formatCosts(base, now)}${differs ? ` on this path; ${formatCosts(whole[BASE], whole[NEW])} on all paths` : ""}`;
  }
  const states = branch.states.map((period, i) =>
    period ? `  ${STATES[i]} ${formatCost(period)}` : ""
  );
  return `${formatShare(now, current.sums[NEW].total)}, ${formatCost(now)}  ${name}${states.join("")}`;
}

/** @param {number} fn @param {number} width @returns {string} */
function labelOf(fn, width) {
  const room = Math.floor((width - 4) / CHARACTER_WIDTH);
  return fn < 0 || nameOf(fn).length <= room ? nameOf(fn) : fitName(data.functions[fn][0], room);
}

/** @param {Box} box */
function zoomInto(box) {
  const zoom = [];
  for (let each = box; each.parent; each = each.parent) zoom.unshift(each.branch.fn);
  change({ zoom, fn: box.branch.fn < 0 ? current.view.fn : box.branch.fn });
}

/** @param {Branch} branch @param {Box | null} parent @param {number} left @param {number} width @returns {Box} */
function addBox(branch, parent, left, width) {
  const depth = parent ? parent.depth + 1 : 0;
  const element = append(
    byId("flame"),
    "div",
    width > 24 ? "frame" : "frame narrow",
    width > 24 ? labelOf(branch.fn, width) : ""
  );
  const box = { branch, parent, depth, element };
  element.style.cssText = `left: ${left}px; width: ${width}px; top: ${depth * ROW_HEIGHT}px; ${colourOf(branch)}`;
  element.classList.toggle("match", current.matches[branch.fn] === true);
  element.onclick = () => zoomInto(box);
  element.onpointerenter = () =>
    (byId("status").textContent = element.title = describeBranch(branch));
  flame.boxes.push(box);
  return box;
}

/** @param {number} index @param {boolean} scrolls */
function moveFlameCursor(index, scrolls) {
  const box = flame.boxes[index];
  if (!box) return;
  flame.boxes[flame.cursor].element.classList.remove("cursor");
  flame.cursor = index;
  box.element.classList.add("cursor");
  byId("status").textContent = describeBranch(box.branch);
  if (scrolls) box.element.scrollIntoView({ block: "nearest" });
}

/** @param {View} view */
function drawFlame(view) {
  const side = Number(view.swap);
  const width = byId("flame").getBoundingClientRect().width - 16;
  byId("flame").textContent = "";
  flame.boxes = [];
  let top = addBox(rootBranch(), null, 0, width);
  for (const fn of view.zoom) {
    const next = branchesOf(top.branch).find((branch) => branch.fn === fn && branch.periods[side]);
    if (!next) break;
    top.element.classList.add("above");
    top = addBox(next, top, 0, width);
  }
  const scale = width / top.branch.periods[side];
  /** @type {[Branch, Box, number][]} */
  const waiting = [];
  let deepest = 0;
  for (let box = top, left = 0; ;) {
    const wide = branchesOf(box.branch).filter(
      (branch) => branch.periods[side] * scale >= NARROWEST
    );
    const placed = wide.map(
      (branch) =>
        /** @type {[Branch, Box, number]} */ ([
          branch,
          box,
          (left += branch.periods[side] * scale) - branch.periods[side] * scale,
        ])
    );
    waiting.push(...placed.reverse());
    deepest = Math.max(deepest, box.depth);
    const next = waiting.pop();
    if (!next) break;
    left = next[2];
    box = addBox(next[0], next[1], left, next[0].periods[side] * scale);
  }
  byId("flame").style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
  byId("flame").scrollTop = Math.max(0, top.depth - 4) * ROW_HEIGHT;
  flame.cursor = 0;
  moveFlameCursor(top.depth, false);
  const missing = view.zoom.length - top.depth;
  byId("flame-note").textContent = !top.branch.periods[side]
    ? "This selection has no samples to draw."
    : missing
      ? `You zoomed into ${nameOf(view.zoom[view.zoom.length - 1])}, which has no samples in this selection. This shows ${top.depth ? nameOf(top.branch.fn) : "everything"} instead.`
      : "";
  drawLegend(view);
}

/**
 * Moves the cursor to the next frame that matches the search, and chooses its function.
 * @param {number} step
 */
function goToMatch(step) {
  const { boxes } = flame;
  for (let i = 1; i <= boxes.length; i++) {
    const index = (flame.cursor + step * i + boxes.length) % boxes.length;
    if (!current.matches[boxes[index].branch.fn]) continue;
    change({ fn: boxes[index].branch.fn }, true);
    moveFlameCursor(index, true);
    return;
  }
  byId("status").textContent =
    current.first < 0
      ? "No function matches."
      : "No frame that is drawn matches. Zoom out or invert, or see the list of functions.";
}

/** @param {KeyboardEvent} event */
function onFlameKey(event) {
  const { boxes, cursor } = flame;
  const box = boxes[cursor];
  if (event.key === "Enter") {
    zoomInto(box);
  } else if (event.key === "ArrowUp") {
    moveFlameCursor(box.parent ? boxes.indexOf(box.parent) : cursor, true);
  } else if (event.key === "ArrowDown") {
    moveFlameCursor(
      boxes.findIndex((each) => each.parent === box),
      true
    );
  } else if (event.key === "ArrowLeft" || event.key === "ArrowRight") {
    const step = event.key === "ArrowLeft" ? -1 : 1;
    let next = cursor + step;
    while (boxes[next] && boxes[next].depth !== box.depth) next += step;
    moveFlameCursor(next, true);
  } else {
    return;
  }
  event.preventDefault();
}
