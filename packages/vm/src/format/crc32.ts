/** Below this size, loading node:zlib costs more than it saves. */
const SMALLEST_FOR_ZLIB = 32 << 10;
const REVERSED_POLYNOMIAL = 0xedb88320;

let table: Int32Array | undefined;

function makeTable(): Int32Array {
  const remainders = new Int32Array(256);
  for (let byte = 0; byte < 256; byte++) {
    let remainder = byte;
    for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? REVERSED_POLYNOMIAL : 0);
    remainders[byte] = remainder;
  }
  return remainders;
}

export function portableCrc32(bytes: Uint8Array, previous: number): number {
  const remainders = (table ??= makeTable());
  let state = ~previous;
  for (let index = 0, end = bytes.length; index < end; index++) {
    state = remainders[(state ^ bytes[index]) & 0xff] ^ (state >>> 8);
  }
  return ~state >>> 0;
}

/** Continues the CRC-32 `previous`, which is 0 at the start. */
export function crc32(bytes: Uint8Array, previous: number): number {
  // Early releases of Node 20 have neither function.
  const native = bytes.length >= SMALLEST_FOR_ZLIB ? process.getBuiltinModule?.("node:zlib").crc32 : undefined;
  return (native ?? portableCrc32)(bytes, previous);
}
