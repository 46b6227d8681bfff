"use strict";
// The page's data, and its sums for a selection of time and threads. The page's scripts are joined
// into one, so they share their names.

/**
 * @typedef {object} Listing Source and assembly of one function in one build.
 * @property {number} fn
 * @property {number} input
 * @property {number} first The number that entries give to its first line.
 * @property {string[]} notes
 * @property {string[]} lines Each starts with its kind: (i)nstruction, (s)ource or (f)unction.
 * @property {string[]} places The lines of source, as in "main.c:12".
 * @property {number[]} placeOf By line: which of those it belongs to, or -1.
 *
 * @typedef {object} PageData What export/html.c writes.
 * @property {string} title
 * @property {string} event
 * @property {boolean} countsTime Periods are nanoseconds.
 * @property {boolean} countsBytes
 * @property {number[]} heap By slice: the most bytes that were live. Empty if that is not known.
 * @property {string} callName What `record --span` has marked.
 * @property {number} callCount
 * @property {[number, number, number][]} calls The slowest, in order: thread id, start and length.
 * @property {boolean} hasStates It is wall-clock time.
 * @property {boolean} inlinedHaveSelf Else inlined code counts as the function's that holds it.
 * @property {boolean} hasCode
 * @property {string[]} notes
 * @property {Listing[]} listings
 * @property {{path: string, base: boolean}[]} inputs
 * @property {{name: string, process: string, pid: number, tid: number, input: number, state: number}[]} threads
 *   With wall-clock time, one for each state of a thread.
 * @property {[string, string, number, boolean][]} functions Name, binary, its place in KINDS, and
 *   whether it is inlined.
 * @property {number} nodeCount
 * @property {string} nodes The tree of stacks, packed: how far back the parent is, and the function.
 * @property {number} duration In nanoseconds.
 * @property {number} slices
 * @property {number} unit What periods have been divided by.
 * @property {number} entryCount
 * @property {string} entries Packed; see unpackEntries().
 *
 * @typedef {object} Sums Periods of one side. In a comparison they are those of a mean run.
 * @property {number} total
 * @property {number} samples
 * @property {Float64Array} ending By node: of the stacks that end there.
 * @property {Float64Array} passing By node: with all that go on from it.
 * @property {Float64Array[]} endingIn By state, if there are any: the same two.
 * @property {Float64Array[]} passingIn
 * @property {number[]} states By state: the total, whichever state is chosen.
 * @property {Float64Array} self By function.
 * @property {Float64Array} inclusive By function.
 * @property {Map<number, number>} lines By line of the listings.
 */

/** @type {PageData} */
const data = JSON.parse(byId(wantsRaw(location.hash) ? "raw-data" : "data").textContent || "");
const compares = data.inputs.some((input) => input.base);
const NEW = 0;
const BASE = 1;
const STATES = ["running", "blocked", "waiting"];
const KINDS = ["own", "library", "library", "kernel", "unknown"];

/** Node 0 is the root, above all stacks, and a parent comes before its children. */
function unpackTree() {
  const count = data.nodeCount + 1;
  const next = unpacker(data.nodes);
  const [parent, fn, child, sibling] = [0, 0, 0, 0].map(() => new Int32Array(count));
  fn[0] = -1;
  for (let node = 1; node < count; node++) {
    parent[node] = node - next();
    fn[node] = next();
    sibling[node] = child[parent[node]];
    child[parent[node]] = node;
  }
  // A function counts once for a stack, at the outermost node that it has there.
  const outermost = new Uint8Array(count);
  const open = new Int32Array(data.functions.length);
  for (let node = child[0]; node;) {
    outermost[node] = open[fn[node]]++ ? 0 : 1;
    if (child[node]) {
      node = child[node];
      continue;
    }
    for (open[fn[node]]--; node && !sibling[node]; open[fn[node]]--) node = parent[node];
    node = sibling[node];
  }
  return { count, parent, fn, child, sibling, outermost };
}

/** Each starts with its node's distance from the last, times 4, plus 2 for a new cell of the
 * timeline and 1 for a single sample of the usual period. */
function unpackEntries() {
  const next = unpacker(data.entries);
  const [cell, node, line] = [0, 0, 0].map(() => new Int32Array(data.entryCount));
  const [samples, period] = [0, 0].map(() => new Float64Array(data.entryCount));
  for (let i = 0, lastCell = 0, lastNode = 0; i < data.entryCount; i++) {
    const head = next();
    lastNode = Math.floor(head / 4) + (head & 2 ? 0 : lastNode);
    cell[i] = lastCell = head & 2 ? next() : lastCell;
    node[i] = lastNode + 1;
    line[i] = next();
    samples[i] = head & 1 ? 1 : next();
    period[i] = (head & 1 ? 1 : next()) * data.unit;
  }
  return { cell, node, line, samples, period };
}

const tree = unpackTree();
const entries = unpackEntries();

/** @param {number} fn @returns {string} */
function nameOf(fn) {
  return fn < 0 ? "all" : data.functions[fn][0] + (data.functions[fn][3] ? " (inlined)" : "");
}

/** @param {number} side @returns {number} */
function runsOf(side) {
  return compares ? data.inputs.filter((input) => Number(input.base) === side).length : 1;
}

/** @param {number} thread @returns {number} */
function sideOf(thread) {
  return Number(data.inputs[data.threads[thread].input].base);
}

/** @param {Float64Array} ending @returns {Float64Array} */
function withCallees(ending) {
  const passing = ending.slice();
  for (let node = tree.count - 1; node > 0; node--) passing[tree.parent[node]] += passing[node];
  return passing;
}

/** @param {number} side @param {View} view @returns {Sums} */
function sumSide(side, view) {
  const runs = runsOf(side);
  const chosen = new Set(view.threads);
  const wanted = data.threads.map(
    (_, index) => sideOf(index) === side && (!chosen.size || chosen.has(index))
  );
  const ending = new Float64Array(tree.count);
  const endingIn = data.hasStates ? STATES.map(() => new Float64Array(tree.count)) : [];
  const states = STATES.map(() => 0);
  const lines = new Map();
  let samples = 0;
  for (let i = 0; i < data.entryCount; i++) {
    const slice = entries.cell[i] % data.slices;
    const thread = (entries.cell[i] / data.slices) | 0;
    if (slice < view.from || slice >= view.to || !wanted[thread]) continue;
    const { state } = data.threads[thread];
    states[state] += entries.period[i] / runs;
    if (view.state >= 0 && state !== view.state) continue;
    samples += entries.samples[i];
    ending[entries.node[i]] += entries.period[i] / runs;
    if (data.hasStates) endingIn[state][entries.node[i]] += entries.period[i] / runs;
    if (entries.line[i])
      lines.set(entries.line[i], (lines.get(entries.line[i]) || 0) + entries.period[i]);
  }
  const passing = withCallees(ending);
  const own = ending.slice();
  const [self, inclusive] = [0, 0].map(() => new Float64Array(data.functions.length));
  for (let node = tree.count - 1; node > 0; node--) {
    const fn = tree.fn[node];
    if (tree.outermost[node]) inclusive[fn] += passing[node];
    if (data.functions[fn][3] && !data.inlinedHaveSelf) own[tree.parent[node]] += own[node];
    else self[fn] += own[node];
  }
  const passingIn = endingIn.map(withCallees);
  return {
    total: passing[0],
    samples,
    ending,
    passing,
    endingIn,
    passingIn,
    states,
    self,
    inclusive,
    lines,
  };
}

/** A selection in which one side has no samples says nothing about a change. */
function isOneSided() {
  return compares && current.sums.some((sums) => !sums.total);
}

/**
 * The period of the stacks in which each function calls this one, and is called by it.
 * @param {number} fn @param {Sums} sums @returns {Map<number, number>[]}
 */
function neighboursOf(fn, sums) {
  const found = [new Map(), new Map()];
  for (let node = 1; node < tree.count; node++) {
    const callee = tree.fn[node];
    const caller = tree.fn[tree.parent[node]];
    if (!sums.passing[node] || caller < 0 || (callee !== fn && caller !== fn)) continue;
    let above = tree.outermost[node] ? 0 : tree.parent[node];
    while (above && (tree.fn[above] !== callee || tree.fn[tree.parent[above]] !== caller))
      above = tree.parent[above];
    if (above) continue;
    if (callee === fn) found[0].set(caller, (found[0].get(caller) || 0) + sums.passing[node]);
    if (caller === fn) found[1].set(callee, (found[1].get(callee) || 0) + sums.passing[node]);
  }
  return found;
}

/** @param {number} period @returns {string} */
function formatCost(period) {
  if (data.countsBytes) return formatBytes(period);
  if (!data.countsTime) return Math.round(period).toLocaleString("en");
  return formatTime(period);
}

/** @param {number} bytes @returns {string} */
function formatBytes(bytes) {
  const power = [1, 2, 3, 4].filter((each) => Math.abs(bytes) >= 1000 ** each).length;
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} nanoseconds @returns {string} */
function formatTime(nanoseconds) {
  return Math.abs(nanoseconds) >= 1e9
    ? `${(nanoseconds / 1e9).toFixed(2)} s`
    : `${(nanoseconds / 1e6).toFixed(1)} ms`;
}

/** @param {number} base @param {number} now @returns {string} */
function formatChange(base, now) {
  if (isOneSided()) return "";
  if (!base) return now ? "new" : "";
  return `${now >= base ? "+" : ""}${((100 * (now - base)) / base).toFixed(1)}%`;
}

/** @param {number} base @param {number} now @returns {string} */
function formatCosts(base, now) {
  const change = formatChange(base, now);
  return `${formatCost(base)} → ${formatCost(now)}${change && ` (${change})`}`;
}
