/** The bits that one element takes in a buffer, or undefined for a name that is no element type. */
export function elementBits(dtype: string): number | undefined {
  if (dtype === "i1") return 8;
  const complex = /^complex<f(32|64)>$/.exec(dtype);
  if (complex) return 2 * Number(complex[1]);
  const plain = /^(?:[su]?i|\*|bf)([1-9]\d{0,3})$|^f([1-9]\d?)(?:E\dM\d[A-Z0-9]*)?$/.exec(dtype);
  return plain ? Number(plain[1] ?? plain[2]) : undefined;
}

/** Beyond 2^53 this is inexact, but still larger than any file. */
export function elementCount(shape: readonly number[]): number {
  return shape.includes(0) ? 0 : shape.reduce((count, size) => count * size, 1);
}
