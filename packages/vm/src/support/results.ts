// Checks of what a host function returns. Each gives the value back, or throws.
import { RtError } from "@rt/base";
import { invalidArgument } from "@rt/base/internal";
import type { ImportDefinition } from "../format/definition.ts";
import { type I64, Suspension } from "../host-module.ts";
import { VmObject } from "../ref.ts";
import { fits, isI32, isI64, isRef, misfit } from "../values.ts";

/** The references in a result are the VM's even where it refuses the result. */
function releaseAll(result: unknown): void {
  for (const value of [result].flat()) if (value instanceof VmObject && value.alive) value.release();
}

function refuseLateResult(result: unknown, { name }: ImportDefinition): void {
  const promise = result instanceof Suspension ? result.result : result;
  if (!(promise instanceof Promise)) return;
  promise.then(releaseAll, () => {});
  const rule =
    'only a function marked "suspends" may wait, by returning a Suspension, and only if frame.blocking is false';
  throw new RtError("FAILED_PRECONDITION", `${name} returned a ${(result as object).constructor.name}; ${rule}`);
}

function wrongResult(result: unknown, source: ImportDefinition): RtError {
  refuseLateResult(result, source);
  const { results } = source.signature;
  let error: RtError;
  if (results.length === 1) {
    error = misfit(`the result of ${source.name}`, results[0], result);
  } else if (Array.isArray(result) && result.length === results.length) {
    const index = results.findIndex((type, position) => !fits(type, result[position]));
    error = misfit(`result ${index} of ${source.name}`, results[index], result[index]);
  } else {
    error = invalidArgument(`the results of ${source.name}`, `an array of ${results.length}`, result);
  }
  releaseAll(result);
  return error;
}

/** A stray value is ignored, since an arrow function returns one so easily. */
export function noResult(result: unknown, source: ImportDefinition): void {
  refuseLateResult(result, source);
}

export function i32Result(result: unknown, source: ImportDefinition): number {
  if (isI32(result)) return result;
  throw wrongResult(result, source);
}

export function i64Result(result: unknown, source: ImportDefinition): I64 {
  if (isI64(result)) return result;
  throw wrongResult(result, source);
}

export function floatResult(result: unknown, source: ImportDefinition): number {
  if (typeof result === "number") return result;
  throw wrongResult(result, source);
}

export function refResult(result: unknown, source: ImportDefinition): VmObject | null {
  if (isRef(result)) return result;
  throw wrongResult(result, source);
}

export function severalResults(result: unknown, source: ImportDefinition): unknown[] {
  const { results } = source.signature;
  const isRight = Array.isArray(result) && result.length === results.length;
  if (isRight && results.every((type, index) => fits(type, result[index]))) return result;
  throw wrongResult(result, source);
}

export function unresolved({ name }: ImportDefinition): RtError {
  return new RtError("NOT_FOUND", `the program called ${name}, an optional import that this context does not have`);
}
