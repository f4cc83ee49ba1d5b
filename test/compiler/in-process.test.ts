import { join } from "node:path";
import { Session } from "@rt/compiler-bridge";
import { load, tensor } from "@rt/runtime";
import { Module } from "@rt/vm";
import { beforeAll, expect, test } from "vitest";
import { ROOT, runProcess } from "../support/run-process.ts";
import { compilerPath, CPU_FLAGS } from "../support/toolchain.ts";
import { DOUBLE, MISSPELT } from "./programs.ts";

const FAREWELL = join(import.meta.dirname, "farewell.mlir");

async function evaluate(program: string): Promise<string> {
  const { status, output } = await runProcess([process.execPath, "-e", program], { cwd: ROOT });
  expect(status, output).toBe(0);
  return output;
}

beforeAll(() => compilerPath());

test("a session compiles in phases while the event loop turns", async () => {
  using session = await Session.create({ flags: CPU_FLAGS });
  expect(session.flags).toContain("--iree-llvmcpu-target-cpu=host");
  using source = await session.openSource({ text: DOUBLE });
  using invocation = session.createInvocation();
  await invocation.parse(source);
  await invocation.compile({ to: "flow" });
  using text = await invocation.outputIR();
  using textBytes = text.map();
  expect(Buffer.from(textBytes.view()).toString()).toContain("flow.dispatch");

  let turns = 0;
  const timer = setInterval(() => turns++, 1);
  await invocation.compile().finally(() => clearInterval(timer));
  expect(turns).toBeGreaterThan(1);
  using output = await invocation.outputModule();
  using bytes = output.map();
  using module = Module.wrap(bytes);
  expect(module.exports.map(({ name }) => name)).toContain("main");
});

test("each invocation gets its own diagnostics, with file, line and column", async () => {
  using session = await Session.create({
    flags: ["--iree-hal-target-device=nonsense", "--iree-input-demote-f64-to-f32=false"],
  });
  using good = await session.openSource({ text: DOUBLE });
  using bad = await session.openSource({ text: MISSPELT, name: "a b:c.mlir" });
  using first = session.createInvocation();
  using second = session.createInvocation();
  await first.parse(good);
  const diagnostics = [
    { severity: "error", file: "a b:c.mlir", line: 2, column: 3, message: expect.stringContaining("retrun") },
  ];
  await expect(second.parse(bad)).rejects.toMatchObject({ code: "INVALID_ARGUMENT", diagnostics });
  await expect(first.compile()).rejects.toThrow(/nonsense/);
  expect(second.diagnostics).toEqual(diagnostics);
});

test("steps out of order, and flags that would abort, are errors", async () => {
  await expect(Session.create({ flags: ["--iree-nonsense"] })).rejects.toThrow(/iree-nonsense[^]*Correct or remove it/);
  await expect(Session.create({ flags: ["--iree-llvmcpu-target-cpu=z80"] })).rejects.toThrow(/z80[^]*accepted CPUs/);
  using session = await Session.create();
  using other = await Session.create();
  using source = await session.openSource(FAREWELL);
  using stranger = other.createInvocation();
  await expect(stranger.parse(source)).rejects.toThrow(/another session/);

  using invocation = session.createInvocation();
  await expect(invocation.compile()).rejects.toThrow(/parsed nothing yet/);
  await expect(invocation.outputIR()).rejects.toThrow(/parsed nothing yet/);
  const parsing = invocation.parse(source);
  await expect(invocation.compile()).rejects.toThrow(/await that/);
  await parsing;
  await expect(invocation.parse(source)).rejects.toMatchObject({ code: "FAILED_PRECONDITION" });
  await expect(invocation.outputModule()).rejects.toThrow(/not compiled to the end/);
  await expect(invocation.compile({ to: "start" })).rejects.toThrow(/expected one of input/);
  session.dispose();
  expect(() => session.createInvocation()).toThrow(/after dispose/);
});

test("a step goes on when all is disposed, and a signal ends the wait for it", async () => {
  for (const aborted of [true, false]) {
    const session = await Session.create();
    const source = await session.openSource(FAREWELL);
    const invocation = session.createInvocation();
    await invocation.parse(source);
    const controller = new AbortController();
    const compiling = invocation.compile({ signal: controller.signal });
    await Promise.resolve();
    for (const resource of [session, source, invocation]) resource.dispose();
    if (aborted) controller.abort();
    expect(
      await compiling.then(
        () => "done",
        ({ code }) => code,
      ),
    ).toBe(aborted ? "CANCELLED" : "done");
  }
});

const COMPILE_FOREVER = `(async () => {
  const { Session } = require("@rt/compiler-bridge");
  for (;;) {
    const session = await Session.create({ flags: ${JSON.stringify(CPU_FLAGS)} });
    const invocation = session.createInvocation();
    await invocation.parse(await session.openSource({ text: ${JSON.stringify(DOUBLE)} }));
    setImmediate(midway);
    await invocation.compile();
  }
})()`;

test("workers can be terminated, and the process can exit, in the middle of compiling", async () => {
  const worker = `const midway = () => require("node:worker_threads").parentPort.postMessage(0); ${COMPILE_FOREVER}`;
  const program = `
    const { Worker } = require("node:worker_threads");
    const midway = () => { console.log("exiting"); process.exit(0); };
    const start = () => new Promise((resolve) => {
      const worker = new Worker(${JSON.stringify(worker)}, { eval: true }).once("message", () => resolve(worker.terminate()));
    });
    Promise.all([start(), start()]).then(() => ${COMPILE_FOREVER});`;
  expect(await evaluate(program)).toBe("exiting\n");
});

test("the compiler leaves the process's signal handlers alone, and is loaded only for use in process", async () => {
  const program = `
    const read = (name) => require("node:fs").readFileSync("/proc/self/" + name, "utf8");
    const state = () => [/SigCgt.*/.exec(read("status"))[0], /rt_compiler_bridge|libIREECompiler/.test(read("maps"))];
    require("@rt/compiler-bridge");
    const before = state();
    let rounds = 0;
    const midway = () => ++rounds === 2 && (console.log(JSON.stringify([before, state()])), process.exit(0));
    ${COMPILE_FOREVER}`;
  const [before, after] = JSON.parse(await evaluate(program));
  expect([before[1], after]).toEqual([false, [before[0], true]]);
});

test.for(["llvm-cpu", "vmvx"])("%s kernels outlive the output, the invocation and the session", async (backend) => {
  const session = await Session.create({ flags: CPU_FLAGS.map((flag) => flag.replace("=llvm-cpu", `=${backend}`)) });
  const source = await session.openSource({ text: DOUBLE.replaceAll("f64", "f32") });
  const invocation = session.createInvocation();
  await invocation.parse(source);
  await invocation.compile();
  const output = await invocation.outputModule();
  const loading = load(output);
  for (const resource of [output, invocation, source, session]) resource.dispose();
  using model = await loading;
  globalThis.gc?.();
  using x = tensor(new Float32Array([1, 2]));
  using y = await model.call("main", [x]);
  expect(await y.read()).toEqual(new Float32Array([2, 4]));
});
