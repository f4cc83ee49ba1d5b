// A checkpoint's matrices as products in a graph.
import * as g from "@rt/graph/internal";
import { Activation, linearBlocks, MAX_QUANTIZED_DEPTH, Residual } from "@rt/kernels/internal";
import { BLOCK_TYPES, type BlockType, dequantize } from "./blocks.ts";
import type { Projection } from "./layout.ts";
import { packedFormatOf, packedLengthOf, packGgufBlocks } from "./pack-blocks.ts";
import type { FloatType } from "./weights.ts";

/** The rows of all the parts. Rotary pairs that are neighbours move to the two halves of their head. */
function joinRows(
  parts: readonly Projection[],
  rowBytes: number,
  bytesOf: (part: Projection) => Uint8Array,
): Uint8Array {
  if (parts.length === 1 && !parts[0].pairedHead) return bytesOf(parts[0]);
  const joined = new Uint8Array(parts.reduce((sum, { weight }) => sum + weight.rows, 0) * rowBytes);
  let first = 0;
  for (const part of parts) {
    const [source, head] = [bytesOf(part), part.pairedHead ?? 1];
    for (let row = 0; row < part.weight.rows; row++) {
      const within = row % head;
      const to = first + row - within + (within >> 1) + (within & 1) * (head / 2);
      joined.set(source.subarray(row * rowBytes, (row + 1) * rowBytes), to * rowBytes);
    }
    first += part.weight.rows;
  }
  return joined;
}

/** `x * transpose(weights) + bias + residual` */
interface Product {
  readonly x: g.Value;
  readonly type: string;
  readonly depth: number;
  readonly columns: number;
  readonly bias?: g.Value;
  readonly residual?: g.Value;
  /** The weights, as a checkpoint has them. */
  bytes(): Uint8Array;
}

function multiplyFloats({ x, type, depth, columns, bias, residual, bytes }: Product): g.Value {
  const blockType = BLOCK_TYPES[type];
  const stored = g.lazyConstant(x.graph, blockType ? "f32" : (type as FloatType), [columns, depth], () =>
    blockType
      ? dequantize(blockType, bytes(), new Float32Array(columns * depth))
      : g.elementsOfBytes(type as FloatType, bytes()),
  );
  const product = g.matmul(x, g.cast(g.transpose(stored, [1, 0]), "f32"));
  return [bias, residual].reduce<g.Value>((sum, term) => (term ? g.add(sum, term) : sum), product);
}

/** Each block of x is rounded to 8 bits, as llama.cpp does with the same files. */
function multiplyBlocks({ x, depth, columns, bias, residual, bytes }: Product, type: BlockType): g.Value {
  const length = packedLengthOf(type, depth, columns);
  const weights = g.lazyConstant(x.graph, "ui8", [length], () => packGgufBlocks(type, bytes(), depth));
  const [rows] = x.shape;
  return g.callKernel(linearBlocks, {
    tensors: { x, weights, bias, residual },
    scalars: {
      ...{ rows, columns, depth, xOffset: 0, xRowStride: depth, ...packedFormatOf(type), roundsX: true },
      ...{ hasBias: bias !== undefined, activation: Activation.none, alpha: 0, beta: 0 },
      residualMode: residual ? Residual.beforeActivation : Residual.none,
    },
    shape: [rows, columns],
    work: [rows, columns, depth],
  });
}

export class Projector {
  /** Without `keepsBlocks`, which needs rt's kernels, quantized weights become f32. */
  constructor(private readonly keepsBlocks: boolean) {}

  /** Each projection of x [rows, inputs]. Neighbours whose weights have one type are one product. */
  project(x: g.Value, ...parts: Projection[]): g.Value[] {
    const other = parts.findIndex(({ weight }) => weight.type !== parts[0].weight.type);
    if (other >= 0) return [...this.project(x, ...parts.slice(0, other)), ...this.project(x, ...parts.slice(other))];
    const joined = this.#multiply(x, parts);
    let end = 0;
    return parts.map(({ weight: { rows } }) => g.sliceAxis(joined, 1, (end += rows) - rows, rows));
  }

  addProjection(residual: g.Value, x: g.Value, projection: Projection): g.Value {
    return this.#multiply(x, [projection], residual);
  }

  #multiply(x: g.Value, parts: readonly Projection[], residual?: g.Value): g.Value {
    const { type, columns: depth, rowBytes } = parts[0].weight;
    const columns = parts.reduce((sum, { weight }) => sum + weight.rows, 0);
    const biases = (): Uint8Array =>
      joinRows(parts, 4, ({ bias, weight }) => g.bytesOf(bias?.floats() ?? new Float32Array(weight.rows)));
    const bias = parts.some((part) => part.bias)
      ? g.lazyConstant(x.graph, "f32", [columns], () => g.elementsOfBytes("f32", biases()))
      : undefined;
    const product = {
      x,
      type,
      depth,
      columns,
      bias,
      residual,
      bytes: () => joinRows(parts, rowBytes, ({ weight }) => weight.bytes()),
    };
    const blockType = this.keepsBlocks && depth <= MAX_QUANTIZED_DEPTH ? BLOCK_TYPES[type] : undefined;
    return blockType ? multiplyBlocks(product, blockType) : multiplyFloats(product);
  }
}
