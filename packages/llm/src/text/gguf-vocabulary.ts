// A GGUF file's vocabulary, as the tokenizer.json that it stands for.
import { RtError } from "@rt/base";
import { z } from "zod";
import { check } from "../check.ts";
import type { Vocabulary } from "../engine/generation.ts";
import { ChatTemplate } from "./chat-template.ts";
import { Tokenizer } from "./tokenizer.ts";

const METADATA = z.object({
  "tokenizer.ggml.model": z.string(),
  "tokenizer.ggml.pre": z.string().default("default"),
  "tokenizer.ggml.tokens": z.array(z.string()),
  "tokenizer.ggml.token_type": z.array(z.number()).default([]),
  "tokenizer.ggml.scores": z.array(z.number()).default([]),
  "tokenizer.ggml.merges": z.array(z.string()).default([]),
  "tokenizer.ggml.bos_token_id": z.int().optional(),
  "tokenizer.ggml.eos_token_id": z.int().optional(),
  "tokenizer.ggml.eot_token_id": z.int().optional(),
  "tokenizer.ggml.eom_token_id": z.int().optional(),
  "tokenizer.ggml.add_bos_token": z.boolean().optional(),
  "tokenizer.ggml.add_space_prefix": z.boolean().default(true),
  "tokenizer.chat_template": z.string().optional(),
});
type Metadata = z.output<typeof METADATA>;

const TOKEN_TYPE = { normal: 1, unknown: 2, control: 3, userDefined: 4 };
/** A file has room for only a few end tokens, and often leaves out these. */
const END_SPELLINGS = ["<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>"];

/** The parts of a tokenizer.json that differ from family to family. */
interface Family {
  readonly normalizer: object | null;
  readonly pre_tokenizer: object | null;
  readonly decoder: object;
  readonly model: object;
  readonly addsBos: boolean;
}

const sequence = (key: string, ...steps: object[]): object => ({ type: "Sequence", [key]: steps });
const byteLevel = (use_regex: boolean): object => ({ type: "ByteLevel", add_prefix_space: false, use_regex });
const splitBy = (Regex: string): object =>
  sequence(
    "pretokenizers",
    { type: "Split", pattern: { Regex }, behavior: "Isolated", invert: false },
    byteLevel(false),
  );

const SPACES = String.raw`\s*[\r\n]+|\s+(?!\S)|\s+`;
const words = (digits: string): string =>
  String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`;
const [LEAD, UPPER, LOWER] = [
  String.raw`[^\r\n\p{L}\p{N}]?`,
  String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`,
  String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`,
];
const TEKKEN = String.raw`${LEAD}${UPPER}*${LOWER}+|${LEAD}${UPPER}+${LOWER}*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${SPACES}`;

const LLAMA_3 = { split: splitBy(words(String.raw`\p{N}{1,3}`)), takesWholeWords: true, addsBos: true };
const QWEN_2 = { split: splitBy(words(String.raw`\p{N}`)), normalizer: { type: "NFC" } };
/** By `tokenizer.ggml.pre`. */
const BYTE_PAIR_FAMILIES: Record<
  string,
  { split: object; normalizer?: object; takesWholeWords?: boolean; addsBos?: boolean }
> = {
  "gpt-2": { split: byteLevel(true) },
  smollm: { split: sequence("pretokenizers", { type: "Digits", individual_digits: true }, byteLevel(true)) },
  "llama-bpe": LLAMA_3,
  "llama-v3": LLAMA_3,
  llama3: LLAMA_3,
  qwen2: QWEN_2,
  "deepseek-r1-qwen": QWEN_2,
  tekken: { split: splitBy(TEKKEN), takesWholeWords: true, addsBos: true },
};

function unknown(what: string, name: string, known: readonly string[]): RtError {
  const advice = `rt knows ${known.join(", ")}; name the model's own tokenizer as "tokenizer"`;
  return new RtError("UNIMPLEMENTED", `the file's ${what} is ${JSON.stringify(name)}, but ${advice}`);
}

function bytePairs(metadata: Metadata): Family {
  const name = metadata["tokenizer.ggml.pre"];
  if (!Object.hasOwn(BYTE_PAIR_FAMILIES, name)) throw unknown("pre-tokenizer", name, Object.keys(BYTE_PAIR_FAMILIES));
  const { split, normalizer = null, takesWholeWords = false, addsBos = false } = BYTE_PAIR_FAMILIES[name];
  const model = { merges: metadata["tokenizer.ggml.merges"], ignore_merges: takesWholeWords };
  return { normalizer, pre_tokenizer: split, decoder: byteLevel(true), model, addsBos };
}

/** SentencePiece joins the two neighbours that make the token with the best score, which is an order of merges. */
function sentencePieces(metadata: Metadata): Family {
  const {
    "tokenizer.ggml.tokens": tokens,
    "tokenizer.ggml.token_type": types,
    "tokenizer.ggml.scores": scores,
  } = metadata;
  const normal = [...tokens.keys()].filter((id) => (types[id] ?? TOKEN_TYPE.normal) === TOKEN_TYPE.normal);
  const pieces = new Set(normal.map((id) => tokens[id]));
  const merges = normal
    .sort((a, b) => (scores[b] ?? 0) - (scores[a] ?? 0))
    .flatMap((id) =>
      Array.from({ length: tokens[id].length }, (_, cut) => [tokens[id].slice(0, cut), tokens[id].slice(cut)]),
    )
    .filter((halves) => halves.every((half) => pieces.has(half)));
  const replace = (from: string, content: string): object => ({ type: "Replace", pattern: { String: from }, content });
  const ifPrefixed = (step: object): object[] => (metadata["tokenizer.ggml.add_space_prefix"] ? [step] : []);
  const strip = ifPrefixed({ type: "Strip", content: " ", start: 1, stop: 0 });
  return {
    normalizer: sequence("normalizers", ...ifPrefixed({ type: "Prepend", prepend: "▁" }), replace(" ", "▁")),
    pre_tokenizer: null,
    decoder: sequence("decoders", replace("▁", " "), { type: "ByteFallback" }, { type: "Fuse" }, ...strip),
    model: { merges, byte_fallback: true, unk_token: tokens[types.indexOf(TOKEN_TYPE.unknown)] },
    addsBos: true,
  };
}

const FAMILIES: Record<string, (metadata: Metadata) => Family> = { gpt2: bytePairs, llama: sentencePieces };

function startingWith(id: string): object {
  const single = [{ SpecialToken: { id, type_id: 0 } }, { Sequence: { id: "A", type_id: 0 } }];
  return { type: "TemplateProcessing", single, pair: single };
}

export function readGgufVocabulary(given: Readonly<Record<string, unknown>>, path: string): Vocabulary {
  if (given["tokenizer.ggml.tokens"] === undefined) return { eosTokens: [] };
  const metadata = check(METADATA, given, path);
  const {
    "tokenizer.ggml.model": kind,
    "tokenizer.ggml.tokens": tokens,
    "tokenizer.ggml.token_type": types,
  } = metadata;
  if (!Object.hasOwn(FAMILIES, kind)) throw unknown("tokenizer", kind, Object.keys(FAMILIES));
  const { addsBos, model, ...steps } = FAMILIES[kind](metadata);

  const added_tokens = tokens.flatMap((content, id) => {
    const special = types[id] === TOKEN_TYPE.control || types[id] === TOKEN_TYPE.unknown;
    return special || types[id] === TOKEN_TYPE.userDefined ? [{ id, content, special, normalized: false }] : [];
  });
  const [bos, eos, eot, eom] = (["bos", "eos", "eot", "eom"] as const).map(
    (name) => metadata[`tokenizer.ggml.${name}_token_id`],
  );
  const [bos_token = "", eos_token = ""] = [bos, eos].map((id) => tokens[id ?? -1]);
  const definition = {
    ...steps,
    added_tokens,
    model: { type: "BPE", vocab: Object.fromEntries(tokens.map((token, id) => [token, id])), ...model },
    post_processor: bos_token && (metadata["tokenizer.ggml.add_bos_token"] ?? addsBos) ? startingWith(bos_token) : null,
  };
  const template = metadata["tokenizer.chat_template"];
  const chat = template === undefined ? undefined : new ChatTemplate(template, { bos_token, eos_token });
  const spelled = added_tokens.filter(({ content }) => END_SPELLINGS.includes(content)).map(({ id }) => id);
  return {
    tokenizer: new Tokenizer(definition, {}, chat),
    eosTokens: [eos, eot, eom, ...spelled].filter((id) => id !== undefined),
  };
}
