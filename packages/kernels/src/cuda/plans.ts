// Which kernels have CUDA forms, and the forms of those that only move memory.
import { join } from "node:path";
import { conv, convTranspose, depthwise, pool } from "../images.ts";
import { cacheWrite, pagedAttention } from "../paged.ts";
import { attention, linear, matmul } from "../products.ts";
import { integerProduct, integerProductToBytes, linearBlocks, quantize, range } from "../quantized.ts";
import { MAX_HIDDEN, recurrent } from "../recurrent.ts";
import { norm, rotary, softmax } from "../rows.ts";
import { planAttention, planCacheWrite, planPagedAttention } from "./attention.ts";
import { dataCheck, planDataCheck } from "./data-check.ts";
import { type CudaForm, formOf, type Planner, type Signature } from "./form.ts";
import { HALVES, linearOfHalves, planLinearOfHalves, ROUNDING_KERNELS } from "./halves.ts";
import { planConv, planLinear, planMatmul } from "./products.ts";
import { planBlocks, planIntegers, planQuantize, planRange } from "./quantized.ts";
import { planReduce, reduce } from "./reduce.ts";

/** It holds the CUDA sources. */
export const cudaFolder = (): string => join(import.meta.dirname, "../cuda");

/** A thread holds 16 elements of a row in its registers. */
const planRows =
  (name: string, call: string): Planner =>
  ({ rows, columns }, math) => ({
    launches: [32, 256, 1024].map((lanes) => {
      const threads = Math.max(lanes, 128);
      return {
        form: formOf(`${name}_by_${lanes}`, "rows.cuh", `${call}<${threads}, ${lanes}>`, threads, lanes / 8),
        suits: lanes === 1024 ? 1 : math.atMost(columns, 16 * lanes),
        blocks: math.ceilDiv(rows, threads / lanes),
      };
    }),
  });

const planRotary: Planner = ({ batch, heads, rows, size }, math) => {
  const blocks = math.ceilDiv(math.product([batch, heads, rows, size]), 2 * 128);
  return { launches: [{ form: formOf("rotary", "rows.cuh", "Rotary<128>", 128), suits: 1, blocks }] };
};

/** A thread of `small` has four channels of one pixel. In `large`, 64 threads share that. */
const planChannels =
  (small: CudaForm, large?: CudaForm): Planner =>
  ({ batch, height, width, outHeight, outWidth, channels, kernelHeight, kernelWidth }, math) => {
    const pixels = math.product([batch, outHeight, outWidth]);
    const spots = math.product([pixels, math.ceilDiv(channels, 4)]);
    const isLarge = math.atMost(32, math.product([kernelHeight, kernelWidth]));
    return {
      launches: [
        ...(large ? [{ form: large, suits: isLarge, blocks: math.ceilDiv(spots, large.threads / 64) }] : []),
        { form: small, suits: 1, blocks: math.ceilDiv(spots, small.threads) },
      ],
      counts: [pixels, math.product([height, width])],
    };
  };

/** Shared memory holds three vectors of the state's size. */
const planRecurrent: Planner = ({ batch, directions, hidden }, math) => ({
  launches: [1024, MAX_HIDDEN].map((most) => ({
    form: formOf(`recurrent_up_to_${most}`, "recurrent.cuh", "Recurrent<512>", 512, 3 * 4 * most),
    suits: most === MAX_HIDDEN ? 1 : math.atMost(hidden, most),
    blocks: math.product([batch, directions]),
  })),
});

const PLANNERS = new Map<Signature, Planner>([
  [linear.f32, planLinear("f32")],
  [linear.f16, planLinear("f16")],
  [linear.bf16, planLinear("bf16")],
  ...HALVES.map((type) => [linearOfHalves[type], planLinearOfHalves(type)] as const),
  [matmul, planMatmul],
  [attention, planAttention],
  [cacheWrite, planCacheWrite],
  [pagedAttention, planPagedAttention],
  [norm, planRows("norm", "Norm")],
  [softmax, planRows("softmax", "Softmax")],
  [rotary, planRotary],
  [conv, planConv(false)],
  [convTranspose, planConv(true)],
  [depthwise, planChannels(formOf("depthwise", "channels.cuh", "Depthwise<128>", 128))],
  [
    pool,
    planChannels(
      formOf("pool", "channels.cuh", "Pool<128, 1>", 128),
      formOf("pool_by_64", "channels.cuh", "Pool<256, 64>", 256, 4096),
    ),
  ],
  [linearBlocks, planBlocks],
  [integerProduct, planIntegers("product_i8_to_f32", "Ending")],
  [integerProductToBytes, planIntegers("product_i8_to_i8", "Requantization")],
  [range, planRange],
  [quantize, planQuantize],
  [recurrent, planRecurrent],
  ...(["f32", "i32", "i64"] as const).map((type) => [reduce[type], planReduce(type)] as const),
  [dataCheck, planDataCheck],
]);

for (const [kernel, twins] of ROUNDING_KERNELS) {
  for (const type of HALVES) {
    PLANNERS.set(twins[type], (...args) => {
      const { launches, counts } = (PLANNERS.get(kernel) as Planner)(...args);
      const renamed = (form: CudaForm): CudaForm => ({ ...form, name: `to_${type}_${form.name}` });
      return { counts, launches: launches.map((launch) => ({ ...launch, form: renamed(launch.form) })) };
    });
  }
}

/** Undefined for a kernel that has no CUDA form. */
export const cudaPlannerOf = (kernel: Signature): Planner | undefined => PLANNERS.get(kernel);
