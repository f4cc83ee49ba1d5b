import { borrow, invalidArgument } from "@rt/base/internal";
import { defineHandle } from "@rt/vm/internal";
import { Ref } from "@rt/vm/kit";
import type { HalBuffer } from "../core/buffer.ts";
import { checkRank, HalBufferView } from "../core/buffer-view.ts";
import { type DType, elementTypeNamed } from "@rt/formats/elements";
import { DeviceBuffer } from "./buffer.ts";

/** A copy of a caller's shape, which nobody else can change. */
export function copyShape(shape: readonly number[]): number[] {
  if (!Array.isArray(shape)) throw invalidArgument("shape", "an array of dimensions", shape);
  checkRank(shape.length);
  return Array.from(shape);
}

/** A buffer with a shape and an element type: what compiled functions take and return. */
export class BufferView extends Ref<HalBufferView> {
  /** Takes over one reference to `view`. Applications use `BufferView.of`. */
  constructor(view: HalBufferView) {
    super(view);
    view.buffer.root.transient = false;
  }

  static of(buffer: DeviceBuffer, shape: readonly number[], dtype: DType): BufferView {
    const dimensions = copyShape(shape);
    const target = borrow<HalBuffer>(buffer, DeviceBuffer, "buffer");
    return new BufferView(new HalBufferView(target, dimensions, elementTypeNamed(dtype)));
  }

  get shape(): number[] {
    return this.target.shape.slice();
  }

  get dtype(): DType {
    return this.target.type.name;
  }

  get byteLength(): number {
    return this.target.byteLength;
  }

  /** A new reference to its memory. */
  buffer(): DeviceBuffer {
    return new DeviceBuffer(this.target.buffer.retain());
  }
}

defineHandle(HalBufferView, BufferView);
