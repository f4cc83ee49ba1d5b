// Serves three models from one process, with changing shapes, bursts, aborts, timeouts and reloads. It fails where an
// answer is wrong, memory keeps growing, or the event loop's p99 delay reaches 5 ms.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { parseArgs } from "node:util";
import { writeParameters } from "@rt/io";
import { load, type Model, openDevice } from "@rt/runtime";
import { compileFixture } from "../../test/support/toolchain.ts";
import { keepCount, multiplyMatrices, sendBursts, useAndReload } from "./clients.ts";

const MAX_P99_MS = 5;
/** The peak of the last third of the run may be this much above that of the middle third. */
const MAX_GROWTH = 1.1;
const WEIGHTS = 1 << 20;
const MAX_INPUT_SIZE = 1 << 16;

const seconds = Number(parseArgs({ options: { seconds: { type: "string", default: "600" } } }).values.seconds);
if (!(seconds >= 3)) {
  console.error("usage: pnpm bench:service [--seconds N], with N from 3");
  process.exit(2);
}

const multiples = (factor: number): Buffer =>
  Buffer.from(Int32Array.from({ length: WEIGHTS }, (_, index) => factor * index).buffer);

/** Adds two tables of weights to its input: one from the module, and one from a parameter file. */
function shiftProgram(): string {
  const table = `tensor<${WEIGHTS}xi32>`;
  const add = (sum: string, input: string, name: string): string => `
    %${name} = util.global.load @${name} : ${table}
    %${name}_part = tensor.extract_slice %${name}[0] [%size] [1] : ${table} to tensor<?xi32>
    ${sum} = arith.addi ${input}, %${name}_part : tensor<?xi32>`;
  return `
    util.global private @inline = dense<"0x${multiples(1).toString("hex")}"> : ${table}
    util.global private @stored = #flow.parameter.named<"model"::"stored"> : ${table}
    func.func @shift(%x: tensor<?xi32>) -> tensor<?xi32> {
      %c0 = arith.constant 0 : index
      %size = tensor.dim %x, %c0 : tensor<?xi32>${add("%y", "%x", "inline")}${add("%z", "%y", "stored")}
      return %z : tensor<?xi32>
    }`;
}

const folder = mkdtempSync(join(tmpdir(), "rt-service-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
const parameters = { model: join(folder, "weights.irpa") };
writeParameters(parameters.model, [{ name: "stored", bytes: multiples(2) }]);
const shiftPath = await compileFixture({ text: shiftProgram() });
const compileModel = (name: string): Promise<string> =>
  compileFixture(join(import.meta.dirname, `../../test/safety/models/${name}.mlir`));

// Two models share a device, and the one that is reloaded opens its own.
const device = await openDevice();
const plain = await load(await compileModel("plain"), { device });
const stateful = await load(await compileModel("stateful"), { device });
const loadShift = (): Promise<Model> => load(shiftPath, { parameters });

const traffic = {
  end: AbortSignal.timeout(seconds * 1000),
  counts: { answers: 0, timeouts: 0, aborts: 0, resets: 0, reloads: 0 },
};
const residentMB: number[] = [];
const sampler = setInterval(() => residentMB.push(process.memoryUsage.rss() / 2 ** 20), 250);
const delay = monitorEventLoopDelay({ resolution: 1 });
delay.enable();
await Promise.all([
  multiplyMatrices(traffic, plain),
  multiplyMatrices(traffic, plain),
  sendBursts(traffic, plain),
  keepCount(traffic, stateful),
  useAndReload(traffic, loadShift, MAX_INPUT_SIZE),
]);
delay.disable();
clearInterval(sampler);

const third = residentMB.length / 3;
const peaks = [0, 1, 2].map((part) => Math.max(...residentMB.slice(part * third, (part + 1) * third)));
const [median, p99, max] = [delay.percentile(50), delay.percentile(99), delay.max].map((each) => each / 1e6);
const counts = Object.entries(traffic.counts).map(([name, count]) => `${count} ${name}`);
console.log(`In ${seconds} s: ${counts.join(", ")}. No answer was wrong.`);
console.log(`Peak resident memory in each third: ${peaks.map((peak) => peak.toFixed(0)).join(", ")} MB`);
console.log(`The wait for a 1 ms timer: ${median.toFixed(1)} ms; p99 ${p99.toFixed(1)} ms; most ${max.toFixed(0)} ms`);
const failures = [peaks[2] > MAX_GROWTH * peaks[1] && "memory grew", p99 >= MAX_P99_MS && "the event loop was late"];
for (const failure of failures.filter(Boolean)) console.log(`FAILED: ${failure}`);
process.exitCode = failures.some(Boolean) ? 1 : 0;
