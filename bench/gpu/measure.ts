import { figureOf } from "../speed/measure.ts";

/** pytorch.py takes as long. */
const MEASURE_MS = 300;
export const WARM_UP_MS = 200;

/** The median time of a call. */
export function millisecondsOf(call: () => void, warmUpMs: number = WARM_UP_MS): number {
  const sample = (duration: number): number[] => {
    const times: number[] = [];
    for (const end = performance.now() + duration; performance.now() < end || times.length < 5;) {
      const start = performance.now();
      call();
      times.push(performance.now() - start);
    }
    return times;
  };
  sample(warmUpMs);
  return figureOf(sample(MEASURE_MS)).median;
}

/** A card multiplies zeros faster than real data. */
export const noise = (length: number): Float32Array => new Float32Array(length).map(() => 2 * Math.random() - 1);
