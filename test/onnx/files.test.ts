// A model's files: external data, the cache's key, and what a compile leaves.
import {
  closeSync,
  linkSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { compile } from "@rt/compiler-bridge";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { temporaryFolder } from "../compiler/command.ts";
import { f32, i64, model, openInRt, Random, useTemporaryCache, valuesOf } from "../support/onnx/index.ts";

useTemporaryCache();

const WIDTH = 300;
const external = (location, offset = 0, shape = [WIDTH]) => ({ dtype: "f32", shape, external: { location, offset } });
const adding = (weight) => model((g) => g.output(g.node("Add", [g.input("x", "f32", [1]), weight], ["y"])[0]));

/** Gives the model's path. A number is a file of WIDTH such floats. */
function save(bytes, files = {}) {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "model.onnx"), bytes);
  for (const [name, value] of Object.entries(files)) {
    mkdirSync(join(folder, name, ".."), { recursive: true });
    writeFileSync(join(folder, name), f32(value, [WIDTH]).elements);
  }
  return join(folder, "model.onnx");
}

async function lastOf(source) {
  using runner = await openInRt(source);
  return valuesOf((await runner.run({ x: f32([1]) })).y).at(-1);
}

function useCache(folder) {
  const usual = process.env.RT_CACHE_DIR;
  vi.stubEnv("RT_CACHE_DIR", folder);
  onTestFinished(() => void vi.stubEnv("RT_CACHE_DIR", usual));
}

describe("external data", () => {
  test.for([symlinkSync, linkSync])("may be a link, as may the model", async (link) => {
    const blob = save(adding(external("weights")), { blob: 2 });
    const snapshot = temporaryFolder();
    link(blob, join(snapshot, "model.onnx"));
    link(join(blob, "../blob"), join(snapshot, "weights"));
    expect(await lastOf(join(snapshot, "model.onnx"))).toBe(3);
  });

  test("may lie in a folder below the model, at an offset that is not aligned", async () => {
    const path = save(adding(external("data\\weights", 3)), { "data/weights": 0 });
    writeFileSync(
      join(path, "../data/weights"),
      Buffer.from([0, 0, 0, ...Buffer.from(f32(4, [WIDTH]).elements.buffer)]),
    );
    expect(await lastOf(path)).toBe(5);
  });

  const places = {
    "an initializer": (g, weight) => g.initializer(weight),
    "a constant in a function": (g, weight) =>
      g.op(
        g.define("local.Weight", [], (f) => f.initializer(weight)),
        [],
      ),
    "an initializer of a branch": (g, weight) => {
      const branch = (b) => b.output(b.op("Identity", [weight]));
      return g.op("If", [g.op("Less", [f32([0]), "x"])], { then_branch: branch, else_branch: branch });
    },
  };
  test.for(Object.keys(places))("of %s is in the cache's key", async (place) => {
    const bytes = model((g) => {
      g.output(g.node("Add", [g.input("x", "f32", [1]), places[place](g, external("weights"))], ["y"])[0]);
    });
    const [first, second] = [1, 2].map((weights) => save(bytes, { weights }));
    expect([await lastOf(first), await lastOf(second), await lastOf(first)]).toEqual([2, 3, 2]);
    writeFileSync(join(first, "../weights"), f32(7, [WIDTH]).elements);
    expect(await lastOf(first)).toBe(8);
    using again = await compile(second);
    expect(again.cached).toBe(true);

    rmSync(join(first, "../weights"));
    await expect(compile(first)).rejects.toThrow(/"weights", which is missing/);
    await expect(compile(bytes)).rejects.toThrow(/"weights".*pass the model's path/);
  });

  test("outside the model's folder is refused, though the file is there", async () => {
    const outside = join(save("", { weights: 1 }), "../weights");
    const relative = join("..", ...outside.split("/").slice(-2));
    for (const location of [outside, relative, `data/../${relative}`, relative.replaceAll("/", "\\"), "C:\\weights"]) {
      await expect(compile(save(adding(external(location))))).rejects.toThrow(/outside the model's folder/);
    }
  });

  test.for([
    ["weights", 4, /"weights" is cut short: .* needs 1200 bytes at offset 4, but the file has 1200/],
    ["weights", -4, /has the offset "-4"/],
    ["weights/inner", 0, /"weights\/inner", which is missing/],
    ["x".repeat(5000), 0, /which is missing/],
    [".", 0, /which is missing/],
  ])("that is not all there is refused (%#)", async ([location, offset, message]) => {
    const refusal = { code: "INVALID_ARGUMENT", message: expect.stringMatching(message) };
    await expect(compile(save(adding(external(location, offset)), { weights: 1 }))).rejects.toMatchObject(refusal);
  });

  test.runIf(process.env.RT_TEST_LARGE)("may be over 2 GB, in one tensor", { timeout: 900_000 }, async () => {
    const [rows, width] = [2 ** 19 + 3, 1024];
    const tableBytes = 4 * rows * width;
    const bytes = model((g) => {
      const picked = g.op("Gather", [external("weights", 0, [rows, width]), g.input("ids", "i64", ["n"])]);
      g.output(g.node("Add", [picked, external("weights", tableBytes, [width])], ["y"])[0]);
    });
    const path = save(bytes);
    const file = openSync(join(path, "../weights"), "w");
    for (const [row, value] of [1, rows - 1, rows].map((row, index) => [row, 10 ** index])) {
      writeSync(file, f32(value, [width]).elements, 0, 4 * width, 4 * row * width);
    }
    closeSync(file);
    using runner = await openInRt(path);
    const { y } = await runner.run({ ids: i64([0, 1, -1]) });
    expect(valuesOf(y)).toEqual([100, 101, 110].flatMap((value) => Array(width).fill(value)));
  });
});

test("bytes are a source in any of their forms, and the caller may reuse them at once", async () => {
  const bytes = adding(f32(2, [WIDTH]));
  const within = Buffer.concat([Buffer.alloc(3), bytes]).subarray(3);
  const results = [lastOf(within), lastOf(new Uint8Array(bytes).buffer)];
  within.fill(0);
  expect(await Promise.all(results)).toEqual([3, 3]);
});

test("damaged weights in the cache are made again", async () => {
  const path = save(adding(f32(6, [WIDTH])));
  {
    using compiled = await compile(path);
    expect(compiled.parameters).toEqual({ model: [expect.stringMatching(/\.irpa$/)] });
    truncateSync(compiled.parameters.model[0], 100);
  }
  expect(await lastOf(path)).toBe(7);
});

test.for([true, false])("the same source gives the same bytes anywhere, with kernels: %s", async (kernels) => {
  const bytes = model((g) => {
    const embedded = g.op("Gather", [new Random(1).tensor("f32", [30, 16]), g.input("ids", "i64", ["n"])]);
    g.output(g.op("Softmax", [g.op("MatMul", [embedded, new Random(2).tensor("f32", [16, 20])])]));
  });
  const builds = [];
  for (const source of [save(bytes), save(bytes), bytes]) {
    useCache(temporaryFolder());
    using compiled = await compile(source, { kernels });
    builds.push([compiled.path, ...compiled.parameters.model].map((path) => readFileSync(path, "latin1")).join());
  }
  expect(new Set(builds).size).toBe(1);
  expect(builds[0]).not.toContain("rt-compiler-");
});

test("an abort ends an import, and leaves nothing in the cache", async () => {
  // Each function calls the one before it twice, so that a small file is long work.
  const bytes = model((g) => {
    let last = "Sin";
    for (let level = 0; level < 18; level++) {
      const inner = last;
      last = g.define(`local.Level${level}`, ["x"], (f, x) => f.op(inner, [f.op(inner, [x])]));
    }
    g.output(g.op(last, [g.input("x", "f32", ["n"])]));
  });
  const cache = temporaryFolder();
  useCache(cache);
  const controller = new AbortController();
  const steps = new Set();
  function progress({ step }) {
    steps.add(step);
    setTimeout(() => controller.abort(), 200);
  }
  await expect(compile(bytes, { signal: controller.signal, progress })).rejects.toMatchObject({ code: "CANCELLED" });
  expect([...steps]).toEqual(["Importing the model's bytes"]);
  expect(readdirSync(join(cache, "modules"))).toEqual([]);
});
