import type { Slot } from "@rt/base/internal";
import type { ChannelRequest } from "@rt/mpi";
import type { VmBuffer } from "@rt/vm/kit";
import type { DeviceOptions, OptionSpecs } from "./options.ts";

/** A device that a driver could open. */
export interface DeviceInfo {
  /** As `openDevice` takes it, such as `cuda://0`. */
  readonly uri: string;
  readonly name: string;
  readonly uuid?: string;
  /** What to compile for, such as `gfx942` or `sm_90`. */
  readonly architecture?: string;
  readonly memoryBytes?: number;
}

export type { ChannelRequest, DeviceOptions };

/** An executable as a module carries it. All of it is borrowed. */
export interface ExecutableSource {
  readonly format: string;
  readonly data: VmBuffer;
  readonly constants: Uint32Array;
}

/** The TypeScript half of an open device. The native half is the `rt_device` of rt/driver.h. */
export interface DriverDevice {
  readonly info: DeviceInfo;
  /** Holds the `rt_device`. @rt/hal frees it once nothing refers to the device. */
  readonly slot: Slot;
  /** What a module's `hal.device.id` patterns are matched against, such as `local-task` or `hip`. */
  readonly id: string;
  /** What its `hal.executable.format` patterns are matched against. */
  readonly executableFormats: readonly string[];
  /** Answers any other `hal.device.query.i64`, or gives undefined for a key that it does not know. */
  query(category: string, key: string): number | bigint | undefined;
  /** Puts an `rt_executable` in `slot`. */
  loadExecutable(source: ExecutableSource, slot: Slot): void;
  /** Puts an `rt_channel` in `slot`. A device without this runs no collectives. */
  createChannel?(request: ChannelRequest, slot: Slot): void;
  /** Puts in `slot` the part of the channel in `parent` that has this rank's `color`, ordered by `key`. */
  splitChannel?(parent: Slot, color: number, key: number, slot: Slot): void;
}

export interface Driver {
  /** The scheme of its URIs, such as `local-task`. */
  readonly name: string;
  /** A few words for listings, such as "NVIDIA GPUs". */
  readonly summary?: string;
  /** Each is also a flag of `rt`. Start their names with the driver's. */
  readonly options?: OptionSpecs;
  /** What to compile a program for: a target of @rt/compiler-bridge, such as `cpu`, or else the compiler's flags. */
  readonly compileTarget?: string | readonly string[];
  /** Throws UNAVAILABLE, with the reason, where the driver cannot work on this machine. */
  listDevices(options?: DeviceOptions): DeviceInfo[];
  /** `path` is what follows `://` in the URI, or "". Options that belong to other drivers are ignored. */
  open(path: string, options: DeviceOptions): DriverDevice;
}
