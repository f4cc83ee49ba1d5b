import { RtError } from "@rt/base";
import { checkArray, NO_LIMITS } from "@rt/base/internal";
import { HalBuffer } from "./buffer.ts";
import { HalFence } from "./fence.ts";
import { NO_CALL, queueCopy } from "./queue.ts";
import { waitAsync } from "./waits.ts";

/** Up to here, a copy from a GPU takes less time than a turn of the event loop may. */
const MAX_DIRECT_BYTES = 1 << 18;

export interface ArrayMaker<A extends ArrayBufferView> {
  new (length: number): A;
  readonly BYTES_PER_ELEMENT: number;
}

/** The bytes of a caller's array, as they are at this moment. */
export function bytesOf(data: unknown, what: string): Uint8Array {
  checkArray(what, data);
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

function newArray<A extends ArrayBufferView>(type: ArrayMaker<A>, byteLength: number): A {
  try {
    return new type(byteLength / type.BYTES_PER_ELEMENT);
  } catch (cause) {
    throw new RtError("RESOURCE_EXHAUSTED", `${byteLength} bytes do not fit in one array; read a range at a time`, {
      cause,
    });
  }
}

/** `offset` and `length` count bytes. */
export function readArraySync<A extends ArrayBufferView>(
  buffer: HalBuffer,
  offset: number,
  length: number,
  type: ArrayMaker<A>,
): A {
  const array = newArray(type, buffer.lengthOf(offset, length));
  buffer.read(offset, array);
  return array;
}

export async function readArray<A extends ArrayBufferView>(
  buffer: HalBuffer,
  offset: number,
  length: number,
  type: ArrayMaker<A>,
): Promise<A> {
  return readInto(buffer, offset, newArray(type, buffer.lengthOf(offset, length)));
}

/** Fills `array`, and does not block on a long copy from a GPU. */
export async function readInto<A extends ArrayBufferView>(buffer: HalBuffer, offset: number, array: A): Promise<A> {
  const { device } = buffer;
  const { byteLength } = array;
  if (!device || device.sharesHostMemory || byteLength <= MAX_DIRECT_BYTES) {
    buffer.read(offset, array);
    return array;
  }
  const copy = HalBuffer.allocate(undefined, byteLength);
  const copied = HalFence.create();
  try {
    queueCopy({ device, wait: null, signal: copied, frame: NO_CALL }, buffer, offset, copy, 0, byteLength);
    await waitAsync(copied, NO_LIMITS);
    if (array.byteLength !== byteLength) throw new RtError("ABORTED", "the array was transferred or resized meanwhile");
    copy.read(0, array);
    return array;
  } finally {
    copied.release();
    copy.release();
  }
}

export function readBytesSync(buffer: HalBuffer, offset: number, length: number): Uint8Array<ArrayBuffer> {
  return readArraySync<Uint8Array<ArrayBuffer>>(buffer, offset, length, Uint8Array);
}

export function readBytes(buffer: HalBuffer, offset: number, length: number): Promise<Uint8Array<ArrayBuffer>> {
  return readArray<Uint8Array<ArrayBuffer>>(buffer, offset, length, Uint8Array);
}
