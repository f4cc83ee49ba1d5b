import { FLOAT_FORMATS } from "@rt/formats/elements";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { codecOf } from "../src/values/codec.ts";
import { compareValues } from "../src/values/compare.ts";
import { formatArray, formatValue } from "../src/values/format.ts";
import { parseValues } from "../src/values/parse-value.ts";
import { formatGeneral, formatScientific } from "../src/values/printf.ts";
import { type ArrayValue, dataOf, sizeOf } from "../src/values/value.ts";

const parse = (text: string, letter: string = "r"): ArrayValue =>
  parseValues([text], letter, "expected_output")[0] as ArrayValue;
const hexOf = (text: string): string => Buffer.from(parse(text).array.bytes).toString("hex");
const bitsOf = (text: string): string => Buffer.from(parse(text).array.bytes).reverse().toString("hex");
const compare = (expected: string, actual: string, absolute: number = 1e-4) =>
  compareValues(parse(expected), parse(actual), () => ({ absolute, relative: 1e-5 }));

describe("C's number formats", () => {
  test.each([
    [0, "0"],
    [-0, "-0"],
    [100000, "100000"],
    [999999.5, "1e+06"],
    [0.0001, "0.0001"],
    [0.00001234565, "1.23456e-05"],
    [1234565, "1.23456e+06"],
    [1234575, "1.23458e+06"],
    [100000.5, "100000"],
    [0.1953125, "0.195312"],
    [5e-324, "4.94066e-324"],
    [-Infinity, "-inf"],
  ])("%%g of %d is %s", (value, text) => expect(formatGeneral(value)).toBe(text));

  test("%e", () => expect(formatScientific(0.1, 16)).toBe("1.0000000000000001e-01"));
});

describe("floats are rounded once, to the nearest", () => {
  test.each([
    ["f16=1.00048828125", "3c00"],
    ["f16=1.00048828125000000000001", "3c01"],
    ["f16=1.00146484375", "3c02"],
    ["f16=1.00146484374999999999999", "3c01"],
    ["f16=65519.999", "7bff"],
    ["f16=65520", "7c00"],
    ["f16=2.98023223876953125e-8", "0000"],
    ["f16=2.9803e-8", "0001"],
    ["f16=-0", "8000"],
    ["bf16=3.4e38", "7f80"],
    ["bf16=1.01171875", "3f82"],
    ["f32=16777217", "4b800000"],
    ["f32=16777217.0000000000001", "4b800001"],
    ["f32=0x1.8p1", "40400000"],
    ["f32=1e-45", "00000001"],
    ["f32=-nan", "ffc00000"],
    ["f8E4M3FN=464", "7e"],
    ["f8E4M3FN=465", "7f"],
    ["f8E5M2=-inf", "fc"],
    ["f8E4M3FNUZ=240", "7f"],
    ["f8E4M3FNUZ=-0", "00"],
    ["f8E5M2FNUZ=inf", "80"],
    ["f8E8M0FNU=0.25", "7d"],
  ])("%s", (text, bits) => expect(bitsOf(text)).toBe(bits));

  test("f32 agrees with Math.fround", () => {
    fc.assert(
      fc.property(fc.double({ min: -1e39, max: 1e39, noNaN: true }), (value) => {
        const { array } = parse(`f32=${value.toExponential(100)}`);
        expect(dataOf(array).getFloat32(0, true)).toBe(value === 0 ? 0 : Math.fround(value));
      }),
      { seed: 1 },
    );
  });

  test.each(Object.keys(FLOAT_FORMATS).filter((dtype) => dtype !== "f32"))(
    "every %s prints and reads back",
    (dtype) => {
      const codec = codecOf(dtype);
      const [original, copy] = [new DataView(new ArrayBuffer(2)), new DataView(new ArrayBuffer(2))];
      const changed: string[] = [];
      for (let bits = 0; bits < 256 ** sizeOf({ dtype, shape: [] }); bits++) {
        original.setUint16(0, bits, true);
        const text = codec.format(original, 0);
        codec.parse(text, copy, 0);
        if (text.endsWith("NAN") ? codec.format(copy, 0) !== text : copy.getUint16(0, true) !== bits)
          changed.push(text);
      }
      expect(changed).toEqual([]);
    },
  );
});

describe("tensors", () => {
  test.each([
    ["2x2xi8=[[1 2][3,-1]]", "010203ff"],
    ["3xi16=0x10 010 1.0", "100008000100"],
    ["3xui8=7", "070707"],
    ["2xi8", "0000"],
    ["0x3xf32=", ""],
    ["4xi1=1 00 true 01", "01000101"],
    ["3xi4=1 -1 7", "f107"],
    ["4xi4=F1 07", "f107"],
    ["12xi4=3", "333333333333"],
    ["4xui2=0 1 2 3", "e4"],
    ["i64=-9223372036854775808", "0000000000000080"],
    ["2xcf64=1-2j 0000803F00000000", "0000803f000000c00000803f00000000"],
    ["cf32=1-2j", "003c00c0"],
    ["complex<f32>=2j", "0000000000000040"],
    ["2x*16=ABCD", "abcdabcd"],
    ['"f32=+1"', "0000803f"],
    ["result[0]: hal.buffer_view\n1xi8=5", "05"],
  ])("%s", (text, hex) => expect(hexOf(text)).toBe(hex));

  test.each([
    ["3xi32=1 2", /expected 3 elements for 3xi32, or one to repeat, but got 2/],
    ["2xi32=1 2.5", /element 1: expected a whole number .* but got "2.5"/],
    ["ui8=256", /from 0 to 255/],
    ["f32=1.5x", /expected a number/],
    ["2xfloat32=1", /did you mean f32/],
    ["?x2xf32=1", /"\?" in "\?x2xf32" is not a size/],
    ["99999x99999x99999xf32=1", /takes \d+ bytes/],
    ["7", /expected a tensor such as/],
  ])("%s is refused", (text, message) => expect(() => parse(text)).toThrow(message));

  test("whatever prints reads back as the same text", () => {
    const dtypes = [
      "i1",
      "i2",
      "ui4",
      "i4",
      "i8",
      "ui16",
      "si32",
      "ui64",
      "i64",
      "f16",
      "f32",
      "f64",
      "complex<f64>",
      "*16",
    ];
    const shapes = fc.array(fc.nat(3), { maxLength: 3 });
    fc.assert(
      fc.property(
        fc.constantFrom(...dtypes),
        shapes,
        fc.uint8Array({ minLength: 432, maxLength: 432 }),
        (dtype, shape, noise) => {
          const text = formatArray({ dtype, shape, bytes: noise.slice(0, sizeOf({ dtype, shape })) });
          expect(formatArray(parse(text).array)).toBe(text);
        },
      ),
      { seed: 1, numRuns: 500 },
    );
  });

  test("a tensor that was cut short checks the elements that it has, and is no input", () => {
    const text = formatArray(parse("2x2xi8=1 2 3 4").array, 1);
    expect(text).toBe("2x2xi8=[1...][...]");
    expect(compare(text, "2x2xi8=1 9 9 9")).toBeUndefined();
    expect(compare(text, "2x2xi8=2 2 3 4")).toBeDefined();
    expect(() => parseValues([text], "r", "input")).toThrow(/--output_max_element_count/);
  });
});

test.each([
  ["i", "-7", "i32=-7"],
  ["I", "9007199254740993", "i64=9007199254740993"],
  ["f", "+1e10", "f32=1e+10"],
  ["F", "-inf", "f64=-inf"],
])("the number %s %s prints as %s, which reads back", (letter, text, printed) => {
  expect(formatValue(parse(text, letter), 0)).toBe(printed);
  expect(parse(printed, letter)).toEqual(parse(text, letter));
});

describe("comparison", () => {
  test.each([
    ["3xf32=1 nan inf", "3xf32=1.0001 -nan inf"],
    ["f32=1e6", "f32=1000010"],
    ["2xsi32=1 -1", "2xi32=1 -1"],
    ["ui8=255", "i8=-1"],
    ["*16=803F", "bf16=1"],
    ["(ignored)", "f32=1"],
  ])("%s matches %s", (expected, actual) => expect(compare(expected, actual)).toBeUndefined());

  test.each([
    ["f32=1", "f32=1.0002"],
    ["f32=inf", "f32=3e38"],
    ["f32=1", "f32=nan"],
    ["i64=9007199254740992", "i64=9007199254740993"],
    ["si8=1", "ui8=1"],
    ["i1=1", "i8=1"],
    ["f16=0", "bf16=0"],
    ["1x2xf32=0", "2xf32=0"],
  ])("%s does not match %s", (expected, actual) => expect(compare(expected, actual)).toBeDefined());

  test("without a tolerance, the zeros differ", () => {
    expect(compareValues(parse("f32=0"), parse("f32=-0"), () => undefined)).toBeDefined();
  });

  test("a mismatch has its count, and its worst element", () => {
    const difference = compare("2x3xf32=1 2 3 4 5 6", "2x3xf32=1 2.5 3 4 9 5");
    expect(difference?.report).toContain("element at index 1 (2.5) does not match the expected (2)");
    expect(difference?.detail).toBe(
      "3 of 6 elements differ; the worst is at index 4 [1, 1]: expected 5, but got 9, off by 4",
    );
  });
});

describe("brackets", () => {
  test.each([
    "2x3xi8=[1 2 3][4 5 6]",
    "2x3xi8=[1,2,3,4,5,6]",
    "2x1x3xi8=[[[1 2 3]],[[4 5 6]]]",
    "6x1xi8=[1][2][3][4][5][6]",
  ])("may follow the shape, as in %s", (text) => expect(hexOf(text)).toBe("010203040506"));

  test.each([
    ["3x2xi8=[1 2 3][4 5 6]", /3x2xi8: a pair holds 3 elements from element 0, but a row has 2/],
    ["2x2xi8=[[1][2 3 4]]", /holds 1 element/],
    ["2x2xi8=1 [2 3] 4", /from element 1/],
    ["3x2xi8=[1 2 3][4...]", /holds 3/],
    ["2x2xi8=[[1 2][3 4]", /not closed/],
    ["2x2xi8=1 2][3 4]", /closes nothing/],
  ])("must not contradict it, as in %s", (text, message) => expect(() => parse(text)).toThrow(message));
});
