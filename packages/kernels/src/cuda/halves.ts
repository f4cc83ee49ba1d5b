// Products whose left operand is in 16 bits already, which only a GPU has. Large products there are bound by the traffic
// from its cache, and most of that is the left operand, which every tile of a row reads again.
import { describeKernel, type Kernel } from "../description.ts";
import { ENDING, type EndingScalar, type EndingTensor } from "../ending.ts";
import { pagedAttention } from "../paged.ts";
import { MULTIPLY_ADDS_PER_GROUP } from "../products.ts";
import { norm } from "../rows.ts";
import type { Planner } from "./form.ts";
import { type Core, launchesOf, type Product, type Tile } from "./products.ts";

export type Half = "f16" | "bf16";
export const HALVES: readonly Half[] = ["f16", "bf16"];

type HalvesKernel = Kernel<"x" | "weights" | EndingTensor | "y", "rows" | "columns" | "depth" | EndingScalar>;

const forHalves = <Item>(make: (type: Half) => Item): Readonly<Record<Half, Item>> => ({
  f16: make("f16"),
  bf16: make("bf16"),
});

/** As `linear`, with x dense and in the type of the weights. `depth` is a multiple of 8. */
export const linearOfHalves: Readonly<Record<Half, HalvesKernel>> = forHalves((type) =>
  describeKernel(
    `rt_linear_of_${type}_v1`,
    { x: type, weights: "i16", bias: "f32", residual: "f32", y: "f32" },
    ["rows", "columns", "depth", ...ENDING],
    MULTIPLY_ADDS_PER_GROUP,
  ),
);

const rounding = (kernel: Kernel, type: Half): Kernel => ({
  ...kernel,
  symbol: kernel.symbol.replace(/_v\d+$/, `_to_${type}$&`),
  tensors: kernel.tensors.with(-1, { name: "y", type }),
});

/** The kernels that can round their own result, and their twins that do. */
export const ROUNDING_KERNELS: ReadonlyMap<Kernel, Readonly<Record<Half, Kernel>>> = new Map(
  [norm, pagedAttention].map((kernel) => [kernel, forHalves((type) => rounding(kernel, type))]),
);

/** Tuned on an H100. Their depth counts pairs of elements. */
const TILES: readonly Tile[] = [
  { shape: [128, 128, 32], own: [64, 64], threads: 128, stages: 3, leastBlocks: 2, enough: 400 },
  { shape: [64, 128, 32], own: [64, 64], threads: 128, stages: 3, leastBlocks: 2, enough: 200 },
  { shape: [64, 64, 64], own: [64, 64], threads: 128, stages: 3, leastBlocks: 2, enough: 90 },
  { shape: [32, 64, 64], own: [32, 32], threads: 256, stages: 4, leastBlocks: 2, enough: 200 },
  { shape: [32, 32, 64], own: [32, 32], threads: 128, stages: 6, leastBlocks: 2, enough: 0 },
  { shape: [16, 16, 128], own: [16, 16], threads: 128, stages: 4, leastBlocks: 3, enough: 0 },
];

export const halvesProduct = (type: Half): Product => ({
  name: `linear_of_${type}`,
  header: "halves.cuh",
  weightBytes: 4,
  call: (first) => `LinearOfHalves<${first}>`,
});

export const planLinearOfHalves =
  (type: Half): Planner =>
  ({ rows, columns }, math) => {
    const tiles = TILES.map((tile): [Tile, Core] => [tile, `${type}Pairs`]);
    return { launches: launchesOf(halvesProduct(type), tiles, [1, rows, columns], math) };
  };
