interface FlagTypes {
  string: string;
  /** One value for each time that the flag is given. */
  strings: readonly string[];
  boolean: boolean;
  integer: number;
  number: number;
}

export type FlagValue = FlagTypes[keyof FlagTypes];

export interface FlagSpec<Type extends keyof FlagTypes = keyof FlagTypes> {
  readonly type: Type;
  readonly help: string;
  readonly default?: FlagTypes[Type];
  readonly choices?: readonly string[];
  readonly minimum?: number;
  /** Its value must follow an equals sign, because the flag means something without one. */
  readonly valueIsOptional?: boolean;
  /** For a list: it also gets, unchanged, each flag whose name starts with one of these, and every word after `--`. */
  readonly collects?: readonly string[];
}

export type FlagSpecs = Readonly<Record<string, FlagSpec>>;

/** A list is empty, a boolean false, and anything else undefined, unless it was given or has a default. */
export type FlagValues<Specs extends FlagSpecs> = {
  readonly [Name in keyof Specs]: Specs[Name] extends { type: "strings" | "boolean" } | { default: unknown }
    ? FlagTypes[Specs[Name]["type"]]
    : FlagTypes[Specs[Name]["type"]] | undefined;
};

/** Flags of IREE's tools that rt does not act on. */
export interface ForeignFlags {
  /** Tuning flags are accepted with a note. Flags that ask for a feature are refused. */
  readonly treatment: "noted" | "refused";
  readonly reason: string;
  /** Each name, with the value that asks for nothing. A refused flag is accepted with that value. */
  readonly defaults: Readonly<Record<string, string | undefined>>;
}
