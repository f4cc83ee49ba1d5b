// Runs the same ONNX files under rt, with no option, and under onnxruntime-node, at equal threads, and prints a table.
import { availableParallelism, cpus } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { cacheFolder } from "@rt/compiler-bridge";
import * as ort from "onnxruntime-node";
import { measureLayers } from "./layers.ts";
import { COLUMNS, measureRow } from "./row.ts";
import { FLOAT_MODELS, makeMissing, SHIPPED_MODELS } from "./zoo.ts";

const USAGE = `usage: pnpm bench:onnx [--zoo FOLDER] [--threads N] [--rounds N] [--seconds S] [NAME]...
NAME is a model of make.py, perhaps with ":bf16" after it, "float" or "shipped" for a group of them, or "layers"
for the cost of compiling deep models.`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    zoo: { type: "string", default: join(cacheFolder(), "bench", "zoo") },
    threads: { type: "string", default: `${availableParallelism()}` },
    rounds: { type: "string", default: "7" },
    seconds: { type: "string", default: "0.3" },
    help: { type: "boolean" },
  },
});
const [zoo, threads] = [resolve(values.zoo), Number(values.threads)];
const effort = { rounds: Number(values.rounds), seconds: Number(values.seconds) };
if (values.help || !(threads >= 1 && effort.rounds >= 1 && effort.seconds > 0)) {
  console.error(USAGE);
  process.exit(values.help ? 0 : 2);
}
const GROUPS = new Map([
  ["float", FLOAT_MODELS],
  ["shipped", SHIPPED_MODELS],
]);
const given = positionals.length > 0 ? positionals : [...GROUPS.keys(), "minilm-8x64:bf16", "layers"];
const chosen = given.flatMap((name) => GROUPS.get(name) ?? name);
const names = chosen.filter((name) => name !== "layers");
const modelOf = (name: string): string => name.replace(/:bf16$/, "");

const printRow = (cells: readonly string[]): void => console.log(`| ${cells.join(" | ")} |`);

function printHeader(cells: readonly string[]): void {
  console.log();
  printRow(cells);
  printRow(cells.map(() => "---"));
}

await makeMissing(zoo, names.map(modelOf));
console.log(
  `${cpus()[0].model}, ${threads} threads, Node ${process.versions.node}, onnxruntime-node ${ort.env.versions.node}`,
);
console.log(`Median and range of ${effort.rounds} rounds of ${effort.seconds} s`);

if (names.length > 0) printHeader(["Model", ...COLUMNS]);
const ratios = new Map<string, number>();
for (const name of names) {
  const isPlain = name === modelOf(name);
  try {
    const { cells, ratio } = await measureRow(
      join(zoo, modelOf(name)),
      isPlain ? {} : { precision: "bf16" },
      threads,
      effort,
    );
    printRow([name, ...cells]);
    ratios.set(name, ratio);
  } catch (error) {
    printRow([name, `FAILED: ${(error as Error).message.replace(/\s+/g, " ").slice(0, 300)}`]);
    process.exitCode = 1;
  }
}
for (const [group, members] of GROUPS) {
  const own = members.flatMap((name) => ratios.get(name) ?? []);
  if (own.length < 2) continue;
  const mean = Math.exp(own.reduce((sum, ratio) => sum + Math.log(ratio), 0) / own.length);
  printRow(COLUMNS.map(() => "").toSpliced(0, 3, `Geometric mean of ${own.length} ${group}`, "", "", mean.toFixed(2)));
}

if (chosen.includes("layers")) {
  const [header, ...rows] = measureLayers();
  printHeader(header);
  rows.forEach(printRow);
}
