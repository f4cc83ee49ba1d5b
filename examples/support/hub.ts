import { createWriteStream, existsSync } from "node:fs";
import { mkdir, readFile, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { Tokenizer } from "@huggingface/tokenizers";
import { cacheFolder } from "@rt/compiler-bridge";

async function* withProgress(response: Response, name: string): AsyncIterable<Uint8Array> {
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (process.stderr.isTTY) process.stderr.write(`\rDownloading ${name}: ${(bytes / 1e6).toFixed(0)} MB`);
    yield chunk;
  }
  if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
}

/** The path of one file of a model on huggingface.co, which a first use downloads. Honours HF_ENDPOINT and HF_TOKEN. */
export async function hubFile(model: string, file: string): Promise<string> {
  const path = join(cacheFolder(), "hub", model, file);
  if (existsSync(path)) return path;

  const { HF_ENDPOINT, HF_TOKEN } = process.env;
  const url = `${(HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "")}/${model}/resolve/main/${file}`;
  const partial = `${path}.${process.pid}-${Math.random().toString(36).slice(2)}.partial`;
  try {
    const response = await fetch(url, { headers: HF_TOKEN ? { authorization: `Bearer ${HF_TOKEN}` } : {} });
    if (!response.ok) throw new Error(`the server answered ${response.status} ${response.statusText}`);
    await mkdir(dirname(path), { recursive: true });
    await pipeline(withProgress(response, file), createWriteStream(partial));
    await rename(partial, path);
    return path;
  } catch (error) {
    await rm(partial, { force: true });
    const { message } = ((error as Error).cause ?? error) as Error;
    const advice = `Check the network, name a mirror in HF_ENDPOINT, or put the file at ${path}`;
    throw new Error(`could not download ${url}: ${message}. ${advice}`, { cause: error });
  }
}

export async function hubTokenizer(model: string): Promise<Tokenizer> {
  const read = async (file: string): Promise<object> => JSON.parse(await readFile(await hubFile(model, file), "utf8"));
  return new Tokenizer(await read("tokenizer.json"), await read("tokenizer_config.json"));
}
