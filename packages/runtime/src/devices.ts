import { createRequire } from "node:module";
import { RtError } from "@rt/base";
import { invalidArgument, nearestNames, toRtError } from "@rt/base/internal";
import { localSync, localTask } from "@rt/driver-cpu";
import { Device, type DeviceInfo, type DeviceOptions, type Driver } from "@rt/hal";
import { HalDevice } from "@rt/hal/internal";

export const DEFAULT_DEVICE = "local-task";

/** GPU drivers are packages that an application installs only where it wants them. */
function optionalDriver(name: string): Driver {
  const specifier = `@rt/driver-${name}`;
  const require = createRequire(import.meta.filename);
  try {
    require.resolve(specifier);
  } catch (cause) {
    throw new RtError("UNAVAILABLE", `${name} devices need the package ${specifier}; install it`, { cause });
  }
  return (require(specifier) as Record<string, Driver>)[name];
}

const drivers = new Map<string, () => Driver>([
  ["local-sync", () => localSync],
  ["local-task", () => localTask],
  ["cuda", () => optionalDriver("cuda")],
  ["hip", () => optionalDriver("hip")],
]);

function driverNamed(name: string): Driver {
  const find = drivers.get(name);
  if (find) return find();
  const [nearest] = nearestNames(name, drivers.keys());
  const hint = nearest ? ` (did you mean "${nearest}"?)` : "";
  throw new RtError(
    "NOT_FOUND",
    `no driver is named "${name}"${hint}; the drivers are ${[...drivers.keys()].join(", ")}`,
  );
}

function parseUri(uri: string): [driver: Driver, path: string, options: DeviceOptions] {
  if (typeof uri !== "string") throw invalidArgument("the device", 'a URI such as "local-task" or "cuda://0"', uri);
  const [, name, path = "", query] = /^([^:?]*)(?::\/{0,2}([^?]*))?(?:\?(.*))?$/s.exec(uri) as RegExpExecArray;
  return [driverNamed(name), path, query ? Object.fromEntries(new URLSearchParams(query)) : {}];
}

/** A device for one model, with a queue of its own. On the CPU its memory comes from the pool that all such share. */
export function openOwnDevice(uri: string): HalDevice {
  const [driver, path, options] = parseUri(uri);
  return HalDevice.open(driver, path, options, driver === localTask || driver === localSync);
}

/** Opens `local-task` (the default), `local-sync`, `cuda://N` or `hip://N`. Options are named as the flags of `rt run` are. */
export async function openDevice(uri: string = DEFAULT_DEVICE, options?: DeviceOptions): Promise<Device> {
  const [driver, path, inUri] = parseUri(uri);
  return Device.open(driver, path, { ...inUri, ...options });
}

export interface DriverListing {
  readonly driver: string;
  readonly devices: readonly DeviceInfo[];
  /** Why the driver cannot work here. */
  readonly error?: RtError;
}

/** Every driver, with the devices that it finds or the reason why it finds none. */
export async function listDevices(options: DeviceOptions = {}): Promise<DriverListing[]> {
  return [...drivers].map(([driver, find]) => {
    try {
      return { driver, devices: find().listDevices(options) };
    } catch (error) {
      return { driver, devices: [], error: toRtError(error) };
    }
  });
}
