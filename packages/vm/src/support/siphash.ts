import { words } from "./bits.ts";

/** The words v0 to v3, each as its low half and then its high half. */
const state = new Int32Array(8);
const [V0, V1, V2, V3] = [0, 2, 4, 6];

/** SipHash's four constants, in the same order. */
const INITIAL = [0x70736575, 0x736f6d65, 0x6e646f6d, 0x646f7261, 0x6e657261, 0x6c796765, 0x79746573, 0x74656462];
/** The key that `buffer.hash` uses: the bytes 0 to 15. */
const KEY = [0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c];

/** `sum += other`, and then `other = rotateLeft(other, bits) ^ sum`. */
function mix(sum: number, other: number, bits: number): void {
  const low = state[other];
  const high = state[other + 1];
  state[sum] += low;
  state[sum + 1] += high + (state[sum] >>> 0 < low >>> 0 ? 1 : 0);
  state[other] = ((low << bits) | (high >>> (32 - bits))) ^ state[sum];
  state[other + 1] = ((high << bits) | (low >>> (32 - bits))) ^ state[sum + 1];
}

function swapHalves(word: number): void {
  const low = state[word];
  state[word] = state[word + 1];
  state[word + 1] = low;
}

function rounds(count: number): void {
  for (let round = 0; round < count; round++) {
    mix(V0, V1, 13);
    swapHalves(V0);
    mix(V2, V3, 16);
    mix(V0, V3, 21);
    mix(V2, V1, 17);
    swapHalves(V2);
  }
}

function absorb(low: number, high: number): void {
  state[V3] ^= low;
  state[V3 + 1] ^= high;
  rounds(2);
  state[V0] ^= low;
  state[V0 + 1] ^= high;
}

/** SipHash-2-4. Leaves the result in `words`. */
export function sipHash(bytes: Uint8Array): void {
  INITIAL.forEach((constant, index) => (state[index] = constant ^ KEY[index % 4]));
  const data = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const whole = bytes.length - (bytes.length % 8);
  for (let offset = 0; offset < whole; offset += 8)
    absorb(data.getInt32(offset, true), data.getInt32(offset + 4, true));

  const last = [0, bytes.length << 24];
  bytes.subarray(whole).forEach((byte, index) => (last[index >> 2] |= byte << (8 * (index % 4))));
  absorb(last[0], last[1]);
  state[V2] ^= 0xff;
  rounds(4);
  for (const half of [0, 1]) words[half] = state[V0 + half] ^ state[V1 + half] ^ state[V2 + half] ^ state[V3 + half];
}
