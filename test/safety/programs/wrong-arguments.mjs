// Calls every public function and method with arguments of every wrong kind. Each may throw; none may crash or hang.
import assert from "node:assert/strict";
import * as base from "@rt/base";
import { localSync, localTask } from "@rt/driver-cpu";
import * as hal from "@rt/hal";
import { Parameters } from "@rt/io";
import * as runtime from "@rt/runtime";
import * as vm from "@rt/vm";
import fc from "fast-check";
import { files, ints, take } from "./common.mjs";

// An option that no driver knows gets a warning, and anything else on stderr is a failure.
process.removeAllListeners("warning");
process.on("warning", (warning) => assert.match(warning.message, /no driver has the option/));

const [count, seed] = process.argv.slice(2).map(Number);
const module = vm.Module.fromFile(files.fenced);

async function makeObjects() {
  const device = hal.Device.open(localTask);
  const buffer = device.allocate(64);
  const gate = hal.Fence.create();
  const disposed = device.allocate(8);
  disposed.dispose();
  return [
    ...[
      device,
      hal.Device.open(localSync),
      buffer,
      device.alloca(64),
      device.alloca(64, { wait: gate }),
      gate,
      disposed,
    ],
    ...[hal.Semaphore.create(), hal.BufferView.of(buffer, [4], "i32"), ints(1, 2, 3, 4), base.OwnedBytes.allocate(64)],
    ...[device.createCommandBuffer(), device.createCommandBuffer().copy({ index: 0 }, { index: 1 }).finalize()],
    ...[
      module.clone(),
      vm.Context.createSync([hal.halModule([device]), module]),
      await runtime.load(module, { device }),
    ],
    Parameters.open(files.weights),
  ];
}

function methodsOf(target) {
  const names = [];
  for (let level = target; level && level !== Object.prototype && level !== Function.prototype;) {
    names.push(...Object.getOwnPropertyNames(level));
    level = Object.getPrototypeOf(level);
  }
  return names.filter((name) => !["constructor", "prototype", "length", "name", "onDispose"].includes(name));
}

const FUNCTIONS = {
  tensor: runtime.tensor,
  load: runtime.load,
  openDevice: runtime.openDevice,
  halModule: hal.halModule,
};
const CLASSES = [
  hal.Device,
  hal.Fence,
  hal.Semaphore,
  hal.BufferView,
  base.OwnedBytes,
  vm.Module,
  vm.Context,
  vm.BufferRef,
  vm.ListRef,
];
const KEYS = [
  "wait",
  "signal",
  "bindings",
  "buffer",
  "index",
  "offset",
  "length",
  "start",
  "end",
  "timeout",
  "device",
  "parameters",
  "imports",
];
const detached = new Uint8Array(8);
structuredClone(detached.buffer, { transfer: [detached.buffer] });
const PLAIN = [
  undefined,
  null,
  true,
  0,
  1,
  4,
  64,
  65,
  -1,
  0.5,
  NaN,
  Infinity,
  2 ** 53,
  -(2 ** 63),
  1n,
  1n << 70n,
  "",
  "add",
  "i32",
  "bias",
];
const ODD = [
  Symbol.iterator,
  () => {},
  Object.create(null),
  Object.create(hal.Fence.prototype),
  new Float32Array(4),
  detached,
];

// Each is a function of the live objects, so that these can be part of an argument.
const { argument } = fc.letrec((tie) => ({
  argument: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom(...PLAIN, ...ODD).map((value) => () => value),
    fc.nat().map((index) => (objects) => objects[index % objects.length]),
    fc.nat().map((index) => (objects) => new Proxy(objects[index % objects.length], {})),
    fc.array(tie("argument"), { maxLength: 4 }).map((items) => (objects) => items.map((item) => item(objects))),
    fc
      .array(fc.tuple(fc.constantFrom(...KEYS), tie("argument"), fc.boolean()), { maxLength: 3 })
      .map((fields) => (objects) => {
        const options = {};
        for (const [key, value, sabotages] of fields) {
          // A getter runs in the middle of the call, and can take its other arguments away.
          const get = () => (sabotages && objects[key.length % objects.length].dispose(), value(objects));
          Object.defineProperty(options, key, { get, enumerable: true, configurable: true });
        }
        return options;
      }),
  ),
}));

let objects;
const outcomes = { returned: 0, threw: 0 };
const calls = fc.sample(fc.tuple(fc.nat(), fc.nat(), fc.array(argument, { maxLength: 4 })), {
  numRuns: count,
  seed,
  unbiased: true,
});
for (const [index, [which, method, makers]] of calls.entries()) {
  if (index % 100 === 0) objects = await makeObjects();
  const targets = [...objects, ...CLASSES, FUNCTIONS];
  const target = targets[which % targets.length];
  const names = methodsOf(target);
  const name = names[method % names.length];
  // With a time limit that is long but valid, this would be right to block.
  const args = name === "waitSync" ? [] : makers.map((make) => make(objects));
  try {
    const result = typeof target[name] === "function" ? target[name](...args) : target[name];
    if (result instanceof Promise) result.catch(() => {});
    outcomes.returned++;
  } catch (error) {
    assert.ok(error instanceof Error, `${name} threw ${String(error)}`);
    outcomes.threw++;
  }
}
assert.ok(outcomes.returned > count / 10 && outcomes.threw > count / 10, JSON.stringify(outcomes));
const model = await runtime.load(module);
assert.deepEqual(take(await model.call("add", [ints(1, 2, 3, 4), ints(1, 1, 1, 1)])), [2, 3, 4, 5]);
console.log("ok");
// Some of those calls wait, rightly, for a time limit that is far away.
process.exit();
