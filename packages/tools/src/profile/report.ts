import { startProfile } from "@rt/hal";
import { saveFile } from "../files.ts";
import type { Session } from "../session/session.ts";
import { note, printError } from "../terminal.ts";
import { plural } from "../text.ts";
import { isOnnx, nameCommands } from "./names.ts";
import type { Grouping } from "./rows.ts";
import { formatPeak, formatProfile } from "./table.ts";
import { formatTimeline } from "./timeline.ts";

/** Does `work` under the profiler, and reports as the flags say, after a failure too. */
export async function withProfile<Result>(
  session: Session,
  flags: Session["flags"],
  work: () => Promise<Result>,
): Promise<Result> {
  const { source } = session;
  const infos = source ? await nameCommands(session.main, source, session.inputShapes) : new Map();
  const usual = source && infos.size > 0 ? (isOnnx(source.path) ? "operator" : "node") : "kernel";
  const grouping = (flags.profile_by ?? usual) as Grouping;
  if (infos.size === 0 && grouping !== "kernel")
    note("the rows are kernels: the model's own names need its source as --module");
  const profile = startProfile();
  try {
    return await work();
  } finally {
    const events = profile.stop();
    printError(formatProfile(events, infos.size > 0 ? grouping : "kernel", infos, flags.profile_rows || Infinity));
    printError(formatPeak(profile.buffers, events, infos));
    if (flags.profile) {
      saveFile(flags.profile, [
        formatTimeline(
          events,
          session.devices.map(({ info }) => info.uri),
          profile.buffers,
          infos,
        ),
      ]);
      printError(`Wrote ${plural(events.length, "event")} to ${flags.profile}; open it at ui.perfetto.dev.\n`);
    }
  }
}
