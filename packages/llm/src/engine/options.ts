import { z } from "zod";
import { check } from "../check.ts";
import type { GenerateOptions } from "./generation.ts";

export const MAX_ALTERNATIVES = 20;
const MAX_STOP_STRINGS = 64;
const LONGEST_STOP_STRING = 1000;

const penalty = z.number().min(-100).max(100);
const stopString = z.string().min(1).max(LONGEST_STOP_STRING);
const OPTIONS = z
  .strictObject({
    maxTokens: z.int().min(1),
    temperature: z.number().min(0),
    topK: z.int().min(0),
    topP: z.number().min(0).max(1),
    repetitionPenalty: z.number().min(0.01).max(100),
    presencePenalty: penalty,
    frequencyPenalty: penalty,
    logitBias: z.record(z.string().regex(/^\d+$/), penalty),
    seed: z.number().refine(Number.isInteger, "expected a whole number"),
    stop: z.preprocess((stop) => [stop].flat(), z.array(stopString).max(MAX_STOP_STRINGS)),
    ignoreEos: z.boolean(),
    logprobs: z.int().min(0).max(MAX_ALTERNATIVES),
    signal: z.instanceof(AbortSignal),
  })
  .partial();

/** Gives a copy. */
export function checkGenerateOptions(options: unknown): GenerateOptions {
  return check(OPTIONS, options, "the options");
}
