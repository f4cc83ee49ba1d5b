import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, vi } from "vitest";
import { compilerPath } from "../toolchain.ts";

/** Gives a file's tests a compile cache that goes with them. The compiler stays the one in the usual cache. */
export function useTemporaryCache(): void {
  let folder: string | undefined;
  beforeAll(async () => {
    vi.stubEnv("RT_IREE_COMPILER", await compilerPath());
    vi.stubEnv("RT_CACHE_DIR", (folder = mkdtempSync(join(tmpdir(), "rt-onnx-cache-"))));
  });
  afterAll(() => {
    vi.unstubAllEnvs();
    if (folder) rmSync(folder, { recursive: true, force: true });
  });
}
