import { FOREIGN_FLAGS } from "../flags/foreign.ts";
import { formatHelp } from "../flags/help.ts";
import { parseFlags } from "../flags/parse.ts";
import { deviceOptions, driverFlags } from "../session/devices.ts";
import { deviceDetails, surveyDevices } from "../listings.ts";
import { print } from "../terminal.ts";
import { formatTable } from "../text.ts";

const USAGE = "rt devices [DRIVER] [flags]\n\nLists what --device can name, and says why a driver has no device.";

export async function main(args: readonly string[]): Promise<number> {
  const flags = { json: { type: "boolean", help: "Prints JSON." }, ...driverFlags() } as const;
  const parsed = parseFlags(args, flags, { foreign: FOREIGN_FLAGS });
  if (parsed.help) {
    print(formatHelp(USAGE, flags));
    return 0;
  }
  const surveys = await surveyDevices(parsed.positionals[0], deviceOptions(parsed));
  if (parsed.values.json) {
    const listings = surveys.map((survey) => ({ ...survey, error: survey.error?.message }));
    print(`${JSON.stringify(listings, undefined, 2)}\n`);
    return 0;
  }
  const devices = surveys.flatMap((survey) => survey.devices);
  print(
    formatTable(
      devices.map((device) => [device.uri, device.name, deviceDetails(device).join(", ")]),
      "lll",
    ),
  );
  for (const { driver, error } of surveys.filter((survey) => survey.devices.length === 0)) {
    print(`\n${driver}: ${error?.message ?? "no device"}\n`);
  }
  return 0;
}
