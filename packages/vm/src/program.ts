import { Shared } from "@rt/base/internal";
import { VmBuffer } from "./buffer.ts";
import { CallGraph } from "./call-graph.ts";
import { type Definition, readDefinition } from "./format/definition.ts";
import { type Image, MAX_EAGER_VIEW } from "./format/image.ts";
import { verify } from "./verify.ts";

/** A verified module: what a `Module` and the contexts that use it share. */
export class Program extends Shared {
  readonly definition: Definition;
  readonly callGraph: CallGraph;
  readonly image: Image;
  private readonly constants = new Map<number, VmBuffer>();

  /** Makes its own reference to the image's owner. */
  constructor(image: Image) {
    super();
    this.image = image;
    this.definition = readDefinition(image);
    this.callGraph = new CallGraph(verify(this.definition));
    image.owner.checkIntact();
    image.owner.retain();
  }

  /** Borrowed. */
  rodata(ordinal: number): VmBuffer {
    let buffer = this.constants.get(ordinal);
    if (!buffer) {
      const { offset, length } = this.definition.rodata[ordinal];
      const bytes = length <= MAX_EAGER_VIEW ? this.image.window(offset, length, "a constant") : undefined;
      buffer = new VmBuffer(bytes, false, { owner: this.image.owner, offset, length });
      this.constants.set(ordinal, buffer);
    }
    return buffer;
  }

  protected override destroy(): void {
    for (const buffer of this.constants.values()) buffer.release();
    this.image.owner.release();
  }
}
