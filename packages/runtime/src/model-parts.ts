import { createRequire } from "node:module";
import { borrow, checkLimits, type Limits, nextTurn, sliceIsOver, toRtError } from "@rt/base/internal";
import { BufferView, type TensorTrace } from "@rt/hal";
import {
  type HalBufferView,
  type HalDevice,
  halModuleOver,
  InitializerScope,
  newLane,
  statisticsOf,
  trimPool,
} from "@rt/hal/internal";
import type { LoadProgress, Parameters } from "@rt/io";
import type { HostModule, Module } from "@rt/vm";
import { startContext, type VmContext } from "@rt/vm/internal";
import { explainDevices, explainNeeds } from "./needs.ts";
import { Tensor } from "./tensor.ts";

export interface ProgramOptions {
  /** Called as parameters reach their devices. */
  readonly onProgress?: (progress: LoadProgress) => void;
  /** Gets a line for each instruction that the host program runs. */
  readonly trace?: (line: string) => void;
  /** Gets the tensors of the program's `trace` operations, borrowed, with their name. See the option `trace` of `compile`. */
  readonly traceTensors?: (name: string, tensors: readonly Tensor[]) => void;
}

function withTensors(trace: NonNullable<ProgramOptions["traceTensors"]>): TensorTrace {
  return (name, views) => {
    const tensors = views.map((view) => new Tensor(borrow<HalBufferView>(view, BufferView, "a view").retain()));
    try {
      trace(name, tensors);
    } finally {
      for (const each of tensors) each.dispose();
    }
  };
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
export class ModelParts {
  /** Under which its work takes turns on its devices with that of other models. */
  readonly lane: number = newLane();
  readonly devices: HalDevice[] = [];
  /** Those of them that were opened for this model alone. */
  readonly ownDevices: HalDevice[] = [];
  /** The model's own module is the last. */
  readonly modules: (Module | HostModule)[] = [];
  parameters: Parameters | undefined;
  private readonly options: Omit<ProgramOptions, "traceTensors"> & { traceTensors?: TensorTrace };

  constructor({ onProgress, trace, traceTensors }: ProgramOptions) {
    this.options = { onProgress, trace, traceTensors: traceTensors && withTensors(traceTensors) };
  }

  get main(): Module {
    return this.modules.at(-1) as Module;
  }

  /** Runs the initializers, and gives the new state. */
  async start(limits: Limits): Promise<VmContext> {
    checkLimits(limits);
    const scope = new InitializerScope(this.lane);
    const frame = { blocking: false, deadline: limits.deadline, signal: limits.signal, scope };
    try {
      const context = await startContext([...this.builtInModules(), ...this.modules], frame, this.options.trace);
      scope.end(false);
      // Node frees the bytes of a disposed module that had a view only when its event loop turns.
      if (sliceIsOver()) await nextTurn();
      return context;
    } catch (error) {
      scope.end(true);
      throw explainNeeds(explainDevices(toRtError(error), this.main, this.devices), this.main, this.devices);
    }
  }

  release(): void {
    for (const module of this.modules.splice(0)) if (isBytecode(module)) module.dispose();
    // The pool may outlive the model, and need not keep what only that used.
    for (const { id } of this.ownDevices.splice(0)) trimPool(id, statisticsOf(id).peakBytes);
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
}

function isBytecode(module: Module | HostModule): module is Module {
  return !("createState" in module);
}
