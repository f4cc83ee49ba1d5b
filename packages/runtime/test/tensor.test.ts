import { inspect } from "node:util";
import { runInNewContext } from "node:vm";
import { openDevice, Tensor, tensor, zeros } from "@rt/runtime";
import { decodeFloat, encodeFloat, FLOAT_FORMATS } from "@rt/hal/internal";
import { describe, expect, test } from "vitest";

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
  [[[1], [1], "f8E5M2"], "expected its bits in a Uint8Array"],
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

test.for([undefined, "local-task"])("zeros are zeros in memory that was used before, on %s", async (uri) => {
  using device = uri && (await openDevice(uri));
  tensor(new Float32Array(100_003).fill(7), undefined, "f32", { device }).dispose();
  using x = zeros([100_003], undefined, { device });
  expect([x.dtype, x.shape, x.readSync().some(Boolean)]).toEqual(["f32", [100_003], false]);
  expect([zeros([3], "i4").byteLength, zeros([0, 5]).size, zeros([], "i64").readSync()[0]]).toEqual([2, 0, 0n]);
  expect(() => zeros([2 ** 40, 2 ** 40])).toThrow(/length/);
  expect(() => zeros([1.5])).toThrow(/a dimension/);
});

test("write and readInto copy a range", async () => {
  using x = zeros([2, 3], "i32");
  x.write([1, 2, 3, 4, 5, 6]);
  x.write(Int32Array.of(0, 8, 9).subarray(1), { start: 2 });
  x.write([7], { end: 1 });
  const target = new Int32Array(5).fill(-1);
  x.readIntoSync(target.subarray(1, 4), { start: 1 });
  expect([...target]).toEqual([-1, 2, 8, 9, -1]);
  expect([...(await x.readInto(new Int32Array(6)))]).toEqual([7, 2, 8, 9, 5, 6]);
});

test.each([
  [(x) => x.write([1, 2]), "expected an array of 6 elements (24 bytes), but got 2 (8 bytes)"],
  [(x) => x.write([1, 2], { start: 5 }), "up to 1 elements"],
  [(x) => x.write([1, 2], { start: 1, end: 2 }), "of 1 elements"],
  [(x) => x.write(new Uint8Array(3), { start: 1 }), "but got 0.75"],
  [(x) => x.write(new Float32Array(6)), "expected Int32Array"],
  [(x) => x.readIntoSync(new Float32Array(6)), "expected Int32Array"],
  [(x) => x.readIntoSync([]), "target: expected a typed array"],
  [(x) => x.slice(1, 3), "rows 1 to 3 are not in a tensor of 2"],
  [(x) => x.slice(-1), "start: expected a whole number"],
  [(x) => x.subarray(1), "row 1 starts at byte 12, but kernels need a multiple of 64; use slice()"],
  [() => zeros([]).slice(), "rank 0"],
  [() => zeros([4], "i4").write(Uint8Array.of(1), { end: 1 }), "end: expected a multiple of 2"],
])("%s is refused, and changes nothing", (misuse, message) => {
  using x = zeros([2, 3], "i32");
  expect(() => misuse(x)).toThrow(message);
  expect(x.readSync().some(Boolean)).toBe(false);
});

test("slice copies rows, and subarray shares them and keeps them alive", () => {
  const data = Float32Array.from({ length: 4 * 50_000 }, (_, index) => index);
  const x = tensor(data, [4, 50_000]);
  using copy = x.slice(1, 3);
  using view = x.subarray(1).subarray(1, 2);
  view.write([-1], { start: 0 });
  expect([copy.shape, view.shape, x.slice(4).shape]).toEqual([
    [2, 50_000],
    [1, 50_000],
    [0, 50_000],
  ]);
  expect(Buffer.from(copy.readSync().buffer).equals(Buffer.from(data.slice(50_000, 150_000).buffer))).toBe(true);
  expect([...x.readSync({ start: 99_999, end: 100_001 })]).toEqual([99_999, -1]);
  x.dispose();
  expect([...view.readSync({ end: 2 })]).toEqual([-1, 100_001]);
});

describe("16-bit floats", () => {
  const bitsOf = (x) => [...x.readIntoSync(new Uint16Array(x.size))];

  test("are rounded to the nearest, with ties to even", () => {
    const halves = [
      1,
      -0,
      1 + 2 ** -11,
      1 + 3 * 2 ** -11,
      1 + 2 ** -11 + 2 ** -40,
      65519,
      65520,
      2 ** -24,
      2 ** -25,
      -Infinity,
    ];
    expect(bitsOf(tensor(halves, undefined, "f16"))).toEqual([
      0x3c00, 0x8000, 0x3c00, 0x3c02, 0x3c01, 0x7bff, 0x7c00, 1, 0, 0xfc00,
    ]);
    const brains = Float32Array.of(1, 1 + 2 ** -8, 1 + 3 * 2 ** -8, -3.4e38, 2 ** -133);
    expect(bitsOf(tensor(brains, undefined, "bf16"))).toEqual([0x3f80, 0x3f80, 0x3f82, 0xff80, 1]);
    expect([...tensor([1, -2.5], [1], "complex<f16>").readIntoSync(new Float64Array(2))]).toEqual([1, -2.5]);
  });

  test.for(["f16", "bf16"])("numbers at and beside each tie of %s round as the tools round them", (dtype) => {
    const format = FLOAT_FORMATS[dtype];
    const numbers = [1e-300, 1e300, 5e-324, Number.MAX_VALUE];
    for (let bits = 0; Number.isFinite(decodeFloat(format, bits + 1)); bits++) {
      const tie = (decodeFloat(format, bits) + decodeFloat(format, bits + 1)) / 2;
      numbers.push(tie, -tie, tie * (1 + 2 ** -50), tie * (1 - 2 ** -50));
    }
    const bits = bitsOf(tensor(numbers, undefined, dtype));
    expect(numbers.filter((each, index) => bits[index] !== encodeFloat(format, each < 0, Math.abs(each)))).toEqual([]);
    expect(tensor([NaN], undefined, dtype).readIntoSync(new Float32Array(1))[0]).toBeNaN();
  });

  test.for(["f16", "bf16"])("every %s goes to a number and back", async (dtype) => {
    const patterns = Uint16Array.from({ length: 1 << 16 }, (_, bits) => bits);
    using x = tensor(patterns, undefined, dtype);
    const numbers = await x.readInto(new Float32Array(x.size));
    x.write(numbers);
    expect(bitsOf(x).filter((bits, index) => bits !== index && !Number.isNaN(numbers[index]))).toEqual([]);
    expect(x.readIntoSync(new Float32Array(x.size)).filter(Number.isNaN)).toHaveLength(dtype === "f16" ? 2046 : 254);
    expect(numbers[0x4248]).toBe(dtype === "f16" ? 3.140625 : 50);
  });
});

test("Tensor.of gives a Tensor over the same memory", () => {
  using flat = tensor(Int32Array.of(1, 2, 3, 4));
  using buffer = flat.buffer();
  using square = Tensor.of(buffer, [2, 2], "i32");
  buffer.write(Int32Array.of(9));
  expect([square.shape, [...square.readSync()]]).toEqual([
    [2, 2],
    [9, 2, 3, 4],
  ]);
});
