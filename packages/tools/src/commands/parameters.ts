import { RtError } from "@rt/base";
import { print, printError } from "../terminal.ts";
import { formatTable, suggestion } from "../text.ts";
import { convert, strip } from "./parameters/convert.ts";
import { create } from "./parameters/create.ts";
import { extract } from "./parameters/extract.ts";
import { list } from "./parameters/list.ts";

const ACTIONS = new Map<string, readonly [run: (args: readonly string[]) => void, summary: string]>([
  ["list", [list, "shows what parameter files hold"]],
  ["extract", [extract, "saves parameters as .npy files or raw bytes"]],
  ["create", [create, "makes a parameter file from values and .npy files"]],
  ["convert", [convert, "merges files into one of any format, and renames, drops or replaces parameters"]],
  ["strip", [strip, "makes a small .irpa file with the same names and sizes, and zeros for data"]],
]);

const USAGE = `Usage: rt parameters ACTION [FILE...] [FLAG...]

${formatTable(
  [...ACTIONS].map(([name, [, summary]]) => [`  ${name}`, summary]),
  "ll",
)}
A FILE is .irpa, .safetensors, .gguf, or the index.json of a sharded set. Each action has its own --help.
`;

export async function main([name, ...args]: readonly string[]): Promise<number> {
  if (name === undefined) {
    printError(USAGE);
    return 1;
  }
  const action = ACTIONS.get(name);
  if (action) action[0](args);
  else if (["--help", "-h", "help"].includes(name)) print(USAGE);
  else {
    const expected = `expected one of ${[...ACTIONS.keys()].join(", ")}`;
    throw new RtError("INVALID_ARGUMENT", `${expected}, but got "${name}"${suggestion(name, ACTIONS.keys())}`);
  }
  return 0;
}
