// Downloads, from a small hub on this machine.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Progress } from "@rt/compiler-bridge";
import { openEngine } from "@rt/llm";
import { beforeAll, expect, test, vi } from "vitest";
import { scratchFolder } from "../../../test/support/files.ts";
import { locate } from "../src/hub.ts";
import { writeCheckpoint } from "../../../test/support/llm/checkpoints.ts";

const at = scratchFolder();
const filesOf = (folder: string): Record<string, Buffer> =>
  Object.fromEntries(readdirSync(folder).map((file) => [file, readFileSync(join(folder, file))]));
const REPOSITORIES: Record<string, Record<string, Buffer>> = {
  toy: filesOf(writeCheckpoint(at("toy"), "mistral")),
  gemma: filesOf(writeCheckpoint(at("gemma"), "llama2", { model_type: "gemma" })),
  quantized: { "a.gguf": Buffer.from("a"), "b.gguf": Buffer.from("b") },
};
const EVERYTHING = { kind: "all", choose: (files: readonly string[]) => [...files] };
const requested: string[] = [];
let spoil: ((bytes: Buffer) => Buffer) | undefined;

beforeAll(async () => {
  const server = createServer(({ url = "", headers }, response) => {
    requested.push(url);
    const [, name, file] = /owner\/(\w+)\/(?:tree|resolve\/main\/(.+))/.exec(url) ?? [];
    const files = headers.authorization === "Bearer hf_test" && REPOSITORIES[name];
    if (!files) return response.writeHead(401).end();
    if (file) return response.end(spoil && file.endsWith(".safetensors") ? spoil(files[file]) : files[file]);
    const entries = Object.entries(files).map(([path, bytes]) => {
      return { type: "file", path, size: bytes.length, lfs: { oid: createHash("sha256").update(bytes).digest("hex") } };
    });
    return response.end(JSON.stringify(entries));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv("HF_ENDPOINT", `http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
  vi.stubEnv("HF_TOKEN", "hf_test");
  vi.stubEnv("RT_CACHE_DIR", at("cache"));
  return () => void server.close();
});

test("a model comes whole or not at all, with progress, and only once", async () => {
  for (spoil of [(bytes: Buffer) => bytes.subarray(1), (bytes: Buffer) => Buffer.from(bytes).fill(0, 999, 1999)]) {
    await expect(locate("owner/toy", EVERYTHING, {})).rejects.toMatchObject({ code: "DATA_LOSS" });
  }
  spoil = undefined;
  const controller = new AbortController();
  const abortMidway = { signal: controller.signal, progress: ({ done }: Progress) => done && controller.abort() };
  await expect(locate("owner/toy", EVERYTHING, abortMidway)).rejects.toMatchObject({ code: "CANCELLED" });

  const reports: Progress[] = [];
  const folder = await locate("owner/toy", EVERYTHING, { progress: (report) => reports.push(report) });
  expect(filesOf(folder)).toEqual(REPOSITORIES.toy);
  const total = Buffer.concat(Object.values(REPOSITORIES.toy)).length;
  expect(reports.at(-2)).toMatchObject({ step: "Downloading owner/toy", done: total, total });
  requested.length = 0;
  expect([await locate("owner/toy", EVERYTHING, {}), requested]).toEqual([folder, []]);
});

test("another architecture is refused before its weights are fetched", async () => {
  await expect(openEngine("owner/gemma")).rejects.toThrow('owner/gemma has the architecture "gemma"');
  expect(requested.filter((url) => /gemma.*safetensors/.test(url))).toEqual([]);
});

test("a name that leads to no model says what to do", async () => {
  await expect(openEngine("owner/quantized")).rejects.toThrow("end the name with one of its files: a.gguf, b.gguf");
  await expect(openEngine("owner/quantized/b.gguf")).rejects.toThrow("expected a .gguf file");
  await expect(openEngine("owner/private")).rejects.toThrow("needs HF_TOKEN");
  requested.length = 0;
  for (const path of ["owner/../toy", "./owner/toy", "models/toy.gguf"])
    await expect(openEngine(path)).rejects.toThrow("there is no file or folder");
  expect(requested).toEqual([]);
});
