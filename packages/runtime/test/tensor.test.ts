import { inspect } from "node:util";
import { runInNewContext } from "node:vm";
import { Tensor, tensor } from "@rt/runtime";
import { expect, test } from "vitest";

test.each([
  [Float32Array.of(1.5, -2), "f32"],
  [Float64Array.of(1e300, -2), "f64"],
  [Int8Array.of(-128, 127), "i8"],
  [Uint8Array.of(0, 255), "ui8"],
  [Int16Array.of(-300, 2), "i16"],
  [Uint16Array.of(65535, 2), "ui16"],
  [Int32Array.of(-1, 2), "i32"],
  [Uint32Array.of(2 ** 32 - 1, 2), "ui32"],
  [BigInt64Array.of(-(2n ** 63n), 2n), "i64"],
  [BigUint64Array.of(2n ** 64n - 1n, 2n), "ui64"],
])("%o has the element type %s, and is read back as it was", async (data, dtype) => {
  using x = tensor(data);
  expect([x.dtype, x.shape, x.size]).toEqual([dtype, [2], 2]);
  expect(await x.read()).toEqual(data);
  expect(x.readSync()).toEqual(data);
});

test("a named element type takes values, bits or bytes", () => {
  expect(tensor([1, 2 ** 40], [2], "i64").readSync()).toEqual(BigInt64Array.of(1n, 2n ** 40n));
  expect(tensor([true, false], [2], "i1").readSync()).toEqual(Uint8Array.of(1, 0));
  expect(tensor([true, false]).dtype).toBe("i1");
  expect(tensor(Uint16Array.of(0x3f80), [], "bf16").readSync()).toEqual(Uint16Array.of(0x3f80));
  expect(tensor(Uint8Array.of(0, 0, 0x80, 0x3f), [1], "f32").readSync()).toEqual(Float32Array.of(1));
  expect(tensor(Uint16Array.of(0x3c00, 0), undefined, "complex<f16>").readSync()).toHaveLength(2);
  expect(tensor(Float32Array.of(1, 2), undefined, "complex<f32>").shape).toEqual([1]);
  expect(tensor(Uint8Array.of(0x21, 0x03), [3], "i4").readSync({ start: 2 })).toEqual(Uint8Array.of(3));
});

test("data and shape are copied, in and out", () => {
  const data = Float32Array.of(9, 1, 2, 3, 4).subarray(1);
  const shape = [2, 2];
  using x = tensor(data, shape);
  data.fill(0);
  shape[0] = 7;
  x.shape[1] = 7;
  x.readSync().fill(0);
  expect([x.shape, [...x.readSync()]]).toEqual([
    [2, 2],
    [1, 2, 3, 4],
  ]);
});

test("read takes a range of elements", async () => {
  using x = tensor(Int16Array.of(1, 2, 3, 4, 5, 6), [2, 3]);
  expect([...(await x.read({ start: 2, end: 5 }))]).toEqual([3, 4, 5]);
  expect([...x.readSync({ start: 6 })]).toEqual([]);
  await expect(x.read({ end: 7 })).rejects.toMatchObject({ code: "OUT_OF_RANGE" });
  expect(() => x.readSync({ start: -1 })).toThrow("start: expected a whole number from 0, but got -1");
  expect(() => x.readSync([2, 5])).toThrow("range: expected { start, end }, but got an array of 2");
  expect(() => x.readSync({ offset: 2, length: 3 })).toThrow('but got "offset"');
});

test.each([
  ["transferred", (memory) => structuredClone(memory, { transfer: [memory] })],
  ["shrunk", (memory) => memory.resize(4)],
])("an array whose memory was %s is refused, and not taken as empty", (_how, change) => {
  for (const View of [Float32Array, DataView]) {
    const memory = new ArrayBuffer(32, { maxByteLength: 32 });
    const view = new View(memory, 4, 4);
    change(memory);
    expect(() => tensor(view, undefined, "f32")).toThrow(/data: its ArrayBuffer was transferred, or resized/);
  }
  expect(tensor(new DataView(new ArrayBuffer(0)), undefined, "f32").shape).toEqual([0]);
});

test.runIf(process.env.RT_TEST_LARGE)("an array of over 2^32 bytes goes in and out whole", () => {
  const data = new Float64Array(2 ** 29 + 2);
  const marks = [0, 2 ** 27 - 1, 2 ** 27, 2 ** 29, 2 ** 29 + 1];
  for (const index of marks) data[index] = index + 1;
  using x = tensor(data);
  const back = x.readSync();
  expect([back.length, marks.map((index) => back[index] - 1)]).toEqual([data.length, marks]);
});

test("new Tensor() says what to call instead", () => {
  expect(() => new Tensor("float32", [1], [1])).toThrow(/Tensor objects are not made with new; .*tensor\(\)/);
});

test("arrays of another realm work", () => {
  using x = tensor(runInNewContext("Float32Array.of(1, 2)"), runInNewContext("[2, 1]"));
  expect([x.dtype, x.shape, [...x.readSync()]]).toEqual(["f32", [2, 1], [1, 2]]);
});

test.each([
  [[new Float32Array(5), [2, 3]], "2x3xf32: expected 6 elements (24 bytes), but got 5 (20 bytes)"],
  [[new Float32Array(2), [2], "i32"], "expected Int32Array or raw bytes, but got a Float32Array"],
  [[new Int32Array(2), [2], "f32"], "expected Float32Array or raw bytes, but got an Int32Array"],
  [[new Float32Array(2), [2], "float"], /expected one of i1, .*f32.*, but got "float"/],
  [[new Float32Array(2), [-2]], "a dimension: expected a whole number from 0, but got -2"],
  [[new Float32Array(1), Array(129).fill(1)], "at most 128 dimensions"],
  [[[[1, 2]], [1, 2]], "expected numbers, but got an array of 2"],
  [[[1.5], [1], "i32"], "but got 1.5"],
  [[[256], [1], "ui8"], "expected integers from 0 to 255, but got 256"],
  [[[1], [1], "bf16"], "expected its bits in a Uint16Array"],
  [["1 2"], 'expected a typed array or an array of numbers, but got "1 2"'],
])("tensor(...%j) is refused", (args, message) => {
  expect(() => tensor(...args)).toThrow(message);
});

test("console.log shows the type and the first elements", () => {
  const x = tensor(
    Int32Array.from({ length: 10 }, (_, index) => index),
    [2, 5],
  );
  expect(inspect(x)).toBe("Tensor 2x5xi32 [0, 1, 2, 3, 4, 5, 6, 7, ...]");
  x.dispose();
  expect(inspect(x)).toBe("Tensor (disposed)");
  expect(inspect(tensor(Uint16Array.of(0x3f80), [1], "bf16"))).toBe("Tensor 1xbf16 [0x3f80]");
});
