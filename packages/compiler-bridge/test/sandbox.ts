import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";

export interface Sandbox {
  readonly folder: string;
  readonly cache: string;
  write(name: string, content: string | Uint8Array): string;
  script(name: string, body: string): string;
}

/** A folder for one test, with a cache of its own, and none of this machine's settings for pip or proxies. */
export function sandbox(): Sandbox {
  const folder = mkdtempSync(join(tmpdir(), "rt-bridge-"));
  const cache = join(folder, "cache");
  const settings = /^(PIP_|RT_IREE_COMPILER|RT_CACHE_)|_proxy$|_CA_BUNDLE$|^SSL_CERT_/i;
  for (const name of Object.keys(process.env).filter((name) => settings.test(name))) vi.stubEnv(name, undefined);
  vi.stubEnv("PIP_CONFIG_FILE", "/dev/null");
  vi.stubEnv("PIP_RETRIES", "0");
  vi.stubEnv("PIP_INDEX_URL", `file://${folder}/no-index`);
  vi.stubEnv("RT_CACHE_DIR", cache);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true, force: true });
  });
  function write(name: string, content: string | Uint8Array): string {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  }
  function script(name: string, body: string): string {
    const path = write(name, `#!/bin/sh\n${body}\n`);
    chmodSync(path, 0o755);
    return path;
  }
  return { folder, cache, write, script };
}
