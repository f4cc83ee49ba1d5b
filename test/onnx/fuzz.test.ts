// Whatever a file holds, the import ends soon, with a program or with a clear error. RT_TEST_FUZZ sets the number of files.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { RtError } from "@rt/base";
import { writeProgram } from "@rt/graph/internal";
import { importModel } from "@rt/onnx/internal";
import { expect, test } from "vitest";
import { temporaryFolder } from "../compiler/command.ts";
import { Random } from "../support/onnx/index.ts";
import { mutate } from "./fuzz/mutate.ts";
import { anyNode, seedFiles } from "./fuzz/seeds.ts";

const FIRST = Number(process.env.RT_TEST_SEED ?? 0);
const COUNT = Number(process.env.RT_TEST_FUZZ ?? 1000);
const CLEAR_CODES = ["INVALID_ARGUMENT", "UNIMPLEMENTED", "OUT_OF_RANGE", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION"];
/** A file takes milliseconds, so this tells a hang from a busy machine. */
const LONGEST_MS = 30_000;
const MAX_GROWTH_KIB = 500_000;

const seeds = await seedFiles(Math.min(COUNT / 50, 400));

test.for([
  ["damaged files", (random) => mutate(random.pick(seeds), random)],
  ["any node", anyNode],
])("%s", { timeout: 3_600_000 }, ([, make]) => {
  const folder = temporaryFolder();
  const [path, mlirPath, weightsPath] = ["model.onnx", "model.mlir", "model.irpa"].map((name) => join(folder, name));
  writeFileSync(join(folder, "weights"), Buffer.alloc(16));
  const faults = new Map();
  let written = 0;
  for (let seed = FIRST; seed < FIRST + COUNT; seed++) {
    writeFileSync(path, make(new Random(seed)));
    const run = () =>
      writeProgram(importModel(path).graph, { mlirPath, weightsPath, scope: "model", kernels: seed % 2 === 0 });
    const before = process.resourceUsage().maxRSS;
    try {
      runInNewContext("run()", { run }, { timeout: LONGEST_MS, displayErrors: false });
      written++;
    } catch (error) {
      const isClear = error instanceof RtError && CLEAR_CODES.includes(error.code) && error.message.length < 20_000;
      const where = String(error.stack).split("\n").slice(0, 4).join("\n").slice(0, 600);
      if (!isClear && !faults.has(where)) faults.set(where, seed);
    }
    if (process.resourceUsage().maxRSS - before > MAX_GROWTH_KIB) faults.set(`too much memory (${seed})`, seed);
  }
  expect([...faults].map(([fault, seed]) => `seed ${seed}: ${fault}`).join("\n")).toBe("");
  // Both outcomes must be common, or the fuzz tests little.
  expect(written / COUNT).toSatisfy((share) => share > 0.05 && share < 0.95);
});
