import { readFileSync } from "node:fs";
import { join } from "node:path";
import { compileFixture } from "../../../../test/support/toolchain.ts";

/** sample.mlir, as the real compiler writes it. */
export async function compileSample(flags: readonly string[] = [], version?: string): Promise<Buffer> {
  const text = readFileSync(join(import.meta.dirname, "../sample.mlir"), "utf8");
  return readFileSync(await compileFixture({ text }, ["--compile-mode=vm", ...flags], version));
}
