// What a caller sees of a compiled model: its names, its dimensions and its errors.
import { compile } from "@rt/compiler-bridge";
import { load, tensor } from "@rt/runtime";
import { describe, expect, test } from "vitest";
import { data, f32, i64, model, openInRt, Random, useTemporaryCache, valuesOf } from "../support/onnx/index.ts";

useTemporaryCache();

const failure = (code, message) => ({ code, message: expect.stringMatching(message) });

test("its functions are main and main$async, with the file's names in the file's order", async () => {
  const bytes = model((g) => {
    g.output(g.node("Neg", [g.input("input:0", "f32", ["batch", 2])], ["scores"])[0]);
    g.input("unused", "i1", []);
    g.output(g.node("Add", [g.input("pixels", "ui8", [2]), "pixels"], ["2.doubled"])[0]);
    g.output("pixels");
  });
  using compiled = await compile(bytes);
  using loaded = await load(compiled);
  expect(loaded.functions.map(({ name }) => name).sort()).toEqual(["main", "main$async"]);
  for (const name of ["main", "main$async"]) {
    const args = {
      pixels: tensor(new Uint8Array([1, 100])),
      unused: tensor([true], []),
      "input:0": tensor([1, 2], [1, 2]),
    };
    using results = await loaded.call(name, args);
    expect(Object.entries(results.named).map(([key, value]) => [key, value.dtype, ...value.readSync()])).toEqual([
      ["scores", "f32", -1, -2],
      ["2.doubled", "ui8", 2, 200],
      ["pixels", "ui8", 1, 100],
    ]);
  }
});

test("any character of a name stays text", async () => {
  const names = ['a"b', "c\\", "d\ne", "f: g, %h", "{i", ") -> (j", "größe 寿司 🙂", "k\0l", "__proto__", "%s%n", "0"];
  const bytes = model((g) => {
    for (const name of names) {
      const weight = g.initializer(new Random(name.length).tensor("ui8", [2000], 7, 7), `${name}.weight`);
      g.output(g.node("Gather", [weight, g.input(name, "i64", [name])], [`${name}.out`], {}, name)[0]);
    }
  });
  using runner = await openInRt(bytes);
  const inputs = Object.fromEntries(names.map((name, index) => [name, i64(0, [index])]));
  const expected = names.map((name, index) => [`${name}.out`, data("ui8", 7, [index])]);
  expect(Object.entries(await runner.run(inputs))).toEqual(expected);
  await expect(runner.run({ ...inputs, 'a"b': i64([2000]) })).rejects.toThrow('node "a\\"b" (Gather)');
});

test("an input is checked though only its shape is used", async () => {
  using runner = await openInRt(model((g) => g.output(g.op("Shape", [g.input("x", "f32", ["n", 2])]))));
  for (const x of [f32(1, [2, 3]), f32(1, [2, 2, 2]), f32(1, [2]), i64(1, [2, 2])]) {
    await expect(runner.run({ x })).rejects.toMatchObject(failure("INVALID_ARGUMENT", /\bx\b/));
  }
});

test("dimensions are fixed by name, to 0 too", async () => {
  const bytes = model((g) => {
    const parts = [g.input("past", "f32", ["batch", "past"]), g.input("x", "f32", ["batch", 1])];
    g.output(g.node("Concat", parts, ["y"], { axis: 1 })[0]);
  });
  using runner = await openInRt(bytes, { dimensions: { past: 0 } });
  const x = f32([1, 2], [2, 1]);
  expect(await runner.run({ past: f32([], [2, 0]), x })).toEqual({ y: x });
  await expect(runner.run({ past: x, x })).rejects.toThrow(/past.*expected 2x0xf32/);
  await expect(compile(bytes, { dimensions: { pats: 0 } })).rejects.toThrow(/no dimension named "pats".*batch, past/);
});

describe("sizes that must agree", () => {
  const binary = (type, a, b, attributes) =>
    model((g) => g.output(g.node(type, [g.input("a", "f32", a), g.input("b", "f32", b)], 1, attributes, "meet")[0]));

  test.for([
    ["Add", ["n"], ["m"], [2], [3], /n \(dimension 0 of input "a"\).*m \(dimension 0 of input "b"\)/],
    ["Add", ["n"], ["n"], [2], [1], /n \(dimension 0 of input "[ab]"\)/],
    ["Add", [undefined], [3], [2], [3], /dimension 0 of input "a"/],
    ["MatMul", [2, "k"], ["j", 2], [2, 1], [3, 2], /inner dimensions.*dimension 1 of input "a"/],
    ["MatMul", ["n", 2, 2], ["m", 2, 2], [0, 2, 2], [3, 2, 2], /dimension 0 of input "a"/],
    ["Conv", [1, "c", 4], [2, 3, 1], [1, 2, 4], [2, 3, 1], /channels.*dimension 1 of input "a"/],
    ["Concat", [1, "n"], [1, "m"], [1, 2], [1, 1], /dimension 1 of input "b"/, { axis: 0 }],
  ])("are checked in each call of %s of %j and %j", async ([type, a, b, givenA, givenB, message, attributes]) => {
    using runner = await openInRt(binary(type, a, b, attributes));
    const call = runner.run({ a: f32(1, givenA), b: f32(1, givenB) });
    await expect(call).rejects.toMatchObject(failure("INVALID_ARGUMENT", message));
    await expect(call).rejects.toThrow(`node "meet" (${type})`);
  });

  test("are refused before compiling where no call could fit", async () => {
    await expect(compile(binary("MatMul", ["n", 3], [4, 2]))).rejects.toThrow(/"meet" \(MatMul\).*3 differs from 4/);
  });

  test("are checked where nothing is left of the node that needs them", async () => {
    const bytes = model((g) => g.output(g.op("Reshape", [g.input("x", "f32", ["n"]), i64([-1, 2])])));
    using runner = await openInRt(bytes);
    await expect(runner.run({ x: f32([1, 2, 3]) })).rejects.toThrow(/\(Reshape\): the shape \[n\] cannot become/);
  });
});

test("an index out of range fails the call with its node, and the next call is right", async () => {
  const types = ["Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"];
  const bytes = model((g) => {
    const x = g.input("x", "f32", ["n"]);
    for (const type of types) {
      const indices = g.input(type, "i64", type.endsWith("ND") ? [1, 1] : [1]);
      g.output(g.node(type, [x, indices, ...(type[0] === "S" ? [f32([9])] : [])], 1, {}, `my ${type}`)[0]);
    }
  });
  using runner = await openInRt(bytes);
  const index = (type, value) => i64(value, type.endsWith("ND") ? [1, 1] : [1]);
  const valid = { x: f32([1, 2, 3]), ...Object.fromEntries(types.map((type) => [type, index(type, -3)])) };
  for (const type of types) {
    for (const wrong of [3, -4, 2n ** 32n, 2n ** 63n - 1n, -(2n ** 63n)]) {
      const call = runner.run({ ...valid, [type]: index(type, wrong) });
      await expect(call).rejects.toMatchObject(failure("OUT_OF_RANGE", `node "my ${type}"`));
    }
  }
  await expect(runner.run({ ...valid, x: f32([]) })).rejects.toMatchObject({ code: "OUT_OF_RANGE" });
  expect(Object.values(await runner.run(valid)).map(valuesOf)).toEqual([[1], [1], [1], [9, 2, 3], [9, 2, 3]]);
});

test("a token past an embedding's table fails the call", async () => {
  const bytes = model((g) => {
    const embedded = g.node("Gather", [f32(1, [50, 8]), g.input("ids", "i32", [1, "n"])], 1, {}, "embed")[0];
    g.output(g.op("MatMul", [g.op("LayerNormalization", [embedded, f32(1, [8])]), f32(1, [8, 16])]));
  });
  using runner = await openInRt(bytes);
  const call = runner.run({ ids: data("i32", [0, 50, 1], [1, 3]) });
  await expect(call).rejects.toMatchObject(failure("OUT_OF_RANGE", /"embed".*size is 50/));
});

test.for(["cuda:sm_80", "hip:gfx942", "vmvx"])("models compile for %s", async (target) => {
  const weight = (...shape) => new Random(1).tensor("f32", shape);
  const bytes = model((g) => {
    const embedded = g.op("Gather", [weight(40, 16), g.input("ids", "i64", ["batch", "length"])]);
    const x = g.op("LayerNormalization", [embedded, weight(16), weight(16)]);
    const scores = g.op("MatMul", [g.op("MatMul", [x, weight(16, 16)]), g.op("Transpose", [x], { perm: [0, 2, 1] })]);
    g.output(g.op("Gelu", [g.op("MatMul", [g.op("Softmax", [scores]), x])]));

    const image = g.input("image", "f32", [1, 3, 12, 12]);
    const features = g.op("Relu", [g.op("Conv", [image, weight(8, 3, 3, 3), weight(8)], { pads: [1, 1, 1, 1] })]);
    const pooled = g.op("MaxPool", [features], { kernel_shape: [2, 2], strides: [2, 2] });
    const mean = g.op("GlobalAveragePool", [g.op("Conv", [pooled, weight(8, 1, 3, 3)], { group: 8 })]);
    g.output(g.op("Gemm", [g.op("Flatten", [mean]), weight(5, 8), weight(5)], { transB: 1 }));
  });
  using compiled = await compile(bytes, { target });
  using mapped = compiled.map();
  const format = { "cuda:sm_80": "cuda-nvptx", "hip:gfx942": "gfx942", vmvx: "vmvx-bytecode" }[target];
  expect(Buffer.from(mapped.view()).includes(format)).toBe(true);
});
