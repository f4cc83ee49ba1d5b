import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { findHipArchitecture } from "../src/hip-architecture.ts";
import { resolveTargets, type TargetOptions } from "../src/targets.ts";
import { sandbox } from "./sandbox.ts";

const gpu = (uri: string, architecture: string) => ({ info: { uri, architecture } });

async function flagsFor(options: TargetOptions, extra: string[] = []): Promise<string> {
  return (await resolveTargets(options, extra)).flags.join(" ");
}

test.for<[TargetOptions, RegExp]>([
  [{}, /device=local .*=llvm-cpu .*cpu=host$/],
  [{ target: "cpu:x86-64-v3" }, /cpu=x86-64-v3$/],
  [{ target: "vmvx", device: "local-sync" }, /device=local .*=vmvx$/],
  [{ device: gpu("cuda://0", "sm_86") }, /device=cuda --iree-cuda-target=sm_86$/],
  [{ target: "cuda", device: gpu("cuda://0", "sm_90") }, /=sm_80$/],
  [{ target: "cuda:sm_75", device: gpu("cuda://0", "sm_90") }, /=sm_75$/],
  [{ device: gpu("hip://0", "gfx942:sramecc+:xnack-") }, /device=hip --iree-rocm-target=gfx942$/],
  [{ device: ["local-task", "local-task"] }, /=device_0=local\[0\] .*=device_1=local\[1\] /],
  [{ target: { host: "cpu", gpu: "hip:gfx90a" } }, /=host=local .*=gpu=hip .*gfx90a$/],
])("%j", async ([options, expected]) => {
  expect(await flagsFor(options)).toMatch(expected);
});

test("flags that name a device leave the choice to the caller", async () => {
  expect(await flagsFor({ device: "local-task" }, ["--iree-hal-target-device=vulkan"])).toBe("");
});

test.for<[unknown, RegExp]>([
  ["gpu", /expected cpu, vmvx, cuda or hip.*"gpu"/],
  [[], /at least one/],
  [["hip:gfx90a", "hip:gfx942"], /one architecture/],
])("the target %j is refused", async ([target, message]) => {
  await expect(flagsFor({ target } as TargetOptions)).rejects.toThrow(message);
});

test("an NVIDIA GPU's architecture comes from nvidia-smi, and a stand-in is reported", async () => {
  const box = sandbox();
  vi.stubEnv("PATH", box.folder);
  expect((await resolveTargets({ target: "cuda" }, [])).fallbacks).toEqual([
    expect.stringMatching(/no NVIDIA GPU.*sm_80/),
  ]);
  box.script("nvidia-smi", "echo 9.0; echo 9.0");
  expect((await resolveTargets({ target: "cuda" }, [])).fallbacks).toEqual([expect.stringMatching(/sm_90.*sm_80/)]);
  box.script("nvidia-smi", "echo 7.5");
  expect(await flagsFor({ target: "cuda" })).toMatch(/=sm_75$/);
});

test("an AMD GPU's architecture comes from the kernel's topology", () => {
  const box = sandbox();
  expect(findHipArchitecture(box.folder)).toBeUndefined();
  for (const [node, version] of [0, 90010].entries()) {
    mkdirSync(join(box.folder, `${node}`));
    box.write(`${node}/properties`, `simd_count 4\ngfx_target_version ${version}\n`);
  }
  expect(findHipArchitecture(box.folder)).toBe("gfx90a");
});

test.for<[Record<string, string>, string | undefined]>([
  [{}, "gfx90c"],
  [{ HIP_VISIBLE_DEVICES: "1" }, "gfx1102"],
  [{ HIP_VISIBLE_DEVICES: "", CUDA_VISIBLE_DEVICES: "2,0" }, "gfx942"],
  [{ ROCR_VISIBLE_DEVICES: "2,1", HIP_VISIBLE_DEVICES: "1" }, "gfx1102"],
  [{ ROCR_VISIBLE_DEVICES: "GPU-FFFFFFFFFFFFFFF3" }, "gfx942"],
  [{ ROCR_VISIBLE_DEVICES: "" }, undefined],
  [{ HIP_VISIBLE_DEVICES: "-1,0" }, undefined],
  [{ HIP_VISIBLE_DEVICES: "1", HSA_OVERRIDE_GFX_VERSION: "11.0.0" }, "gfx1100"],
  [{ HSA_OVERRIDE_GFX_VERSION: "11.0.0", HSA_OVERRIDE_GFX_VERSION_1: "9.0.10" }, "gfx90a"],
  [{ HSA_OVERRIDE_GFX_VERSION_2: "11.0.0" }, "gfx90c"],
])("with %j, the AMD GPU is a %s", ([variables, expected]) => {
  const box = sandbox();
  for (const [node, version] of [0, 90012, 110002, 90402].entries()) {
    mkdirSync(join(box.folder, `${node}`));
    box.write(`${node}/properties`, `gfx_target_version ${version}\nunique_id ${0xfffffffffffffff0n + BigInt(node)}\n`);
  }
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  expect(findHipArchitecture(box.folder)).toBe(expected);
});

test("an AMD card that the compiler refuses gets advice", async () => {
  sandbox();
  vi.stubEnv("RT_IREE_COMPILER", "");
  await expect(flagsFor({ target: "hip:gfx1102" })).rejects.toThrow(/gfx1102.*HSA_OVERRIDE_GFX_VERSION=11.0.0/);
  await expect(flagsFor({ target: "hip:gfx1030" })).rejects.toThrow(/gfx1030, only for gfx908, .*"cpu"/);
  vi.stubEnv("HSA_OVERRIDE_GFX_VERSION", "gfx1100");
  await expect(flagsFor({ target: "hip" })).rejects.toThrow(/HSA_OVERRIDE_GFX_VERSION: expected three numbers/);
});
