import { Module } from "@rt/vm";
import { statSync } from "node:fs";
import { readStandardInput, readWhole } from "../files.ts";

/** Loads a .vmfb from a file, from a pipe such as a shell's `<(...)`, or from standard input where `path` is "-". */
export function readModule(path: string, verifyChecksums: boolean): Module {
  if (path === "-") return Module.copy(readStandardInput(), { verifyChecksums, label: "standard input" });
  const status = statSync(path, { throwIfNoEntry: false });
  if (status?.isFile()) return Module.fromFile(path, { verifyChecksums });
  return Module.copy(readWhole(path, "the module"), { verifyChecksums, label: path });
}
