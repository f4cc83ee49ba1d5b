import { describeCases, f32, float, i64, Random, useTemporaryCache } from "../../support/onnx/index.ts";

useTemporaryCache();

const random = new Random(3);
const floats = (count, low = -1) => Array.from({ length: count }, () => float(random.float(low, 1)));
const ml = (g, type, inputs, attributes, outputs = 1) => g.node(`ai.onnx.ml.${type}`, inputs, outputs, attributes);

/** Features that often equal a threshold, and are now and then missing. */
const samples = (input) =>
  input(["long", 4], "f32", ({ long }, own) =>
    f32(
      Array.from({ length: 4 * long }, () => own.pick([-1, 0, 0, 1, 2, NaN])),
      [long, 4],
    ),
  );

/** Three trees of up to four levels. Each leaf has a weight for each of `targets`. */
function forest(prefix, targets, low) {
  const nodes = [];
  function grow(tree, depth) {
    const node = { tree, id: nodes.filter((other) => other.tree === tree).length, mode: "LEAF", children: [0, 0] };
    nodes.push(node);
    if (depth === 0 || (depth < 4 && random.chance(0.2))) return node.id;
    node.mode = `BRANCH_${random.pick(["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])}`;
    node.children = [grow(tree, depth - 1), grow(tree, depth - 1)];
    return node.id;
  }
  for (const tree of [0, 1, 2]) grow(tree, 4);
  const votes = nodes.flatMap((node) => (node.mode === "LEAF" ? targets.map((target) => ({ ...node, target })) : []));
  return {
    nodes_treeids: nodes.map(({ tree }) => tree),
    nodes_nodeids: nodes.map(({ id }) => id),
    nodes_modes: nodes.map(({ mode }) => mode),
    nodes_truenodeids: nodes.map(({ children }) => children[0]),
    nodes_falsenodeids: nodes.map(({ children }) => children[1]),
    nodes_featureids: nodes.map(() => random.int(0, 3)),
    nodes_values: nodes.map(() => float(random.int(0, 1))),
    nodes_missing_value_tracks_true: nodes.map(() => random.int(0, 1)),
    [`${prefix}_treeids`]: votes.map(({ tree }) => tree),
    [`${prefix}_nodeids`]: votes.map(({ id }) => id),
    [`${prefix}_ids`]: votes.map(({ target }) => target),
    [`${prefix}_weights`]: floats(votes.length, low).map(({ value }) => float(value / 3)),
  };
}

const classify = (g, input, attributes) => ml(g, "TreeEnsembleClassifier", [samples(input)], attributes, 2);

describeCases("ai.onnx.ml", {
  TreeEnsembleRegressor: (g, input) =>
    ml(g, "TreeEnsembleRegressor", [samples(input)], {
      ...forest("target", [0, 1]),
      n_targets: 2,
      aggregate_function: "MAX",
      base_values: floats(2),
    }),
  "trees for three classes": (g, input) =>
    classify(g, input, { ...forest("class", [0, 1, 2]), classlabels_int64s: [7, 8, 9], post_transform: "SOFTMAX" }),
  "a forest for two classes": (g, input) =>
    classify(g, input, { ...forest("class", [0], 0), classlabels_int64s: [4, 5] }),
  "boosted trees for two classes": (g, input) =>
    classify(g, input, {
      ...forest("class", [0]),
      classlabels_int64s: [0, 1],
      post_transform: "LOGISTIC",
      base_values: floats(1),
    }),
  LinearClassifier: (g, input) => {
    const attributes = (count) => ({
      coefficients: floats(4 * count),
      intercepts: floats(count),
      classlabels_ints: [3, 6],
    });
    return [{ ...attributes(2), post_transform: "LOGISTIC" }, attributes(1)].flatMap((each) =>
      ml(g, "LinearClassifier", [input(["t", 4])], each, 2),
    );
  },
  LinearRegressor: (g, input) =>
    ml(g, "LinearRegressor", [input(["t", 2], "f32", 0.1, 0.4)], {
      coefficients: floats(4, 0),
      targets: 2,
      post_transform: "PROBIT",
    }),
  "preparing features": (g, input) => {
    const [imputed] = ml(g, "Imputer", [samples(input)], {
      imputed_value_floats: floats(4),
      replaced_value_float: float(NaN),
    });
    const [scaled] = ml(g, "Scaler", [imputed], { offset: floats(4), scale: floats(4) });
    const normalized = ["MAX", "L2"].map((norm) => ml(g, "Normalizer", [scaled], { norm }));
    return [
      ...normalized,
      ml(g, "Binarizer", [scaled], { threshold: 0.1 }),
      ml(g, "ArrayFeatureExtractor", [scaled, i64([3, 0])]),
    ].flat();
  },
  OneHotEncoder: (g, input) => ml(g, "OneHotEncoder", [input(["long"], "i64")], { cats_int64s: [5, -2, 9, 0, 1] }),
});
