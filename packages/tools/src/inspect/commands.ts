// What `rt run --find-nan` and `rt compare` do with a session.
import { RtError } from "@rt/base";
import type { Entry } from "../session/functions.ts";
import type { Session } from "../session/session.ts";
import { print } from "../terminal.ts";
import { findNan } from "./find-nan.ts";
import type { Inputs, TracedRunOptions } from "./traced-run.ts";

/** The arguments of `runTraced` for a session's call. */
export function callOf(session: Session, entry: Entry, texts: readonly string[]): [string, Inputs, TracedRunOptions] {
  const { source, parameters, flags } = session;
  if (!source) {
    throw new RtError(
      "INVALID_ARGUMENT",
      "a compiled module does not show its values; give the model's .onnx or .mlir file",
    );
  }
  const options = {
    ...source.options,
    function: entry.name,
    parameters: flags.parameters.length > 0 ? parameters : undefined,
  };
  return [source.path, session.makeInputs(entry, texts), options];
}

export async function reportNan(session: Session, entry: Entry, texts: readonly string[]): Promise<number> {
  const finding = await findNan(...callOf(session, entry, texts));
  print(`${finding?.message ?? "No step makes a NaN or an infinity."}\n`);
  return finding ? 1 : 0;
}
