import type { Definition } from "./format/definition.ts";
import type { Instruction } from "./isa/decode.ts";
export function formatInstruction(
  _d: Definition,
  i: Instruction,
  _b: (o: number) => number | undefined,
  _v?: ReadonlyMap<number, string>,
): string {
  return `vm.${i.operation.name}`;
}
