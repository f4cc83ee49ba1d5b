// The operations on references, lists and buffers.
import { formula, type Operation, operation, type Scalar } from "./operation.ts";
import { pick } from "./scalar.ts";

const FAILS = { fails: true };
const SLOW = { fails: true, slow: true };
const CREATES = { fails: true, slow: true, creates: true };
const STORES_GLOBAL = { fails: true, writesGlobal: true };

const REF_OPERATIONS: readonly Operation[] = [
  formula(0x10, "const.ref.zero", "> ref", () => "null"),
  operation(0x11, "const.ref.rodata", "rodata > ref", {}, (out, ordinal: number) => out.rodata(ordinal)),
  operation(0x85, "discard.refs", "discarded", { since: 16 }, (out, registers: number[]) =>
    registers.forEach((register) => out.discard(register)),
  ),
  formula(0x86, "assign.ref", "ref > ref", (source) => `${source}`, { since: 16 }),
  formula(0x82, "cast.any.ref", "ref type > ref", (source, type) => `ofType(${source},${type})`, {
    fails: true,
    syntax: "$0 : !vm.ref<?> -> $1",
  }),
  formula(0x1e, "select.ref", "i32 type ref ref > ref", (test, type, a, b) => `ofType(${test}!==0?${a}:${b},${type})`, {
    fails: true,
    syntax: "$0 ? $2 : $3 -> $1",
  }),
  operation(
    0x21,
    "switch.ref",
    "i32 type ref choices > ref",
    { fails: true, syntax: "$0[$3] else $2 -> $1" },
    (out, index: Scalar, type: string, fallback: string, choices: string[]) => {
      out.statement(pick(index, fallback, choices));
      return `ofType(y,${type})`;
    },
  ),
  formula(0x53, "cmp.eq.ref", "ref ref > i32", (a, b) => `${a}===${b}?1:0`),
  formula(0x54, "cmp.ne.ref", "ref ref > i32", (a, b) => `${a}!==${b}?1:0`),
  formula(0x55, "cmp.nz.ref", "ref > i32", (a) => `${a}!==null?1:0`),

  operation(
    0x08,
    "global.load.ref",
    "refGlobal type > ref",
    { fails: true, syntax: "$0 : $1" },
    (out, ordinal: number, type: string) => `ofType(${out.globalRefs()}[${ordinal}],${type})`,
  ),
  operation(
    0x09,
    "global.store.ref",
    "refGlobal type ref",
    { ...STORES_GLOBAL, syntax: "$2, $0 : $1" },
    (out, ordinal: number, type: string, value: string) =>
      out.statement(`storeGlobalRef(${out.globalRefs()},${ordinal},ofType(${value},${type}))`),
  ),
  operation(
    0x0a,
    "global.load.indirect.ref",
    "i32 type > ref",
    { fails: true, syntax: ".refs[$0] : $1" },
    (out, ordinal: Scalar, type: string) => `ofType(loadGlobalRef(${out.globalRefs()},${ordinal}),${type})`,
  ),
  operation(
    0x0b,
    "global.store.indirect.ref",
    "i32 type ref",
    { ...STORES_GLOBAL, syntax: "$2, .refs[$0] : $1" },
    (out, ordinal: Scalar, type: string, value: string) =>
      out.statement(`storeGlobalRef(${out.globalRefs()},${ordinal},ofType(${value},${type}))`),
  ),
];

/** An operation that is one statement about its registers. */
function effect(code: number, name: string, layout: string, write: (...operands: Scalar[]) => string): Operation {
  return operation(code, name, layout, SLOW, (out, ...operands: Scalar[]) => out.statement(write(...operands)));
}

const LIST_OPERATIONS: readonly Operation[] = [
  formula(0x12, "list.alloc", "type i32 > ref", (type, capacity) => `allocateList(${type},${capacity}>>>0)`, {
    ...CREATES,
    syntax: "$1 : !vm.list<$0>",
  }),
  effect(0x13, "list.reserve", "object i32", (list, capacity) => `asList(${list}).reserve(${capacity}>>>0)`),
  formula(0x14, "list.size", "object > i32", (list) => `asList(${list}).length`, FAILS),
  effect(0x15, "list.resize", "object i32", (list, length) => `asList(${list}).resize(${length}>>>0)`),
  formula(
    0x1a,
    "list.get.ref",
    "object i32 type > ref",
    (list, index, type) => `ofTypeOrNull(asList(${list}).getRef(${index}),${type})`,
    { fails: true, syntax: "$0, $1 : $2" },
  ),
  effect(0x1b, "list.set.ref", "object i32 ref", (list, index, value) => `asList(${list}).setRef(${index},${value})`),
];

function narrowLoad(code: number, name: string, size: number, accessor: string): Operation {
  return operation(code, `buffer.load.${name}`, "object i64 > i32", FAILS, (out, buffer: string, index: Scalar) => {
    out.statement(`y=readOffset(${buffer},${index},${size})`);
    return `${buffer}.data.get${accessor}(y,true)`;
  });
}

function narrowStore(code: number, size: number): Operation {
  const traits = { fails: true, syntax: "$2, $0, $1" };
  const name = `buffer.store.i${8 * size}`;
  return operation(code, name, "object i64 i32", traits, (out, buffer: string, index: Scalar, value: Scalar) => {
    out.statement(`y=writeOffset(${buffer},${index},${size})`);
    out.statement(`${buffer}.data.setInt${8 * size}(y,${value},true)`);
  });
}

function narrowFill(code: number, size: number): Operation {
  return effect(
    code,
    `buffer.fill.i${8 * size}`,
    "object i64 i64 i32",
    (buffer, index, count, value) => `fillBuffer(${buffer},joinI64(${index}),joinI64(${count}),${size},${value},0)`,
  );
}

const BUFFER_OPERATIONS: readonly Operation[] = [
  // The alignment is not used: a program cannot see a buffer's address.
  formula(0x6c, "buffer.alloc", "i64 i32 > ref", (length) => `allocateBuffer(joinI64(${length}))`, CREATES),
  formula(
    0x6d,
    "buffer.clone",
    "object i64 i64 i32 > ref",
    (source, offset, length) => `cloneBuffer(${source},joinI64(${offset}),joinI64(${length}))`,
    CREATES,
  ),
  formula(0x6e, "buffer.length", "object > i64", (buffer) => `splitI64(asBuffer(${buffer}).byteLength)`, FAILS),
  effect(
    0x6f,
    "buffer.copy",
    "object i64 object i64 i64",
    (source, from, target, to, length) =>
      `copyBuffer(${source},joinI64(${from}),${target},joinI64(${to}),joinI64(${length}))`,
  ),
  formula(
    0x70,
    "buffer.compare",
    "object i64 object i64 i64 > i32",
    (a, inA, b, inB, length) => `equalBuffers(${a},joinI64(${inA}),${b},joinI64(${inB}),joinI64(${length}))?1:0`,
    SLOW,
  ),
  formula(
    0x84,
    "buffer.hash",
    "object i64 i64 > i64",
    (buffer, offset, length) => `hashBuffer(${buffer},joinI64(${offset}),joinI64(${length}))`,
    SLOW,
  ),
  narrowLoad(0x62, "i8.u", 1, "Uint8"),
  narrowLoad(0x63, "i8.s", 1, "Int8"),
  narrowLoad(0x64, "i16.u", 2, "Uint16"),
  narrowLoad(0x65, "i16.s", 2, "Int16"),
  narrowStore(0x68, 1),
  narrowStore(0x69, 2),
  narrowFill(0x71, 1),
  narrowFill(0x72, 2),
];

export const REFERENCE_OPERATIONS: readonly Operation[] = [...REF_OPERATIONS, ...LIST_OPERATIONS, ...BUFFER_OPERATIONS];
