import { RtError } from "@rt/base";
import { LIMITS } from "../limits.ts";
import { Container } from "./container.ts";
import { DebugInfo } from "./debug-info.ts";
import { malformed, overLimit, tooNew } from "./errors.ts";
import { Flatbuffer, type Table } from "./flatbuffer.ts";
import type { Image } from "./image.ts";
import { parseConvention, type Signature } from "./signature.ts";

export type Attributes = Readonly<Record<string, string>>;

export interface BytecodeVersion {
  readonly major: number;
  readonly minor: number;
}

export interface Dependency {
  readonly name: string;
  readonly minimumVersion: number;
  readonly optional: boolean;
}

export interface ImportDefinition {
  /** With its module, as in `hal.fence.await`. */
  readonly name: string;
  readonly signature: Signature;
  readonly optional: boolean;
}

export interface FunctionDefinition {
  readonly signature: Signature;
  readonly attributes: Attributes;
  /** In the module's bytecode. */
  readonly offset: number;
  readonly length: number;
  readonly features: number;
  readonly blockCount: number;
  /** Scalar registers, which are untyped and hold 32 bits each. */
  readonly slotCount: number;
  readonly refCount: number;
}

export interface RodataDefinition {
  /** In the file. */
  readonly offset: number;
  readonly length: number;
  /** The offset as the module states it, for a segment outside the flatbuffer. */
  readonly externalOffset: number | undefined;
}

/** What a module's file says. Only `flatbuffer` and `debugInfo` still refer to the file, so what is verified cannot change. */
export interface Definition {
  readonly name: string;
  readonly version: number;
  readonly bytecodeVersion: BytecodeVersion;
  readonly features: number;
  readonly attributes: Attributes;
  /** As the module spells them: `i32`, `!hal.buffer`. */
  readonly types: readonly string[];
  readonly dependencies: readonly Dependency[];
  readonly imports: readonly ImportDefinition[];
  readonly exports: readonly { readonly name: string; readonly ordinal: number }[];
  /** By function, the first name that exports it. */
  readonly exportNames: ReadonlyMap<number, string>;
  readonly functions: readonly FunctionDefinition[];
  readonly rodata: readonly RodataDefinition[];
  readonly globalBytes: number;
  readonly globalRefs: number;
  readonly bytecode: Uint8Array;
  readonly flatbuffer: Uint8Array;
  /** As its prefix states it, which can count a few bytes of padding. */
  readonly flatbufferSize: number;
  readonly debugInfo: DebugInfo;
}

/** The slots of `Module` in schema/module.fbs. */
const MODULE = {
  name: 0,
  version: 1,
  features: 2,
  attributes: 3,
  types: 4,
  dependencies: 5,
  imports: 6,
  exports: 7,
  signatures: 8,
  rodata: 9,
  globals: 11,
  functions: 12,
  bytecodeVersion: 13,
  bytecode: 14,
  debugInfo: 15,
} as const;

const OLDEST_BYTECODE = 15;
const NEWEST_BYTECODE = 17;
/** f32, f64, yielding and unwinding. */
const KNOWN_FEATURES = 0b1111;
const OPTIONAL_FLAG = 0b10;
const FUNCTION_SIZE = 20;

function readBytecodeVersion(root: Table): BytecodeVersion {
  const packed = root.uint32(MODULE.bytecodeVersion);
  const [major, minor] = [packed >>> 16, packed & 0xffff];
  const needs = `bytecode version ${major}.${minor}`;
  const has = `versions ${OLDEST_BYTECODE}.0 to ${NEWEST_BYTECODE}.0`;
  if (major < OLDEST_BYTECODE) {
    const advice = "compile it again with a 3.x release of IREE";
    throw new RtError("INCOMPATIBLE", `the module has ${needs}, but rt runs ${has}; ${advice}`);
  }
  if (major > NEWEST_BYTECODE || minor > 0) throw tooNew(needs, has);
  return Object.freeze({ major, minor });
}

function readAttributes(owner: Table | undefined, slot: number): Attributes {
  return Object.freeze(Object.fromEntries(owner?.map(slot, (pair) => [pair.string(0), pair.string(1)]) ?? []));
}

function readFunctions(root: Table): FunctionDefinition[] {
  const { buffer } = root.file;
  const { start, count } = root.vector(MODULE.functions, FUNCTION_SIZE);
  const signatureCount = root.vector(MODULE.signatures, 4).count;
  if (signatureCount !== count) throw malformed(`it has ${count} functions, but ${signatureCount} signatures`);
  return root.map(MODULE.signatures, (signature, ordinal) => {
    const position = start + ordinal * FUNCTION_SIZE;
    return {
      signature: parseConvention(signature.string(0)),
      attributes: readAttributes(signature, 1),
      offset: buffer.readUint32(position),
      length: buffer.readUint32(position + 4),
      features: buffer.readUint32(position + 8),
      blockCount: buffer.readUint16(position + 14),
      slotCount: buffer.readUint16(position + 16),
      refCount: buffer.readUint16(position + 18),
    };
  });
}

function readRodata(segment: Table, ordinal: number, container: Container): RodataDefinition {
  // 1 says "not compressed", and 0 says nothing.
  if (segment.uint8(0) > 1) throw tooNew("compressed constants", "no decompressor");
  if (segment.has(2)) {
    const { start, count } = segment.vector(2, 1);
    return { offset: container.flatbufferOffset + start, length: count, externalOffset: undefined };
  }
  const externalOffset = segment.uint64(3);
  const length = segment.uint64(4);
  const offset = length === 0 ? 0 : container.rodataOffset + externalOffset;
  container.checkPresent(offset, length, `constant ${ordinal}`);
  return { offset, length, externalOffset };
}

function readGlobals(root: Table): { globalBytes: number; globalRefs: number } {
  const globals = root.table(MODULE.globals);
  const globalBytes = globals?.uint32(0) ?? 0;
  const globalRefs = globals?.uint32(1) ?? 0;
  if (globalBytes > LIMITS.globalBytes) throw overLimit("bytes of globals", globalBytes, LIMITS.globalBytes);
  if (globalRefs > LIMITS.globalRefs) throw overLimit("global references", globalRefs, LIMITS.globalRefs);
  return { globalBytes, globalRefs };
}

export function readDefinition(image: Image): Definition {
  const container = new Container(image);
  const { flatbuffer } = container;
  const { root } = new Flatbuffer(flatbuffer);
  const bytecodeVersion = readBytecodeVersion(root);
  const features = root.uint32(MODULE.features);
  if (features > KNOWN_FEATURES) {
    throw tooNew(`the VM features 0x${features.toString(16)}`, "0xf (f32, f64, yield and unwind)");
  }
  const exports = root.map(MODULE.exports, (entry) => ({ name: entry.string(0), ordinal: entry.uint32(1) }));
  const functions = readFunctions(root);
  const bytecode = root.vector(MODULE.bytecode, 1);
  return {
    name: root.string(MODULE.name),
    version: root.uint32(MODULE.version),
    bytecodeVersion,
    features,
    attributes: readAttributes(root, MODULE.attributes),
    types: root.map(MODULE.types, (type) => type.string(0)),
    dependencies: root.map(MODULE.dependencies, (entry) =>
      Object.freeze({
        name: entry.string(0),
        minimumVersion: entry.uint32(1),
        optional: (entry.uint32(2) & OPTIONAL_FLAG) !== 0,
      }),
    ),
    imports: root.map(MODULE.imports, (entry) => ({
      name: entry.string(0),
      signature: parseConvention(entry.table(1)?.string(0) ?? ""),
      optional: (entry.uint32(2) & OPTIONAL_FLAG) !== 0,
    })),
    exports,
    functions,
    exportNames: new Map(exports.toReversed().map(({ name, ordinal }) => [ordinal, name])),
    rodata: root.map(MODULE.rodata, (segment, ordinal) => readRodata(segment, ordinal, container)),
    ...readGlobals(root),
    bytecode: flatbuffer.slice(bytecode.start, bytecode.start + bytecode.count),
    flatbuffer,
    flatbufferSize: container.statedSize,
    debugInfo: new DebugInfo(flatbuffer, MODULE.debugInfo, functions.length),
  };
}

/** The name of a function without its module: the name of its export, or else the one that debug information kept. */
export function functionName(definition: Definition, ordinal: number): string {
  return definition.exportNames.get(ordinal) ?? definition.debugInfo.functionName(ordinal) ?? `fn${ordinal}`;
}
