// The compiler's CPU outputs other than its default one.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { memoryStatistics } from "@rt/base";
import { load, type Tensor, tensor } from "@rt/runtime";
import { describe, expect, it } from "vitest";
import { compileFixture } from "../support/toolchain.ts";
import { OLD_INLINE_PRODUCT } from "./modules/samples.ts";

const SOURCE = join(import.meta.dirname, "modules/product.mlir");
const LOCAL = "--iree-hal-target-device=local";
const backEnd = (name: string): string => `--iree-hal-local-target-device-backends=${name}`;
const CPU = [LOCAL, backEnd("llvm-cpu"), "--iree-llvmcpu-target-cpu=generic"];
const ARM = [...CPU, "--iree-llvmcpu-target-triple=aarch64-linux-gnu"];
const VMVX = [LOCAL, backEnd("vmvx")];
const MICROKERNELS = "--iree-vmvx-enable-microkernels";
const INLINE_STATIC = [LOCAL, backEnd("vmvx-inline"), "--iree-execution-model=inline-static"];
const INLINE_DYNAMIC = "--iree-execution-model=inline-dynamic";

interface Output {
  readonly name: string;
  readonly flags: readonly string[];
  /** Text that shows the flags took effect. */
  readonly has?: readonly string[];
  readonly lacks?: readonly string[];
}

const OUTPUTS: readonly Output[] = [
  { name: "vmvx", flags: VMVX, has: ["vmvx-bytecode-fb"], lacks: ["vmvx.mmt4d"] },
  { name: "vmvx with microkernels", flags: [...VMVX, MICROKERNELS, "--iree-opt-data-tiling"], has: ["vmvx.mmt4d"] },
  { name: "inline-static", flags: INLINE_STATIC, has: ["hal_inline"], lacks: ["hal_loader"] },
  { name: "inline-dynamic", flags: [...CPU, INLINE_DYNAMIC], has: ["hal_loader"] },
  { name: "inline-dynamic over vmvx", flags: [...VMVX, INLINE_DYNAMIC], has: ["hal_loader", "vmvx-bytecode-fb"] },
  { name: "a system library", flags: [...CPU, "--iree-llvmcpu-link-embedded=false"], has: ["system-elf-x86_64"] },
  {
    name: "variants, of which the first is for another CPU",
    flags: [...ARM, backEnd("vmvx")],
    has: ["embedded-elf-arm_64", "vmvx-bytecode-fb"],
  },
  {
    name: "no zip wrapper and no debug information",
    flags: [
      ...CPU,
      "--iree-vm-emit-polyglot-zip=false",
      "--iree-vm-bytecode-module-strip-source-map",
      "--iree-vm-bytecode-module-strip-debug-ops",
      "--iree-llvmcpu-debug-symbols=false",
    ],
    lacks: ["PK\x03\x04", "product.mlir"],
  },
];

const EXPECTED = [-59, -65, -140, -155];
const left = (): Tensor => tensor(Float32Array.of(1, 2, 3, 4, 5, 6), [2, 3]);
const right = (): Tensor => tensor(Float32Array.of(7, 8, 9, 10, 11, 12), [3, 2]);

describe.each(OUTPUTS)("$name", ({ flags, has = [], lacks = [] }) => {
  it.each(["local-sync", "local-task"])("runs on %s, with call and callSync", async (device) => {
    const path = await compileFixture(SOURCE, flags);
    const content = readFileSync(path, "latin1");
    expect([...has, ...lacks].filter((text) => content.includes(text))).toEqual(has);
    using model = await load(path, { device });
    using a = left();
    using b = right();
    using awaited = (await model.call("main", [a, b])) as Tensor;
    using blocked = model.callSync("main", [a, b]) as Tensor;
    expect([[...(await awaited.read())], [...blocked.readSync()]]).toEqual([EXPECTED, EXPECTED]);
  });
});

it("an inline-dynamic module of release 3.1 runs", async () => {
  using model = await load(OLD_INLINE_PRODUCT.path);
  using a = left();
  using b = right();
  using result = (await model.call("main", [a, b])) as Tensor;
  expect([...(await result.read())]).toEqual(EXPECTED);
});

it("an inline program frees its buffers in a loop that never yields", async () => {
  using model = await load(await compileFixture(SOURCE, INLINE_STATIC));
  using a = left();
  using b = right();
  const objectsAfter = (calls: number): number => {
    for (let call = 0; call < calls; call++) (model.callSync("main", [a, b]) as Tensor).dispose();
    return memoryStatistics().liveObjects;
  };
  const settled = objectsAfter(2);
  expect(objectsAfter(200)).toBeLessThanOrEqual(settled);
});

it("an inline program checks its arguments", async () => {
  using model = await load(await compileFixture(SOURCE, [...CPU, INLINE_DYNAMIC]));
  using a = left();
  await expect(model.call("main", [a, a])).rejects.toThrow(/expected .*3x2xf32.* but got .*2x3xf32/);
});

describe("a module that cannot run here says what it needs, what rt has and what to do", () => {
  async function failureOf(path: string): Promise<string> {
    try {
      using model = await load(path);
      using a = left();
      using b = right();
      ((await model.call("main", [a, b])) as Tensor).dispose();
      return "it ran";
    } catch (error) {
      return String(error);
    }
  }

  it.each([[[]], [[INLINE_DYNAMIC]]])("for another architecture, with the flags %j", async (flags) => {
    const failure = await failureOf(await compileFixture(SOURCE, [...ARM, ...flags]));
    expect(failure).toMatch(/embedded-elf-arm_64[^]*embedded-elf-x86_64[^]*compile/);
  });

  // Only AMD's processors from before Zen 2 run these instructions.
  const runsFma4 = /\bfma4\b|^cpu family\s*: 23$/m.test(readFileSync("/proc/cpuinfo", "latin1"));

  it.skipIf(runsFma4)("for a CPU feature", async () => {
    const flags = [LOCAL, backEnd("llvm-cpu"), "--iree-llvmcpu-target-cpu=bdver1"];
    const failure = await failureOf(await compileFixture(SOURCE, flags));
    expect(failure).toMatch(/this x86_64 CPU has sse3.*target-cpu=host.*compiled for bdver1 with fma4/);
  });

  it("for a later version of hal", async () => {
    const text = `vm.module @later {
      vm.import private @hal.devices.count() -> i32 attributes {minimum_version = 8 : i32}
      vm.export @main
      vm.func @main() -> i32 {
        %count = vm.call @hal.devices.count() : () -> i32
        vm.return %count : i32
      }
    }`;
    const failure = await failureOf(await compileFixture({ text }, ["--compile-mode=vm"]));
    expect(failure).toMatch(/needs version 8 of the module "hal".* version 7.*upgrade/);
  });
});
