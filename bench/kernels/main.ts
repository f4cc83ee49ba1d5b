// Times the CPU kernels alone, and prints each one's share of the processor's measured peak.
// Usage: pnpm tsx bench/kernels/main.ts [PATTERN] [--threads=N] [--set=NAME] [--seconds=0.3] [--cold-mib=128]
import { execFileSync } from "node:child_process";
import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import { cpuInstructionSets } from "@rt/kernels/internal";
import { encodeJob, runnerPath } from "../../packages/kernels/runner/job.ts";
import { type Workload, WORKLOADS } from "./workloads.ts";

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    threads: { type: "string", default: String(availableParallelism()) },
    set: { type: "string", default: Object.keys(cpuInstructionSets()).pop() },
    seconds: { type: "string", default: "0.3" },
    "cold-mib": { type: "string", default: "128" },
  },
});
const pattern = new RegExp(positionals[0] ?? "", "i");

function measure(workload: Workload): string[] {
  const { kernel, multiplyAdds, hasWeights, lengths } = workload;
  const groups = Math.min(Math.ceil(multiplyAdds / kernel.workPerGroup), kernel.maxGroups);
  const input = encodeJob({ ...workload, groups, threads: Number(options.threads) });
  const args = [
    "time",
    options.set ?? "",
    options.seconds,
    String(hasWeights ? Number(options["cold-mib"]) * 2 ** 20 : 0),
  ];
  const [seconds, peak] = execFileSync(runnerPath(), args, { input, encoding: "utf8" }).split(" ").map(Number);
  const rate = (2 * multiplyAdds) / seconds;
  const weightBytes = (lengths.weights ?? 0) * (Number(kernel.tensors[1].type.slice(1)) / 8);
  return [
    (seconds * 1e6).toFixed(1),
    (rate / 1e9).toFixed(0),
    `${((100 * rate) / peak).toFixed(0)}%`,
    hasWeights ? (weightBytes / seconds / 1e9).toFixed(1) : "",
  ];
}

function printRow(name: string, cells: readonly string[]): void {
  console.log(`${name.padEnd(52)}${cells.map((cell) => cell.padStart(13)).join("")}`);
}

console.log(`${cpus()[0].model}, ${options.set}, ${options.threads} threads`);
printRow("", ["µs", "GFLOP/s", "of f32 peak", "weights GB/s"]);
for (const [model, workloads] of Object.entries(WORKLOADS)) {
  const chosen = workloads.filter(({ name }) => pattern.test(`${model} ${name}`));
  if (chosen.length > 0) console.log(model);
  for (const workload of chosen) printRow(`  ${workload.name}`, measure(workload));
}
