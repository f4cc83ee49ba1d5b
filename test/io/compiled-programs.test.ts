import { rmSync } from "node:fs";
import { failAllocations } from "@rt/base/internal";
import { Parameters, writeParameters } from "@rt/io";
import { load, memoryStatistics, openDevice, type Tensor, tensor } from "@rt/runtime";
import { describe, expect, test } from "vitest";
import { bytesOf, scratchFolder } from "../support/files.ts";
import { compileFixture, CPU_FLAGS } from "../support/toolchain.ts";

const pathOf = scratchFolder();

const COUNTER = `
util.global private @step = #stream.parameter.named<"model"::"step"> : tensor<4xi32>
util.global private mutable @total = #stream.parameter.named<"model"::"total"> : tensor<4xi32>
func.func @advance() -> tensor<4xi32> {
  %step = util.global.load @step : tensor<4xi32>
  %total = util.global.load @total : tensor<4xi32>
  %next = arith.addi %total, %step : tensor<4xi32>
  util.global.store %next, @total : tensor<4xi32>
  return %next : tensor<4xi32>
}`;

const CHECKPOINT = `
util.func public @save(%x: tensor<2xi32>) -> tensor<2xi32> {
  %offset = arith.constant 4 : i64
  %scope = util.buffer.constant : !util.buffer = "model"
  %key = util.buffer.constant : !util.buffer = "total"
  %doubled = arith.addi %x, %x : tensor<2xi32>
  %written = flow.parameter.write %doubled -> %scope::%key[%offset] : tensor<2xi32>
  util.return %written : tensor<2xi32>
}
util.func public @restore() -> tensor<4xi32> {
  %offset = arith.constant 0 : i64
  %scope = util.buffer.constant : !util.buffer = "model"
  %key = util.buffer.constant : !util.buffer = "total"
  %all = flow.parameter.load %scope::%key[%offset] : tensor<4xi32>
  util.return %all : tensor<4xi32>
}`;

/** Otherwise `restore` would read once, when the model is loaded. */
const NO_HOISTING = "--iree-opt-const-expr-hoisting=false";

function weightsFile(name: string, alignment: number = 64): string {
  const values = { odd: [0], step: [1, 2, 3, 4], total: [10, 20, 30, 40] };
  const parameters = Object.entries(values).map(([key, list]) => ({
    name: key,
    bytes: bytesOf(Int32Array.from(list)),
  }));
  writeParameters(pathOf(name), parameters, { alignment });
  return pathOf(name);
}

function take(result: Tensor): unknown[] {
  using owned = result;
  return [...owned.readSync()];
}

function compileCounter(memoryModel: string, version?: string): Promise<string> {
  return compileFixture(
    { text: COUNTER },
    [...CPU_FLAGS, `--iree-stream-resource-memory-model=${memoryModel}`],
    version,
  );
}

// The first memory model makes the compiler load each parameter, and the second gather them.
describe.each(["unified", "discrete"])("with %s memory", (memoryModel) => {
  test.each(["3.1", "3.14"])("models from release %s share files, but not their writes", async (version) => {
    const program = await compileCounter(memoryModel, version);
    using parameters = Parameters.open(weightsFile("shared.irpa"));
    using first = await load(program, { parameters });
    using second = await load(program, { parameters, device: "local-sync" });
    parameters.dispose();
    rmSync(pathOf("shared.irpa"));
    take(await first.call("advance"));
    expect(take(await first.call("advance"))).toEqual([12, 24, 36, 48]);
    expect(take(second.callSync("advance"))).toEqual([11, 22, 33, 44]);
    await first.reset();
    expect(take(await first.call("advance"))).toEqual([11, 22, 33, 44]);
  });

  test("a load that fails at any allocation leaves no file mapped", async () => {
    const program = await compileCounter(memoryModel);
    using device = await openDevice("local-sync");
    const options = { device, parameters: weightsFile("unaligned.irpa", 4) };
    const { mappedBytes } = memoryStatistics();
    const outcomes: unknown[] = [];
    for (let failures = 1; failures > 0;) {
      failAllocations(outcomes.length + 1);
      const model = await load(program, options).catch((error: { code: string }) => void outcomes.push(error.code));
      failures = failAllocations(0, 0);
      if (model) outcomes.push(take(model.callSync("advance")));
      model?.dispose();
    }
    expect(outcomes.at(-1)).toEqual([11, 22, 33, 44]);
    expect(new Set(outcomes.slice(0, -1))).toEqual(new Set(["RESOURCE_EXHAUSTED"]));
    // The VM's view of a module goes only with a collection.
    await expect.poll(() => (globalThis.gc?.(), memoryStatistics().mappedBytes)).toBeLessThanOrEqual(mappedBytes);
  });
});

test.each(["call", "callSync"] as const)(
  "a program writes a parameter and reads it back, through %s",
  async (method) => {
    const path = weightsFile("checkpoint.gguf");
    using parameters = Parameters.open({ model: path }, { writable: true });
    using model = await load(await compileFixture({ text: CHECKPOINT }, [...CPU_FLAGS, NO_HOISTING]), { parameters });
    using x = tensor(Int32Array.of(3, 4));
    expect(take(await model[method]("save", [x]))).toEqual([6, 8]);
    expect(take(await model[method]("restore"))).toEqual([10, 6, 8, 40]);
    using reopened = Parameters.open(path);
    expect(reopened.read("total")).toEqual(bytesOf(Int32Array.of(10, 6, 8, 40)));
  },
);
