import { borrow, checkList, Handle, invalidArgument, limitsOf, nextTurn, sliceIsOver } from "@rt/base/internal";
import type { CallFrame, HostModule, VmValue } from "./host-module.ts";
import { checkHostModule } from "./link.ts";
import { Module } from "./module.ts";
import type { Program } from "./program.ts";
import { fromCaller, toCaller, type Value } from "./values.ts";
import { VmContext } from "./vm-context.ts";
import type { VmFunction } from "./vm-function.ts";

export interface CallOptions {
  readonly signal?: AbortSignal;
  /** In milliseconds. */
  readonly timeout?: number;
  /** Host functions get it as `frame.scope`. */
  readonly scope?: unknown;
}

/** The options of a call apply to `__init`. */
export interface ContextOptions extends CallOptions {
  /** Gets a line for each instruction before it runs. */
  readonly trace?: (line: string) => void;
}

const MAX_MODULES = 1 << 10;
/** A function has at most this many registers. */
const MAX_ARGUMENTS = 1 << 16;

function frameOf(options: CallOptions | undefined, blocking: boolean): CallFrame {
  const { deadline, signal } = limitsOf(options ?? undefined);
  return { blocking, deadline, signal, scope: options?.scope };
}

function link(modules: readonly (Module | HostModule)[], trace: ContextOptions["trace"]): VmContext {
  checkList("modules", modules, MAX_MODULES);
  if (trace !== undefined && typeof trace !== "function") throw invalidArgument("trace", "a function", trace);
  const programs: Program[] = [];
  try {
    // The programs are held meanwhile, since a host module's own code could dispose of one.
    const parts = Array.from(modules, (module: unknown, index) => {
      if (!(module instanceof Module)) return checkHostModule(module, `module ${index}`);
      const program = borrow<Program>(module, Module, `module ${index}`).retain();
      programs.push(program);
      return program;
    });
    return VmContext.link(parts, trace);
  } finally {
    for (const program of programs) program.release();
  }
}

/** Links the modules, and runs each `__init` in `frame`, which does not block. */
export async function startContext(
  modules: readonly (Module | HostModule)[],
  frame: CallFrame,
  trace: ContextOptions["trace"],
): Promise<VmContext> {
  const context = link(modules, trace);
  try {
    await context.initialize(frame);
    return context.retain();
  } finally {
    context.release();
  }
}

function argumentsOf(args: readonly Value[]): VmValue[] {
  checkList("args", args, MAX_ARGUMENTS);
  return Array.from(args, (value, index) => fromCaller(value, `argument ${index}`));
}

function resultsOf({ resultTypes }: VmFunction, results: readonly VmValue[]): Value[] {
  return results.map((value, index) => toCaller(value, resultTypes[index] === "I"));
}

/**
 * Modules linked together, with their globals. Each module imports from those before it. Disposing of a context runs
 * each `__deinit`, once the calls in flight have ended.
 */
export class Context extends Handle<VmContext> {
  private constructor(context: VmContext) {
    super(context);
  }

  /** Links the modules and runs each `__init`, without blocking the event loop. */
  static async create(modules: readonly (Module | HostModule)[], options?: ContextOptions): Promise<Context> {
    return new Context(await startContext(modules, frameOf(options, false), options?.trace));
  }

  static createSync(modules: readonly (Module | HostModule)[], options?: ContextOptions): Context {
    const frame = frameOf(options, true);
    const context = link(modules, options?.trace);
    try {
      context.initializeSync(frame);
      return new Context(context.retain());
    } finally {
      context.release();
    }
  }

  /**
   * Calls `main` of the last module that exports it, or `module.main`. The arguments may be disposed as soon as this
   * returns. References among the results are the caller's to dispose.
   */
  async call(name: string, args: readonly Value[] = [], options?: CallOptions): Promise<Value[]> {
    const callee = this.target.resolve(name);
    const results = await callee.invoke(argumentsOf(args), frameOf(options, false));
    // Without this, a chain of short calls would never let timers or I/O run.
    if (sliceIsOver()) await nextTurn();
    return resultsOf(callee, results);
  }

  callSync(name: string, args: readonly Value[] = [], options?: CallOptions): Value[] {
    const callee = this.target.resolve(name);
    return resultsOf(callee, callee.invokeSync(argumentsOf(args), frameOf(options, true)));
  }
}
