import { readFileSync } from "node:fs";
import { RtError } from "@rt/base";
import { KERNEL_SOURCE } from "@rt/hal/conformance";
import { beforeAll, describe, expect, test } from "vitest";
import { checkPtxOrCubin } from "../../packages/driver-cuda/src/image.ts";
import { checkCodeObject } from "../../packages/driver-hip/src/image.ts";
import { readExecutable } from "../../packages/gpu-core/src/executable.ts";
import { compileFixture } from "../support/toolchain.ts";
import { writeContainer } from "../support/gpu-container.mjs";

describe.each([
  {
    identifier: "HIP1",
    flags: ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942"],
    check: checkCodeObject,
    fitting: "gfx942",
    other: "gfx1100",
    advice: /compiled for gfx942, but the device is a gfx1100; compile with --iree-rocm-target=gfx1100/,
  },
  {
    identifier: "CDA1",
    flags: ["--iree-hal-target-device=cuda", "--iree-cuda-target=sm_80"],
    check: checkPtxOrCubin,
    fitting: "sm_100",
    other: "sm_75",
    advice: /compiled for sm_80, but the device is an older sm_75/,
  },
])("an executable of type $identifier", ({ identifier, flags, check, fitting, other, advice }) => {
  let bytes: Buffer;
  beforeAll(async () => {
    bytes = readFileSync(await compileFixture({ text: KERNEL_SOURCE }, [...flags, "--compile-mode=hal-executable"]));
  });

  function read(data: Uint8Array, architecture: string = fitting): unknown {
    const { images, kernels } = readExecutable(data, identifier);
    for (const image of images) check(image, "", architecture);
    return kernels;
  }

  test("is read with its header, and without as older compilers write it", () => {
    const expected = [
      { name: "scale_add", constantCount: 2, bindingCount: 2 },
      { name: "write_ids", constantCount: 2, bindingCount: 1 },
    ];
    expect(read(bytes)).toMatchObject(expected);
    expect(read(bytes.subarray(64))).toMatchObject(expected);
  });

  test("is refused for another architecture", () => {
    expect(() => read(bytes, other)).toThrow(advice);
  });

  test("gives an RtError or a reading, wherever it is cut or changed", () => {
    const bare = bytes.subarray(64);
    let refusals = 0;
    for (let at = 0; at < bare.length; at += at < 700 ? 1 : 41) {
      for (const damaged of [bytes.subarray(0, at), bare.subarray(0, at), bare.with(at, 0xff)]) {
        try {
          read(damaged);
        } catch (error) {
          if (!(error instanceof RtError)) throw error;
          refusals++;
        }
      }
    }
    expect(refusals).toBeGreaterThan(1400);
  });

  test("is refused with a later version", () => {
    expect(() => read(bytes.with(4, 1))).toThrow(/has version 1, but rt reads version 0/);
  });
});

test("a code object that is cut short never reaches the library", async () => {
  const flags = ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942", "--compile-mode=hal-executable"];
  const [image] = readExecutable(readFileSync(await compileFixture({ text: KERNEL_SOURCE }, flags)), "HIP1").images;
  for (const length of [4, 63, 200, image.length - 1]) {
    expect(() => checkCodeObject(image.subarray(0, length), "rocm-hsaco-fb", "gfx942")).toThrow(/cut short/);
  }
});

test.each([
  [[""], { name: "k" }, /image 0 is empty/],
  [["x"], { name: "" }, /kernel 0 has no usable name/],
  [["x"], { name: "k", image: 1 }, /kernel k is in image 1, but there are 1/],
  [["x"], { name: "k", block: [1, 0, 1] }, /kernel k has no threads/],
])("the images %j with the kernel %j are refused", (images, kernel, message) => {
  expect(() => readExecutable(writeContainer("CDA1", images, [kernel]), "CDA1")).toThrow(message);
});
