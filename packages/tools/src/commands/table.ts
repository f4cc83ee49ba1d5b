export interface CommandModule {
  /** Takes the arguments after the command's name, and gives the exit code. */
  main(args: readonly string[]): Promise<number>;
}

export interface Command {
  readonly summary: string;
  /** The tool of IREE that it stands in for. Called through a link of that name, `rt` runs this command. */
  readonly replaces?: string;
  /** Only the command that runs is loaded, to keep start-up short. */
  readonly load: () => Promise<CommandModule>;
}

export const COMMANDS: Readonly<Record<string, Command>> = {
  run: { summary: "calls a function of a module", replaces: "iree-run-module", load: () => import("./run.ts") },
  benchmark: {
    summary: "times the functions of a module",
    replaces: "iree-benchmark-module",
    load: () => import("./benchmark.ts"),
  },
  check: { summary: "runs a module of tests", replaces: "iree-check-module", load: () => import("./check.ts") },
  compare: { summary: "finds where a model's values part under two settings", load: () => import("./compare.ts") },
  dump: {
    summary: "shows what a module or an ONNX file holds",
    replaces: "iree-dump-module",
    load: () => import("./dump.ts"),
  },
  compile: { summary: "compiles MLIR or ONNX to a module", load: () => import("./compile.ts") },
  serve: { summary: "serves a language model with OpenAI's API", load: () => import("./serve.ts") },
  chat: { summary: "chats with a language model", load: () => import("./chat.ts") },
  parameters: { summary: "lists, makes and converts parameter files", load: () => import("./parameters.ts") },
  devices: { summary: "lists the devices of this machine", load: () => import("./devices.ts") },
};
