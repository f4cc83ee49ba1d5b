// Calls of rt's own kernels. For a CPU, the module holds only a stub for each, whose workgroups call an import.
import type { Launch, Signature } from "@rt/kernels/internal";
import { withoutOnes } from "../build/emit.ts";
import type { Value } from "../graph.ts";
import type { OperationOf } from "../operations.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import type { Tensor } from "./code.ts";
import { launchTarget } from "./cuda.ts";
import type { FunctionWriter } from "./tensors.ts";

function stubOf({ symbol, tensors, scalars }: Signature): string {
  const bindings = tensors.map((_, index) => `%binding${index}: !stream.binding`);
  const parameters = [
    ...bindings.slice(0, -1),
    ...scalars.map((name) => `%scalar.${name}: i32`),
    ...bindings.slice(-1),
  ];
  const passed = [
    ...tensors.map((_, index) => `%base${index}, %offset${index}`),
    ...scalars.map((name) => `%${name}.wide`),
    "%workgroup.id",
    "%workgroup.count",
  ];
  const types = [
    ...tensors.map(({ type }) => `memref<${type}>, index`),
    ...scalars.map(() => "i64"),
    "index",
    "index",
  ].join(", ");
  const body = [
    "%zero = arith.constant 0 : index",
    "%workgroup.id = stream.dispatch.workgroup.id[0] : index",
    "%workgroup.count = stream.dispatch.workgroup.count[0] : index",
    ...tensors.flatMap(({ type }, index) => [
      `%memory${index} = stream.binding.subspan %binding${index}[%zero] : !stream.binding -> memref<1x${type}>`,
      `%base${index}, %offset${index}, %size${index}, %stride${index} = iree_codegen.extract_strided_metadata %memory${index} : memref<1x${type}> -> memref<${type}>, index, index, index`,
    ]),
    ...scalars.map((name) => `%${name}.wide = arith.extsi %scalar.${name} : i32 to i64`),
    `func.call @${symbol}(${passed.join(", ")}) : (${types}) -> ()`,
    "return",
  ];
  return `  stream.executable private @${nameOf(symbol)} {
    stream.executable.export public @${nameOf(symbol)} workgroups(%count: index) -> (index, index, index) {
      %one = arith.constant 1 : index
      stream.return %count, %one, %one : index, index, index
    }
    builtin.module {
      func.func private @${symbol}(${types}) attributes {llvm.bareptr = true}
      func.func @${nameOf(symbol)}(${parameters.join(", ")}) {
        ${body.join("\n        ")}
      }
    }
  }`;
}

/** What profiles call a kernel: `linear_f32` for `rt_linear_f32_v1`. */
const nameOf = (symbol: string): string => symbol.replace(/^rt_|_v\d+$/g, "");

function stubTarget(code: FunctionWriter, kernel: Signature, groups: Size): string {
  code.declarations.add(stubOf(kernel));
  return `@${nameOf(kernel.symbol)}::@${nameOf(kernel.symbol)}[${code.size(groups)}]`;
}

/** `grid` is a number of workgroups on a CPU, or the launches to choose from on an NVIDIA GPU. */
export function writeDispatch(
  code: FunctionWriter,
  kernel: Signature,
  grid: Size | Launch<Size>[],
  tensors: readonly Tensor[],
  scalars: readonly Size[],
  result: Omit<Tensor, "name">,
): Tensor {
  const numbers = scalars.map((each) =>
    typeof each === "number" ? code.constant("i32", each) : code.sizeAs("i32", code.size(each)),
  );
  // An operand for the result comes last, where the stub has the result's binding.
  const [inputs, tied] = [tensors.slice(0, kernel.tensors.length - 1), tensors.slice(kernel.tensors.length - 1)];
  const ordered = <Item>(each: (tensor: Tensor) => Item, middle: Item[]): string =>
    [...inputs.map(each), ...middle, ...tied.map(each)].join(", ");
  const operands = ordered(({ name }) => name, numbers);
  const types = ordered(
    (tensor) => code.shapedType(tensor),
    scalars.map(() => "i32"),
  );
  const resultType = `${tied.map(({ name }) => `${name} as `).join("")}${code.shapedType(result)}`;
  const target = Array.isArray(grid) ? launchTarget(code, kernel, grid) : stubTarget(code, kernel, grid);
  return {
    ...result,
    name: code.define(`flow.dispatch ${target}(${operands}) : (${types}) -> ${resultType}`),
  };
}

export function writeKernel(
  code: FunctionWriter,
  { kernel, scalars, work, launches }: OperationOf<"kernel">,
  operands: readonly Value[],
  { dtype, shape }: Value,
): Tensor {
  const groups = size.clamp(size.ceilDiv(work, kernel.workPerGroup), 1, kernel.maxGroups);
  return writeDispatch(
    code,
    kernel,
    launches ? [...launches] : groups,
    operands.map((operand) => code.tensor(operand)),
    scalars,
    { dtype, sizes: withoutOnes(shape) },
  );
}
