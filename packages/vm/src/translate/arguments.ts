import type { Definition } from "../format/definition.ts";
import { slotsOf, type ValueType } from "../format/signature.ts";
import type { Instruction } from "../isa/decode.ts";
import { forEachRegister } from "../isa/operands.ts";
import { FIRST_VERSION_WITH_ORDERED_ARGUMENTS } from "../isa/table.ts";

interface Placement {
  /** The variable of each slot and reference, in the order of the arguments. */
  readonly names: string[];
  /** The slots that aligning a 64-bit argument left free. */
  readonly gaps: number[];
}

function placeArguments(types: readonly ValueType[], fillGaps: boolean): Placement {
  const names: string[] = [];
  const gaps: number[] = [];
  let slot = 0;
  let ref = 0;
  for (const type of types) {
    if (type === "ref") {
      names.push(`r${ref++}`);
    } else if (slotsOf(type) === 1) {
      names.push(`i${(fillGaps ? gaps.pop() : undefined) ?? slot++}`);
    } else {
      if (slot % 2 === 1) gaps.push(slot++);
      names.push(`i${slot++}`, `i${slot++}`);
    }
  }
  return { names, gaps };
}

/**
 * The variables in which a function expects its arguments. Compilers up to 3.4 fill gaps, later ones do not, and both
 * write bytecode 15. A function that reads a gap before it writes it must have an argument there.
 */
export function argumentNames(definition: Definition, ordinal: number, code: readonly Instruction[]): string[] {
  const { signature } = definition.functions[ordinal];
  const types = signature.parameters as readonly ValueType[];
  const ordered = placeArguments(types, false);
  if (ordered.gaps.length === 0 || definition.bytecodeVersion.major >= FIRST_VERSION_WITH_ORDERED_ARGUMENTS) {
    return ordered.names;
  }
  const unwritten = new Set(ordered.gaps);
  let readsGap = false;
  for (const instruction of code) {
    forEachRegister(definition, signature, instruction, (register, type, written) => {
      if (!written) readsGap ||= unwritten.has(register);
      else for (let half = 0; half < slotsOf(type); half++) unwritten.delete(register + half);
    });
  }
  return readsGap ? placeArguments(types, true).names : ordered.names;
}
