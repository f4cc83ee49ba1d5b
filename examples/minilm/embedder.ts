import type { Tokenizer } from "@huggingface/tokenizers";
import { compile } from "@rt/compiler-bridge";
import { load, type Model, type Tensor, tensor } from "@rt/runtime";
import { hubFile, hubTokenizer } from "../support/hub.ts";

export const MODEL = "Xenova/all-MiniLM-L6-v2";

/** The model was trained on no more, and its table of positions ends at 512. */
const MAX_TOKENS = 256;
const BATCH_SIZE = 16;

interface Functions {
  main(input_ids: Tensor<"i64">, attention_mask: Tensor<"i64">, token_type_ids: Tensor<"i64">): Tensor<"f32">;
}

/** The mean of a sentence's token vectors, at unit length. */
function pool(tokens: Float32Array, width: number): Float32Array {
  const sum = new Float32Array(width);
  tokens.forEach((value, index) => (sum[index % width] += value));
  const length = Math.hypot(...sum);
  return sum.map((value) => value / length);
}

/** Turns sentences into vectors whose dot product says how alike they are in meaning. */
export class Embedder implements Disposable {
  readonly #tokenizer: Tokenizer;
  readonly #model: Model<Functions>;

  private constructor(tokenizer: Tokenizer, model: Model<Functions>) {
    this.#tokenizer = tokenizer;
    this.#model = model;
  }

  /** The first use downloads and compiles the model. The quantized file is a quarter of the size, and a little less exact. */
  static async open(
    device: string = "local-task",
    { quantized = false }: { quantized?: boolean } = {},
  ): Promise<Embedder> {
    const tokenizer = await hubTokenizer(MODEL);
    using compiled = await compile(await hubFile(MODEL, `onnx/model${quantized ? "_quantized" : ""}.onnx`), { device });
    return new Embedder(tokenizer, await load<Functions>(compiled, { device }));
  }

  /** A long text is cut, but keeps the token that ends it. */
  tokenize(text: string): number[] {
    const { ids } = this.#tokenizer.encode(text);
    return ids.length <= MAX_TOKENS ? ids : [...ids.slice(0, MAX_TOKENS - 1), ids[ids.length - 1]];
  }

  async embed(texts: readonly string[], signal?: AbortSignal): Promise<Float32Array[]> {
    const embeddings: Float32Array[] = [];
    for (let start = 0; start < texts.length; start += BATCH_SIZE) {
      const batch = texts.slice(start, start + BATCH_SIZE).map((text) => this.tokenize(text));
      embeddings.push(...(await this.#embedBatch(batch, signal)));
    }
    return embeddings;
  }

  /** Both dimensions are dynamic, so a batch is padded only to its own longest sentence. */
  async #embedBatch(batch: readonly number[][], signal?: AbortSignal): Promise<Float32Array[]> {
    const length = Math.max(...batch.map((ids) => ids.length));
    const padded = (valueOf: (id: number) => number): Tensor<"i64"> => {
      const values = batch.flatMap((ids) => [...ids.map(valueOf), ...Array<number>(length - ids.length).fill(0)]);
      return tensor(values, [batch.length, length], "i64");
    };
    using input_ids = padded((id) => id);
    using attention_mask = padded(() => 1);
    using token_type_ids = padded(() => 0);
    using output = await this.#model.call("main", { input_ids, attention_mask, token_type_ids }, { signal });

    const width = output.shape[2];
    const tokens = await output.read();
    return batch.map((ids, row) =>
      pool(tokens.subarray(row * length * width, (row * length + ids.length) * width), width),
    );
  }

  [Symbol.dispose](): void {
    this.#model.dispose();
  }
}
