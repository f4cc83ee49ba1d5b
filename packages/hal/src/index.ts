export { DeviceBuffer } from "./api/buffer.ts";
export { BufferView } from "./api/buffer-view.ts";
export { type Binding, CommandBuffer, type Dispatch } from "./api/command-buffer.ts";
export { type AllocateOptions, Device, type ExecuteOptions, type QueueOptions } from "./api/device.ts";
export { Executable } from "./api/executable.ts";
export { Fence } from "./api/fence.ts";
export { Semaphore } from "./api/semaphore.ts";
export type { DeviceStatistics } from "./core/device.ts";
export type { WaitOptions } from "@rt/base/internal";
export type {
  ChannelRequest,
  DeviceInfo,
  DeviceOptions,
  Driver,
  DriverDevice,
  ExecutableSource,
} from "./driver-contract.ts";
export type { DType } from "@rt/formats/elements";
export { halModule, type HalModuleOptions } from "./module/index.ts";
export type { TensorTrace } from "./module/state.ts";
export type { OptionSpec, OptionSpecs } from "./options.ts";
export { type BufferLifetime, type Profile, type ProfileEvent, startProfile } from "./profile.ts";
