import { describeKernel, type Kernel, type View, view } from "./description.ts";
import { MULTIPLY_ADDS_PER_GROUP } from "./products.ts";
import { ELEMENTS_PER_GROUP } from "./rows.ts";

/** How many tokens a page of a key-value cache holds. */
export const PAGE_TOKENS = 16;

/** The columns of `sequences` that come before the page table. */
export const SEQUENCE_HEAD = 2;

const PAGED = ["rows", "keyHeads", "headSize", "pages", "sequenceCount", "tableWidth"] as const;

/**
 * What the kernels of a paged cache share.
 *
 * - Each row of `sequences[sequenceCount, 2 + tableWidth]` is the position of a sequence's first new token, the number of
 *   its new tokens, and its pages in order. The new tokens of all sequences, one after another, are the `rows`.
 * - `cache` is `[pages, keyHeads]` of keys `[headSize, 16]` followed by values `[16, headSize]`.
 * - `rotation[rows, 2, headSize / 2]` has cosines and sines. They turn the halves `(a, b)` of a head into
 *   `(a * cos - b * sin, b * cos + a * sin)`. `headSize` is even, and at most 512.
 *
 * Counts that do not add up to `rows`, and a page that lies outside the table or the cache, are refused.
 */
type PagedScalar = (typeof PAGED)[number];

/**
 * Stores the rotated keys and the values, both `[rows, keyHeads * headSize]`, in the cache `y`, and leaves the rest of it.
 * The work is the number of elements stored.
 */
export const cacheWrite: Kernel<"k" | "v" | "rotation" | "sequences" | "y", PagedScalar | View<"k" | "v", "Row">> =
  describeKernel(
    "rt_cache_write_v1",
    { k: "f32", v: "f32", rotation: "f32", sequences: "i32", y: "f32" },
    [...PAGED, ...view("k", "Row"), ...view("v", "Row")],
    ELEMENTS_PER_GROUP,
  );

/**
 * Causal attention of the rotated queries `[rows, heads * headSize]` to the cache, which already holds their own tokens.
 * Heads are grouped as in `attention`. A `window` above 0 is the number of latest keys that a query sees. Slots that no
 * query sees may hold anything. The work is `rows * heads * headSize * tableWidth * 32`.
 */
export const pagedAttention: Kernel<
  "q" | "rotation" | "sequences" | "cache" | "y",
  PagedScalar | View<"q", "Row"> | "heads" | "window" | "scale"
> = describeKernel(
  "rt_paged_attention_v1",
  { q: "f32", rotation: "f32", sequences: "i32", cache: "f32", y: "f32" },
  [...PAGED, ...view("q", "Row"), "heads", "window", "scale"],
  MULTIPLY_ADDS_PER_GROUP,
);
