// The steps of random programs. Each takes the world and three numbers, does one thing, and checks what comes of it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { OwnedBytes, RtError } from "@rt/base";
import { localSync, localTask } from "@rt/driver-cpu";
import { BufferView, Device, Fence, halModule, Semaphore } from "@rt/hal";
import { Parameters } from "@rt/io";
import { load, tensor } from "@rt/runtime";
import { Context, Module } from "@rt/vm";
import { FAR_INDICES, files } from "./common.mjs";

export const modules = Object.fromEntries(
  ["plain", "stateful", "fenced", "weighted"].map((name) => [name, Module.fromFile(files[name])]),
);
const fencedBytes = readFileSync(files.fenced);
const plus = (a, b) => a.map((value, index) => (value + b[index]) | 0);
const valuesOf = (bytes) => [...new Int32Array(bytes.buffer, bytes.byteOffset, 4)];

/** Tensors and buffers are written once, so the test always knows what they hold. */
function keepResult(world, result, values) {
  assert.deepEqual([...result.readSync()], values);
  world.add("tensor", result, { values });
}

/** A wait on a random gate, or on the end of earlier work. `passes` is known once the program has ended. */
function condition(world, choice) {
  const entry = world.pick("fence", choice);
  return { entry, passes: () => entry.passes() };
}

/** Adds the fence that `submit` is to signal, and checks at the end that it did exactly where its wait passed. */
function queue(world, used, wait, submit, check = () => {}) {
  const done = Fence.create();
  const witness = Fence.join([done]);
  if (!world.attempt([...used, wait.entry], () => submit(wait.entry.object, done))) {
    for (const each of [done, witness]) each.dispose();
    return;
  }
  world.add("fence", done, { passes: wait.passes });
  world.finalChecks.push(async () => {
    if (wait.passes()) await witness.wait().then(check);
    else await assert.rejects(witness.wait(), { code: "DATA_LOSS", message: "the gate failed" });
    witness.dispose();
  });
}

function openModel(world, kind, a, b) {
  const device = world.pick("device", a);
  const parameters = kind === "weighted" ? world.pick("parameters", b) : device;
  const options = () => ({ device: device.object, parameters: kind === "weighted" ? parameters.object : undefined });
  world.start(
    [device, parameters],
    () => load(modules[kind], options()),
    (model) => world.add(kind, model, { total: [0, 0, 0, 0] }),
  );
  return b % 4 === 0 ? undefined : world.settle();
}

export const creating = {
  device: (world, a) => world.add("device", Device.open(a % 2 ? localTask : localSync)),
  parameters: (world) => world.add("parameters", Parameters.open(files.weights)),
  plainModel: (world, a, b) => openModel(world, "plain", a, b),
  statefulModel: (world, a, b) => openModel(world, "stateful", a, b),
  fencedModel: (world, a, b) => openModel(world, "fenced", a, b),
  weightedModel: (world, a, b) => openModel(world, "weighted", a, b),
  tensor(world, a, b, c) {
    const values = [a, b, c, a - b];
    const device = world.pick("device", c);
    if (a % 2) world.add("tensor", tensor(Int32Array.from(values)), { values });
    else
      world.attempt([device], () =>
        world.add("tensor", tensor(values, [4], "i32", { device: device.object }), { values }),
      );
  },
  buffer(world, a, b) {
    const device = world.pick("device", a);
    world.attempt([device], () => {
      const whole = device.object.allocate(64 + 16 + (b % 5) * 1000);
      const values = [a, b, 1, 2];
      whole.write(Int32Array.from(values), 64);
      world.add("buffer", whole.subspan(64, 16), { values });
      world.add("other", whole);
    });
  },
  gate(world, a) {
    const semaphore = Semaphore.create(a % 3);
    let state = "closed";
    const settle = (to, act) => {
      if (state !== "closed") return;
      state = to;
      act();
      semaphore.dispose();
    };
    const gate = {
      open: () => settle("open", () => semaphore.signal(5 + (a % 2))),
      fail: () => settle("failed", () => semaphore.fail(new RtError("DATA_LOSS", "the gate failed"))),
    };
    world.gates.push(gate);
    world.add("fence", semaphore.at(5), { passes: () => state === "open" });
  },
  wrappedModule(world) {
    const bytes = world.add("other", OwnedBytes.copyOf(fencedBytes));
    world.add("module", Module.wrap(bytes.object));
    world.hasGarbage = true;
  },
  context(world, a, b) {
    const [device, module] = [world.pick("device", a), world.pick("module", b)];
    world.attempt([device, module], () =>
      world.add("context", Context.createSync([halModule([device.object]), module.object])),
    );
  },
};

export const calling = {
  callSync(world, a, b, c) {
    const [model, x, y] = [world.pick(a % 2 ? "plain" : "fenced", a), world.pick("tensor", b), world.pick("tensor", c)];
    world.attempt([model, x, y], () =>
      keepResult(world, model.object.callSync("add", [x.object, y.object]), plus(x.values, y.values)),
    );
  },
  call(world, a, b, c) {
    const [model, x, y] = [world.pick("plain", a), world.pick("tensor", b), world.pick("tensor", c)];
    const steps = 1 + (c % 20);
    const controller = new AbortController();
    world.start(
      [model, x, y],
      () => model.object.call("run_ahead", [x.object, y.object, steps], { signal: controller.signal }),
      (sum) =>
        keepResult(
          world,
          sum,
          plus(
            x.values,
            y.values.map((value) => Math.imul(value, steps)),
          ),
        ),
      (error) => controller.signal.aborted && error.code === "CANCELLED",
    );
    world.abort = () => controller.abort();
  },
  callDynamic(world, a, b) {
    const [model, x] = [world.pick("plain", a), world.pick("tensor", b)];
    const squares = x?.values.map((value) => Math.imul(value, value));
    world.start(
      [model, x],
      () => model.object.call("square", [x.object]),
      (result) => keepResult(world, result, squares),
    );
  },
  callWeighted(world, a, b) {
    const [model, x] = [world.pick("weighted", a), world.pick("tensor", b)];
    const expected = x && plus(x.values, [16380, 16381, 16382, 16383]);
    world.start(
      [model, x],
      () => model.object.call("add_bias", [x.object]),
      (result) => keepResult(world, result, expected),
    );
  },
  callStateful(world, a, b) {
    const [model, x] = [world.pick("stateful", a), world.pick("tensor", b)];
    const total = model && x && plus(model.total, x.values);
    // The result may be the state itself, which the next call changes, so it is checked and not kept.
    const check = (result) => (assert.deepEqual([...result.readSync()], total), world.add("other", result));
    if (world.start([model, x], () => model.object.call("accumulate", [x.object]), check)) model.total = total;
  },
  reset(world, a) {
    const model = world.pick("stateful", a);
    if (world.start([model], () => model.object.reset())) model.total = [0, 0, 0, 0];
  },
  callEndless(world, a, b) {
    const [model, x] = [world.pick("plain", a), world.pick("tensor", b)];
    const controller = new AbortController();
    const call = () => model.object.call("read_back", [x.object, 2 ** 31 - 1], { signal: controller.signal });
    world.start([model, x], call, assert.fail, (error) => error.code === "CANCELLED");
    void setImmediate().then(() => controller.abort());
  },
  callFaulting(world, a, b) {
    const [model, x] = [world.pick("plain", a), world.pick("tensor", b)];
    const indices = tensor(FAR_INDICES);
    world.start(
      [model, x],
      () => model.object.call("look_up", [x.object, indices]),
      assert.fail,
      (error) => error.code === "OUT_OF_RANGE",
    );
    indices.dispose();
  },
  callWrongly(world, a, b) {
    const [model, other] = [world.pick("plain", a), world.pick(b % 2 ? "buffer" : "device", b)];
    const call = () => model.object.call("add", [other.object, other.object]);
    world.start([model, other], call, assert.fail, (error) => error.code === "INVALID_ARGUMENT");
  },
  callHeldBack(world, a, b, c) {
    const isContext = a % 2 === 0;
    const [callee, x] = [world.pick(isContext ? "context" : "fenced", a), world.pick("tensor", b)];
    let result;
    const submit = (wait, done) => {
      const results = callee.object.callSync("add", [x.object, x.object, wait, done]);
      const sum = world.add("other", isContext ? results[0] : results).object;
      result = sum.buffer();
    };
    queue(world, [callee, x], condition(world, c), submit, () =>
      assert.deepEqual(valuesOf(result.readSync()), plus(x.values, x.values)),
    );
    if (result) world.finalChecks.push(() => result.dispose());
  },
  abort: (world) => world.abort?.(),
};

export const queueing = {
  copyThroughTransient(world, a, b, c) {
    const [device, source] = [world.pick("device", a), world.pick("buffer", b)];
    let target;
    const submit = (wait, done) => {
      const { object } = device;
      // Each of these throws for what is disposed, before anything is made.
      void [source.object.byteLength, object.info];
      Fence.join([wait]).dispose();
      const [allocated, copied] = [Fence.create(), Fence.create()];
      const transient = object.alloca(16, { wait, signal: allocated });
      target = object.allocate(16);
      const commands = object
        .createCommandBuffer()
        .copy(source.object, { index: 1 })
        .barrier()
        .copy({ index: 1 }, { index: 0 });
      object.execute(commands.finalize(), { wait: allocated, signal: copied, bindings: [target, transient] });
      object.dealloca(transient, { wait: copied, signal: done });
      for (const each of [allocated, copied, transient, commands]) world.add("other", each);
    };
    queue(world, [device, source], condition(world, c), submit, () =>
      assert.deepEqual(valuesOf(target.readSync()), source.values),
    );
    if (target) world.finalChecks.push(() => target.dispose());
  },
  /** The program's mistake: nothing orders the deallocation after the work. Either may come first. */
  deallocateTooEarly(world, a, b) {
    const [device, wait] = [world.pick("device", a), world.pick("fence", b)];
    world.attempt([device, wait], () => {
      Fence.join([wait.object]).dispose();
      const transient = world.add("other", device.object.alloca(1 << 16)).object;
      const commands = world.add("other", device.object.createCommandBuffer().fill(transient, -1).finalize()).object;
      const done = Fence.create();
      device.object.execute(commands, { wait: wait.object, signal: done });
      device.object.dealloca(transient);
      world.finalChecks.push(async () => {
        await done.wait().catch((error) => assert.match(error.message, /after its deallocation|the gate failed/));
        done.dispose();
      });
    });
  },
  barrier(world, a, b) {
    const device = world.pick("device", a);
    queue(world, [device], condition(world, b), (wait, signal) => device.object.barrier({ wait, signal }));
  },
  join(world, a, b) {
    const [first, second] = [world.pick("fence", a), world.pick("fence", b)];
    const passes = () => first.passes() && second.passes();
    world.attempt([first, second], () => world.add("fence", Fence.join([first.object, second.object]), { passes }));
  },
  signal: (world, a) => world.gates[a % world.gates.length]?.open(),
  fail: (world, a) => world.gates[a % world.gates.length]?.fail(),
  waitSync(world, a) {
    const fence = world.pick("fence", a);
    if (!fence || fence.disposed) return;
    try {
      fence.object.waitSync();
      assert.ok(fence.passes());
    } catch (error) {
      assert.match(error.message, /can never end|the gate failed/);
      assert.ok(!fence.passes() || error.code === "FAILED_PRECONDITION");
    }
  },
};

export const reading = {
  read(world, a) {
    const x = world.pick("tensor", a);
    world.start(
      [x],
      () => x.object.read(),
      (values) => assert.deepEqual([...values], x.values),
    );
  },
  bufferOfTensor(world, a) {
    const x = world.pick("tensor", a);
    world.attempt([x], () => world.add("buffer", x.object.buffer(), { values: x.values }));
  },
  viewOfBuffer(world, a) {
    const buffer = world.pick("buffer", a);
    world.attempt([buffer], () => {
      const view = world.add("other", BufferView.of(buffer.object, [2, 2], "i32")).object;
      assert.deepEqual([view.shape, valuesOf(buffer.object.readSync())], [[2, 2], buffer.values]);
    });
  },
  map(world, a) {
    const buffer = world.pick("buffer", a);
    world.attempt([buffer], () => {
      const view = world.add("other", buffer.object.map()).object.view();
      world.finalChecks.push(() => assert.deepEqual(valuesOf(view), buffer.values));
      world.hasGarbage = true;
    });
  },
};

export const lettingGo = {
  dispose(world, a) {
    const entry = world.pick(undefined, a);
    entry?.object.dispose();
    if (entry) entry.disposed = true;
  },
  drop(world, a) {
    world.entries.splice(a % world.entries.length, 1);
    world.hasGarbage = true;
  },
  collect: (_world, a) => (a % 256 === 0 ? globalThis.gc() : globalThis.gc({ type: "minor" })),
  trim(world, a) {
    const device = world.pick("device", a);
    world.attempt([device], () => device.object.trim());
  },
  turn: () => setImmediate(),
  settle: (world) => world.settle(),
};
