import type { Precision, WorkOptions } from "@rt/compiler-bridge";
import { Device } from "@rt/runtime";
import { z } from "zod";
import { check } from "./check.ts";
import type { EngineLimits } from "./engine/engine.ts";

export interface BackendOptions extends WorkOptions {
  /**
   * Of the cache, where a page holds 16 tokens, or an export's `block_seq_stride`. The default is an export's own number,
   * and otherwise follows the size of the model.
   */
  readonly pages?: number;
  /** With `false`, a checkpoint runs on the compiler's code alone, as it does on devices that rt has no kernels for. */
  readonly kernels?: boolean;
  /**
   * To which a checkpoint's products may round their operands, as in `compile`. On a CPU the default is f32. On CUDA it is the
   * type of the weights, or tf32 where those are quantized.
   */
  readonly precision?: Precision;
}

export interface EngineOptions extends BackendOptions, EngineLimits {
  /** The default is `local-task`. A checkpoint's layers are shared out among several, and an export needs its own number. */
  readonly device?: Device | string | readonly (Device | string)[];
  /** A folder or a hub name with tokenizer.json, or a GGUF file, in place of the model's own. An export has none. */
  readonly tokenizer?: string | URL;
}

const count = z.int().min(1);
const device = z.union([z.string(), z.custom<Device>((value) => value instanceof Device)]);
const OPTIONS = z
  .strictObject({
    device: z.union([device, z.array(device).min(1)], "expected a device, its URI, or a list of those"),
    tokenizer: z.union([z.string(), z.instanceof(URL)]),
    pages: count,
    contextLength: z.int().min(2),
    batchTokens: count,
    kernels: z.boolean(),
    precision: z.enum(["f32", "tf32", "bf16", "f16"]),
    signal: z.instanceof(AbortSignal),
    progress: z.custom<WorkOptions["progress"]>((value) => value === false || typeof value === "function"),
  })
  .partial();

export function checkEngineOptions(options: unknown): EngineOptions {
  return check(OPTIONS, options, "the options");
}
