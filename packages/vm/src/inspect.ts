import { borrow } from "@rt/base/internal";
import { LOCATED_IMPORTS, siteOf } from "./call-sites.ts";
import { decodeFunction } from "./isa/decode.ts";
import { calleeOf } from "./isa/operands.ts";
import { IMPORT_BIT } from "./isa/operation.ts";
import { Module } from "./module.ts";
import type { Program } from "./program.ts";

/** The bytes that a `Module` does not show by itself. They are views of its memory: do not write to them. */
export interface ModuleDetails {
  /** Without its size prefix. */
  readonly flatbuffer: Uint8Array;
  /** As the prefix states it, which can count a few bytes of padding. */
  readonly flatbufferSize: number;
  /** The constants that lie inside the flatbuffer. */
  readonly embeddedRodata: readonly Uint8Array[];
}

export function inspectModule(module: Module): ModuleDetails {
  const { definition, image } = borrow<Program>(module, Module, "module");
  image.owner.checkIntact();
  const { flatbuffer, flatbufferSize, rodata } = definition;
  const embeddedRodata = rodata
    .filter(({ externalOffset }) => externalOffset === undefined)
    .map(({ offset, length }) => image.window(offset, length, "a constant"));
  return { flatbuffer, flatbufferSize, embeddedRodata };
}

/** In the order of the bytecode, which is that of the compiler's last listing. */
export function listCallSites(module: Module): string[] {
  const { definition } = borrow<Program>(module, Module, "module");
  return definition.functions.flatMap((_, ordinal) =>
    decodeFunction(definition, ordinal).flatMap((instruction) => {
      const name = definition.imports[(calleeOf(instruction) ?? -1) - IMPORT_BIT]?.name;
      return name && LOCATED_IMPORTS.test(name) ? siteOf(definition, ordinal, instruction.offset) : [];
    }),
  );
}
