// What an optimized graph does, as plain data for the tools.
import { bytesPerElement } from "./dtype.ts";
import type { Block, Graph, Node, Value } from "./graph.ts";
import { usersOf } from "./passes/rewrite.ts";
import { substitute } from "./sizes/facts.ts";
import { atomOf, type Size } from "./sizes/formula.ts";
import * as size from "./sizes/index.ts";
import type { NamedValue } from "./tracing.ts";

export interface Step {
  /** As its location in the MLIR has it. */
  readonly id: number;
  readonly node: string;
  readonly operator: string;
  /** Where it runs on one of rt's own. */
  readonly kernel?: string;
  /** Of its result, as in `f32[1, 128, 384]`. */
  readonly type: string;
  /** Of its operands and result. These two are known only for given shapes. */
  readonly bytes?: number;
  readonly operations?: number;
}

export interface TracedValue {
  readonly name: string;
  /** The step that computes it. */
  readonly step: number;
  /** The nodes between its inputs and it, in order. The last gives it. */
  readonly nodes: readonly { readonly name: string; readonly operator: string }[];
  /** Other traced values. */
  readonly inputs: readonly string[];
  readonly mayBeInfinite: boolean;
}

export interface Explanation {
  readonly steps: readonly Step[];
  readonly values: readonly TracedValue[];
}

/** Kernels that stand for several operators. The others go by that of their first node. */
const OPERATORS = { attention: "Attention", norm: "Normalization", softmax: "Softmax", rotary: "RotaryEmbedding" };
/** The work of these counts multiplications with their additions. */
const PRODUCTS = /linear|matmul|conv|depthwise|attention/;
const VIEWS = ["reshape", "transpose", "slice"];

function describeStep({ id, operation, operands, results, origins }: Node, resolve: (each: Size) => Size): Step {
  const [result] = results;
  const known = (each: Size): number | undefined => (typeof each === "number" ? each : undefined);
  const countOf = ({ declaredShape }: Value): Size => size.product(declaredShape.map(resolve));
  // These read no more of a tensor than they write, and a kernel reads only its view of one that holds several results.
  const readsPart = (value: Value): boolean => ["slice", "gather"].includes(operation.kind) && value === operands[0];
  const bytes = [...new Set([...operands, result])].map((each) =>
    size.mul(countOf(readsPart(each) ? result : each), bytesPerElement(each.dtype)),
  );
  const kernel = operation.kind === "kernel" ? operation.kernel.symbol.replace(/^rt_|_v\d+$/g, "") : undefined;
  return {
    id,
    node: origins[0]?.name ?? "",
    operator:
      Object.entries(OPERATORS).find(([name]) => kernel?.includes(name))?.[1] ?? origins[0]?.operator ?? operation.kind,
    kernel,
    type: `${result.dtype}${size.formatShape(result.declaredShape.map(resolve))}`,
    bytes: known(size.sum(bytes)),
    operations:
      operation.kind === "kernel" && PRODUCTS.test(kernel as string)
        ? known(size.mul(resolve(operation.work), 2))
        : undefined,
  };
}

function describeValue(named: NamedValue, value: Value, traced: ReadonlySet<NamedValue>): TracedValue {
  const [inputs, between] = [new Set<string>(), new Set<NamedValue>()];
  function visit(each: NamedValue): void {
    for (const input of each.inputs) {
      if (traced.has(input)) inputs.add(input.name);
      else if (!between.has(input)) visit(input);
    }
    between.add(each);
  }
  visit(named);
  let { node } = value;
  while (VIEWS.includes(node.operation.kind)) node = node.operands[0].node;
  return {
    name: named.name,
    step: node.id,
    nodes: [...between].flatMap(({ origin }) => (origin ? { name: origin.name, operator: origin.operator ?? "" } : [])),
    inputs: [...inputs],
    mayBeInfinite: named.isMask || [...between].some((each) => each.hasExtremeConstant),
  };
}

/** With the `shapes` of a call's inputs, sizes are numbers. */
export function explain(graph: Graph, shapes: readonly (readonly number[])[] = []): Explanation {
  const sizes = new Map<string | undefined, number>();
  graph.body.parameters.forEach(({ declaredShape }, index) =>
    shapes[index]?.forEach((each, axis) => sizes.set(atomOf(declaredShape[axis] ?? 0)?.key, each)),
  );
  const memo = new Map<string, Size>();
  const resolve = (each: Size): Size => substitute(each, ({ key }) => sizes.get(key), memo);
  const live = usersOf(graph);
  const nodesIn = (block: Block): Node[] =>
    block.nodes.flatMap((node) =>
      !live.has(node) ? [] : "blocks" in node.operation ? node.operation.blocks.flatMap(nodesIn) : node,
    );
  const nodes = nodesIn(graph.body);
  const traces = nodes.flatMap(({ operation, operands }) =>
    operation.kind === "trace" ? [[operation.named, operands[0]] as const] : [],
  );
  const traced = new Set(traces.map(([named]) => named));
  return {
    steps: nodes
      .filter(({ results, isConstant }) => results.length === 1 && !isConstant)
      .map((node) => describeStep(node, resolve)),
    values: traces.map(([named, value]) => describeValue(named, value, traced)),
  };
}
