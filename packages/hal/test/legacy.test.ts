import type { CallFrame, HostFunction } from "@rt/vm/kit";
import { describe, expect, it } from "vitest";
import { newestFunctions } from "../src/module/index.ts";
import { withLegacyForms } from "../src/module/legacy.ts";

const frame: CallFrame = { blocking: true, deadline: Infinity, signal: undefined, scope: undefined };

/** The newest functions, each of which only says how it was called. */
const spies = newestFunctions.map((newest): HostFunction<void> => ({
  ...newest,
  call: (_state, _frame, ...args) => ({ name: newest.name, args }),
}));
const older = withLegacyForms(spies).slice(spies.length);

function callOlder(name: string, ...args: unknown[]): { name: string; args: unknown[] } {
  const found = older.find((form) => form.name === name);
  return found?.call(undefined, frame, ...(args as never[])) as { name: string; args: unknown[] };
}

/** One letter or variadic group for each argument. */
function parametersOf(signature: string): string[] {
  return signature.split("_")[0].match(/C\w+?D|\w/g) ?? [];
}

describe("the older forms of hal's functions", () => {
  const reshaped = older.filter(({ name }) => name !== "device.queue.execute");

  it.each(reshaped)("$name $signature passes its arguments on in order, each of the newest form's kind", (form) => {
    const sample = (kind: string, index: number): unknown =>
      kind === "r" ? { index } : kind.length === 1 ? 100 + index : [kind];
    const given = parametersOf(form.signature).map(sample);
    const newest = spies.find(({ name }) => name === form.name) as HostFunction<void>;
    const { args } = callOlder(form.name, ...given);
    const kindOf = (value: unknown): unknown =>
      Array.isArray(value) ? value[0] : typeof value === "number" ? "i" : "r";
    expect(args.map(kindOf)).toEqual(parametersOf(newest.signature).map((kind) => (kind === "I" ? "i" : kind)));
    expect(args.filter((value) => given.includes(value))).toEqual(given);
    expect(form.suspends).toBe(newest.suspends);
  });

  it("reads a 32-bit fill pattern without its sign", () => {
    expect(callOlder("command_buffer.fill_buffer", null, null, 0, 8, 0, -1, 8).args[5]).toBe(0xffffffff);
  });

  it("submits a list of no command buffers as a barrier, of one as itself, and refuses more", () => {
    const submit = (list: string[]): unknown => callOlder("device.queue.execute", "device", -1, "wait", "signal", list);
    expect(submit([])).toEqual({ name: "device.queue.barrier", args: ["device", -1, "wait", "signal", 0] });
    expect(submit(["a"])).toEqual({ name: "device.queue.execute", args: ["device", -1, "wait", "signal", "a", 0] });
    expect(() => submit(["a", "b"])).toThrow("at most one command buffer, but got 2");
  });
});
