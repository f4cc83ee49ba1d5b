// What tells one model of Llama's family from another. All of it is plain data.
import { RtError } from "@rt/base";

export interface Rotary {
  /** For each pair of a head, in radians a position. */
  readonly frequencies: readonly number[];
  /** Multiplies cosines and sines. */
  readonly gain: number;
}

export interface Architecture {
  readonly hiddenSize: number;
  readonly feedForwardSize: number;
  readonly heads: number;
  readonly keyHeads: number;
  readonly headSize: number;
  /** For each layer, how many of the latest keys a query sees, or 0 for all. */
  readonly windows: readonly number[];
  readonly epsilon: number;
  /** Whether each head of the queries and the keys has an RMS norm. */
  readonly normsHeads: boolean;
  readonly contextLength: number;
  readonly rotary: Rotary;
}

export interface Checkpoint {
  readonly architecture: Architecture;
  /** For messages. */
  readonly label: string;
  /** The files of weights, or their index. */
  readonly paths: readonly string[];
  /** Whose names the tensors have. */
  readonly format: "safetensors" | "gguf";
  /** Whether the embeddings serve as the last product's weights. */
  readonly isTied: boolean;
  /** Whether the rows of the queries and the keys pair neighbours for the rotary embedding, rather than halves. */
  readonly pairsNeighbours: boolean;
}

export const MAX_LAYERS = 1024;
export const LARGEST_HEAD = 512;

export function unsupported(label: string, what: string): RtError {
  return new RtError("UNIMPLEMENTED", `${label} has ${what}, which rt does not run`);
}

export function checkFamily(label: string, family: unknown, known: readonly string[]): void {
  if (known.includes(family as string)) return;
  const found = typeof family === "string" ? `has the architecture ${JSON.stringify(family)}` : "names no architecture";
  throw new RtError("UNIMPLEMENTED", `${label} ${found}, but rt runs only ${known.join(", ")}`);
}

export function checkHeads(label: string, heads: number, keyHeads: number, headSize: number): void {
  if (heads % keyHeads !== 0) throw unsupported(label, `${heads} heads for ${keyHeads} heads of keys`);
  if (headSize % 2 !== 0 || headSize > LARGEST_HEAD) throw unsupported(label, `heads of size ${headSize}`);
}
