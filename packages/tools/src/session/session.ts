import { RtError } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import type { Device } from "@rt/hal";
import type { Parameters } from "@rt/io";
import { load, openDevice } from "@rt/runtime";
import type { HostModule, Module } from "@rt/vm";
import { compileSource, optionsOf, type SourceSetting } from "../compile-source.ts";
import { reportCrashesWhile } from "../crash-reporter.ts";
import { withContext } from "../failure.ts";
import { changedCompileFlags, COMPILE_FLAGS } from "../flags/compiling.ts";
import type { ParsedFlags } from "../flags/parse.ts";
import type { FlagValues } from "../flags/spec.ts";
import { DEVICE_FLAGS, MODULE_FLAGS } from "../flags/tables.ts";
import { loadIo } from "../lazy.ts";
import { groupByScope } from "../run/parameter-flags.ts";
import { stalled } from "../stall.ts";
import { note, printError } from "../terminal.ts";
import { parseValues } from "../values/parse-value.ts";
import { deviceOptions, formatStatistics } from "./devices.ts";
import { Fitting } from "./fitting.ts";
import { describeEntry, type Entry } from "./functions.ts";
import { readModule } from "./module-file.ts";
import { type AnyFunctions, type AnyModel, type CallValue, discard, printTensorTrace, toArgument } from "./transfer.ts";

type OwnFlags = typeof MODULE_FLAGS & typeof DEVICE_FLAGS & typeof COMPILE_FLAGS;

/** The flags of every command that runs a module. */
export const SESSION_FLAGS: OwnFlags = { ...MODULE_FLAGS, ...DEVICE_FLAGS, ...COMPILE_FLAGS };

const SOURCE_FILE = /\.(mlir|mlirbc|onnx)$/i;

/** The devices, modules and parameters that a command line names. */
export class Session {
  readonly devices: Device[] = [];
  private readonly modules: Module[] = [];
  private readonly owned: unknown[] = [];
  readonly flags: FlagValues<OwnFlags>;
  parameters: Parameters | undefined;
  /** Of the last module, where that was compiled here. */
  source: SourceSetting | undefined;
  /** Of the last inputs that were made. */
  inputShapes: (readonly number[])[] = [];

  constructor(
    private readonly parsed: ParsedFlags<OwnFlags>,
    private readonly fitting: Fitting,
  ) {
    this.flags = parsed.values;
  }

  /** The last module, whose functions are called. */
  get main(): Module {
    return this.modules.at(-1) as Module;
  }

  /** Disposes `value`, if it can be, when the session ends. */
  own<Value>(value: Value): Value {
    this.owned.push(value);
    return value;
  }

  async open(): Promise<void> {
    const { flags } = this;
    const paths = this.modulePaths();
    const uris = flags.device.length > 0 ? flags.device : ["local-task"];
    reportCrashesWhile(`opening ${uris.join(", ")}`);
    for (const uri of uris) this.devices.push(this.own(await openDevice(uri, deviceOptions(this.parsed))));

    const files = groupByScope(flags.parameters);
    for (const path of paths) {
      reportCrashesWhile(`reading ${path}`);
      const options = { device: this.devices, inputs: await this.fitting.inputsOf(path) };
      const compiled = SOURCE_FILE.test(path) ? this.own(await compileSource(path, flags, options)) : undefined;
      this.source = compiled && { path, options: optionsOf(flags, options) };
      this.modules.push(this.own(readModule(compiled?.path ?? path, flags.verify_checksums)));
      for (const [scope, made] of Object.entries(compiled?.parameters ?? {})) files[scope] ??= [...made];
    }
    if (!paths.some((path) => SOURCE_FILE.test(path))) {
      for (const name of changedCompileFlags(flags)) note(`--${name} has no effect: the module is compiled already`);
    }
    if (flags.parameter_mode !== "write" && this.parsed.given.has("parameter_mode")) {
      note(`--parameter_mode=${flags.parameter_mode} has no effect: parameters are mapped, or read as needed`);
    }
    if (Object.keys(files).length === 0) return;
    this.parameters = this.own(loadIo().Parameters.open(files, { writable: flags.parameter_mode === "write" }));
  }

  /** Makes a context, and runs the modules' initializers. */
  async load(hostModules: readonly HostModule[] = []): Promise<AnyModel> {
    reportCrashesWhile(`initializing the module "${this.main.name}"`);
    const model = await load<AnyFunctions>(this.main, {
      device: this.devices,
      parameters: this.parameters,
      imports: [...hostModules, ...this.modules.slice(0, -1)],
      trace: this.flags.trace_execution ? (line: string) => printError(`${line}\n`) : undefined,
      traceTensors: printTensorTrace,
      signal: stalled,
    });
    return this.own(model);
  }

  makeInputs(entry: Entry, texts: readonly string[]): CallValue[] {
    // IREE's tools want nulls for the fences of an `$async` function, which the runtime supplies here.
    const hasNullFences = entry.isAsync && texts.slice(entry.inputs.length).join() === "(null),(null)";
    const given = hasNullFences ? texts.slice(0, -2) : texts;
    return withContext(describeEntry("preparing the inputs of", entry), () => {
      const values = parseValues(given, entry.inputs, "input");
      this.inputShapes = values.map((value) => ("array" in value ? value.array.shape : []));
      return values.map((value, index) => this.own(toArgument(value, entry.inputs[index], this.devices[0])));
    });
  }

  /** Does `work`, which calls `entry`, so that any failure names that function. */
  async invoke<Result>(entry: Entry, work: () => Result | Promise<Result>): Promise<Result> {
    reportCrashesWhile(`calling the function ${this.main.name}.${entry.name}`);
    try {
      return await work();
    } catch (error) {
      throw toRtError(error).withContext(describeEntry("calling", entry));
    } finally {
      reportCrashesWhile(`handling the results of ${this.main.name}.${entry.name}`);
    }
  }

  /** Does `work` under the profiler, where a flag asks for that. The timeline of a failure is written too. */
  async profile<Result>(work: () => Promise<Result>): Promise<Result> {
    if (!this.flags.profile && !this.flags.print_device_statistics && !this.flags.profile_by) return work();
    return (await import("../profile/report.ts")).withProfile(this, this.flags, work);
  }

  /** The devices go last, so that their statistics show all else freed. */
  close(): void {
    if (this.devices.length > 0) reportCrashesWhile("releasing the modules and devices");
    this.owned.splice(this.devices.length).reverse().forEach(discard);
    if (this.flags.print_statistics) printError(this.devices.map(formatStatistics).join(""));
    this.owned.splice(0).forEach(discard);
  }

  private modulePaths(): readonly string[] {
    const { positionals } = this.parsed;
    const paths = this.flags.module.length > 0 ? this.flags.module : positionals.slice(0, 1);
    const unused = positionals.slice(this.flags.module.length > 0 ? 0 : 1);
    if (unused.length > 0)
      note(`ignoring ${unused.join(" ")}: a value with spaces needs quotes, as in --input="2xi32=1 2"`);
    if (paths.length > 0) return paths;
    throw new RtError(
      "INVALID_ARGUMENT",
      "expected a module: use --module=FILE.vmfb, or --module=- for standard input",
    );
  }
}

export function wantsListing({ values }: ParsedFlags<OwnFlags>): boolean {
  return values.list_drivers || values.list_devices !== undefined || values.dump_devices !== undefined;
}

/** Opens what the flags name, does `work` and releases it all. A flag that asks for a list of devices gets only that. */
export async function withSession(
  parsed: ParsedFlags<OwnFlags>,
  work: (session: Session) => Promise<number>,
): Promise<number> {
  if (wantsListing(parsed)) {
    return (await import("../listings.ts")).printListing(parsed.values, deviceOptions(parsed));
  }
  const fitting = new Fitting((parsed.values as { input?: readonly string[] }).input ?? []);
  for (;;) {
    const session = new Session(parsed, fitting);
    try {
      await session.open();
      return await work(session);
    } catch (error) {
      if (!fitting.tighten(error)) throw error;
    } finally {
      session.close();
    }
  }
}
