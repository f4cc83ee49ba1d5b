import { Handle, Shared } from "@rt/base/internal";

/** An object that a VM register, global or list can refer to. */
export abstract class VmObject extends Shared {
  /** As modules spell it, without the "!": `vm.buffer`, `hal.fence`. */
  abstract get typeName(): string;

  /** The handle that a caller gets for this object. Takes over one reference. */
  toHandle(): Ref {
    return new Ref(this);
  }
}

/** A caller's reference to an object that can be passed to a VM function, or that one returned. */
export class Ref<T extends VmObject = VmObject> extends Handle<T> {
  get typeName(): string {
    return this.target.typeName;
  }
}
