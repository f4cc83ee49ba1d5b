import { RtError } from "@rt/base";
import { describeContent } from "@rt/base/internal";
import { damaged, overLimit } from "./errors.ts";
import type { Image } from "./image.ts";
import { isZip, readEntries, type ZipEntry } from "./zip.ts";

const IDENTIFIER = "IREE";
const SIZE_PREFIX = 4;
const HEADER_SIZE = 12;
const RODATA_ALIGNMENT = 64;
const LARGEST_FLATBUFFER = 2 ** 31 - 1;

interface Extent {
  readonly offset: number;
  readonly length: number;
}

/** Finds the parts of a module's file, zipped or not. In a zip file, no part lies outside what a checksum covers. */
export class Container {
  readonly flatbuffer: Uint8Array;
  readonly flatbufferOffset: number;
  readonly statedSize: number;
  /** What the offsets of external rodata count from. */
  readonly rodataOffset: number;
  private readonly extents: readonly Extent[];

  constructor(image: Image) {
    const entries = isZip(image) ? readEntries(image) : undefined;
    this.extents = entries ?? [{ offset: 0, length: image.size }];

    const [first] = this.extents;
    const head = image.window(first.offset, Math.min(first.length, 4096), "the first entry");
    if (String.fromCharCode(...head.subarray(8, HEADER_SIZE)) !== IDENTIFIER) throw notAModule(head, entries);

    const statedSize = image.fields(first.offset, SIZE_PREFIX, "the size").getUint32(0, true);
    // In a zip file, the compiler counts the prefix in the size.
    const size = statedSize === entries?.[0].length ? statedSize - SIZE_PREFIX : statedSize;
    this.statedSize = statedSize;
    this.flatbufferOffset = first.offset + SIZE_PREFIX;
    this.checkPresent(this.flatbufferOffset, size, "the program");
    if (size > LARGEST_FLATBUFFER) throw overLimit("bytes of program", size, LARGEST_FLATBUFFER);
    this.flatbuffer = image.window(this.flatbufferOffset, size, "the program");
    this.rodataOffset = Math.ceil((this.flatbufferOffset + statedSize) / RODATA_ALIGNMENT) * RODATA_ALIGNMENT;
  }

  checkPresent(offset: number, length: number, what: string): void {
    let low = 0;
    for (let high = this.extents.length - 1; low < high;) {
      const middle = (low + high + 1) >> 1;
      if (this.extents[middle].offset <= offset) low = middle;
      else high = middle - 1;
    }
    const extent = this.extents[low];
    const end = extent.offset + extent.length;
    if (offset + length <= end) return;
    throw damaged(`${what} needs ${length} bytes at offset ${offset}, but the data there ends at ${end}`);
  }
}

function notAModule(head: Uint8Array, entries: readonly ZipEntry[] | undefined): RtError {
  const found = entries ? `a zip file that starts with "${entries[0].name}"` : describeContent(head);
  return new RtError("INVALID_ARGUMENT", `expected a compiled module (.vmfb), but got ${found}`);
}
