// The program of the worker thread that runs a plugin module's functions.
import { pathToFileURL } from "node:url";
import { workerData } from "node:worker_threads";
import { RtError } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import { addon } from "../native.ts";
import { bindImport, isKernelImport } from "./bind.ts";
import type { StartOutcome, StartRequest } from "./start.ts";

const { path, port, hasAnswered } = workerData as StartRequest;

function report(outcome: StartOutcome): void {
  if (Atomics.load(hasAnswered, 0)) return;
  port.postMessage(outcome);
  Atomics.store(hasAnswered, 0, 1);
  Atomics.notify(hasAnswered, 0);
}

async function serve(): Promise<number> {
  const module = (await import(pathToFileURL(path).href)) as { default?: object };
  // A CommonJS module's exports are its default one.
  const found = Object.entries({ ...module.default, ...module }).flatMap(([name, value]) =>
    isKernelImport(value) ? [{ name, call: bindImport(value) }] : [],
  );
  if (found.length === 0) throw new RtError("INVALID_ARGUMENT", "the module exports nothing that kernelImport made");
  return addon().serveImports(found.map(({ name }) => `${name.replaceAll("\0", "")}\0`).join(""), (index, address) => {
    try {
      found[index].call(address);
      return undefined;
    } catch (error) {
      return toRtError(error).message || "an error with no message";
    }
  });
}

process.on("exit", () => report({ code: "ABORTED", message: "the module ended its thread" }));
serve().then(
  (server) => report({ server }),
  (thrown) => {
    const { code, message } = toRtError(thrown);
    report({ code, message });
  },
);
