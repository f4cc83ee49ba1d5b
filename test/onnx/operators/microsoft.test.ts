import { data, describeCases, f32, float, message, Random, useTemporaryCache } from "../../support/onnx/index.ts";

useTemporaryCache();

const random = new Random(2);
const weight = (...shape) => random.tensor("f32", shape);
const bytes = (...shape) => random.tensor("ui8", shape, 0, 255);
const ms = (g, type, inputs, attributes = {}, outputs = 1) =>
  g.node(`com.microsoft.${type}`, inputs, outputs, attributes);
const i32 = (input, shape, values) => input(shape, "i32", (sizes) => data("i32", values(sizes)));

describeCases("attention", {
  "Attention with lengths": (g, input) =>
    ms(g, "Attention", [input(["n", "t", 6]), weight(6, 14), weight(14), input(["n"], "i32", 1, 2)], {
      num_heads: 2,
      qkv_hidden_sizes: [4, 4, 6],
    }),
  "Attention with a past": (g, input) =>
    ms(
      g,
      "Attention",
      [input(["n", 2, 4]), weight(4, 12), weight(12), undefined, input([2, "n", 2, "t", 2])],
      { num_heads: 2, unidirectional: 1 },
      2,
    ),
  MultiHeadAttention: (g, input) => {
    const inputs = [
      input(["n", 3, 4]),
      input(["n", "t", 4]),
      input(["n", "t", 6]),
      weight(14),
      input(["n", "t"], "i32", 0, 3),
      input([1, 2, 3, "t"]),
    ];
    return ms(g, "MultiHeadAttention", inputs, { num_heads: 2, scale: 0.3, mask_filter_value: float(-30) });
  },
  "GroupQueryAttention on a prompt": (g, input) => {
    const lengths = [i32(input, ["n"], ({ n, t }) => Array(n).fill(t - 1)), i32(input, [], ({ t }) => t)];
    const inputs = [
      input(["n", "t", 64]),
      undefined,
      undefined,
      undefined,
      undefined,
      ...lengths,
      weight(8, 8),
      weight(8, 8),
    ];
    return ms(
      g,
      "GroupQueryAttention",
      inputs,
      { num_heads: 2, kv_num_heads: 1, do_rotary: 1, local_window_size: 2 },
      3,
    );
  },
  "GroupQueryAttention on a step, with a length for each sample": (g, input) => {
    const lengths = [i32(input, ["n"], ({ n, t }) => [t, 1, 3].slice(0, n)), i32(input, [], ({ t }) => t + 1)];
    const inputs = [
      input(["n", 1, 32]),
      input(["n", 1, 16]),
      input(["n", 1, 16]),
      input(["n", 2, "t", 8]),
      input(["n", 2, "t", 8]),
      ...lengths,
    ];
    return ms(g, "GroupQueryAttention", inputs, { num_heads: 4, kv_num_heads: 2, softcap: 0.7, smooth_softmax: 1 }, 3);
  },
  RotaryEmbedding: (g, input) =>
    ms(g, "RotaryEmbedding", [input(["n", "t", 8]), input([1], "i64", 0, 3), weight(9, 2), weight(9, 2)]),
});

describeCases("fused operators", {
  EmbedLayerNormalization: (g, input) => {
    const [ids, segments, mask] = [6, 1, 1].map((high) => input(["n", "t"], "i32", 0, high));
    return ms(
      g,
      "EmbedLayerNormalization",
      [ids, segments, weight(7, 4), weight(5, 4), weight(2, 4), weight(4), weight(4), mask],
      {},
      3,
    );
  },
  "the skip norms": (g, input) => {
    const inputs = [input(["n", "t", 4]), input(["n", "t", 4]), weight(4), weight(4)];
    const simplified = ms(g, "SkipSimplifiedLayerNormalization", inputs, { epsilon: 0.1 }, ["rms", "", "", "sum"]);
    return [...ms(g, "SkipLayerNormalization", [...inputs, weight(4)]), ...simplified.filter(Boolean)];
  },
  "the GELUs": (g, input) => {
    const x = input(["n", 4], "f32", -4, 4);
    return [
      ms(g, "Gelu", [x]),
      ms(g, "QuickGelu", [x]),
      ms(g, "BiasGelu", [x, weight(4)]),
      ms(g, "FastGelu", [x, weight(4)]),
    ].flat();
  },
  FusedConv: (g, input) =>
    ms(g, "FusedConv", [input(["n", 2, 3, 3]), weight(3, 2, 2, 2), weight(3), input(["n", 3, 2, 2])], {
      activation: "Clip",
      activation_params: [-0.5, 0.7],
    }),
  FusedGemm: (g, input) =>
    ms(g, "FusedGemm", [input(["n", 4]), weight(3, 4), weight(3)], {
      transB: 1,
      activation: "LeakyRelu",
      activation_alpha: 0.2,
    }),
  FusedMatMul: (g, input) =>
    ms(g, "FusedMatMul", [input([4, "n", 2]), input([4, "n", 3])], {
      transA: 1,
      transBatchA: 1,
      transBatchB: 1,
      alpha: 0.5,
    }),
});

const [coarse, fine] = [
  [f32(0.0731), data("ui8", 120)],
  [f32(0.0173), data("ui8", 99)],
];
const codes = (input, ...shape) => [input(shape, "ui8", 0, 255), ...fine];
const int4 = (...shape) =>
  message({ 1: shape, 2: 22, 9: bytes(Math.ceil(shape.reduce((a, b) => a * b) / 2)).elements });

describeCases("quantized operators", {
  "MatMulNBits at 4 bits": (g, input) => {
    const [x, sizes] = [input(["n", "t", 40]), { K: 40, N: 3, bits: 4, block_size: 16 }];
    const inputs = [x, bytes(3, 3, 8), weight(9)];
    return [
      ms(g, "MatMulNBits", inputs, sizes),
      ms(g, "MatMulNBits", [...inputs, bytes(6), undefined, weight(3)], sizes),
    ].flat();
  },
  "MatMulNBits at 8 bits": (g, input) =>
    ms(g, "MatMulNBits", [input(["n", 32]), bytes(3, 2, 16), random.tensor("f32", [3, 2], 0, 0.01), bytes(3, 2)], {
      K: 32,
      N: 3,
      bits: 8,
      block_size: 16,
    }),
  GatherBlockQuantized: (g, input) => {
    const indices = input(["n", 2], "i64", -5, 4);
    const operands = [
      [int4(5, 40), indices, weight(5, 3), int4(5, 3)],
      [bytes(5, 24), indices, weight(5, 3), bytes(5, 2)],
      [bytes(5, 16), indices, weight(5, 2)],
    ];
    return operands.flatMap((inputs) => ms(g, "GatherBlockQuantized", inputs, { block_size: 16 }));
  },
  "products that give floats": (g, input) => [
    ...ms(g, "DynamicQuantizeMatMul", [input(["n", 4]), bytes(4, 3), weight(3), bytes(3), weight(3)]),
    ...ms(g, "MatMulIntegerToFloat", [input(["n", 4], "ui8"), bytes(4, 3), fine[0], weight(3), fine[1], bytes(3)]),
    ...ms(g, "QGemm", [...codes(input, "n", 4), bytes(3, 4), ...coarse, data("i32", [1, -200, 30])], {
      transB: 1,
      alpha: 0.5,
    }),
  ],
  "the QLinear operators": (g, input) => {
    const [a, b] = [codes(input, "n", 2, 3, 3), codes(input, "n", 2, 3, 3)];
    return [
      ms(g, "QLinearAdd", [...a, ...b, ...coarse]),
      ms(g, "QLinearMul", [...a, ...b, ...coarse]),
      ms(g, "QLinearLeakyRelu", [...a, ...coarse], { alpha: 0.3 }),
      ms(g, "QLinearSigmoid", [...a, ...fine]),
      ms(g, "QLinearConcat", [...coarse, ...a, ...b], { axis: 1 }),
      ms(g, "QLinearAveragePool", [...a, ...coarse], { kernel_shape: [2, 2] }),
      ms(g, "QLinearGlobalAveragePool", [...a, ...coarse], { channels_last: 1 }),
    ].flat();
  },
});
