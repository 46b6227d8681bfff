// Each leaf is reached on one path only. The argument is the seconds for each. It needs
// --expose-gc.
const crypto = require("crypto");
const vm = require("vm");
const { Worker, isMainThread } = require("worker_threads");

const span = 1000 * Number(process.argv[2]);

function repeat(work) {
  const start = process.cpuUsage();
  for (let turns = 0; turns < 8 || process.cpuUsage(start).user < 1000 * span; turns++) work();
}

function sumTo(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = (Math.imul(sum, 31) + i) | 0;
  return sum;
}

function weigh(left, right) {
  return sumTo(3000) + left - right - sumTo(3000);
}

function arrange() {
  return [5, 3, 8, 1, 9, 2].sort(weigh);
}

class Größe {
  constructor() {
    for (let i = 0; i < 20000; i++) this.sum = (Math.imul(this.sum, 31) + i) | 0;
  }

  grow() {
    for (let i = 0; i < 20000; i++) this.sum = (Math.imul(this.sum, 37) + i) | 0;
  }
}

function 测量𝑥() {
  return new Größe().grow();
}

function* produce() {
  for (let i = 0, sum = 0; i < 20000; i++) if ((sum = Math.imul(sum, 31) + i) % 512 == 0) yield sum;
}

function consume() {
  return [...produce()];
}

function match() {
  return /(a|b)*c.*d$/.test("ab".repeat(100));
}

const shelf = { box: {} };
shelf.box.unnamed = function () {
  return crypto.pbkdf2Sync("", "", 1000, 8, "sha1");
};

function recur(depth) {
  return depth ? recur(depth - 1) + 1 : shelf.box.unnamed().length;
}

// The two take turns, in code that is then freed, so that each gets the other's addresses.
let turn = 0;
function replaceCode() {
  const side = turn++ % 2 ? "left" : "rite";
  const source = `function ${side}In(n) { let s = ${turn}; while (n--) s += [n].length; return s; }
    (function ${side}On() { return ${side}In(40000); })`;
  vm.runInThisContext(`{ ${source} }`, { filename: side, lineOffset: 100 })();
  if (turn % 8 == 0) globalThis.gc();
}

async function crunch() {
  await null;
  repeat(() => shelf.box.unnamed());
}

function inThread() {
  const end = Date.now() + span;
  for (let turns = 0; turns < 300 || Date.now() < end; turns++) sumTo(100000);
}

function main() {
  for (const work of [arrange, 测量𝑥, consume, match, replaceCode]) repeat(work);
  repeat(function deep() {
    return recur(300);
  });
}

if (isMainThread) {
  // A busy machine takes a while to set the probe.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
  main();
  crunch().then(() => new Worker(__filename, { argv: process.argv.slice(2) }));
} else {
  inThread();
}
