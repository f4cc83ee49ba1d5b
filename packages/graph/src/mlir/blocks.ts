// The nodes of a block in order, with its checks and its control flow.
import { HUGE_SIZE } from "../build/sources.ts";
import type { Block, Node, Value } from "../graph.ts";
import type { OperationOf } from "../operations.ts";
import { epochOf } from "../sizes/formula.ts";
import { passedTypes, receive, writeOpaqueCall, writeOpaqueZero, writePassed } from "./branches.ts";
import { type Tensor, typeOf } from "./code.ts";
import { type KernelTarget, writeChecksInKernel, writeChecksOnHost, writeFailure } from "./failures.ts";
import { writeOperation } from "./operations.ts";
import { writeScalar } from "./scalars.ts";
import { endsOfParts, writeEndOfPart } from "./submissions.ts";
import type { FunctionWriter } from "./tensors.ts";
import { quote } from "./text.ts";

function writeRead(code: FunctionWriter, { symbols }: OperationOf<"read">, value: Value): void {
  const tensor = code.reshape(code.tensor(value), [symbols.length]);
  const [low, high] = [-HUGE_SIZE, HUGE_SIZE].map((bound) => code.constant("i64", bound));
  symbols.forEach((symbol, index) => {
    const element = code.define(`tensor.extract ${tensor.name}[${code.size(index)}] : ${typeOf(tensor)}`);
    const bounded = writeScalar(code, "min", "i64", [writeScalar(code, "max", "i64", [element, low]), high]);
    code.bind(symbol, code.define(`arith.index_cast ${bounded} : i64 to index`));
  });
}

function writeTrace(code: FunctionWriter, { named }: OperationOf<"trace">, value: Value): void {
  const tensor = code.reshape(code.tensor(value), value.shape);
  code.statement(`flow.tensor.trace ${quote(named.name)} = [${tensor.name} : ${code.shapedType(tensor)}]`);
}

function writeTick(code: FunctionWriter, { symbol }: OperationOf<"tick">): void {
  code.declarations.add("  util.global private mutable @ticks = 0 : index");
  const count = code.define("util.global.load @ticks : index");
  code.statement(`util.global.store ${code.define(`arith.addi ${count}, ${code.size(1)} : index`)}, @ticks : index`);
  code.bind(symbol, count);
}

/** A block of the function. Control flow is branches between those, as the compiler mishandles tensors in `scf.while`. */
class Label {
  readonly name: string;
  readonly parameters: readonly string[];

  constructor(
    private readonly code: FunctionWriter,
    private readonly types: readonly string[] = [],
  ) {
    this.name = code.name().replace("%v", "^b");
    this.parameters = types.map(() => code.name());
  }

  /** As the target of a branch. */
  with(values: readonly string[]): string {
    return values.length > 0 ? `${this.name}(${values.join(", ")} : ${this.types.join(", ")})` : this.name;
  }

  begin(): void {
    this.code.line(
      `${this.name}(${this.parameters.map((each, index) => `${each}: ${this.types[index]}`).join(", ")}):`,
    );
  }
}

export class BlockWriter {
  constructor(
    private readonly code: FunctionWriter,
    /** The nodes that something needs. */
    private readonly live: ReadonlyMap<Node, unknown>,
  ) {}

  /** `finish` runs when the results are computed. It gets the checks of data that are the kernels' to make. */
  write<Result>(block: Block, finish: (checks: readonly Tensor[]) => Result, kernels?: KernelTarget): Result {
    const { code } = this;
    const nodes = block.nodes.filter((node) => this.live.has(node));
    // A check between two dispatches would make the compiler submit them apart, so each goes as early as it can.
    let checks = nodes.flatMap(({ operation }) => (operation.kind === "check" ? [operation] : []));
    const writeReadyChecks = (): void => {
      for (const { condition, failure } of checks)
        if (epochOf(condition) <= code.epoch) writeFailure(code, code.isTrue(condition), failure);
      checks = checks.filter(({ condition }) => epochOf(condition) > code.epoch);
    };
    writeReadyChecks();
    const ends = endsOfParts(kernels === "cuda" ? nodes : []);
    for (const node of nodes) {
      const { epoch } = code;
      // The number lets a profile find the step that a dispatch came from.
      code.location = `loc(${quote(node.origins[0]?.name ?? "")}("#${node.id}"))`;
      this.#writeNode(node);
      if (code.epoch > epoch) writeReadyChecks();
      if (ends.has(node))
        writeEndOfPart(
          code,
          block.parameters.flatMap(({ declaredShape }) => declaredShape),
        );
    }
    code.location = "loc(unknown)";
    const dataChecks = nodes.filter(({ operation }) => operation.kind === "failIf");
    if (dataChecks.length > 0 && kernels) return finish(writeChecksInKernel(code, dataChecks, kernels));
    const result = finish([]);
    if (dataChecks.length > 0) writeChecksOnHost(code, dataChecks);
    return result;
  }

  #writeNode(node: Node): void {
    const {
      operation,
      operands,
      results: [result],
    } = node;
    if (operation.kind === "read") return writeRead(this.code, operation, operands[0]);
    if (operation.kind === "trace") return writeTrace(this.code, operation, operands[0]);
    if (operation.kind === "tick") return writeTick(this.code, operation);
    if (operation.kind === "if") return this.#writeIf(operation, node);
    if (operation.kind === "loop") return this.#writeLoop(operation, node);
    if (!result || result.shape.includes(0) || this.code.isStored(result)) return;
    this.code.remember(result, writeOperation(this.code, result));
  }

  #writeIf({ condition, blocks }: OperationOf<"if">, { graph, results }: Node): void {
    const { code } = this;
    const [arms, end] = [blocks.map(() => new Label(code)), new Label(code, results.flatMap(passedTypes))];
    code.statement(`cf.cond_br ${code.isTrue(condition)}, ${arms[0].name}, ${arms[1].name}`);
    blocks.forEach((block, index) => {
      arms[index].begin();
      // The compiler merges arms that are alike, and then chooses element by element, even between different shapes.
      if (index === 0) writeOpaqueCall(code);
      const finish = (): string[] => block.results.flatMap((value, at) => writePassed(code, value, results[at]));
      graph.within(block, () => code.region(() => code.statement(`cf.br ${end.with(this.write(block, finish))}`)));
    });
    end.begin();
    // Where a block's first instruction uses a value that one branch passes to it, the compiler may give the parameter that
    // value's register, which the other branch then overwrites. This instruction uses none.
    writeOpaqueCall(code);
    receive(code, results, end.parameters);
  }

  #writeLoop({ limit, counter, blocks: [block] }: OperationOf<"loop">, { graph, operands, results }: Node): void {
    const { code } = this;
    const [head, body, end] = [
      new Label(code, ["index", ...results.flatMap(passedTypes)]),
      new Label(code),
      new Label(code),
    ];
    const [count, ...carried] = head.parameters;
    const last = code.size(limit);
    const initial = [
      writeOpaqueZero(code),
      ...operands.flatMap((value, index) => writePassed(code, value, results[index])),
    ];
    code.statement(`cf.br ${head.with(initial)}`);
    head.begin();
    code.statement(`cf.cond_br ${code.define(`arith.cmpi slt, ${count}, ${last} : index`)}, ${body.name}, ${end.name}`);
    body.begin();
    const finish = (): string[] => {
      const next = code.define(`arith.addi ${count}, ${code.size(1)} : index`);
      const chosen = code.define(`arith.select ${code.isTrue(block.goesOn)}, ${next}, ${last} : index`);
      return [chosen, ...block.results.flatMap((value, index) => writePassed(code, value, results[index]))];
    };
    graph.within(block, () =>
      code.region(() => {
        code.bind(counter, count);
        receive(code, block.parameters, carried);
        code.statement(`cf.br ${head.with(this.write(block, finish))}`);
      }),
    );
    end.begin();
    receive(code, results, carried);
  }
}
