import { type ChannelRequest, type DriverDevice, type ExecutableSource, RtError, Slot } from "@rt/hal/driver";
import type { GpuAddon } from "./addon.ts";
import { resolveMembership } from "./channel.ts";
import type { GpuInfo } from "./discovery.ts";
import { readExecutable } from "./executable.ts";
import type { GpuOptions } from "./options.ts";
import type { Vendor } from "./vendor.ts";

export class GpuDevice implements DriverDevice {
  readonly info: GpuInfo;
  readonly slot: Slot = Slot.take();
  readonly id: string;
  readonly executableFormats: readonly string[];
  private readonly vendor: Vendor;
  private readonly addon: GpuAddon;
  private readonly options: GpuOptions;

  constructor(vendor: Vendor, addon: GpuAddon, options: GpuOptions, index: number, info: GpuInfo) {
    this.info = info;
    this.id = vendor.name;
    this.executableFormats = vendor.executableFormats;
    this.vendor = vendor;
    this.addon = addon;
    this.options = options;
    addon.openDevice(this.slot.id, options.library, index, options.usesGraphs, options.isBlocking);
  }

  query(category: string, key: string): number | undefined {
    if (category === "hal.device" && key === "concurrency") return 1;
    return this.vendor.query?.(category, key, this.info.architecture);
  }

  loadExecutable({ format, data }: ExecutableSource, slot: Slot): void {
    if (!this.executableFormats.includes(format)) {
      const known = this.executableFormats.join(" or ");
      throw new RtError("INCOMPATIBLE", `${this.info.uri} runs executables of the format ${known}, not ${format}`);
    }
    const { images, kernels } = readExecutable(data.bytes, this.vendor.identifier);
    for (const image of images) this.vendor.checkImage(image, format, this.info.architecture);
    const names = kernels.map(({ name }) => name);
    const rows = kernels.map((k) => [k.image, ...k.block, k.sharedBytes, k.constantCount, k.bindingCount]);
    const numbers = new Uint8Array(Uint32Array.from(rows.flat()).buffer);
    this.addon.loadExecutable(slot.id, this.slot.id, images, names, numbers);
  }

  createChannel(request: ChannelRequest, slot: Slot): void {
    const library = this.options.collectivesLibrary;
    const makeId = (): Uint8Array => this.addon.makeChannelId(this.slot.id, library);
    const { id, rank, count } = resolveMembership(request, makeId);
    this.addon.joinChannel(slot.id, this.slot.id, library, id, rank, count);
  }

  splitChannel(parent: Slot, color: number, key: number, slot: Slot): void {
    this.addon.splitChannel(slot.id, parent.id, color, key);
  }
}
