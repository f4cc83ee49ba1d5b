// Each operation that gives one tensor, in the dialects of IREE's compiler.
import { withoutOnes } from "../build/emit.ts";
import { axesOf, inverseOf } from "../build/layout.ts";
import { identityOf } from "../evaluate.ts";
import type { Value } from "../graph.ts";
import type { Combiner, Operation, OperationOf, Window } from "../operations.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { type Tensor, typeOf } from "./code.ts";
import { type Access, type Input, type LoopNest, writeLoopNest } from "./generic.ts";
import { writeKernel } from "./kernels.ts";
import { writeFactors, writeTarget } from "./opaque.ts";
import { writeCast, writeScalar } from "./scalars.ts";
import type { FunctionWriter } from "./tensors.ts";
import { elementType } from "./text.ts";

type Kind = Exclude<
  Operation["kind"],
  | "parameter"
  | "constant"
  | "convTranspose"
  | "recurrent"
  | "read"
  | "tick"
  | "check"
  | "trace"
  | "failIf"
  | "if"
  | "loop"
>;
type Writer<K extends Kind> = (
  code: FunctionWriter,
  operation: OperationOf<K>,
  operands: readonly Value[],
  result: Value,
) => Tensor;

type ValueInput = Input & { readonly source: Value };

const alignedAtEnd = (source: Value, rank: number): ValueInput => ({
  source,
  axes: axesOf(rank).slice(rank - source.rank),
});

function writeMap(code: FunctionWriter, result: Value, inputs: readonly Input[], body: LoopNest["body"]): Tensor {
  return writeLoopNest(code, {
    loops: result.shape,
    inputs,
    dtype: result.dtype,
    resultAxes: axesOf(result.rank),
    body,
  });
}

/** Reads x at coordinates that `locate` computes, one for each of its axes. */
function writeLookUp(
  code: FunctionWriter,
  x: Value,
  indices: readonly Value[],
  result: Value,
  locate: (axis: number, elements: string[], index: (loop: number) => string) => string,
): Tensor {
  const { shape } = x;
  if (shape.includes(0)) return code.empty(result.dtype, withoutOnes(result.shape));
  const source = code.dense(code.tensor(x));
  return writeMap(
    code,
    result,
    indices.map((each) => alignedAtEnd(each, result.rank)),
    (elements, index) => {
      const coordinates = axesOf(x.rank).flatMap((axis) => (shape[axis] === 1 ? [] : [locate(axis, elements, index)]));
      return code.define(`tensor.extract ${source.name}[${coordinates.join(", ")}] : ${typeOf(source)}`);
    },
  );
}

/** The offsets, sizes and steps of a slice of `whole`. */
export function sliceOf(
  code: FunctionWriter,
  whole: readonly Size[],
  starts: readonly Size[],
  sizes: readonly Size[],
): string {
  return [starts, sizes, whole.map(() => 1)]
    .map((list) => code.mixedList(list.filter((_, axis) => whole[axis] !== 1)))
    .join(" ");
}

function writeInsert(
  code: FunctionWriter,
  target: Tensor,
  shape: readonly Size[],
  part: Value,
  starts: readonly Size[],
): Tensor {
  // An axis of size 1 stays where the part may have none of it.
  const whole = shape.map((each, axis) => (each === 1 && part.shape[axis] !== 1 ? 2 : each));
  const [into, source] = [
    code.reshape(
      target,
      shape.filter((_, axis) => whole[axis] !== 1),
    ),
    code.tensor(part),
  ];
  const place = sliceOf(code, whole, starts, part.shape);
  return {
    ...into,
    name: code.define(
      `tensor.insert_slice ${source.name} into ${into.name}${place} : ${typeOf(source)} into ${typeOf(into)}`,
    ),
  };
}

/** An insert with steps. The compiler loses those of `tensor.insert_slice` where it merges two, so each element looks itself up. */
function writeSpread(
  code: FunctionWriter,
  { starts, steps }: OperationOf<"insert">,
  target: Value,
  part: Value,
  result: Value,
): Tensor {
  const source = code.dense(code.tensor(part));
  const [type, zero] = [elementType(part.dtype), code.size(0)];
  const axes = part.shape.map((length, axis) => [starts[axis], steps[axis], length].map((each) => code.size(each)));
  const arith = (operation: string, a: string, b: string): string =>
    code.define(`arith.${operation} ${a}, ${b} : index`);
  return writeMap(code, result, [alignedAtEnd(target, result.rank)], ([element], index) => {
    const places = axes.map(([start, step, length], axis) => {
      const offset = arith("subi", index(axis), start);
      const place = arith("divsi", offset, step);
      const tests = [
        arith("cmpi sge,", offset, zero),
        arith("cmpi eq,", arith("remsi", offset, step), zero),
        arith("cmpi slt,", place, length),
      ];
      return { place, tests };
    });
    const isOfPart = places.flatMap(({ tests }) => tests).reduce((a, b) => writeScalar(code, "and", "i1", [a, b]));
    const coordinates = places.filter((_, axis) => part.shape[axis] !== 1).map(({ place }) => place);
    const name = code.name();
    code.line(`${name} = scf.if ${isOfPart} -> (${type}) {`);
    const found = code.define(`tensor.extract ${source.name}[${coordinates.join(", ")}] : ${typeOf(source)}`);
    code.statement(`scf.yield ${found} : ${type}`);
    code.line("} else {");
    code.statement(`scf.yield ${element} : ${type}`);
    code.statement("}");
    return name;
  });
}

function writeCombiner(code: FunctionWriter, fn: Combiner | undefined, { dtype }: Tensor): void {
  const [given, sofar] = [code.name(), code.name()];
  code.line(`^bb0(${given}: ${elementType(dtype)}, ${sofar}: ${elementType(dtype)}):`);
  code.region(() =>
    code.statement(
      `iree_linalg_ext.yield ${fn ? writeScalar(code, fn, dtype, [sofar, given]) : given} : ${elementType(dtype)}`,
    ),
  );
}

/** The inputs of a loop nest that combines them with `fn`. A largest or least element is right however many count. */
function termsOf(code: FunctionWriter, fn: Combiner, inputs: readonly ValueInput[]): readonly Input[] {
  if (fn === "max" || fn === "min") return inputs;
  const factors = inputs.map(({ source }) => source);
  return writeFactors(code, factors).map((source, index) => ({
    source,
    axes: inputs[index].axes.filter((_, axis) => factors[index].shape[axis] !== 1),
  }));
}

const multiplyAdd =
  (code: FunctionWriter, { dtype }: Value): LoopNest["body"] =>
  ([a, b, sofar]) =>
    writeScalar(code, "add", dtype, [sofar, writeScalar(code, "mul", dtype, [a, b])]);

/** The result's axes of space are the loops from 1, and the window's those from `firstTap`. */
function windowAccess({ strides, dilations }: Window, firstTap: number): Access[] {
  return strides.map(
    (stride, axis) =>
      [
        [axis + 1, stride],
        [firstTap + axis, dilations[axis]],
      ] as const,
  );
}

const WRITERS: { readonly [K in Kind]: Writer<K> } = {
  sizes(code, { elements }, _, result) {
    const values = elements.map((element) => code.sizeAs(result.dtype, code.size(element)));
    return writeLoopNest(code, {
      loops: [values.length],
      inputs: [],
      dtype: result.dtype,
      resultAxes: [0],
      body: (__, index) =>
        values.reduce((sofar, value, at) =>
          writeScalar(code, "select", result.dtype, [
            code.define(`arith.cmpi eq, ${index(0)}, ${code.size(at)} : index`),
            value,
            sofar,
          ]),
        ),
    });
  },

  iota: (code, _, __, result) => writeMap(code, result, [], (___, index) => code.sizeAs(result.dtype, index(0))),

  elementwise: (code, { fn }, operands, result) =>
    writeMap(
      code,
      result,
      operands.map((operand) => alignedAtEnd(operand, result.rank)),
      (elements) => {
        const { dtype } = operands[operands.length - 1];
        if (fn === "bitcast")
          return code.define(`arith.bitcast ${elements[0]} : ${elementType(dtype)} to ${elementType(result.dtype)}`);
        return fn === "cast"
          ? writeCast(code, elements[0], dtype, result.dtype)
          : writeScalar(code, fn, dtype, elements.slice(0, -1));
      },
    ),

  reshape: (code, _, [x]) => code.tensor(x),

  transpose: (code, { permutation }, [x], result) =>
    writeMap(code, result, [{ source: x, axes: inverseOf(permutation) }], ([element]) => element),

  broadcast(code, _, [x], result) {
    const isPlain = x.shape.map((each, axis) => each === 1 || size.same(each, result.shape[axis]));
    if (isPlain.every(Boolean)) return writeMap(code, result, [alignedAtEnd(x, result.rank)], ([element]) => element);
    const lasts = x.shape.map((each) => code.size(size.sub(each, 1)));
    return writeLookUp(code, x, [], result, (axis, __, index) =>
      isPlain[axis] ? index(axis) : code.define(`arith.minsi ${index(axis)}, ${lasts[axis]} : index`),
    );
  },

  slice(code, { starts, steps }, [x], result) {
    const { shape } = x;
    if (shape.includes(0)) return code.empty(x.dtype, withoutOnes(result.shape));
    // The compiler fails on a gather from a view whose neighbours in its last axis are not neighbours in memory.
    const isStrided = result.shape.findLastIndex((each) => each !== 1) < shape.findLastIndex((each) => each !== 1);
    const isView = !isStrided || result.shape.every((each) => each === 1);
    if (isView && steps.every((step, axis) => step === 1 && (shape[axis] !== 1 || result.shape[axis] === 1))) {
      const [source, part] = [code.tensor(x), { dtype: x.dtype, sizes: withoutOnes(result.shape) }];
      const place = sliceOf(code, shape, starts, result.shape);
      const name = code.define(`tensor.extract_slice ${source.name}${place} : ${typeOf(source)} to ${typeOf(part)}`);
      const hasGaps = !size.sameShape(source.sizes.slice(1), part.sizes.slice(1));
      if (part.sizes.length > 1 && (hasGaps || code.views.has(source.name))) code.views.add(name);
      return { ...part, name };
    }
    const [offsets, factors] = [starts, steps].map((list) => list.map((each) => code.size(each)));
    return writeLookUp(code, x, [], result, (axis, _, index) => {
      const scaled =
        steps[axis] === 1 ? index(axis) : code.define(`arith.muli ${index(axis)}, ${factors[axis]} : index`);
      return code.define(`arith.addi ${scaled}, ${offsets[axis]} : index`);
    });
  },

  insert: (code, operation, [target, part], result) =>
    operation.steps.every((step) => step === 1)
      ? writeInsert(code, writeTarget(code, target), target.shape, part, operation.starts)
      : writeSpread(code, operation, target, part, result),

  concat(code, { axis }, parts, { dtype, shape }) {
    let start: Size = 0;
    return parts.reduce(
      (sofar, part) => {
        const starts = shape.map((_, each) => (each === axis ? start : 0));
        start = size.add(start, part.shape[axis]);
        return writeInsert(code, sofar, shape, part, starts);
      },
      code.empty(dtype, withoutOnes(shape)),
    );
  },

  gather: (code, { axes }, [x, ...indices], result) =>
    writeLookUp(code, x, indices, result, (axis, elements, index) => {
      const followed = axes[axis];
      if (followed !== "indexed") return index(followed);
      return code.define(
        `arith.index_cast ${elements[axes.slice(0, axis).filter((each) => each === "indexed").length]} : i64 to index`,
      );
    }),

  scatter(code, { fn }, operands) {
    if (operands[1].shape.includes(0)) return code.tensor(operands[0]);
    const [indices, updates] = operands.slice(1).map((each) => code.reshape(code.tensor(each), each.shape));
    // The compiler would copy a slice with gaps to the stack.
    const target = code.dense(code.reshape(writeTarget(code, operands[0]), operands[0].shape));
    const name = code.name();
    const ins = `ins(${updates.name}, ${indices.name} : ${typeOf(updates)}, ${typeOf(indices)})`;
    code.line(
      `${name} = iree_linalg_ext.scatter dimension_map = [0] unique_indices(false) ${ins} outs(${target.name} : ${typeOf(target)}) {`,
    );
    writeCombiner(code, fn, target);
    code.statement(`} -> ${typeOf(target)}`);
    return { ...target, name };
  },

  reduce: (code, { fn, axes }, [x], { dtype }) =>
    writeLoopNest(code, {
      loops: x.shape,
      inputs: termsOf(code, fn, [alignedAtEnd(x, x.rank)]),
      dtype,
      resultAxes: axesOf(x.rank).filter((axis) => !axes.includes(axis)),
      initial: identityOf(fn, dtype),
      body: (elements) => writeScalar(code, fn, dtype, elements),
    }),

  scan(code, { fn, axis }, [x]) {
    if (x.shape[axis] === 1) return code.tensor(x);
    // The compiler keeps a tile of totals on the stack, which grows 64 times with each other axis.
    const [outer, inner] = [x.shape.slice(0, axis), x.shape.slice(axis + 1)].map((sizes) => size.product(sizes));
    const source = code.reshape(writeFactors(code, [x])[0], withoutOnes([outer, x.shape[axis], inner]));
    const along = outer === 1 ? 0 : 1;
    const start = code.constant(x.dtype, identityOf(fn, x.dtype));
    const outs = [code.empty(x.dtype, source.sizes), code.filled(x.dtype, source.sizes.toSpliced(along, 1), start)];
    const [name, types] = [code.name(), outs.map(typeOf).join(", ")];
    const operands = `ins(${source.name} : ${typeOf(source)}) outs(${outs.map((each) => each.name).join(", ")} : ${types})`;
    code.line(`${name}:2 = iree_linalg_ext.scan dimension(${along}) inclusive(true) ${operands} {`);
    writeCombiner(code, fn, source);
    code.statement(`} -> ${types}`);
    return { ...source, name: `${name}#0` };
  },

  matmul(code, _, [a, b], result) {
    const { rank, dtype } = result;
    const batch = (x: Value): number[] => axesOf(rank - 2).slice(rank - x.rank);
    return writeLoopNest(code, {
      loops: [...result.shape, a.shape[a.rank - 1]],
      inputs: termsOf(code, "add", [
        { source: a, axes: [...batch(a), rank - 2, rank] },
        { source: b, axes: [...batch(b), rank, rank - 1] },
      ]),
      dtype,
      resultAxes: axesOf(rank),
      initial: 0,
      body: multiplyAdd(code, result),
    });
  },

  conv(code, { window, groups }, [x, weights], result) {
    // The loops are the batch, the places, the groups, a group's filters, the window, and a group's channels.
    const { rank, dtype } = result;
    const taps = weights.shape.slice(0, -2);
    const [channels, filters] = [weights.shape[rank - 2], size.div(weights.shape[rank - 1], groups)];
    const loops = [...result.shape.slice(0, -1), groups, filters, ...taps, channels];
    const [group, filter, channel] = [rank - 1, rank, loops.length - 1];
    const tensors = writeFactors(code, [x, weights]);
    const split = (value: Value, tensor: Tensor, last: Size, axes: readonly Access[]): Input => {
      const shape = [...value.shape.slice(0, -1), groups, last];
      return {
        source: code.reshape(tensor, withoutOnes(shape)),
        axes: axes.filter((_, axis) => shape[axis] !== 1),
      };
    };
    const inputs = [
      split(x, tensors[0], channels, [0, ...windowAccess(window, rank + 1), group, channel]),
      split(weights, tensors[1], filters, [...taps.map((_, axis) => rank + 1 + axis), channel, group, filter]),
    ];
    return writeLoopNest(code, {
      loops,
      inputs,
      dtype,
      resultAxes: axesOf(rank + 1),
      initial: 0,
      body: multiplyAdd(code, result),
    });
  },

  pool(code, { fn: given, sizes, window }, [x], { rank, dtype, shape }) {
    const fn = given === "max" ? "max" : "add";
    const taps = sizes.map((_, axis) => rank + axis).filter((_, axis) => sizes[axis] !== 1);
    return writeLoopNest(code, {
      loops: [...shape, ...sizes],
      // The second input is there to give the window's loops their sizes.
      inputs: [
        ...termsOf(code, fn, [{ source: x, axes: [0, ...windowAccess(window, rank), rank - 1] }]),
        { source: code.empty(dtype, withoutOnes(sizes)), axes: taps },
      ],
      dtype,
      resultAxes: axesOf(rank),
      initial: identityOf(fn, dtype),
      body: ([element, , sofar]) => writeScalar(code, fn, dtype, [sofar, element]),
    });
  },

  kernel: writeKernel,
};

export function writeOperation(code: FunctionWriter, { node }: Value): Tensor {
  const write = WRITERS[node.operation.kind as Kind] as Writer<Kind>;
  return write(code, node.operation as OperationOf<Kind>, node.operands, node.results[0]);
}
