// Between onnxruntime's tensors and rt's.
import { RtError } from "@rt/base";
import { type Device, type DType, Tensor as RtTensor, tensor } from "@rt/runtime";
import { Tensor } from "onnxruntime-common";

/** Each element type as onnxruntime-node, ONNX and rt name it. */
const TYPES: readonly (readonly [Tensor.Type, string, DType])[] = [
  ["float32", "float", "f32"],
  ["float64", "double", "f64"],
  ["float16", "float16", "f16"],
  ["bool", "bool", "i1"],
  ...([8, 16, 32, 64] as const).flatMap((bits) => [
    [`int${bits}`, `int${bits}`, `i${bits}`] as const,
    [`uint${bits}`, `uint${bits}`, `ui${bits}`] as const,
  ]),
];

/** onnxruntime-common refuses a tensor of any other type on a device. */
const DEVICE_TYPES: readonly Tensor.Type[] = ["float32", "float16", "int32", "int64", "uint32", "uint8", "bool"];

/** A smaller result is read at once, which costs less than keeping it. */
const MIN_KEPT_BYTES = 1024;

export function typeOfElement(onnxName: string): Tensor.Type {
  return TYPES.find(([, name]) => name === onnxName)?.[0] ?? (onnxName as Tensor.Type);
}

function typeOfResult({ dtype }: RtTensor): Tensor.Type {
  const type = TYPES.find(([, , own]) => own === dtype.replace(/^s/, ""))?.[0];
  if (!type)
    throw new RtError("UNIMPLEMENTED", `a result has the element type ${dtype}, which onnxruntime's tensors lack`);
  return type;
}

/** The results whose data nobody has looked at, and which therefore cannot have been changed. */
const unread = new WeakMap<object, RtTensor>();

/** A new hold on the memory behind a result that is fed back, as the caller may dispose of that during the call. */
export function shareKept(feed: Tensor, device: Device | undefined): RtTensor | undefined {
  const behind: unknown = feed.location === "gpu-buffer" ? feed.gpuBuffer : unread.get(feed);
  if (!(behind instanceof RtTensor) || String(behind.shape) !== String(feed.dims)) return undefined;
  return feed.dims.length > 0 ? behind.subarray() : tensor(behind.readSync(), [], behind.dtype, { device });
}

export function copyFeed({ type, data, dims }: Tensor, device: Device | undefined): RtTensor {
  const dtype = TYPES.find(([own]) => own === type)?.[2];
  if (!dtype) throw new RtError("UNIMPLEMENTED", `rt takes no tensors of ${type}`);
  // Compiled code reads only a boolean's lowest bit.
  const elements = type === "bool" ? (data as Uint8Array).map((byte) => (byte ? 1 : 0)) : (data as Uint8Array);
  return tensor(elements, dims, dtype, { device });
}

/** Its data is copied out when it is first asked for, so a cache that only goes back in is never copied. */
function readLater(type: Tensor.Type, result: RtTensor): Tensor {
  const made = new Tensor(type as "float32", result.readSync({ end: 0 }) as Float32Array, [0]);
  function settle(data: unknown): void {
    unread.delete(made);
    result.dispose();
    Object.defineProperty(made, "cpuData", { value: data, writable: true, enumerable: true });
  }
  function read(): unknown {
    const data = result.readSync();
    settle(data);
    return data;
  }
  unread.set(made, result);
  // `cpuData` is the field behind `data`, `getData`, `reshape` and `dispose`.
  Object.defineProperty(made, "cpuData", { get: read, set: settle, enumerable: true, configurable: true });
  return Object.assign(made, { dims: [...result.shape], size: result.size });
}

/** The returned tensor owns `result` from here on. */
export function toOutput(result: RtTensor, staysOnDevice: boolean): Tensor {
  const [type, dims] = [typeOfResult(result), [...result.shape]];
  if (staysOnDevice && DEVICE_TYPES.includes(type)) {
    const [download, dispose] = [() => result.read() as Promise<Float32Array>, () => result.dispose()];
    return Tensor.fromGpuBuffer(result as never, { dataType: type as "float32", dims, download, dispose });
  }
  if (result.byteLength >= MIN_KEPT_BYTES) return readLater(type, result);
  const data = result.readSync() as Float32Array;
  result.dispose();
  return new Tensor(type as "float32", data, dims);
}

/** Copies a result into a tensor that the caller made for it. */
export async function fill(target: Tensor, result: RtTensor, name: string): Promise<Tensor> {
  const [given, needed] = [
    `${target.type}[${target.dims.join(", ")}]`,
    `${typeOfResult(result)}[${result.shape.join(", ")}]`,
  ];
  if (given !== needed)
    throw new RtError("INVALID_ARGUMENT", `the tensor for the output "${name}" is ${given}, but must be ${needed}`);
  await result.readInto(target.data as Uint8Array);
  result.dispose();
  return target;
}
