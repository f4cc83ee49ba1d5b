// A file's tensors as constants. Their sizes are checked at once, and large ones are read when they are needed.
import { BinaryReader } from "@bufbuild/protobuf/wire";
import * as ops from "@rt/graph/internal";
import type { DType, Elements, Graph, Value } from "@rt/graph/internal";
import { checkLimit, LIMITS } from "../limits.ts";
import { damaged } from "./decode.ts";
import { dtypeOf, narrowTypeOf, valuesOfCodes } from "./element-types.ts";
import type { ExternalData } from "./external-data.ts";
import type { SparseTensorProto, TensorProto } from "./messages.ts";

const EXTERNAL = 1;
/** Up to this size, equal tensors become one constant. */
const MAX_COMPARED_BYTES = 1024;

function countElements(dims: readonly number[], name: string, width: number): number {
  checkLimit(`the rank of the tensor ${name}`, dims.length, LIMITS.rank);
  if (!dims.every((size) => Number.isSafeInteger(size) && size >= 0))
    throw damaged(`the tensor ${name} has the shape [${dims.join(", ")}]`);
  const count = dims.includes(0) ? 0 : dims.reduce((product, size) => product * size, 1);
  checkLimit(`the size in bytes of the tensor ${name}`, count * width, LIMITS.bytes);
  return count;
}

function decodeVarints(encoded: Uint8Array, count: number, width: number): Uint8Array {
  const elements = ops.allocate(`ui${8 * width}` as DType, count);
  const reader = new BinaryReader(encoded);
  try {
    for (let index = 0; index < count; index++)
      elements[index] = (width === 8 ? BigInt(reader.uint64()) : reader.uint32()) as never;
  } catch {
    throw damaged("a tensor holds a number that does not end");
  }
  return ops.bytesOf(elements);
}

/** The function that gives a tensor's bytes as `raw_data` would hold them, from whichever field has them. */
function openBytes(tensor: TensorProto, dtype: DType, byteLength: number, external: ExternalData): () => Uint8Array {
  if (tensor.dataLocation === EXTERNAL) return external.open(tensor, byteLength);
  const width = ops.bytesPerElement(dtype);
  const fixed = tensor.rawData?.length
    ? [tensor.rawData]
    : { f32: tensor.floatData, f64: tensor.doubleData }[dtype as string];
  const pieces =
    fixed ??
    (dtype === "i64" ? tensor.int64Data : dtype === "ui64" || dtype === "ui32" ? tensor.uint64Data : tensor.int32Data);
  const endsOfVarints = (piece: Uint8Array): number => piece.reduce((count, byte) => count + Number(byte < 0x80), 0);
  const stored = pieces.reduce((total, piece) => total + (fixed ? piece.length : width * endsOfVarints(piece)), 0);
  if (stored !== byteLength)
    throw damaged(`the tensor ${JSON.stringify(tensor.name ?? "")} needs ${byteLength} bytes, but has ${stored}`);
  return () => {
    const joined = pieces.length === 1 ? pieces[0] : Buffer.concat(pieces);
    return fixed ? joined : decodeVarints(joined, byteLength / width, width);
  };
}

/** Elements that lie several to a byte, the first in its lowest bits. `table` has the element for each code. */
export function unpack(
  bytes: Uint8Array,
  count: number,
  bits: number,
  dtype: DType,
  table: readonly number[],
): Elements {
  const [elements, decoded] = [ops.allocate(dtype, count), ops.elementsOf(dtype, table)];
  const mask = 2 ** bits - 1;
  for (let index = 0, at = 0; index < count; at++) {
    for (let shift = 0; shift < 8 && index < count; shift += bits)
      elements[index++] = decoded[(bytes[at] >> shift) & mask];
  }
  return elements;
}

/** A narrow type's elements come in the wider type that holds them. */
export function readTensor(graph: Graph, tensor: TensorProto, external: ExternalData): Value {
  const narrow = narrowTypeOf(tensor.dataType);
  const dtype = narrow?.dtype ?? dtypeOf(tensor.dataType);
  const width = ops.bytesPerElement(dtype);
  const count = countElements(tensor.dims, JSON.stringify(tensor.name ?? ""), width);
  const read = openBytes(
    tensor,
    narrow ? "ui8" : dtype,
    narrow ? Math.ceil((count * narrow.bits) / 8) : count * width,
    external,
  );
  function load(): Elements {
    if (narrow) return unpack(read(), count, narrow.bits, dtype, valuesOfCodes(narrow));
    return dtype === "i1" ? Uint8Array.from(read(), (byte) => Number(byte !== 0)) : ops.elementsOfBytes(dtype, read());
  }
  const isSmall = count * width <= MAX_COMPARED_BYTES;
  return isSmall
    ? ops.constantOfElements(graph, dtype, tensor.dims, load())
    : ops.lazyConstant(graph, dtype, tensor.dims, load);
}

export function readSparseTensor(
  graph: Graph,
  { values, indices, dims }: SparseTensorProto,
  external: ExternalData,
): Value {
  if (!values || !indices) throw damaged("a sparse tensor has no values or no indices");
  const name = JSON.stringify(values.name ?? "");
  const [given, places] = [values, indices].map((tensor) => readTensor(graph, tensor, external));
  const count = countElements(dims, name, ops.bytesPerElement(given.dtype));
  // Each value has an index into the flat tensor, or one for each axis.
  const sizes = places.rank === 1 ? [count] : dims;
  const coordinates = ops.numbersOf(places) as number[];
  const fits = coordinates.every(
    (index, at) => Number.isInteger(index) && index >= 0 && index < sizes[at % sizes.length],
  );
  if (!fits || given.rank !== 1 || coordinates.length !== values.dims[0] * sizes.length) {
    throw damaged(`the indices of the sparse tensor ${name} do not fit it`);
  }
  return ops.lazyConstant(graph, given.dtype, dims, () => {
    const dense = ops.allocate(given.dtype, count);
    ops.evaluate(given).forEach((value: ops.Scalar, row: number) => {
      dense[sizes.reduce((flat, size, axis) => flat * size + coordinates[row * sizes.length + axis], 0)] =
        value as never;
    });
    return dense;
  });
}
