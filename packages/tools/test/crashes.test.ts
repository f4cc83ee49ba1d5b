import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/files.ts";
import { compileFixture } from "../../../test/support/toolchain.ts";
import { execute, fixture, RT } from "./command.ts";

const file = scratchFolder();

/** Where core dumps are allowed, the command dies of the signal itself. */
const withoutCore = (...args: string[]): string[] => ["-c", 'ulimit -c 0; exec "$@"', "sh", RT, "run", ...args];

function cpuTicks(pid: number): number {
  return Number(readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ")[11]);
}

test.each([
  ["SIGSEGV", 139],
  ["SIGABRT", 134],
  ["SIGTERM", null],
] as const)("%s in a kernel that never ends names the kernel and the function", async (signal, exitCode) => {
  const child = spawn("sh", withoutCore(await fixture("functions"), "--function=spin", "--input=1xi64=1"));
  try {
    let stderr = "";
    child.stderr.on("data", (chunk) => (stderr += chunk));
    await once(child.stdout, "data");
    // By CPU time, which load on the machine does not stretch.
    const start = cpuTicks(child.pid as number);
    while (cpuTicks(child.pid as number) < start + 20) await sleep(20);
    child.kill(signal);
    expect(await once(child, "close")).toEqual([exitCode, exitCode === null ? signal : null]);
    expect(stderr).toContain(`fatal signal ${signal}`);
    expect(stderr).toContain(
      `sent by process ${process.pid}\n  while calling the function module.spin\n  in kernel spin_dispatch_0`,
    );
    expect(stderr).toMatch(/#\d+ rt::.*\(rt_\w+\.node\+/);
  } finally {
    child.kill("SIGKILL");
  }
});

test("a fault in native code gets a backtrace with names, of functions that are not exported too", async () => {
  const source = `
    namespace plugin { static void WriteTo(volatile int* place) { *place = 1; } }
    __attribute__((constructor)) static void Start() { plugin::WriteTo((int*)16); }`;
  execFileSync(process.env.CXX ?? "c++", [
    "-shared",
    "-fPIC",
    "-O0",
    file("plugin.cc", source),
    "-o",
    file("plugin.so"),
  ]);
  const { status, stderr } = execute(
    "sh",
    withoutCore(await fixture("functions"), `--executable_plugin=${file("plugin.so")}`),
  );
  expect(stderr).toContain(
    "fatal signal SIGSEGV (invalid memory access) at address 0x10\n  while opening local-task\n",
  );
  expect(stderr).toMatch(/#0 plugin::WriteTo\+0x\w+ \(plugin.so\+0x\w+\)\n +#1 Start\+/);
  expect(status).toBe(139);
});

test("a kernel's fault stays an error", async () => {
  const inputs = ["--function=look_up", "--input=4xf32", "--input=1xi64=1125899906842624"];
  const { status, stderr } = execute(RT, ["run", await fixture("functions"), ...inputs]);
  expect(stderr).toMatch(/^OUT_OF_RANGE; .*look_up_dispatch_0/);
  expect(status).toBe(1);
});

test("a wait that can never end says where it is, in an initializer too", async () => {
  const text = `util.initializer {
    %zero = arith.constant 0 : index
    %forever = arith.constant -1 : i32
    %device = hal.devices.get %zero : !hal.device
    %fence = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
    %status = hal.fence.await until([%fence]) timeout_millis(%forever) flags("None") : i32
    util.status.check_ok %status, "the wait failed"
    util.return
  }
  func.func @main() { return }`;
  const { status, stderr } = execute(RT, ["run", await compileFixture({ text })]);
  expect(stderr).toMatch(/this wait can never end.*\n.* hal.fence.await\n.* module.__init/);
  expect(status).toBe(1);
});
