import { RtError } from "@rt/base";
import { nearestNames, Slot } from "@rt/base/internal";
import type { ExecutableSource } from "../driver-contract.ts";
import * as native from "../native.ts";
import type { HalDevice } from "./device.ts";
import { NativeObject } from "./native-object.ts";

export class HalExecutable extends NativeObject {
  /** By ordinal. */
  readonly names: readonly string[];
  private ordinals: Map<string, number> | undefined;

  constructor(device: HalDevice, source: ExecutableSource) {
    super(Slot.take());
    device.driver.loadExecutable(source, this.slot as Slot);
    this.names = Object.freeze(native.exportNames(this.id));
  }

  override get typeName(): string {
    return "hal.executable";
  }

  ordinalOf(name: string): number {
    this.ordinals ??= new Map(this.names.map((each, ordinal) => [each, ordinal]));
    const ordinal = this.ordinals.get(name);
    if (ordinal !== undefined) return ordinal;
    // For CUDA the compiler respells a kernel's name as PTX needs it, but the program asks for the first spelling.
    const respelled = this.ordinals.get(Buffer.from(name).toString("latin1").replace(/\W/g, "_"));
    if (respelled !== undefined) {
      this.ordinals.set(name, respelled);
      return respelled;
    }
    const nearest = nearestNames(name, this.names).join(", ") || "none like it";
    throw new RtError(
      "NOT_FOUND",
      `the executable has no kernel named "${name}" (of ${this.names.length}: ${nearest})`,
    );
  }
}
