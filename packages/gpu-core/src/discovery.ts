import { describe, type DeviceInfo, RtError } from "@rt/hal/driver";
import type { GpuAddon, LibraryRequest } from "./addon.ts";

export type GpuInfo = Required<DeviceInfo>;

function formatUuid(bytes: Buffer): string {
  return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "GPU-$1-$2-$3-$4-");
}

export function listGpus(addon: GpuAddon, scheme: string, library: LibraryRequest): GpuInfo[] {
  return addon.listDevices(library).map(([name, uuid, architecture, memoryBytes], index) => {
    return { uri: `${scheme}://${index}`, name, uuid: formatUuid(uuid), architecture, memoryBytes };
  });
}

const digitsOf = (uuid: string): string => uuid.slice("GPU-".length).replaceAll("-", "").toLowerCase();

/** AMD's UUIDs are 16 characters, which its tools print as they are. */
function isNamedBy(uuid: string, path: string): boolean {
  return [digitsOf(uuid), Buffer.from(digitsOf(uuid), "hex").toString("latin1")].includes(digitsOf(path));
}

/** The index of the device that `path`, an index or a UUID, names. */
export function findGpu(devices: readonly GpuInfo[], scheme: string, path: string): number {
  const isUuid = /^GPU-[\da-f-]+$/i.test(path);
  if (!isUuid && !/^\d+$/.test(path)) {
    const advice = path.includes(",") ? "; to use several devices, give a URI for each" : "";
    const expected = `expected an index or a UUID that starts with "GPU-" after ${scheme}://`;
    throw new RtError("INVALID_ARGUMENT", `${expected}, but got ${describe(path)}${advice}`);
  }
  const index = isUuid ? devices.findIndex(({ uuid }) => isNamedBy(uuid, path)) : Number(path);
  if (index in devices) return index;
  const known = devices.map(({ uri, uuid }) => (isUuid ? `${uri} (${uuid})` : uri)).join(", ");
  throw new RtError("NOT_FOUND", `there is no device ${scheme}://${path}; this machine has ${known}`);
}
