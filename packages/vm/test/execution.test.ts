import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test } from "vitest";
import type { FunctionSource, ModuleSource } from "./support/build.ts";
import { BLOCK, const64, imported, type Line, moved, ref, to } from "./support/encode.ts";
import { int, newBuffer, newList } from "./support/programs.ts";
import { contextOf, failureOf, hostModule, Probe, scratchPath } from "./support/run.ts";
import { compileSample } from "./support/sample.ts";
import { succeed } from "../../../test/support/run-process.ts";

afterEach(() => expect(Probe.live).toBe(0));

const RETURN: Line = ["return", []];

/** Each function calls the one before it twice: no loop and no recursion, but 2^60 calls. */
const CALL_TREE: FunctionSource[] = Array.from({ length: 60 }, (_, index) => {
  const call: Line = ["call", index - 1, [ref(0)], []];
  return {
    name: index === 59 ? "main" : undefined,
    signature: "r_v",
    code: index === 0 ? [RETURN] : [call, call, RETURN],
  };
});

const ENDLESS: Record<string, FunctionSource[]> = {
  "a loop": [{ name: "main", signature: "r_v", code: [["br", to(0)]] }],
  "a loop in a callee": [
    { name: "main", signature: "r_v", code: [["call", 1, [ref(0)], []], RETURN] },
    { signature: "r_v", code: [["br", to(1)], BLOCK, ["br_table", 0, to(1), [to(1)]]] },
  ],
  "a loop with two entries": [
    {
      name: "main",
      signature: "r_v",
      code: [["cond_br", 0, to(1), to(2)], BLOCK, ["br", to(2)], BLOCK, ["br", to(1)]],
    },
  ],
  "a loop of yields": [{ name: "main", signature: "r_v", code: [["yield", to(0)]] }],
  "a tree of calls": CALL_TREE,
};

describe.for(Object.keys(ENDLESS))("%s that never ends", (name) => {
  test("stops at its timeout", async () => {
    using context = contextOf({ functions: ENDLESS[name] });
    using probe = new Probe().toHandle();
    expect(failureOf(() => context.callSync("main", [probe], { timeout: 5 })).code).toBe("DEADLINE_EXCEEDED");
    await expect(context.call("main", [probe], { timeout: 5 })).rejects.toMatchObject({ code: "DEADLINE_EXCEEDED" });
  });

  test("lets a timer run, which aborts it", async () => {
    using context = contextOf({ functions: ENDLESS[name] });
    using probe = new Probe().toHandle();
    const controller = new AbortController();
    setTimeout(() => controller.abort(), 5);
    const call = context.call("main", [probe], { signal: controller.signal });
    await expect(call).rejects.toMatchObject({
      code: "CANCELLED",
      backtrace: expect.arrayContaining([expect.anything()]),
    });
    expect(failureOf(() => context.callSync("main", [probe], { signal: controller.signal })).code).toBe("CANCELLED");
  });
});

test("a chain of short calls lets the event loop turn", async () => {
  using context = contextOf({ functions: [{ name: "main", code: [RETURN] }] });
  let fired = false;
  setTimeout(() => (fired = true), 1);
  while (!fired) expect(await context.call("main")).toEqual([]);
});

describe("recursion", () => {
  const countdown = (slots: number): ModuleSource => ({
    functions: [
      {
        name: "main",
        signature: "ir_v",
        slots,
        code: [
          int(1, 1),
          ["sub.i32", 0, 1, 0],
          ["cond_br", 0, to(1), to(2)],
          BLOCK,
          ["call", 0, [0, ref(0)], []],
          RETURN,
          BLOCK,
          RETURN,
        ],
        refs: 1,
      },
    ],
  });

  test("goes 10,000 calls deep and little further, blocking or not", async () => {
    using context = contextOf(countdown(2));
    using probe = new Probe().toHandle();
    expect(context.callSync("main", [10_000, probe])).toEqual([]);
    expect(await context.call("main", [10_000, probe])).toEqual([]);
    const expected = { code: "RESOURCE_EXHAUSTED", message: expect.stringContaining("10000 recursive calls") };
    expect(failureOf(() => context.callSync("main", [10_500, probe]))).toMatchObject(expected);
    await expect(context.call("main", [10_500, probe])).rejects.toMatchObject(expected);
  });

  test("brings results back from any depth, past yields, and again in the same call", async () => {
    const recur: Line[] = [int(1, 1), ["sub.i32", 0, 1, 1], ["call", 1, [1], [1]], ["add.i32", 0, 1, 0]];
    const returnSum: Line = ["return", [0]];
    using context = contextOf({
      functions: [
        {
          name: "main",
          signature: "i_i",
          slots: 2,
          code: [["call", 1, [0], [1]], ["call", 1, [0], [0]], ["add.i32", 0, 1, 0], returnSum],
        },
        {
          signature: "i_i",
          slots: 2,
          code: [["cond_br", 0, to(1), to(2)], BLOCK, ...recur, returnSum, BLOCK, ["yield", to(3)], BLOCK, returnSum],
        },
      ],
    });
    for (const depth of [249, 250, 251, 502, 8000]) {
      expect(context.callSync("main", [depth])).toEqual([depth * (depth + 1)]);
      expect(await context.call("main", [depth])).toEqual([depth * (depth + 1)]);
    }
  });

  test("of large frames meets the limit before JavaScript's stack ends", () => {
    using context = contextOf(countdown(30_000));
    using probe = new Probe().toHandle();
    expect(context.callSync("main", [2, probe])).toEqual([]);
    expect(failureOf(() => context.callSync("main", [1000, probe])).message).toMatch(/many registers/);
  });
});

test.for([
  ["a buffer", [const64(2 ** 31 + 1, 0), ["buffer.alloc", 0, 2, ref(0)]]],
  ["a buffer of negative size", newBuffer(-1, ref(0))],
  ["a list", newList("i32", 2 ** 24 + 1, ref(0))],
  ["a resized list", [...newList("i32", 1, ref(0)), int(-1, 0), ["list.resize", ref(0), 0]]],
] as [string, Line[]][])("%s past the limit is RESOURCE_EXHAUSTED", ([, code]) => {
  using context = contextOf({ functions: [{ name: "main", code: [...code, RETURN] }] });
  expect(failureOf(() => context.callSync("main"))).toMatchObject({
    code: "RESOURCE_EXHAUSTED",
    message: expect.stringContaining("limit"),
  });
});

describe("references", () => {
  const MAKE = 0;
  const TAKE = 1;
  const make = (register: number): Line => ["call", imported(MAKE), [], [register]];
  const take = (register: number): Line => ["call", imported(TAKE), [register], []];

  /** How many probes are alive at each call of `take`. The host function fails at its `failAt`th call of either kind. */
  function liveCounts(code: Line[], rest: Partial<ModuleSource> = {}, failAt: number = Infinity): number[] {
    const counts: number[] = [];
    const step = (): void => {
      if (--failAt < 0) throw new Error("planned");
    };
    const host = hostModule(
      { name: "make", signature: "v_r", call: () => (step(), new Probe()) },
      { name: "take", signature: "r_v", call: () => (step(), counts.push(Probe.live)) },
    );
    const callee = {
      signature: "rr_rr",
      code: [take(moved(0)), make(ref(2)), take(ref(7)), ["return", [ref(1), moved(1)]] as const],
    };
    const imports = [["host.make", "v_r"] as const, ["host.take", "r_v"] as const];
    using context = contextOf(
      { imports, globalRefs: 1, functions: [{ name: "main", code: [...code, RETURN] }, callee], ...rest },
      [host],
    );
    context.callSync("main");
    return counts;
  }

  test("are released where the bytecode says", () => {
    const code: Line[] = [
      make(ref(0)),
      make(ref(1)),
      make(ref(2)),
      take(moved(0)),
      take(ref(1)),
      ["discard.refs", [ref(1)]],
    ];
    expect(liveCounts([...code, take(ref(7)), make(ref(2)), take(ref(7))])).toEqual([3, 2, 1, 1]);
  });

  test("do not move into an import in bytecode 15", () => {
    expect(liveCounts([make(ref(0)), take(moved(0)), take(ref(7))], { bytecode: [15, 0] })).toEqual([1, 1]);
  });

  test("balance wherever a call fails", () => {
    const code: Line[] = [
      make(ref(0)),
      make(ref(1)),
      ["global.store.ref", 0, "!test.probe", ref(0)],
      ...newList("!vm.opaque", 2, ref(3)),
      ["list.set.ref", ref(3), 0, ref(1)],
      ["call", 1, [moved(0), moved(0)], [ref(1), ref(2)]],
      ["select.ref", 0, "!test.probe", moved(1), moved(2), ref(1)],
      take(ref(1)),
      ["br", to(1, moved(1), ref(0), ref(0), ref(3))],
      BLOCK,
      take(moved(3)),
    ];
    for (let failAt = 0; failAt < 7; failAt++) {
      expect(() => liveCounts(code, {}, failAt)).toThrow("planned");
      expect(Probe.live).toBe(0);
    }
    expect(liveCounts(code)).toEqual([2, 3, 2, 1]);
  });
});

test("a function of thousands of blocks and constants runs", async () => {
  const count = 5000;
  const block = (index: number): Line[] => [
    ["const.ref.rodata", index, ref(0)],
    ["buffer.length", ref(0), 2],
    ["add.i64", 0, 2, 0],
    ["br", to(index + 1)],
    BLOCK,
  ];
  const rodata = Array.from({ length: count }, (_, index) => new Uint8Array(index % 3));
  const code = [...rodata.flatMap((_, index) => block(index)), ["return", [0]] as const];
  using context = contextOf({ rodata, functions: [{ name: "main", signature: "v_I", code }] });
  expect(await context.call("main")).toEqual([BigInt(count - 1)]);
});

test("text in a module never becomes code", () => {
  const text = '"`${process.exit(3)}\\\n*/';
  const code: Line[] = [["cast.any.ref", ref(0), `!${text}`, ref(0)], int(3, 0), ["fail", 0, text]];
  using context = contextOf({ name: text, functions: [{ name: text, code }] });
  expect(failureOf(() => context.callSync(text))).toMatchObject({ code: "INVALID_ARGUMENT", message: text });
});

test("the VM runs where Node forbids code generation from strings", async () => {
  const path = scratchPath("sample.vmfb");
  writeFileSync(path, await compileSample());
  const script = `const { Context, Module } = require(process.argv[1]);
    console.log(Context.createSync([Module.fromFile(process.argv[2])]).callSync("accumulate", [6]));`;
  const args = [
    "--disallow-code-generation-from-strings",
    "-e",
    script,
    join(import.meta.dirname, "../dist/index.cjs"),
    path,
  ];
  expect(await succeed([process.execPath, ...args], { env: { FORCE_COLOR: "0" } })).toBe("[ 34n ]");
});
