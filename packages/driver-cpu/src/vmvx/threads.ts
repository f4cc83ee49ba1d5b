import { existsSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { toRtError } from "@rt/hal/driver";
import { vmvxAddon } from "./native.ts";

const SCRIPT = join(import.meta.dirname, "../dist/vmvx-worker.cjs");

/** Starts a worker for a pool. It does not keep Node alive. Gives undefined where it cannot. */
export function startWorker(pool: number): Worker | undefined {
  const fail = (error: unknown): void => vmvxAddon.abandonStart(pool, `it failed: ${toRtError(error).message}`);
  try {
    // A caller that is blocked would not get the worker's own error.
    if (!existsSync(SCRIPT)) throw new Error(`${SCRIPT} is missing; keep @rt/driver-cpu out of bundles`);
    // The application's preloaded scripts are not for this thread, and piping its output would open process.stdout.
    const options = { workerData: pool, execArgv: [], env: workerEnvironment(), stdout: true, stderr: true };
    const worker = new Worker(SCRIPT, { ...options, name: "rt vmvx" });
    worker.on("error", fail).unref();
    return worker;
  } catch (error) {
    fail(error);
    return undefined;
  }
}

function workerEnvironment(): NodeJS.ProcessEnv {
  return { ...process.env, NODE_OPTIONS: "", RT_TRACK_LEAKS: "" };
}
