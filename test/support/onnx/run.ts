// Runs a model through rt and through onnxruntime-node, and compares the two.
import { compile, type CompileOptions } from "@rt/compiler-bridge";
import { bytesOf, elementsOfBytes } from "@rt/graph/internal";
import { load, type Results, type Tensor, tensor } from "@rt/runtime";
import * as ort from "onnxruntime-node";
import { type Data, type DType, valuesOf } from "./data.ts";
import { compileForGpus } from "./gpus.ts";

/** By name. */
export type Tensors = Readonly<Record<string, Data>>;
export type ModelSource = string | Uint8Array;

export interface Runner extends Disposable {
  run(inputs: Tensors): Promise<Tensors>;
}

export interface RunOptions extends CompileOptions {
  /** By how much a GPU's floats may differ from the CPU's, where that is more than usual. */
  readonly gpuTolerance?: number;
}

export async function openInRt(source: ModelSource, { gpuTolerance, ...options }: RunOptions = {}): Promise<Runner> {
  // A test may overwrite its bytes as soon as this has begun.
  const kept = source instanceof Uint8Array ? Uint8Array.from(source) : structuredClone(source);
  using compiled = await compile(source, { progress: false, ...options });
  const model = await load<{ main(...args: Tensor[]): Results | Tensor }>(compiled);
  const [{ outputs }] = model.functions;
  const record = await compileForGpus(kept, options);
  async function run(inputs: Tensors): Promise<Tensors> {
    const args = Object.entries(inputs).map(([name, { dtype, shape, elements }]) => {
      return [name, tensor(elements, shape, dtype)] as const;
    });
    let results: Tensor[] = [];
    try {
      const given = await model.call("main", Object.fromEntries(args));
      results = [given].flat();
      const read = (result: Tensor): Data => {
        const dtype = result.dtype.replace(/^s/, "") as DType;
        return { dtype, shape: result.shape, elements: elementsOfBytes(dtype, bytesOf(result.readSync())) };
      };
      const named = "named" in given ? given.named : { [outputs[0].name ?? ""]: given };
      const answers = Object.fromEntries(Object.entries(named).map(([name, result]) => [name, read(result)]));
      record?.({ inputs, outputs: Object.values(answers), gpuTolerance });
      return answers;
    } catch (error) {
      record?.({ inputs, failure: `${error.code}: ${error.message.split("\n")[0]}` });
      throw error;
    } finally {
      for (const owned of [...args.map(([, arg]) => arg), ...results]) owned.dispose();
    }
  }
  return { run, [Symbol.dispose]: () => model.dispose() };
}

const PEER_TYPES = Object.entries({
  float16: "f16",
  float32: "f32",
  float64: "f64",
  bool: "i1",
  ...Object.fromEntries([8, 16, 32, 64].flatMap((bits) => ["", "u"].map((u) => [`${u}int${bits}`, `${u}i${bits}`]))),
}) as [ort.Tensor.Type, DType][];

/** With its optimizer off, so that it is the operators' reference and nothing more. */
export async function openInPeer(source: ModelSource): Promise<Runner> {
  const settings = { intraOpNumThreads: 1, logSeverityLevel: 4, graphOptimizationLevel: "disabled" } as const;
  const session = await ort.InferenceSession.create(source as string, settings);
  async function run(inputs: Tensors): Promise<Tensors> {
    const feeds = Object.entries(inputs).map(([name, { dtype, shape, elements }]) => {
      const type = PEER_TYPES.find(([, own]) => own === dtype)?.[0];
      return [name, new ort.Tensor(type as "float32", elements as Float32Array, shape)];
    });
    const results = Object.entries(await session.run(Object.fromEntries(feeds)));
    return Object.fromEntries(
      results.map(([name, { type, dims, data }]) => {
        const dtype = PEER_TYPES.find(([theirs]) => theirs === type)?.[1] as DType;
        return [name, { dtype, shape: dims, elements: elementsOfBytes(dtype, bytesOf(data as Uint8Array)) }];
      }),
    );
  }
  return { run, [Symbol.dispose]: () => void session.release() };
}

const TOLERANCES: Partial<Record<DType, number>> = { f16: 1e-2, bf16: 5e-2, f32: 1e-4, f64: 1e-6 };

/** Says where a result is wrong, or gives undefined. A float may be off by `tolerance` times the larger of it and 1. */
export function differenceOf(actual: Data | undefined, expected: Data, tolerance?: number): string | undefined {
  const [got, wanted] = [actual, expected].map((each) =>
    each ? `${each.dtype}[${each.shape.join(", ")}]` : "missing",
  );
  if (!actual || got !== wanted) return `it is ${got}, but should be ${wanted}`;
  const usual = TOLERANCES[expected.dtype];
  const [a, b] = [actual, expected].map((each) => (usual ? valuesOf(each) : [...each.elements]));
  const isClose = (x: number, y: number): boolean =>
    Object.is(x, y) || (Number.isFinite(y) && Math.abs(x - y) <= (tolerance ?? usual ?? 0) * Math.max(Math.abs(y), 1));
  const at = b.findIndex((y, index) => (usual ? !isClose(a[index] as number, y as number) : a[index] !== y));
  return at < 0 ? undefined : `element ${at} of ${got} is ${a[at]}, but should be ${b[at]}`;
}

export interface CompareOptions extends CompileOptions {
  /** For floats, in place of the usual one of their type. */
  readonly tolerance?: number;
}

/** Compiles once, and throws unless every output for each set of inputs is onnxruntime's. Gives rt's outputs. */
export async function compareWithPeer(
  source: ModelSource,
  inputSets: readonly Tensors[],
  { tolerance, ...options }: CompareOptions = {},
): Promise<Tensors[]> {
  using peer = await openInPeer(source);
  using own = await openInRt(source, options);
  const outputSets: Tensors[] = [];
  for (const [index, inputs] of inputSets.entries()) {
    const [expected, actual] = [await peer.run(inputs), await own.run(inputs)];
    const differences = Object.keys(expected).flatMap((name) => {
      const difference = differenceOf(actual[name], expected[name], tolerance);
      return difference ? [`  output "${name}": ${difference}`] : [];
    });
    if (differences.length > 0) throw new Error([`for the inputs of set ${index}:`, ...differences].join("\n"));
    outputSets.push(actual);
  }
  return outputSets;
}
