import { type CallFrame, VmBuffer } from "@rt/vm/kit";
import { describe, expect, it } from "vitest";
import { vmvxModule } from "../src/vmvx/module.ts";

const frame: CallFrame = { blocking: true, deadline: Infinity, signal: undefined, scope: undefined };
const MIN = -(2 ** 31);

/** Calls a function with each typed array as a writable buffer. */
function call(name: string, ...args: unknown[]): unknown {
  const found = vmvxModule.functions.find((candidate) => candidate.name === name);
  if (found?.signature.indexOf("_") !== args.length) throw new Error(`${name} does not take ${args.length} arguments`);
  const wrapped = args.map((arg) =>
    ArrayBuffer.isView(arg) ? new VmBuffer(new Uint8Array(arg.buffer, arg.byteOffset, arg.byteLength), true) : arg,
  );
  return found.call(undefined, frame, ...(wrapped as never[]));
}

function applyToRow(name: string, ...inputs: number[][]): number[] {
  const type = name.endsWith("f32") ? Float32Array : Int32Array;
  const result = new type(inputs[0].length);
  call(name, ...[...inputs.map((row) => new type(row)), result].flatMap((row) => [row, 0, 0, 1]), 1, result.length);
  return [...result];
}

const count = (length: number, from: number = 1): number[] => Array.from({ length }, (_, index) => from + index);
const failure = (code: string, text: string): unknown =>
  expect.objectContaining({ code, message: expect.stringContaining(text) as unknown });

describe("elementwise functions", () => {
  it.each<[string, number[], number[], number[]]>([
    ["add.2d.f32", [1.5, 2 ** 24, Infinity], [2, 1, -Infinity], [3.5, 2 ** 24, NaN]],
    ["sub.2d.f32", [1.5, -0], [2, 0], [-0.5, -0]],
    ["mul.2d.f32", [1.5, 2 ** 100], [-2, 2 ** 100], [-3, Infinity]],
    ["div.2d.f32", [1, -1, 0], [3, 0, 0], [Math.fround(1 / 3), -Infinity, NaN]],
    ["add.2d.i32", [1, 2 ** 31 - 1], [2, 1], [3, MIN]],
    ["sub.2d.i32", [1, MIN], [2, 1], [-1, 2 ** 31 - 1]],
    ["mul.2d.i32", [-3, 2 ** 31 - 1], [5, 2 ** 31 - 1], [-15, 1]],
    ["divs.2d.i32", [-7, 7, MIN], [2, -2, -1], [-3, -3, MIN]],
    ["divu.2d.i32", [-1, 7, -2], [2, -2, 1], [2 ** 31 - 1, 0, -2]],
    ["and.2d.i32", [12, -1], [10, MIN], [8, MIN]],
    ["or.2d.i32", [12, 1], [10, MIN], [14, MIN + 1]],
    ["xor.2d.i32", [12, -1], [10, 1], [6, -2]],
    ["shl.2d.i32", [1, 3], [31, 1], [MIN, 6]],
    ["shrs.2d.i32", [MIN, 6], [31, 1], [-1, 3]],
    ["shru.2d.i32", [MIN, -1], [31, 0], [1, -1]],
  ])("%s", (name, left, right, expected) => expect(applyToRow(name, left, right)).toEqual(expected));

  it.each<[string, number[], number[]]>([
    ["abs.2d.f32", [-1.5, -0, 2, -Infinity], [1.5, 0, 2, Infinity]],
    ["neg.2d.f32", [-1.5, 0, NaN], [1.5, -0, NaN]],
    ["ceil.2d.f32", [1.25, -0.5], [2, -0]],
    ["floor.2d.f32", [1.75, -0.5], [1, -1]],
    ["exp.2d.f32", [0, 1, 89], [1, Math.fround(Math.E), Infinity]],
    ["log.2d.f32", [1, 2, 0, -1], [0, Math.fround(Math.LN2), -Infinity, NaN]],
    ["rsqrt.2d.f32", [4, 0, -1], [0.5, Infinity, NaN]],
    ["ctlz.2d.i32", [0, 1, -1], [32, 31, 0]],
  ])("%s", (name, values, expected) => expect(applyToRow(name, values)).toEqual(expected));

  it("follows each operand's offset and strides", () => {
    const result = new Int32Array(8);
    call("add.2d.i32", new Int32Array(count(7, 0)), 1, 1, 2, Int32Array.of(10, 20), 0, 1, 0, result, 1, 4, 1, 2, 3);
    expect([...result]).toEqual([0, 11, 13, 15, 0, 22, 24, 26]);
  });

  it.each([1, 2, 4, 8])("copies elements of %i bytes bit for bit", (width) => {
    const source = new Uint8Array(count(4 * width, 0xe0));
    const target = new Uint8Array(4 * width);
    call(`copy.2d.x${8 * width}`, source, 0, 2, 1, target, 0, 1, 2, 2, 2);
    expect([...target]).toEqual([0, 2, 1, 3].flatMap((at) => [...source.subarray(at * width, (at + 1) * width)]));
  });

  it("fills rows", () => {
    const target = new Int32Array(7);
    call("fill.2d.x32", -5, target, 1, 3, 2, 2);
    expect([...target]).toEqual([0, -5, -5, 0, -5, -5, 0]);
  });
});

describe("microkernels", () => {
  const [INNER, OUTER] = [0x100, 0x200];

  // A 3x3 matrix of 1 to 9, in 2x2 tiles.
  it.each<[number, number[]]>([
    [0, [1, 2, 4, 5, 3, -1, 6, -1, 7, 8, -1, -1, 9, -1, -1, -1]],
    [INNER, [1, 4, 2, 5, 3, 6, -1, -1, 7, -1, 8, -1, 9, -1, -1, -1]],
    [OUTER, [1, 2, 4, 5, 7, 8, -1, -1, 3, -1, 6, -1, 9, -1, -1, -1]],
    [INNER | OUTER, [1, 4, 2, 5, 7, -1, 8, -1, 3, 6, -1, -1, 9, -1, -1, -1]],
  ])("packs with padding and unpacks, with the transpositions %i", (flags, expected) => {
    for (const [code, type] of [
      [3, Int32Array],
      [2, Int8Array],
      [4, Int16Array],
    ] as const) {
      const [tiles, matrix] = [new type(16), new type(9)];
      call("pack", new type(count(9)), 0, 3, 1, tiles, 0, 8, 4, 3, 3, 2, 2, 2, 2, 2n ** 63n - 1n, flags | code);
      call("unpack", tiles, 0, 8, 4, matrix, 0, 3, 1, 2, 2, 2, 2, 3, 3, flags | code);
      expect([[...tiles], [...matrix]]).toEqual([expected, count(9)]);
    }
  });

  it.each([
    [1, Float32Array, Float32Array],
    [2, Int8Array, Int32Array],
  ])("multiplies matrices of element type %i through the tiles that it asks for", (code, inputType, resultType) => {
    const [m, n, k] = [11, 9, 6];
    const [left, right] = [count(m * k, -30), count(n * k, -20)];
    const [tileM, tileK] = call("query_tile_sizes.2d", m, k, 0x101) as number[];
    const [tileN] = call("query_tile_sizes.2d", n, k, 0x102) as number[];
    expect(call("query_tile_sizes.2d", m, n, 0x103)).toEqual([tileM, tileN]);
    const [tilesM, tilesN, tilesK] = [m / tileM, n / tileN, k / tileK].map(Math.ceil);
    const packed = (values: number[], rows: number, tiles: number, tile: number): unknown[] => {
      const stride = tilesK * tile * tileK;
      const target = new inputType(tiles * stride);
      call(
        "pack",
        new inputType(values),
        0,
        k,
        1,
        target,
        0,
        stride,
        tile * tileK,
        rows,
        k,
        tiles,
        tilesK,
        tile,
        tileK,
        0,
        code,
      );
      return [target, 0, stride];
    };
    const stride = tilesN * tileM * tileN;
    const tiles = new resultType(tilesM * stride).fill(99);
    const operands = [...packed(left, m, tilesM, tileM), ...packed(right, n, tilesN, tileN), tiles, 0, stride];
    for (const accumulate of [0, 0x100])
      call("mmt4d", ...operands, tilesM, tilesN, tilesK, tileM, tileN, tileK, code | accumulate);
    const result = new resultType(m * n);
    call("unpack", tiles, 0, stride, tileM * tileN, result, 0, n, 1, tilesM, tilesN, tileM, tileN, m, n, 3);
    const dot = (row: number, column: number): number =>
      count(k, 0).reduce((sum, at) => sum + left[row * k + at] * right[column * k + at], 0);
    expect([...result]).toEqual(count(m * n, 0).map((at) => 2 * dot(Math.floor(at / n), at % n)));
  });
});

describe("wrong arguments", () => {
  const four = (): Int32Array => new Int32Array(4);

  it.each<[string, unknown[], string, string]>([
    ["fill.2d.x32", [1, four(), 1, 2, 2, 2], "OUT_OF_RANGE", "from element 1 to 4, but its buffer has 4"],
    ["fill.2d.x32", [1, four(), 0, -1, 2, 1], "OUT_OF_RANGE", "from element -1"],
    ["fill.2d.x32", [1, four(), 2n ** 62n, 1, 1, 1], "OUT_OF_RANGE", "its buffer has 4"],
    ["fill.2d.x32", [1, four(), 0, 1, -1, 1], "INVALID_ARGUMENT", "expected a size"],
    ["fill.2d.x32", [1, null, 0, 1, 1, 1], "INVALID_ARGUMENT", "expected a vm.buffer, but got null"],
    ["fill.2d.x32", [1, new VmBuffer(new Uint8Array(4), false), 0, 1, 1, 1], "PERMISSION_DENIED", "read-only"],
    ["copy.2d.x64", [four(), 0, 0, 1, new Int32Array(6), 0, 0, 1, 1, 3], "OUT_OF_RANGE", "an input"],
    ["divs.2d.i32", [four(), 0, 0, 1, four(), 0, 0, 1, four(), 0, 0, 1, 1, 4], "INVALID_ARGUMENT", "division by zero"],
    ["mmt4d", [four(), 0, 4, four(), 0, 4, four(), 0, 4, 1, 1, 2, 2, 2, 2, 1], "OUT_OF_RANGE", "the left side"],
    ["mmt4d", [four(), 0, 4, four(), 0, 4, four(), 0, 4, 1, 1, 1, 2, 2, 2, 4], "UNIMPLEMENTED", "element type 4"],
    ["pack", [four(), 0, 2, 1, four(), 1, 4, 4, 2, 2, 1, 1, 2, 2, 0, 3], "OUT_OF_RANGE", "the output"],
    ["unpack", [four(), 0, 4, 4, four(), 0, 4, 1, 1, 1, 2, 2, 1, 4, 3], "INVALID_ARGUMENT", "cannot hold a 1x4 matrix"],
    ["query_tile_sizes.2d", [1, 1, 0x100], "INVALID_ARGUMENT", "role"],
  ])("%s refuses them (%#)", (name, args, code, text) => {
    expect(() => call(name, ...args)).toThrow(failure(code, text));
  });

  it("touches nothing where a size is 0", () => {
    const target = four();
    call("fill.2d.x32", 1, target, 100, 5, 2 ** 32, 0);
    expect([...target]).toEqual([0, 0, 0, 0]);
  });
});
