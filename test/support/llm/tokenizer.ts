import { writeFileSync } from "node:fs";
import { join } from "node:path";

/** Each byte is the token of its own number. These follow from 256 on. */
export const SPECIAL_TOKENS: readonly string[] = ["<s>", "<|im_start|>", "<|im_end|>"];

export const CHAT_TEMPLATE: string =
  "{{ bos_token }}{% for m in messages %}{% if m.role == 'tool' %}{{ raise_exception('no tools here') }}{% endif %}" +
  "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

/** How byte-level tokenizers spell each byte. */
export function byteSpellings(): string[] {
  let moved = 256;
  const isVisible = (byte: number): boolean => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
  return Array.from({ length: 256 }, (_, byte) => String.fromCharCode(isVisible(byte) ? byte : moved++));
}

export function writeTokenizer(folder: string): void {
  const bytes = { type: "ByteLevel", add_prefix_space: false, use_regex: true };
  const definition = {
    ...{ normalizer: null, pre_tokenizer: bytes, post_processor: null, decoder: bytes },
    added_tokens: SPECIAL_TOKENS.map((content, index) => ({
      id: 256 + index,
      content,
      special: true,
      normalized: false,
    })),
    model: {
      type: "BPE",
      vocab: Object.fromEntries(byteSpellings().map((spelling, id) => [spelling, id])),
      merges: [],
    },
  };
  writeFileSync(join(folder, "tokenizer.json"), JSON.stringify(definition));
  writeFileSync(
    join(folder, "tokenizer_config.json"),
    JSON.stringify({ bos_token: { content: "<s>" }, chat_template: CHAT_TEMPLATE }),
  );
}
