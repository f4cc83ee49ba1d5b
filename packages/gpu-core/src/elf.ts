import { RtError } from "@rt/hal/driver";

const HEADER_SIZE = 64;
const SECTION_WITHOUT_BYTES = 8;

export function isElf(image: Buffer): boolean {
  return image.toString("latin1", 0, 4) === "\x7fELF";
}

/** Checks that an ELF image holds all that its headers describe, as a vendor's loader reads on trust. */
export function checkElf(image: Buffer): void {
  function checkRange(what: string, offset: number, length: number): void {
    if (offset + length <= image.length) return;
    const problem = `${what} ends at byte ${offset + length}, but the image has ${image.length}`;
    throw new RtError("INVALID_ARGUMENT", `a GPU kernel image is cut short or malformed: ${problem}`);
  }
  const long = (at: number): number => Number(image.readBigUInt64LE(at));
  /** Where each entry of a table of headers starts. */
  function entries(what: string, offset: number, sizeAt: number, leastSize: number): number[] {
    const size = Math.max(image.readUInt16LE(sizeAt), leastSize);
    const count = image.readUInt16LE(sizeAt + 2);
    checkRange(what, offset, size * count);
    return Array.from({ length: count }, (_, index) => offset + index * size);
  }

  checkRange("its header", 0, HEADER_SIZE);
  for (const at of entries("its table of segments", long(32), 54, 56))
    checkRange("a segment", long(at + 8), long(at + 32));
  for (const at of entries("its table of sections", long(40), 58, 64)) {
    if (image.readUInt32LE(at + 4) !== SECTION_WITHOUT_BYTES) checkRange("a section", long(at + 24), long(at + 32));
  }
}
