// Finds a model by its path, or by its name on Hugging Face's hub.
import { createHash } from "node:crypto";
import { createWriteStream, existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { downloadFile, type ListFileEntry, listFiles } from "@huggingface/hub";
import { RtError } from "@rt/base";
import { abortError } from "@rt/base/internal";
import { cacheFolder, type WorkOptions } from "@rt/compiler-bridge";
import { ensureFolder, runStep } from "@rt/compiler-bridge/internal";
import { toPath } from "@rt/formats/internal";
import { readJson } from "./files.ts";

/** No part starts with a dot, so none leads out of a folder. */
const SAFE_PATH = /^\w[\w.+-]*(\/\w[\w.+-]*)*$/;

/** What to fetch of a repository. */
export interface Download {
  /** Tells one choice of files from another, in the cache. */
  readonly kind: string;
  /** Chooses among the repository's files. `named` is the one that the name ends with, if any. */
  choose(files: readonly string[], named: string | undefined): string[];
  /** Sees config.json before the weights are fetched, and throws where they would be of no use. */
  checkConfig?(config: unknown, name: string): void;
}

function hubOptions(repo: string, signal: AbortSignal | undefined) {
  const hubUrl = (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "");
  const fetchUntilAborted: typeof fetch = (url, options) => fetch(url, { ...options, signal });
  return { repo, hubUrl, accessToken: process.env.HF_TOKEN || undefined, fetch: fetchUntilAborted };
}
type Hub = ReturnType<typeof hubOptions>;

async function fetchFile(
  hub: Hub,
  { path, size, lfs }: ListFileEntry,
  folder: string,
  advance: (bytes: number) => void,
): Promise<void> {
  // The listing has told all this, and not every mirror answers the request that would ask again.
  const downloadInfo = { size, etag: "", url: `${hub.hubUrl}/${hub.repo}/resolve/main/${path}` };
  const blob = (await downloadFile({ ...hub, path, downloadInfo })) as Blob;
  const hash = createHash("sha256");
  let received = 0;
  async function* measure(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      received += chunk.length;
      advance(chunk.length);
      yield chunk;
    }
  }
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  await pipeline(measure(blob.stream()), createWriteStream(join(folder, path)));
  if (received !== size || (lfs && hash.digest("hex") !== lfs.oid)) {
    throw new RtError("DATA_LOSS", `${path} differs from what the hub lists; try again`);
  }
}

async function fetchFiles(
  hub: Hub,
  download: Download,
  named: string | undefined,
  folder: string,
  options: WorkOptions,
): Promise<void> {
  const listed = new Map<string, ListFileEntry>();
  for await (const entry of listFiles({ ...hub, recursive: true })) {
    if (entry.type === "file" && SAFE_PATH.test(entry.path)) listed.set(entry.path, entry);
  }
  const files = download.choose([...listed.keys()], named).map((path) => listed.get(path) as ListFileEntry);
  const total = files.reduce((sum, { size }) => sum + size, 0);
  await runStep(`Downloading ${hub.repo}`, options, async (advance) => {
    let done = 0;
    for (const file of files.sort((a, b) => a.size - b.size)) {
      await fetchFile(hub, file, folder, (bytes) => advance((done += bytes), total));
      if (file.path === "config.json") download.checkConfig?.(readJson(join(folder, file.path)), hub.repo);
    }
  });
}

function explain(error: unknown, name: string): RtError {
  if (error instanceof RtError) return error.withContext(`while downloading ${name}`);
  const { statusCode = 0, cause } = Object(error) as { statusCode?: number; cause?: unknown };
  if ([401, 403, 404].includes(statusCode)) {
    const problem = `"${name}" is no file or folder here, and the hub answered ${statusCode} for it`;
    return new RtError("NOT_FOUND", `${problem}; a gated or private model needs HF_TOKEN`, { cause: error });
  }
  const reason = cause instanceof Error ? cause.message : error instanceof Error ? error.message : String(error);
  const problem = `"${name}" is no file or folder here, and could not be downloaded: ${reason}`;
  return new RtError("UNAVAILABLE", `${problem}; HF_ENDPOINT can name a mirror`, { cause: error });
}

/** A path as it is. For `owner/name` or `owner/name/file`, the path of a copy, which only its first use downloads. */
export async function locate(source: string | URL, download: Download, options: WorkOptions): Promise<string> {
  const name = toPath(source);
  if (existsSync(name)) return name;
  const [owner, model, ...rest] = name.split("/");
  if (!SAFE_PATH.test(name) || model === undefined || /\.(gguf|onnx|safetensors|json)$/i.test(model)) {
    throw new RtError(
      "NOT_FOUND",
      `there is no file or folder "${name}", and a model on the hub is named as owner/name`,
    );
  }
  const named = rest.join("/") || undefined;
  const folder = join(cacheFolder(), "models", owner, model, [download.kind, ...rest].join("--"));
  const fill = (draft: string): Promise<void> =>
    fetchFiles(hubOptions(`${owner}/${model}`, options.signal), download, named, draft, options).catch(
      (error: unknown) => Promise.reject(options.signal?.aborted ? abortError(options.signal) : explain(error, name)),
    );
  await ensureFolder(folder, { isComplete: existsSync, fill }, options);
  return join(folder, named ?? "");
}
