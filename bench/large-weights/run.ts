// Loads generated weights on 8 CPU devices with rt and with IREE, and prints times and peak memory.
// Usage: pnpm tsx bench/large-weights/run.ts [--gib=6] [--runs=3] [--folder=DIR]. It needs GNU time, and room for one file.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { compileFixture, CPU_FLAGS, peerTool } from "../../test/support/toolchain.ts";
import { COMPILER_FLAGS, DEVICES, loaderProgram, modelProgram } from "./programs.ts";
import { expectedSums, writeWeights } from "./weights.ts";

const { values: options } = parseArgs({
  options: {
    gib: { type: "string", default: "6" },
    runs: { type: "string", default: "3" },
    folder: { type: "string", default: tmpdir() },
  },
});
const TENSORS = 96;
const MEMORY_FACTOR = 1.1;
const MEMORY_ALLOWANCE = 150e6;

const folder = mkdtempSync(join(options.folder, "rt-large-weights-"));
const weights = join(folder, "weights.safetensors");
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
process.on("SIGINT", () => process.exit(130));

const rt = [join(import.meta.dirname, "../../node_modules/.bin/rt"), "run"];
const iree = [await peerTool("iree-run-module")];

interface Cost {
  readonly seconds: number;
  readonly cpuSeconds: number;
  readonly peakBytes: number;
}

function runOnce(command: readonly string[]): Cost {
  const report = join(folder, "time.txt");
  const start = performance.now();
  const run = spawnSync("time", ["-f", "%U %S %M", "-o", report, ...command], { encoding: "utf8" });
  const seconds = (performance.now() - start) / 1000;
  if (run.error) throw new Error(`cannot run GNU time (the package "time"): ${run.error.message}`);
  if (run.status !== 0) throw new Error(`${command.join(" ")} failed:\n${run.stdout}${run.stderr}`);
  const [user, system, kibibytes] = readFileSync(report, "utf8").split(" ").map(Number);
  return { seconds, cpuSeconds: user + system, peakBytes: kibibytes * 1024 };
}

/** The least times and the most memory of rt and of IREE, which take turns. */
function compare(module: string, flags: readonly string[]): Cost[] {
  const shared = [`--module=${module}`, `--parameters=model=${weights}`, ...Array(DEVICES).fill("--device=local-task")];
  const rounds = Array.from({ length: Number(options.runs) }, () =>
    [rt, iree].map((tool) => runOnce([...tool, ...shared, ...flags])),
  );
  return [0, 1].map((tool) => ({
    seconds: Math.min(...rounds.map((round) => round[tool].seconds)),
    cpuSeconds: Math.min(...rounds.map((round) => round[tool].cpuSeconds)),
    peakBytes: Math.max(...rounds.map((round) => round[tool].peakBytes)),
  }));
}

function printRow(count: number, bytesEach: number, layout: string, work: string, costs: readonly Cost[]): void {
  const limit = MEMORY_FACTOR * count * bytesEach + MEMORY_ALLOWANCE;
  const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(0);
  const cells = [
    ((count * bytesEach) / 2 ** 30).toFixed(1),
    count,
    layout,
    work,
    ...costs.map(({ seconds, cpuSeconds }) => `${seconds.toFixed(2)} (${cpuSeconds.toFixed(2)})`),
    ...costs.map(({ peakBytes }) => megabytes(peakBytes)),
    megabytes(limit),
  ];
  console.log(`| ${cells.join(" | ")} |`);
  if (costs[0].peakBytes > limit) process.exitCode = 1;
}

function measure(module: string, count: number, bytesEach: number, hasSum: boolean): void {
  const sums = expectedSums(count, bytesEach).map((sum) => `--expected_output=i32=${sum}`);
  for (const [layout, misalignment] of Object.entries({ aligned: 0, unaligned: 8 })) {
    writeWeights(weights, count, bytesEach, misalignment);
    printRow(count, bytesEach, layout, "load", compare(module, ["--function=ready"]));
    if (!hasSum) continue;
    printRow(count, bytesEach, layout, "load, sum", compare(module, ["--function=sum", "--input=i32=0", ...sums]));
  }
}

function sizeEach(totalBytes: number, count: number): number {
  return Math.round(totalBytes / count / 64) * 64;
}

const totalBytes = Number(options.gib) * 2 ** 30;
console.log(`${cpus().length} x ${cpus()[0].model}; load average before: ${loadavg()[0].toFixed(1)}\n`);
console.log("| GiB | Parameters | File | Work | rt s (CPU s) | IREE s (CPU s) | rt MB | IREE MB | Limit MB |");
console.log("|--:|--:|---|---|--:|--:|--:|--:|--:|");
for (const bytesEach of [totalBytes / 10, totalBytes].map((bytes) => sizeEach(bytes, TENSORS))) {
  measure(await compileFixture({ text: modelProgram(TENSORS, bytesEach) }, COMPILER_FLAGS), TENSORS, bytesEach, true);
}
for (const count of [3_000, 30_000]) {
  const bytesEach = sizeEach(totalBytes, 30_000);
  measure(await compileFixture({ text: loaderProgram(count, bytesEach) }, CPU_FLAGS), count, bytesEach, false);
}
