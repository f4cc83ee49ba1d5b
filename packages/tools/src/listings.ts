import { RtError } from "@rt/base";
import { type DeviceInfo, type DeviceOptions, type DriverListing, listDevices, listDrivers } from "@rt/runtime";
import type { FlagValues } from "./flags/spec.ts";
import type { DEVICE_FLAGS } from "./flags/tables.ts";
import { print } from "./terminal.ts";
import { formatBytes, suggestion } from "./text.ts";

/** The devices of all drivers, or only of the one that is named, whose failure is then an error. */
export async function surveyDevices(only: string | undefined, options: DeviceOptions): Promise<DriverListing[]> {
  const listings = await listDevices(options);
  if (!only) return listings;
  const listing = listings.find(({ driver }) => driver === only);
  if (listing?.error) throw listing.error;
  if (listing) return [listing];
  const names = listings.map(({ driver }) => driver);
  throw new RtError("NOT_FOUND", `there is no driver "${only}" among ${names.join(", ")}${suggestion(only, names)}`);
}

/** Architecture, memory and UUID, where the device has them. */
export function deviceDetails({ architecture, memoryBytes, uuid }: DeviceInfo): string[] {
  return [architecture, memoryBytes && formatBytes(memoryBytes), uuid].filter((detail) => typeof detail === "string");
}

const DOUBLE_RULE = `# ${"=".repeat(76)}\n`;
const RULE = `# ===${"-".repeat(70)}===\n`;

/** As IREE's tools write it, with `://` even where no path follows. */
function fullUri({ uri }: DeviceInfo): string {
  return uri.includes("://") ? uri : `${uri}://`;
}

function formatSurvey({ driver, devices, error }: DriverListing): string {
  const blocks = devices.map((device) => {
    const lines = [device.name, ...deviceDetails(device)].map((line) => `#   ${line}\n`);
    return `\n${RULE}# --device=${fullUri(device)}\n${lines.join("")}${RULE}`;
  });
  const title = `${DOUBLE_RULE}# Enumerated devices for driver '${driver}'\n${DOUBLE_RULE}`;
  return `${title}${error ? `# ${error.message.replaceAll("\n", "\n# ")}\n` : blocks.join("")}`;
}

/** Answers --list_drivers, --list_devices or --dump_devices. */
export async function printListing(flags: FlagValues<typeof DEVICE_FLAGS>, options: DeviceOptions): Promise<number> {
  if (flags.dump_devices !== undefined) {
    print((await surveyDevices(flags.dump_devices, options)).map(formatSurvey).join("\n"));
  } else if (flags.list_devices !== undefined) {
    const devices = (await surveyDevices(flags.list_devices, options)).flatMap((survey) => survey.devices);
    print(devices.map((device) => `${fullUri(device)}\n`).join(""));
  } else {
    const lines = listDrivers()
      .toSorted((a, b) => a.name.localeCompare(b.name))
      .map(({ name, summary = "" }) => `${name.padStart(16)}: ${summary}\n`);
    print(
      `${DOUBLE_RULE}# Available HAL drivers\n${DOUBLE_RULE}# --list_devices=DRIVER lists the devices of one.\n\n${lines.join("")}`,
    );
  }
  return 0;
}
