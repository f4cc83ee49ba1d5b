import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { memoryStatistics } from "@rt/base";
import { compile, type CompileOptions } from "@rt/compiler-bridge";
import { load, openDevice, tensor } from "@rt/runtime";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { compilerPath } from "../support/toolchain.ts";
import { rt, temporaryFolder } from "./command.ts";
import { DOUBLE, MISSPELT } from "./programs.ts";

const SINGLE = DOUBLE.replaceAll("f64", "f32");

/** Doubles on one device, and again on another. */
const ON_TWO_DEVICES = `func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %twice = arith.addf %x, %x : tensor<2xf32>
  %moved = flow.tensor.transfer %twice : tensor<2xf32> to #hal.device.promise<@device_1>
  %again = arith.addf %moved, %moved : tensor<2xf32>
  return %again : tensor<2xf32>
}`;

beforeAll(() => compilerPath());

describe("compile()", () => {
  test.for<CompileOptions>([{}, { inProcess: true }, { preset: "fast" }])(
    "keeps f64 exact with %j",
    async (options) => {
      const compiled = await compile({ text: DOUBLE }, options);
      using model = await load(compiled);
      compiled.dispose();
      using x = tensor(new Float64Array([0.1, 1e300]));
      using y = await model.call("main", [x]);
      expect([await y.read(), compiled.fallbacks]).toEqual([new Float64Array([0.2, 2e300]), []]);
    },
  );

  test.for<[CompileOptions["target"], string, number[]]>([
    ["vmvx", SINGLE, [2, 4]],
    [["cpu", "cpu"], ON_TWO_DEVICES, [4, 8]],
  ])("makes a module that runs for %j", async ([target, text, expected]) => {
    using compiled = await compile({ text }, { target });
    using model = await load(compiled, { device: [target].flat().map(() => "local-sync") });
    using x = tensor(new Float32Array([1, 2]));
    using y = await model.call("main", [x]);
    expect([...(await y.read())]).toEqual(expected);
  });

  test.for([
    ["cuda://0", "sm_90", ".target sm_80"],
    ["hip://0", "gfx942:sramecc+:xnack-", "-gfx942"],
  ])("follows the device %s (%s)", async ([uri, architecture, mark]) => {
    using compiled = await compile({ text: SINGLE }, { device: { info: { uri, architecture } } });
    expect(readFileSync(compiled.path).includes(mark)).toBe(true);
  });

  test.for([false, true])("gives the place of a syntax error (in process: %s)", async (inProcess) => {
    await expect(compile({ text: MISSPELT, name: "mine.mlir" }, { inProcess })).rejects.toMatchObject({
      name: "CompileError",
      code: "INVALID_ARGUMENT",
      message: expect.stringMatching(/mine.mlir:2:3: .*retrun[^]*Correct the program/),
      diagnostics: [{ severity: "error", file: "mine.mlir", line: 2, column: 3 }],
    });
  });

  test.for([[[]], [["--iree-opt-level=O1"]]])(
    "makes the same bytes of text from any cache, with %j",
    async ([flags]) => {
      vi.stubEnv("RT_IREE_COMPILER", await compilerPath());
      onTestFinished(() => void vi.unstubAllEnvs());
      const modules = [];
      for (const inProcess of [false, false, true]) {
        vi.stubEnv("RT_CACHE_DIR", temporaryFolder());
        using compiled = await compile({ text: SINGLE }, { inProcess, flags });
        modules.push(readFileSync(compiled.path, "latin1"));
      }
      expect(new Set(modules).size).toBe(1);
      expect(modules[0]).toContain(flags.length > 0 ? "<stdin>" : "model.mlir");
    },
  );

  test.for([1, 2])("finds the devices that iree-turbine names, given %d", async (count) => {
    const device = Array(count).fill("local-sync");
    const text = ON_TWO_DEVICES.replace("@device_1", "@__device_1");
    using compiled = await compile({ text }, { device, onWarning() {} });
    expect(compiled.fallbacks).toEqual(count === 2 ? [] : [expect.stringContaining("uses 2 devices")]);
    using model = await load(compiled, { device: ["local-sync", "local-sync"] });
    expect(compiled.flags.join()).toMatch(/__device_0=local\[0\].*__device_1=local\[1\]/);
    expect([...model.callSync("main", [tensor(new Float32Array([1, 2]))]).readSync()]).toEqual([4, 8]);
  });

  test("falls back to f32 where f64 does not compile, unless a flag forbids it", async () => {
    const text = DOUBLE.replace("arith.addf %x, %x", "math.cos %x");
    const onWarning = vi.fn();
    using compiled = await compile({ text }, { onWarning });
    expect(onWarning.mock.calls).toEqual([[expect.stringMatching(/fell back to f32.*cos/)]]);
    using model = await load(compiled);
    expect(model.callSync("main", [tensor(new Float32Array([1]))]).readSync()[0]).toBeCloseTo(Math.cos(1), 6);
    await expect(compile({ text }, { flags: ["--iree-input-demote-f64-to-f32=false"] })).rejects.toThrow(/cos/);
  });

  test.for([false, true])("writes a mutable torch tensor in place (in process: %s)", async (inProcess) => {
    using compiled = await compile(join(import.meta.dirname, "mutable-cache.mlir"), { inProcess });
    using device = await openDevice("local-sync");
    using model = await load(compiled, { device });
    const row = new Float32Array(64).fill(1);
    using cache = tensor(new Float32Array(512 * 2048), [512, 2048]);
    const before = memoryStatistics().liveBytes;
    using result = model.callSync("main", [tensor([3], [1], "i64"), tensor(row, [1, 64]), cache]);
    expect(memoryStatistics().liveBytes - before).toBeLessThan(cache.byteLength / 2);
    expect([result.readSync(), cache.readSync({ start: 192, end: 256 })]).toEqual([row, row]);
  });

  test("names the folder for temporary files where that is missing", async () => {
    vi.stubEnv("TMPDIR", join(temporaryFolder(), "absent"));
    onTestFinished(() => void vi.unstubAllEnvs());
    await expect(compile({ text: SINGLE }, { cache: false })).rejects.toThrow(/temporary file.*\/absent.*TMPDIR/);
  });

  test("names a bad flag, and the one that was meant", async () => {
    const compiling = compile({ text: DOUBLE }, { flags: ["--iree-opt-levl=O3"] });
    await expect(compiling).rejects.toThrow(/--iree-opt-levl[^]*Did you mean '--iree-opt-level=O3'[^]*--help/);
  });
});

describe("rt compile", () => {
  test("writes a module beside nothing else, and passes flags on", () => {
    const folder = temporaryFolder();
    writeFileSync(join(folder, "double.mlir"), SINGLE);
    const compiled = rt(folder, [
      "compile",
      "double.mlir",
      "--target=vmvx",
      "--iree-hal-dump-executable-sources-to=sources",
    ]);
    expect([compiled.status, readdirSync(folder)]).toEqual([0, ["double.mlir", "double.vmfb", "sources"]]);
    expect(rt(folder, ["run", "--module=double.vmfb", "--function=main", "--input=2xf32=1 2"]).stdout).toContain(
      "2xf32=2 4",
    );
  });

  test("shares its flags with rt run, and relative paths in them hold for text too", () => {
    const folder = temporaryFolder();
    writeFileSync(join(folder, "double.mlir"), `\ufeff${SINGLE}`);
    writeFileSync(join(folder, "flags"), "--iree-hal-dump-executable-sources-to=sources");
    const ran = rt(folder, ["run", "double.mlir", "--target=vmvx", "--flagfile=flags", "--input=2xf32=1 2"]);
    expect(ran.stdout).toContain("2xf32=2 4");
    expect(readFileSync(join(folder, "sources", readdirSync(join(folder, "sources"))[0]), "utf8")).toContain("vmvx");
    expect(rt(folder, ["run", "double.mlir", "--", "--absent"]).stderr).toContain("the compiler refused a flag");
    rt(folder, ["compile", "double.mlir", "--target=vmvx"]);
    expect(rt(folder, ["run", "double.vmfb", "--preset=fast"]).stderr).toContain("--preset has no effect");
  });

  test("keeps what was there when it fails", () => {
    const folder = temporaryFolder();
    const kept = join(folder, "kept.mlir");
    writeFileSync(kept, SINGLE);
    expect(rt(folder, ["compile", "-", "-o", kept], MISSPELT)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("<stdin>:2:3"),
    });
    expect(rt(folder, ["compile", "kept.mlir", "-o", kept]).stderr).toContain("it is the model itself");
    expect(rt(folder, ["compile", "kept.mlir", "-o", "absent/out.vmfb"]).stderr).toContain("its folder does not exist");
    expect([readFileSync(kept, "utf8"), existsSync(join(folder, "kept.vmfb"))]).toEqual([SINGLE, false]);
  });
});
