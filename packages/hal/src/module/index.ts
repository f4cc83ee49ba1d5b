import { borrow, checkList } from "@rt/base/internal";
import type { HostModule } from "@rt/vm/kit";
import { Device } from "../api/device.ts";
import type { HalDevice } from "../core/device.ts";
import { bufferViewFunctions } from "./buffer-views.ts";
import { bufferFunctions } from "./buffers.ts";
import { channelFunctions } from "./channels.ts";
import { commandBufferFunctions } from "./command-buffers.ts";
import { deviceFunctions } from "./devices.ts";
import { fenceFunctions } from "./fences.ts";
import { withLegacyForms } from "./legacy.ts";
import { queueFunctions } from "./queues.ts";
import type { HalFunction, HalState, TensorTrace } from "./state.ts";

const VERSION = 7;
export const MAX_DEVICES: number = 1 << 10;

/** The functions of `hal` 0.7. */
export const newestFunctions: readonly HalFunction[] = [
  ...bufferFunctions,
  ...bufferViewFunctions,
  ...channelFunctions,
  ...commandBufferFunctions,
  ...deviceFunctions,
  ...fenceFunctions,
  ...queueFunctions,
];

export interface HalModuleOptions {
  readonly traceTensors?: TensorTrace;
}

/** `devices` is asked when a context is made, which then holds the devices itself. */
export function halModuleOver(devices: () => readonly HalDevice[], options: HalModuleOptions): HostModule {
  const module: HostModule<HalState> = {
    name: "hal",
    version: VERSION,
    functions: withLegacyForms(newestFunctions),
    createState: () => ({ devices: devices().map((device) => device.retain()), trace: options.traceTensors }),
    destroyState: (state) => state.devices.forEach((device) => device.release()),
  };
  return module as HostModule;
}

/** The `hal` module, which compiled programs import to run on `devices`. */
export function halModule(devices: readonly Device[], options: HalModuleOptions = {}): HostModule {
  checkList("devices", devices, MAX_DEVICES);
  const chosen = [...devices];
  return halModuleOver(() => chosen.map((device) => borrow<HalDevice>(device, Device, "a device")), options);
}
