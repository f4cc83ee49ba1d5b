import { RtError } from "@rt/base";
import { resolve } from "node:path";
import { note, printError } from "../terminal.ts";
import { clip, suggestion, unquote } from "../text.ts";
import { readFlagFile } from "./flag-file.ts";
import type { FlagSpec, FlagSpecs, FlagValue, FlagValues, ForeignFlags } from "./spec.ts";

export interface ParseOptions {
  readonly foreign?: readonly ForeignFlags[];
  /** Gives flags that take time to find. It is called only for a name that is not among the others. */
  readonly moreFlags?: () => FlagSpecs;
  /** An unknown flag on the command line gets a warning, not an error. */
  readonly toleratesUnknown?: boolean;
}

export interface ParsedFlags<Specs extends FlagSpecs> {
  readonly values: FlagValues<Specs>;
  /** The names that the user set. */
  readonly given: ReadonlySet<string>;
  readonly positionals: readonly string[];
  /** Whether `--help` was among them. */
  readonly help: boolean;
}

const invalid = (message: string): RtError => new RtError("INVALID_ARGUMENT", message);

function convert(name: string, spec: FlagSpec, text: string): string | number | boolean {
  const wrong = (expected: string): RtError => invalid(`--${name}: expected ${expected}, but got "${clip(text)}"`);
  if (spec.type === "boolean") {
    if (/^(|1|t|true|y|yes|on)$/i.test(text)) return true;
    if (/^(0|f|false|n|no|off)$/i.test(text)) return false;
    throw wrong("true or false");
  }
  if (spec.type === "integer" || spec.type === "number") {
    // A float may be written as in C, with an "f" after it.
    const value = Number(text.replace(/^([+-]?)inf$/i, "$1Infinity").replace(/^([-+\d.e]+)f$/i, "$1"));
    if (spec.type === "integer" && !Number.isSafeInteger(value)) throw wrong("a whole number");
    if (Number.isNaN(value)) throw wrong("a number");
    if (value < (spec.minimum ?? -Infinity)) throw wrong(`at least ${spec.minimum}`);
    return value;
  }
  if (spec.choices && !spec.choices.includes(text)) throw wrong(`one of ${spec.choices.join(", ")}`);
  return text;
}

class FlagParser {
  readonly values: Record<string, FlagValue | undefined> = {};
  readonly given = new Set<string>();
  help = false;
  private readonly openFiles: string[] = [];

  constructor(
    private readonly specs: FlagSpecs,
    private readonly options: ParseOptions,
  ) {
    for (const [name, { type, default: initial }] of Object.entries(specs)) {
      this.values[name] = initial ?? (type === "strings" ? [] : type === "boolean" ? false : undefined);
    }
  }

  /** Whether `--name` alone takes the next argument as its value. */
  needsValue(name: string): boolean {
    // `name=value` is no name, and looking for it would load every driver.
    const spec = name.includes("=") ? undefined : this.specOf(name);
    return name === "flagfile" || (spec !== undefined && spec.type !== "boolean" && !spec.valueIsOptional);
  }

  /** Puts words that are for another program in the list that collects them. Says whether there is one. */
  collect(first: string, words: readonly string[] = [first]): boolean {
    const fits = (prefix: string): boolean => first === "--" || first.replace(/^--/, "-").startsWith(`-${prefix}`);
    const name = Object.keys(this.specs).find((each) => this.specs[each].collects?.some(fits));
    if (name) this.values[name] = [...(this.values[name] as string[]), ...words];
    return name !== undefined;
  }

  /** Takes `--name`, `--name=value` or `--name value`. */
  apply(flag: string): void {
    const [, name, rest] = /^--\s*([^=\s]*)\s*=?(.*)$/s.exec(flag) as RegExpExecArray;
    const text = unquote(rest.trim());
    const spec = this.specOf(name);
    if (spec) this.given.add(name);
    if (spec?.type === "strings") this.values[name] = [...((this.values[name] ?? []) as string[]), text];
    else if (spec) this.values[name] = convert(name, spec, text);
    else if (name === "help") this.help = true;
    else if (name === "flagfile") this.applyFile(text);
    else this.applyForeign(name, text);
  }

  private specOf(name: string): FlagSpec | undefined {
    const specs =
      Object.hasOwn(this.specs, name) || name === "flagfile" ? this.specs : (this.options.moreFlags?.() ?? {});
    return Object.hasOwn(specs, name) ? specs[name] : undefined;
  }

  private applyFile(path: string): void {
    if (path === "") throw invalid("--flagfile needs a path, as in --flagfile=run.flags");
    if (this.openFiles.includes(resolve(path))) throw invalid(`the flag file "${path}" includes itself`);
    this.openFiles.push(resolve(path));
    for (const { text, place } of readFlagFile(path)) {
      try {
        if (text === "--" || !this.collect(text)) this.apply(text);
      } catch (error) {
        throw error instanceof RtError ? new RtError(error.code, `${place}: ${error.message}`) : error;
      }
    }
    this.openFiles.pop();
  }

  private applyForeign(name: string, text: string): void {
    const groups = this.options.foreign ?? [];
    const group = groups.find(({ defaults }) => Object.hasOwn(defaults, name));
    if (group?.treatment === "noted") return note(`--${name} has no effect: ${group.reason}`);
    if (group?.defaults[name] === text) return;
    if (group) throw new RtError("UNIMPLEMENTED", `--${name} is not supported: ${group.reason}`);

    const known = [
      ...Object.keys({ ...this.specs, ...this.options.moreFlags?.() }),
      "flagfile",
      "help",
      ...groups.flatMap((g) => Object.keys(g.defaults)),
    ];
    const message = `flag --${clip(name)} not recognized${suggestion(name, known, "--") || '; "--help" lists the flags'}`;
    if (!this.options.toleratesUnknown || this.openFiles.length > 0) throw invalid(message);
    printError(`warning: ${message}\n`);
  }
}

/** Parses a command line as IREE's tools do: `--name=value`, where a later flag wins, and `--flagfile`. */
export function parseFlags<const Specs extends FlagSpecs>(
  args: readonly string[],
  specs: Specs,
  options: ParseOptions = {},
): ParsedFlags<Specs> {
  const parser = new FlagParser(specs, options);
  const positionals: string[] = [];
  for (let index = 0; index < args.length && !parser.help; index++) {
    const argument = args[index].trim();
    const next = args[index + 1];
    if (argument === "--" && parser.collect(argument, args.slice(index + 1))) break;
    if (parser.collect(args[index])) continue;
    if (argument === "-h") {
      parser.help = true;
    } else if (!argument.startsWith("--")) {
      positionals.push(args[index]);
    } else if (parser.needsValue(argument.slice(2)) && next !== undefined && !next.startsWith("--")) {
      parser.apply(`${argument}=${args[++index]}`);
    } else {
      parser.apply(argument);
    }
  }
  return { values: parser.values as FlagValues<Specs>, given: parser.given, positionals, help: parser.help };
}

/** Google Benchmark and GoogleTest also take each of their flags from the environment, under its name in capitals. */
export function flagsFromEnvironment(specs: FlagSpecs, prefix: string): string[] {
  return Object.keys(specs)
    .filter((name) => name.startsWith(prefix) && process.env[name.toUpperCase()])
    .map((name) => `--${name}=${process.env[name.toUpperCase()]}`);
}
