import { OwnedBytes } from "@rt/base";
import { checkArray } from "@rt/base/internal";
import { defineHandle } from "@rt/vm/internal";
import { Ref } from "@rt/vm/kit";
import { HalBuffer, WHOLE_BUFFER } from "../core/buffer.ts";
import { readBytes, readBytesSync } from "../core/host-copy.ts";

/** Bytes on a device. The host's reads and writes are not ordered with queued work: wait for its fence first. */
export class DeviceBuffer extends Ref<HalBuffer> {
  get byteLength(): number {
    return this.target.byteLength;
  }

  /** Part of the same memory. */
  subspan(offset: number, length: number = WHOLE_BUFFER): DeviceBuffer {
    return new DeviceBuffer(this.target.subspan(offset, length));
  }

  async read(offset: number = 0, length: number = WHOLE_BUFFER): Promise<Uint8Array> {
    return readBytes(this.target, offset, length);
  }

  readSync(offset: number = 0, length: number = WHOLE_BUFFER): Uint8Array {
    return readBytesSync(this.target, offset, length);
  }

  write(data: ArrayBufferView, offset: number = 0): void {
    checkArray("data", data);
    this.target.write(offset, data);
  }

  /** The memory itself, where the host can reach it. It stays valid whatever becomes of the buffer. */
  map(): OwnedBytes {
    this.target.checkWritable();
    return new OwnedBytes(this.target.map());
  }
}

defineHandle(HalBuffer, DeviceBuffer);
