import { expect, test } from "vitest";
import { Module } from "../src/index.ts";
import { buildModule, type FunctionSource, type ModuleSource } from "./support/build.ts";
import { BLOCK, imported, type Line, ref, to } from "./support/encode.ts";
import { failureOf } from "./support/run.ts";

const RETURN: Line = ["return", []];

function refusalOf(code: FunctionSource["code"], rest: Partial<ModuleSource> = {}, signature?: string): string {
  const imports = [["host.sum", "iCiD_i"] as const, ["host.take", "r_v"] as const];
  const source = { imports, globalBytes: 8, globalRefs: 1, functions: [{ name: "main", code, signature }], ...rest };
  const { code: status, message } = failureOf(() => Module.copy(buildModule(source)));
  return `${status}; ${message}`;
}

// prettier-ignore
const BROKEN: readonly (readonly [problem: string, FunctionSource["code"], RegExp])[] = [
  ["an unknown opcode", Uint8Array.of(0x79, 0xd0), /no instruction 0xd0/],
  ["an unknown opcode of an extension", Uint8Array.of(0x79, 0xe0, 0x7f), /no instruction 0xe07f/],
  ["an instruction that is cut short", Uint8Array.of(0x79, 0x0d, 1, 2), /past the end/],
  ["a list longer than the function", Uint8Array.of(0x79, 0x5a, 0xff, 0xff), /past the end/],
  ["no block", Uint8Array.of(0x5a, 0, 0, 0), /outside any block/],
  ["no code", new Uint8Array(0), /no function/],
  ["code after a return", [RETURN, RETURN], /outside any block/],
  ["a block that runs into the next", [["const.i32.zero", 0], BLOCK, RETURN], /ends with const.i32.zero/],
  ["a last block that does not end", [["const.i32.zero", 0]], /ends with const.i32.zero/],
  ["a branch into an instruction", [["br", to(9)]], /offset 1, where no block starts/],
  ["a scalar register out of range", [["const.i32.zero", 32], RETURN], /scalar register 32/],
  ["the high half out of range", [["const.i64.zero", 31], RETURN], /scalar register 32/],
  ["a ref register out of range", [["const.ref.zero", ref(8)], RETURN], /ref register 8/],
  ["a reference for a scalar", [["add.i32", ref(0), 0, 0], RETURN], /wrong kind/],
  ["a scalar for a reference", [["call", imported(1), [0], []], RETURN], /wrong kind/],
  ["a branch that copies between kinds", [["br", to(0, 0, ref(0))]], /wrong kind/],
  ["a choice out of range", [["switch.i64", 0, 0, [31], 0], RETURN], /scalar register 32/],
  ["a global out of range", [["global.load.i64", 4, 0], RETURN], /byte of globals 11/],
  ["a global reference out of range", [["global.load.ref", 1, "!vm.buffer", ref(0)], RETURN], /global reference 1/],
  ["a type out of range", [["list.alloc", 3, 0, ref(0)], RETURN], /type 3/],
  ["a constant out of range", [["const.ref.rodata", 0, ref(0)], RETURN], /constant 0/],
  ["a function out of range", [["call", 1, [], []], RETURN], /function 1/],
  ["an import out of range", [["import.resolved", imported(2), 0], RETURN], /import 2/],
  ["a variadic call of a function", [["call.variadic", 0, [], [], []], RETURN], /only an import/],
  ["a plain call of a variadic import", [["call", imported(0), [0], [0]], RETURN], /2 segment sizes/],
  ["a segment longer than the arguments", [["call.variadic", imported(0), [0xffff, 9000], [0, 1], [0]], RETURN], /2 values/],
  ["too few arguments", [["call", imported(1), [], []], RETURN], /0 values where its signature has 1/],
  ["too many results", [["return", [0]]], /1 values where its signature has 0/],
];

test.for(BROKEN)("the verifier refuses %s, and says where", ([, code, expected]) => {
  const refusal = refusalOf(code);
  expect(refusal).toMatch(expected);
  expect(refusal).toMatch(/^INVALID_ARGUMENT; the module is malformed.*at offset \d+ of main$/);
});

test("a signature must be one", () => {
  for (const signature of ["x_v", "CD_v", "Ci_v", "i_CiD", "i_i_i"]) {
    expect(refusalOf([RETURN], {}, signature)).toMatch(/not a calling convention/);
  }
  expect(refusalOf([RETURN], {}, "CiD_v")).toMatch(/only an import can be variadic/);
});

test("an older bytecode version lacks the newer instructions", () => {
  expect(refusalOf([["discard.refs", []], RETURN], { bytecode: [15, 0] })).toMatch(
    /bytecode 15 has no instruction 0x85/,
  );
  const yieldable: Line[] = [["call.yieldable", 0, [], to(1), []], BLOCK, RETURN];
  expect(refusalOf(yieldable, { bytecode: [16, 0] })).toMatch(/bytecode 16 has no instruction 0x87/);
});

test("a module that is too new or too old names what it needs, what rt has and what to do", () => {
  expect(refusalOf([RETURN], { bytecode: [18, 0] })).toMatch(/^INCOMPATIBLE.*version 18.0.*15.0 to 17.0.*upgrade rt/);
  expect(refusalOf([RETURN], { bytecode: [17, 1] })).toMatch(/^INCOMPATIBLE.*version 17.1.*upgrade rt/);
  expect(refusalOf([RETURN], { features: 0x13 })).toMatch(/^INCOMPATIBLE.*features 0x13.*upgrade rt/);
  expect(refusalOf([RETURN], { bytecode: [14, 0] })).toMatch(/^INCOMPATIBLE.*version 14.0.*compile it again/);
});

test("sizes past the limits are refused before anything is allocated", () => {
  expect(refusalOf([RETURN], { globalBytes: 2 ** 31 - 1 })).toMatch(/^RESOURCE_EXHAUSTED.*bytes of globals/);
  expect(refusalOf([RETURN], { globalRefs: -1 })).toMatch(/^RESOURCE_EXHAUSTED.*global references/);
  expect(refusalOf([RETURN], {}, `${"i".repeat(20_000)}_v`)).toMatch(/^RESOURCE_EXHAUSTED.*20000 arguments/);
});
