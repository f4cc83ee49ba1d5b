// A model whose structure depends on its inputs is compiled for a call, with as little of that call fixed as will do.
import { RtError } from "@rt/base";
import type { FixedInput } from "../options.ts";
import { ImportError } from "./importer.ts";

/** An argument of the call at hand. */
export interface Argument {
  readonly name: string;
  readonly shape: readonly number[];
  /** Its elements, where they are integers or booleans. It is called only for a small tensor. */
  integers?(): readonly number[];
}

const MAX_FIXED_VALUES = 64;

function fixValues({ shape, integers }: Argument): FixedInput {
  const values = shape.reduce((count, size) => count * size, 1) <= MAX_FIXED_VALUES ? integers?.() : undefined;
  return values?.every(Number.isSafeInteger) ? { shape, values } : { shape };
}

const FIXES: readonly ((argument: Argument) => FixedInput)[] = [
  ({ shape }) => ({ shape: shape.map(() => null) }),
  ({ shape }) => ({ shape }),
  fixValues,
];

/** Level 0 fixes nothing. The others fix the ranks, then the shapes, and then the values of small inputs too. */
export const MAX_FIXING_LEVEL: number = FIXES.length;

/** The option `inputs` for a level. */
export function fixInputs(level: number, args: readonly Argument[]): Record<string, FixedInput> {
  return Object.fromEntries(level === 0 ? [] : args.map((argument) => [argument.name, FIXES[level - 1](argument)]));
}

/** Whether a compile, or a call that needs other ranks than its module has, failed for want of knowing more of the inputs. */
export function needsMoreFixed(error: unknown): boolean {
  if (!(error instanceof RtError)) return false;
  return error instanceof ImportError
    ? error.dependsOnCall
    : error.code === "UNIMPLEMENTED" && error.backtrace.length > 0;
}
