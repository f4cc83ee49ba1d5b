import { data, describeCases, f32, float, i64, TYPE_CODES, useTemporaryCache } from "../../support/onnx/index.ts";

useTemporaryCache();

describeCases("choosing elements", {
  "ScatterND into a slice of the columns": (g, input) => {
    const columns = g.op("Slice", [input(["t", 8]), i64([4]), i64([8]), i64([1])]);
    return g.op("ScatterND", [columns, input([16, 1], "i64", 0, 1), input([16, 4])], { reduction: "max" });
  },
  "TopK with ties": (g, input) =>
    g.node("TopK", [input(["t", "n"], "i32", 0, 2), i64([2])], 2, { axis: 0, largest: 0 }),
  "TopK of long rows": (g, input) => g.node("TopK", [input([2, "long"], "i64", 0, 200), i64([5])], 2),
  NonZero: (g, input) => [g.op("NonZero", [input(["n", "t"], "i1")]), g.op("NonZero", [input(["n"], "f32", 0, 0)])],
  Compress: (g, input) => g.op("Compress", [input(["n", "t"]), input(["t"], "i1")], { axis: 1 }),
  "Unique rows": (g, input) => g.node("Unique", [input(["long", 2], "i64", 0, 3)], 4, { axis: 0, sorted: 0 }),
  NonMaxSuppression: (g, input) =>
    g.op("NonMaxSuppression", [input(["n", "long", 4]), input(["n", 2, "long"]), i64([30]), f32([0.2]), f32([0.8])]),
  "Split of nothing, by sizes that a call gives": (g, input) =>
    g.node("Split", [input([0]), input([2], "i64", 0, 0)], 2),
  "Gather from a slice with gaps, and from what is computed of it": (g, input) => {
    const slice = g.op("Slice", [input(["n", "t", "long"], "f16"), i64([1, 7]), i64([9, -5]), i64([1, 2])]);
    const sources = [
      slice,
      g.op("Cast", [slice], { to: TYPE_CODES.f32 }),
      g.op("Transpose", [slice], { perm: [1, 0, 2] }),
    ];
    return sources.map((source) => g.op("Gather", [source, input(["long"], "i64", 0, 200)], { axis: 2 }));
  },
  OneHot: (g, input) => g.op("OneHot", [input(["n", 2], "i64", -5, 5), i64(4), f32([2, 3])], { axis: 1 }),
  ReverseSequence: (g, input) => g.op("ReverseSequence", [input(["t", "n", 2]), input(["n"], "i64", 1, 2)]),
});

const regions = (input) =>
  input(["t", 4], "f32", ({ t }) =>
    f32([0, 1, 5, 4, 2, 2, 2.4, 9, -3, -1, 3, 3, 1, 0, 8, 2, 4, 4, 6, 6].slice(0, 4 * t), [t, 4]),
  );

describeCases("running sums", {
  "along each axis of four": (g, input) => {
    const x = input(["n", 5, "t", "n"]);
    return [0, 1, 2, 3].map((axis) => g.op("CumSum", [x, i64(axis)]));
  },
});

// Alone in its model, where the compiler would compute the three constants at load, in one step.
describeCases("a constant that rt does not fold", {
  "stays as it is beside a scatter into it": (g, input) => {
    const x = g.op("Softmax", [g.op("CumSum", [f32([1, 0, 2, 1, 0, 3], [3, 2]), i64(1)])], { axis: 0 });
    const scattered = g.op("ScatterND", [x, i64([1, 2], [2, 1]), f32([5, 6, 7, 8], [2, 2])], { reduction: "max" });
    return [g.op("Gather", [f32([0.5]), input([4], "i64", 0, 0)]), x, scattered];
  },
});

describeCases("a value that is computed from sizes alone", {
  "stays as it is beside a scatter into it": (g, input) => {
    const range = g.op("Range", [i64(0), g.op("Size", [input(["t"])]), i64(1)]);
    const scattered = g.op("ScatterND", [range, i64([1], [1, 1]), input([1], "i64", 50, 60)]);
    return [g.op("Add", [range, g.op("CumSum", [scattered, i64(0)])]), g.op("CumSum", [range, i64(0)])];
  },
});

describeCases("images", {
  GridSample: (g, input) => {
    const inputs = [input(["n", 2, "t", 4]), input(["n", 3, 2, 2], "f32", -2, 2)];
    const settings = [
      { align_corners: 1 },
      { mode: "nearest", padding_mode: "border" },
      { mode: "cubic", padding_mode: "reflection" },
    ];
    return settings.map((attributes) => g.op("GridSample", inputs, attributes));
  },
  AffineGrid: (g, input) => g.op("AffineGrid", [input(["n", 2, 3]), g.op("Shape", [input(["n", 1, "t", 3])])]),
  RoiAlign: (g, input) => {
    const inputs = [input([2, 2, 6, 7]), regions(input), input(["t"], "i64", 0, 1)];
    return g.op("RoiAlign", inputs, { output_height: 2, output_width: 3, spatial_scale: 0.9 });
  },
  MaxRoiPool: (g, input) => {
    const numbered = g.op("Pad", [regions(input), i64([0, 1, 0, 0]), f32(1)]);
    return g.op("MaxRoiPool", [input([2, 2, 6, 7]), numbered], { pooled_shape: [2, 2] });
  },
  "MaxPool's indices and MaxUnpool": (g, input) => {
    const [x, window] = [input(["n", 2, "t", 5]), { kernel_shape: [2, 2], strides: [2, 2], pads: [0, 1, 0, 0] }];
    const pooled = g.node("MaxPool", [x], 2, window);
    const [, byColumns] = g.node("MaxPool", [x], 2, { ...window, storage_order: 1 });
    return [pooled[1], byColumns, g.op("MaxUnpool", [...pooled, g.op("Shape", [x])], window)];
  },
  Col2Im: (g, input) =>
    g.op("Col2Im", [input(["n", 8, 8]), i64([4, 5]), i64([2, 2])], {
      pads: [1, 0, 0, 0],
      strides: [1, 2],
      dilations: [1, 2],
    }),
  "Resize against aliasing": (g, input) =>
    g.op("Resize", [input([1, 2, "long", 6]), undefined, undefined, i64([7, 4])], {
      mode: "cubic",
      antialias: 1,
      axes: [2, 3],
    }),
  "Resize of a crop": (g, input) => {
    const attributes = {
      mode: "linear",
      coordinate_transformation_mode: "tf_crop_and_resize",
      extrapolation_value: float(9),
    };
    return g.op("Resize", [input(["t", 5]), f32([0.1, -0.2, 0.8, 1.3]), undefined, i64([3, 4])], attributes);
  },
  "Resize that keeps the ratio": (g, input) =>
    g.op("Resize", [input(["t", 4]), undefined, undefined, i64([7, 7])], { keep_aspect_ratio_policy: "not_larger" }),
  CenterCropPad: (g, input) => g.op("CenterCropPad", [input(["n", "t"]), i64([2, 4])]),
  norms: (g, input) => {
    const x = input(["n", 5, "t", 3]);
    const pooled = g.op("LpPool", [x], { kernel_shape: [2, 2], p: 3 });
    return [
      g.op("LRN", [x], { size: 3, alpha: 0.5 }),
      g.op("LpNormalization", [x], { p: 1, axis: 1 }),
      g.op("GlobalLpPool", [x]),
      pooled,
    ];
  },
});

describeCases(
  "linear algebra and spectra",
  {
    Einsum: (g, input) => [
      g.op("Einsum", [input(["n", 2, "t"]), input([1, "t", 3]), input([3])], { equation: "...ij,...jk,k->...i" }),
      g.op("Einsum", [input(["t", "t", 2])], { equation: "iiA->Ai" }),
    ],
    Det: (g, input) => g.op("Det", [input(["n", "t", "t"])]),
    "DFT of any length": (g, input) => g.op("DFT", [input([2, "long", 2])], { inverse: 1 }),
    STFT: (g, input) => g.op("STFT", [input(["n", "long", 1]), i64(50), g.op("HannWindow", [i64(12)])]),
    MelWeightMatrix: (g, input) =>
      g.op("MelWeightMatrix", [i64(6), i64(64), i64(8000), f32(100), input([], "f32", 3000, 3900)]),
    SoftmaxCrossEntropyLoss: (g, input) =>
      g.node(
        "SoftmaxCrossEntropyLoss",
        [input(["n", 4, 6]), input(["n", 6], "i64", -1, 3), input([4], "f32", 0.5, 1)],
        2,
        { ignore_index: -1 },
      ),
    TfIdfVectorizer: (g, input) => {
      const pool = {
        pool_int64s: [1, 2, 0, 1, 1, 1, 0, 1, 2, 0, 1, 0],
        ngram_counts: [0, 2, 6],
        ngram_indexes: [5, 1, 2, 3, 4, 0],
      };
      return g.op("TfIdfVectorizer", [input([2, "long"], "i64", 0, 3)], {
        ...pool,
        mode: "TF",
        min_gram_length: 2,
        max_gram_length: 3,
        max_skip_count: 1,
      });
    },
  },
  { tolerance: 5e-4 },
);

const scale = f32(0.03125);

describeCases("quantization", {
  "in blocks of 4 bits": (g, input) => {
    const [scales, blocks] = [input(["n", 3], "f32", 0.05, 0.2), { axis: 1, block_size: 2 }];
    return g.op(
      "DequantizeLinear",
      [g.op("QuantizeLinear", [input(["n", 5]), scales], { ...blocks, output_dtype: 22 }), scales],
      blocks,
    );
  },
  "for each channel": (g, input) =>
    g.op("QuantizeLinear", [input(["n", 3]), f32([0.001, 0.01, 0.1]), data("i8", [1, -2, 3])]),
  "8-bit floats": (g, input) => {
    const x = g.op("Mul", [g.op("Pow", [input(["long"], "f32", -5, 5), f32(7)]), f32(1)]);
    const roundTrip = (to, saturate) => g.op("Cast", [g.op("Cast", [x], { to, saturate })], { to: TYPE_CODES.f32 });
    return [roundTrip(17, 1), roundTrip(18, 0), roundTrip(19, 1), roundTrip(20, 1)];
  },
  DynamicQuantizeLinear: (g, input) =>
    [input(["n", "t"]), input([2], "f32", 0, 0)].flatMap((x) => g.node("DynamicQuantizeLinear", [x], 3)),
  MatMulInteger: (g, input) =>
    g.op("MatMulInteger", [
      input(["n", "t", 4], "ui8", 0, 255),
      input([4, 3], "ui8", 0, 255),
      data("ui8", 100),
      input([3], "ui8"),
    ]),
  QLinearConv: (g, input) => {
    const weights = [input([2, 2, 2], "i8"), f32([0.25, 0.125]), data("i8", [0, 0])];
    const inputs = [
      input(["n", 2, "t"], "ui8", 0, 99),
      scale,
      data("ui8", 50),
      ...weights,
      scale,
      data("ui8", 128),
      input([2], "i32"),
    ];
    return g.op("QLinearConv", inputs, { pads: [1, 1] });
  },
});

describeCases(
  "attention",
  {
    "Attention with grouped heads, a past and a mask": (g, input) => {
      const inputs = [
        input(["n", 3, 8]),
        input(["n", 3, 4]),
        input(["n", 3, 6]),
        input([3, 5]),
        input(["n", 2, 2, 2]),
        input(["n", 2, 2, 3]),
      ];
      return g.node("Attention", inputs, 3, { q_num_heads: 4, kv_num_heads: 2, is_causal: 1 });
    },
    RotaryEmbedding: (g, input) => {
      const inputs = [input(["n", 2, "t", 6]), input([9, 2]), input([9, 2]), input(["n", "t"], "i64", 0, 8)];
      return [0, 1].map((interleaved) => g.op("RotaryEmbedding", inputs, { interleaved, rotary_embedding_dim: 4 }));
    },
  },
  { opset: 23 },
);
