"use strict";
// What the page and the SVG graph both need.

/**
 * Reads what output_packed() has written.
 * @param {string} text @returns {() => number}
 */
function unpacker(text) {
  let at = 0;
  return () => {
    let value = 0;
    for (let scale = 1; ; scale *= 32) {
      const code = text.charCodeAt(at++);
      const digit = (code === 33 ? 92 : code) - 63;
      value += (digit & 31) * scale;
      if (!(digit >= 32)) return value;
    }
  };
}

/**
 * As much of a name as fits in so many characters. Namespaces and classes give way first.
 * @param {string} name @param {number} room @returns {string}
 */
function fitName(name, room) {
  let start = 0;
  for (
    let at = 0, depth = 0;
    at < name.length && name.length - start + Number(start > 0) > room;
    at++
  ) {
    if (!depth && name.startsWith("operator", at)) break;
    depth += Number("<([{".includes(name[at])) - Number(">)]}".includes(name[at]));
    const qualifier =
      depth || !at ? null : /^(::(?![{<])|[./](?=[A-Za-z_(]))/.exec(name.slice(at, at + 3));
    if (qualifier) start = at + qualifier[0].length;
  }
  const rest = name.slice(start);
  if (rest.length > room) return room < 3 ? "" : `${rest.slice(0, room - 1)}…`;
  return start && rest.length < room ? `…${rest}` : rest;
}

/** @param {number} part @param {number} whole @returns {string} */
function formatShare(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}
