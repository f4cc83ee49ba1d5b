import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { unsupported } from "../file/element-types.ts";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { allOf, flattened, shaped, vector } from "./operands.ts";

/** Where each element of x is among `keys`, by binary search, and whether it is there at all. The last of equal keys counts. */
export function lookUp(x: Value, keys: readonly ops.Scalar[]): { indices: Value; isFound: Value } {
  const { graph, dtype, shape } = x;
  const order = [...keys.keys()].filter((index) => !Number.isNaN(keys[index]));
  order.sort((a, b) => (keys[a] < keys[b] ? -1 : keys[a] > keys[b] ? 1 : 0));
  let places = ops.full(graph, "i64", shape, 0);
  if (order.length === 0) return { indices: places, isFound: ops.full(graph, "i1", shape, 0) };
  const sorted = vector(
    graph,
    dtype,
    order.map((index) => keys[index]),
  );
  for (let step = 2 ** Math.floor(Math.log2(order.length)); step >= 1; step /= 2) {
    const tried = ops.min(ops.add(places, step), order.length - 1);
    places = ops.select(ops.lessOrEqual(ops.take(sorted, 0, tried), x), tried, places);
  }
  return {
    indices: ops.take(vector(graph, "i64", order), 0, places),
    isFound: ops.equal(ops.take(sorted, 0, places), x),
  };
}

/** For each place in rows of tokens, which of `grams` starts there with tokens `distance` apart. It goes down their trie. */
function findGrams(tokens: Value, grams: readonly bigint[][], distance: number): ReturnType<typeof lookUp> {
  const count = size.max(size.sub(tokens.shape[1], (grams[0].length - 1) * distance), 0);
  const total = BigInt(grams.length);
  // A prefix or a token is known by the last gram that has it.
  const lastWith = (keys: readonly bigint[]): bigint[] => {
    const lasts = new Map(keys.map((key, index) => [key, BigInt(index)]));
    return keys.map((key) => lasts.get(key) as bigint);
  };
  let [prefixes, indices] = [grams.map(() => 0n), ops.scalar(tokens.graph, "i64", 0)];
  const finds = grams[0].flatMap((_, depth) => {
    const own = grams.map((gram) => gram[depth]);
    const token = lookUp(ops.sliceAxis(tokens, 1, size.min(depth * distance, tokens.shape[1]), count), own);
    const keys = lastWith(own).map((each, index) => prefixes[index] * total + each);
    const longer = lookUp(ops.add(ops.mul(indices, total), token.indices), keys);
    [prefixes, indices] = [lastWith(keys), longer.indices];
    return [token.isFound, longer.isFound];
  });
  return { indices, isFound: allOf(finds) };
}

const MAX_SEARCHES = 256;

function tfIdfVectorizer(node: OnnxNode): Value {
  if (node.has("pool_strings")) throw unsupported("the element type string");
  const { graph } = node;
  const tokens = ops.cast(ops.withRank(node.input(0), 2), "i64");
  const [pool, starts, targets] = [node.longs("pool_int64s"), node.ints("ngram_counts"), node.ints("ngram_indexes")];
  const [shortest, longest, skips] = ["min_gram_length", "max_gram_length", "max_skip_count"].map((name) =>
    node.int(name),
  );
  if ((skips + 1) * Math.min(longest, starts.length) ** 2 > MAX_SEARCHES)
    throw unsupported("TfIdfVectorizer with such long grams and skips");
  const [rows, width]: Size[] = [tokens.shape[0], targets.reduce((most, each) => Math.max(most, each + 1), 0)];
  let counts = ops.full(graph, "f32", [size.mul(rows, width), 1], 0);
  let first = 0;
  starts.forEach((start, index) => {
    const [length, end] = [index + 1, starts[index + 1] ?? pool.length];
    const own = targets.slice(first, (first += (end - start) / length));
    if (start < 0 || end > pool.length || own.length * length !== end - start || own.some((each) => each < 0)) {
      throw ops.invalid("its ngram_counts and ngram_indexes do not fit its pool");
    }
    if (length < shortest || length > longest || own.length === 0) return;
    const grams = own.map((_, at) => pool.slice(start + at * length, start + (at + 1) * length));
    for (let distance = 1; distance <= (length > 1 ? skips + 1 : 1); distance++) {
      const { indices, isFound } = findGrams(tokens, grams, distance);
      const places = ops.add(
        ops.take(vector(graph, "i64", own), 0, indices),
        ops.mul(ops.iota(graph, rows, 0, 2), width),
      );
      counts = ops.scatterRows(counts, flattened(places), ops.unsqueeze(flattened(ops.cast(isFound, "f32")), 1), "add");
    }
  });
  const mode = node.choice("mode", ["TF", "IDF", "TFIDF"]);
  const result = ops.reshape(mode === "IDF" ? ops.min(counts, 1) : counts, node.input(0).shape.with(-1, width));
  if (mode === "TF" || !node.has("weights")) return result;
  return ops.mul(result, shaped(vector(graph, "f32", node.floats("weights")), [width], "weights"));
}

export const TEXT: Operators = {
  TfIdfVectorizer: operator(
    "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s pool_strings weights",
    tfIdfVectorizer,
  ),
};
