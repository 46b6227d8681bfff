"use strict";
// Zoom and search for the flame graph of export/svg.c. The graph is whole without them.

(() => {
  const CHARACTER_WIDTH = 7.3;
  const frames = [...document.querySelectorAll("g")].map((group) => {
    const [title, rect, label] = group.children;
    const [x, y, width] = ["x", "y", "width"].map((name) => Number(rect.getAttribute(name)));
    return {
      group,
      rect,
      label,
      x,
      y,
      width,
      name: (title.textContent || "").replace(/ \([^(]*$/, ""),
    };
  });
  const root = frames[0];

  /** @param {typeof root} chosen */
  function zoom(chosen) {
    for (const frame of frames) {
      const [inner, outer] = frame.y > chosen.y ? [chosen, frame] : [frame, chosen];
      const middle = inner.x + inner.width / 2;
      const scale = root.width / chosen.width;
      const x = inner === chosen ? root.x : root.x + (frame.x - chosen.x) * scale;
      const width = inner === chosen ? root.width : frame.width * scale;
      const room = Math.floor((width - 4) / CHARACTER_WIDTH);
      frame.group.style.display = middle > outer.x && middle < outer.x + outer.width ? "" : "none";
      frame.rect.setAttribute("x", String(x));
      frame.rect.setAttribute("width", String(width));
      frame.label.setAttribute("x", String(x + 3));
      frame.label.textContent =
        frame.name.length <= room
          ? frame.name
          : room < 3
            ? ""
            : `${frame.name.slice(0, room - 1)}…`;
    }
  }

  function search() {
    const sought = (prompt("Mark the functions whose name contains:") || "").toLowerCase();
    for (const frame of frames)
      frame.group.classList.toggle(
        "match",
        sought !== "" && frame.name.toLowerCase().includes(sought)
      );
  }

  for (const frame of frames) frame.group.onclick = () => zoom(frame);
  for (const link of document.querySelectorAll("#search")) link.addEventListener("click", search);
})();
