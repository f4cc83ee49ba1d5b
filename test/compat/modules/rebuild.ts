// Compiles the modules of this folder again: pnpm tsx test/compat/modules/rebuild.ts
import { execFileSync } from "node:child_process";
import { compilerPath } from "../../support/toolchain.ts";
import { OLD_INLINE_PRODUCT, SAMPLES } from "./samples.ts";

for (const { release, source, flags, path } of [...SAMPLES, OLD_INLINE_PRODUCT]) {
  execFileSync(await compilerPath(release), [source, ...flags, "-o", path], { cwd: import.meta.dirname });
  console.log(path);
}
