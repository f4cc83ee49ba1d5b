import { afterEach, describe, expect, test } from "vitest";
import { BufferRef, ListRef, type Ref, VmList } from "../src/index.ts";
import { const64, type Line, ref } from "./support/encode.ts";
import { contextOf, failureOf, Probe } from "./support/run.ts";

afterEach(() => expect(Probe.live).toBe(0));

describe("a buffer", () => {
  test("is shared with the program that gets it", () => {
    const code: Line[] = [const64(1, 2), ["buffer.store.i8", ref(0), 2, 0], ["return", [ref(0)]]];
    using context = contextOf({ functions: [{ name: "main", signature: "ri_r", code }] });
    using buffer = BufferRef.from("cat");
    using same = context.callSync("main", [buffer, "u".charCodeAt(0)])[0] as BufferRef;
    same.write("p", 2);
    expect([buffer.text(), same.typeName, same.byteLength]).toEqual(["cup", "vm.buffer", 3]);
  });

  test("that is a constant outlives its module, and is read-only", () => {
    const code: Line[] = [
      ["const.ref.rodata", 0, ref(0)],
      ["return", [ref(0)]],
    ];
    const context = contextOf({
      rodata: [Uint8Array.of(1, 2, 3)],
      functions: [{ name: "main", signature: "v_r", code }],
    });
    using constant = context.callSync("main")[0] as BufferRef;
    context.dispose();
    constant.read().fill(0);
    expect([constant.read(1), constant.mutable]).toEqual([Uint8Array.of(2, 3), false]);
    expect(failureOf(() => constant.write("x")).code).toBe("PERMISSION_DENIED");
  });

  test("checks its arguments", () => {
    using buffer = BufferRef.allocate(4);
    expect(failureOf(() => buffer.read(5)).code).toBe("OUT_OF_RANGE");
    expect(failureOf(() => buffer.write(new Int32Array(1), 1)).code).toBe("OUT_OF_RANGE");
    expect(failureOf(() => buffer.read(-1)).code).toBe("INVALID_ARGUMENT");
    expect(failureOf(() => BufferRef.from([1] as never)).code).toBe("INVALID_ARGUMENT");
    expect(failureOf(() => BufferRef.allocate(2 ** 40)).code).toBe("RESOURCE_EXHAUSTED");
  });
});

describe("a list", () => {
  test("without a type keeps the type of each element", () => {
    using probe = new Probe().toHandle();
    using list = ListRef.from([1, 2n, 0.1, null, 2 ** 31, probe]);
    list.push(0.1, "f32");
    using element = list.get(5) as Ref;
    expect(element.typeName).toBe("test.probe");
    list.set(5, 7);
    expect(list.toArray()).toEqual([1, 2n, 0.1, null, 2 ** 31, 7, Math.fround(0.1)]);
  });

  test("with a type takes only that, and is unchanged by a refusal", () => {
    using longs = ListRef.from([1, 2n ** 60n], "i64");
    expect(failureOf(() => longs.push(0.5)).message).toMatch(/expected an i64/);
    expect(failureOf(() => longs.push(null)).code).toBe("FAILED_PRECONDITION");
    expect(failureOf(() => longs.get(2)).code).toBe("OUT_OF_RANGE");
    longs.resize(3);
    expect(longs.toArray()).toEqual([1n, 2n ** 60n, 0n]);
    using probe = new Probe().toHandle();
    expect(failureOf(() => ListRef.from([probe], "vm.buffer")).message).toBe(
      "expected a vm.buffer, but got a test.probe",
    );
    expect(failureOf(() => ListRef.from([probe, "text" as never])).code).toBe("INVALID_ARGUMENT");
  });

  test("releases what it drops when it shrinks", () => {
    const probe = new Probe().toHandle();
    using list = ListRef.from([null, probe]);
    probe.dispose();
    expect(Probe.live).toBe(1);
    list.resize(1);
    expect(Probe.live).toBe(0);
  });

  test("cannot hold itself, at any depth", () => {
    using inner = ListRef.from();
    using middle = ListRef.from([inner, inner]);
    using outer = ListRef.from([middle, inner]);
    for (const list of [inner, middle, outer])
      expect(failureOf(() => inner.push(list)).message).toMatch(/cannot hold itself/);
    middle.resize(0);
    inner.push(middle);
    expect(inner.length).toBe(1);
  });

  test("can nest deeper than JavaScript's stack", () => {
    let nest: VmList | Probe = new Probe();
    for (let depth = 0; depth < 30_000; depth++) {
      const list = new VmList();
      list.push(nest);
      nest.release();
      nest = list;
    }
    expect(Probe.live).toBe(1);
    nest.release();
  });
});
