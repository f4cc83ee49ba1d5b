// The operations that every scalar type has. They move bits, and never look at them as a value.
import { type ScalarType, slotsOf } from "../format/signature.ts";
import { F32, F64 } from "./float.ts";
import { type Emitter, formula, type Operation, operation, type Scalar } from "./operation.ts";

interface Opcodes {
  /** The first of four: load, store, indirect load, indirect store. */
  readonly globals: number;
  /** The first of two: zero, and any value. */
  readonly constants: number;
  /** The first of two: get and set. */
  readonly lists: number;
  readonly select: number;
  readonly switch: number;
  readonly load: number;
  readonly store: number;
  readonly fill: number;
}

// prettier-ignore
const OPCODES: readonly (readonly [ScalarType, prefix: number, Opcodes])[] = [
  ["i32", 0, { globals: 0, constants: 0x0c, lists: 0x16, select: 0x1c, switch: 0x1f, load: 0x66, store: 0x6a, fill: 0x73 }],
  ["i64", 0, { globals: 4, constants: 0x0e, lists: 0x18, select: 0x1d, switch: 0x20, load: 0x67, store: 0x6b, fill: 0x74 }],
  ["f32", F32, { globals: 0, constants: 4, lists: 6, select: 8, switch: 9, load: 0x33, store: 0x34, fill: 0x35 }],
  ["f64", F64, { globals: 0, constants: 4, lists: 6, select: 8, switch: 9, load: 0x39, store: 0x3a, fill: 0x3b }],
];

const FAILS = { fails: true };

function halvesOf(type: ScalarType): readonly ("low" | "high")[] {
  return slotsOf(type) === 1 ? ["low"] : ["low", "high"];
}

/** `offset` is evaluated once, and before the DataView `view`, so it can check that there is one. */
function load(out: Emitter, type: ScalarType, view: string, offset: string | number): string[] {
  out.statement(`y=${offset}`);
  return halvesOf(type).map((_, half) => `${view}.getInt32(${half ? "y+4" : "y"},true)`);
}

function store(out: Emitter, type: ScalarType, view: string, offset: string | number, value: Scalar): void {
  out.statement(`y=${offset}`);
  halvesOf(type).forEach((name, half) => out.statement(`${view}.setInt32(${half ? "y+4" : "y"},${value[name]},true)`));
}

function globalOperations(type: ScalarType, code: number): Operation[] {
  const size = 4 * slotsOf(type);
  const checked = (out: Emitter, offset: Scalar): string => `globalOffset(${out.globalBytes()},${offset},${size})`;
  return [
    operation(code, `global.load.${type}`, `global${size} > ${type}`, {}, (out, offset: number) =>
      load(out, type, out.globalBytes(), offset),
    ),
    operation(
      code + 1,
      `global.store.${type}`,
      `global${size} ${type}`,
      { writesGlobal: true, syntax: "$1, $0" },
      (out, offset: number, value: Scalar) => store(out, type, out.globalBytes(), offset, value),
    ),
    operation(
      code + 2,
      `global.load.indirect.${type}`,
      `i32 > ${type}`,
      { fails: true, syntax: ".rwdata[$0]" },
      (out, offset: Scalar) => load(out, type, out.globalBytes(), checked(out, offset)),
    ),
    operation(
      code + 3,
      `global.store.indirect.${type}`,
      `i32 ${type}`,
      { fails: true, writesGlobal: true, syntax: "$1, .rwdata[$0]" },
      (out, offset: Scalar, value: Scalar) => store(out, type, out.globalBytes(), checked(out, offset), value),
    ),
  ];
}

/** Code that sets the variable `y` to one of `choices`, or else to `fallback`. */
export function pick(index: Scalar, fallback: string, choices: readonly string[]): string {
  const cases = choices.map((choice, position) => `case ${position}:y=${choice};break;`);
  return `switch(${index}){${cases.join("")}default:y=${fallback}}`;
}

function registerOperations(type: ScalarType, prefix: number, codes: Opcodes): Operation[] {
  const halves = halvesOf(type);
  const zeros = halves.map(() => 0);
  const constantLayout = `${halves.map(() => "word").join(" ")} > ${type}`;
  return [
    formula(prefix | codes.constants, `const.${type}.zero`, `> ${type}`, () => zeros),
    operation(prefix | (codes.constants + 1), `const.${type}`, constantLayout, {}, (_, ...bits: number[]) => bits),
    formula(
      prefix | codes.select,
      `select.${type}`,
      `i32 ${type} ${type} > ${type}`,
      (condition, a, b) => halves.map((half) => `${condition}!==0?${a[half]}:${b[half]}`),
      { syntax: "$0 ? $1 : $2" },
    ),
    operation(
      prefix | codes.switch,
      `switch.${type}`,
      `i32 ${type} choices > ${type}`,
      { syntax: "$0[$2] else $1" },
      (out, index: Scalar, fallback: Scalar, choices: Scalar[]) => {
        for (const half of halves) {
          if (half === "high") out.statement("x=y");
          const bits = choices.map((choice) => choice[half]);
          out.statement(pick(index, fallback[half], bits));
        }
        return halves.length === 1 ? ["y"] : ["x", "y"];
      },
    ),
  ];
}

function containerOperations(type: ScalarType, prefix: number, codes: Opcodes): Operation[] {
  const size = 4 * slotsOf(type);
  const bits = (value: Scalar): string => `${value.low},${size === 8 ? value.high : 0}`;
  return [
    operation(
      prefix | codes.lists,
      `list.get.${type}`,
      `object i32 > ${type}`,
      FAILS,
      (out, list: string, index: Scalar) => {
        out.statement(`asList(${list}).loadBits(${index},"${type}")`);
        return halvesOf(type).map((_, half) => `words[${half}]`);
      },
    ),
    operation(
      prefix | (codes.lists + 1),
      `list.set.${type}`,
      `object i32 ${type}`,
      FAILS,
      (out, list: string, index: Scalar, value: Scalar) =>
        out.statement(`asList(${list}).storeBits(${index},"${type}",${bits(value)})`),
    ),
    operation(
      prefix | codes.load,
      `buffer.load.${type}`,
      `object i64 > ${type}`,
      FAILS,
      (out, buffer: string, index: Scalar) =>
        load(out, type, `${buffer}.data`, `readOffset(${buffer},${index},${size})`),
    ),
    operation(
      prefix | codes.store,
      `buffer.store.${type}`,
      `object i64 ${type}`,
      { fails: true, syntax: "$2, $0, $1" },
      (out, buffer: string, index: Scalar, value: Scalar) =>
        store(out, type, `${buffer}.data`, `writeOffset(${buffer},${index},${size})`, value),
    ),
    operation(
      prefix | codes.fill,
      `buffer.fill.${type}`,
      `object i64 i64 ${type}`,
      { fails: true, slow: true },
      (out, buffer: string, index: Scalar, count: Scalar, value: Scalar) =>
        out.statement(`fillBuffer(${buffer},joinI64(${index}),joinI64(${count}),${size},${bits(value)})`),
    ),
  ];
}

export const SCALAR_OPERATIONS: readonly Operation[] = OPCODES.flatMap(([type, prefix, codes]) => [
  ...globalOperations(type, prefix | codes.globals),
  ...registerOperations(type, prefix, codes),
  ...containerOperations(type, prefix, codes),
]);
