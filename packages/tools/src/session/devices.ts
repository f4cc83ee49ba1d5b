import type { Device, DeviceOptions } from "@rt/hal";
import { COMMON_OPTIONS } from "@rt/hal/internal";
import { listDrivers } from "@rt/runtime";
import type { FlagSpecs, FlagValue } from "../flags/spec.ts";

let found: FlagSpecs | undefined;

/** The options of every installed driver. Those that are given go to `openDevice` under the same names. */
export function driverFlags(): FlagSpecs {
  return (found ??= Object.assign({}, COMMON_OPTIONS, ...listDrivers().map(({ options }) => options)) as FlagSpecs);
}

interface GivenFlags {
  readonly values: Readonly<Record<string, FlagValue | undefined>>;
  readonly given: ReadonlySet<string>;
}

/** The drivers' own defaults differ from IREE's, so only flags that were given become options. */
export function deviceOptions({ values, given }: GivenFlags): DeviceOptions {
  const entries = [...given]
    .filter((name) => found && Object.hasOwn(found, name))
    .map((name) => [name, values[name]] as const);
  return Object.fromEntries(
    entries.map(([name, value]) => [name, typeof value === "object" ? value.join("\n") : value]),
  );
}

/** What --print_statistics shows for a device. Its bytes are in the columns of IREE's tools. */
export function formatStatistics(device: Device): string {
  const { peakBytes, allocatedBytes, freedBytes, liveBytes, allocations, frees, pooledBytes } = device.statistics();
  const amounts = Object.entries({ peak: peakBytes, allocated: allocatedBytes, freed: freedBytes, live: liveBytes });
  return (
    `Device: ${device.info.uri.replace(/:\/\/$/, "")}\n` +
    `DEVICE_LOCAL: ${amounts.map(([name, bytes]) => `${String(bytes).padStart(12)}B ${name}`).join(" / ")}\n` +
    `     buffers: ${allocations} allocated / ${frees} freed; ${pooledBytes}B kept for reuse\n\n`
  );
}
