// Compiles in process, runs the module with no copy, and disposes of the five objects in every order.
// Needs --expose-gc. An argument N takes only each Nth order. Prints how many it went through.
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { join } = require("node:path");
const { setImmediate: nextTurn } = require("node:timers/promises");
const { memoryStatistics } = require("@rt/base");
const { Session } = require("@rt/compiler-bridge");
const { Context, Module } = require("@rt/vm");

function permutations(items) {
  if (items.length === 0) return [[]];
  return items.flatMap((first) => permutations(items.filter((item) => item !== first)).map((rest) => [first, ...rest]));
}

/** Finalizers of views run only once the event loop has turned. */
async function collect() {
  globalThis.gc();
  await nextTurn();
}

function mappedOutputs() {
  return readFileSync("/proc/self/maps", "utf8").split("rt-compiler-output").length - 1;
}

async function makeObjects(heard) {
  const session = await Session.create();
  const source = await session.openSource(join(__dirname, "farewell.mlir"));
  const invocation = session.createInvocation();
  await invocation.parse(source);
  source.dispose();
  await invocation.compile();
  const output = await invocation.outputModule();
  const bytes = output.map();
  const before = memoryStatistics().totalAllocations;
  const module = Module.wrap(bytes);
  assert.equal(memoryStatistics().totalAllocations, before, "the module was copied");
  bytes.dispose();
  const hear = { name: "hear", signature: "r_v", call: (_state, _frame, words) => void heard.push([...words.bytes]) };
  const context = await Context.create([{ name: "host", version: 0, functions: [hear], createState() {} }, module]);
  return { session, invocation, output, module, context };
}

async function disposeInOrder(order) {
  const heard = [];
  const objects = await makeObjects(heard);
  for (const name of order) {
    objects[name].dispose();
    delete objects[name];
    await collect();
    if (objects.context) {
      assert.ok(mappedOutputs() > 0);
      objects.context.callSync("main");
      assert.deepEqual(heard.splice(0), [[1, 2, 3]], `after ${name} in ${order}`);
    }
  }
  assert.deepEqual(heard, [[7, 8, 9]], `__deinit in ${order}`);
}

async function main() {
  const before = memoryStatistics().liveObjects;
  const step = Number(process.argv[2] ?? 1);
  const orders = permutations(["session", "invocation", "output", "module", "context"]).filter(
    (_, index) => index % step === 0,
  );
  for (const order of orders) await disposeInOrder(order);
  for (let round = 0; round < 20 && mappedOutputs() > 0; round++) await collect();
  assert.equal(mappedOutputs(), 0);
  assert.equal(memoryStatistics().liveObjects, before);
  console.log(`${orders.length} orders`);
}

main();
