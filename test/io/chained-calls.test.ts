import { Fence, load, type Tensor, tensor } from "@rt/runtime";
import { describe, expect, test } from "vitest";
import { compileFixture, CPU_FLAGS } from "../support/toolchain.ts";

const PROGRAM = `
func.func @square(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.mulf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
func.func @add_into(%x: tensor<4xf32>, %y: tensor<4xf32>, %storage: !hal.buffer {iree.abi.output = 0 : index}) -> tensor<4xf32> {
  %sum = arith.addf %x, %y : tensor<4xf32>
  return %sum : tensor<4xf32>
}
func.func @double_in_place(%x: tensor<4xf32> {iree.abi.output = 0 : index}) -> tensor<4xf32> {
  %sum = arith.addf %x, %x : tensor<4xf32>
  return %sum : tensor<4xf32>
}`;

const program = await compileFixture({ text: PROGRAM }, [...CPU_FLAGS, "--iree-execution-model=async-external"]);
const vector = (...values: number[]): Tensor => tensor(Float32Array.from(values));
const valuesOf = (result: Tensor): unknown[] => [...result.readSync()];

describe.each(["local-sync", "local-task"])("on %s", (device) => {
  test("calls chain by fences, and all return before the first may start", async () => {
    using model = await load(program, { device });
    using start = Fence.create();
    using middle = Fence.create();
    using end = Fence.create();
    using x = vector(0, 0, 0, 0);
    using squares = await model.call("square", [x, start, middle]);
    using fourthPowers = model.callSync("square", [squares, middle, end]);
    squares.dispose();
    model.dispose();
    expect([middle.query(), end.query()]).toEqual([false, false]);

    using storage = x.buffer();
    storage.write(Float32Array.of(1, 2, 3, 4));
    start.signal();
    await end.wait();
    expect(valuesOf(fourthPowers)).toEqual([1, 16, 81, 256]);
  });

  test("a failure reaches the end of a chain with its first cause, and the model stays usable", async () => {
    using model = await load(program, { device });
    using start = Fence.create();
    using middle = Fence.create();
    using end = Fence.create();
    using x = vector(1, 2, 3, 4);
    using squares = await model.call("square", [x, start, middle]);
    using _never = await model.call("square", [squares, middle, end]);
    start.fail(new Error("the input never came"));
    await expect(end.wait()).rejects.toThrow("the input never came");
    using again = await model.call("square", [x]);
    expect(valuesOf(again)).toEqual([1, 4, 9, 16]);
  });

  test("a result lands in the part of a buffer that the caller gives", async () => {
    using model = await load(program, { device });
    using x = vector(1, 2, 3, 4);
    using whole = tensor(new Float32Array(24).fill(-1));
    using buffer = whole.buffer();
    using part = buffer.subspan(64, 16);
    using sum = await model.call("add_into", [x, x, part]);
    expect(valuesOf(sum)).toEqual([2, 4, 6, 8]);
    expect(valuesOf(whole).slice(15, 21)).toEqual([-1, 2, 4, 6, 8, -1]);

    using short = buffer.subspan(0, 12);
    await expect(model.call("add_into", [x, x, short])).rejects.toThrow(/16.*12|12.*16/);
    expect(valuesOf(whole).slice(0, 4)).toEqual([-1, -1, -1, -1]);
  });

  test("an argument that is its own output storage changes in place", async () => {
    using model = await load(program, { device });
    using state = vector(1, 2, 3, 4);
    for (let step = 0; step < 3; step++) (await model.call("double_in_place", [state])).dispose();
    expect(valuesOf(state)).toEqual([8, 16, 24, 32]);
  });
});
