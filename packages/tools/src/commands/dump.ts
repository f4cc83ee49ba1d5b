import { RtError } from "@rt/base";
import { Module } from "@rt/vm";
import { disassemble, inspectModule } from "@rt/vm/internal";
import { formatMetadata } from "../dump/metadata.ts";
import { decodeModule, formatTree } from "../dump/tree.ts";
import { COMPILE_FLAGS } from "../flags/compiling.ts";
import { formatHelp } from "../flags/help.ts";
import { parseFlags } from "../flags/parse.ts";
import type { FlagSpecs, FlagValues } from "../flags/spec.ts";
import { MODULE_FLAGS } from "../flags/tables.ts";
import { readModule } from "../session/module-file.ts";
import { note, print } from "../terminal.ts";

const USAGE = `rt dump [flags] MODEL.vmfb|MODEL.onnx

Shows what a module holds, as iree-dump-module does. Of an ONNX file, shows its inputs and outputs, what runs on which
kernel, and what rt would refuse.`;

const FLAGS = {
  output: {
    type: "string",
    default: "all",
    choices: ["all", "metadata", "disassembly", "flatbuffer-binary", "flatbuffer-json"],
    help: 'What to show; "all" is metadata and disassembly.',
  },
  function: { type: "string", help: "Disassembles only the function with this name or number." },
  bytecode_offsets: { type: "boolean", help: "Shows each instruction's offset, as backtraces give it." },
  pretty: { type: "boolean", help: "Indents the JSON." },
  typescript: { type: "boolean", help: "Writes TypeScript types for the module's functions instead." },
  all_steps: { type: "boolean", help: "For ONNX: lists each step, where the default counts those that are alike." },
  ...COMPILE_FLAGS,
  verify_checksums: MODULE_FLAGS.verify_checksums,
} as const satisfies FlagSpecs;

async function render(module: Module, flags: FlagValues<typeof FLAGS>): Promise<string | Uint8Array> {
  if (flags.typescript) return (await import("../dump/typescript.ts")).generateTypeScript(module);
  const code = (): string =>
    disassemble(module, { function: flags.function || undefined, offsets: flags.bytecode_offsets });
  if (flags.output === "disassembly") return code();
  const { flatbuffer, flatbufferSize } = inspectModule(module);
  if (flags.output === "flatbuffer-binary") return Buffer.concat([flatbuffer], flatbufferSize);
  const tree = decodeModule(flatbuffer);
  if (flags.output === "flatbuffer-json") return flags.pretty ? `${formatTree(tree, "\n")}\n` : formatTree(tree);
  const metadata = formatMetadata(tree, flatbufferSize);
  return flags.output === "all" ? `${metadata}\n${code()}` : metadata;
}

export async function main(args: readonly string[]): Promise<number> {
  const { values, positionals, help } = parseFlags(args, FLAGS);
  if (help) {
    print(formatHelp(USAGE, FLAGS));
    return 0;
  }
  const [path, ...others] = positionals;
  if (path === undefined) throw new RtError("INVALID_ARGUMENT", 'expected a module, as in "rt dump model.vmfb"');
  if (others.length > 0) note(`only the first module is shown, not ${others.join(", ")}`);
  if (/\.onnx$/i.test(path)) return (await import("../dump/onnx.ts")).dumpOnnx(path, values);
  const module = readModule(path, values.verify_checksums);
  try {
    print(await render(module, values));
  } finally {
    module.dispose();
  }
  return 0;
}
