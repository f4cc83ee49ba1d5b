import { RtError } from "@rt/base";

/** The index of the largest, or of the first among equals. */
export function argmax(logits: Float32Array): number {
  let best = 0;
  let top = -Infinity;
  for (let token = 0; token < logits.length; token++) {
    // NaN passes this test too, and ends the search.
    if (logits[token] <= top) continue;
    top = logits[(best = token)];
    if (Number.isNaN(top)) break;
  }
  if (Number.isFinite(top)) return best;
  throw new RtError("DATA_LOSS", `the model gave a logit of ${top}: its weights are damaged, or its numbers overflow`);
}

/** The indices of the `count` largest, from the largest down. */
export function largest(values: Float32Array, count: number): number[] {
  const kept: number[] = [];
  const trim = (): unknown => kept.sort((a, b) => values[b] - values[a]).splice(count);
  let floor = -Infinity;
  for (let index = 0; index < values.length && count > 0; index++) {
    if (values[index] <= floor || kept.push(index) < 2 * count) continue;
    trim();
    floor = values[kept[count - 1]];
  }
  trim();
  return kept;
}

/** What a logit exceeds its log-probability by. */
export function logSumExp(logits: Float32Array): number {
  const top = logits[argmax(logits)];
  let total = 0;
  for (let token = 0; token < logits.length; token++) total += Math.exp(logits[token] - top);
  return top + Math.log(total);
}
