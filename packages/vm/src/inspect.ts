import { borrow } from "@rt/base/internal";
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
