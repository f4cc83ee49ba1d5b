import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { peerTool } from "../../../test/support/toolchain.ts";
import { Module } from "../src/index.ts";
import { disassemble } from "../src/internal.ts";
import { OPERATIONS } from "../src/isa/table.ts";
import { const64, imported, type Line, ref, to } from "./support/encode.ts";
import { FORMULAS } from "./support/formulas.ts";
import { int, moduleAround, newBuffer, newList, PROGRAMS } from "./support/programs.ts";
import { constant, EDGES, record, RETURN_LOG } from "./support/recording.ts";
import { contextOf, failureOf, listOnPeer, onlyList, runPeerTool } from "./support/run.ts";

const [A, B] = [ref(0), ref(1)];
const YIELDING: Line[] = [int(5, 0), ["yield", to(1, 0, 1)], ["block"], ...record(1)];

// iree-run-module spins for ever on a yield.
test("each instruction but yield is in a program that runs on both VMs", () => {
  const tested = new Set([
    ...[RETURN_LOG, ...Object.values(PROGRAMS).flat()].map(([name]) => name),
    ...FORMULAS.map(({ name }) => name),
  ]);
  expect([...OPERATIONS.values()].map(({ name }) => name).filter((name) => !tested.has(name))).toEqual(["yield"]);
});

test("rt has each instruction that IREE's assembler has", async () => {
  const assembler = readFileSync(await peerTool("iree-as-module"), "latin1");
  const known = new Set([...OPERATIONS.values()].map(({ name }) => name));
  const mnemonics = Array.from(
    assembler.matchAll(/\0([a-z][a-z0-9_.]*\.[if](?:32|64)(?:\.\w+)?)(?=\0)/g),
    ([, name]) => name,
  );
  expect(mnemonics.length).toBeGreaterThan(150);
  expect(mnemonics.filter((name) => !name.startsWith("vm.") && !known.has(name))).toEqual([]);
});

test.for(Object.keys(PROGRAMS))("rt agrees with IREE's VM on %s", async (name) => {
  const module = moduleAround(PROGRAMS[name]);
  const expected = await listOnPeer(module);
  expect(expected.length).toBeGreaterThan(3);
  using context = contextOf(module);
  expect(onlyList(await context.call("main"))).toEqual(expected);
  using another = contextOf(module);
  expect(onlyList(another.callSync("main"))).toEqual(expected);
});

test("the disassembly of each instruction is IREE's", async () => {
  const formulas = FORMULAS.map(({ name, fields }): Line => [name, ...fields.map((_, index) => 2 * index), 6]);
  const constants = (["i32", "i64", "f32", "f64"] as const).flatMap((type) =>
    EDGES[type].map((bits) => constant(type, bits, 0)),
  );
  const { branches, calls, ...straight } = PROGRAMS;
  for (const code of [[...formulas, ...constants, ...Object.values(straight).flat(), ...branches], calls, YIELDING]) {
    // IREE cannot disassemble these two.
    const bytes = moduleAround(code.filter(([name]) => name !== "cast.ui64.f32" && name !== "switch.ref"));
    using module = Module.copy(bytes);
    const expected = await runPeerTool("iree-dump-module", bytes, "--output=disassembly", "--bytecode_offsets");
    const lines = disassemble(module, { offsets: true }).split("\n");
    // IREE calls a function by its ordinal where it has no debug information, even if it is exported.
    const differences = expected
      .replaceAll("@test:1", "@test.swap")
      .split("\n")
      .filter((line, index) => line !== lines[index]);
    expect(differences).toEqual([]);
  }
});

describe("a failure has the status code that it has on IREE's VM", () => {
  const FAILURES: Record<string, Line[]> = {
    "a load past the end": [...newBuffer(7, A), const64(1, 0), ["buffer.load.i32", A, 0, 0]],
    "a load at an index beyond 32 bits": [...newBuffer(8, A), const64(2 ** 32, 0), ["buffer.load.i8.u", A, 0, 0]],
    "a fill past the end": [...newBuffer(8, A), const64(3, 0), ["buffer.fill.i16", A, 0, 0, 0]],
    "a copy past the end": [...newBuffer(8, A), const64(5, 0), ["buffer.copy", A, 0, A, 0, 0]],
    "a store to a constant": [["const.ref.rodata", 0, A], const64(0, 0), ["buffer.store.i8", A, 0, 0]],
    "a null buffer": [["buffer.length", A, 0]],
    "a list for a buffer": [...newList("i32", 1, A), ["buffer.length", A, 0]],
    "a null list": [["list.size", A, 0]],
    "an index past a list": [...newList("i32", 1, A), ["list.get.i32", A, 24, 0]],
    "a negative index": [...newList("i32", 1, A), int(-1, 0), ["list.set.i32", A, 0, 0]],
    "a scalar from an empty element": [...newList("!vm.opaque", 1, A), int(0, 0), ["list.get.i32", A, 0, 0]],
    "a scalar into a list of references": [...newList("!vm.buffer", 1, A), int(0, 0), ["list.set.i32", A, 0, 0]],
    "a reference into a list of scalars": [...newList("i32", 1, A), int(0, 0), ["list.set.ref", A, 0, B]],
    "a list into a list of buffers": [
      ...newList("!vm.buffer", 1, A),
      ...newList("i32", 1, B),
      int(0, 0),
      ["list.set.ref", A, 0, B],
    ],
    "a cast to another type": [...newList("i32", 1, A), ["cast.any.ref", A, "!vm.buffer", B]],
    "a global past the end": [int(20, 0), ["global.load.indirect.i64", 0, 0]],
    "a global reference past the end": [int(2, 0), ["global.store.indirect.ref", 0, "!vm.buffer", A]],
    "a call of a missing optional import": [["call.variadic", imported(0), [0xffff, 0], [0], [0]]],
    "vm.fail": [int(10, 0), ["fail", 0, "given up"], ["block"]],
  };

  test.for(Object.keys(FAILURES))("%s", async (name) => {
    const module = moduleAround(FAILURES[name]);
    using context = contextOf(module);
    const { code } = failureOf(() => context.callSync("main"));
    await expect(listOnPeer(module)).rejects.toThrow(`${code};`);
  });
});

describe("on rt alone", () => {
  test("switch.i64 keeps all 64 bits, where IREE's keeps 32", () => {
    using context = contextOf(
      moduleAround([int(0, 0), const64(2n ** 40n + 1n, 2), ["switch.i64", 0, 4, [2], 4], ...record(4, "i64")]),
    );
    expect(onlyList(context.callSync("main"))).toEqual([2n ** 40n + 1n]);
  });

  test("yield is a branch, and lets the event loop turn", async () => {
    using context = contextOf(moduleAround(YIELDING));
    expect(onlyList(context.callSync("main"))).toEqual([5n]);
    let turned = false;
    setImmediate(() => (turned = true));
    const result = context.call("main");
    expect(onlyList(await result)).toEqual([5n]);
    expect(turned).toBe(true);
  });

  test("a negative offset does not wrap around", () => {
    using context = contextOf(moduleAround([...newBuffer(8, A), const64(-1, 0), ["buffer.load.i8.u", A, 0, 0]]));
    expect(failureOf(() => context.callSync("main")).code).toBe("OUT_OF_RANGE");
  });

  test("64-bit values pass through a call whole", () => {
    using context = contextOf({
      functions: [
        {
          name: "main",
          signature: "iIF_FIi",
          code: [
            ["call", 1, [0, 2, 4], [6, 8, 10]],
            ["return", [6, 8, 10]],
          ],
        },
        { signature: "iIF_FIi", code: [["return", [4, 2, 0]]] },
      ],
    });
    expect(context.callSync("main", [-3, 2n ** 62n + 1n, 0.1])).toEqual([0.1, 2n ** 62n + 1n, -3]);
  });
});
