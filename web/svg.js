"use strict";
// Draws the flame graph of export/svg.c again at the window's width, with zoom and search.

(() => {
  const CHARACTER_WIDTH = 7.3;
  const [MARGIN, ROW_HEIGHT, LINE_HEIGHT, NARROWEST] = [10, 16, 18, 1.5];
  /** @typedef {{text: string, fill?: string | null, bold?: boolean, action?: () => void}} Words */
  const find = (/** @type {string} */ id) => /** @type {Element} */ (document.getElementById(id));
  const root = document.documentElement;
  /** @type {{unit: string, stateColours: string[], functions: [string, string, boolean][], count: number, frames: string}} */
  const graph = JSON.parse(find("data").textContent || "");
  const names = graph.functions.map(([name, , inlined]) => name + (inlined ? " (inlined)" : ""));
  /** @type {Words[][]} */
  const heading = [...find("heading").children].map((row, index) =>
    [...row.children].map((span) => ({
      text: span.textContent || "",
      fill: span.getAttribute("fill"),
      bold: !index,
    }))
  );
  // Each frame comes before those that hang from it, which end before its `end`.
  const [depth, fn, parent, end] = [0, 0, 0, 0].map(() => new Int32Array(graph.count));
  const [period, blocked, waiting] = [0, 0, 0].map(() => new Float64Array(graph.count));
  const next = unpacker(graph.frames);
  for (let i = 0, path = [0]; i < graph.count; i++) {
    [depth[i], fn[i], period[i]] = [next(), next(), next()];
    if (graph.stateColours.length) [blocked[i], waiting[i]] = [next(), next()];
    parent[i] = i ? path[depth[i] - 1] : -1;
    path[depth[i]] = i;
  }
  for (let i = graph.count - 1; i >= 0; i--) {
    end[i] = Math.max(end[i], i + 1);
    if (i) end[parent[i]] = Math.max(end[parent[i]], end[i]);
  }
  let zoomed = 0;
  let sought = "";
  let matches = names.map(() => false);

  /** @param {Element} into @param {string} tag @param {Record<string, string | number>} attributes @param {string} [text] */
  function add(into, tag, attributes, text) {
    const element = into.appendChild(document.createElementNS(root.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes))
      element.setAttribute(name, String(value));
    if (text) element.textContent = text;
    return element;
  }

  /** @param {number} frame @returns {string} */
  function describe(frame) {
    const cost = graph.unit
      ? `${period[frame]} ${graph.unit}`
      : `${(period[frame] / 1e6).toFixed(1)} ms`;
    return `${names[fn[frame]]} (${cost}, ${formatShare(period[frame], period[0])})`;
  }

  /** @returns {Words[][]} */
  function controls() {
    let matched = 0;
    for (let i = 1; sought && i < graph.count; i = matches[fn[i]] ? end[i] : i + 1)
      if (matches[fn[i]]) matched += period[i];
    return [
      [
        { text: "Search", action: search },
        {
          text: sought ? ` "${sought}" has ${formatShare(matched, period[0])} of the total. ` : " ",
        },
        zoomed
          ? { text: "Zoom\u00a0out", action: () => zoom(0) }
          : { text: "Click a frame to zoom in; Esc zooms out." },
        { text: zoomed ? ` (Esc) from ${describe(zoomed)}` : "" },
      ],
    ];
  }

  /** @param {number} width @returns {number} The height. */
  function drawHeading(width) {
    const room = Math.max(10, Math.floor(width / CHARACTER_WIDTH));
    let y = 4;
    find("heading").textContent = "";
    for (const row of [...heading, ...controls()]) {
      let used = Infinity;
      let line = root;
      for (const { text, fill, bold, action } of row)
        for (const word of text.match(new RegExp(`[^ ]{1,${room}}| +`, "g")) || []) {
          if (word.trim() && used + word.length + (word === "█" ? 10 : 0) > room) {
            line = /** @type {HTMLElement} */ (
              add(find("heading"), "text", { x: MARGIN, y: (y += LINE_HEIGHT) })
            );
            used = 0;
          }
          if (used > room) continue;
          const span = add(
            line,
            "tspan",
            { fill: fill || "#000", "font-weight": bold ? 700 : 400 },
            word
          );
          used += word.length;
          if (!action) continue;
          span.classList.add("button");
          span.id = action === search ? "search" : "unzoom";
          span.addEventListener("click", action);
        }
    }
    return y + MARGIN;
  }

  /** @param {number} frame @param {number} x @param {number} y @param {number} width */
  function drawFrame(frame, x, y, width) {
    const group = add(find("frames"), "g", matches[fn[frame]] ? { class: "match" } : {});
    const height = ROW_HEIGHT - 1;
    let right = x + width;
    add(group, "title", {}, describe(frame));
    add(group, "rect", { x, y, width, height, fill: graph.functions[fn[frame]][1] });
    [waiting[frame], blocked[frame]].forEach((part, i) => {
      const own = (width * part) / period[frame];
      if (part)
        add(group, "rect", {
          x: (right -= own),
          y,
          width: own,
          height,
          fill: graph.stateColours[2 - i],
        });
    });
    const room = Math.floor((width - 4) / CHARACTER_WIDTH);
    const label =
      names[fn[frame]].length <= room
        ? names[fn[frame]]
        : fitName(graph.functions[fn[frame]][0], room);
    if (label) add(group, "text", { x: x + 3, y: y + 12 }, label);
    group.addEventListener("click", () => zoom(frame));
  }

  function draw() {
    const width =
      Math.min(root.getBoundingClientRect().width || innerWidth, innerWidth) - 2 * MARGIN;
    const top = drawHeading(width);
    const scale = width / period[zoomed];
    /** @type {number[]} By depth: where the next frame starts. */
    const lefts = [];
    let deepest = depth[zoomed];
    find("frames").textContent = "";
    const above = [];
    for (let frame = parent[zoomed]; frame >= 0; frame = parent[frame]) above.unshift(frame);
    for (const frame of above) drawFrame(frame, MARGIN, top + depth[frame] * ROW_HEIGHT, width);
    lefts[depth[zoomed]] = MARGIN;
    for (let i = zoomed; i < end[zoomed];) {
      const [x, own] = [lefts[depth[i]], period[i] * scale];
      lefts[depth[i]] += own;
      lefts[depth[i] + 1] = x;
      if (own >= NARROWEST) {
        drawFrame(i, x, top + depth[i] * ROW_HEIGHT, own);
        deepest = Math.max(deepest, depth[i]);
      }
      i = own >= NARROWEST ? i + 1 : end[i];
    }
    root.setAttribute("height", String(top + (deepest + 1) * ROW_HEIGHT + MARGIN));
  }

  /** @param {number} frame */
  function zoom(frame) {
    zoomed = frame;
    draw();
    if (!frame) scrollTo(0, 0);
  }

  function search() {
    const typed = prompt("Mark the functions whose name contains:", sought);
    if (typed === null) return;
    sought = typed.trim();
    matches = names.map(
      (name, i) => i > 0 && sought !== "" && name.toLowerCase().includes(sought.toLowerCase())
    );
    draw();
  }

  addEventListener("keydown", (event) => {
    if (event.key === "Escape") zoom(0);
    if (event.key !== "/") return;
    event.preventDefault();
    search();
  });
  addEventListener("resize", draw);
  root.removeAttribute("viewBox");
  draw();
  // A scroll bar may have come, and taken some of the width.
  if (root.getBoundingClientRect().width < innerWidth) draw();
})();
