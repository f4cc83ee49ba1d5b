// The same ONNX files under onnxruntime-node and under rt's fast preset, at equal threads, as a Node program awaits them.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { compile } from "@rt/compiler-bridge";
import { cacheFolder, ensureFolder } from "@rt/compiler-bridge/internal";
import { load, openDevice, tensor } from "@rt/runtime";
import { MODEL } from "../../examples/minilm/embedder.ts";
import { hubFile } from "../../examples/support/hub.ts";
import { type Effort, figureOf } from "./measure.ts";
import { formatFigure, formatRatio } from "./table.ts";
import { modelFolder, run } from "./workloads.ts";

const PEER = "onnxruntime-node@1.31.1";
const THREADS = availableParallelism();
const TOKENS = 128;

type Inputs = Record<string, readonly [data: Float32Array | BigInt64Array, shape: number[]]>;
type Call = () => Promise<Float32Array>;

interface OnnxRuntime {
  Tensor: new (data: Float32Array | BigInt64Array, shape: number[]) => object;
  InferenceSession: {
    create(
      path: string,
      options: object,
    ): Promise<{ run(feeds: object): Promise<Record<string, { data: Float32Array }>> }>;
  };
}

/** It takes 300 MB, so it goes into the cache rather than every clone. */
async function installPeer(): Promise<OnnxRuntime> {
  const folder = join(cacheFolder(), "bench", PEER);
  async function fill(partial: string): Promise<void> {
    run("npm", ["install", "--prefix", partial, "--ignore-scripts", "--silent", PEER]);
  }
  await ensureFolder(folder, { isComplete: (path) => existsSync(join(path, "node_modules")), fill }, {});
  return createRequire(join(folder, "package.json"))("onnxruntime-node") as OnnxRuntime;
}

function mapInputs<T>(inputs: Inputs, make: (...input: Inputs[string]) => T): Record<string, T> {
  return Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, make(...input)]));
}

async function peerCall(path: string, inputs: Inputs): Promise<Call> {
  const { InferenceSession, Tensor } = await installPeer();
  const session = await InferenceSession.create(path, { intraOpNumThreads: THREADS });
  const feeds = mapInputs(inputs, (data, shape) => new Tensor(data, shape));
  return async () => Object.values(await session.run(feeds))[0].data;
}

async function rtCall(path: string, inputs: Inputs, dimensions?: Record<string, number>): Promise<Call> {
  using compiled = await compile(path, { preset: "fast", dimensions });
  using device = await openDevice("local-task", { task_topology_group_count: THREADS });
  const model = await load(compiled, { device });
  const tensors = mapInputs(inputs, (data, shape) => tensor(data, shape));
  return async () => {
    using output = await model.call("main", tensors);
    return (await output.read()) as Float32Array;
  };
}

async function microsecondsOf(call: Call, seconds: number): Promise<number> {
  // The other's threads spin for a while after its last call.
  await setTimeout(200);
  await call();
  const start = performance.now();
  let calls = 0;
  for (; calls < 3 || performance.now() < start + 1000 * seconds; calls++) await call();
  return (1000 * (performance.now() - start)) / calls;
}

async function row(name: string, calls: readonly Call[], effort: Effort): Promise<string> {
  const [ours, theirs] = [await calls[0](), await calls[1]()];
  if (ours.length !== theirs.length || !ours.every((value, index) => Math.abs(value - theirs[index]) < 1e-3)) {
    throw new Error(`rt and ${PEER} disagree on ${name}`);
  }
  const times: number[][] = [[], []];
  for (let round = 0; round < effort.rounds; round++) {
    for (const [index, call] of calls.entries()) times[index].push(await microsecondsOf(call, effort.seconds));
  }
  const [rt, peer] = times.map(figureOf);
  return `| ${name} | ${formatFigure(rt)} | ${formatFigure(peer)} | ${formatRatio(rt, peer)} |`;
}

export async function onnxRuntimeTable(effort: Effort): Promise<string> {
  const ids = (valueAt: (index: number) => number): Inputs[string] => [
    BigInt64Array.from({ length: TOKENS }, (_, index) => BigInt(valueAt(index))),
    [1, TOKENS],
  ];
  const text = {
    input_ids: ids((index) => 1000 + 97 * index),
    attention_mask: ids(() => 1),
    token_type_ids: ids(() => 0),
  };
  const image: Inputs = {
    pixels: [Float32Array.from({ length: 3 * 224 * 224 }, (_, index) => Math.sin(index)), [1, 3, 224, 224]],
  };
  const minilm = await hubFile(MODEL, "onnx/model.onnx");
  const resnet = join(await modelFolder("resnet50"), "model.onnx");

  const lines = [`| Model, on ${THREADS} threads | rt | ${PEER} | rt / onnxruntime |`, "|---|---|---|---|"];
  for (const [name, path, inputs, dimensions] of [
    [`MiniLM, 1x${TOKENS}`, minilm, text, { batch_size: 1, sequence_length: TOKENS }],
    [`MiniLM, dynamic, 1x${TOKENS}`, minilm, text],
    ["ResNet-50", resnet, image],
  ] as const) {
    lines.push(await row(name, [await rtCall(path, inputs, dimensions), await peerCall(path, inputs)], effort));
  }
  return lines.join("\n");
}
