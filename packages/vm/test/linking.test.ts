import { describe, expect, test, vi } from "vitest";
import { Context, type HostModule, Module } from "../src/index.ts";
import type { VmContext } from "../src/internal.ts";
import { borrow } from "@rt/base/internal";
import { buildModule, type FunctionSource, type ModuleSource } from "./support/build.ts";
import { imported, type Line } from "./support/encode.ts";
import { contextOf, failureOf, hostModule } from "./support/run.ts";

const RETURN: Line = ["return", []];
const moduleOf = (source: ModuleSource): Module => Module.copy(buildModule(source));

const COUNTER: ModuleSource = {
  name: "counter",
  version: 2,
  globalBytes: 8,
  functions: [
    {
      name: "add",
      signature: "I_I",
      code: [
        ["global.load.i64", 0, 2],
        ["add.i64", 0, 2, 2],
        ["global.store.i64", 0, 2],
        ["return", [2]],
      ],
    },
  ],
};
const USER: ModuleSource = {
  name: "user",
  dependencies: [["counter", 2]],
  imports: [["counter.add", "I_I"]],
  functions: [
    {
      name: "add",
      signature: "I_I",
      code: [
        ["add.i64", 0, 0, 0],
        ["call", imported(0), [0], [0]],
        ["return", [0]],
      ],
    },
  ],
};

test("a module calls one before it, of another bytecode version, and each context has its own globals", () => {
  using counter = moduleOf({ ...COUNTER, bytecode: [15, 0] });
  using user = moduleOf(USER);
  using first = Context.createSync([counter, user]);
  using second = Context.createSync([counter, user]);
  expect(first.callSync("add", [2n ** 40n])).toEqual([2n ** 41n]);
  expect(first.callSync("counter.add", [1])).toEqual([2n ** 41n + 1n]);
  expect(second.callSync("user.add", [1])).toEqual([2n]);
  expect(user).toMatchObject({
    name: "user",
    bytecodeVersion: { major: 17, minor: 0 },
    exports: [{ name: "add", signature: "I_I", attributes: {} }],
    imports: [{ name: "counter.add", signature: "I_I", optional: false }],
    dependencies: [{ name: "counter", minimumVersion: 2, optional: false }],
  });
});

describe("what is missing is named, with what is there", () => {
  function refusalWith(...sources: ModuleSource[]): string {
    const modules = [...sources, USER].map(moduleOf);
    const { code, message } = failureOf(() => Context.createSync(modules));
    for (const module of modules) module.dispose();
    return `${code}; ${message}`;
  }
  const exporting = (entry: FunctionSource): ModuleSource => ({ ...COUNTER, functions: [entry] });

  test("a module", () => {
    expect(refusalWith({ ...COUNTER, name: "other" })).toMatch(/^NOT_FOUND.*needs the module "counter".*are: other/);
  });
  test("a version", () => {
    expect(refusalWith({ ...COUNTER, version: 1 })).toMatch(/^INCOMPATIBLE.*version 2 of.*is version 1; upgrade/);
  });
  test("a function", () => {
    expect(refusalWith(exporting({ name: "adds", code: [RETURN] }))).toMatch(
      /^NOT_FOUND.*counter.add\(i64\).*nearest it has: adds/,
    );
  });
  test("a signature", () => {
    expect(refusalWith(exporting({ name: "add", code: [RETURN] }))).toMatch(
      /^INCOMPATIBLE.*"I_I".*has it as \(\) -> \(\)/,
    );
  });
  test("an export", () => {
    using context = contextOf(COUNTER);
    expect(failureOf(() => context.callSync("ad")).message).toMatch(
      /"ad" \(did you mean "add"\?\); the functions are: add/,
    );
  });
});

test("an import binds by name and signature, and an optional one may stay unbound", () => {
  const host = hostModule(
    { name: "get", signature: "i_i", call: () => 1 },
    { name: "get", signature: "v_i", call: () => 2 },
  );
  const code: Line[] = [
    ["call", imported(0), [], [0]],
    ...[1, 2, 3].map((index): Line => ["import.resolved", imported(index), index]),
    ["return", [0, 1, 2, 3]],
  ];
  using context = contextOf(
    {
      dependencies: [["absent", 9, true]],
      imports: [
        ["host.get", "v_i"],
        ["host.get", "i_i", true],
        ["host.get", "I_i", true],
        ["absent.get", "v_i", true],
      ],
      functions: [{ name: "main", signature: "v_iiii", code }],
    },
    [host],
  );
  expect(context.callSync("main")).toEqual([2, 1, 0, 0]);
});

test("a context is stateful only if an ordinary export can reach a store to a global", () => {
  const store: FunctionSource = { code: [["global.store.i32", 0, 0], RETURN] };
  const isStateful = (...sources: ModuleSource[]): boolean => {
    const modules = sources.map(moduleOf);
    using context = Context.createSync(modules);
    for (const module of modules) module.dispose();
    return borrow<VmContext>(context, Context, "context").isStateful;
  };
  const storingIn = (name: string): ModuleSource => ({
    globalBytes: 4,
    functions: [store, { code: [["call", 0, [], []], RETURN] }, { name, code: [["call", 1, [], []], RETURN] }],
  });
  expect(isStateful(storingIn("main"))).toBe(true);
  expect(isStateful(storingIn("__init"))).toBe(false);
  expect(isStateful(COUNTER, USER)).toBe(true);
});

describe("the life of a context", () => {
  /** Its `__init` notes `id`, and its `__deinit` notes `-id`. */
  function noting(id: number): Module {
    const note = (value: number): Line[] => [["const.i32", value, 0], ["call", imported(0), [0], []], RETURN];
    const functions = [
      { name: "__init", code: note(id) },
      { name: "__deinit", code: note(-id) },
    ];
    return moduleOf({ name: `m${id}`, imports: [["log.note", "i_v"]], functions });
  }

  function logger(log: unknown[], failing?: number): HostModule<unknown[]> {
    const call = (state: unknown[], _frame: unknown, id: number): void => {
      if (id === failing) throw new Error(`no ${id}`);
      state.push(id);
    };
    const functions = [{ name: "note", signature: "i_v", call }];
    return {
      name: "log",
      version: 0,
      functions,
      createState: () => log,
      destroyState: (state) => void state.push("end"),
    };
  }

  test("runs each __init in order, and each __deinit in reverse", async () => {
    const log: unknown[] = [];
    using first = noting(1);
    using second = noting(2);
    const context = await Context.create([logger(log), first, second]);
    expect(log).toEqual([1, 2]);
    context.dispose();
    expect(log).toEqual([1, 2, -2, -1, "end"]);
    expect(failureOf(() => context.callSync("main")).code).toBe("FAILED_PRECONDITION");
  });

  test("undoes what was done when an __init fails", async () => {
    const log: unknown[] = [];
    using first = noting(1);
    using second = noting(2);
    await expect(Context.create([logger(log, 2), first, second])).rejects.toThrow("no 2");
    expect(log).toEqual([1, -1, "end"]);
  });

  test("warns of a __deinit that fails, and goes on", () => {
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    const log: unknown[] = [];
    using first = noting(1);
    using second = noting(2);
    Context.createSync([logger(log, -2), first, second]).dispose();
    expect(log).toEqual([1, 2, -1, "end"]);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/m2.__deinit failed.*no -2/), "RtWarning"]]);
    warn.mockRestore();
  });
});

test("what is not a module is refused", () => {
  const disposed = moduleOf(COUNTER);
  disposed.dispose();
  expect(failureOf(() => Context.createSync([disposed])).message).toMatch(/after dispose/);
  for (const wrong of [null, "model.vmfb", {}, { ...hostModule(), functions: [{ name: "f" }] }]) {
    expect(failureOf(() => Context.createSync([wrong as HostModule])).code).toBe("INVALID_ARGUMENT");
  }
});
