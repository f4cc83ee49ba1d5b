// Calls a compiled program in a worker thread, which ends before the process does, and prints the results.
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { load } from "@rt/runtime";

if (isMainThread) {
  new Worker(import.meta.filename, { workerData: process.argv[2] }).on("message", console.log);
} else {
  const model = await load(workerData);
  const read = (results) => JSON.stringify(results.map((result) => [...result.readSync()]));
  const first = read(await model.call("main", []));
  const second = read(model.callSync("main", []));
  parentPort.postMessage(first === second ? first : `"the calls differ"`);
}
