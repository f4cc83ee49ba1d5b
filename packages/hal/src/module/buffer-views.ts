import type { I64 } from "@rt/vm/kit";
import { BufferView } from "../api/buffer-view.ts";
import { HalBufferView } from "../core/buffer-view.ts";
import { elementTypeFits, elementTypeOfCode } from "@rt/formats/elements";
import {
  asBuffer,
  asBufferView,
  asBytes,
  asLength,
  asSize,
  type RefArgument as R,
  wrongArgument,
} from "./arguments.ts";
import { define, type HalFunction } from "./state.ts";

const OPAQUE_ENCODING = 0;

function sameShape(actual: readonly number[], expected: readonly I64[]): boolean {
  if (actual.length !== expected.length) return false;
  for (let axis = 0; axis < actual.length; axis++) if (actual[axis] !== expected[axis]) return false;
  return true;
}

/** Which part of a view is not as the program needs it. */
function mismatchOf(view: HalBufferView, code: number, encoding: number, shape: readonly I64[]): string | undefined {
  if (view.type.code !== code && !elementTypeFits(view.type, elementTypeOfCode(code))) return "element type";
  if (!sameShape(view.shape, shape)) return view.shape.length === shape.length ? "shape" : "shape rank";
  if (view.encoding !== encoding && view.encoding !== OPAQUE_ENCODING)
    return `encoding (${view.encoding}, not ${encoding})`;
  return undefined;
}

/** A program takes a dynamic size from the argument itself, so with another rank the sizes that it asks for mislead. */
function expectedShape(actual: readonly number[], expected: readonly I64[]): (I64 | "?")[] {
  return expected.map((size, axis) => (actual.length !== expected.length && size === (actual[axis] ?? 0) ? "?" : size));
}

function asArgumentView(ref: R, label: R = null): HalBufferView {
  if (ref instanceof HalBufferView) return ref;
  throw wrongArgument(ref, label, ": expected a !hal.buffer_view");
}

export const bufferViewFunctions: readonly HalFunction[] = [
  define(
    "buffer_view.create",
    "rIIiiCID_r",
    (_s, _f, ref: R, offset: I64, length: I64, code: number, encoding: number, shape: I64[]) => {
      const buffer = asBuffer(ref).subspan(asSize(offset), asLength(length));
      try {
        return new HalBufferView(buffer, shape.slice() as number[], elementTypeOfCode(code), encoding);
      } finally {
        buffer.release();
      }
    },
  ),
  define(
    "buffer_view.assert",
    "rriiCID_v",
    (_s, _f, ref: R, message: R, code: number, encoding: number, shape: I64[]) => {
      const view = asArgumentView(ref, message);
      const mismatch = mismatchOf(view, code, encoding, shape);
      if (!mismatch) return;
      const expected = [...expectedShape(view.shape, shape), elementTypeOfCode(code).name].join("x");
      throw wrongArgument(view, message, ` ${mismatch} mismatch: expected ${expected}`);
    },
  ),
  define("buffer_view.buffer", "r_r", (_s, _f, view: R) => asArgumentView(view).buffer.retain()),
  define("buffer_view.element_type", "r_i", (_s, _f, view: R) => asBufferView(view).type.code),
  define("buffer_view.encoding_type", "r_i", (_s, _f, view: R) => asBufferView(view).encoding),
  define("buffer_view.rank", "r_i", (_s, _f, view: R) => asBufferView(view).shape.length),
  // Programs read a dimension before they assert the rank, and that assertion has the better message.
  define("buffer_view.dim", "ri_I", (_s, _f, view: R, axis: number) => asArgumentView(view).shape[axis] ?? 0),
  define("buffer_view.trace", "rCrD_v", ({ trace }, _f, key: R, refs: R[]) => {
    if (!trace) return;
    const views = refs.map(asBufferView).map((view) => new BufferView(view.retain()));
    try {
      trace(asBytes(key).text, views);
    } finally {
      for (const view of views) view.dispose();
    }
  }),
];
