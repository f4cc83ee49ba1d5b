import type { HalBuffer, HalCommandBuffer } from "@rt/hal/internal";
import { expandSplat } from "@rt/formats/internal";

const WIDEST_FILL = 8;
const SEED_BYTES = 1024;

function shortestPeriod(pattern: Uint8Array): number {
  let period = pattern.length;
  while (period > 1 && pattern.every((byte, index) => byte === pattern[index % (period / 2)])) period /= 2;
  return period;
}

/** Records what puts `length` bytes of a splat, from `splatOffset` in it, at `offset` of `target`. */
export function recordSplat(
  commands: HalCommandBuffer,
  pattern: Uint8Array,
  splatOffset: number,
  target: HalBuffer,
  offset: number,
  length: number,
): void {
  const period = shortestPeriod(pattern);
  if (period <= WIDEST_FILL && length % period === 0 && (target.offset + offset) % period === 0) {
    const word = Buffer.alloc(WIDEST_FILL);
    word.set(expandSplat(pattern, splatOffset, period));
    commands.fill(word.readBigInt64LE(), period);
    commands.bind(target, 0, offset, length);
    return;
  }
  // No device fills with this pattern or at this offset, so a few repeats are written and then doubled.
  const seed = expandSplat(pattern, splatOffset, Math.min(length, SEED_BYTES));
  commands.update(seed);
  commands.bind(target, 0, offset, seed.length);
  for (let filled = seed.length; filled < length; filled *= 2) {
    const more = Math.min(filled, length - filled);
    commands.barrier();
    commands.copy();
    commands.bind(target, 0, offset, more);
    commands.bind(target, 0, offset + filled, more);
  }
}
