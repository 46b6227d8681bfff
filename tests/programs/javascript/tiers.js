// Calls into C++ from code of each tier, and prints the stack that V8 itself gives there. Each call
// has an innermost function of its own. It needs --allow-natives-syntax.
const { pbkdf2Sync } = require("crypto");

const stacks = {};
Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (_, calls) =>
  calls.map((call) => [call.getFileName(), call.getLineNumber()]);

function makeProbe(name) {
  const body = `if (!armed()) return 1;
    if (spoil) spoil();
    keep(new Error().stack);
    return work().length;`;
  return new Function("armed", "keep", "work", `return function ${name}(spoil) { ${body} }`)(
    () => isWarm && armed,
    (stack) => (stacks[name] = stack.slice(1)),
    () => pbkdf2Sync("", "", 30000, 8, "sha1"),
  );
}

let isWarm = false;
let armed = false;
let probe;

function inner(spoil) {
  const result =
    probe(spoil);
  return result + 1;
}

function middle(turn, spoil) {
  if (turn == 0) return inner(null) + 2;
  return inner(spoil) + 3;
}

function outer(spoil) {
  let sum = 0;
  for (let turn = 0; turn < 3; turn++) {
    armed = turn == 2;
    sum += middle(turn, spoil);
  }
  return sum;
}

const all = [inner, middle, outer];
const tiers = {
  interpreted() {},
  baseline: () => all.forEach((each) => %CompileBaseline(each)),
  turbofan: () => %OptimizeFunctionOnNextCall(outer),
};
if (process.argv[2] == "maglev") tiers.maglev = () => %OptimizeMaglevOnNextCall(outer);

// A busy machine takes a while to set the probe.
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
const statuses = {};
for (const [tier, enter] of Object.entries(tiers)) {
  for (const spoil of [null, () => %DeoptimizeFunction(outer)]) {
    const name = spoil ? `spoiled_${tier}` : `in_${tier}`;
    %DeoptimizeFunction(outer);
    all.forEach((each) => %PrepareFunctionForOptimization(each));
    isWarm = false;
    for (const warm of ["first", "second", name]) {
      probe = makeProbe(warm);
      outer(() => {});
    }
    enter();
    outer(() => {});
    isWarm = true;
    statuses[name] = [%ActiveTierIsMaglev(outer), %ActiveTierIsTurbofan(outer)];
    outer(spoil);
  }
}
console.log(JSON.stringify({ stacks, statuses }));
