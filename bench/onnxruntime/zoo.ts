// The models that make.py writes, each in a folder with its inputs.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type DType, type Elements, elementsOfBytes } from "@rt/graph/internal";
import { pythonFor, run } from "../speed/workloads.ts";

/** The float models: encoders, decode steps and convolutions. */
export const FLOAT_MODELS: readonly string[] = [
  ...["minilm-1x32", "minilm", "minilm-8x64", "minilm-1x500", "distilbert", "t5-encoder", "whisper-encoder", "dinov2"],
  ...["distilgpt2", "smollm2", "resnet50", "mobilenetv3", "detr"],
];

/** The files that people ship: quantized, fused by onnxruntime's tools, or with control flow and recurrence. */
export const SHIPPED_MODELS: readonly string[] = [
  ...["minilm-q8", "minilm-q4", "minilm-f16", "smollm2-q4", "resnet50-qdq", "whisper-encoder-q8", "whisper-decoder-q8"],
  ...["minilm-fused", "minilm-optimized", "whisper-decoder", "t5-decoder", "lstm", "piper", "kokoro"],
];

const DTYPES = { float32: "f32", int64: "i64", bool: "i1" } as const;

export interface Input {
  readonly name: string;
  /** As NumPy and onnxruntime call it. */
  readonly type: keyof typeof DTYPES;
  readonly dtype: DType;
  readonly shape: number[];
  readonly elements: Elements;
}

export interface Workload {
  readonly path: string;
  readonly inputs: readonly Input[];
  /** Of each output's relative L2 error. */
  readonly tolerance: number;
}

/** Downloads or exports those that are not there yet, which takes Python. */
export async function makeMissing(zoo: string, names: readonly string[]): Promise<void> {
  const missing = names.filter((name) => !existsSync(join(zoo, name, "inputs.json")));
  if (missing.length === 0) return;
  run(await pythonFor("bench/onnxruntime"), [join(import.meta.dirname, "make.py"), zoo, ...missing]);
}

export function readWorkload(folder: string): Workload {
  const { inputs, tolerance } = JSON.parse(readFileSync(join(folder, "inputs.json"), "utf8")) as Workload;
  function withElements(input: Input, index: number): Input {
    const dtype = DTYPES[input.type];
    return {
      ...input,
      dtype,
      elements: elementsOfBytes(dtype, new Uint8Array(readFileSync(join(folder, `input_${index}.bin`)))),
    };
  }
  return { path: join(folder, "model.onnx"), inputs: inputs.map(withElements), tolerance };
}
