import type { RtError } from "@rt/base";
import { invalidArgument, nearestNames, toRtError } from "@rt/base/internal";
import { localSync, localTask } from "@rt/driver-cpu";
import { Device, type DeviceInfo, type DeviceOptions, type Driver } from "@rt/hal";
import { COMMON_OPTIONS, HalDevice } from "@rt/hal/internal";
import { driverLoaders, driverNamed, listDrivers } from "./drivers.ts";

export const DEFAULT_DEVICE = "local-task";

/** Options of other drivers are fine, so that one set can serve several devices. A driver that declares none may take any. */
function warnOfUnknown(driver: Driver, options: DeviceOptions): void {
  const own = { ...COMMON_OPTIONS, ...driver.options };
  const others = Object.keys(options).filter((name) => !Object.hasOwn(own, name));
  if (others.length === 0 || !driver.options) return;
  const known = new Set([own, ...listDrivers().map((each) => each.options ?? {})].flatMap(Object.keys));
  for (const name of others.filter((each) => !known.has(each))) {
    const [nearest] = nearestNames(name, known);
    process.emitWarning(
      `no driver has the option "${name}"${nearest ? `; did you mean "${nearest}"?` : ""}`,
      "RtWarning",
    );
  }
}

function parseUri(uri: string, given?: DeviceOptions): [driver: Driver, path: string, options: DeviceOptions] {
  if (typeof uri !== "string") throw invalidArgument("the device", 'a URI such as "local-task" or "cuda://0"', uri);
  const [, name, path = "", query] = /^([^:?]*)(?::\/{0,2}([^?]*))?(?:\?(.*))?$/s.exec(uri) as RegExpExecArray;
  const driver = driverNamed(name);
  const options = { ...(query && Object.fromEntries(new URLSearchParams(query))), ...given };
  warnOfUnknown(driver, options);
  return [driver, path, options];
}

/** A device for one model, with a queue of its own. On the CPU its memory comes from the pool that all such share. */
export function openOwnDevice(uri: string): HalDevice {
  const [driver, path, options] = parseUri(uri);
  return HalDevice.open(driver, path, options, driver === localTask || driver === localSync);
}

/** Opens `local-task` (the default), `local-sync`, `cuda://N`, `hip://N` or another driver's URI. Options are named as the flags of `rt run` are. */
export async function openDevice(uri: string = DEFAULT_DEVICE, options?: DeviceOptions): Promise<Device> {
  return Device.open(...parseUri(uri, options));
}

export interface DriverListing {
  readonly driver: string;
  readonly devices: readonly DeviceInfo[];
  /** Why the driver cannot work here. */
  readonly error?: RtError;
}

/** Every driver, with the devices that it finds or the reason why it finds none. */
export async function listDevices(options: DeviceOptions = {}): Promise<DriverListing[]> {
  return [...driverLoaders()].map(([driver, find]) => {
    try {
      return { driver, devices: find().listDevices(options) };
    } catch (error) {
      return { driver, devices: [], error: toRtError(error) };
    }
  });
}
