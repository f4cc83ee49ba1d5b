// The bodies of OpenAI's requests. A field that would change the answer is either honoured or refused.
import { z } from "zod";
import { check, Refusal } from "../check.ts";
import type { Prompt } from "../engine/engine.ts";
import type { GenerateOptions } from "../engine/generation.ts";
import { MAX_ALTERNATIVES } from "../engine/options.ts";

const MAX_CHOICES = 128;
const MAX_INPUTS = 2048;

/** Each with the values that ask for nothing, as JSON. */
const UNSUPPORTED: Readonly<Record<string, readonly string[]>> = {
  tools: ["[]"],
  functions: ["[]"],
  tool_choice: ['"none"', '"auto"'],
  response_format: ['{"type":"text"}'],
  modalities: ['["text"]'],
  audio: [],
  suffix: ['""'],
  best_of: ["1"],
  min_p: ["0"],
  dimensions: [],
};

const penalty = z.number().min(-2).max(2).optional();
const alternatives = z.int().min(0).max(MAX_ALTERNATIVES).optional();
const tokens = z.array(z.number()).min(1);
const texts = z.union(
  [
    z.union([z.string(), tokens]).transform((one) => [one]),
    z
      .array(z.union([z.string(), tokens]))
      .min(1)
      .max(MAX_INPUTS),
  ],
  "expected a text, an array of tokens, or an array of those",
);

const COMMON = z.object({
  model: z.string().optional(),
  max_tokens: z.int().min(1).optional(),
  temperature: z.number().min(0).max(2).optional(),
  top_p: z.number().min(0).max(1).optional(),
  presence_penalty: penalty,
  frequency_penalty: penalty,
  logit_bias: z.record(z.string(), z.number()).optional(),
  seed: z.number().optional(),
  stop: z.union([z.string(), z.array(z.string())], "expected a text or an array of texts").optional(),
  n: z.int().min(1).max(MAX_CHOICES).default(1),
  stream: z.boolean().default(false),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).optional(),
  // These are vLLM's additions.
  top_k: z.int().min(-1).optional(),
  repetition_penalty: z.number().optional(),
  ignore_eos: z.boolean().optional(),
  return_token_ids: z.boolean().default(false),
});

const parts = z.array(z.object({ type: z.literal("text"), text: z.string() }));
const content = z.union(
  [z.string(), parts.transform((list) => list.map(({ text }) => text).join("\n"))],
  "expected a text, or an array of parts of the type text",
);
const role = z
  .enum(["system", "developer", "user", "assistant", "tool"])
  .transform((name) => name.replace("developer", "system"));
const CHAT = COMMON.extend({
  messages: z.array(z.object({ role, content })).min(1),
  max_completion_tokens: z.int().min(1).optional(),
  logprobs: z.boolean().optional(),
  top_logprobs: alternatives,
});
const COMPLETION = COMMON.extend({ prompt: texts, logprobs: alternatives, echo: z.boolean().default(false) });
const EMBEDDINGS = z.object({
  model: z.string().optional(),
  input: texts,
  encoding_format: z.enum(["float", "base64"]).default("float"),
});

export interface CompletionRequest {
  readonly model?: string;
  readonly prompts: readonly Prompt[];
  /** For each prompt. */
  readonly choices: number;
  readonly options: GenerateOptions;
  /** Where `options` has no `maxTokens`. The context may cut it short, as it may not a number that the client gave. */
  readonly defaultTokens?: number;
  readonly streams: boolean;
  readonly streamsUsage: boolean;
  readonly echoes: boolean;
  readonly returnsTokens: boolean;
}

export interface EmbeddingsRequest {
  readonly model?: string;
  readonly input: readonly (string | number[])[];
  readonly encoding_format: "float" | "base64";
}

/** Null stands for a field's default. */
function checkBody<Schema extends z.ZodType>(schema: Schema, body: unknown): z.output<Schema> {
  const fields = Object.entries(check(z.looseObject({}), body, "the request")).filter(([, value]) => value !== null);
  for (const [name, value] of fields) {
    if (!Object.hasOwn(UNSUPPORTED, name) || UNSUPPORTED[name].includes(JSON.stringify(value))) continue;
    throw new Refusal("UNIMPLEMENTED", `this server does not support "${name}"`, name);
  }
  return check(schema, Object.fromEntries(fields), "the request");
}

function commonOf(body: z.output<typeof COMMON>, own: GenerateOptions): Omit<CompletionRequest, "prompts" | "echoes"> {
  const options = {
    temperature: body.temperature,
    topP: body.top_p,
    topK: Math.max(body.top_k ?? 0, 0),
    presencePenalty: body.presence_penalty,
    frequencyPenalty: body.frequency_penalty,
    repetitionPenalty: body.repetition_penalty,
    logitBias: body.logit_bias,
    seed: body.seed,
    stop: [body.stop ?? []].flat().filter(Boolean),
    ignoreEos: body.ignore_eos,
    ...own,
  };
  const { model, n: choices, stream: streams, return_token_ids: returnsTokens } = body;
  return { model, choices, options, streams, streamsUsage: body.stream_options?.include_usage ?? false, returnsTokens };
}

export function checkChatRequest(given: unknown): CompletionRequest {
  const body = checkBody(CHAT, given);
  if (body.top_logprobs && !body.logprobs)
    throw new Refusal("INVALID_ARGUMENT", '"top_logprobs" needs "logprobs": true', "top_logprobs");
  const logprobs = body.logprobs ? (body.top_logprobs ?? 0) : undefined;
  const maxTokens = body.max_completion_tokens ?? body.max_tokens;
  return { ...commonOf(body, { maxTokens, logprobs }), prompts: [body.messages], echoes: false };
}

export function checkCompletionRequest(given: unknown): CompletionRequest {
  const body = checkBody(COMPLETION, given);
  const { prompt: prompts, echo: echoes, logprobs, max_tokens: maxTokens } = body;
  if (echoes && logprobs !== undefined)
    throw new Refusal("UNIMPLEMENTED", 'this server does not support "echo" with "logprobs"', "echo");
  return { ...commonOf(body, { maxTokens, logprobs }), prompts, echoes, defaultTokens: 16 };
}

export function checkEmbeddingsRequest(given: unknown): EmbeddingsRequest {
  return checkBody(EMBEDDINGS, given);
}
