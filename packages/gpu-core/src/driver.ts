import type { Driver } from "@rt/hal/internal";
import { type GpuAddon, loadGpuAddon } from "./addon.ts";
import { GpuDevice } from "./device.ts";
import { findGpu, listGpus } from "./discovery.ts";
import { readOptions } from "./options.ts";
import type { Vendor } from "./vendor.ts";

/** Loads nothing until the driver is used. */
export function gpuDriver(vendor: Vendor): Driver {
  let loaded: GpuAddon | undefined;
  const addon = (): GpuAddon => (loaded ??= loadGpuAddon(vendor));
  return {
    name: vendor.name,
    listDevices: (given) => listGpus(addon(), vendor.name, readOptions(vendor, given ?? {}).library),
    open(path, given) {
      const options = readOptions(vendor, given ?? {});
      const devices = listGpus(addon(), vendor.name, options.library);
      const index = findGpu(devices, vendor.name, path || String(options.defaultIndex(devices.length)));
      return new GpuDevice(vendor, addon(), options, index, devices[index]);
    },
  };
}
