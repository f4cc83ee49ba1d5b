import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, runProcessSync } from "../support/run-process.ts";
import { compileFixture } from "../support/toolchain.ts";
import { rt, temporaryFolder } from "./command.ts";

const PROGRAM = `
func.func @scale(%x: tensor<?xf32> {iree.abi.name = "x"}, %n: i32 {iree.abi.name = "class"}) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}
func.func @"two-results"(%ids: tensor<2xi64> {iree.abi.name = "ids:0", my.note = {text = "}, %a: b"}}, %count: i64)
    -> (tensor<2xi64> {iree.abi.name = "same"}, i64 {iree.abi.name = "count"}) {
  return %ids, %count : tensor<2xi64>, i64
}
func.func @later(%z: tensor<complex<f32>>) -> tensor<complex<f32>> attributes {iree.abi.model = "coarse-fences"} {
  return %z : tensor<complex<f32>>
}
func.func @nothing() {
  return
}`;

/** tsc fails on each marked line that is not an error, and on each other line that is. */
const USE = `
import { load, tensor, type Tensor } from "@rt/runtime";
import type { Functions } from "./functions.ts";

const model = await load<Functions>("model.vmfb");
const [floats, doubles] = [tensor(new Float32Array(2)), tensor(new Float64Array(2))];
const longs = tensor(new BigInt64Array(2));

const values: Float32Array = await (await model.call("scale", [floats, 1])).read();
model.callSync("scale", { x: floats, class: 1 });
const results = model.callSync("two-results", { "ids:0": longs, input1: 2 });
const [same, count]: [Tensor<"i64">, bigint] = results;
const named: bigint = results.named.count;
const complex: Tensor<"complex<f32>"> = model.callSync("later", [tensor([1, 2], [], "complex<f32>")]);
const none: undefined = model.callSync("nothing");

// @ts-expect-error: element type
model.callSync("scale", [doubles, 1]);
// @ts-expect-error: element type, by name
model.callSync("scale", { x: doubles, class: 1 });
// @ts-expect-error: too few
model.callSync("scale", [floats]);
// @ts-expect-error: too few, by name
model.callSync("scale", { x: floats });
// @ts-expect-error: none
await model.call("scale");
// @ts-expect-error: too many
await model.call("scale", [floats, 1, 2]);
// @ts-expect-error: a number for a tensor
await model.call("scale", [1, 1]);
// @ts-expect-error: no such function
await model.call("scales", [floats, 1]);
// @ts-expect-error: the result's element type
const wrong: Tensor<"f64"> = model.callSync("scale", [floats, 1]);
`;

test("rt dump --typescript makes wrong element types and counts type errors", async () => {
  const folder = temporaryFolder();
  const dumped = rt(folder, ["dump", "--typescript", await compileFixture({ text: PROGRAM })]);
  expect(dumped.stderr).toBe("");
  writeFileSync(join(folder, "functions.ts"), dumped.stdout);
  writeFileSync(join(folder, "use.ts"), USE);
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ extends: join(ROOT, "tsconfig.base.json") }));
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  const checked = runProcessSync([join(ROOT, "node_modules/.bin/tsc"), "--project", folder]);
  expect([checked.stdout, checked.status], dumped.stdout).toEqual(["", 0]);
});
