// How the cost of a compile grows with a model's depth, on an encoder that is spelled as PyTorch exports one.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type GraphBuilder, model } from "../../test/support/onnx/builder.ts";
import { countOf, type Data, f32, i64, Random } from "../../test/support/onnx/data.ts";
import { mebibytes, probe } from "./probe.ts";

const [HEADS, WIDTH, HIDDEN] = [4, 256, 1024];
const DEPTHS = [6, 60];

function buildEncoder(g: GraphBuilder, layers: number): void {
  // Each weight starts at another place in one pool of numbers, so that no two are equal.
  const pool = new Random(0).tensor("f32", [WIDTH * HIDDEN + 20 * layers], -0.05, 0.05).elements;
  let start = 0;
  const weight = (...shape: number[]): Data => ({
    dtype: "f32",
    shape,
    elements: pool.subarray(++start, start + countOf(shape)),
  });
  const linear = (x: string, from: number, to: number): string =>
    g.op("Add", [weight(to), g.op("MatMul", [x, weight(from, to)])]);
  const mean = (x: string): string => g.op("ReduceMean", [x], { axes: [-1] });
  function norm(x: string): string {
    const centered = g.op("Sub", [x, mean(x)]);
    const deviation = g.op("Sqrt", [g.op("Add", [mean(g.op("Pow", [centered, f32(2)])), f32(1e-5)])]);
    return g.op("Add", [g.op("Mul", [g.op("Div", [centered, deviation]), weight(WIDTH)]), weight(WIDTH)]);
  }
  function reshapeRows(x: string, row: number[]): string {
    const leading = [0, 1].map((axis) =>
      g.op("Unsqueeze", [g.op("Gather", [g.op("Shape", [x]), i64(axis)]), i64([0])]),
    );
    return g.op("Reshape", [x, g.op("Concat", [...leading, i64(row)], { axis: 0 })]);
  }
  const heads = (x: string, perm: number[]): string =>
    g.op("Transpose", [reshapeRows(linear(x, WIDTH, WIDTH), [HEADS, WIDTH / HEADS])], { perm });

  let x = g.input("embeddings", "f32", ["batch", "length", WIDTH]);
  const mask = g.input("mask", "f32", ["batch", 1, 1, "length"]);
  for (let layer = 0; layer < layers; layer++) {
    const scores = g.op("Div", [
      g.op("MatMul", [heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1])]),
      f32(Math.sqrt(WIDTH / HEADS)),
    ]);
    const mixed = g.op("MatMul", [g.op("Softmax", [g.op("Add", [scores, mask])]), heads(x, [0, 2, 1, 3])]);
    x = norm(
      g.op("Add", [linear(reshapeRows(g.op("Transpose", [mixed], { perm: [0, 2, 1, 3] }), [WIDTH]), WIDTH, WIDTH), x]),
    );
    const hidden = linear(x, WIDTH, HIDDEN);
    const curve = g.op("Add", [g.op("Erf", [g.op("Div", [hidden, f32(Math.SQRT2)])]), f32(1)]);
    x = norm(g.op("Add", [linear(g.op("Mul", [g.op("Mul", [hidden, curve]), f32(0.5)]), HIDDEN, WIDTH), x]));
  }
  g.output(x);
}

/** A header, and a row for each depth. */
export function measureLayers(): string[][] {
  const folder = mkdtempSync(join(tmpdir(), "rt-layers-"));
  try {
    const rows = DEPTHS.map((layers) => {
      const [path, bytes] = [join(folder, "model.onnx"), model((g) => buildEncoder(g, layers), { opset: 14 })];
      writeFileSync(path, bytes);
      const { cpuSeconds, importBytes, compilerBytes } = probe("compile", path, {});
      return [
        `${layers}`,
        mebibytes(bytes.length),
        `${cpuSeconds.toFixed(1)} s`,
        ...[importBytes, compilerBytes].map(mebibytes),
      ];
    });
    return [["Layers", "File", "Compile, CPU time", "Peak memory, import", "Peak memory, compiler"], ...rows];
  } finally {
    rmSync(folder, { recursive: true });
  }
}
