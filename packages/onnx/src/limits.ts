import { RtError } from "@rt/base";

/** What a model may hold. Each is far above what real files do, and is checked before any work depends on it. */
export const LIMITS = {
  /** Bytes of the model's own file, and of one tensor: the most that a typed array holds on Node 20. */
  bytes: 4_294_967_295,
  /** Messages in the file, such as nodes, attributes and dimensions, together with the elements of their lists. */
  parts: 20_000_000,
  /** Subgraphs within subgraphs, and calls within functions. */
  nesting: 32,
  /** Nodes, where those of a function count for each call. */
  nodes: 1_000_000,
  rank: 64,
} as const;

export function checkLimit(what: string, value: number, limit: number): void {
  if (value > limit) throw new RtError("RESOURCE_EXHAUSTED", `${what} is ${value}, but the limit is ${limit}`);
}
