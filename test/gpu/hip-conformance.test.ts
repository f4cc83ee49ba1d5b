import { conformanceCases, KERNEL_SOURCE } from "@rt/hal/conformance";
import { describe, expect, test } from "vitest";
import { VARIANTS } from "../support/sanitizers.ts";
import { compileFixture } from "../support/toolchain.ts";
import { expectClean, runOnStandin, script } from "./hip-support/standin.ts";

const FLAGS = ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942", "--compile-mode=hal-executable"];
const PASSES = conformanceCases.filter(({ needs }) => needs !== "kernels").map(({ name }) => `passed ${name}`);

describe.each(VARIANTS)("the HIP driver (%s build)", (variant) => {
  test.each(["graphs", "streams"])("conforms with %s", async (mode) => {
    const executable = await compileFixture({ text: KERNEL_SOURCE }, FLAGS);
    const command = script("conformance.mjs", executable, `--hip_use_streams=${mode === "streams"}`);
    const outcome = await runOnStandin(command, { variant });
    expect(outcome.stdout.trim().split("\n")).toEqual(PASSES);
    expectClean(outcome);
  });
});
