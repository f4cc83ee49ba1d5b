// One workload under both runtimes: its answers first, and then its times, by turns.
import { setTimeout as sleep } from "node:timers/promises";
import { compile, type CompileOptions } from "@rt/compiler-bridge";
import { type Effort, figureOf, ratioOf } from "../speed/measure.ts";
import { formatFigure, formatRatio } from "../speed/table.ts";
import { mebibytes, probe } from "./probe.ts";
import { type Loaded, loadInPeer, loadInRt, type Output } from "./runtimes.ts";
import { readWorkload } from "./zoo.ts";

export const COLUMNS: readonly string[] = [
  ...["rt", "onnxruntime-node", "rt / onnxruntime", "Error", "Compile, CPU time", "Memory, rt", "Memory, onnxruntime"],
];

const MIN_COSINE = 0.999;

function dot(a: Output, b: Output, start: number, end: number): number {
  let sum = 0;
  for (let index = start; index < end; index++) sum += Number(a.data[index]) * Number(b.data[index]);
  return sum;
}

function relativeError(actual: Output, expected: Output): number {
  const { length } = expected.data;
  const data = Array.from(expected.data, (value, index) => Number(value) - Number(actual.data[index]));
  const difference = { ...expected, data };
  return Math.sqrt(dot(difference, difference, 0, length) / (dot(expected, expected, 0, length) || 1));
}

/** Of the vectors along the last axis. */
function leastCosine(actual: Output, expected: Output): number {
  const width = expected.dims.at(-1) ?? 1;
  let least = 1;
  for (let start = 0; start < expected.data.length; start += width) {
    const of = (a: Output, b: Output): number => dot(a, b, start, start + width);
    least = Math.min(least, of(actual, expected) / Math.sqrt(of(actual, actual) * of(expected, expected)));
  }
  return least;
}

/** Throws where the answers are wrong. With no tolerance, they need only point the same way. */
function describeError(actual: readonly Output[], expected: readonly Output[], tolerance?: number): string {
  const [got, wanted] = [actual, expected].map((outputs) => outputs.map(({ dims }) => `[${dims}]`).join(" "));
  if (got !== wanted) throw new Error(`the shapes are ${got}, but should be ${wanted}`);
  if (tolerance === undefined) {
    const cosine = Math.min(...expected.map((each, index) => leastCosine(actual[index], each)));
    if (cosine > MIN_COSINE) return `cosine ${cosine.toFixed(5)}`;
    throw new Error(`a cosine is ${cosine}, where ${MIN_COSINE} is needed`);
  }
  const error = Math.max(...expected.map((each, index) => relativeError(actual[index], each)));
  if (error <= tolerance) return error.toExponential(0);
  throw new Error(`the relative error is ${error.toPrecision(2)}, where ${tolerance} is allowed`);
}

async function microsecondsOf({ call }: Loaded, seconds: number): Promise<number> {
  // The other's threads spin for a while after its last call.
  await sleep(200);
  await call();
  const start = performance.now();
  let calls = 0;
  for (; calls === 0 || performance.now() < start + 1000 * seconds; calls++) await call();
  return (1000 * (performance.now() - start)) / calls;
}

export interface Row {
  readonly cells: readonly string[];
  /** Of rt's time to onnxruntime's. */
  readonly ratio: number;
}

export async function measureRow(
  folder: string,
  options: CompileOptions,
  threads: number,
  effort: Effort,
): Promise<Row> {
  const workload = readWorkload(folder);
  const { cpuSeconds } = probe("compile", workload.path, options);
  using compiled = await compile(workload.path, { ...options, progress: false });
  const files = { path: compiled.path, parameters: compiled.parameters };
  const memory = [files, null].map((module) => mebibytes(probe("memory", folder, threads, module)));

  const both = [await loadInRt(workload, files, threads), await loadInPeer(workload, threads)];
  try {
    const error = describeError(
      await both[0].call(),
      await both[1].call(),
      options.precision ? undefined : workload.tolerance,
    );
    const times: number[][] = [[], []];
    for (let round = 0; round < effort.rounds; round++) {
      for (const [index, loaded] of both.entries()) times[index].push(await microsecondsOf(loaded, effort.seconds));
    }
    const [rt, peer] = times.map(figureOf);
    const cells = [
      formatFigure(rt),
      formatFigure(peer),
      formatRatio(rt, peer),
      error,
      `${cpuSeconds.toFixed(1)} s`,
      ...memory,
    ];
    return { cells, ratio: ratioOf(rt, peer).median };
  } finally {
    for (const loaded of both) await loaded.close();
  }
}
