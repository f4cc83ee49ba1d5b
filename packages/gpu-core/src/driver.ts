import type { Driver } from "@rt/hal/driver";
import { type GpuAddon, loadGpuAddon } from "./addon.ts";
import { GpuDevice } from "./device.ts";
import { findGpu, listGpus } from "./discovery.ts";
import { optionsOf, readGpuOptions } from "./options.ts";
import type { Vendor } from "./vendor.ts";

/** Loads nothing until the driver is used. */
export function gpuDriver(vendor: Vendor): Driver {
  let loaded: GpuAddon | undefined;
  const addon = (): GpuAddon => (loaded ??= loadGpuAddon(vendor));
  return {
    name: vendor.name,
    summary: vendor.summary,
    options: optionsOf(vendor),
    compileTarget: vendor.name,
    listDevices: (given) => listGpus(addon(), vendor.name, readGpuOptions(vendor, given ?? {}).library),
    open(path, given) {
      const options = readGpuOptions(vendor, given ?? {});
      const devices = listGpus(addon(), vendor.name, options.library);
      const index = findGpu(devices, vendor.name, path || String(options.defaultIndex(devices.length)));
      return new GpuDevice(vendor, addon(), options, index, devices[index]);
    },
  };
}
