import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cacheFolder } from "@rt/compiler-bridge/internal";
import { afterAll, beforeAll, vi } from "vitest";
import { compilerPath } from "../toolchain.ts";

/** Gives a file's tests a compile cache that goes with them. The compilers stay those in the usual cache. */
export function useTemporaryCache(): void {
  let folder: string | undefined;
  beforeAll(async () => {
    vi.stubEnv("RT_IREE_COMPILER", await compilerPath());
    folder = mkdtempSync(join(tmpdir(), "rt-onnx-cache-"));
    mkdirSync(join(cacheFolder(), "wheels"), { recursive: true });
    symlinkSync(join(cacheFolder(), "wheels"), join(folder, "wheels"));
    vi.stubEnv("RT_CACHE_DIR", folder);
  });
  afterAll(() => {
    vi.unstubAllEnvs();
    if (folder) rmSync(folder, { recursive: true, force: true });
  });
}
