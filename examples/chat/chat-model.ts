import type { Tokenizer } from "@huggingface/tokenizers";
import { compile } from "@rt/compiler-bridge";
import { load, type LoadOptions, type Model, type Results, type Tensor, tensor } from "@rt/runtime";
import { hubFile, hubTokenizer } from "../support/hub.ts";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
/** The cache has a row for the keys and one for the values of each of 30 layers, for each token. */
const CACHE_ROWS_A_TOKEN = 60;

type Step = (
  tokens: Tensor<"i32">,
  position: number,
  cache: Tensor<"f32">,
) => Results<[token: Tensor<"i32">, logits: Tensor<"f32">, cache: Tensor<"f32">]>;

/** What models/smollm2.py exports. Each function writes to the cache that it is given. */
interface Functions {
  prefill: Step;
  decode: Step;
}

export type ChatModelOptions = Pick<LoadOptions, "signal" | "onProgress"> & { readonly device?: string };

function cacheShapeOf(model: Model<Functions>): number[] {
  const inputs = model.functions.find(({ name }) => name === "decode")?.inputs ?? [];
  const cache = inputs.find(({ dtype, shape }) => dtype === "f32" && shape?.length === 2);
  if (cache) return cache.shape as number[];
  model.dispose();
  throw new Error(
    "expected the program that models/smollm2.py writes, but this one has no decode function with a cache",
  );
}

/** SmolLM2 with the hub's own weights and tokenizer. It has no state, so any number of conversations can share it. */
export class ChatModel implements Disposable {
  readonly tokenizer: Tokenizer;
  /** The most tokens that a conversation can hold. */
  readonly contextLength: number;
  private readonly model: Model<Functions>;
  private readonly cacheShape: number[];

  private constructor(model: Model<Functions>, tokenizer: Tokenizer) {
    this.model = model;
    this.tokenizer = tokenizer;
    this.cacheShape = cacheShapeOf(model);
    this.contextLength = this.cacheShape[0] / CACHE_ROWS_A_TOKEN;
  }

  /** `program` is the model.mlir of models/smollm2.py, or a .vmfb made from it. */
  static async open(program: string, options: ChatModelOptions = {}): Promise<ChatModel> {
    const { device = "local-task", signal } = options;
    const tokenizer = await hubTokenizer(MODEL);
    const parameters = { model: await hubFile(MODEL, "model.safetensors") };
    using compiled = program.endsWith(".vmfb") ? undefined : await compile(program, { device, signal });
    return new ChatModel(await load<Functions>(compiled ?? program, { ...options, device, parameters }), tokenizer);
  }

  /** It moves to the model's device in the first call, and stays there. */
  newCache(): Tensor<"f32"> {
    return tensor(new Float32Array(this.cacheShape[0] * this.cacheShape[1]), this.cacheShape);
  }

  /** Adds `tokens` to the cache, which holds `position` of them, and gives the likeliest one to follow. */
  async nextToken(tokens: number[], position: number, cache: Tensor<"f32">, signal?: AbortSignal): Promise<number> {
    // The module does not check this, and would write over another layer's rows.
    if (position + tokens.length > this.contextLength) {
      throw new RangeError(
        `the conversation needs ${position + tokens.length} tokens, but holds ${this.contextLength}`,
      );
    }
    using input = tensor(Int32Array.from(tokens));
    using results = await this.model.call(tokens.length === 1 ? "decode" : "prefill", [input, position, cache], {
      signal,
    });
    return (await results[0].read())[0];
  }

  [Symbol.dispose](): void {
    this.model.dispose();
  }
}
