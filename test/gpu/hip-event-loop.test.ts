import { KERNEL_SOURCE } from "@rt/hal/conformance";
import { expect, test } from "vitest";
import { compileFixture } from "../support/toolchain.ts";
import { runOnStandin, script } from "./hip-support/standin.ts";

const FLAGS = ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942", "--compile-mode=hal-executable"];

test.each(["an indirect dispatch", "a profile", "launch_blocking"])(
  "the event loop does not wait for a kernel because of %s",
  async (reason) => {
    const command = script("draining.mjs", await compileFixture({ text: KERNEL_SOURCE }, FLAGS), reason);
    // A kernel takes an hour, so a thread that waits for one hangs.
    const outcome = await runOnStandin(command, { env: { HIP_STANDIN_KERNEL_US: "3600000000" } });
    expect(outcome).toMatchObject({ status: "SIGKILL", output: "submitted\n" });
  },
);
