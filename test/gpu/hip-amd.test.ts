// The driver against AMD's own headers and library. Neither needs a GPU.
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT, RT, runProcess } from "../support/run-process.ts";

/** Folders that each hold a `hip` folder of headers. */
const HEADER_FOLDERS =
  process.env.RT_TEST_HIP_HEADERS?.split(delimiter) ??
  ["/usr/include", "/opt/rocm/include"].filter((folder) => existsSync(join(folder, "hip/hip_runtime_api.h")));
/** A conda environment with hip-runtime-amd. */
const PREFIX = process.env.RT_TEST_HIP_PREFIX;
const NATIVE = ["driver-hip", "gpu-core"].map((name) => join(ROOT, "packages", name, "native"));

describe.skipIf(HEADER_FOLDERS.length === 0)("AMD's headers", () => {
  test.each(HEADER_FOLDERS)("in %s agree with the driver's declarations", async (folder) => {
    const source = join(import.meta.dirname, "hip-support/declarations.cc");
    const includes = [folder, ...NATIVE].map((path) => `-I${path}`);
    const { status, output } = await runProcess(["c++", "-std=c++20", "-fsyntax-only", ...includes, source]);
    expect(status, output).toBe(0);
  });
});

describe.skipIf(!PREFIX)("AMD's library", () => {
  const folder = join(PREFIX ?? "", "lib");
  // It needs a newer C++ library than Debian 12 has.
  const env = { LD_PRELOAD: join(folder, "libstdc++.so.6"), HIP_VISIBLE_DEVICES: "-1" };

  test("has every function that the driver declares", async () => {
    const declared = readFileSync(join(NATIVE[0], "hip_api.h"), "utf8").match(/(?<=X\([^,]+, )hip\w+/g) ?? [];
    const { stdout } = await runProcess(["nm", "--dynamic", "--defined-only", join(folder, "libamdhip64.so")]);
    const exported = new Set(stdout.match(/\bhip\w+/g));
    expect(declared).toContain("hipModuleLaunchKernel");
    expect(declared.filter((name) => !exported.has(name))).toEqual([]);
  });

  test("loads, and having no device is a clear error", async () => {
    const script = `import("@rt/runtime").then(({ openDevice }) => openDevice("hip://0", { hip_dylib_path: process.argv[1] }))
      .catch((error) => console.log(error.code, error.message))`;
    const { status, stdout, output } = await runProcess([process.execPath, "-e", script, folder], { env, cwd: ROOT });
    expect(stdout).toMatch(/^UNAVAILABLE .*hipErrorNoDevice/);
    expect(stdout).toContain(join(folder, "libamdhip64.so"));
    expect(status, output).toBe(0);
  });

  test("is found on the loader's path by `rt devices`, which gives the reason", async () => {
    const { status, output } = await runProcess([RT, "devices"], { env: { ...env, LD_LIBRARY_PATH: folder } });
    expect(output).toMatch(/hipErrorNoDevice/);
    expect(status, output).toBe(0);
  });
});
