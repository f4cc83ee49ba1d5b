// The tokenizer, the chat template and the end tokens of a model in the hub's form.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { RtError } from "@rt/base";
import { z } from "zod";
import { check } from "../check.ts";
import type { Vocabulary } from "../engine/generation.ts";
import { readJson, readOptionalJson, readText } from "../files.ts";
import { ChatTemplate } from "./chat-template.ts";
import { Tokenizer } from "./tokenizer.ts";

export const VOCABULARY_FILES: readonly string[] = [
  "config.json",
  "generation_config.json",
  "tokenizer.json",
  "tokenizer_config.json",
  "special_tokens_map.json",
  "chat_template.jinja",
];

const spelling = z.union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)]).nullish();
const SPELLINGS = z.object({ bos_token: spelling, eos_token: spelling, unk_token: spelling, pad_token: spelling });
const TEMPLATES = z.object({
  chat_template: z.union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))]).nullish(),
});
const EOS = z.object({ eos_token_id: z.union([z.int(), z.array(z.int())]).nullish() });

function readTemplate(folder: string, config: unknown): string | undefined {
  const path = join(folder, "chat_template.jinja");
  if (existsSync(path)) return readText(path);
  const { chat_template: given } = check(TEMPLATES, config, join(folder, "tokenizer_config.json"));
  return typeof given === "string" ? given : given?.find(({ name }) => name === "default")?.template;
}

export function readFolderVocabulary(folder: string): Vocabulary {
  const read = <Schema extends z.ZodType>(schema: Schema, file: string): z.output<Schema> =>
    check(schema, readOptionalJson(join(folder, file)), join(folder, file));
  const stated = read(EOS, "generation_config.json").eos_token_id ?? read(EOS, "config.json").eos_token_id ?? [];
  const eosTokens = [stated].flat();
  const path = join(folder, "tokenizer.json");
  if (!existsSync(path)) return { eosTokens };

  const spellings = ["special_tokens_map.json", "tokenizer_config.json"].flatMap((file) =>
    Object.entries(read(SPELLINGS, file)),
  );
  const variables = Object.fromEntries(spellings.filter((entry): entry is [string, string] => Boolean(entry[1])));
  const [definition, config] = [readJson(path), readOptionalJson(join(folder, "tokenizer_config.json"))];
  const template = readTemplate(folder, config);
  try {
    const chat = template === undefined ? undefined : new ChatTemplate(template, variables);
    const tokenizer = new Tokenizer(definition as object, config as object, chat);
    return { tokenizer, eosTokens: [...eosTokens, tokenizer.tokenOf(variables.eos_token) ?? []].flat() };
  } catch (error) {
    throw new RtError("INVALID_ARGUMENT", `${path} is no tokenizer: ${(error as Error).message}`, { cause: error });
  }
}
