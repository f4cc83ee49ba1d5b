// Builds the nodes of a model, of its subgraphs and of its functions, each in a scope of its own.
import { RtError } from "@rt/base";
import { type Graph, invalid, type Origin, type Tracer, Value } from "@rt/graph/internal";
import { narrowTypeOf } from "./file/element-types.ts";
import type { ExternalData } from "./file/external-data.ts";
import type {
  AttributeProto,
  FunctionProto,
  GraphProto,
  ModelProto,
  NodeProto,
  OpsetProto,
  TensorProto,
  TypeProto,
} from "./file/messages.ts";
import { readSparseTensor, readTensor } from "./file/tensors.ts";
import { checkLimit, LIMITS } from "./limits.ts";
import { OnnxNode, type Operator, type Surroundings } from "./operator.ts";
import { findOperator } from "./operators/table.ts";
import { namesOf, orderNodes, subgraphsOf } from "./order.ts";
import { Refusals } from "./refusals.ts";
import { forEachVariant } from "./values/flow.ts";
import { Narrow, type OnnxValue } from "./values/kinds.ts";

/** Stands for a value that could not be built, so that the rest of the model can still be looked at. */
export const REFUSED: unique symbol = Symbol("refused");
export type Binding = OnnxValue | undefined | typeof REFUSED;

/** What a subgraph shares with the graph around it, and a function does not. */
interface Frame {
  readonly opsets: ReadonlyMap<string, number>;
  /** Those of the function's call. */
  readonly attributes: ReadonlyMap<string, AttributeProto>;
  /** What the names of its nodes start with. */
  readonly prefix: string;
  readonly depth: number;
}

interface Scope extends Frame {
  readonly values: Map<string, Binding | (() => Binding)>;
  readonly outer?: Scope;
  readonly declaredTypes?: ReadonlyMap<string | undefined, TypeProto | undefined>;
}

export const domainOf = ({ domain = "" }: { domain?: string }): string => (domain === "ai.onnx" ? "" : domain);
const keyOf = (domain: string, name = "", overload = ""): string => JSON.stringify([domain, name, overload]);
const opsetsOf = (opsets: readonly OpsetProto[]): [string, number][] =>
  opsets.map((opset) => [domainOf(opset), opset.version ?? 1]);
const titleOf = (node: NodeProto): string => [domainOf(node), node.opType].filter(Boolean).join(".").slice(0, 200);
const nameOf = (node: NodeProto, { prefix }: Frame): string =>
  (prefix + (node.name || node.outputs.find(Boolean))).slice(-500);

/** An error that already names its node. */
class NodeError extends RtError {}

export class Importer {
  readonly refusals: Refusals = new Refusals();
  readonly #functions: Map<string, FunctionProto>;
  readonly #surveyed = new Set<readonly NodeProto[]>();
  #nodeCount = 0;

  constructor(
    private readonly graph: Graph,
    private readonly model: ModelProto,
    private readonly external: ExternalData,
    private readonly tracer: Tracer | undefined,
  ) {
    this.#functions = new Map(model.functions.map((each) => [keyOf(domainOf(each), each.name, each.overload), each]));
  }

  /** The outputs of the model's own graph. */
  importMain(main: GraphProto, inputs: ReadonlyMap<string, Binding>): Binding[] {
    const frame = { opsets: new Map(opsetsOf(this.model.opsets)), attributes: new Map(), prefix: "", depth: 0 };
    this.#survey(main.nodes, namesOf(main.outputs), frame);
    return this.#importGraph(main, { ...frame, values: new Map(inputs) });
  }

  /** Runs `build`, and notes what it refuses. */
  orRefused<Result>(where: string, build: () => Result): Result | typeof REFUSED {
    try {
      return build();
    } catch (error) {
      if (!(error instanceof RtError) || error.code !== "UNIMPLEMENTED") throw error;
      this.refusals.add(error.message, where);
      return REFUSED;
    }
  }

  /** An operator of rt's comes first, as some exporters add a function for each of onnxruntime's own. */
  #meaningOf(node: NodeProto): Operator | FunctionProto | undefined {
    return (
      findOperator(domainOf(node), node.opType ?? "") ??
      this.#functions.get(keyOf(domainOf(node), node.opType, node.overload))
    );
  }

  #lacksOf(node: NodeProto): string[] {
    const meaning = this.#meaningOf(node);
    if (!meaning) return [`the operator ${titleOf(node)}`];
    if (!("build" in meaning)) return [];
    // Opset 1 has a hint for memory planners, and names that start with two underscores are other tools' notes.
    const unknown = namesOf(node.attributes).filter(
      (name) => !meaning.attributes?.includes(name) && !/^(__|consumed_inputs$)/.test(name),
    );
    return unknown.map((name) => `the attribute ${name.slice(0, 200)} of ${titleOf(node)}`);
  }

  /** Notes the operators and attributes that rt lacks, also behind a node that cannot be built. */
  #survey(nodes: readonly NodeProto[], outputs: readonly string[], frame: Frame): void {
    if (this.#surveyed.has(nodes) || frame.depth > LIMITS.nesting) return;
    this.#surveyed.add(nodes);
    for (const node of orderNodes(nodes, outputs)) {
      for (const lack of this.#lacksOf(node)) this.refusals.add(lack, `node ${JSON.stringify(nameOf(node, frame))}`);
      const inner = { ...frame, depth: frame.depth + 1 };
      for (const graph of subgraphsOf(node)) this.#survey(graph.nodes, namesOf(graph.outputs), inner);
      const meaning = this.#meaningOf(node);
      if (meaning && "nodes" in meaning)
        this.#survey(meaning.nodes, meaning.outputs, { ...inner, prefix: `${nameOf(node, frame)}/` });
    }
  }

  #importGraph(proto: GraphProto, scope: Scope): Binding[] {
    const { graph, external } = this;
    const { block } = graph;
    const declare = (name: string | undefined, read: () => OnnxValue): void => {
      if (scope.values.has(name ?? "")) return;
      const origin: Origin = { name: name ?? "", label: `the initializer ${JSON.stringify(name)}` };
      const load = (): Binding =>
        graph.within(block, () => ((graph.origins = [origin]), this.orRefused(origin.label, read)));
      scope.values.set(name ?? "", load);
    };
    for (const tensor of proto.initializers) declare(tensor.name, () => this.#readTensor(tensor));
    for (const sparse of proto.sparseInitializers)
      declare(sparse.values?.name, () => readSparseTensor(graph, sparse, external));
    const declared = [...proto.valueInfo, ...proto.inputs, ...proto.outputs].map(
      ({ name, type }) => [name, type] as const,
    );
    return this.#importNodes(proto.nodes, namesOf(proto.outputs), { ...scope, declaredTypes: new Map(declared) });
  }

  #readTensor(tensor: TensorProto): Value | Narrow {
    const [value, narrow] = [readTensor(this.graph, tensor, this.external), narrowTypeOf(tensor.dataType)];
    return narrow ? new Narrow(value, narrow) : value;
  }

  #importNodes(nodes: readonly NodeProto[], outputs: readonly string[], scope: Scope): Binding[] {
    checkLimit("the depth of its subgraphs and calls", scope.depth, LIMITS.nesting);
    const { origins } = this.graph;
    for (const node of orderNodes(nodes, outputs)) {
      checkLimit("the number of its nodes", ++this.#nodeCount, LIMITS.nodes);
      const name = nameOf(node, scope);
      const label = `node ${JSON.stringify(name)} (${titleOf(node)})`;
      this.graph.origins = [{ name, label, operator: node.opType }];
      try {
        const results = this.orRefused(label, () => this.#importNode(node, scope));
        node.outputs.forEach((output, index) =>
          scope.values.set(output, results === REFUSED ? REFUSED : results[index]),
        );
      } catch (error) {
        throw error instanceof RtError && !(error instanceof NodeError)
          ? new NodeError(error.code, `${label}: ${error.message}`)
          : error;
      }
    }
    this.graph.origins = origins;
    return outputs.map((name) => this.#lookUp(name, scope));
  }

  #lookUp(name: string, innermost: Scope): Binding {
    for (let scope: Scope | undefined = innermost; scope; scope = scope.outer) {
      if (!scope.values.has(name)) continue;
      const found = scope.values.get(name);
      if (typeof found === "function") scope.values.set(name, found());
      return scope.values.get(name) as Binding;
    }
    throw invalid(`nothing gives the value ${JSON.stringify(name)}`);
  }

  #importNode(node: NodeProto, scope: Scope): readonly Binding[] | typeof REFUSED {
    const meaning = this.#meaningOf(node);
    const inputs = node.inputs.map((name) => (name ? this.#lookUp(name, scope) : undefined));
    if (!meaning || inputs.includes(REFUSED) || this.#lacksOf(node).length > 0) return REFUSED;
    const attributes = new Map<string, AttributeProto>();
    for (const attribute of node.attributes) {
      const actual = attribute.reference ? scope.attributes.get(attribute.reference) : attribute;
      if (actual) attributes.set(attribute.name ?? "", actual);
    }
    if ("nodes" in meaning) {
      return this.#importNodes(meaning.nodes, meaning.outputs, {
        opsets: new Map([...scope.opsets, ...opsetsOf(meaning.opsets)]),
        attributes: new Map([...meaning.defaults.map((each) => [each.name ?? "", each] as const), ...attributes]),
        prefix: `${nameOf(node, scope)}/`,
        depth: scope.depth + 1,
        values: new Map(meaning.inputs.map((name, index) => [name, inputs[index]])),
      });
    }

    const opset = scope.opsets.get(domainOf(node));
    if (opset === undefined)
      throw invalid(`the model imports no opset of the domain ${JSON.stringify(domainOf(node))}`);
    try {
      const build = (given: readonly (OnnxValue | undefined)[]): (OnnxValue | undefined)[] => {
        const view = new OnnxNode(
          this.graph,
          opset,
          given,
          node.inputs,
          node.outputs,
          attributes,
          this.#surroundings(scope),
        );
        const built = [meaning.build(view)].flat();
        return node.outputs.map((name, index) => (name ? built[index] : undefined));
      };
      const results = forEachVariant(this.graph, inputs as (OnnxValue | undefined)[], build);
      const missing = node.outputs.findIndex((name, index) => name && !results[index]);
      if (missing >= 0) throw new RtError("UNIMPLEMENTED", `output ${missing} of ${titleOf(node)}`);
      results.forEach((result, index) => {
        const operands = inputs.filter((input) => input instanceof Value);
        if (result instanceof Value) this.tracer?.trace(scope.prefix + node.outputs[index], result, operands);
      });
      return results;
    } catch (error) {
      if (error === REFUSED) return REFUSED;
      throw error;
    }
  }

  #surroundings(scope: Scope): Surroundings {
    return {
      readTensor: ({ name, tensor, sparseTensor }) => {
        if (sparseTensor) return readSparseTensor(this.graph, sparseTensor, this.external);
        if (!tensor) throw invalid(`its attribute ${name} holds no tensor`);
        return this.#readTensor(tensor);
      },
      declaredShape: (name) => {
        let owner: Scope | undefined = scope;
        while (owner && !owner.declaredTypes?.has(name)) owner = owner.outer;
        const dims = owner?.declaredTypes?.get(name)?.tensor?.shape?.dims;
        return dims?.map(({ value = -1 }) => (value >= 0 ? value : undefined));
      },
      inline: (proto, inputs) => {
        if (inputs.length > proto.inputs.length)
          throw invalid(`its subgraph takes ${proto.inputs.length} inputs, but gets ${inputs.length}`);
        const values = new Map(inputs.map((value, index) => [proto.inputs[index].name ?? "", value]));
        const results = this.#importGraph(proto, { ...scope, depth: scope.depth + 1, values, outer: scope });
        if (results.includes(REFUSED)) throw REFUSED;
        if (results.includes(undefined)) throw invalid("an output of its subgraph has no value");
        return results as OnnxValue[];
      },
    };
  }
}
