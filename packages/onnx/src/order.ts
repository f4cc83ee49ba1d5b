import { invalid } from "@rt/graph/internal";
import type { GraphProto, NodeProto } from "./file/messages.ts";

export const subgraphsOf = (node: NodeProto): GraphProto[] => node.attributes.flatMap(({ graph }) => graph ?? []);

export const namesOf = (values: readonly { name?: string }[]): string[] => values.map(({ name = "" }) => name);

const needs = new WeakMap<NodeProto, string[]>();

/** The names that a node uses, with those that its subgraphs take from outside. */
function needsOf(node: NodeProto): string[] {
  if (!needs.has(node)) {
    const captured = subgraphsOf(node).flatMap((graph) => {
      const constants = [...graph.initializers, ...graph.sparseInitializers.map(({ values }) => values ?? {})];
      const own = new Set([
        ...namesOf(graph.inputs),
        ...namesOf(constants),
        ...graph.nodes.flatMap(({ outputs }) => outputs),
      ]);
      return [...graph.nodes.flatMap(needsOf), ...namesOf(graph.outputs)].filter((name) => !own.has(name));
    });
    needs.set(node, [...new Set([...node.inputs, ...captured])].filter(Boolean));
  }
  return needs.get(node) as string[];
}

/** The nodes that the outputs need, each after its inputs, and otherwise in the file's order. Not all files are sorted. */
export function orderNodes(nodes: readonly NodeProto[], outputs: readonly string[]): NodeProto[] {
  const producers = new Map<string, NodeProto>();
  for (const node of nodes) {
    for (const name of node.outputs.filter(Boolean)) {
      if (producers.has(name)) throw invalid(`two nodes give the value ${JSON.stringify(name)}`);
      producers.set(name, node);
    }
  }
  const producersOf = (names: readonly string[]): NodeProto[] => names.flatMap((name) => producers.get(name) ?? []);
  const needed = new Set(producersOf(outputs));
  for (const node of needed) for (const producer of producersOf(needsOf(node))) needed.add(producer);

  const ordered = new Set<NodeProto>();
  const begun = new Set<NodeProto>();
  const pending = nodes.filter((node) => needed.has(node)).reverse();
  for (let node = pending.pop(); node; node = pending.pop()) {
    const missing = producersOf(needsOf(node)).filter((producer) => !ordered.has(producer));
    if (missing.length === 0) ordered.add(node);
    else if (begun.has(node)) throw invalid(`the value ${JSON.stringify(node.outputs[0])} depends on itself`);
    else for (const each of [node, ...missing]) pending.push(each);
    begun.add(node);
  }
  return [...ordered];
}
