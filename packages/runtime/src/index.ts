export { leakReport, liveObjects, memoryStatistics, RtError, type StatusCode, trackLeaks } from "@rt/base";
export {
  Device,
  type DeviceInfo,
  type DeviceOptions,
  type DeviceStatistics,
  type DType,
  Fence,
  Semaphore,
} from "@rt/hal";
export { type BufferLifetime, type Profile, type ProfileEvent, startProfile } from "@rt/hal";
export type { FunctionInfo } from "@rt/vm";
export type { ArrayOf } from "./arrays.ts";
export { describeFunction, type Dimension, type FunctionDescription, type ValueDescription } from "./description.ts";
export { type DriverListing, listDevices, openDevice } from "./devices.ts";
export { listDrivers, registerDriver } from "./drivers.ts";
export { load, type LoadOptions, type ModelSource } from "./load.ts";
export { type AnyFunctions, type CallOptions, Model } from "./model.ts";
export { type ElementRange, Tensor, tensor, type TensorData, type TensorOptions, zeros } from "./tensor.ts";
export type { Results, Value } from "./values.ts";
