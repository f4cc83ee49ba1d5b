import { writeWhole } from "@rt/base/internal";
import { saveCodeCache } from "../code-cache.ts";
import { formatHelp } from "../flags/help.ts";
import { FOREIGN_FLAGS } from "../flags/foreign.ts";
import { parseFlags } from "../flags/parse.ts";
import type { FlagSpecs } from "../flags/spec.ts";
import { INPUT_FLAGS, RESULT_FLAGS } from "../flags/tables.ts";
import { processResults } from "../run/results.ts";
import { driverFlags } from "../session/devices.ts";
import { findEntry } from "../session/functions.ts";
import { SESSION_FLAGS, wantsListing, withSession } from "../session/session.ts";
import { readResults } from "../session/transfer.ts";
import { print } from "../terminal.ts";

const USAGE = `rt run --module=MODEL.vmfb [--function=NAME] [--input=VALUE]...

Calls a function of a module, and prints, writes or checks its results. It stands in for iree-run-module.`;

const FLAGS = {
  function: { type: "string", help: "The function to call. Where the module exports only one, that is the default." },
  "find-nan": {
    type: "boolean",
    help: "Stops at the first step that makes a NaN or an infinity, and shows its inputs. It needs the model's source.",
  },
  ...INPUT_FLAGS,
  ...RESULT_FLAGS,
  ...SESSION_FLAGS,
} as const satisfies FlagSpecs;

export async function main(args: readonly string[]): Promise<number> {
  const parsed = parseFlags(args, FLAGS, { foreign: FOREIGN_FLAGS, moreFlags: driverFlags });
  if (parsed.help) {
    print(formatHelp(USAGE, { ...FLAGS, ...driverFlags() }, FOREIGN_FLAGS));
    return 0;
  }
  const flags = parsed.values;
  const exitCode = await withSession(parsed, async (session) => {
    const entry = findEntry(session.main, flags.function);
    if (flags["find-nan"]) return (await import("../inspect/commands.ts")).reportNan(session, entry, flags.input);
    const model = await session.load();
    const inputs = session.makeInputs(entry, flags.input);
    print(`EXEC @${entry.name}\n`);
    const returned = await session.profile(() => session.invoke(entry, () => model.callSync(entry.name, inputs)));
    return processResults(readResults(session.own(returned), entry.results), entry.results, flags);
  });
  if (exitCode === 0 && !wantsListing(parsed)) saveCodeCache(writeWhole);
  return exitCode;
}
