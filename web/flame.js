"use strict";
// The flame graph. Only frames that are wide enough to see are worked out.

const ROW_HEIGHT = 18;
const NARROWEST = 2;

/**
 * @typedef {object} Branch
 * @property {number} fn
 * @property {number[]} periods By side.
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
      found.set(node, { fn: tree.fn[node], periods, nodes: [node], ends: [] });
    }
  }
  branch.ends.forEach((end, i) => {
    const node = branch.nodes[i];
    if (!node) return;
    const next = found.get(tree.fn[node]) || {
      fn: tree.fn[node],
      periods: [0, 0],
      nodes: [],
      ends: [],
    };
    found.set(next.fn, next);
    next.nodes.push(tree.parent[node]);
    next.ends.push(end);
    current.sums.forEach((sums, side) => (next.periods[side] += sums.ending[end]));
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
    nodes: current.view.invert ? ends : [0],
    ends,
  };
}

/** @param {Branch} branch @returns {string} */
function colourOf(branch) {
  const [now, base] = branch.periods;
  if (compares)
    return `--hue: ${now > base ? 4 : 212}; --depth: ${Math.min(1.15, (2.5 * Math.abs(now - base)) / Math.max(now, base))}`;
  if (branch.fn < 0) return "--hue: 30; --depth: 0.2";
  const [name, , kind] = data.functions[branch.fn];
  const hash = [...name.slice(0, 200)].reduce(
    (sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973,
    0
  );
  return `--hue: ${kind & 2 ? 190 + (hash % 20) : 16 + (hash % 32)}; --depth: ${kind & 1 ? 0.6 : 1}`;
}

/** @param {Branch} branch @returns {string} */
function describeBranch(branch) {
  const [now, base] = branch.periods;
  const cost = compares
    ? `${formatCost(base)} → ${formatCost(now)}, ${formatChange(base, now)}`
    : `${formatShare(now, current.sums[NEW].total)}, ${formatCost(now)}`;
  return `${cost}  ${nameOf(branch.fn)}${branch.fn < 0 ? "" : `  [${data.functions[branch.fn][1]}]`}`;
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
    width > 24 ? nameOf(branch.fn) : ""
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
  if (scrolls) box.element.scrollIntoView({ block: "nearest" });
  byId("status").textContent = describeBranch(box.branch);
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
  drawFlameBar(view);
}

/** @param {View} view */
function drawFlameBar(view) {
  const sums = current.sums[Number(view.swap)];
  const covered = new Uint8Array(tree.count);
  let matched = 0;
  for (let node = 1; view.search && node < tree.count; node++) {
    covered[node] = covered[tree.parent[node]] || Number(current.matches[tree.fn[node]]);
    matched += covered[node] * sums.ending[node];
  }
  const reading = view.invert
    ? "Each function stands above its callers."
    : "Each function stands above what it calls.";
  const colours =
    "Red costs more than in the base, and blue less. sear diff --stats says which changes are real.";
  byId("legend").textContent = view.search
    ? `${formatShare(matched, sums.total)} of the total matches`
    : compares
      ? colours
      : `${reading} Click to zoom.`;
  byId("invert").setAttribute("aria-pressed", String(view.invert));
  byId("swap").setAttribute("aria-pressed", String(view.swap));
  byId("unzoom").toggleAttribute("disabled", !view.zoom.length);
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
