// The two-dimensional functions of vmvx. Each loop switches on its operation: a callback would box every float.
import { RtError } from "@rt/base";
import type { HostFunction, I64, VmObject } from "@rt/vm/kit";
import { type Axis, type Elements, type ElementType, input, output, sizeOf, strideOf } from "./operands.ts";

type Strided = [buffer: VmObject | null, offset: I64, rowStride: I64, columnStride: I64];
type Shape = [rows: I64, columns: I64];

interface Matrix<Array extends Elements> {
  readonly elements: Array;
  readonly offset: number;
  readonly rowStride: number;
  readonly columnStride: number;
}

/** Checks the operands of one call, the last of which is its output. */
function matricesOf<Array extends Elements>(
  type: ElementType<Array>,
  args: readonly (I64 | VmObject | null)[],
): { rows: number; columns: number; matrices: Matrix<Array>[] } {
  const [rows, columns] = (args.slice(-2) as Shape).map(sizeOf);
  const matrices: Matrix<Array>[] = [];
  for (let at = 0; at < args.length - 2; at += 4) {
    const [buffer, start, ...strides] = args.slice(at, at + 4) as Strided;
    const [rowStride, columnStride] = strides.map(strideOf);
    const axes: Axis[] = [
      [rows, rowStride],
      [columns, columnStride],
    ];
    const isOutput = at === args.length - 6;
    const { elements, offset } = isOutput
      ? output(type, buffer, start, axes)
      : input("an input", type, buffer, start, axes);
    matrices.push({ elements, offset, rowStride, columnStride });
  }
  return { rows: columns === 0 ? 0 : rows, columns, matrices };
}

const FLOAT_BINARY = ["add.2d.f32", "sub.2d.f32", "mul.2d.f32", "div.2d.f32"] as const;
const INTEGER_BINARY = [
  "add.2d.i32",
  "sub.2d.i32",
  "mul.2d.i32",
  "divs.2d.i32",
  "divu.2d.i32",
  "and.2d.i32",
  "or.2d.i32",
  "xor.2d.i32",
  "shl.2d.i32",
  "shrs.2d.i32",
  "shru.2d.i32",
] as const;
const FLOAT_UNARY = ["ceil.2d.f32", "floor.2d.f32", "exp.2d.f32", "log.2d.f32", "rsqrt.2d.f32"] as const;
/** `abs` and `neg` work on the sign bit, so that a NaN keeps its payload. */
const BITWISE_UNARY = ["abs.2d.f32", "neg.2d.f32", "ctlz.2d.i32"] as const;

type Binary = (typeof FLOAT_BINARY | typeof INTEGER_BINARY)[number];
type Unary = (typeof FLOAT_UNARY | typeof BITWISE_UNARY)[number];

function divisor(value: number): number {
  if (value === 0) throw new RtError("INVALID_ARGUMENT", "integer division by zero");
  return value;
}

/** The store into the output rounds or wraps the result. */
function applyBinary(operation: Binary, a: number, b: number): number {
  switch (operation) {
    case "add.2d.f32":
    case "add.2d.i32":
      return a + b;
    case "sub.2d.f32":
    case "sub.2d.i32":
      return a - b;
    case "mul.2d.f32":
      return a * b;
    case "div.2d.f32":
      return a / b;
    case "mul.2d.i32":
      return Math.imul(a, b);
    case "divs.2d.i32":
      return a / divisor(b);
    case "divu.2d.i32":
      return (a >>> 0) / divisor(b >>> 0);
    case "and.2d.i32":
      return a & b;
    case "or.2d.i32":
      return a | b;
    case "xor.2d.i32":
      return a ^ b;
    case "shl.2d.i32":
      return a << b;
    case "shrs.2d.i32":
      return a >> b;
    case "shru.2d.i32":
      return a >>> b;
  }
}

function applyUnary(operation: Unary, value: number): number {
  switch (operation) {
    case "abs.2d.f32":
      return value & 0x7fffffff;
    case "neg.2d.f32":
      return value ^ 0x80000000;
    case "ctlz.2d.i32":
      return Math.clz32(value);
    case "ceil.2d.f32":
      return Math.ceil(value);
    case "floor.2d.f32":
      return Math.floor(value);
    case "exp.2d.f32":
      return Math.exp(value);
    case "log.2d.f32":
      return Math.log(value);
    case "rsqrt.2d.f32":
      return 1 / Math.fround(Math.sqrt(value));
  }
}

function indexOf(matrix: Matrix<Elements>, row: number, column: number): number {
  return matrix.offset + row * matrix.rowStride + column * matrix.columnStride;
}

function binary(name: Binary, type: ElementType<Float32Array | Int32Array>): HostFunction {
  const call = (_state: unknown, _frame: unknown, ...args: [...Strided, ...Strided, ...Strided, ...Shape]): void => {
    const { rows, columns, matrices } = matricesOf(type, args);
    const [left, right, target] = matrices;
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) {
        const a = left.elements[indexOf(left, row, column)];
        const b = right.elements[indexOf(right, row, column)];
        target.elements[indexOf(target, row, column)] = applyBinary(name, a, b);
      }
    }
  };
  return { name, signature: "rIIIrIIIrIIIII_v", call };
}

function unary(name: Unary, type: ElementType<Float32Array | Int32Array>): HostFunction {
  const call = (_state: unknown, _frame: unknown, ...args: [...Strided, ...Strided, ...Shape]): void => {
    const { rows, columns, matrices } = matricesOf(type, args);
    const [source, target] = matrices;
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) {
        target.elements[indexOf(target, row, column)] = applyUnary(name, source.elements[indexOf(source, row, column)]);
      }
    }
  };
  return { name, signature: "rIIIrIIIII_v", call };
}

function copy(type: ElementType): HostFunction {
  const call = (_state: unknown, _frame: unknown, ...args: [...Strided, ...Strided, ...Shape]): void => {
    const { rows, columns, matrices } = matricesOf(type, args);
    const [source, target] = matrices;
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) {
        target.elements[indexOf(target, row, column)] = source.elements[indexOf(source, row, column)];
      }
    }
  };
  return { name: `copy.2d.x${8 * type.BYTES_PER_ELEMENT}`, signature: "rIIIrIIIII_v", call };
}

function fill(
  _state: unknown,
  _frame: unknown,
  value: number,
  buffer: VmObject | null,
  offset: I64,
  rowStride: I64,
  ...shape: Shape
): void {
  const { rows, columns, matrices } = matricesOf(Int32Array, [buffer, offset, rowStride, 1, ...shape]);
  const [target] = matrices;
  for (let row = 0; row < rows; row++)
    target.elements.fill(value, indexOf(target, row, 0), indexOf(target, row, columns));
}

export const elementwiseFunctions: readonly HostFunction[] = [
  ...FLOAT_BINARY.map((name) => binary(name, Float32Array)),
  ...INTEGER_BINARY.map((name) => binary(name, Int32Array)),
  ...FLOAT_UNARY.map((name) => unary(name, Float32Array)),
  ...BITWISE_UNARY.map((name) => unary(name, Int32Array)),
  ...[Int8Array, Int16Array, Int32Array, BigInt64Array].map((type) => copy(type)),
  { name: "fill.2d.x32", signature: "irIIII_v", call: fill },
];
