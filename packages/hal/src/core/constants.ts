// The constants that a model's initializers load or compute. On a CPU they get pages of their own, which become
// read-only once they are filled, so that a kernel's stray write cannot change a model for good.
import { NativeBytes, NO_LIMITS } from "@rt/base/internal";
import type { CallFrame } from "@rt/vm/kit";
import { HalBuffer } from "./buffer.ts";
import { CallScope } from "./call-scope.ts";
import type { HalDevice } from "./device.ts";
import { HalFence } from "./fence.ts";
import { waitAsync } from "./waits.ts";

/** The usage bit with which a program promises never to change a buffer that it has filled. */
export const IMMUTABLE_USAGE: number = 1 << 19;
/** Small constants share pages, as memory mappings are scarce. */
const CHUNK_BYTES = 256 << 10;
const ALIGNMENT = 64;

/** The scope of a model's initializers. */
export class InitializerScope extends CallScope {
  /** Not owned: the program may drop one at any time. */
  private readonly constants: HalBuffer[] = [];
  /** Of the work that may be filling them. */
  private readonly fences: HalFence[] = [];
  private chunk: NativeBytes | undefined;
  private chunkUsed = 0;

  constructor(lane: number) {
    super(lane, true);
  }

  allocate(device: HalDevice, byteLength: number): HalBuffer {
    if (!this.chunk || this.chunkUsed + byteLength > this.chunk.byteLength) {
      const chunk = NativeBytes.allocatePages(Math.max(byteLength, CHUNK_BYTES));
      this.chunk?.release();
      [this.chunk, this.chunkUsed] = [chunk, 0];
    }
    const buffer = HalBuffer.overPages(device, this.chunk, this.chunkUsed, byteLength);
    this.chunkUsed += Math.ceil(byteLength / ALIGNMENT) * ALIGNMENT;
    this.constants.push(buffer);
    return buffer;
  }

  override noteQueued(signal: HalFence | null): void {
    if (signal && this.constants.length > 0) this.fences.push(signal.retain());
  }

  /** Without `cancel`, the constants are sealed once the queued work has ended. */
  override end(cancel: boolean): void {
    super.end(cancel);
    this.chunk?.release();
    this.chunk = undefined;
    const constants = this.constants.splice(0);
    const filled = cancel ? null : HalFence.join(this.fences);
    for (const fence of this.fences.splice(0)) fence.release();
    const seal = (): void => constants.forEach((buffer) => buffer.alive && buffer.seal());
    if (!filled) return cancel ? undefined : seal();
    // A failure reaches the program through its own fences.
    waitAsync(filled, NO_LIMITS).then(seal, () => {});
    filled.release();
  }
}

/** Gives undefined for a buffer that is no initializer's constant on a CPU. */
export function allocateConstant(
  { scope }: CallFrame,
  device: HalDevice,
  byteLength: number,
  usage: number,
): HalBuffer | undefined {
  const isConstant = (usage & IMMUTABLE_USAGE) !== 0 && scope instanceof InitializerScope && device.sharesHostMemory;
  return isConstant ? scope.allocate(device, byteLength) : undefined;
}
