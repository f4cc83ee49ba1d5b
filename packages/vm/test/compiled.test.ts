// What depends on how the real compiler writes a module.
import { describe, expect, test } from "vitest";
import { Module } from "../src/index.ts";
import { disassemble } from "../src/internal.ts";
import { contextOf, failureOf, runPeerTool } from "./support/run.ts";
import { compileSample } from "./support/sample.ts";

/** RT_VM_RELEASES=3.1,3.9,3.10,3.11 adds those compilers, each a large download. */
const RELEASES = ["3.14", ...(process.env.RT_VM_RELEASES?.split(",") ?? [])];

describe.for(RELEASES)("a module of release %s", (release) => {
  test("keeps its globals from call to call", async () => {
    using context = contextOf(await compileSample([], release));
    expect(context.callSync("accumulate", [6])).toEqual([34n]);
    expect(await context.call("sample.accumulate", [4_000_000n])).toEqual([26_000_034n]);
  });

  test("finds arguments of mixed widths", async () => {
    using context = contextOf(await compileSample([], release));
    expect(context.callSync("mixed", [1, -(2n ** 60n), 3, 0.5])).toEqual([0.5, 3, -(2n ** 60n), 1]);
  });

  test("has a backtrace with the right functions, and no wrong line", async () => {
    using context = contextOf(await compileSample([], release));
    const [inner, outer] = failureOf(() => context.callSync("outer", [0])).backtrace;
    expect(inner).toMatchObject({ function: "sample.inner", location: expect.stringMatching(/^model.mlir:42:/) });
    expect(outer.function).toBe("sample.outer");
    expect(outer.location ?? "model.mlir:37:").toMatch(/^model.mlir:37:/);
  });
});

test("IREE's VM gives the same answer", async () => {
  const output = await runPeerTool("iree-run-module", await compileSample(), "--function=accumulate", "--input=6");
  expect(output).toContain("i64=34");
});

test("a trace shows each instruction with the values that it reads", async () => {
  const lines: string[] = [];
  using context = contextOf(await compileSample(), [], { trace: (line) => lines.push(line) });
  expect(context.callSync("outer", [4])).toEqual([5]);
  expect(lines.map((line) => line.replace(/%i\d+/g, "%i").replace(/\+\w{8}/, ""))).toEqual([
    "[sample.outer]    %i = vm.call @sample.inner(%i(4))",
    "[sample.inner]    %i = vm.div.i32.s %i(4), %i(4)",
    "[sample.inner]    %i = vm.add.i32 %i(1), %i(4)",
    "[sample.inner]    vm.return %i(5)",
    "[sample.outer]    vm.return %i(5)",
  ]);
});

test("a disassembly can be of one function, by name or ordinal", async () => {
  using module = Module.copy(await compileSample());
  const functionsIn = (wanted?: string): string[] =>
    disassemble(module, { function: wanted }).match(/(?<=vm.func @)\w+/g) ?? [];
  expect(functionsIn()).toEqual(["accumulate", "mixed", "outer", "inner"]);
  expect([functionsIn("outer"), functionsIn("1"), functionsIn("none")]).toEqual([["outer"], ["mixed"], []]);
});
