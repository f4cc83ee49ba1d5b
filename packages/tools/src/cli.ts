import { RtError } from "@rt/base";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { COMMANDS } from "./commands/table.ts";
import { reportFailure } from "./failure.ts";
import { watchForStall } from "./stall.ts";
import { print, printError } from "./terminal.ts";
import { formatTable, suggestion } from "./text.ts";

function usage(): string {
  const rows = Object.entries(COMMANDS).map(([name, { summary }]) => [`  ${name}`, summary]);
  return `usage: rt COMMAND [flags]\n\n${formatTable(rows, "ll")}\n"rt COMMAND --help" lists a command's flags.\n`;
}

function version(): string {
  const manifest = readFileSync(join(import.meta.dirname, "..", "package.json"), "utf8");
  return `rt ${(JSON.parse(manifest) as { version: string }).version}\n`;
}

async function dispatch(program: string, args: readonly string[]): Promise<number> {
  const linked = Object.values(COMMANDS).find(({ replaces }) => replaces === program);
  if (linked) return (await linked.load()).main(args);

  const [name, ...rest] = args;
  if (name === undefined) {
    printError(usage());
    return 1;
  }
  if (name === "help" && rest.length > 0) return dispatch(program, [rest[0], "--help"]);
  if (["help", "--help", "-h", "--version"].includes(name)) {
    print(name === "--version" ? version() : usage());
    return 0;
  }
  if (!Object.hasOwn(COMMANDS, name)) {
    const names = Object.keys(COMMANDS);
    const hint = suggestion(name, names, "rt ") || `; the commands are ${names.join(", ")}`;
    throw new RtError("INVALID_ARGUMENT", `rt has no command "${name}"${hint}`);
  }
  return (await COMMANDS[name].load()).main(rest);
}

function fail(thrown: unknown): never {
  reportFailure(thrown);
  process.exit(1);
}

process.on("uncaughtException", fail);
const stopWatching = watchForStall(fail);

dispatch(basename(process.argv[1]), process.argv.slice(2)).then((exitCode) => {
  stopWatching();
  process.exitCode = exitCode;
}, fail);
