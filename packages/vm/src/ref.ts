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

/** Makes `toHandle` of a type give a `handle`. The handle's file calls this, so that the type's need not import it. */
export function defineHandle<T extends VmObject>(type: { prototype: T }, handle: new (target: T) => Ref<T>): void {
  type.prototype.toHandle = function (this: T) {
    return new handle(this);
  };
}

/** A caller's reference to an object that can be passed to a VM function, or that one returned. */
export class Ref<T extends VmObject = VmObject> extends Handle<T> {
  get typeName(): string {
    return this.target.typeName;
  }
}
