// Runs rt and IREE on the same modules, checks their answers, and prints the ratios of their times.
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism, cpus } from "node:os";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { peerTool } from "../../test/support/toolchain.ts";
import { drawChart } from "./chart.ts";
import { awaitCostLine, eventLoopLine, startUpLine } from "./in-node.ts";
import { largeProgramLine } from "./large-program.ts";
import { ratioOf, type Workload } from "./measure.ts";
import { compareWithIree, type Comparison, formatRow, HEADER, scalingLine } from "./table.ts";
import { benchCase, minilm, ROWS } from "./workloads.ts";

const names = [...new Set(ROWS.map(({ name }) => name)), "large_program"];
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: "string", default: "9" },
    seconds: { type: "string", default: "0.5" },
    chart: { type: "string" },
  },
});
const effort = { rounds: Number(values.rounds), seconds: Number(values.seconds) };
if (!positionals.every((name) => names.includes(name)) || !(effort.rounds >= 1 && effort.seconds > 0)) {
  console.error(`usage: pnpm bench [--rounds N] [--seconds S] [--chart FILE.svg] [${names.join(" | ")}]...`);
  process.exit(2);
}
const isChosen = (name: string): boolean => positionals.length === 0 || positionals.includes(name);

const manifest = createRequire(import.meta.url).resolve("@rt/tools/package.json");
const command = [process.execPath, join(dirname(manifest), JSON.parse(readFileSync(manifest, "utf8")).bin.rt)];
const rt = { run: [...command, "run"], benchmark: [...command, "benchmark"] };
const iree = { run: [await peerTool("iree-run-module")], benchmark: [await peerTool("iree-benchmark-module")] };

// Everything is downloaded and compiled before anything is timed.
const prepared = [];
for (const row of ROWS.filter(({ name }) => isChosen(name))) prepared.push({ ...row, workload: await row.prepare() });

const machine = `${cpus()[0].model}, ${availableParallelism()} cores, Node ${process.versions.node}`;
console.log(`${machine}\nMedian and range of ${effort.rounds} rounds\n`);
const comparisons: Comparison[] = [];
if (prepared.length > 0) console.log(HEADER);
for (const { name, device, workload } of prepared) {
  if (!workload) {
    console.error(`${name} is left out: RT_MODEL_CASES does not name its folder`);
    continue;
  }
  const comparison = compareWithIree(name, device, workload, { rt, iree }, effort);
  comparisons.push(comparison);
  console.log(formatRow(comparison));
}
if (values.chart) {
  const rows = comparisons.map(
    (each) => [`${each.name}, ${each.device}`, ratioOf(each.rt.wall, each.iree.wall).median] as const,
  );
  writeFileSync(values.chart, drawChart(`rt's time for a call, as a share of IREE's (${machine})`, "IREE 3.14", rows));
}
console.log();
if (isChosen("minilm")) {
  console.log(`- MiniLM takes ${scalingLine(await minilm(), rt, effort)}.`);
  console.log(`- ${await eventLoopLine(await minilm(), effort)}.`);
}
if (isChosen("tiny")) {
  const tiny = (await benchCase("tiny")) as Workload;
  console.log(`- ${await awaitCostLine(tiny, effort)}.`);
  console.log(`- ${startUpLine(tiny, rt, effort)}.`);
}
if (isChosen("large_program")) console.log(`- ${largeProgramLine(effort)}.`);
