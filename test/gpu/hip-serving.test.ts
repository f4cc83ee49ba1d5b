import { expect, test } from "vitest";
import { scratchFolder } from "../support/files.ts";
import { writeCheckpoint } from "../support/llm/checkpoints.ts";
import { VARIANTS } from "../support/sanitizers.ts";
import { expectClean, runOnStandin, script } from "./hip-support/standin.ts";

const SECONDS = 1200;
const REQUESTS = process.env.RT_TEST_LARGE ? 1000 : 100;
const folder = writeCheckpoint(scratchFolder()("model"), "llama2", { num_hidden_layers: 8 });

// The plain build comes first, and leaves the compiled modules in the cache.
test.for(VARIANTS)(
  `a language model on 8 devices serves ${REQUESTS} requests, with aborts (%s build)`,
  { timeout: SECONDS * 1000 },
  async (variant) => {
    const outcome = await runOnStandin(script("serving.mjs", folder, String(REQUESTS)), { variant, seconds: SECONDS });
    expectClean(outcome);
    expect(new Set(outcome.log.launches.map(({ device }) => device)).size).toBe(8);
  },
);
