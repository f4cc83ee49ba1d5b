import { createRequire } from "node:module";
import type { RtError } from "@rt/base";
import { borrow, toRtError } from "@rt/base/internal";
import type { TensorTrace } from "@rt/hal";
import { type HalDevice, halModuleOver, trimPool } from "@rt/hal/internal";
import type { LoadProgress, Parameters } from "@rt/io";
import { Context, type ContextOptions, type HostModule, type Module } from "@rt/vm";
import type { VmContext } from "@rt/vm/internal";
import { explainNeeds } from "./needs.ts";

export interface ProgramOptions {
  /** Called as parameters reach their devices. */
  readonly onProgress?: (progress: LoadProgress) => void;
  /** Gets a line for each instruction that the host program runs. */
  readonly trace?: (line: string) => void;
  /** Gets the tensors of the program's `trace` operations. */
  readonly traceTensors?: TensorTrace;
}

const CPU_MODULES = ["vmvx", "hal_inline", "hal_loader"];
const require = createRequire(import.meta.filename);

/** Most models have no parameters and no inline kernels, and start sooner without their code. */
export function loadIo(): typeof import("@rt/io") {
  return require("@rt/io");
}

function loadCpuModules(): typeof import("@rt/driver-cpu/internal") {
  return require("@rt/driver-cpu/internal");
}

/** All that a model's state is made from, which it keeps so that it can start again. */
export class Program {
  readonly devices: HalDevice[] = [];
  /** Those of them that were opened for this program alone. */
  readonly ownDevices: HalDevice[] = [];
  /** The model's own module is the last. */
  readonly modules: (Module | HostModule)[] = [];
  parameters: Parameters | undefined;
  private readonly options: ProgramOptions;

  constructor({ onProgress, trace, traceTensors }: ProgramOptions) {
    this.options = { onProgress, trace, traceTensors };
  }

  get main(): Module {
    return this.modules.at(-1) as Module;
  }

  /** Runs the initializers, and gives the new state. */
  async start(limits: ContextOptions): Promise<VmContext> {
    try {
      const modules = [...this.builtInModules(), ...this.modules];
      const context = await Context.create(modules, { ...limits, trace: this.options.trace });
      const state = borrow<VmContext>(context, Context, "context").retain();
      context.dispose();
      return state;
    } catch (error) {
      throw this.explain(toRtError(error));
    }
  }

  release(): void {
    for (const module of this.modules.splice(0)) if (isBytecode(module)) module.dispose();
    // A result that the caller keeps holds its device, whose pool nothing can use any more.
    for (const device of this.ownDevices.splice(0)) trimPool(device.id);
    for (const device of this.devices.splice(0)) device.release();
    this.parameters?.dispose();
  }

  private builtInModules(): HostModule[] {
    const needed = new Set<string>();
    for (const module of this.modules.filter(isBytecode)) {
      for (const { name } of module.imports) needed.add(name.slice(0, name.indexOf(".")));
      for (const { name } of module.dependencies) needed.add(name);
    }
    for (const { name } of this.modules) needed.delete(name);
    const builtIn = [halModuleOver(() => this.devices, this.options)];
    if (needed.has("io_parameters")) builtIn.push(loadIo().parametersModule(this.parameters, this.options));
    if (CPU_MODULES.some((name) => needed.has(name)))
      builtIn.push(...loadCpuModules().cpuModules(this.devices[0], this.options));
    return builtIn.filter(({ name }) => needed.has(name));
  }

  /** A module says which device or executable it lacks, but not what it was offered. */
  private explain(error: RtError): RtError {
    if (!/^HAL device `/.test(error.message)) return explainNeeds(error, this.main, this.devices);
    const offered = this.devices.map(
      ({ driver }) => `${driver.info.uri} (runs ${driver.executableFormats.join(", ")})`,
    );
    return error.withContext(
      `it was given ${offered.length === 1 ? "one device" : `${offered.length} devices`}: ${offered.join(", ")}; ` +
        "give it each device that it was compiled for, or compile it for these",
    );
  }
}

function isBytecode(module: Module | HostModule): module is Module {
  return !("createState" in module);
}
