// Branches and loops pass only tensors. A form says which tensors stand for a value, on every path through them.
import * as ops from "@rt/graph/internal";
import { type DType, type Graph, size, type Size, Value } from "@rt/graph/internal";
import { type NarrowType, unsupported } from "../file/element-types.ts";
import {
  isSequence,
  List,
  Narrow,
  type OnnxValue,
  Optional,
  type Sequence,
  Stack,
  type Variant,
  Variants,
} from "./kinds.ts";
import { commonShape, itemShapeOf, type LooseShape, stackOf } from "./sequences.ts";

export interface TensorForm {
  readonly dtype: DType;
  readonly shape: LooseShape;
}

export type Form =
  /** With several options, it is that of `Variants`. */
  | { readonly kind: "tensor"; readonly options: readonly TensorForm[]; readonly narrow?: NarrowType }
  /** With no `item`, it is always empty. */
  | { readonly kind: "sequence"; readonly dtype: DType; readonly item?: LooseShape }
  | { readonly kind: "optional"; readonly inner?: Form };

/** Leaves out the sizes that become known only after `epoch`. */
export function knownBefore(shape: LooseShape, epoch: number): LooseShape {
  return shape.map((each) => (each !== undefined && size.epochOf(each) < epoch ? each : undefined));
}

const optionsOf = (value: Value | Narrow | Variants): readonly Variant[] =>
  value instanceof Variants ? value.options : [{ holds: 1, value: value instanceof Narrow ? value.value : value }];

export function formOf(value: OnnxValue, epoch: number): Form {
  if (value instanceof Optional) return { kind: "optional", inner: value.value && formOf(value.value, epoch) };
  if (isSequence(value)) {
    const item = itemShapeOf(value);
    return { kind: "sequence", dtype: value.dtype, item: item && knownBefore(item, epoch) };
  }
  const options = optionsOf(value).map(({ value: { dtype, shape } }) => ({ dtype, shape: knownBefore(shape, epoch) }));
  return { kind: "tensor", options, narrow: value instanceof Narrow ? value.type : undefined };
}

/** A vector of i64 may be a shape, whose length is a rank. */
function isOtherVariant(a: TensorForm, b: TensorForm, keepsShapesApart: boolean): boolean {
  if (a.shape.length !== b.shape.length) return true;
  const isShape = ({ dtype, shape }: TensorForm): boolean =>
    dtype === "i64" && shape.length === 1 && typeof shape[0] === "number";
  return keepsShapesApart && isShape(a) && isShape(b) && a.shape[0] !== b.shape[0];
}

/** The form that holds the values of two. */
export function joinForms(a: Form, b: Form, keepsShapesApart: boolean): Form {
  if (a.kind === "optional" || b.kind === "optional") {
    const [first, second] = [a, b].map((form) => (form.kind === "optional" ? form.inner : form));
    return {
      kind: "optional",
      inner: first && second ? joinForms(first, second, keepsShapesApart) : (first ?? second),
    };
  }
  if (a.kind === "sequence" && b.kind === "sequence" && a.dtype === b.dtype) {
    return { ...a, item: a.item && b.item ? commonShape(a.item, b.item) : (a.item ?? b.item) };
  }
  if (
    a.kind !== "tensor" ||
    b.kind !== "tensor" ||
    a.options[0].dtype !== b.options[0].dtype ||
    a.narrow?.name !== b.narrow?.name
  ) {
    throw ops.invalid("a value has one type on one path through it, and another on another");
  }
  const options: TensorForm[] = [];
  for (const option of [...a.options, ...b.options]) {
    const index = options.findIndex((other) => !isOtherVariant(other, option, keepsShapesApart));
    if (index < 0) options.push(option);
    else options[index] = { ...option, shape: commonShape(options[index].shape, option.shape) };
  }
  if (a.narrow && options.length > 1) throw unsupported(`a tensor of ${a.narrow.name} whose rank a call decides`);
  return { ...a, options };
}

/** Equal for two forms, of which one holds the other, only where they are the same. */
export function outlineOf(form: unknown): string {
  return JSON.stringify(form, (key, value: unknown) =>
    key === "shape" || key === "item" ? (value as LooseShape | undefined)?.map((each) => each === undefined) : value,
  );
}

/** With no value, it gives tensors that only take up the places. */
export function flatten(graph: Graph, value: OnnxValue | undefined, form: Form): Value[] {
  const flag = (holds: Size): Value => ops.scalar(graph, "i1", holds);
  if (form.kind === "optional") {
    const { isPresent, value: inner } = value instanceof Optional ? value : new Optional(value ? 1 : 0, value);
    return form.inner ? [flag(isPresent), ...flatten(graph, inner, form.inner)] : [];
  }
  if (form.kind === "sequence") {
    if (!form.item) return [];
    const { padded, shapes } = stackOf(graph, (value as Sequence | undefined) ?? new List(form.dtype, []), form.item);
    return [padded, shapes];
  }
  const given = value ? optionsOf(value as Value) : [];
  return form.options.flatMap((option) => {
    const fitting = given.filter(
      (each) => form.options.find((other) => !isOtherVariant(other, each.value, true)) === option,
    );
    const holds = size.sum(fitting.map((each) => each.holds));
    const tensor =
      fitting.length > 0
        ? chosenOf(fitting)
        : ops.full(
            graph,
            option.dtype,
            option.shape.map((each) => each ?? 0),
            0,
          );
    return form.options.length > 1 ? [flag(holds), tensor] : [tensor];
  });
}

/** Of options that have one rank. */
export function chosenOf([{ holds, value }, ...others]: readonly Variant[]): Value {
  return others.length === 0
    ? value
    : ops.branch(
        value.graph,
        holds,
        () => [value],
        () => [chosenOf(others)],
      )[0];
}

/** Takes its tensors from the front of the list. */
export function unflatten(form: Form, tensors: Value[]): OnnxValue {
  const next = (): Value => tensors.shift() as Value;
  const flag = (): Size => ops.sizeOf(next(), "the kind of a value");
  if (form.kind === "optional")
    return form.inner ? new Optional(flag(), unflatten(form.inner, tensors)) : new Optional(0, undefined);
  if (form.kind === "sequence") return form.item ? new Stack(next(), next(), form.item) : new List(form.dtype, []);
  if (form.options.length > 1) return new Variants(form.options.map(() => ({ holds: flag(), value: next() })));
  return form.narrow ? new Narrow(next(), form.narrow) : next();
}
