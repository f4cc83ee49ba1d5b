import type { ParameterInfo } from "@rt/io";
import { print } from "../../terminal.ts";
import { formatBytes, formatTable, plural } from "../../text.ts";
import { formatType } from "../../values/value.ts";
import { INPUT_FLAGS, parseAction, withInputs } from "./action.ts";

const USAGE = "rt parameters list [SCOPE=]FILE...\n\nShows each parameter's name, type, size and place.";
const FLAGS = { ...INPUT_FLAGS, json: { type: "boolean", help: "Prints a JSON array in place of a table." } } as const;

function hex(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString("hex");
}

function toRow({ name, dtype, shape, byteLength, splat, offset, path }: ParameterInfo): string[] {
  // A file's names must not steer the terminal.
  const shown = /\p{Cc}/u.test(name) ? JSON.stringify(name) : name;
  const type = dtype && shape ? formatType({ dtype, shape }) : "-";
  return [shown, type, String(byteLength), splat ? `splat ${hex(splat)}` : String(offset), path];
}

function formatScope(scope: string, parameters: readonly ParameterInfo[]): string {
  const total = formatBytes(parameters.reduce((sum, { byteLength }) => sum + byteLength, 0));
  const title = `${scope === "" ? "" : `scope ${scope}: `}${plural(parameters.length, "parameter")}, ${total}\n`;
  return title + formatTable([["NAME", "TYPE", "BYTES", "OFFSET", "FILE"], ...parameters.map(toRow)], "llrrl");
}

function toJson({ splat, metadata: _metadata, ...rest }: ParameterInfo): string {
  return `\n  ${JSON.stringify({ ...rest, splat: splat && hex(splat) })}`;
}

export function list(args: readonly string[]): void {
  const flags = parseAction(args, USAGE, FLAGS);
  if (!flags) return;
  withInputs(flags, (parameters) => {
    const all = parameters.list();
    if (flags.values.json) return print(`[${all.map(toJson).join(",")}\n]\n`);
    const scopes = [...new Set(all.map(({ scope }) => scope))];
    const inScope = (name: string): ParameterInfo[] => all.filter(({ scope }) => scope === name);
    print(scopes.map((scope) => formatScope(scope, inScope(scope))).join("\n") || "0 parameters\n");
  });
}
