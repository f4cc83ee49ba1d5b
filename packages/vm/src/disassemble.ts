import { borrow } from "@rt/base/internal";
import { type Definition, functionName } from "./format/definition.ts";
import { slotsOf, type ValueType } from "./format/signature.ts";
import { formatInstruction, hex } from "./isa/format.ts";
import { Module } from "./module.ts";
import type { Program } from "./program.ts";
import { argumentNames } from "./translate/arguments.ts";
import { readBlocks } from "./translate/blocks.ts";

export interface DisassemblyOptions {
  /** The name or the ordinal of the only function to show. */
  readonly function?: string;
  /** Whether each instruction has its offset before it. */
  readonly offsets?: boolean;
}

/** Their hexadecimal digits have to fit in one of V8's strings. */
const MAX_CONSTANT_BYTES = 128 << 20;

function spellType(type: ValueType): string {
  return type === "ref" ? "!vm.ref<?>" : type;
}

function directives({ definition, image }: Program): string[] {
  const { name, version, types, imports, rodata } = definition;
  let bytesLeft = MAX_CONSTANT_BYTES;
  return [
    `vm.module @${name} version ${version}`,
    ...types.map((type) => `vm.type ${type}`),
    ...imports.map(
      (entry) => `vm.import ${entry.optional ? "optional " : ""}@${entry.name} cconv "0${entry.signature.text}"`,
    ),
    ...rodata.map(({ offset, length }, ordinal) => {
      if (length > bytesLeft) return `// vm.rodata[${ordinal}] is left out: it has ${length} bytes`;
      bytesLeft -= length;
      return `vm.rodata[${ordinal}] = ${Buffer.from(image.window(offset, length, "a constant"))
        .toString("hex")
        .toUpperCase()}`;
    }),
  ];
}

function functionLines(
  definition: Definition,
  ordinal: number,
  exportedAs: readonly string[],
  offsets: boolean,
): string[] {
  const name = functionName(definition, ordinal);
  const { signature } = definition.functions[ordinal];
  const blockAt = readBlocks(definition, ordinal);
  const instructions = [...blockAt.values()].flatMap((block) => block.instructions);
  const registers = argumentNames(definition, ordinal, instructions).reverse();
  const parameters = (signature.parameters as readonly ValueType[]).map((type) => {
    const first = registers.pop();
    return `%${first}${slotsOf(type) === 2 ? `:${registers.pop()?.slice(1)}` : ""}: ${spellType(type)}`;
  });

  const lines = ["", ...exportedAs.map((alias) => `vm.export @${alias}${alias === name ? "" : ` = @${name}`}`)];
  lines.push(`vm.func @${name}(${parameters.join(", ")}) -> (${signature.results.map(spellType).join(", ")}) {`);
  const margin = (offset: number): string => (offsets ? `[${hex(offset, 8)}]` : "");
  for (const [offset, block] of blockAt) {
    lines.push(`${margin(offset)}^bb${block.index}:`);
    for (const instruction of block.instructions) {
      lines.push(`${margin(instruction.offset)}  ${formatInstruction({ definition, blockAt }, instruction)}`);
    }
  }
  return [...lines, "}"];
}

/** The module as VM assembly, as `iree-dump-module --output=disassembly` prints it. */
export function disassemble(module: Module, options: DisassemblyOptions = {}): string {
  const program = borrow<Program>(module, Module, "module");
  const { definition } = program;
  const exportedAs = definition.functions.map((): string[] => []);
  for (const { name, ordinal } of definition.exports) exportedAs[ordinal].push(name);
  const wanted = options.function;
  const shown = [...definition.functions.keys()].filter(
    (ordinal) =>
      wanted === undefined ||
      [`${ordinal}`, functionName(definition, ordinal), ...exportedAs[ordinal]].includes(wanted),
  );
  const functions = shown.flatMap((ordinal) =>
    functionLines(definition, ordinal, exportedAs[ordinal], options.offsets ?? false),
  );
  const lines = [...directives(program), ...functions, ""];
  program.image.owner.checkIntact();
  return lines.join("\n");
}
