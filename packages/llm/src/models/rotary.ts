// The angles of rotary embeddings. They are rounded to f32 where transformers rounds them, as models are trained so.
import { type Rotary, unsupported } from "./architecture.ts";

/** With the names of a checkpoint's config. */
export interface Scaling {
  readonly rope_type: string;
  readonly factor: number;
  readonly original_max_position_embeddings: number;
  readonly low_freq_factor?: number | null;
  readonly high_freq_factor?: number | null;
  readonly beta_fast?: number | null;
  readonly beta_slow?: number | null;
  readonly attention_factor?: number | null;
  readonly truncate?: boolean | null;
}

const clamp = (share: number): number => Math.min(Math.max(share, 0), 1);

/** For each pair, how much of it is slowed down by the factor, from 0 to 1. */
function slowedShare(
  scaling: Scaling,
  theta: number,
  headSize: number,
  label: string,
): (frequency: number, pair: number) => number {
  const turnsPerFrequency = scaling.original_max_position_embeddings / (2 * Math.PI);
  switch (scaling.rope_type) {
    case "default":
      return () => 0;
    case "linear":
      return () => 1;
    case "llama3": {
      const [low, high] = [scaling.low_freq_factor ?? 1, scaling.high_freq_factor ?? 4];
      return (frequency) => clamp((high - frequency * turnsPerFrequency) / (high - low));
    }
    case "yarn": {
      const pairWith = (turns: number): number =>
        (headSize * Math.log(turnsPerFrequency / turns)) / (2 * Math.log(theta));
      const [fast, slow] = [pairWith(scaling.beta_fast || 32), pairWith(scaling.beta_slow || 1)];
      const rounds = scaling.truncate ?? true;
      const [first, last] = [
        Math.max(rounds ? Math.floor(fast) : fast, 0),
        Math.min(rounds ? Math.ceil(slow) : slow, headSize - 1),
      ];
      return (_, pair) => clamp((pair - first) / (last - first || 0.001));
    }
    default:
      throw unsupported(label, `rotary scaling of the type ${JSON.stringify(scaling.rope_type)}`);
  }
}

export function rotaryOf(theta: number, headSize: number, scaling: Scaling, label: string): Rotary {
  const { fround } = Math;
  const shareOf = slowedShare(scaling, theta, headSize, label);
  const frequencies = Array.from({ length: headSize / 2 }, (_, pair) => {
    const frequency = fround(1 / fround(theta ** fround((2 * pair) / headSize)));
    const share = shareOf(frequency, pair);
    return fround(frequency * (1 - share + share / scaling.factor));
  });
  const yarnGain = scaling.attention_factor ?? 1 + 0.1 * Math.log(Math.max(scaling.factor, 1));
  return { frequencies, gain: scaling.rope_type === "yarn" ? yarnGain : 1 };
}

/** The cosines of a position, and then its sines. */
export function rotationAt({ frequencies, gain }: Rotary, position: number): Float32Array {
  const angles = frequencies.map((frequency) => Math.fround(position * frequency));
  return Float32Array.from([Math.cos, Math.sin].flatMap((part) => angles.map((angle) => gain * part(angle))));
}
