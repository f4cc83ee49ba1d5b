import { findElementType } from "./elements.ts";

/** Types that files have, and that modules take as plain bytes. */
const FILE_ONLY_BITS = new Map([
  ["f4E2M1FN", 4],
  ["f6E2M3FN", 6],
  ["f6E3M2FN", 6],
  ["*128", 128],
]);

/** The bits that one element takes in a buffer, or undefined for a name that is no element type. */
export function elementBits(dtype: string): number | undefined {
  return findElementType(dtype)?.bits ?? FILE_ONLY_BITS.get(dtype);
}
