import { RtError } from "@rt/base";
import { describeFunction } from "@rt/runtime";
import type { FunctionInfo, Module } from "@rt/vm";
import { plural, suggestion } from "../text.ts";

/** An export, as a command calls it. */
export interface Entry {
  readonly name: string;
  /** Its place among the module's exports. */
  readonly ordinal: number;
  /** A letter for each argument, without the two fences that the runtime supplies to an asynchronous function. */
  readonly inputs: string;
  readonly results: string;
  readonly isAsync: boolean;
  /** Initializers and the compiler's variants, which run only when they are asked for by name. */
  readonly isSpecial: boolean;
  readonly attributes: FunctionInfo["attributes"];
}

export function entriesOf(module: Module): Entry[] {
  return module.exports.map((info, ordinal) => {
    const { name, signature, attributes, isAsynchronous: isAsync } = describeFunction(info);
    const [letters, results] = signature.replaceAll("v", "").split("_");
    const isSpecial = name.startsWith("__") || name.includes("$");
    return { name, ordinal, inputs: isAsync ? letters.slice(0, -2) : letters, results, isAsync, isSpecial, attributes };
  });
}

/** The export called `name`, or with no name the only one. */
export function findEntry(module: Module, name: string | undefined): Entry {
  const entries = entriesOf(module);
  const ordinary = entries.filter(({ isSpecial }) => !isSpecial);
  const names = ordinary.map((entry) => entry.name);
  const listed = names.length > 20 ? `${names.slice(0, 20).join(", ")} and more` : names.join(", ") || "none";
  if (!name) {
    if (ordinary.length === 1) return ordinary[0];
    const advice = ordinary.length > 0 ? `; pick one with --function=: ${listed}` : "";
    throw new RtError("INVALID_ARGUMENT", `the module exports ${plural(ordinary.length, "function")}${advice}`);
  }
  const found = entries.find((entry) => entry.name === name);
  if (found) return found;
  const message = `the module exports no function "${name}" (it has ${listed})${suggestion(name, names)}`;
  throw new RtError("NOT_FOUND", message);
}

/** For the end of an error's message: what was being done to which function, and how that is declared. */
export function describeEntry(activity: string, { name, attributes }: Entry): string {
  const declaration = attributes["iree.abi.declaration"];
  return `while ${activity} ${declaration ? `\`${declaration}\`` : name}`;
}
