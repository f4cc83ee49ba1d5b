import { RtError } from "@rt/base";
import { checkSize } from "@rt/base/internal";
import { VmObject } from "@rt/vm/kit";
import { byteLengthOf, type ElementType, formatTensorType } from "@rt/formats/elements";
import type { HalBuffer } from "./buffer.ts";

export const DENSE_ROW_MAJOR = 1;
export const MAX_DIMENSIONS = 128;

export function checkRank(rank: number): void {
  if (rank <= MAX_DIMENSIONS) return;
  throw new RtError("OUT_OF_RANGE", `a shape has at most ${MAX_DIMENSIONS} dimensions, but this has ${rank}`);
}

export function checkShape(shape: readonly unknown[]): asserts shape is readonly number[] {
  checkRank(shape.length);
  for (let axis = 0; axis < shape.length; axis++) checkSize("a dimension", shape[axis]);
}

/** A buffer with a shape and an element type. */
export class HalBufferView extends VmObject {
  readonly buffer: HalBuffer;
  readonly shape: readonly number[];
  readonly type: ElementType;
  readonly encoding: number;
  /** What the elements take up. The buffer may be longer. */
  readonly byteLength: number;

  /** Makes its own reference to `buffer`, and keeps `shape` itself. */
  constructor(buffer: HalBuffer, shape: readonly number[], type: ElementType, encoding: number = DENSE_ROW_MAJOR) {
    super();
    checkShape(shape);
    const needed = byteLengthOf(shape, type);
    // Packed booleans have the element type of the others, in an eighth of the room.
    if (needed > buffer.byteLength * (type.kind === "boolean" ? 8 : 1) && encoding === DENSE_ROW_MAJOR) {
      const message = `${formatTensorType(shape, type)} needs ${needed} bytes, but its buffer has ${buffer.byteLength}`;
      throw new RtError("INVALID_ARGUMENT", message);
    }
    this.buffer = buffer.retain();
    this.shape = shape;
    this.type = type;
    this.encoding = encoding;
    this.byteLength = Math.min(needed, buffer.byteLength);
  }

  override get typeName(): string {
    return "hal.buffer_view";
  }

  protected override destroy(): void {
    this.buffer.release();
  }
}
