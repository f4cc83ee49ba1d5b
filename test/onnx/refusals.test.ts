// Models that rt must turn down before it compiles: for what they need, for a fault of theirs, or for a limit.
import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile } from "@rt/compiler-bridge";
import { importModel } from "@rt/onnx/internal";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../packages/onnx/src/limits.ts";
import { temporaryFolder } from "../compiler/command.ts";
import { data, f32, i64, message, model, TYPE_CODES, useTemporaryCache } from "../support/onnx/index.ts";

useTemporaryCache();

const failure = (code, pattern) => expect.objectContaining({ code, message: expect.stringMatching(pattern) });
const ofInput = (build, shape = ["n", 2]) => model((g) => g.output(build(g, g.input("x", "f32", shape))));

test("all that a model lacks comes in one list, in ONNX's terms", async () => {
  const bytes = ofInput((g, x) => {
    g.define("local.Inner", ["x"], (f) => f.node("InFunction", ["x"], 1, {}, "deep"));
    const branch = (b) => b.output(b.node("InBranch", [x], 1, {}, "hidden")[0]);
    const first = g.node("acme.Warp", [x], 1, {}, "first")[0];
    const behind = g.node("Relu", [g.op("acme.Warp", [first])], 1, { sharpness: 2 }, "behind")[0];
    const complex = g.node("Cast", [x], 1, { to: 14 }, "to complex")[0];
    const padded = g.node("Pad", [x, i64([0, 0, 0, 1])], 1, { mode: "mirror" }, "pad")[0];
    const chosen = g.op("If", [data("i1", 1)], { then_branch: branch, else_branch: branch });
    return g.op("Sum", [behind, complex, padded, chosen, g.node("local.Inner", [x], 1, {}, "call")[0]]);
  });
  const error = await compile(bytes).catch((thrown) => thrown);
  expect(error.code).toBe("UNIMPLEMENTED");
  expect(error.message.split("\n  ").slice(1).sort()).toEqual([
    'mode="mirror", in node "pad" (Pad)',
    'the attribute sharpness of Relu, in node "behind"',
    'the element type complex64, in node "to complex" (Cast)',
    'the operator InBranch, in node "hidden"',
    'the operator InFunction, in node "call/deep"',
    'the operator acme.Warp, in node "first" and 1 more',
  ]);
});

test("a file that is cut short is refused, wherever it ends", async () => {
  const bytes = ofInput((g, x) => g.op("MatMul", [x, f32(1, [2, 4])]));
  for (let length = 0; length < bytes.length - 2; length++) {
    expect(() => importModel(bytes.subarray(0, length))).toThrow(failure("INVALID_ARGUMENT", /cut short|no opset/));
  }
  const path = join(temporaryFolder(), "model.onnx");
  writeFileSync(path, bytes.subarray(0, 60));
  await expect(compile(path)).rejects.toEqual(failure("INVALID_ARGUMENT", /model\.onnx.*cut short/));
});

test.for([
  [
    /"a" depends on itself|"b" depends on itself/,
    (g, x) => (g.node("Add", [x, "b"], ["a"]), g.node("Neg", ["a"], ["b"])[0]),
  ],
  [/two nodes give the value "y"/, (g, x) => (g.node("Abs", [x], ["y"]), g.node("Neg", [x], ["y"])[0])],
  [/\(Neg\): nothing gives the value "lost"/, (g) => g.op("Neg", ["lost"])],
  [/two inputs named "x"/, (g) => g.input("x", "f32", [1])],
  [/needs 12 bytes, but has 8/, (g) => g.op("Neg", [{ ...f32([1, 2]), shape: [3] }])],
  [/has the shape \[-1\]/, (g) => g.op("Neg", [{ ...f32([]), shape: [-1] }])],
  [/sparse tensor .* do not fit/, (g) => g.sparseInitializer(f32([1]), i64([4]), [2, 2])],
  [/one element type, but have f32 and i64/, (g, x) => g.op("Add", [x, i64(1)])],
  [/attribute axis must be of the type int/, (g, x) => g.op("Softmax", [x], { axis: "last" })],
])("a faulty model is told %s", ([pattern, build]) => {
  expect(() => importModel(ofInput(build))).toThrow(failure("INVALID_ARGUMENT", pattern));
});

test("a model whose input has no shape is told of the option that gives one", async () => {
  const compiling = compile(ofInput((g) => g.input("free", "f32")));
  await expect(compiling).rejects.toEqual(failure("INVALID_ARGUMENT", /its input "free" has no shape.*option inputs/));
});

describe("the limit", () => {
  const expectPast = (source, pattern) =>
    expect(() => importModel(source)).toThrow(failure("RESOURCE_EXHAUSTED", pattern));

  test("of nested subgraphs", () => {
    const nested = (depth) => (g, x) => {
      if (depth === 0) return g.op("Neg", [x]);
      const [then_branch, else_branch] = [depth - 1, 0].map((inner) => (b) => b.output(nested(inner)(b, x)));
      return g.op("If", [g.op("Less", [g.op("Size", [x]), i64(depth)])], { then_branch, else_branch });
    };
    expect(importModel(ofInput(nested(LIMITS.nesting))).graph.outputNames).toHaveLength(1);
    expectPast(ofInput(nested(LIMITS.nesting + 1)), /depth of its subgraphs is 33, but the limit is 32/);
  });

  test("of nested calls, which a function that calls itself meets", () => {
    const bytes = ofInput((g, x) =>
      g.op(
        g.define("local.Again", ["x"], (f) => f.op("local.Again", ["x"])),
        [x],
      ),
    );
    expectPast(bytes, /depth of its subgraphs and calls/);
  });

  test("of nodes, where a few functions would make billions", () => {
    const bytes = ofInput((g, x) => {
      let last = "Sin";
      for (let level = 0; level < 31; level++) {
        const inner = last;
        last = g.define(`local.Level${level}`, ["x"], (f) => f.op(inner, [f.op(inner, ["x"])]));
      }
      return g.op(last, [x]);
    });
    expectPast(bytes, /number of its nodes .* the limit is 1000000/);
  });

  test("of a rank", () => {
    const ones = (rank) => Array(rank).fill(1);
    expect(importModel(ofInput((g, x) => g.op("Neg", [x]), ones(LIMITS.rank))).graph.outputNames).toHaveLength(1);
    expectPast(
      ofInput((g, x) => x, ones(LIMITS.rank + 1)),
      /rank of its input "x" is 65/,
    );
    expectPast(
      ofInput((g) => g.initializer(f32(1, ones(LIMITS.rank + 1)))),
      /rank of the tensor/,
    );
  });

  test("of a tensor's bytes, and of the file's", () => {
    expectPast(
      ofInput((g) => g.sparseInitializer(f32([1]), i64([0]), [2 ** 15, 2 ** 15])),
      /size in bytes of the tensor/,
    );
    const path = join(temporaryFolder(), "model.onnx");
    writeFileSync(path, "\x08\x07");
    truncateSync(path, LIMITS.bytes + 1);
    expectPast(path, /its size in bytes is 4294967296/);
  });

  test("of the parts of a file", () => {
    const packedDimensions = message({ 1: new Uint8Array(LIMITS.parts), 2: TYPE_CODES.f32 });
    expectPast(
      ofInput((g) => g.initializer(packedDimensions)),
      /number of its parts/,
    );
  });
});
