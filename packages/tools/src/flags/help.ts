import type { FlagSpec, FlagSpecs, ForeignFlags } from "./spec.ts";

const WIDTH = 96;

function comment(text: string): string {
  const pieces = new RegExp(String.raw`\s*\S.{0,${WIDTH}}(?=\s|$)|\s*\S+`, "g");
  const wrap = (line: string): string[] => line.match(pieces)?.map((part, at) => (at ? part.trim() : part)) ?? [""];
  const lines = text.split("\n").flatMap(wrap);
  return lines.map((line) => `${`# ${line}`.trimEnd()}\n`).join("");
}

function describeFlag(name: string, { type, help, default: initial, choices }: FlagSpec): string {
  const text = comment(choices ? `${help} One of: ${choices.join(", ")}.` : help);
  if (initial !== undefined) return `${text}--${name}=${String(initial)}\n`;
  return `${text}# --${name}${type === "boolean" ? "" : "=..."}\n`;
}

function describeForeign({ treatment, reason, defaults }: ForeignFlags): string {
  const names = Object.keys(defaults).map((name) => `--${name}`);
  return comment(`${treatment === "noted" ? "Accepted with no effect" : "Refused"} (${reason}): ${names.join(" ")}`);
}

/** The text of `--help`, which is itself a flag file. */
export function formatHelp(usage: string, specs: FlagSpecs, foreign: readonly ForeignFlags[] = []): string {
  const flagFile: FlagSpec = { type: "string", help: "Reads flags from a file, one on each line. Later flags win." };
  const flags = Object.entries({ ...specs, flagfile: flagFile }).map(([name, spec]) => describeFlag(name, spec));
  return [comment(usage), ...flags, ...foreign.map(describeForeign)].join("\n");
}
