// A workload under each runtime. Both calls start and end with typed arrays, and are awaited.
import type { CompiledModule } from "@rt/compiler-bridge";
import { load, openDevice, type Tensor, tensor } from "@rt/runtime";
import * as ort from "onnxruntime-node";
import type { Workload } from "./zoo.ts";

export interface Output {
  readonly dims: readonly number[];
  readonly data: ArrayLike<number | bigint | string>;
}

export interface Loaded {
  call(): Promise<Output[]>;
  close(): void | Promise<void>;
}

export type ModuleFiles = Pick<CompiledModule, "path" | "parameters">;

export async function loadInRt(
  { inputs }: Workload,
  { path, parameters }: ModuleFiles,
  threads: number,
): Promise<Loaded> {
  using device = await openDevice("local-task", { task_topology_group_count: threads });
  const model = await load<{ main(...args: Tensor[]): Tensor | Tensor[] }>(path, { device, parameters });
  async function call(): Promise<Output[]> {
    const args = inputs.map(({ elements, shape, dtype }) => tensor(elements, shape, dtype));
    const results = [await model.call("main", args)].flat();
    const outputs: Output[] = [];
    for (const result of results) outputs.push({ dims: result.shape, data: await result.read() });
    for (const owned of [...args, ...results]) owned.dispose();
    return outputs;
  }
  return { call, close: () => model.dispose() };
}

export async function loadInPeer({ path, inputs }: Workload, threads: number): Promise<Loaded> {
  const session = await ort.InferenceSession.create(path, { intraOpNumThreads: threads, logSeverityLevel: 3 });
  const feeds = Object.fromEntries(
    inputs.map(({ name, type, elements, shape }) => [name, new ort.Tensor(type, elements as Float32Array, shape)]),
  );
  async function call(): Promise<Output[]> {
    const outputs = await session.run(feeds);
    return session.outputNames.map((name) => outputs[name]);
  }
  return { call, close: () => session.release() };
}
