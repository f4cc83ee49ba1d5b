import { accessSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { MessagePort } from "node:worker_threads";
import { RtError, type StatusCode } from "@rt/base";
import { requireViews } from "@rt/base/internal";

export interface StartRequest {
  readonly path: string;
  /** For one `StartOutcome`, after which `hasAnswered` is 1. */
  readonly port: MessagePort;
  readonly hasAnswered: Int32Array;
}

export type StartOutcome = { readonly server: number } | { readonly code: StatusCode; readonly message: string };

const SCRIPT = join(import.meta.dirname, "../dist/imports-worker.cjs");
const PATIENCE_SECONDS = 60;

/**
 * Loads a plugin module on a thread of its own, since kernels must not need the caller's event loop. Blocks until that
 * thread serves its functions, and returns the number that `addScriptPlugin` takes.
 */
export function startImportServer(path: string): number {
  requireViews("a plugin in JavaScript", "write the plugin in C");
  for (const file of [path, SCRIPT]) accessSync(file);
  const threads = createRequire(import.meta.filename)("node:worker_threads") as typeof import("node:worker_threads");
  const { port1, port2: port } = new threads.MessageChannel();
  const workerData: StartRequest = { path, port, hasAnswered: new Int32Array(new SharedArrayBuffer(4)) };
  const worker = new threads.Worker(SCRIPT, { workerData, transferList: [port], execArgv: [], name: "rt imports" });
  // An import's own errors reach its caller, and those of a thread that ends fail the calls that follow.
  worker.on("error", (error) => process.emitWarning(`the plugin ${path} failed: ${String(error)}`)).unref();

  Atomics.wait(workerData.hasAnswered, 0, 0, PATIENCE_SECONDS * 1000);
  const outcome = threads.receiveMessageOnPort(port1)?.message as StartOutcome | undefined;
  port1.close();
  if (outcome && "server" in outcome) return outcome.server;
  void worker.terminate();
  if (outcome) throw new RtError(outcome.code, outcome.message);
  throw new RtError("DEADLINE_EXCEEDED", `the module did not load within ${PATIENCE_SECONDS} seconds`);
}
