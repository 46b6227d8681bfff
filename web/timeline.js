"use strict";
// A track for each thread. Dragging selects time, and a click on a name selects threads.

const MOST_TRACKS = 100;
const STATE_COLOURS = new Map([
  ["blocked", "#8792a2"],
  ["waiting", "#b05fc9"],
]);

/** @type {{threads: number[], row: HTMLElement, button: HTMLElement, shades: HTMLElement[]}[]} */
const tracks = [];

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

/** @param {KeyboardEvent} event @param {number} index */
function onTrackKey(event, index) {
  const step = Math.ceil(data.slices / 32) * (event.key === "ArrowLeft" ? -1 : 1);
  const { from, to } = current.view;
  if (event.key === "ArrowUp" || event.key === "ArrowDown") {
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

/** @param {number[]} threads @param {string} label @param {Float64Array} periods */
function addTrack(threads, label, periods) {
  const row = append(byId("timeline"), "div", "thread");
  const button = append(row, "button", "", label);
  const track = append(row, "div", "track");
  const canvas = Object.assign(append(track, "canvas"), { width: data.slices * 4, height: 44 });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const index = tracks.length;
  // A thread that runs all the time fills its track.
  const full = data.countsTime ? data.duration / data.slices : Math.max(...periods);
  const { input, state } = data.threads[threads[0]];
  pen.fillStyle =
    STATE_COLOURS.get(state) || (compares && data.inputs[input].base ? "#5b93c7" : "#e8833a");
  periods.forEach((period, slice) =>
    pen.fillRect(slice * 4, 44, 4, period && -Math.max(2, (44 * period) / full))
  );
  button.title = label;
  button.onkeydown = (event) => onTrackKey(event, index);
  button.onclick = () => {
    const others = current.view.threads.filter((thread) => !threads.includes(thread));
    change({
      threads: others.length < current.view.threads.length ? others : others.concat(threads),
    });
  };
  letSelect(track);
  tracks.push({
    threads,
    row,
    button,
    shades: [append(track, "div", "shade"), append(track, "div", "shade")],
  });
}

function buildTimeline() {
  const totals = new Float64Array(data.threads.length);
  entries.cell.forEach((cell, i) => (totals[(cell / data.slices) | 0] += entries.period[i]));
  // The tracks of a thread's states stay together, where the time that it ran puts them.
  const ids = data.threads.map(({ input, tid, state }, i) => (state ? `${input} ${tid}` : `${i}`));
  const ran = new Map();
  data.threads.forEach(({ state }, index) => {
    if (!STATE_COLOURS.has(state)) ran.set(ids[index], (ran.get(ids[index]) || 0) + totals[index]);
  });
  /** @type {(index: number) => number} */
  const rank = (index) => ["waiting", "blocked"].indexOf(data.threads[index].state);
  const order = data.threads
    .map((_, index) => index)
    .sort(
      (a, b) =>
        (ran.get(ids[b]) || 0) - (ran.get(ids[a]) || 0) ||
        ids[a].localeCompare(ids[b]) ||
        rank(a) - rank(b)
    );
  const places = new Int32Array(order.length);
  order.forEach((thread, place) => (places[thread] = Math.min(place, MOST_TRACKS)));
  const periods = order.slice(0, MOST_TRACKS + 1).map(() => new Float64Array(data.slices));
  entries.cell.forEach(
    (cell, i) =>
      (periods[places[(cell / data.slices) | 0]][cell % data.slices] += entries.period[i])
  );
  order.slice(0, MOST_TRACKS).forEach((index, place) => {
    const thread = data.threads[index];
    const input = data.inputs.length > 1 ? ` · ${data.inputs[thread.input].path}` : "";
    const state = thread.state && ` ${thread.state}`;
    addTrack([index], `${thread.name} ${thread.tid}${state}${input}`, periods[place]);
  });
  const rest = order.slice(MOST_TRACKS);
  if (rest.length) addTrack(rest, `${rest.length} lighter threads`, periods[MOST_TRACKS]);
  for (let mark = 0; mark <= 4; mark++)
    append(byId("axis"), "span", "", formatTime((data.duration * mark) / 4));
}

/** @param {View} view */
function drawTimeline(view) {
  const [from, to] = [view.from, view.to].map((slice) =>
    formatTime((data.duration * slice) / data.slices)
  );
  const narrowed = view.to - view.from < data.slices || view.threads.length > 0;
  const threads = view.threads.length
    ? `${view.threads.length} of ${data.threads.length} threads`
    : "all threads";
  shadeTracks(view.from, view.to);
  for (const track of tracks) {
    const chosen = view.threads.includes(track.threads[0]);
    track.button.setAttribute("aria-pressed", String(chosen));
    track.row.classList.toggle("left-out", view.threads.length > 0 && !chosen);
  }
  byId("selection").textContent = narrowed
    ? `Showing ${from} to ${to}, ${threads}`
    : "Drag to select time. Click a name to select its thread.";
  byId("clear").toggleAttribute("disabled", !narrowed);
}
