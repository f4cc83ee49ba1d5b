// The config.json that sharktank writes beside an export.
import type { DType } from "@rt/runtime";
import { z } from "zod";
import { check } from "../check.ts";

const CACHE_TYPES = {
  float32: "f32",
  float16: "f16",
  bfloat16: "bf16",
  float8_e4m3fn: "f8E4M3FN",
  float8_e4m3fnuz: "f8E4M3FNUZ",
} as const;

const count = z.int().min(1);
const CONFIG = z.object({
  max_seq_len: count,
  prefill_batch_sizes: z.array(count).min(1),
  decode_batch_sizes: z.array(count).min(1),
  has_prefill_position: z.boolean().default(false),
  logits_normalization: z.enum(["none", "softmax", "log_softmax"]).default("none"),
  top_k: count.nullish(),
  paged_kv_cache: z.object({
    block_seq_stride: count,
    device_block_count: z.int().min(2),
    kv_cache_dtype: z.enum(Object.keys(CACHE_TYPES) as (keyof typeof CACHE_TYPES)[]),
    paged_kv_block_size_elements_per_device: z.array(count).min(1),
  }),
});

export interface ExportConfig {
  /** From the smallest up. */
  readonly batchSizes: Readonly<Record<"prefill" | "decode", readonly number[]>>;
  readonly hasStartPositions: boolean;
  readonly givesProbabilities: boolean;
  readonly givesTopK: boolean;
  readonly pageTokens: number;
  /** The most pages that a call may name for a sequence. */
  readonly mostPages: number;
  readonly devicePages: number;
  readonly cacheType: DType;
  /** For the cache of each device. */
  readonly pageElements: readonly number[];
}

export function checkExportConfig(given: unknown, what: string): ExportConfig {
  const { paged_kv_cache: cache, ...config } = check(CONFIG, given, what);
  const sorted = (sizes: number[]): number[] => sizes.sort((a, b) => a - b);
  return {
    batchSizes: { prefill: sorted(config.prefill_batch_sizes), decode: sorted(config.decode_batch_sizes) },
    hasStartPositions: config.has_prefill_position,
    givesProbabilities: config.logits_normalization === "softmax",
    givesTopK: Boolean(config.top_k),
    pageTokens: cache.block_seq_stride,
    mostPages: Math.floor(config.max_seq_len / cache.block_seq_stride) - 1,
    devicePages: cache.device_block_count,
    cacheType: CACHE_TYPES[cache.kv_cache_dtype],
    pageElements: cache.paged_kv_block_size_elements_per_device,
  };
}
