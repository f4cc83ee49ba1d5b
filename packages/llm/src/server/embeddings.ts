import type { Embedder } from "../embeddings/embedder.ts";
import type { Exchange } from "./exchange.ts";
import type { EmbeddingsRequest } from "./requests.ts";

export async function embed(
  request: EmbeddingsRequest,
  exchange: Exchange,
  embedder: Embedder,
  model: string,
): Promise<void> {
  const inputs = request.input.map((input) => (typeof input === "string" ? embedder.tokenize(input) : input));
  const vectors = await embedder.embed(inputs, { signal: exchange.signal });
  const encode = (vector: Float32Array): string | number[] =>
    request.encoding_format === "base64" ? Buffer.from(vector.buffer).toString("base64") : Array.from(vector);
  const data = vectors.map((vector, index) => ({ object: "embedding", index, embedding: encode(vector) }));
  const tokens = inputs.reduce((sum, { length }) => sum + length, 0);
  exchange.sendJson({ object: "list", data, model, usage: { prompt_tokens: tokens, total_tokens: tokens } });
}
