import { RtError } from "@rt/base";
import { invalidArgument, Slot } from "@rt/base/internal";
import type { ChannelRequest } from "../driver-contract.ts";
import * as native from "../native.ts";
import type { HalDevice } from "./device.ts";
import { NativeObject } from "./native-object.ts";

const NO_COLOR = -1;

/** A group of ranks that run collectives together. */
export class HalChannel extends NativeObject {
  readonly device: HalDevice;
  readonly rank: number;
  readonly count: number;

  private constructor(device: HalDevice, slot: Slot) {
    super(slot);
    [this.rank, this.count] = native.describeChannel(slot.id);
    this.device = device.retain();
  }

  static create(device: HalDevice, request: ChannelRequest): HalChannel {
    if (!device.driver.createChannel) throw noCollectives(device);
    const slot = Slot.take();
    device.driver.createChannel(request, slot);
    return new HalChannel(device, slot);
  }

  override get typeName(): string {
    return "hal.channel";
  }

  /** Every rank must call it. One whose `color` is -1 joins no part. */
  split(color: number, key: number): HalChannel | null {
    if (!this.device.driver.splitChannel) throw noCollectives(this.device);
    if (color < NO_COLOR) throw invalidArgument("a split's color", "a number from 0, or -1 for none", color);
    const slot = Slot.take();
    this.device.driver.splitChannel(this.slot as Slot, color, key, slot);
    if (color !== NO_COLOR) return new HalChannel(this.device, slot);
    slot.free();
    return null;
  }

  protected override destroy(): void {
    super.destroy();
    this.device.release();
  }
}

function noCollectives(device: HalDevice): RtError {
  return new RtError("UNIMPLEMENTED", `the device ${device.driver.info.uri} does not run collectives`);
}
