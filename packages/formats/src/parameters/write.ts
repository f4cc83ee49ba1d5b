import { ftruncateSync } from "node:fs";
import { extname } from "node:path";
import { RtError } from "@rt/base";
import { checkSize, invalidArgument, toRtError, writeWhole } from "@rt/base/internal";
import { elementCount } from "../elements.ts";
import { toPath, withFile, writeBytes } from "../byte-source.ts";
import { checkLimit, LIMITS } from "../limits.ts";
import {
  expandSplat,
  type FileLayout,
  isSize,
  MAPPABLE_ALIGNMENT,
  type ParameterDescription,
  quote,
  SPLAT_WIDTHS,
} from "./entry.ts";
import { byteLengthOf } from "./gguf-types.ts";
import { checkFormat, FORMATS, type ParameterFormat, readIndex } from "./table.ts";

const PIECE_BYTES = 1 << 23;

/** A parameter to write. Its content is `splat`, else `bytes`, else what `read` gives. */
export interface NewParameter extends Omit<ParameterDescription, "byteLength"> {
  /** Needed where there are no `bytes`. */
  readonly byteLength?: number;
  readonly bytes?: Uint8Array;
  /** Gives one piece, of a few MiB at most, so that a parameter of any size can be written. */
  readonly read?: (offset: number, length: number) => Uint8Array;
}

export interface WriteParametersOptions {
  /** By default, what the path's extension says. */
  readonly format?: ParameterFormat;
  /** Of each parameter's data in an .irpa or .gguf file: a power of two. The default, 64, lets a CPU use it in place. */
  readonly alignment?: number;
  /** A .safetensors or .gguf file whose own metadata, such as a tokenizer, is kept where the new file has its format. */
  readonly metadataFrom?: string | URL;
}

type CheckedParameter = ParameterDescription & { readonly read: NonNullable<NewParameter["read"]> };

function contentOf({ splat, bytes, read }: NewParameter, byteLength: number): CheckedParameter["read"] {
  if (splat !== undefined) {
    if (splat instanceof Uint8Array && SPLAT_WIDTHS.includes(splat.length) && byteLength % splat.length === 0) {
      return (offset, length) => expandSplat(splat, offset, length);
    }
    throw invalidArgument("splat", `a Uint8Array of 1, 2, 4, 8 or 16 bytes that divides ${byteLength}`, splat);
  }
  if (bytes instanceof Uint8Array && bytes.length === byteLength) {
    return (offset, length) => bytes.subarray(offset, offset + length);
  }
  if (bytes === undefined && typeof read === "function") return read;
  throw invalidArgument("bytes", `a Uint8Array of ${byteLength} bytes, or else "splat" or "read"`, bytes);
}

function checkType({ dtype, shape }: NewParameter, byteLength: number): void {
  if (dtype === undefined && shape === undefined) return;
  if (!Array.isArray(shape) || shape.length > LIMITS.rank || !shape.every(isSize)) {
    throw invalidArgument("shape", `an array of up to ${LIMITS.rank} sizes`, shape);
  }
  const needed = typeof dtype === "string" ? byteLengthOf(dtype, elementCount(shape), byteLength) : undefined;
  if (needed === undefined) throw invalidArgument("dtype", 'an element type such as "f32"', dtype);
  if (needed !== byteLength)
    throw invalidArgument(`the bytes of ${[...shape, dtype].join("x")}`, `${needed}`, byteLength);
}

function checkParameter(parameter: NewParameter): CheckedParameter {
  const { name, metadata } = Object(parameter) as NewParameter;
  if (typeof name !== "string" || Buffer.byteLength(name) > LIMITS.nameBytes) {
    throw invalidArgument("a parameter's name", `a string of up to ${LIMITS.nameBytes} bytes`, name);
  }
  try {
    const byteLength = checkSize("byteLength", parameter.byteLength ?? parameter.bytes?.length);
    checkType(parameter, byteLength);
    if (metadata !== undefined && !(metadata instanceof Uint8Array)) {
      throw invalidArgument("metadata", "a Uint8Array", metadata);
    }
    return { ...parameter, byteLength, read: contentOf(parameter, byteLength) };
  } catch (error) {
    throw toRtError(error).withContext(`in the parameter ${quote(name)}`);
  }
}

function checkNames(parameters: readonly CheckedParameter[], format: ParameterFormat): void {
  checkLimit("the number of parameters", parameters.length, LIMITS.parameters);
  const taken = new Set(FORMATS[format].reservedNames);
  for (const { name } of parameters) {
    if (taken.has(name)) throw new RtError("ALREADY_EXISTS", `the name ${quote(name)} is taken in this file`);
    taken.add(name);
  }
}

function layOut(parameters: CheckedParameter[], format: ParameterFormat, options: WriteParametersOptions): FileLayout {
  const { alignment = MAPPABLE_ALIGNMENT, metadataFrom } = options;
  const minAlignment = FORMATS[format].minAlignment ?? 1;
  if (!Number.isInteger(Math.log2(alignment)) || alignment < minAlignment || alignment > 2 ** 30) {
    throw invalidArgument("alignment", `a power of two from ${minAlignment} to 2^30`, alignment);
  }
  const model = metadataFrom === undefined ? undefined : withFile(toPath(metadataFrom), readIndex);
  const metadata = model?.format === format ? (model.metadata ?? []) : [];
  return FORMATS[format].layOut(parameters, { alignment, metadata });
}

function writeContent(descriptor: number, { name, byteLength, splat, read }: CheckedParameter, position: number): void {
  if (splat?.every((byte) => byte === 0)) return;
  for (let offset = 0; offset < byteLength; offset += PIECE_BYTES) {
    const length = Math.min(PIECE_BYTES, byteLength - offset);
    const piece = read(offset, length);
    if (!(piece instanceof Uint8Array) || piece.length !== length) {
      throw invalidArgument(`a piece of ${quote(name)}`, `a Uint8Array of ${length} bytes`, piece);
    }
    writeBytes(descriptor, piece, position + offset);
  }
}

/** Writes a parameter file, whole or not at all. Only .irpa has splats: the other formats store them in full. */
export function writeParameters(
  path: string | URL,
  parameters: readonly NewParameter[],
  options: WriteParametersOptions = {},
): void {
  const target = toPath(path);
  const format = checkFormat(options.format ?? extname(target).slice(1).toLowerCase());
  if (!Array.isArray(parameters)) throw invalidArgument("parameters", "an array", parameters);
  const checked = Array.from(parameters, checkParameter);
  checkNames(checked, format);
  const { header, offsets, size } = layOut(checked, format, options);
  writeWhole(target, (descriptor) => {
    ftruncateSync(descriptor, size);
    writeBytes(descriptor, header, 0);
    offsets.forEach((offset, index) => {
      if (offset !== undefined) writeContent(descriptor, checked[index], offset);
    });
  });
}
