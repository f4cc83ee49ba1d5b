import type { Definition } from "../format/definition.ts";
import { BLOCK } from "../isa/control.ts";
import { decodeFunction, type Instruction } from "../isa/decode.ts";
import { branchesOf } from "../isa/operands.ts";
import { FULL_TANK } from "../invocation.ts";

export interface Block {
  readonly index: number;
  /** Without the marker. */
  readonly instructions: Instruction[];
  /** The index of the source of each edge to here, ascending. */
  readonly predecessors: number[];
  /** The fuel that all earlier blocks burn, and then with this one. */
  readonly fuelBefore: number;
  fuelAfter: number;
}

/** The blocks of a verified function by their offsets, in order. */
export function readBlocks(definition: Definition, ordinal: number): Map<number, Block> {
  const blocks = new Map<number, Block>();
  let current: Block | undefined;
  for (const instruction of decodeFunction(definition, ordinal)) {
    if (current === undefined || instruction.operation === BLOCK) {
      const fuel = current?.fuelAfter ?? 0;
      current = { index: blocks.size, instructions: [], predecessors: [], fuelBefore: fuel, fuelAfter: fuel };
      blocks.set(instruction.offset, current);
    } else {
      current.instructions.push(instruction);
      current.fuelAfter += instruction.operation.slow ? FULL_TANK : 1;
    }
  }
  for (const { index, instructions } of blocks.values()) {
    for (const { target } of branchesOf(instructions.at(-1) as Instruction))
      blocks.get(target)?.predecessors.push(index);
  }
  return blocks;
}
