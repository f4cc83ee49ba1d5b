// Reads the container that schema/executable.fbs describes.
import { Flatbuffer, RtError, type Table } from "@rt/hal/driver";

export interface Kernel {
  readonly name: string;
  readonly image: number;
  readonly block: readonly number[];
  readonly sharedBytes: number;
  readonly constantCount: number;
  readonly bindingCount: number;
}

export interface GpuExecutable {
  readonly images: Buffer[];
  readonly kernels: Kernel[];
}

const HEADER_SIZE = 64;

function malformed(problem: string): RtError {
  return new RtError("INVALID_ARGUMENT", `a GPU executable is malformed: ${problem}`);
}

function withoutHeader(data: Buffer, identifier: string): Buffer {
  if (data.toString("latin1", 0, 4) !== identifier) return data;
  if (data.length < HEADER_SIZE) throw malformed(`it has ${data.length} bytes, fewer than its header`);
  const version = data.readUInt32LE(4);
  if (version !== 0) {
    throw new RtError("INCOMPATIBLE", `a GPU executable has version ${version}, but rt reads version 0; update rt`);
  }
  const length = Number(data.readBigUInt64LE(8));
  const room = data.length - HEADER_SIZE;
  if (length > room) throw malformed(`its header promises ${length} bytes, but ${room} follow`);
  return data.subarray(HEADER_SIZE, HEADER_SIZE + length);
}

function readKernel(table: Table, ordinal: number, imageCount: number): Kernel {
  const name = table.string(1);
  const image = table.uint32(0);
  const block = table.uint32Struct(2, 3);
  if (name === "" || name.includes("\0")) throw malformed(`kernel ${ordinal} has no usable name`);
  if (image >= imageCount) throw malformed(`kernel ${name} is in image ${image}, but there are ${imageCount}`);
  if (!block || block.includes(0)) throw malformed(`kernel ${name} has no threads in its workgroup`);
  const bindingCount = table.vector(5, 8).count;
  return { name, image, block, sharedBytes: table.uint32(3), constantCount: table.uint32(4), bindingCount };
}

/** The images are views of `bytes`. */
export function readExecutable(bytes: Uint8Array, identifier: string): GpuExecutable {
  const data = withoutHeader(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), identifier);
  if (data.toString("latin1", 4, 8) !== identifier) throw malformed(`it lacks the identifier ${identifier}`);
  const file = new Flatbuffer(data);
  const { root } = file;
  const images = root.map(1, (table, ordinal) => {
    const { start, count } = table.vector(0, 1);
    if (count === 0) throw malformed(`image ${ordinal} is empty`);
    file.spend(count);
    return data.subarray(start, start + count);
  });
  return { images, kernels: root.map(0, (table, ordinal) => readKernel(table, ordinal, images.length)) };
}
