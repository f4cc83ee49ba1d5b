// For rt's own packages and for drivers. Applications use the main entry.
export type { ChannelRequest, DeviceInfo, DeviceOptions, Driver, DriverDevice, ExecutableSource } from "./driver.ts";
