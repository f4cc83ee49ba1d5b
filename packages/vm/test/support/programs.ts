// Programs for the instructions that are more than arithmetic. Each records what it sees.
import type { ScalarType } from "../../src/index.ts";
import { buildModule } from "./build.ts";
import { BLOCK, const64, imported, type Line, moved, ref, to } from "./encode.ts";
import { constant, EDGES, record, RETURN_LOG, START_LOG } from "./recording.ts";

const TYPES: readonly ScalarType[] = ["i32", "i64", "f32", "f64"];
const [A, B, C] = [ref(0), ref(1), ref(2)];
const RODATA = Uint8Array.from({ length: 40 }, (_, index) => index * 37 + 120);

export const int = (value: number, register: number): Line => ["const.i32", value, register];
const isSet = (register: number): Line[] => [["cmp.nz.ref", register, 20], ...record(20)];
const isSame = (a: number, b: number): Line[] => [
  ["cmp.eq.ref", a, b, 20],
  ["cmp.ne.ref", a, b, 21],
  ...record(20, "i64"),
];
const forEdges = (write: (type: ScalarType, bits: bigint) => Line[]): Line[] =>
  TYPES.flatMap((type) => EDGES[type].slice(-6).flatMap((bits) => write(type, bits)));

export const newBuffer = (length: number, register: number): Line[] => [
  const64(length, 22),
  int(16, 24),
  ["buffer.alloc", 22, 24, register],
];
export const newList = (type: string, length: number, register: number): Line[] => [
  int(length, 24),
  ["list.alloc", type, 24, register],
  ["list.reserve", register, 24],
  ["list.resize", register, 24],
];
const recordBytes = (buffer: number): Line[] =>
  [0, 1, 2, 3, 4].flatMap((index): Line[] => [
    const64(index, 22),
    ["buffer.load.i64", buffer, 22, 22],
    ...record(22, "i64"),
  ]);

const scalarGlobals = forEdges((type, bits) => [
  constant(type, bits, 0),
  [`global.store.${type}`, 8, 0],
  int(8, 4),
  [`global.load.indirect.${type}`, 4, 2],
  ...record(2, type),
  int(16, 4),
  [`global.store.indirect.${type}`, 4, 2],
  [`global.load.${type}`, 16, 6],
  ...record(6, type),
]);

const refGlobals: Line[] = [
  ["global.load.ref", 1, "!vm.buffer", A],
  ...isSet(A),
  ["const.ref.rodata", 0, A],
  ["global.store.ref", 1, "!vm.buffer", A],
  int(1, 0),
  ["global.load.indirect.ref", 0, "!vm.buffer", B],
  ...isSame(A, B),
  int(0, 0),
  ["global.store.indirect.ref", 0, "!vm.buffer", moved(1)],
  ...isSet(B),
  ["global.load.ref", 0, "!vm.buffer", B],
  ...isSame(A, B),
];

const references: Line[] = [
  ...newBuffer(1, A),
  ["assign.ref", A, B],
  ...isSame(A, B),
  ["assign.ref", moved(1), C],
  ...isSet(B),
  ["cast.any.ref", moved(2), "!vm.buffer", C],
  ...isSame(A, C),
  ["print", "shown", [0, moved(2)]],
  ["trace", "traced", [A]],
  ...isSet(C),
  ...newBuffer(1, B),
  ...[-1, 0, 1, 2].flatMap((index): Line[] => [
    int(index, 0),
    ["select.ref", 0, "!vm.buffer", A, B, C],
    ...isSame(C, A),
    ["const.ref.zero", ref(3)],
    ["switch.ref", 0, "!vm.buffer", ref(3), [A, B], C],
    ...isSame(C, A),
    ...isSet(C),
  ]),
  ["discard.refs", [A, B]],
  ...isSame(A, B),
];

// IREE's switch.i64 keeps only the low half of a choice, so the choices here are small.
const switches = TYPES.flatMap((type) =>
  [-1, 0, 1, 2].flatMap((index): Line[] => [
    int(index, 0),
    ...[-5n, 6n, 2n ** 40n + 7n].map((bits, position) => constant(type, bits, 2 + 2 * position)),
    [`switch.${type}`, 0, 6, [2, 4], 0],
    ...record(0, type),
  ]),
);

const scalarLists = ["i8", "i16", ...TYPES, "!vm.opaque"].flatMap((element) => [
  ...newList(element, 2, A),
  int(1, 4),
  ...TYPES.flatMap((stored): Line[] => [
    constant(stored, -0x3fe5_1234_3ff9_7281n, 0),
    [`list.set.${stored}`, A, 4, 0],
    ...TYPES.flatMap((type): Line[] => [[`list.get.${type}`, A, 4, 2], ...record(2, type)]),
  ]),
]);

const refLists = ["!vm.buffer", "!vm.opaque"].flatMap((element): Line[] => [
  ...newList(element, 3, A),
  ...newBuffer(1, B),
  int(2, 0),
  ["list.get.ref", A, 0, "!vm.buffer", C],
  ...isSet(C),
  ["list.set.ref", A, 0, B],
  ["list.get.ref", A, 0, "!vm.buffer", C],
  ...isSame(B, C),
  ["list.get.ref", A, 0, "!vm.list<i32>", C],
  ...isSet(C),
  ["list.resize", A, 0],
  ["list.size", A, 1],
  ...record(1),
  ["list.resize", A, 24],
  ["list.get.ref", A, 0, "!vm.buffer", C],
  ...isSet(C),
]);

const bufferElements: Line[] = [
  ["const.ref.rodata", 0, A],
  ...newBuffer(40, B),
  const64(1, 2),
  const64(3, 4),
  ...["i8.s", "i8.u", "i16.s", "i16.u", ...TYPES].flatMap((type): Line[] => [
    [`buffer.load.${type}`, A, 2, 0],
    ...record(0, type.endsWith("64") ? "i64" : "i32"),
  ]),
  ...["i8", "i16", ...TYPES].flatMap((type): Line[] => [
    const64(-0x1234_5678_7f80_0001n, 0),
    [`buffer.fill.${type}`, B, 2, 4, 0],
    const64(0x7ff0_0000_7f80_0001n, 0),
    [`buffer.store.${type}`, B, 4, 0],
    ...recordBytes(B),
  ]),
];

const bufferRanges: Line[] = [
  ["const.ref.rodata", 0, A],
  int(8, 6),
  ...[0, 1, 7, 8, 9, 16, 37].flatMap((length): Line[] => [
    const64(0, 0),
    const64(3, 2),
    const64(length, 4),
    ["buffer.hash", A, 2, 4, 8],
    ...record(8, "i64"),
    ["buffer.clone", A, 2, 4, 6, C],
    ["buffer.length", C, 8],
    ...record(8, "i64"),
    ...newBuffer(40, B),
    ["buffer.copy", C, 0, B, 2, 4],
    ...recordBytes(B),
    ["buffer.compare", A, 2, B, 2, 4, 8],
    ["buffer.compare", A, 0, B, 2, 4, 9],
    ...record(8, "i64"),
  ]),
];

const branches: Line[] = [
  int(-2, 0),
  int(1, 1),
  int(3, 2),
  const64(2n ** 40n + 5n, 4),
  ["br", to(1)],
  BLOCK,
  ["br_table", 0, to(2, 2, 3), [to(2, 1, 3), to(3, 4, 6, 5, 7)]],
  BLOCK,
  ...record(3),
  ["break", to(4)],
  BLOCK,
  ...record(6, "i64"),
  ["cond_break", 1, to(4)],
  BLOCK,
  ["add.i32", 0, 1, 0],
  ["cmp.lt.i32.s", 0, 2, 3],
  // The copies run in order, so the second sees the first.
  ["cond_br", 3, to(1), to(5, 0, 1, 1, 2)],
  BLOCK,
  ...record(2),
  ["br", to(6, 2, 8)],
  BLOCK,
  ...record(8),
];

const calls: Line[] = [
  int(7, 0),
  int(9, 1),
  ...newBuffer(1, A),
  ["call", 1, [0, A, 1], [2, 3, B]],
  ...record(2, "i64"),
  ...isSame(A, B),
  ["call.yieldable", 1, [2, moved(0), 3], to(1), [4, 5, C]],
  BLOCK,
  ...record(4, "i64"),
  ...isSet(A),
  ...isSame(B, C),
  ["import.resolved", imported(0), 0],
  ...record(0),
  ["cond_br", 0, to(2), to(4)],
  BLOCK,
  ["call.variadic", imported(0), [0xffff, 2], [0, 1, 2], [3]],
  ["call.variadic.yieldable", imported(0), [0xffff, 0], [0], to(3), [3]],
  BLOCK,
  ["fail", 0, "the import is not there"],
  BLOCK,
];

export const PROGRAMS: Readonly<Record<string, readonly Line[]>> = {
  "scalar globals": scalarGlobals,
  "global references": refGlobals,
  references,
  switches,
  "lists of scalars": scalarLists,
  "lists of references": refLists,
  "elements of buffers": bufferElements,
  "ranges of buffers": bufferRanges,
  branches,
  calls,
};

/** A module whose `main` runs `code`, and returns what it recorded. */
export function moduleAround(code: readonly Line[]): Uint8Array {
  return buildModule({
    globalBytes: 24,
    globalRefs: 2,
    rodata: [RODATA],
    imports: [["absent.sum", "iCiD_i", true]],
    functions: [
      { name: "main", signature: "v_r", code: [...START_LOG, ...code, RETURN_LOG] },
      { name: "swap", signature: "iri_iir", code: [["return", [1, 0, moved(0)]]] },
    ],
  });
}
