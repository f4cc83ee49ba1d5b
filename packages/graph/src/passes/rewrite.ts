// A pass builds each block again, node by node, which also simplifies it and drops what nothing uses.
import { emit, emitNode } from "../build/emit.ts";
import type { Block, Graph, Node, Value } from "../graph.ts";

const EFFECTS = new Set(["read", "tick", "check", "failIf"]);
const LAYOUTS = new Set(["reshape", "transpose", "slice"]);

/** The nodes that the function's results and checks need, each with those that use it. A block's result has `undefined`. */
export function usersOf(graph: Graph): Map<Node, (Node | undefined)[]> {
  const users = new Map<Node, (Node | undefined)[]>();
  const use = ({ node }: Value, user?: Node): void => {
    if (!users.has(node)) users.set(node, []);
    users.get(node)?.push(user);
  };
  const visit = (block: Block): void => {
    for (const result of block.results) use(result);
    for (const node of block.nodes.toReversed()) {
      if (EFFECTS.has(node.operation.kind)) users.set(node, []);
      // Later sizes may be those of a branch's or a loop's results, even where nothing uses their elements.
      if ("blocks" in node.operation && !users.has(node)) users.set(node, []);
      if (!users.has(node)) continue;
      if ("blocks" in node.operation) node.operation.blocks.forEach(visit);
      for (const operand of node.operands) use(operand, node);
    }
  };
  visit(graph.body);
  keepTraces(graph.body, users);
  return users;
}

/** Keeps the traces of values that are computed anyway, or are another layout of those. They count as no use, which would stop a fusion. */
function keepTraces(block: Block, users: Map<Node, (Node | undefined)[]>): void {
  function revive(node: Node): boolean {
    if (users.has(node) || node.operation.kind === "parameter") return true;
    const { operation, operands } = node;
    const isCheap = LAYOUTS.has(operation.kind) || (operation.kind === "elementwise" && operation.fn === "cast");
    return isCheap && revive(operands[0].node) && Boolean(users.set(node, []));
  }
  for (const node of block.nodes) {
    if (node.operation.kind === "trace" && revive(node.operands[0].node)) users.set(node, []);
    if ("blocks" in node.operation) for (const inner of node.operation.blocks) keepTraces(inner, users);
  }
}

/** What a rule sees of a pass: the graph as it was, and the way from its values to the new ones. */
export interface Pass {
  /** The new form of a value that comes before the node at hand. */
  map(value: Value): Value;
  /** The nodes that use a value, once for each use, and `undefined` where it is the result of a block. */
  users(value: Value): readonly (Node | undefined)[];
  isInBlock(node: Node): boolean;
  /** Says how to build a later value, which must lie in this block. Returns false where that is taken, or elsewhere. */
  claim(value: Value, build: () => Value): boolean;
}

/** Gives the new form of a node's one result, or undefined to keep the node. */
export type Rule = (node: Node, pass: Pass) => Value | undefined;

export function rewrite(graph: Graph, rule: Rule = () => undefined): void {
  const users = usersOf(graph);
  const mapped = new Map<Value, Value>();
  const claims = new Map<Node, () => Value>();
  let own = new Set<Node>();
  const pass: Pass = {
    map: (value) => mapped.get(value) ?? value,
    users: ({ node }) => users.get(node) ?? [],
    isInBlock: (node) => own.has(node),
    claim({ node }, build) {
      if (!own.has(node) || claims.has(node)) return false;
      // A fused step goes by the name of the node that it began with, such as its product.
      const { origins } = graph;
      claims.set(node, () => ((graph.origins = origins), build()));
      return true;
    },
  };

  function copy(node: Node): readonly Value[] {
    const { operation, results } = node;
    const operands = node.operands.map(pass.map);
    if ("blocks" in operation) operation.blocks.forEach(visit);
    else if (results.length === 1)
      return [claims.get(node)?.() ?? rule(node, pass) ?? emit(graph, operation, operands, results[0])];
    const types = results.map(({ dtype, declaredShape }) => ({ dtype, shape: declaredShape }));
    // Two reads that have come to be the same still define symbols of their own.
    return emitNode(
      graph,
      operation,
      operands,
      types,
      ["read", "trace"].includes(operation.kind) || "blocks" in operation,
    ).results;
  }

  function visit(block: Block): void {
    const outer = own;
    own = new Set(block.nodes.filter((node) => users.has(node)));
    block.nodes = [];
    block.known.clear();
    graph.within(block, () => {
      for (const node of own) {
        graph.origins = node.origins;
        copy(node).forEach((value, index) => mapped.set(node.results[index], value));
      }
    });
    block.results = block.results.map(pass.map);
    own = outer;
  }
  visit(graph.body);
}
