// onnxruntime's own quantized operators.
import * as ops from "@rt/graph/internal";
import { size, type Value } from "@rt/graph/internal";
import { unsupported } from "../../file/element-types.ts";
import { unpack } from "../../file/tensors.ts";
import { type OnnxNode, type Operator, operator, type Operators } from "../../operator.ts";
import { Narrow } from "../../values/kinds.ts";
import { leakyRelu } from "../activations.ts";
import { channelsFirst, channelsLast, pool } from "../convolutions.ts";
import { scaleAndShift } from "../normalization.ts";
import { checkedNaturals, ranked, shaped, swapLastAxes } from "../operands.ts";
import { matmul } from "../products.ts";
import {
  dequantize,
  dequantizedAt,
  integerProduct,
  quantizedBy,
  quantizeDynamically,
  scaledProduct,
  spread,
} from "../quantization.ts";
import { QUANTIZED_LSTM } from "../recurrent.ts";
import { refuseAny } from "./attention.ts";

function bitsOf(node: OnnxNode): number {
  const bits = node.int("bits", 4);
  if (bits === 2 || bits === 4 || bits === 8) return bits;
  throw unsupported(`bits=${bits}`);
}

/** Gives each code along the last axis a byte of its own. The first lies in the lowest bits. */
function unpacked(packed: Value, bits: number): Value {
  if (packed.dtype !== "ui8" || packed.rank === 0)
    throw ops.invalid(`its packed codes must be ui8, but are ${packed.dtype}`);
  if (bits === 8) return packed;
  const { graph } = packed;
  const shape = packed.shape.with(-1, size.mul(packed.shape[packed.rank - 1], 8 / bits));
  if (packed.isConstant && size.isStatic(shape)) {
    const load = (): ops.Elements =>
      unpack(ops.evaluate(packed) as Uint8Array, size.product(shape) as number, bits, "ui8", ops.axesOf(2 ** bits));
    return ops.lazyConstant(graph, "ui8", shape, load);
  }
  const shifts = ops.cast(ops.mul(ops.iota(graph, 8 / bits), bits), "ui8");
  return ops.reshape(ops.and(ops.shiftRight(ops.unsqueeze(packed, -1), shifts), 2 ** bits - 1), shape);
}

/** accuracy_level is the least precision that the model allows, and 4 is int8. */
function matmulInBlocks(node: OnnxNode): Value {
  refuseAny(node, ["weight_prepacked"]);
  const { graph } = node;
  const [bits, depth, columns, blockSize] = [bitsOf(node), node.int("K"), node.int("N"), node.int("block_size")];
  if (!(depth >= 0 && columns >= 0 && blockSize > 0 && blockSize % 4 === 0))
    throw ops.invalid("its K, N or block_size is out of range");
  const blocks = Math.ceil(depth / blockSize);
  const codes = unpacked(ops.reshape(node.input(1), [columns, blocks, (blockSize * bits) / 8]), bits);
  const given = node.optional(3) ?? ops.full(graph, "f32", [columns, blocks], 2 ** (bits - 1));
  const zeros = ops.isFloat(given.dtype)
    ? given
    : ops.sliceAxis(unpacked(ops.reshape(given, [columns, Math.ceil((blocks * bits) / 8)]), bits), 1, 0, blocks);
  const [scale, zero] = [node.input(2), zeros].map((each) => ops.cast(ops.reshape(each, [columns, blocks, 1]), "f32"));
  const rows = (x: Value): Value => ops.sliceAxis(ops.reshape(x, [columns, blocks * blockSize]), 1, 0, depth);
  const groups = node.optional(4) && checkedNaturals(shaped(node.input(4), [depth], "g_idx"), blocks, "the blocks");
  const ofGroups = (x: Value, indices: Value): Value => ops.take(ops.squeeze(x, [2]), 1, indices);
  const weights = groups
    ? ops.mul(ops.sub(rows(ops.cast(codes, "f32")), ofGroups(zero, groups)), ofGroups(scale, groups))
    : rows(ops.mul(ops.sub(ops.cast(codes, "f32"), zero), scale));
  const mayRound = node.int("accuracy_level", 0) === 4;
  const product = matmul(ops.widen(node.input(0)), swapLastAxes(weights), mayRound ? { mayRound } : {});
  return ops.cast(scaleAndShift(product, undefined, node.optional(5)), node.input(0).dtype);
}

function gatherBlockQuantized(node: OnnxNode): Value {
  const [data, given, scales] = node.tensors(3);
  const [axis, blocked] = [node.int("gather_axis", 0), node.int("quantize_axis", 1)].map((each) =>
    ops.checkAxis(each, data.rank),
  );
  const [isPacked, blockSize] = [!(node.value(0) instanceof Narrow), node.int("block_size", 128)];
  if (axis === blocked || (isPacked && blocked !== data.rank - 1) || blockSize < 1)
    throw unsupported("GatherBlockQuantized with these axes and blocks");
  const indices = ops.checkedIndices(given, data.shape[axis], `dimension ${axis} of the data`);
  const taken = (x: Value): Value =>
    ops.take(
      shaped(
        x,
        data.shape.map((each, at) => (at === blocked ? undefined : each)),
        "scales or zero points",
      ),
      axis,
      indices,
    );
  const codesOf = (x: Value): Value => (isPacked ? unpacked(taken(x), bitsOf(node)) : taken(x));
  const [codes, along] = [codesOf(data), blocked > axis ? blocked + indices.rank - 1 : blocked];
  const zeros = node.optional(3) && codesOf(node.input(3));
  const zero = zeros
    ? spread(
        ops.sliceAxis(zeros, along, 0, size.min(zeros.shape[along], scales.shape[blocked])),
        codes,
        along,
        blockSize,
      )
    : ops.scalar(node.graph, codes.dtype, isPacked ? 2 ** (bitsOf(node) - 1) : 0);
  return ops.cast(dequantize(codes, spread(taken(scales), codes, along, blockSize), zero), scales.dtype);
}

function quantizedGemm(node: OnnxNode): Value {
  const [a, b] = ["A", "B"].map((name, index) => {
    const x = ranked(node.input(3 * index), 2, name);
    return node.flag(`trans${name}`) ? swapLastAxes(x) : x;
  });
  const sums = scaleAndShift(integerProduct(a, node.optional(2), b, node.optional(5)), undefined, node.optional(6));
  const result = scaledProduct(sums, ops.mul(node.input(1), node.float("alpha", 1)), node.input(4));
  return node.optional(7) ? quantizedBy(node, 7, result, a.dtype) : result;
}

/** Of `count` quantized inputs, each with its scale and zero point, and then those of the result. */
function inFloats(attributes: string, count: number, build: (node: OnnxNode, ...inputs: Value[]) => Value): Operator {
  return operator(attributes, (node) => {
    const inputs = ops.axesOf(count).map((index) => dequantizedAt(node, 3 * index));
    return quantizedBy(node, 3 * count, build(node, ...inputs), node.input(0).dtype);
  });
}

function pooling(attributes: string, build: (node: OnnxNode, x: Value) => Value): Operator {
  return inFloats(`channels_last ${attributes}`, 1, (node, x) =>
    node.flag("channels_last") ? channelsLast(build(node, channelsFirst(x))) : build(node, x),
  );
}

export const QUANTIZED: Operators = {
  DynamicQuantizeLSTM: QUANTIZED_LSTM,
  DynamicQuantizeMatMul: operator("", (node) => {
    const [a, scale, zero] = quantizeDynamically(node.input(0));
    const product = scaledProduct(integerProduct(a, zero, node.input(1), node.optional(3)), scale, node.input(2));
    return scaleAndShift(product, undefined, node.optional(4));
  }),
  GatherBlockQuantized: operator("bits block_size gather_axis quantize_axis", gatherBlockQuantized),
  MatMulIntegerToFloat: operator("", (node) => {
    const [a, b, aScale, bScale] = node.tensors(4);
    const product = scaledProduct(integerProduct(a, node.optional(4), b, node.optional(5)), aScale, bScale);
    return ops.cast(scaleAndShift(product, undefined, node.optional(6)), aScale.dtype);
  }),
  MatMulNBits: operator("K N accuracy_level bits block_size weight_prepacked", matmulInBlocks),
  QGemm: operator("alpha transA transB", quantizedGemm),
  QLinearAdd: inFloats("", 2, (_, a, b) => ops.add(a, b)),
  QLinearAveragePool: pooling("auto_pad ceil_mode count_include_pad kernel_shape pads strides", (node, x) =>
    pool(node, "average", x),
  ),
  QLinearConcat: operator("axis", (node) => {
    const parts = node.inputs.flatMap((_, index) => (index % 3 === 2 ? dequantizedAt(node, index) : []));
    return quantizedBy(node, 0, ops.concat(parts, node.int("axis")), node.input(2).dtype);
  }),
  QLinearGlobalAveragePool: pooling("", (_, x) => ops.mean(x, ops.axesOf(x.rank).slice(2))),
  QLinearLeakyRelu: inFloats("alpha", 1, (node, x) => leakyRelu(x, node.float("alpha", 0.01))),
  QLinearMul: inFloats("", 2, (_, a, b) => ops.mul(a, b)),
  QLinearSigmoid: inFloats("", 1, (_, x) => ops.math("sigmoid", x)),
  QLinearSoftmax: inFloats("axis opset", 1, (node, x) => {
    const isOld = node.int("opset") < 13;
    const axis = ops.checkAxis(node.int("axis", isOld ? 1 : -1), x.rank);
    return ops.reshape(
      ops.softmax(isOld ? ops.reshape(x, [...x.shape.slice(0, axis), size.product(x.shape.slice(axis))]) : x, axis),
      x.shape,
    );
  }),
  QLinearWhere: operator("", (node) =>
    quantizedBy(
      node,
      7,
      ops.select(node.input(0), dequantizedAt(node, 1), dequantizedAt(node, 4)),
      node.input(1).dtype,
    ),
  ),
};
