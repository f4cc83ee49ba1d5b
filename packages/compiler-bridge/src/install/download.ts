import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { open, stat } from "node:fs/promises";
import { RtError } from "@rt/base";
import { type Advance, runStep, throwIfAborted, type WorkOptions } from "../progress.ts";
import { type Body, errorCode, get, withoutCredentials } from "./http.ts";
import { fileNameOf, listLinks } from "./links.ts";
import { type PipSettings, readPipSettings } from "./pip-settings.ts";

/** One release of a Python package. */
export interface Wheel {
  readonly project: string;
  readonly version: string;
  /** The SHA-256 of each file that will do, by its name, the preferred one first. */
  readonly files: Readonly<Record<string, string>>;
  /** What else a user can do where the download fails. */
  readonly advice?: string;
}

/** Saves a URL as `path`, and returns its SHA-256. After a broken connection it goes on where it was. */
async function save(
  url: URL,
  path: string,
  settings: PipSettings,
  advance: Advance,
  signal?: AbortSignal,
): Promise<string> {
  let hash = createHash("sha256");
  let done = 0;
  let canResume = false;
  async function consume({ offset, size, chunks }: Body): Promise<void> {
    if (offset === 0) [hash, done, canResume] = [createHash("sha256"), 0, size !== undefined];
    const file = await open(path, offset === 0 ? "w" : "a");
    try {
      for await (const chunk of chunks) {
        throwIfAborted(signal);
        await file.writeFile(chunk);
        hash.update(chunk);
        advance((done += chunk.length), size);
      }
    } finally {
      await file.close();
    }
  }
  if (url.protocol !== "file:") await get(url, settings, signal, consume, () => (canResume ? done : 0));
  else await consume({ url, offset: 0, size: (await stat(url)).size, chunks: createReadStream(url) });
  return hash.digest("hex");
}

async function fetchChecked(
  wheel: Wheel,
  url: URL,
  path: string,
  settings: PipSettings,
  options: WorkOptions,
): Promise<void> {
  const step = `Downloading ${wheel.project} ${wheel.version}`;
  const actual = await runStep(step, options, (advance) => save(url, path, settings, advance, options.signal));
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
      if (["ENOSPC", "EDQUOT"].includes(errorCode(error) ?? "")) throw error;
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
