// The tiles of products and convolutions, and the choice among them.
import type { WeightType } from "../pack.ts";
import type { Arithmetic, CudaForm, Launch, Planner, Precision } from "./form.ts";

export interface Tile {
  /** Its rows and columns, and the depth of a stage. */
  readonly shape: readonly [number, number, number];
  /** The rows and columns of one thread's sums, or with tensor cores of one warp's. */
  readonly own: readonly [number, number];
  readonly threads: number;
  readonly stages: number;
  readonly leastBlocks: number;
  /** With fewer blocks than this, a smaller tile is faster. */
  readonly enough: number;
}

/** Largest first. Tuned on an H100, and within the 99 KiB of shared memory that every card since sm_80 has. */
const FMA_TILES: readonly Tile[] = [
  { shape: [128, 64, 16], own: [8, 8], threads: 128, stages: 3, leastBlocks: 3, enough: 700 },
  { shape: [64, 64, 32], own: [8, 8], threads: 128, stages: 3, leastBlocks: 3, enough: 300 },
  { shape: [64, 32, 64], own: [8, 4], threads: 256, stages: 3, leastBlocks: 2, enough: 67 },
  { shape: [32, 32, 64], own: [8, 4], threads: 256, stages: 4, leastBlocks: 2, enough: 67 },
  { shape: [16, 32, 128], own: [8, 4], threads: 256, stages: 3, leastBlocks: 2, enough: 67 },
];

const TENSOR_TILES: readonly Tile[] = [
  { shape: [128, 128, 16], own: [64, 64], threads: 128, stages: 4, leastBlocks: 2, enough: 500 },
  { shape: [96, 128, 32], own: [48, 64], threads: 128, stages: 3, leastBlocks: 2, enough: 110 },
  { shape: [64, 64, 32], own: [32, 32], threads: 256, stages: 4, leastBlocks: 2, enough: 90 },
  { shape: [32, 32, 64], own: [32, 32], threads: 128, stages: 4, leastBlocks: 3, enough: 67 },
  { shape: [16, 32, 128], own: [16, 32], threads: 256, stages: 3, leastBlocks: 2, enough: 20 },
];

/** These wait for memory, so tensor cores would gain them nothing. */
const SMALL_TILES: readonly Tile[] = [
  { shape: [8, 16, 128], own: [4, 4], threads: 128, stages: 4, leastBlocks: 4, enough: 1 },
  { shape: [4, 16, 128], own: [4, 4], threads: 128, stages: 4, leastBlocks: 4, enough: 0 },
];

/** What multiplies: plain multiply-adds for f32, and tensor cores for the others. */
export type Core = Precision | "i8" | "f16Pairs" | "bf16Pairs";

const withCore = (tiles: readonly Tile[], core: Core): [Tile, Core][] => tiles.map((tile) => [tile, core]);

export const tilesFor = (precision: Precision): [Tile, Core][] => [
  ...withCore(precision === "f32" ? FMA_TILES : TENSOR_TILES, precision),
  ...withCore(SMALL_TILES, "f32"),
];

/** Their depth counts words of four bytes. */
export const INTEGER_TILES: [Tile, Core][] = withCore(
  [
    { shape: [128, 64, 16], own: [64, 32], threads: 128, stages: 4, leastBlocks: 3, enough: 250 },
    { shape: [64, 32, 32], own: [32, 32], threads: 256, stages: 4, leastBlocks: 2, enough: 100 },
    { shape: [16, 32, 64], own: [16, 32], threads: 256, stages: 4, leastBlocks: 2, enough: 0 },
  ],
  "i8",
);

const CORES = {
  f32: ["FmaCore"],
  tf32: ["TensorCore", "InTf32"],
  f16: ["TensorCore", "InF16"],
  bf16: ["TensorCore", "InBf16"],
  i8: ["IntegerCore"],
  f16Pairs: ["PairsCore", "InF16"],
  bf16Pairs: ["PairsCore", "InBf16"],
};
const WEIGHTS = { f32: "float", f16: "F16", bf16: "Bf16" } as const;

/** What a kernel's forms share. `call` gets the first arguments of its template. */
export interface Product {
  readonly name: string;
  readonly header: string;
  /** Of an element of the right operand, in shared memory. */
  readonly weightBytes: number;
  call(tileAndCore: string): string;
}

export function productForm({ name, header, weightBytes, call }: Product, tile: Tile, core: Core): CudaForm {
  const { shape, own, threads, stages, leastBlocks } = tile;
  const [rows, columns, depth] = shape;
  const isPlain = core === "f32";
  const type = `TileOf<${shape.join(", ")}, ${stages}, ${threads}>`;
  const [template, ...more] = CORES[core];
  // As product.cuh lays them out. The sums take the place of the stages.
  const padding = template === "PairsCore" ? 0 : 16 * rows + depth * (isPlain ? 16 : 32);
  const stage = depth * (4 * rows + columns * weightBytes) + padding;
  const slices = ((isPlain ? threads : threads / 32) * own[0] * own[1]) / (rows * columns);
  return {
    name: `${name}_${rows}x${columns}${template === "TensorCore" ? `_in_${core}` : ""}`,
    sharedBytes: Math.max(stages * stage, 4 * slices * rows * (columns + 4)),
    call: call(`${type}, ${template}<${[type, ...own, ...more].join(", ")}>`),
    ...{ threads, leastBlocks, header },
  };
}

/** The first that fills enough of the card is taken, and otherwise the last. */
export function launchesOf<Size>(
  product: Product,
  tiles: readonly (readonly [Tile, Core])[],
  [matrices, rows, columns]: readonly (Size | number)[],
  math: Arithmetic<Size>,
): Launch<Size>[] {
  return tiles.map(([tile, core], index) => {
    const [height, width] = tile.shape;
    const blocks = math.product([matrices, math.ceilDiv(rows, height), math.ceilDiv(columns, width)]);
    const isFilled = math.and(math.atMost(height / 2 + 1, rows), width > 16 ? math.atMost(width / 2 + 1, columns) : 1);
    const suits = index === tiles.length - 1 ? 1 : math.and(isFilled, math.atMost(tile.enough, blocks));
    return { form: productForm(product, tile, core), suits, blocks };
  });
}

export const linearProduct = (weights: WeightType): Product => ({
  name: `linear_${weights}`,
  header: "linear.cuh",
  weightBytes: weights === "f32" ? 4 : 2,
  call: (first) => `Linear<${first}, ${WEIGHTS[weights]}>`,
});

export const convProduct = (isTransposed: boolean): Product => ({
  name: isTransposed ? "conv_transpose" : "conv",
  header: "conv.cuh",
  weightBytes: 4,
  call: (first) => `Conv<${first}, ${isTransposed}>`,
});

const MATMUL: Product = { name: "matmul", header: "linear.cuh", weightBytes: 4, call: (first) => `Matmul<${first}>` };

export const planLinear =
  (weights: WeightType): Planner =>
  ({ rows, columns }, math, precision) => ({
    launches: launchesOf(linearProduct(weights), tilesFor(precision), [1, rows, columns], math),
  });

export const planMatmul: Planner = ({ outer, inner, rows, columns }, math, precision) => ({
  launches: launchesOf(MATMUL, tilesFor(precision), [math.product([outer, inner]), rows, columns], math),
});

export const planConv =
  (isTransposed: boolean): Planner =>
  ({ batch, height, width, outHeight, outWidth, outChannels, groups }, math, precision) => {
    const pixels = math.product([batch, outHeight, outWidth]);
    const sizes = [groups, pixels, math.ceilDiv(outChannels, groups)];
    return {
      launches: launchesOf(convProduct(isTransposed), tilesFor(precision), sizes, math),
      counts: [pixels, math.product([batch, height, width])],
    };
  };
