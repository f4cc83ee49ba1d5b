import { RtError } from "@rt/base";
import { asBytes, type RefArgument } from "@rt/hal/internal";
import { describeParameter, type Parameter } from "../parameter-set.ts";
import { pauseIfDue, type Steps } from "../steps.ts";
import type { ModuleState } from "./state.ts";

/** A key is an offset and a length of 4 bytes each. A span is two offsets and a length of 8 bytes each. */
const KEY_BYTES = 8;
const SPAN_BYTES = 24;

/** How a program names parts of parameters: a scope, and three tables. */
export type SpanArguments = readonly [scope: RefArgument, keys: RefArgument, text: RefArgument, spans: RefArgument];

/** A part of a parameter that exists, and its place in a buffer. */
export interface Span {
  readonly parameter: Parameter;
  readonly parameterOffset: number;
  readonly bufferOffset: number;
  readonly length: number;
}

function tableOf(ref: RefArgument): Buffer {
  const { bytes } = asBytes(ref);
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

function readName(keys: Buffer, text: Buffer, index: number): string {
  const start = keys.readUInt32LE(index * KEY_BYTES);
  const end = start + keys.readUInt32LE(index * KEY_BYTES + 4);
  if (end <= text.length) return text.toString("utf8", start, end);
  throw new RtError(
    "OUT_OF_RANGE",
    `the name of parameter ${index} ends at ${end}, in a table of ${text.length} bytes`,
  );
}

/** Inexact from 2^53, which no range check lets pass. */
function readField(spans: Buffer, index: number, field: number): number {
  const at = index * SPAN_BYTES + field * 8;
  return spans.readUInt32LE(at) + spans.readUInt32LE(at + 4) * 2 ** 32;
}

function checkFits({ parameter: { entry, file }, parameterOffset, length }: Span, scope: string): void {
  if (parameterOffset + length <= entry.byteLength) return;
  const type = entry.shape ? ` (${[...entry.shape, entry.dtype].join("x")})` : "";
  const needed = parameterOffset === 0 ? `${length}` : `${length} at offset ${parameterOffset}`;
  throw new RtError(
    "OUT_OF_RANGE",
    `${describeParameter(entry.name, scope)} has ${entry.byteLength} bytes${type} in ${file.path}, ` +
      `but the module needs ${needed}; check that the file has the shapes and types that the module was compiled for`,
  );
}

/** Finds and checks every span, so that nothing is queued for a request that cannot be met. */
export function* resolveSpans(state: ModuleState, [scopeRef, ...tables]: SpanArguments): Steps<Span[]> {
  const scope = scopeRef === null ? "" : asBytes(scopeRef).text;
  const [keys, text, spans] = tables.map(tableOf);
  const count = spans.length / SPAN_BYTES;
  if (!Number.isInteger(count) || keys.length < count * KEY_BYTES) {
    const sizes = `${spans.length} bytes of spans and ${keys.length} of keys`;
    throw new RtError(
      "INVALID_ARGUMENT",
      `expected ${SPAN_BYTES} and ${KEY_BYTES} bytes a parameter, but got ${sizes}`,
    );
  }
  const resolved: Span[] = [];
  for (let index = 0; index < count; index++) {
    const span = {
      parameter: state.find(scope, readName(keys, text, index)),
      parameterOffset: readField(spans, index, 0),
      bufferOffset: readField(spans, index, 1),
      length: readField(spans, index, 2),
    };
    checkFits(span, scope);
    resolved.push(span);
    yield* pauseIfDue(index);
  }
  return resolved;
}
