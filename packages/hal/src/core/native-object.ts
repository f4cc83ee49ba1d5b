import { RtError } from "@rt/base";
import type { Slot } from "@rt/base/internal";
import { VmObject } from "@rt/vm/kit";

/** An object whose native half lies in a slot. */
export abstract class NativeObject extends VmObject {
  protected slot: Slot | undefined;

  constructor(slot: Slot | undefined) {
    super();
    this.slot = slot;
  }

  /** The number by which native functions find it. */
  get id(): number {
    if (!this.slot) throw new RtError("FAILED_PRECONDITION", `a !${this.typeName} was used after its release`);
    return this.slot.id;
  }

  protected override destroy(): void {
    this.slot?.free();
    this.slot = undefined;
  }
}
