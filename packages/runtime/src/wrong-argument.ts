// A program checks its arguments under names of its own, such as "input0" or just "tensor". This finds which one it meant.
import { RtError } from "@rt/base";
import { type ArgumentDetails, describeArgument, HalBufferView } from "@rt/hal/internal";
import { VmObject, type VmValue } from "@rt/vm/kit";
import type { FunctionDescription, ValueDescription } from "./description.ts";

export function argumentDetailsOf({ details }: RtError): ArgumentDetails | undefined {
  return details?.kind === "argument" ? (details as ArgumentDetails) : undefined;
}

/** How messages call some arguments of a function, as in `argument 0 (x) of scale`. */
export function labelOf({ name, inputs }: FunctionDescription, ...indices: number[]): string {
  const each = indices.map((index) => (inputs[index]?.name ? `${index} (${inputs[index].name})` : index));
  return `argument ${each.join(" or ")} of ${name}`;
}

function hasOtherRank(value: VmValue, { shape }: ValueDescription): boolean {
  return value instanceof HalBufferView && shape !== undefined && shape.length !== value.shape.length;
}

/** Adds the function and the argument to the message of a program's check. Gives any other error as it is. */
export function nameArgument(error: RtError, callee: FunctionDescription, values: readonly VmValue[]): RtError {
  const details = argumentDetailsOf(error);
  if (!details) return error;
  const { label, actual } = details;
  const { inputs } = callee;
  const alike = [...inputs.keys()].filter((index) => {
    const value = values[index];
    return (value === null || value instanceof VmObject) && describeArgument(value) === actual;
  });
  const named = alike.filter((index) => [inputs[index].name, `input${index}`, `input ${index}`].includes(label ?? ""));
  const indices = named.length > 0 ? named : alike;
  if (indices.length === 0) return error.withContext(`while calling ${callee.name}`);

  let problem = error.message;
  const { shape = [], dtype } = inputs[indices[0]];
  // The declaration tells fixed sizes from dynamic ones, which the program's check cannot.
  if (indices.length === 1 && dtype && hasOtherRank(values[indices[0]], inputs[indices[0]])) {
    const expected = [...shape.map((size) => (typeof size === "number" ? size : "?")), dtype].join("x");
    problem = `${label} shape rank mismatch: expected ${expected}, but got ${actual}`;
  }
  return new RtError(error.code, `${labelOf(callee, ...indices)}: ${problem}`, error);
}
