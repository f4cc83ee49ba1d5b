import { type CudaForm, formOf, type Planner } from "./form.ts";

const HEADER = "attention.cuh";
/** The largest heads of each form in tiles, and how many queries a thread can then keep in its registers. */
const HEADS = [
  { size: 32, own: 4, keys: 64 },
  { size: 64, own: 2, keys: 64 },
  { size: 128, own: 2, keys: 32 },
  { size: 256, own: 1, keys: 32 },
];
const TEAMS = 16;
/** With fewer blocks, smaller tiles are faster. */
const ENOUGH_BLOCKS = 200;
const MAX_QUERIES_ONE_BY_ONE = 4;

export function inTiles(size: number, own: number, keys: number): CudaForm {
  const [threads, queries] = [8 * TEAMS, own * TEAMS];
  const call = `AttendInTiles<${threads}, ${size}, ${own}, ${keys}>`;
  const floats = (queries + 2 * keys) * (size + 4) + queries * (keys + 8);
  return { ...formOf(`attention_${queries}x${size}`, HEADER, call, threads, 4 * floats), leastBlocks: 3 };
}

export function inTf32(size: number, queries: number, keys: number): CudaForm {
  const call = `AttendInTf32<${2 * queries}, ${size}, ${keys}>`;
  const floats = (queries + 2 * keys) * (size + 4);
  const form = formOf(`attention_${queries}x${size}_in_tf32`, "attention_tf32.cuh", call, 2 * queries, 4 * floats);
  return { ...form, leastBlocks: (size === 32 ? 256 : 128) / queries };
}

const ONE_BY_ONE = formOf("attention_one_by_one", HEADER, "AttendOneByOne<512>", 512, 4 * (4 * 512 + 2 * 32));

export const planAttention: Planner = ({ batch, heads, queries, headSize, valueSize }, math, precision) => {
  const fit = HEADS.find(({ size }) => math.and(math.atMost(headSize, size), math.atMost(valueSize, size)) === 1);
  const blocks = math.product([batch, heads, queries, math.ceilDiv(valueSize, 64)]);
  const last = { form: ONE_BY_ONE, suits: 1, blocks };
  if (!fit) return { launches: [last] };
  const tiled = [...new Set([fit.own, 1])].map((own) => {
    const blocks = math.product([batch, heads, math.ceilDiv(queries, own * TEAMS)]);
    const suits =
      own === 1
        ? math.atMost(MAX_QUERIES_ONE_BY_ONE + 1, queries)
        : math.and(math.atMost((own * TEAMS) / 2 + 1, queries), math.atMost(ENOUGH_BLOCKS, blocks));
    return { form: inTiles(fit.size, own, fit.keys), suits, blocks };
  });
  if (precision === "f32" || fit.size > 128) return { launches: [...tiled, last] };
  // tf32 is as exact as either kind of half precision.
  const tensorBlocks = math.product([batch, heads, math.ceilDiv(queries, 64)]);
  const suits = math.and(math.atMost(33, queries), math.atMost(ENOUGH_BLOCKS / 5, tensorBlocks));
  return {
    launches: [{ form: inTf32(fit.size, 64, fit.keys), suits, blocks: tensorBlocks }, ...tiled.slice(-1), last],
  };
};

export const planCacheWrite: Planner = ({ rows }) => ({
  launches: [{ form: formOf("cache_write", "paged.cuh", "CacheWrite<1024>", 1024), suits: 1, blocks: rows }],
});

function pagedInTf32(size: number, warps: number): CudaForm {
  const call = `PagedAttentionInTf32<${32 * warps}, ${size}>`;
  const floats = 16 * (size + 4 + warps * (size + 6));
  return {
    ...formOf(`paged_attention_${size}_in_tf32`, "paged_tf32.cuh", call, 32 * warps, 4 * floats),
    leastBlocks: 2,
  };
}

/** With few rows, more warps share the pages of each. */
export const planPagedAttention: Planner = (scalars, math, precision) => {
  const { rows, heads, keyHeads, headSize, sequenceCount } = scalars;
  const size = [64, 128, 256].find((most) => math.atMost(headSize, most) === 1) ?? 512;
  const blocks = math.product([rows, heads]);
  const [few, many] = [16, 4].map((warps) => ({
    form: formOf(
      `paged_attention_${size}_by_${warps}`,
      "paged.cuh",
      `PagedAttention<${32 * warps}, ${size}>`,
      32 * warps,
      4 * (size + warps * (size + 2)),
    ),
    suits: warps === 4 ? 1 : math.atMost(blocks, ENOUGH_BLOCKS),
    blocks,
  }));
  const isInQuads = math.atMost(math.product([4, math.ceilDiv(headSize, 4)]), headSize) === 1;
  if (precision === "f32" || size > 128 || !isInQuads) return { launches: [few, many] };
  // Each sequence's last tile may be a part of one.
  const tiles = math.add(math.ceilDiv(math.product([rows, math.ceilDiv(heads, keyHeads)]), 16), sequenceCount);
  const tiled = { form: pagedInTf32(size, 4), suits: 1, blocks: math.product([tiles, keyHeads]) };
  return { launches: [few, tiled], counts: [blocks] };
};
