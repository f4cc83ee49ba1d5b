// Draws the README's chart, docs/speed.svg, from the tables of the manual. With --check it only says whether that is current.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { drawChart } from "../../bench/speed/chart.ts";
import { ROOT } from "./workspace.ts";

const PATH = join(ROOT, "docs/speed.svg");

/** The ratio in a table's cell, which is its first number, or the one after a colon. */
function ratioIn(page: string, row: string, column: number): number {
  const rows = readFileSync(join(ROOT, "docs", `${page}.md`), "utf8")
    .split("\n")
    .map((line) => line.split(/ *\| */));
  const cell = rows.find((cells) => cells[1] === row)?.[column];
  if (!cell) throw new Error(`docs/${page}.md has no row "${row}"`);
  return parseFloat(cell.split(": ").at(-1) as string);
}

const onnx = (row: string): number => ratioIn("performance", row, 4);
const llm = (row: string, column: number): number => ratioIn("language-models", row, column);
const gpu = (row: string): number => ratioIn("cuda-kernels", row, 4);

const text = drawChart("rt's time as a share of the other's; shorter is faster", "the other", [
  "onnxruntime-node, on 2 cores",
  ["MiniLM, 1x128", onnx("minilm")],
  ["MiniLM in int8", onnx("minilm-q8")],
  ["SmolLM2, one token", onnx("smollm2")],
  ["ResNet-50", onnx("resnet50")],
  ["MobileNetV3", onnx("mobilenetv3")],
  "llama.cpp, on 2 cores",
  ["SmolLM2 Q8_0, prefill", llm("Q8_0", 2)],
  ["SmolLM2 Q8_0, one token", llm("Q8_0", 3)],
  ["SmolLM2 Q4_0, one token", llm("Q4_0", 3)],
  "PyTorch's CUDA graphs, on an H100",
  ["MiniLM, 1x128", gpu("MiniLM 1x128")],
  ["MiniLM, 32x128", gpu("MiniLM 32x128")],
  ["ResNet-50", gpu("ResNet-50, one image")],
]);
if (!process.argv.includes("--check")) writeFileSync(PATH, text);
else if (readFileSync(PATH, "utf8") !== text) throw new Error("docs/speed.svg is out of date; run `pnpm api`");
