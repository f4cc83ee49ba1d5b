// rt states the oldest version of PTX for its kernels. NVIDIA's assembler, which is the one in its driver, checks that.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ptxasPath, saveProgram } from "../../../test/support/cuda.ts";
import { everyProgram } from "./cuda/jobs.ts";

const folder = process.env.RT_TEST_GPU_FOLDER;

test.runIf(folder).for(everyProgram())("every form of $name compiles, as PTX 7.0", { timeout: 0 }, async (program) => {
  const path = await saveProgram(folder, program);
  const ptx = readFileSync(path, "utf8");
  expect(ptx).toMatch(/^\.version 7\.0\n\.target sm_80$/m);
  execFileSync(await ptxasPath(), ["--gpu-name=sm_80", "--opt-level=0", path, "--output-file=/dev/null"]);
});
