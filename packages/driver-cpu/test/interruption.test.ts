import { load, type Model, type Tensor } from "@rt/runtime";
import { describe, expect, test } from "vitest";
import { compileFixture } from "../../../test/support/toolchain.ts";
import { fixture } from "./support.ts";

const path = await compileFixture(fixture("long.mlir"));
/** Milliseconds for a workgroup, and minutes for the dispatch. */
const MANY_STEPS = 20_000_000;

/** Also teaches the driver that the kernel can be quick. */
async function expectShortCallsToWork(model: Model): Promise<void> {
  for (let call = 0; call < 8; call++) {
    using result = (await model.call("main", [1])) as Tensor<"i32">;
    expect(result.readSync()[100]).toBe(10_000);
  }
}

describe.each(["local-sync", "local-task?task_topology_group_count=3"])("a long dispatch on %s", (device) => {
  test("leaves the event loop free to abort it, though the same kernel was short before", async () => {
    using model = await load(path, { device });
    await expectShortCallsToWork(model);
    const controller = new AbortController();
    setTimeout(() => controller.abort(), 10);
    await expect(model.call("main", [MANY_STEPS], { signal: controller.signal })).rejects.toMatchObject({
      code: "CANCELLED",
    });
    await expectShortCallsToWork(model);
  });

  test("stops at the deadline of a blocking call", async () => {
    using model = await load(path, { device });
    await expectShortCallsToWork(model);
    expect(() => model.callSync("main", [MANY_STEPS], { timeout: 10 })).toThrow(
      expect.objectContaining({ code: "DEADLINE_EXCEEDED" }),
    );
    await expectShortCallsToWork(model);
  });
});
