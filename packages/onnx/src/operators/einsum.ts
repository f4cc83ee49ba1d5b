import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import type { OnnxNode } from "../operator.ts";

/** A tensor with a name for each axis. */
interface Term {
  readonly value: Value;
  readonly labels: readonly string[];
}

/** The axes of an ellipsis get numbers for names, counted from its end. */
function labelsOf(text: string, unnamed: (named: number) => number): string[] {
  const [, before, ellipsis, after] = /^([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)$/.exec(text) ?? [];
  if (before === undefined) throw ops.invalid(`its equation has the term ${JSON.stringify(text.slice(0, 200))}`);
  const count = ellipsis ? Math.max(unnamed(before.length + after.length), 0) : 0;
  return [...before, ...ops.axesOf(count).reverse().map(String), ...after];
}

/** A name that stands twice takes the diagonal. */
function withoutRepeats({ value, labels: given }: Term): Term {
  const labels = [...new Set(given)];
  if (labels.length === given.length) return { value, labels };
  given.forEach((label, axis) =>
    ops.checkEqual(value.graph, value.shape[given.indexOf(label)], value.shape[axis], `the sizes of ${label}`),
  );
  const shape = labels.map((label) => value.shape[given.indexOf(label)]);
  return {
    value: ops.gather(
      value,
      given.map((label) => labels.indexOf(label)),
      shape,
    ),
    labels,
  };
}

function summedTo({ value, labels }: Term, needed: readonly string[]): Term {
  const axes = ops.axesOf(value.rank).filter((axis) => !needed.includes(labels[axis]));
  const sums = axes.length > 0 ? ops.squeeze(ops.reduce("add", value, axes), axes) : value;
  return { value: sums, labels: labels.filter((label) => needed.includes(label)) };
}

const arranged = ({ value, labels }: Term, order: readonly string[]): Value =>
  ops.transpose(
    value,
    order.map((label) => labels.indexOf(label)),
  );

/** One matrix product, over the shared axes that nothing later needs. */
function contracted(first: Term, second: Term, needed: readonly string[]): Term {
  const [a, b] = [summedTo(first, [...needed, ...second.labels]), summedTo(second, [...needed, ...first.labels])];
  const shared = a.labels.filter((label) => b.labels.includes(label));
  const [batch, inner] = [true, false].map((stays) => shared.filter((label) => needed.includes(label) === stays));
  const [rows, columns] = [a, b].map(({ labels }) => labels.filter((label) => !shared.includes(label)));
  const sizesIn = ({ value, labels }: Term, chosen: readonly string[]): Size[] =>
    chosen.map((label) => value.shape[labels.indexOf(label)]);
  const depth = ops.checkBroadcastShapes(a.value.graph, [sizesIn(a, inner), sizesIn(b, inner)]);
  const [left, right] = [sizesIn(a, rows), sizesIn(b, columns)];
  const matrices = (term: Term, order: readonly string[], height: readonly Size[], width: readonly Size[]): Value => {
    const whole = ops.repeatTo(arranged(term, [...batch, ...order]), [...sizesIn(term, batch), ...height, ...width]);
    return ops.reshape(whole, [...sizesIn(term, batch), size.product(height), size.product(width)]);
  };
  const product = ops.matmul(
    matrices(a, [...rows, ...inner], left, depth),
    matrices(b, [...inner, ...columns], depth, right),
  );
  return {
    value: ops.reshape(product, [...product.shape.slice(0, -2), ...left, ...right]),
    labels: [...batch, ...rows, ...columns],
  };
}

export function einsum(node: OnnxNode): Value {
  const [sources, target, surplus] = node.string("equation").replaceAll(" ", "").split("->") as [
    string,
    string?,
    string?,
  ];
  const [values, texts] = [node.tensors(), sources.split(",")];
  if (texts.length !== values.length || surplus !== undefined)
    throw ops.invalid(`its equation does not fit its ${values.length} inputs`);
  const terms = values.map((value, index) => {
    const labels = labelsOf(texts[index], (named) => value.rank - named);
    if (labels.length !== value.rank)
      throw ops.invalid(`its equation does not fit the rank of input ${index}, ${value.rank}`);
    return { value: ops.widen(value), labels };
  });
  const all = terms.flatMap(({ labels }) => labels);
  const unnamed = new Set(all.filter((label) => /\d/.test(label)));
  const single = all.filter((label) => !unnamed.has(label) && all.indexOf(label) === all.lastIndexOf(label));
  const wanted = labelsOf(target ?? `...${single.sort().join("")}`, () => unnamed.size);
  if (wanted.some((label, axis) => !all.includes(label) || wanted.indexOf(label) !== axis)) {
    throw ops.invalid("the result in its equation has an axis twice, or one that no input has");
  }
  const neededAfter = (index: number): string[] => [
    ...wanted,
    ...terms.slice(index + 1).flatMap(({ labels }) => labels),
  ];
  const result = terms.map(withoutRepeats).reduce((sofar, term, index) => contracted(sofar, term, neededAfter(index)));
  return ops.cast(arranged(summedTo(result, wanted), wanted), values[0].dtype);
}
