import { borrow } from "@rt/base/internal";
import { type Attributes, functionName } from "./format/definition.ts";
import { Module } from "./module.ts";
import type { Program } from "./program.ts";

export interface FunctionDetails {
  readonly name: string;
  readonly signature: string;
  readonly attributes: Attributes;
  /** In the module's bytecode. */
  readonly offset: number;
  readonly length: number;
  readonly blockCount: number;
  readonly i32RegisterCount: number;
  readonly refRegisterCount: number;
  readonly requirements: number;
}

export interface RodataDetails {
  readonly length: number;
  /** Where the segment is inside the flatbuffer. */
  readonly embedded: Uint8Array | undefined;
  /** Where it is not: its offset from the first multiple of 64 after the flatbuffer. */
  readonly externalOffset: number | undefined;
}

/** What a `Module` does not show by itself. The byte arrays are views of the module's memory: do not write to them. */
export interface ModuleDetails {
  /** Bits for f32, f64, yielding and unwinding, from the lowest. */
  readonly requirements: number;
  readonly attributes: Attributes;
  readonly types: readonly string[];
  /** `ordinal` is an index into `functions`. */
  readonly exports: readonly { readonly name: string; readonly ordinal: number }[];
  readonly functions: readonly FunctionDetails[];
  readonly globalBytes: number;
  readonly globalRefs: number;
  /** Without its size prefix. */
  readonly flatbuffer: Uint8Array;
  /** As the prefix states it, which can count a few bytes of padding. */
  readonly flatbufferSize: number;
  readonly bytecodeLength: number;
  readonly rodata: readonly RodataDetails[];
  /** Undefined where the module has no debug information. */
  readonly locationCount: number | undefined;
}

export function inspectModule(module: Module): ModuleDetails {
  const { definition, image } = borrow<Program>(module, Module, "module");
  image.owner.checkIntact();
  return {
    requirements: definition.features,
    attributes: definition.attributes,
    types: definition.types,
    exports: definition.exports,
    functions: definition.functions.map((header, ordinal) => ({
      name: functionName(definition, ordinal),
      signature: header.signature.text,
      attributes: header.attributes,
      offset: header.offset,
      length: header.length,
      blockCount: header.blockCount,
      i32RegisterCount: header.slotCount,
      refRegisterCount: header.refCount,
      requirements: header.features,
    })),
    globalBytes: definition.globalBytes,
    globalRefs: definition.globalRefs,
    flatbuffer: definition.flatbuffer,
    flatbufferSize: definition.flatbufferSize,
    bytecodeLength: definition.bytecode.length,
    rodata: definition.rodata.map(({ offset, length, externalOffset }) => ({
      length,
      embedded: externalOffset === undefined ? image.window(offset, length, "a constant") : undefined,
      externalOffset,
    })),
    locationCount: definition.debugInfo.locationCount,
  };
}
