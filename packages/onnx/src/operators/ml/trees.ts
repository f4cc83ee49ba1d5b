// Ensembles of decision trees. Each sample goes down all the trees at once, a level in each step.
import * as ops from "@rt/graph/internal";
import { size, type Value } from "@rt/graph/internal";
import { unsupported } from "../../file/element-types.ts";
import { checkLimit, LIMITS } from "../../limits.ts";
import { type OnnxNode, operator, type Operators, tensorIn } from "../../operator.ts";
import { vector } from "../operands.ts";
import { lookUp } from "../text.ts";
import { bestLabel, eitherLabel, labelsOf, samplesOf, transformed, transformOf, TRANSFORMS } from "./scores.ts";

/** For each mode, whether it holds for a feature below, at and above the threshold, as three bits. */
const MODES = {
  BRANCH_LEQ: 3,
  BRANCH_LT: 1,
  BRANCH_GTE: 6,
  BRANCH_GT: 4,
  BRANCH_EQ: 2,
  BRANCH_NEQ: 5,
  BRANCH_MEMBER: 0,
};
const HOLDS_FOR_NAN = 8;
const AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"] as const;

interface Split {
  readonly feature: number;
  readonly threshold: number;
  readonly mode: string;
  readonly tracksMissing: boolean;
  /** Where it holds, and where it does not. */
  readonly children: readonly number[];
  readonly members?: readonly number[];
}

interface Forest {
  /** A leaf is undefined. */
  readonly nodes: readonly (Split | undefined)[];
  readonly roots: readonly number[];
  readonly votes: readonly { readonly leaf: number; readonly target: number; readonly weight: number }[];
}

/** A list of numbers that may be an attribute of floats, or a tensor. */
function numbersIn(node: OnnxNode, name: string): number[] {
  if (!node.has(`${name}_as_tensor`)) return node.floats(name, []);
  return tensorNumbers(node, `${name}_as_tensor`);
}

const tensorNumbers = (node: OnnxNode, name: string): number[] =>
  ops.numbersOf(tensorIn(node.tensor(name), name)) as number[];

function checkParallel(...lists: (readonly unknown[])[]): void {
  if (lists.some(({ length }) => length !== lists[0].length))
    throw ops.invalid("its lists of nodes or of leaves differ in length");
}

/** As the classifier and the regressor have it: nodes are named by their tree and an id. */
function forestByIds(node: OnnxNode, prefix: "class" | "target"): Forest {
  const [trees, ids, features, onTrue, onFalse] = [
    "treeids",
    "nodeids",
    "featureids",
    "truenodeids",
    "falsenodeids",
  ].map((name) => node.ints(`nodes_${name}`));
  const [modes, thresholds, missing] = [
    node.strings("nodes_modes"),
    numbersIn(node, "nodes_values"),
    node.ints("nodes_missing_value_tracks_true", []),
  ];
  checkParallel(trees, ids, features, onTrue, onFalse, modes, thresholds);
  const indices = new Map(trees.map((tree, index) => [`${tree} ${ids[index]}`, index]));
  const find = (tree: number, id: number): number => indices.get(`${tree} ${id}`) ?? -1;
  const nodes = modes.map((mode, index) => {
    if (mode === "LEAF") return undefined;
    const children = [onTrue[index], onFalse[index]].map((id) => find(trees[index], id));
    return {
      mode,
      children,
      feature: features[index],
      threshold: thresholds[index],
      tracksMissing: Boolean(missing[index]),
    };
  });
  const [voters, leaves, targets] = ["treeids", "nodeids", "ids"].map((name) => node.ints(`${prefix}_${name}`));
  const weights = numbersIn(node, `${prefix}_weights`);
  checkParallel(voters, leaves, targets, weights);
  const firsts = new Map([...trees.entries()].reverse().map(([index, tree]) => [tree, index]));
  const votes = weights.map((weight, index) => ({
    weight,
    leaf: find(voters[index], leaves[index]),
    target: targets[index],
  }));
  return { nodes, roots: [...firsts.values()].reverse(), votes };
}

/** As TreeEnsemble has it: splits and leaves are in lists of their own. */
function forestByPlaces(node: OnnxNode): Forest {
  const [features, ...sides] = ["featureids", "truenodeids", "trueleafs", "falsenodeids", "falseleafs"].map((name) =>
    node.ints(`nodes_${name}`),
  );
  const [modes, thresholds, weights] = ["nodes_modes", "nodes_splits", "leaf_weights"].map((name) =>
    tensorNumbers(node, name),
  );
  const [targets, missing] = [node.ints("leaf_targetids"), node.ints("nodes_missing_value_tracks_true", [])];
  checkParallel(features, ...sides, modes, thresholds);
  checkParallel(targets, weights);
  const sets: number[][] = [[]];
  for (const member of node.has("membership_values") ? tensorNumbers(node, "membership_values") : []) {
    if (Number.isNaN(member)) sets.push([]);
    else sets[sets.length - 1].push(member);
  }
  sets.reverse();
  const splits = features.map((feature, index) => {
    const mode = Object.keys(MODES)[modes[index]] ?? String(modes[index]);
    const children = [0, 2].map((side) => sides[side][index] + (sides[side + 1][index] ? features.length : 0));
    const members = mode === "BRANCH_MEMBER" ? sets.pop() : undefined;
    return { feature, mode, children, members, threshold: thresholds[index], tracksMissing: Boolean(missing[index]) };
  });
  const votes = weights.map((weight, index) => ({ weight, leaf: splits.length + index, target: targets[index] }));
  return { nodes: [...splits, ...weights.map(() => undefined)], roots: node.ints("tree_roots"), votes };
}

/** The most splits on a way to a leaf. It also finds a child that is missing, and a cycle. */
function depthOf({ nodes, roots }: Forest): number {
  const depths = new Map<number, number>();
  const begun = new Set<number>();
  const pending = [...roots];
  for (let index = pending.pop(); index !== undefined; index = pending.pop()) {
    if (!(index in nodes)) throw ops.invalid("a tree names a node that it does not have");
    const children = nodes[index]?.children ?? [];
    const open = children.filter((child) => !depths.has(child));
    if (open.length === 0)
      depths.set(index, Math.max(0, ...children.map((child) => (depths.get(child) as number) + 1)));
    else if (begun.has(index)) throw ops.invalid("a tree has a cycle");
    else pending.push(index, ...open);
    begun.add(index);
  }
  return roots.reduce((most, root) => Math.max(most, depths.get(root) as number), 0);
}

function outcomesOf({ mode, tracksMissing, members }: Split): number {
  if (!Object.hasOwn(MODES, mode) || (mode === "BRANCH_MEMBER" && !members))
    throw unsupported(`the tree node mode ${JSON.stringify(mode)}`);
  return MODES[mode as keyof typeof MODES] | (tracksMissing || mode === "BRANCH_NEQ" ? HOLDS_FOR_NAN : 0);
}

/** The leaf that each sample reaches in each tree, as [samples, trees]. */
function findLeaves(x: Value, forest: Forest): Value {
  const { graph, dtype } = x;
  const { nodes, roots } = forest;
  const depth = depthOf(forest);
  const width = nodes.reduce(
    (most, split) => Math.max(most, !split ? 0 : split.feature < 0 ? ops.HUGE_SIZE : split.feature + 1),
    0,
  );
  ops.check(graph, size.atMost(width, x.shape[1]), `its trees need ${width} features`);
  const column = (type: ops.DType, read: (split: Split) => number): Value =>
    vector(
      graph,
      type,
      nodes.map((split) => (split ? read(split) : 0)),
    );
  const [features, thresholds, outcomes] = [
    column("i32", (split) => split.feature),
    column(dtype, (split) => split.threshold),
    column("i32", outcomesOf),
  ];
  const children = vector(
    graph,
    "i32",
    nodes.flatMap((split, index) => split?.children ?? [index, index]),
  );
  const members = [...new Set(nodes.flatMap((split) => split?.members ?? []))];
  const memberIds = new Map(members.map((member, id) => [member, id]));
  const pairs = nodes.flatMap((split, index) =>
    (split?.members ?? []).map((member) => index * members.length + (memberIds.get(member) as number)),
  );

  const start = ops.repeatTo(vector(graph, "i64", roots), [x.shape[0], roots.length]);
  if (depth === 0) return start;
  const [leaves] = ops.loop(graph, depth, [start], (_, [at]) => {
    const value = ops.gather(x, [0, ops.cast(ops.take(features, 0, at), "i64")], at.shape);
    const threshold = ops.take(thresholds, 0, at);
    const ordered = ops.select(
      ops.less(value, threshold),
      1,
      ops.select(ops.equal(value, threshold), ops.scalar(graph, "i32", 2), 4),
    );
    let holds = ops.cast(
      ops.and(ops.take(outcomes, 0, at), ops.select(ops.isNaN(value), HOLDS_FOR_NAN, ordered)),
      "i1",
    );
    if (members.length > 0) {
      const { indices, isFound } = lookUp(value, members);
      holds = ops.or(holds, ops.and(isFound, lookUp(ops.add(ops.mul(at, members.length), indices), pairs).isFound));
    }
    return {
      carried: [ops.cast(ops.take(children, 0, ops.add(ops.mul(at, 2), ops.cast(ops.not(holds), "i64"))), "i64")],
    };
  });
  return leaves;
}

/** As [samples, targets], with the base values. `hasVotes` says where any leaf had a weight. */
function scoresOf(
  node: OnnxNode,
  forest: Forest,
  targets: number,
  aggregate: (typeof AGGREGATES)[number],
): { scores: Value; hasVotes: Value } {
  const x = samplesOf(node);
  const { nodes, votes, roots } = forest;
  if (!(targets > 0) || votes.some(({ leaf, target }) => leaf < 0 || target < 0 || target >= targets))
    throw ops.invalid("a weight is for a leaf or a target that it does not have");
  checkLimit("the size in bytes of its table of leaves", 8 * nodes.length * targets, LIMITS.bytes);
  const fn = aggregate === "MIN" ? "min" : aggregate === "MAX" ? "max" : "add";
  // NaN stands where a leaf has no weight.
  const table = new Float64Array(nodes.length * targets).fill(NaN);
  for (const { leaf, target, weight } of votes) {
    const sofar = table[leaf * targets + target];
    table[leaf * targets + target] = Number.isNaN(sofar)
      ? weight
      : fn === "add"
        ? sofar + weight
        : Math[fn](sofar, weight);
  }
  const weights = ops.take(ops.constant(x.graph, x.dtype, [nodes.length, targets], table), 0, findLeaves(x, forest));
  const overTrees = (combine: ops.Combiner, value: Value): Value => ops.squeeze(ops.reduce(combine, value, [1]), [1]);
  const hasVotes = overTrees("max", ops.equal(weights, weights));
  const totals = ops.select(
    hasVotes,
    overTrees(fn, ops.select(ops.isNaN(weights), { add: 0, min: Infinity, max: -Infinity }[fn], weights)),
    0,
  );
  const scores = aggregate === "AVERAGE" ? ops.div(totals, roots.length) : totals;
  const base = numbersIn(node, "base_values");
  if (base.length === 0) return { scores, hasVotes };
  return {
    scores: ops.add(scores, ops.broadcastTo(vector(x.graph, x.dtype, base), scores.shape)),
    hasVotes: ops.or(hasVotes, 1),
  };
}

function classifier(node: OnnxNode): Value[] {
  const [forest, labels, transform] = [
    forestByIds(node, "class"),
    labelsOf(node, "classlabels_int64s"),
    transformOf(node),
  ];
  const { scores, hasVotes } = scoresOf(node, forest, labels.length, "SUM");
  const [first] = forest.votes;
  if (labels.length !== 2 || !first || forest.votes.some(({ target }) => target !== first.target)) {
    return [
      bestLabel(ops.select(hasVotes, scores, -Infinity), labels),
      ops.cast(transformed(scores, transform), "f32"),
    ];
  }
  // Of two classes, only one has weights. They are the second one's probability if none is negative, and else its margin.
  const isOneScore = first.target === 0 && numbersIn(node, "base_values").length < 2;
  if (!isOneScore || !["NONE", "LOGISTIC"].includes(transform))
    throw unsupported(`a classifier of two classes with one score, ${transform} and these base_values and class_ids`);
  const score = ops.sliceAxis(scores, 1, 0, 1);
  const isProbability = forest.votes.every(({ weight }) => weight >= 0);
  const both = isProbability
    ? ops.concat([ops.sub(1, score), score], 1)
    : transformed(ops.concat([ops.neg(score), score], 1), transform);
  return [eitherLabel(score, isProbability ? 0.5 : 0, labels), ops.cast(both, "f32")];
}

function regressor(node: OnnxNode): Value {
  const aggregate = node.choice("aggregate_function", ["SUM", "AVERAGE", "MIN", "MAX"]);
  const { scores } = scoresOf(node, forestByIds(node, "target"), node.int("n_targets"), aggregate);
  return ops.cast(transformed(scores, transformOf(node)), "f32");
}

function ensemble(node: OnnxNode): Value {
  const [aggregate, transform] = [
    AGGREGATES[node.int("aggregate_function", 1)],
    TRANSFORMS[node.int("post_transform", 0)],
  ];
  if (!aggregate || !transform) throw ops.invalid("its aggregate_function or post_transform is out of range");
  const { scores } = scoresOf(node, forestByPlaces(node), node.int("n_targets"), aggregate);
  return ops.cast(transformed(scores, transform), node.input(0).dtype);
}

// The hit rates are hints for speed.
const SPLITS =
  "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_truenodeids post_transform";
const BY_IDS = `${SPLITS} base_values base_values_as_tensor nodes_hitrates_as_tensor nodes_nodeids nodes_treeids nodes_values nodes_values_as_tensor`;

export const TREES: Operators = {
  TreeEnsemble: operator(
    `${SPLITS} aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs nodes_splits nodes_trueleafs tree_roots`,
    ensemble,
  ),
  TreeEnsembleClassifier: operator(
    `${BY_IDS} class_ids class_nodeids class_treeids class_weights class_weights_as_tensor classlabels_int64s classlabels_strings`,
    classifier,
  ),
  TreeEnsembleRegressor: operator(
    `${BY_IDS} aggregate_function n_targets target_ids target_nodeids target_treeids target_weights target_weights_as_tensor`,
    regressor,
  ),
};
