import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { RtError } from "@rt/base";
import { type Advance, runStep, throwIfAborted, type WorkOptions } from "../progress.ts";
import { type Body, errorCode, get, withoutCredentials } from "./http.ts";
import { fileNameOf, listLinks } from "./links.ts";
import { type PipSettings, readPipSettings } from "./pip-settings.ts";
import type { Wheel } from "./wheel.ts";

/** Returns the SHA-256 of what was saved. */
async function save(body: Body, path: string, advance: Advance, signal?: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  let done = 0;
  async function* counted(): AsyncIterable<Buffer> {
    for await (const chunk of body.chunks) {
      hash.update(chunk);
      advance((done += chunk.length), body.size);
      yield chunk;
    }
  }
  await pipeline(counted(), createWriteStream(path), { signal });
  return hash.digest("hex");
}

async function fetchChecked(
  wheel: Wheel,
  url: URL,
  path: string,
  settings: PipSettings,
  options: WorkOptions,
): Promise<void> {
  const { signal } = options;
  const actual = await runStep(`Downloading ${wheel.project} ${wheel.version}`, options, async (advance) => {
    if (url.protocol !== "file:") return get(url, settings, signal, (body) => save(body, path, advance, signal));
    return save({ url, size: (await stat(url)).size, chunks: createReadStream(url) }, path, advance, signal);
  });
  const expected = wheel.files[fileNameOf(url)];
  if (actual === expected) return;
  throw new RtError(
    "DATA_LOSS",
    `${fileNameOf(url)} is damaged or altered: expected SHA-256 ${expected}, but got ${actual}`,
  );
}

function reasonOf(error: unknown): string {
  return error instanceof AggregateError ? reasonOf(error.errors[0]) : (error as Error).message;
}

/** Saves one of a wheel's pinned files as `path`, from the first of pip's sources that has it intact. */
export async function downloadWheel(wheel: Wheel, path: string, options: WorkOptions): Promise<void> {
  const settings = readPipSettings();
  const pages = settings.indexes.map((index) => `${index.replace(/\/+$/, "")}/${wheel.project}/`);
  const names = Object.keys(wheel.files);
  const failures: string[] = [];
  let damaged = false;
  for (const location of [...settings.findLinks, ...pages]) {
    try {
      const links = await runStep(`Looking for ${wheel.project}`, options, () =>
        listLinks(location, settings, options.signal),
      );
      const url = names.map((name) => links.find((link) => fileNameOf(link) === name)).find(Boolean);
      if (!url) throw new Error("it does not have that file");
      return await fetchChecked(wheel, url, path, settings, options);
    } catch (error) {
      throwIfAborted(options.signal);
      if (errorCode(error) === "ENOSPC") throw error;
      damaged ||= errorCode(error) === "DATA_LOSS";
      failures.push(`  ${withoutCredentials(location)}: ${withoutCredentials(reasonOf(error))}`);
    }
  }
  const lines = [
    `could not get ${wheel.project} ${wheel.version} (${names[0]})`,
    ...(failures.length > 0 ? failures : ["  pip's no-index is set, and find-links names no place"]),
    "Check the network and pip's settings (PIP_INDEX_URL, HTTPS_PROXY, PIP_CERT).",
    "With no network, put that file in a folder and name the folder in PIP_FIND_LINKS.",
    ...(wheel.advice ? [wheel.advice] : []),
  ];
  throw new RtError(damaged ? "DATA_LOSS" : "UNAVAILABLE", lines.join("\n"));
}
