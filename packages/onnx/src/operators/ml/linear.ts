// The linear models of ai.onnx.ml, and the steps that prepare their features.
import * as ops from "@rt/graph/internal";
import { size, type Value } from "@rt/graph/internal";
import { unsupported } from "../../file/element-types.ts";
import { type OnnxNode, operator, type Operators, tensorIn } from "../../operator.ts";
import { normOf } from "../normalization.ts";
import { checkedNaturals, checkLeastRank, divided, flattened, resizedAxis, swapLastAxes, vector } from "../operands.ts";
import { lookUp } from "../text.ts";
import { bestLabel, eitherLabel, labelsOf, samplesOf, transformed, transformOf } from "./scores.ts";

/** One number, or one for each feature. */
const perFeature = (x: Value, values: readonly ops.Scalar[]): Value =>
  ops.broadcastTo(vector(x.graph, x.dtype, values), x.shape);

function linearScores(node: OnnxNode, targets: number): Value {
  const [x, coefficients, intercepts] = [
    ops.cast(samplesOf(node), "f32"),
    node.floats("coefficients"),
    node.floats("intercepts", []),
  ];
  const weights = ops.reshape(vector(x.graph, "f32", coefficients), [
    targets,
    divided(x.graph, coefficients.length, targets),
  ]);
  const products = ops.matmul(x, swapLastAxes(weights));
  return intercepts.length > 0 ? ops.add(products, perFeature(products, intercepts)) : products;
}

function linearClassifier(node: OnnxNode): Value[] {
  const [labels, transform] = [labelsOf(node, "classlabels_ints"), transformOf(node)];
  const count = node.floats("intercepts", []).length || labels.length;
  const scores = linearScores(node, count);
  if (count === labels.length && count > 1) return [bestLabel(scores, labels), transformed(scores, transform)];
  if (count !== 1 || labels.length !== 2) throw ops.invalid(`it has ${labels.length} labels, but ${count} intercepts`);
  if (transform !== "NONE") throw unsupported(`a classifier of two classes with one score and ${transform}`);
  return [eitherLabel(scores, 0, labels), ops.concat([ops.sub(1, scores), scores], 1)];
}

function labelEncoder(node: OnnxNode): Value {
  const { graph } = node;
  function listed(prefix: string): Value {
    if (node.has(`${prefix}_floats`)) return vector(graph, "f32", node.floats(`${prefix}_floats`));
    if (node.has(`${prefix}_int64s`)) return vector(graph, "i64", node.longs(`${prefix}_int64s`));
    if (node.has(`${prefix}_tensor`)) return flattened(tensorIn(node.tensor(`${prefix}_tensor`), prefix));
    throw unsupported("the element type string");
  }
  const [x, keys, values] = [node.input(0), listed("keys"), listed("values")];
  ops.checkSameType([x, keys]);
  ops.checkEqual(graph, keys.shape[0], values.shape[0], "the numbers of keys and of values");
  const usual = ops.isFloat(values.dtype) ? node.float("default_float", -0) : node.long("default_int64", -1n);
  const otherwise = node.has("default_tensor")
    ? ops.reshape(tensorIn(node.tensor("default_tensor"), "its default"), [])
    : usual;
  const list: ops.Scalar[] = [...ops.evaluate(keys)];
  const { indices, isFound } = lookUp(x, list);
  const found = ops.select(isFound, ops.take(values, 0, indices), otherwise);
  const missing = list.findLastIndex(Number.isNaN);
  return missing < 0 ? found : ops.select(ops.isNaN(x), ops.take(values, 0, ops.scalar(graph, "i64", missing)), found);
}

export const LINEAR: Operators = {
  ArrayFeatureExtractor: operator("", (node) => {
    const x = ops.withRank(checkLeastRank(node.input(0), 1, "input"), Math.max(node.input(0).rank, 2));
    return ops.take(x, -1, checkedNaturals(flattened(node.input(1)), x.shape[x.rank - 1], "the features"));
  }),
  Binarizer: operator("threshold", (node) => {
    const x = node.input(0);
    return ops.cast(ops.greater(ops.isFloat(x.dtype) ? x : ops.cast(x, "f64"), node.float("threshold", 0)), x.dtype);
  }),
  FeatureVectorizer: operator("inputdimensions", (node) => {
    const widths = node.ints("inputdimensions");
    ops.checkEqual(
      node.graph,
      widths.length,
      node.inputs.length,
      "the numbers of its inputs and of its inputdimensions",
    );
    const parts = node.tensors().map((x, index) => {
      const [samples, ...rest] = ops.withRank(x, Math.max(x.rank, 2)).shape;
      return resizedAxis(
        ops.cast(ops.reshape(x, [samples, size.product(rest)]), "f32"),
        1,
        ops.checkedSize(x.graph, widths[index], "a width"),
      );
    });
    return ops.concat(parts, 1);
  }),
  Imputer: operator("imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64", (node) => {
    const x = node.input(0);
    const [replaced, values] = ops.isFloat(x.dtype)
      ? [node.float("replaced_value_float", 0), node.floats("imputed_value_floats")]
      : [node.long("replaced_value_int64", 0n), node.longs("imputed_value_int64s")];
    return ops.select(Number.isNaN(replaced) ? ops.isNaN(x) : ops.equal(x, replaced), perFeature(x, values), x);
  }),
  LabelEncoder: operator(
    "default_float default_int64 default_string default_tensor keys_floats keys_int64s keys_strings keys_tensor values_floats values_int64s values_strings values_tensor",
    labelEncoder,
  ),
  // multi_class says how it was trained.
  LinearClassifier: operator(
    "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform",
    linearClassifier,
  ),
  LinearRegressor: operator("coefficients intercepts post_transform targets", (node) =>
    transformed(linearScores(node, node.int("targets", 1)), transformOf(node)),
  ),
  Normalizer: operator("norm", (node) => {
    const [x, kind] = [ops.cast(node.input(0), "f32"), node.choice("norm", ["MAX", "L1", "L2"])];
    const norm =
      kind === "MAX"
        ? ops.reduce("max", x, [-1])
        : normOf(x, kind === "L1" ? 1 : 2, (powers) => ops.reduce("add", powers, [-1]));
    return ops.select(ops.equal(norm, 0), x, ops.div(x, norm));
  }),
  OneHotEncoder: operator("cats_int64s cats_strings zeros", (node) => {
    if (node.has("cats_strings")) throw unsupported("the element type string");
    const categories = node.longs("cats_int64s");
    const { indices, isFound } = lookUp(ops.unsqueeze(ops.cast(node.input(0), "i64"), -1), categories);
    if (!node.flag("zeros", true))
      ops.failIf(ops.not(isFound), "INVALID_ARGUMENT", "a value is none of its categories");
    return ops.cast(ops.and(isFound, ops.equal(indices, ops.iota(node.graph, categories.length))), "f32");
  }),
  Scaler: operator("offset scale", (node) => {
    const x = node.input(0).dtype === "f64" ? node.input(0) : ops.cast(node.input(0), "f32");
    return ops.cast(
      ops.mul(ops.sub(x, perFeature(x, node.floats("offset", [0]))), perFeature(x, node.floats("scale", [1]))),
      "f32",
    );
  }),
};
