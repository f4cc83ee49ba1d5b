import { RtError } from "@rt/base";
import { invalidArgument } from "@rt/base/internal";
import { HalBuffer } from "./buffer.ts";
import { HalFence } from "./fence.ts";
import { NO_CALL, queueCopy } from "./queue.ts";
import { NO_LIMITS, waitAsync } from "./waits.ts";

/** Up to here, a copy from a GPU takes less time than a turn of the event loop may. */
const MOST_DIRECT_BYTES = 1 << 18;

/** The bytes of a caller's array, as they are at this moment. */
export function bytesOf(data: unknown, what: string): Uint8Array {
  if (!ArrayBuffer.isView(data)) throw invalidArgument(what, "a typed array", data);
  return data.byteLength === 0 ? new Uint8Array(0) : new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

export function readBytesSync(buffer: HalBuffer, offset: number, length: number): Uint8Array<ArrayBuffer> {
  const resolved = buffer.lengthOf(offset, length);
  let bytes: Uint8Array<ArrayBuffer>;
  try {
    bytes = new Uint8Array(resolved);
  } catch (cause) {
    throw new RtError("RESOURCE_EXHAUSTED", `${resolved} bytes do not fit in one array; read a range at a time`, {
      cause,
    });
  }
  buffer.read(offset, bytes);
  return bytes;
}

export async function readBytes(buffer: HalBuffer, offset: number, length: number): Promise<Uint8Array<ArrayBuffer>> {
  const { device } = buffer;
  const resolved = buffer.lengthOf(offset, length);
  if (!device || device.sharesHostMemory || resolved <= MOST_DIRECT_BYTES)
    return readBytesSync(buffer, offset, resolved);
  const copy = HalBuffer.allocate(undefined, resolved);
  const copied = HalFence.create();
  try {
    queueCopy({ device, wait: null, signal: copied, frame: NO_CALL }, buffer, offset, copy, 0, resolved);
    await waitAsync(copied, NO_LIMITS);
    return readBytesSync(copy, 0, resolved);
  } finally {
    copied.release();
    copy.release();
  }
}
