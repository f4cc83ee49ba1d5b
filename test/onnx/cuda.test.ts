// What a module for an NVIDIA GPU holds. test/gpu/nvidia runs such modules.
import { readFileSync } from "node:fs";
import { compile, type CompileOptions } from "@rt/compiler-bridge";
import { describe, expect, test } from "vitest";
import { i64, model, Random, useTemporaryCache } from "../support/onnx/index.ts";

useTemporaryCache();

const random = new Random(1);

async function compileForCuda(source: Parameters<typeof compile>[0], options: CompileOptions = {}) {
  using compiled = await compile(source, { target: "cuda:sm_80", progress: false, onWarning: () => {}, ...options });
  const text = readFileSync(compiled.path, "latin1");
  const all = (pattern: RegExp): string[] => [...new Set([...text.matchAll(pattern)].map(([, found]) => found))];
  return {
    own: all(/\.entry (\w+)\(/g).filter((name) => !name.includes("dispatch")),
    versions: all(/^\.version (\S+)/gm).sort(),
    readsBack: text.includes("hal.buffer.load"),
    fallbacks: compiled.fallbacks,
  };
}

function product(rows: number | string, dtype = "f32", stored = dtype): Uint8Array {
  return model((g) => {
    const given = g.initializer(random.tensor(stored, [64, 512]));
    const weights = stored === dtype ? given : g.op("Cast", [given], { to: 1 });
    g.output(g.op("MatMul", [g.input("x", dtype, [rows, 64]), weights]));
  });
}

describe("a product", { timeout: 300_000 }, () => {
  test.each([
    ["of f32 stays in f32", product(1024), {}, /^linear_f32_\d+x\d+$/],
    ["takes tensor cores where it is asked to", product(1024), { precision: "tf32" }, /^linear_f32_\w+_in_tf32$/],
    ["of f16 takes them unasked", product(1024, "f16"), {}, /^linear_f16_\w+_in_f16$/],
    ["of f32 whose weights are stored in f16 does not", product(1024, "f32", "f16"), {}, /^linear_f16_\d+x\d+$/],
  ])("%s", async (_, bytes, options, form) => {
    expect(await compileForCuda(bytes, options)).toMatchObject({ own: [expect.stringMatching(form)], fallbacks: [] });
  });

  test("that is large has its operand rounded by the norm before it", async () => {
    const bytes = model((g) => {
      const [scale, weights] = [[2048], [2048, 2048]].map((shape) => g.initializer(random.tensor("f16", shape)));
      g.output(g.op("MatMul", [g.op("LayerNormalization", [g.input("x", "f16", [512, 2048]), scale]), weights]));
    });
    const forms = [/^linear_of_f16_/, /^to_f16_norm_/].map((form) => expect.stringMatching(form));
    expect((await compileForCuda(bytes)).own.sort()).toEqual(forms);
  });

  test("with a dynamic size has forms for one row and for many", async () => {
    const heights = (await compileForCuda(product("n"))).own.map((name) => Number(/_(\d+)x/.exec(name)?.[1]));
    expect([Math.min(...heights) <= 4, Math.max(...heights) >= 64]).toEqual([true, true]);
  });

  test("for an older card gets the compiler's kernels, and a note", async () => {
    const fallbacks = [expect.stringMatching(/need the target sm_80 or later.*sm_75/)];
    expect(await compileForCuda(product(8), { target: "cuda:sm_75" })).toMatchObject({ own: [], fallbacks });
  });
});

test("indices are checked with nothing read back", { timeout: 300_000 }, async () => {
  const bytes = model((g) =>
    g.output(g.op("Gather", [g.initializer(random.tensor("f32", [50, 8])), g.input("ids", "i64", ["n"])])),
  );
  expect(await compileForCuda(bytes)).toMatchObject({ own: ["rt_data_check_v1"], readsBack: false });
  expect(await compileForCuda(bytes, { kernels: false })).toMatchObject({ own: [], readsBack: true });
});

test("no look-up reads a slice in place, whose strides the compiler would ignore", { timeout: 300_000 }, async () => {
  const bytes = model((g) => {
    const slice = g.op("Slice", [g.input("x", "f16", ["n", "t", "m"]), i64([1, 7]), i64([9, -5]), i64([1, 2])]);
    const indices = g.input("indices", "i64", ["k"]);
    for (const source of [slice, g.op("Cast", [slice], { to: 1 }), g.op("Transpose", [slice], { perm: [1, 0, 2] })])
      g.output(g.op("Gather", [source, indices], { axis: 2 }));
  });
  using compiled = await compile(bytes, { target: "cuda:sm_80", flags: ["--compile-to=flow"], progress: false });
  const steps = readFileSync(compiled.path, "utf8").split(/flow\.executable private|util\.func/);
  const lookUps = steps.filter((step) => step.includes("tensor.extract "));
  expect(lookUps).not.toEqual([]);
  for (const step of lookUps) expect(step).not.toMatch(/tensor\.load \S+ offsets = \[[^\]]*[1-9%]/);
});

test("what the compiler cannot fuse is compiled apart, with a note", { timeout: 300_000 }, async () => {
  const bytes = model((g) =>
    g.output(g.op("Gather", [g.initializer(random.tensor("f32", [50, 8])), g.input("ids", "i32", ["n"])])),
  );
  const { fallbacks } = await compileForCuda(bytes, { target: "hip:gfx942" });
  expect(fallbacks).toEqual([expect.stringContaining("fell back to less fusion")]);
});

test("the greatest of a dynamic number of integers compiles", { timeout: 300_000 }, async () => {
  const bytes = model((g) => g.output(g.op("ReduceMax", [g.input("x", "i64", ["n"])])));
  expect((await compileForCuda(bytes)).own).toContain("reduce_i64_1_by_1024");
});

test("a module for sm_89 needs no later PTX than that card does", { timeout: 300_000 }, async () => {
  const bytes = model((g) => g.output(g.op("Neg", [g.op("Softmax", [g.input("x", "f32", [4, 64])])])));
  expect((await compileForCuda(bytes, { target: "cuda:sm_89" })).versions).toEqual(["7.0", "7.8"]);
});
