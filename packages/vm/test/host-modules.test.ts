import { RtError } from "@rt/base";
import { afterEach, describe, expect, test } from "vitest";
import { type CallFrame, type Context, type HostFunction, Suspension } from "../src/index.ts";
import { imported, type Line, moved, ref } from "./support/encode.ts";
import { contextOf, failureOf, hostModule, Probe } from "./support/run.ts";

afterEach(() => expect(Probe.live).toBe(0));

/** A register for each letter of a signature's half. Each scalar starts at an even slot, so put 64-bit ones first. */
function registersOf(letters: string): number[] {
  let [slot, next] = [0, 0];
  return [...letters.replace("v", "")].map((letter) => {
    if (letter === "r") return moved(next++);
    slot += /[IF]/.test(letter) ? 2 : 1;
    return slot - (/[IF]/.test(letter) ? 2 : 1);
  });
}

/** Its `main` passes its arguments to `call`, and returns the results. */
function forwarding(signature: string, call: HostFunction<undefined>["call"], suspends?: boolean): Context {
  const [args, results] = signature.split("_").map(registersOf);
  const code: Line[] = [
    ["call", imported(0), args, results],
    ["return", results],
  ];
  const source = { imports: [["host.f", signature] as const], functions: [{ name: "main", signature, code }] };
  return contextOf(source, [hostModule({ name: "f", signature, call, suspends })]);
}

test("values of each type go to a host function and come back", () => {
  let seen: unknown[] = [];
  using context = forwarding("IIFif_IIFif", (_state, _frame, ...args) => (seen = args));
  const results = context.callSync("main", [2n ** 53n - 1n, 2n ** 64n - 2n ** 60n, -0.1, 0xffffffff, 0.1]);
  expect(seen).toEqual([2 ** 53 - 1, -(2n ** 60n), -0.1, -1, Math.fround(0.1)]);
  expect(results).toEqual([2n ** 53n - 1n, -(2n ** 60n), -0.1, -1, Math.fround(0.1)]);
});

test("a variadic group is one flat array, and the frame has the call's options", () => {
  let seen: unknown[] = [];
  const signature = "iCrIDCiD_v";
  const call: Line = ["call.variadic", imported(0), [0xffff, 2, 0], [2, ref(0), 0, ref(1), 0], []];
  using context = contextOf(
    {
      imports: [["host.f", signature]],
      functions: [{ name: "main", signature: "Iir_v", code: [call, ["return", []]] }],
    },
    [hostModule({ name: "f", signature, call: (_state, ...rest) => void (seen = rest) })],
  );
  const probe = new Probe();
  using handle = probe.toHandle();
  const { signal } = new AbortController();
  context.callSync("main", [-5, 6, handle], { signal, scope: "mine" });
  expect(seen).toEqual([{ blocking: true, deadline: Infinity, signal, scope: "mine" }, 6, [probe, -5, null, -5], []]);
});

test.for([
  ["i", [1.5, 2 ** 32, -(2 ** 31) - 1, 1n, "1", true, undefined, null, NaN]],
  ["I", [0.5, 2 ** 53, 2n ** 64n, -(2n ** 63n) - 1n, "1", undefined]],
  ["f", [1n, "1", undefined]],
  ["r", [0, undefined, {}]],
] as const)("a wrong value for %s is refused, as an argument and as a result", ([letter, values]) => {
  for (const value of values) {
    using context = forwarding(`${letter}_${letter}`, () => value);
    const asArgument = failureOf(() => context.callSync("main", [value as number]));
    expect(asArgument).toMatchObject({
      code: "INVALID_ARGUMENT",
      message: expect.stringMatching(/^argument 0.*expected/),
    });
    const asResult = failureOf(() => context.callSync("main", [letter === "r" ? null : 1]));
    expect(asResult.message).toMatch(/^the result of host.f: expected/);
  }
});

test("a wrong number of arguments is refused with the signature", () => {
  using context = forwarding("Ir_v", () => {});
  expect(failureOf(() => context.callSync("main", [1])).message).toBe(
    "main(i64, ref) -> () takes 2 arguments, but got 1",
  );
});

test("the references in a refused result are released", () => {
  for (const result of [() => [new Probe()], () => [new Probe(), "1"], () => new Probe()]) {
    using context = forwarding("v_ri", result);
    expect(failureOf(() => context.callSync("main")).message).toMatch(/of host.f: expected/);
  }
});

test("a result that has been released is refused", () => {
  const probe = new Probe();
  probe.release();
  using context = forwarding("v_r", () => probe);
  expect(failureOf(() => context.callSync("main")).message).toMatch(/expected a live reference/);
});

test("whatever a host function throws becomes an error with a backtrace, and the original is left alone", () => {
  const shared = new RtError("UNAVAILABLE", "gone");
  for (const [thrown, code] of [
    [shared, "UNAVAILABLE"],
    [new TypeError("oops"), "UNKNOWN"],
    ["text", "UNKNOWN"],
  ]) {
    using context = forwarding("r_v", () => {
      throw thrown;
    });
    using probe = new Probe().toHandle();
    expect(failureOf(() => context.callSync("main", [probe]))).toMatchObject({
      code,
      backtrace: [{ function: "host.f" }, { function: "test.main", offset: 1 }],
    });
  }
  expect(shared.backtrace).toEqual([]);
});

describe("a function that suspends", () => {
  function gated(): { context: Context; gates: { resolve(value: unknown): void; reject(error: unknown): void }[] } {
    const gates: ReturnType<typeof gated>["gates"] = [];
    const call = (_state: undefined, frame: CallFrame): unknown =>
      frame.blocking ? -1 : new Suspension(new Promise((resolve, reject) => gates.push({ resolve, reject })));
    return { context: forwarding("r_i", call, true), gates };
  }

  test("lets several calls be in flight, which keep the context and their arguments alive", async () => {
    const { context, gates } = gated();
    const probe = new Probe().toHandle();
    const calls = [0, 1, 2].map(() => context.call("main", [probe]));
    expect(context.callSync("main", [null])).toEqual([-1]);
    probe.dispose();
    context.dispose();
    gates[2].resolve(20);
    gates[0].resolve(0);
    expect(await Promise.all([calls[2], calls[0]])).toEqual([[20], [0]]);
    expect(Probe.live).toBe(1);
    gates[1].reject(new RtError("ABORTED", "late"));
    await expect(calls[1]).rejects.toMatchObject({ code: "ABORTED", backtrace: [{ function: "host.f" }, {}] });
  });

  test("has its late result checked", async () => {
    const { context, gates } = gated();
    const call = context.call("main", [null]);
    context.dispose();
    gates[0].resolve("1");
    await expect(call).rejects.toThrow(/the result of host.f: expected an i32/);
  });

  test("must say so, must not be async, and must not suspend a blocking call", async () => {
    const late = (): Suspension => new Suspension(Promise.resolve(new Probe()));
    using unmarked = forwarding("v_r", late);
    await expect(unmarked.call("main")).rejects.toThrow(/host.f returned a Suspension/);
    using asynchronous = forwarding("v_v", () => Promise.reject(new Error("unheard")), true);
    await expect(asynchronous.call("main")).rejects.toThrow(/host.f returned a Promise/);
    using blocking = forwarding("v_r", late, true);
    expect(failureOf(() => blocking.callSync("main")).code).toBe("FAILED_PRECONDITION");
    await Promise.resolve();
  });
});

test("a host function can call its own context, and dispose of it", () => {
  const context: Context = forwarding("i_i", (_state, _frame, depth: number) => {
    if (depth > 0) return (context.callSync("main", [depth - 1])[0] as number) + 1;
    context.dispose();
    return 100;
  });
  expect(context.callSync("main", [3])).toEqual([103]);
});

test("endless recursion through a host function is RESOURCE_EXHAUSTED", () => {
  using context: Context = forwarding("v_v", () => context.callSync("main"));
  const error = failureOf(() => context.callSync("main"));
  expect(error.code).toBe("RESOURCE_EXHAUSTED");
  expect(error.backtrace.length).toBeLessThanOrEqual(100);
});
