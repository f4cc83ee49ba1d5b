import { memoryStatistics } from "@rt/base";
import { describe, expect, test, vi } from "vitest";
import { Rig } from "./fixtures/rig.cjs";
import { buildLibrary, runScript, thrownBy } from "./support.ts";

const kernels = await buildLibrary("kernels.c");
const afterFault = `
  const rig = new Rig(${JSON.stringify(kernels)}, 3);
  const fault = (kernel = "read_far") => { try { rig.run(kernel, [9], 8, 1); } catch (error) { return error.code; } };
  console.log(fault());`;

const IS_X64 = process.arch === "x64";
const FAULTS = [
  ["read_far", "OUT_OF_RANGE", /outside its buffers/],
  ["read_nowhere", "OUT_OF_RANGE", /outside its buffers, at (?!address 0x0;)/],
  ["write_null", "OUT_OF_RANGE", /at address 0x0;/],
  ["divide", "INVALID_ARGUMENT", /by zero/],
  ["overflow_stack", "RESOURCE_EXHAUSTED", /overflowed its stack/],
  ["trap", "ABORTED", /trap/],
  ["give_up", "ABORTED", /failure 7/],
  ["unknown_instruction", "INCOMPATIBLE", /CPU features that this machine lacks.* CPU has \w.*target-cpu=host/],
] as const;

describe.each([1, 4])("on %i threads", (threads) => {
  // Division by zero gives 0 on arm64.
  test.each(FAULTS.filter(([kernel]) => IS_X64 || kernel !== "divide"))(
    "%s fails with %s, and the device goes on",
    (kernel, code, reason) => {
      using rig = new Rig(kernels, threads);
      for (const workgroup of [0, 17, 63]) {
        const error = thrownBy(() => rig.run(kernel, [64], workgroup, 1));
        expect(error.code).toBe(code);
        expect(error.message).toContain(`kernel ${kernel}`);
        expect(error.message).toMatch(reason);
        expect(rig.run("count", [64], 1000, 64)).toEqual(Array(64).fill(1));
      }
    },
  );

  test("commands after a fault do not run, and nothing is left", async () => {
    const before = memoryStatistics().liveObjects;
    {
      using rig = new Rig(kernels, threads);
      using buffer = rig.buffer(8);
      using commands = rig.record(["count", [8], 0, buffer], ["trap", [8], 3, buffer], ["count", [8], 0, buffer]);
      for (let run = 0; run < 200; run++) expect(thrownBy(() => rig.finish(commands)).code).toBe("ABORTED");
      expect(rig.read(buffer)).toEqual(Array(8).fill(200));
    }
    await vi.waitFor(() => expect(memoryStatistics().liveObjects).toBeLessThanOrEqual(before), 10_000);
  });
});

test("a fault leaves JavaScript's denormals as they were", () => {
  using rig = new Rig(kernels, 1);
  thrownBy(() => rig.run("trap", [1], 0, 1));
  expect(Number("2e-308") / Number("4")).toBeGreaterThan(0);
});

test("a read past a large buffer meets a guard, and not its neighbour", () => {
  using rig = new Rig(kernels, 1);
  using buffer = rig.device.allocate(4 << 20);
  using _neighbour = rig.device.allocate(4 << 20);
  using commands = rig.record(["count", [(4 << 18) + (1 << 18) + 8192], 0, buffer]);
  expect(thrownBy(() => rig.finish(commands)).code).toBe("OUT_OF_RANGE");
});

describe("in a process that has caught a fault", () => {
  test("WebAssembly still traps, and JavaScript still overflows its stack", async () => {
    // (module (memory 1) (func (export "load") (param i32) (result i32) (i32.load (local.get 0))))
    const wasm = "0061736d0100000001060160017f017f030201000503010001070801046c6f616400000a0901070020002802000b";
    const ending = await runScript(`${afterFault}
      const { load } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from("${wasm}", "hex"))).exports;
      try { load(1 << 20); } catch (error) { console.log(error.name); }
      try { (function deeper() { deeper(); })(); } catch (error) { console.log(error.name); }
      console.log(fault());`);
    expect(ending).toMatchObject({ status: 0, stdout: "OUT_OF_RANGE\nRuntimeError\nRangeError\nOUT_OF_RANGE" });
  });

  test.each(["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"])("a %s from outside still ends it", async (signal) => {
    const ending = await runScript(
      `${afterFault} process.kill(process.pid, "${signal}"); setTimeout(() => {}, 60000);`,
    );
    expect(ending).toMatchObject({ status: signal, stdout: "OUT_OF_RANGE" });
  });

  test("other native code that faults still ends it", async () => {
    const library = await buildLibrary("foreign.c", "-DFAULT", "-lc");
    const ending = await runScript(`${afterFault} process.dlopen({ exports: {} }, ${JSON.stringify(library)});`);
    expect(ending).toMatchObject({ status: "SIGSEGV", stdout: "OUT_OF_RANGE" });
  });

  test.runIf(IS_X64)("a handler from before gets the signals that are not a kernel's", async () => {
    const ending = await runScript(`
      process.on("SIGFPE", () => { console.log("handled"); process.exit(); });
      ${afterFault}
      console.log(fault("divide"));
      setTimeout(() => process.kill(process.pid, "SIGFPE"));
      setTimeout(() => {}, 60000);`);
    expect(ending).toMatchObject({ status: 0, stdout: "OUT_OF_RANGE\nINVALID_ARGUMENT\nhandled" });
  });

  test("a handler from afterwards can pass a kernel's fault back", async () => {
    const library = await buildLibrary("foreign.c", "-lc");
    const ending = await runScript(`${afterFault}
      process.dlopen({ exports: {} }, ${JSON.stringify(library)});
      console.log(fault());`);
    expect(ending).toEqual({ status: 0, stdout: "OUT_OF_RANGE\nOUT_OF_RANGE", stderr: "passed on\n" });
  });

  // Sanitizers need terabytes of addresses.
  test.skipIf(process.env.RT_NATIVE_VARIANT)("all this works under ulimit -v", async () => {
    const script = `${afterFault} console.log(fault("overflow_stack"), rig.run("count", [3], 0, 1 << 20).slice(2, 4));`;
    const ending = await runScript(script, "ulimit -v 3000000");
    expect(ending).toMatchObject({ status: 0, stdout: "OUT_OF_RANGE\nRESOURCE_EXHAUSTED [ 1, 0 ]" });
  });
});
