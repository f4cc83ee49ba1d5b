// `@rt/hal/driver`: all that a driver needs, so that it depends on this one package.
import { join } from "node:path";
import { BASE_INCLUDE_FOLDER } from "@rt/base/internal";

export { RtError } from "@rt/base";
export { baseTable, describe, type External, invalidArgument, loadAddon, Slot, toRtError } from "@rt/base/kit";
export { broadcastBytes, createHostChannel, joinJob, launchedRank, splitHostChannel } from "@rt/mpi";
export { Flatbuffer, type Table } from "@rt/vm/kit";
export type {
  ChannelRequest,
  DeviceInfo,
  DeviceOptions,
  Driver,
  DriverDevice,
  ExecutableSource,
} from "./driver-contract.ts";
export { type OptionSpec, type OptionSpecs, type OptionValues, readOptions } from "./options.ts";

/** Where a compiler finds `rt/driver.h` and the headers that it includes. */
export const INCLUDE_FOLDERS: readonly string[] = [join(import.meta.dirname, "../include"), BASE_INCLUDE_FOLDER];
