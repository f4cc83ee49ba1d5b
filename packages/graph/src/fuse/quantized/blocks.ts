// Products of floats with weights of 4 or 8 bits, which stay so in memory.
import * as kernels from "@rt/kernels/internal";
import { reshape } from "../../build/layout.ts";
import { evaluate } from "../../evaluate.ts";
import type { Node, Value } from "../../graph.ts";
import type { Pass } from "../../passes/rewrite.ts";
import { callKernel, packed } from "../call.ts";
import { fuseEndings } from "../endings.ts";
import { rowsOf } from "../products.ts";
import { viewOf } from "../views.ts";
import { gridOfCodes, matchBlocked, readBlocked } from "./grids.ts";
import { matchDequantized } from "./match.ts";

const BLOCK_SIZES = [256, 128, 64, 32, 16];

/** Stops at the first code that does not fit. */
function fitsFourBits(codes: Value): boolean {
  const data = evaluate(viewOf(codes).base) as Uint8Array;
  const shift = codes.dtype === "i8" ? 8 : 0;
  for (let index = 0; index < data.length; index++) if ((data[index] + shift) >> 4 !== 0) return false;
  return true;
}

export function fuseBlocks(node: Node, mayRound: boolean, pass: Pass): Value | undefined {
  const [[result], [x, given]] = [node.results, node.operands];
  const shape = given.shape.slice(-2);
  const [depth, columns] = shape;
  if (typeof depth !== "number" || depth > kernels.MAX_QUANTIZED_DEPTH || typeof columns !== "number") return undefined;
  if (given.shape.slice(0, -2).some((each) => each !== 1)) return undefined;
  const weights = matchDequantized(reshape(pass.map(given), shape), (value) => value);
  const [scale, zero] = weights ? [weights.scale, weights.zero].map(matchBlocked) : [];
  if (!weights?.codes.isConstant || !scale || !zero) return undefined;
  const sizes = BLOCK_SIZES.filter((each) => [scale, zero].every(({ blockSize }) => !(blockSize % each)));
  const blockSize = sizes.find((each) => depth % each === 0) ?? sizes.at(-1);
  if (!blockSize) return undefined;

  const { codes } = weights;
  const [bits, blocks] = [fitsFourBits(codes) ? 4 : 8, Math.ceil(depth / blockSize)] as const;
  const [middle, count] = [2 ** (bits - 1), blocks * columns];
  const shift = codes.dtype === "i8" ? middle : 0;
  const readZeros = (): kernels.Grid<Float32Array> => readBlocked(zero, blockSize, blocks, new Float32Array(count));
  const points = readZeros().data;
  const isCentered = points.every((each) => each + shift === middle);
  const hasOffsets = !points.every((each) => Number.isInteger(each) && each + shift >= 0 && each + shift < 2 * middle);
  const hasHalfScales = scale.base.dtype === "f16" && !hasOffsets;
  const format = { bits, blockSize, hasHalfScales, hasZeros: !isCentered && !hasOffsets, hasOffsets };

  function load(): Uint8Array {
    const scales = readBlocked(scale!, blockSize!, blocks, new (hasHalfScales ? Uint16Array : Float32Array)(count));
    const zeros = readZeros();
    return kernels.packBlocks({
      ...{ ...format, depth: depth as number, columns: columns as number, shift, codes: gridOfCodes(codes), scales },
      zeros: format.hasZeros ? { ...zeros, data: new (shift ? Int8Array : Uint8Array)(zeros.data) } : undefined,
      offsets: hasOffsets
        ? { ...zeros, data: zeros.data.map((each, at) => scales.data[at] * (middle - shift - each)) }
        : undefined,
    });
  }
  const layout = `blocks by #${weights.scale.node.id} and #${weights.zero.node.id}`;
  const bytes = packed(codes, layout, "ui8", kernels.packedBlocksLength(format, depth, columns), load);
  return fuseEndings(result, false, pass, (ending) => {
    const { base, ...rows } = rowsOf(pass.map(x));
    return callKernel(kernels.linearBlocks, {
      tensors: { x: base, weights: bytes, ...ending.tensors },
      scalars: { ...rows, columns, depth, ...format, roundsX: mayRound, ...ending.scalars },
      shape: [rows.rows, columns],
      work: [rows.rows, columns, depth],
    });
  });
}
