// A driver declares its options once. Their checks, the flags of `rt` and its help follow from that.
import { invalidArgument } from "@rt/base/internal";

/** Settings by the names of their command-line flags, without the dashes: `{ task_topology_group_count: 2 }`. */
export type DeviceOptions = Readonly<Record<string, string | number | boolean | undefined>>;

export interface OptionSpec {
  /** `strings` is a list: one item on each line of the option, or one for each time that the flag is given. */
  readonly type: "string" | "strings" | "boolean" | "integer";
  readonly help: string;
  /** For a string. */
  readonly choices?: readonly string[];
  /** For an integer. The default minimum is 0. */
  readonly minimum?: number;
  readonly maximum?: number;
}

export type OptionSpecs = Readonly<Record<string, OptionSpec>>;

interface OptionTypes {
  string: string;
  strings: string[];
  boolean: boolean;
  integer: number;
}

export type OptionValues<Specs extends OptionSpecs> = {
  readonly [Name in keyof Specs]?: OptionTypes[Specs[Name]["type"]];
};

/** Every device takes these. */
export const COMMON_OPTIONS: { readonly device_pool_limit: OptionSpec & { type: "integer" } } = {
  device_pool_limit: { type: "integer", help: "The bytes of freed memory that a device keeps for reuse." },
};

function readOption(name: string, { type, choices, minimum = 0, maximum }: OptionSpec, given: unknown): unknown {
  if (type === "boolean") {
    if (/^(true|1|false|0)$/.test(String(given))) return /true|1/.test(String(given));
    throw invalidArgument(name, "true or false", given);
  }
  if (type === "integer") {
    const value = typeof given === "string" && given.trim() !== "" ? Number(given) : (given as number);
    if (Number.isSafeInteger(value) && value >= minimum && value <= (maximum ?? Infinity)) return value;
    throw invalidArgument(
      name,
      `a whole number from ${minimum}${maximum === undefined ? "" : ` to ${maximum}`}`,
      given,
    );
  }
  if (typeof given !== "string" || given.includes("\0") || !(choices?.includes(given) ?? true)) {
    throw invalidArgument(name, choices?.map((choice) => `"${choice}"`).join(" or ") ?? "text", given);
  }
  return type === "strings" ? given.split("\n").filter(Boolean) : given;
}

/** Checks and converts the options that `specs` names, which may come as text from a URI. It ignores any others, and null. */
export function readOptions<Specs extends OptionSpecs>(specs: Specs, options: DeviceOptions): OptionValues<Specs> {
  const given = Object.entries(specs).filter(([name]) => (options[name] ?? undefined) !== undefined);
  return Object.fromEntries(
    given.map(([name, spec]) => [name, readOption(name, spec, options[name])]),
  ) as OptionValues<Specs>;
}
