// New buffers that are filled where they lie: by the GPU's queue, or else by this thread, which then waits for no model.
import { NO_LIMITS } from "@rt/base/internal";
import {
  HalBuffer,
  type HalDevice,
  HalFence,
  NO_CALL,
  type Submission,
  queueCopy,
  queueFill,
  waitSync,
} from "@rt/hal/internal";

const PIECE_BYTES = 1 << 18;

/** `source` is a buffer of `byteLength` bytes on `device`. Without one, the new buffer holds zeros. */
export function filledBuffer(device: HalDevice | undefined, byteLength: number, source?: HalBuffer): HalBuffer {
  const buffer = HalBuffer.allocate(device, byteLength);
  try {
    if (device && !device.sharesHostMemory && byteLength > 0) fillOnQueue(device, buffer, source);
    else fillFromHost(buffer, source);
    return buffer;
  } catch (error) {
    buffer.release();
    throw error;
  }
}

function fillOnQueue(device: HalDevice, buffer: HalBuffer, source: HalBuffer | undefined): void {
  const signal = HalFence.create();
  try {
    const submission: Submission = { device, wait: null, signal, frame: NO_CALL };
    if (source) queueCopy(submission, source, 0, buffer, 0, buffer.byteLength);
    else queueFill(submission, buffer, 0, buffer.byteLength, 0, 1);
    waitSync(signal, NO_LIMITS);
  } finally {
    signal.release();
  }
}

function fillFromHost(buffer: HalBuffer, source: HalBuffer | undefined): void {
  const whole = new Uint8Array(Math.min(buffer.byteLength, PIECE_BYTES));
  for (let offset = 0; offset < buffer.byteLength; offset += PIECE_BYTES) {
    const piece = whole.subarray(0, buffer.byteLength - offset);
    source?.read(offset, piece);
    buffer.write(offset, piece);
  }
}
