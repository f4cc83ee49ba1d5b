import { formatInstruction, hex } from "../isa/format.ts";
import type { ValueType } from "../format/signature.ts";
import type { VmValue } from "../host-module.ts";
import type { LinkedFunction } from "../instance.ts";
import type { Instruction } from "../isa/decode.ts";
import { forEachRegister } from "../isa/operands.ts";
import { VmObject } from "../ref.ts";
import type { Block } from "./blocks.ts";
import type { Site } from "./calls.ts";

function describeValue(value: VmValue): string {
  return value instanceof VmObject ? `!${value.typeName}` : String(value);
}

/** Code that reports an instruction before it runs, with the values of the registers that it reads. */
export function traceStatement(
  site: Site,
  linked: LinkedFunction,
  blockAt: ReadonlyMap<number, Block>,
  instruction: Instruction,
): string {
  const { definition, signature, instance } = linked;
  const reads = new Map<number, ValueType>();
  forEachRegister(definition, signature, instruction, (register, type, written) => {
    if (!written) reads.set(register, type);
  });
  const report = (values: readonly VmValue[]): void => {
    const valueOf = new Map([...reads.keys()].map((register, index) => [register, describeValue(values[index])]));
    const text = formatInstruction({ definition, blockAt, values: valueOf }, instruction);
    instance.trace?.(`[${linked.name}+${hex(instruction.offset, 8)}]    ${text}`);
  };
  const values = [...reads].map(([register, type]) => site.registers.hostValue(register, type));
  return `${site.bindings.nameOf(report)}([${values.join(",")}])`;
}
