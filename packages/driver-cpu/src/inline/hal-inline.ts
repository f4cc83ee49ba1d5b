// The `hal_inline` module: buffers and views for programs that work on their memory themselves, with no queues.
import { RtError } from "@rt/base";
import {
  asBuffer,
  asBytes,
  asLength,
  asSize,
  bufferViewFunctions,
  define,
  HalBuffer,
  hostBufferOf,
} from "@rt/hal/internal";
import type { HalFunction, RefArgument as R } from "@rt/hal/internal";
import type { I64 } from "@rt/vm/kit";
import { Storage } from "./storage.ts";

const BUFFER_ALIGNMENT = 64;

function checkAlignment(alignment: number): void {
  if (alignment <= BUFFER_ALIGNMENT) return;
  const message = `the program asks for buffers aligned to ${alignment} bytes, but rt aligns them to ${BUFFER_ALIGNMENT}`;
  throw new RtError("UNIMPLEMENTED", message);
}

/** Takes over the reference to `buffer`. */
function withStorage(buffer: HalBuffer): [HalBuffer, Storage] {
  try {
    return [buffer, Storage.of(buffer)];
  } catch (error) {
    buffer.release();
    throw error;
  }
}

export const inlineFunctions: readonly HalFunction[] = [
  define("buffer.allocate", "iI_rr", ({ devices }, _f, alignment: number, length: I64) => {
    checkAlignment(alignment);
    return withStorage(HalBuffer.allocate(devices[0], asSize(length)));
  }),
  define(
    "buffer.allocate.initialized",
    "irII_rr",
    ({ devices }, _f, alignment: number, source: R, offset: I64, length: I64) => {
      checkAlignment(alignment);
      return withStorage(HalBuffer.copyOf(devices[0], asBytes(source).window(asSize(offset), asSize(length))));
    },
  ),
  define("buffer.wrap", "rII_r", (_s, _f, ref: R, offset: I64, length: I64) => {
    const source = asBytes(ref);
    if (source instanceof Storage) return source.buffer.subspan(asSize(offset), asLength(length));
    return hostBufferOf(source, asSize(offset), asSize(length));
  }),
  define("buffer.subspan", "rII_r", (_s, _f, buffer: R, offset: I64, length: I64) =>
    asBuffer(buffer).subspan(asSize(offset), asLength(length)),
  ),
  define("buffer.length", "r_I", (_s, _f, buffer: R) => asBuffer(buffer).byteLength),
  define("buffer.storage", "r_r", ({ devices }, _f, ref: R) => {
    const buffer = asBuffer(ref);
    buffer.bringTo(devices[0]);
    return Storage.of(buffer);
  }),
  define("device.query.i64", "rr_iI", ({ devices }, _f, category: R, key: R) => {
    const answer = devices[0].query(asBytes(category).text, asBytes(key).text);
    return answer === undefined ? [0, 0] : [1, answer];
  }),
  ...bufferViewFunctions,
];
