"use strict";
// A track for each program, which unfolds into its processes and threads. Dragging selects time, and
// a click on a name selects its threads. In a comparison, a track has both sides.

const MOST_TRACKS = 100;
const UNFOLDED_AT_FIRST = 8;
const TRACK_HEIGHT = 44;
const CALLS_WITH_FOCUS = 5;

/**
 * @typedef {object} Group Some threads that have a track.
 * @property {number[]} threads
 * @property {string} label
 * @property {number} level The next way to split it.
 * @property {number} depth
 * @property {Group[]} [parts]
 * @property {boolean} [unfolded]
 */

/** @type {{threads: number[], row: HTMLElement, button: HTMLElement, shades: HTMLElement[]}[]} */
let tracks = [];
/** @type {Group[]} */
let programs = [];
/** By thread: where its entries start, and its time on a CPU. */
const firstEntry = new Int32Array(data.threads.length + 1);
const timeRun = new Float64Array(data.threads.length);

/** A program that only one side has is taken for the other side's lone one, under a new name. */
function pairedNames() {
  const [now, base] = [NEW, BASE].map(
    (side) =>
      new Set(
        data.threads.filter((_, index) => sideOf(index) === side).map((thread) => thread.process)
      )
  );
  const added = [...now].filter((name) => !base.has(name));
  const gone = [...base].filter((name) => !now.has(name));
  const pair = added.length === 1 && gone.length === 1 ? [gone[0], added[0]] : [];
  return new Map(pair.map((name) => [name, pair.join(" → ")]));
}

/** @returns {((thread: PageData["threads"][0]) => string)[]} The ways to split, each by a label. */
function levels() {
  const paired = compares ? pairedNames() : new Map();
  /** @type {(name: string) => string} */
  const nameFor = (name) => paired.get(name) || name;
  /** @type {(input: number) => string} */
  const file = (input) => (data.inputs.length > 1 ? ` · ${data.inputs[input].path}` : "");
  // Ids differ from run to run.
  if (compares) return [(thread) => nameFor(thread.process), (thread) => nameFor(thread.name)];
  return [
    (thread) => thread.process,
    (thread) => `${thread.process} ${thread.pid || ""}${file(thread.input)}`,
    (thread) => thread.name,
    (thread) => `${thread.name} ${thread.tid || ""}${file(thread.input)}`,
  ];
}

const splitters = levels();

/** @param {number[]} threads @param {number} level @returns {Map<string, number[]>} */
function splitBy(threads, level) {
  const parts = new Map();
  for (const thread of threads) {
    const label = splitters[level](data.threads[thread]);
    if (!parts.has(label)) parts.set(label, []);
    parts.get(label).push(thread);
  }
  return parts;
}

/**
 * A level that does not split it adds to its label.
 * @param {Group} group @returns {Group}
 */
function settle(group) {
  const threads = group.threads.map((index) => data.threads[index]);
  for (; group.level < splitters.length; group.level++) {
    const parts = splitBy(group.threads, group.level);
    if (parts.size > 1) break;
    if (group.level === 1 && !compares) [group.label] = parts.keys();
    if (group.level === 3 && group.depth) [group.label] = parts.keys();
  }
  const [processes, ids] = [threads.map((each) => each.pid), threads.map((each) => each.tid)].map(
    (list) => new Set(list).size
  );
  if (!compares && ids > 1)
    group.label += processes > 1 ? ` · ${processes} processes` : ` · ${ids} threads`;
  return group;
}

/**
 * Those that ran most come first.
 * @param {Group} group @returns {Group[]}
 */
function partsOf(group) {
  if (group.parts || group.level === splitters.length) return group.parts || [];
  const all = [...splitBy(group.threads, group.level)]
    .map(([label, threads]) => ({
      label,
      threads,
      ran: threads.reduce((sum, each) => sum + timeRun[each], 0),
    }))
    .sort((a, b) => b.ran - a.ran);
  const depth = group.depth + 1;
  const rest = all.slice(MOST_TRACKS);
  group.parts = all
    .slice(0, MOST_TRACKS)
    .map(({ label, threads }) => settle({ label, threads, level: group.level + 1, depth }));
  if (rest.length)
    group.parts.push({
      label: `${rest.length} lighter ones`,
      threads: rest.flatMap((each) => each.threads),
      level: group.level,
      depth,
    });
  return group.parts;
}

/** @param {number} from @param {number} to */
function shadeTracks(from, to) {
  for (const track of tracks) {
    track.shades[0].style.cssText = `left: 0; width: ${(100 * from) / data.slices}%`;
    track.shades[1].style.cssText = `right: 0; left: ${(100 * to) / data.slices}%`;
  }
}

/** @param {HTMLElement} track */
function letSelect(track) {
  /** @type {(event: PointerEvent) => number} */
  const sliceAt = (event) => {
    const box = track.getBoundingClientRect();
    return Math.max(
      0,
      Math.min(data.slices - 1, Math.floor(((event.clientX - box.left) / box.width) * data.slices))
    );
  };
  let anchor = -1;
  /** @type {(event: PointerEvent) => [number, number]} */
  const range = (event) => [Math.min(anchor, sliceAt(event)), Math.max(anchor, sliceAt(event)) + 1];
  track.onpointerdown = (event) => {
    anchor = sliceAt(event);
    track.setPointerCapture(event.pointerId);
  };
  track.onpointermove = (event) => anchor >= 0 && shadeTracks(...range(event));
  track.onpointerup = (event) => {
    if (anchor < 0) return;
    const [from, to] = range(event);
    anchor = -1;
    change(to - from > 1 ? { from, to } : { from: 0, to: data.slices });
  };
}

/** @param {KeyboardEvent} event @param {number} index @param {Group} group */
function onTrackKey(event, index, group) {
  const step = Math.ceil(data.slices / 32) * (event.key === "ArrowLeft" ? -1 : 1);
  const { from, to } = current.view;
  if (event.key === "+" || event.key === "-") {
    toggleGroup(group, index);
  } else if (event.key === "ArrowUp" || event.key === "ArrowDown") {
    const next = tracks[index + (event.key === "ArrowUp" ? -1 : 1)];
    if (next) next.button.focus();
  } else if (event.key !== "ArrowLeft" && event.key !== "ArrowRight") {
    return;
  } else if (to - from === data.slices) {
    change({ to: Math.abs(step) }, true);
  } else if (event.shiftKey) {
    change({ to: Math.max(from + 1, Math.min(data.slices, to + step)) }, true);
  } else {
    const moved = Math.max(-from, Math.min(data.slices - to, step));
    change({ from: from + moved, to: to + moved }, true);
  }
  event.preventDefault();
}

/**
 * The states lie on top of each other, and the base above the new side.
 * @param {HTMLCanvasElement} canvas @param {number[]} threads
 */
function paintTrack(canvas, threads) {
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const sides = compares ? [BASE, NEW] : [NEW];
  const periods = [NEW, BASE].map(() => STATES.map(() => new Float64Array(data.slices)));
  const sums = [NEW, BASE].map(() => new Float64Array(data.slices));
  for (const thread of threads) {
    const side = sideOf(thread);
    for (let i = firstEntry[thread]; i < firstEntry[thread + 1]; i++) {
      const [slice, period] = [entries.cell[i] % data.slices, entries.period[i] / runsOf(side)];
      periods[side][data.threads[thread].state][slice] += period;
      sums[side][slice] += period;
    }
  }
  // A thread that runs all the time fills its track.
  const peak = Math.max(...sums[NEW], ...sums[BASE]);
  const ids = threads.map((thread) => `${data.threads[thread].input} ${data.threads[thread].tid}`);
  const isOne = new Set(ids).size <= (compares ? data.inputs.length : 1);
  const full = data.countsTime ? Math.max(data.duration / data.slices, isOne ? 0 : peak) : peak;
  const height = TRACK_HEIGHT / sides.length;
  sides.forEach((side, band) => {
    for (let slice = 0; slice < data.slices; slice++) {
      let used = 0;
      periods[side].forEach((byState, state) => {
        const own = Math.min(
          height - used,
          byState[slice] && Math.max(2, (height * byState[slice]) / full)
        );
        pen.fillStyle = state
          ? ["#7f93b5", "#b05fc9"][state - 1]
          : side === BASE
            ? "#3aa58c"
            : "#e8833a";
        pen.fillRect(slice * 4, (band + 1) * height - used, 4, -own);
        used += own;
      });
    }
  });
}

/** @param {Group} group @param {number} index */
function toggleGroup(group, index) {
  group.unfolded = !group.unfolded;
  buildTracks();
  drawTimeline(current.view);
  tracks[index].button.focus();
}

/** @param {Group} group */
function addTrack(group) {
  const { threads, label } = group;
  const index = tracks.length;
  const row = append(byId("timeline"), "div", "thread");
  const name = append(row, "div", "name");
  const fold = append(name, "button", "fold", group.unfolded ? "−" : "+");
  const button = append(name, "button", "choose", label);
  const track = append(row, "div", "track");
  paintTrack(
    Object.assign(append(track, "canvas"), { width: data.slices * 4, height: TRACK_HEIGHT }),
    threads
  );
  name.style.paddingLeft = `${group.depth * 10}px`;
  fold.style.visibility = group.level < splitters.length ? "" : "hidden";
  fold.tabIndex = -1;
  fold.setAttribute("aria-label", `${group.unfolded ? "Fold" : "Unfold"} ${label}`);
  fold.onclick = () => toggleGroup(group, index);
  button.title = label;
  button.onkeydown = (event) => onTrackKey(event, index, group);
  button.onclick = () => {
    const own = new Set(threads);
    const others = current.view.threads.filter((thread) => !own.has(thread));
    const wasChosen = current.view.threads.length - others.length === own.size;
    change({ threads: wasChosen ? others : others.concat(threads) });
  };
  letSelect(track);
  tracks.push({
    threads,
    row,
    button,
    shades: [append(track, "div", "shade"), append(track, "div", "shade")],
  });
  if (group.unfolded) partsOf(group).forEach(addTrack);
}

/** What all the processes held, whichever threads are selected. */
function addHeapTrack() {
  const row = append(byId("timeline"), "div", "thread");
  const peak = Math.max(...data.heap);
  append(row, "div", "name", `heap, up to ${formatBytes(peak)}`);
  const track = append(row, "div", "track");
  const canvas = Object.assign(append(track, "canvas"), {
    width: data.slices * 4,
    height: TRACK_HEIGHT,
  });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.fillStyle = "#3aa58c";
  data.heap.forEach((bytes, slice) =>
    pen.fillRect(slice * 4, TRACK_HEIGHT, 4, (-TRACK_HEIGHT * bytes) / peak)
  );
  row.id = "heap";
  letSelect(track);
}

/** The higher a call, the longer it took. A click selects its time and its thread. */
function addCallTrack() {
  const row = append(byId("timeline"), "div", "thread");
  const part = data.calls.length < data.callCount ? `the ${data.calls.length} slowest ` : "";
  const label = `${part}calls of ${data.callName}`;
  append(append(row, "div", "name"), "span", "", label).title = label;
  const track = append(row, "div", "track");
  const duration = data.duration || 1;
  row.id = "calls";
  data.calls.forEach(([tid, start, length], rank) => {
    const call = append(track, "button", "call");
    const from = Math.min(
      data.slices - 1,
      Math.max(0, Math.floor((start / duration) * data.slices))
    );
    const to = Math.min(data.slices, Math.ceil(((start + length) / duration) * data.slices));
    call.title = `${formatTime(length)}, in thread ${tid}`;
    call.tabIndex = rank < CALLS_WITH_FOCUS ? 0 : -1;
    call.style.cssText = `left: ${(100 * Math.max(0, start)) / duration}%;
      width: ${(100 * length) / duration}%; z-index: ${data.calls.length - rank};
      height: ${25 + (75 * length) / (data.calls[0][2] || 1)}%`;
    call.onclick = () =>
      change({
        from,
        to: Math.max(to, from + 1),
        threads: data.threads.flatMap((thread, index) => (thread.tid === tid ? [index] : [])),
      });
  });
}

function buildTracks() {
  const { scrollTop } = byId("timeline");
  byId("timeline").textContent = "";
  tracks = [];
  if (data.heap.length) addHeapTrack();
  if (data.calls.length) addCallTrack();
  programs.forEach(addTrack);
  byId("timeline").scrollTop = scrollTop;
}

function buildTimeline() {
  entries.cell.forEach((cell, i) => {
    const thread = (cell / data.slices) | 0;
    firstEntry[thread + 1] = i + 1;
    if (!data.threads[thread].state) timeRun[thread] += entries.period[i];
  });
  for (let thread = 1; thread <= data.threads.length; thread++)
    firstEntry[thread] = Math.max(firstEntry[thread], firstEntry[thread - 1]);
  programs = partsOf({
    threads: data.threads.map((_, index) => index),
    label: "",
    level: 0,
    depth: -1,
  });
  let shown = programs.length;
  for (const group of programs) {
    const more = shown < UNFOLDED_AT_FIRST ? partsOf(group).length : 0;
    group.unfolded = more > 0 && shown + more <= UNFOLDED_AT_FIRST;
    if (group.unfolded) shown += more;
  }
  buildTracks();
  for (let mark = 0; mark <= 4; mark++)
    append(byId("axis"), "span", "", formatTime((data.duration * mark) / 4));
}

/** @param {View} view */
function drawTimeline(view) {
  const [from, to] = [view.from, view.to].map((slice) =>
    formatTime((data.duration * slice) / data.slices)
  );
  const narrowed = view.to - view.from < data.slices || view.threads.length > 0 || view.state >= 0;
  const chosen = new Set(view.threads);
  /** @type {(threads: number[]) => number} */
  const count = (threads) =>
    new Set(threads.map((each) => `${data.threads[each].input} ${data.threads[each].tid}`)).size;
  const threads = chosen.size
    ? `${count(view.threads)} of ${count(data.threads.map((_, index) => index))} threads`
    : "all threads";
  shadeTracks(view.from, view.to);
  for (const track of tracks) {
    const own = track.threads.filter((thread) => chosen.has(thread)).length;
    track.button.setAttribute(
      "aria-pressed",
      own === track.threads.length ? "true" : own ? "mixed" : "false"
    );
    track.row.classList.toggle("left-out", chosen.size > 0 && !own);
  }
  byId("selection").textContent = narrowed
    ? `Showing ${from} to ${to}, ${threads}${view.state < 0 ? "" : `, only while ${STATES[view.state]}`}`
    : `${compares ? "The base is above the new side. " : ""}Drag to select time. Click a name to select its threads.`;
  byId("clear").toggleAttribute("disabled", !narrowed);
}
