// What an instruction's operands mean, for whoever walks a function.
import type { Definition } from "../format/definition.ts";
import { malformed } from "../format/errors.ts";
import { describeSignature, type Signature, type ValueType } from "../format/signature.ts";
import type { Instruction } from "./decode.ts";
import { type Branch, IMPORT_BIT, REF_BIT } from "./operation.ts";

const NO_BRANCHES: readonly Branch[] = [];

export function branchesOf({ operation, operands }: Instruction): readonly Branch[] {
  if (!operation.ends) return NO_BRANCHES;
  return operation.fields.flatMap((kind, index) =>
    kind === "branch" || kind === "resume" || kind === "cases" ? (operands[index] as Branch | Branch[]) : [],
  );
}

/** The encoded ordinal of the function that the instruction calls, if it is a call. */
export function calleeOf({ operation, operands }: Instruction): number | undefined {
  return operation.fields.includes("arguments") ? (operands[0] as number) : undefined;
}

export function signatureOf(definition: Definition, callee: number): Signature {
  return (callee >= IMPORT_BIT ? definition.imports[callee - IMPORT_BIT] : definition.functions[callee]).signature;
}

/** The type of each of a call's `count` arguments. `segments` has the number of tuples at each variadic parameter. */
function argumentTypes(
  signature: Signature,
  segments: readonly number[] | undefined,
  count: number,
): readonly ValueType[] {
  const { parameters } = signature;
  if (!signature.variadic) return parameters as readonly ValueType[];
  if (segments?.length !== parameters.length) {
    throw malformed(`a call of ${describeSignature(signature)} needs ${parameters.length} segment sizes`);
  }
  const types: ValueType[] = [];
  parameters.forEach((parameter, index) => {
    if (typeof parameter === "string") types.push(parameter);
    else for (let left = segments[index]; left > 0 && types.length <= count; left--) types.push(...parameter);
  });
  return types;
}

export type RegisterVisitor = (register: number, type: ValueType, written: boolean) => void;

function visitList(
  registers: readonly number[],
  types: readonly ValueType[],
  written: boolean,
  visit: RegisterVisitor,
): void {
  if (registers.length !== types.length) {
    throw malformed(`an instruction has ${registers.length} values where its signature has ${types.length}`);
  }
  for (let index = 0; index < types.length; index++) visit(registers[index], types[index], written);
}

function untyped(register: number): ValueType {
  return register & REF_BIT ? "ref" : "i32";
}

/** Visits each register of an instruction in a function of the signature `own`. Its callee must exist. */
export function forEachRegister(
  definition: Definition,
  own: Signature,
  instruction: Instruction,
  visit: RegisterVisitor,
): void {
  const { operation, operands } = instruction;
  for (let index = 0; index < operands.length; index++) {
    const kind = operation.fields[index];
    const list = operands[index] as readonly number[];
    switch (kind) {
      case "i32":
      case "i64":
      case "f32":
      case "f64":
      case "ref":
      case "object":
        visit(operands[index] as number, kind === "object" ? "ref" : kind, false);
        break;
      case "arguments": {
        const segments = operation.fields[1] === "segments" ? (operands[1] as number[]) : undefined;
        const signature = signatureOf(definition, operands[0] as number);
        visitList(list, argumentTypes(signature, segments, list.length), false, visit);
        break;
      }
      case "results":
        visitList(list, signatureOf(definition, operands[0] as number).results, true, visit);
        break;
      case "returned":
        visitList(list, own.results, false, visit);
        break;
      case "choices":
      case "discarded":
        for (const register of list) visit(register, operation.result ?? "ref", false);
        break;
      case "observed":
        for (const register of list) visit(register, untyped(register), false);
        break;
    }
  }
  if (operation.result) visit(instruction.result, operation.result, true);
  for (const { copies } of branchesOf(instruction)) {
    copies.forEach((register, index) => visit(register, untyped(copies[index & ~1]), index % 2 === 1));
  }
}
